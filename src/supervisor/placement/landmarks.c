#include "supervisor/placement/landmarks.h"

#include <string.h>

#include "supervisor/code/roles.h"
#include "supervisor/selection/scope.h"

static const struct {
	const char *name;
	enum role_kind kind;
	unsigned wants;
} landmarks[] = {
	{ "_setjmp", ROLE_SETJMP, 0 },
	{ "__sigsetjmp", ROLE_SETJMP, 0 },
	{ "_Unwind_SetIP", ROLE_SET_IP, 0 },
	{ "runtime.deferreturn", ROLE_RECOVERED, 0 },
	{ "runtime.goexit1", ROLE_RECOVERED, 0 },
	{ "__cxa_throw", ROLE_THROW, WANT_VALUES },
	{ "__cxa_begin_catch", ROLE_CATCH, WANT_VALUES },
};

/* glibc's _setjmp sets an argument and jumps to __sigsetjmp, whose probe serves both. */
static bool is_redundant(const struct image *image, const struct symbol *symbol)
{
	const struct symbol *other =
		g_str_equal(symbol->name, "_setjmp") ? module_lookup(image->module, "__sigsetjmp") : NULL;
	struct range rest = { symbol->address, symbol->address + symbol->size };

	if (!other)
		return false;

	struct instruction next = image_first_transfer(image, &rest);

	return next.flow == FLOW_JUMP && next.target == other->address;
}

/*
 * The C library calls setjmp as any program or thread starts. Its jumps there pass none of the program's
 * calls, unless one of these is used.
 */
static bool may_use_longjmp(const struct mapping *mapping)
{
	static const char *const signs[] = { "pthread_cancel", "pthread_exit", "thrd_exit", "dlopen",
					     "dlmopen",	       "dlsym",	       "dlvsym",    NULL };
	struct image *image = mapping->image;
	size_t count;
	const struct import *imports = module_imports(image->module, &count);

	if (image->longjmp_use == LONGJMP_UNKNOWN) {
		image->longjmp_use = LONGJMP_UNUSED;
		for (size_t i = 0; i < count && !image_is_c_library(image); i++) {
			const char *name = imports[i].name ?: "";

			if (g_str_has_suffix(name, "setjmp") || g_strv_contains(signs, name))
				image->longjmp_use = LONGJMP_POSSIBLE;
		}
	}
	return image->longjmp_use == LONGJMP_POSSIBLE;
}

static bool is_needed(const struct space *space, const struct mapping *mapping, size_t landmark)
{
	return !(landmarks[landmark].wants & ~space->session->wants) &&
	       (landmarks[landmark].kind != ROLE_SETJMP || space->may_longjmp ||
		!image_is_c_library(mapping->image));
}

static void add_landmarks(struct space *space, const struct mapping *mapping)
{
	for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++) {
		const struct symbol *symbol = module_lookup(mapping->image->module, landmarks[i].name);
		struct role role = { .kind = landmarks[i].kind,
				     .owner = *mapping,
				     .ends_goroutine = !strcmp(landmarks[i].name, "runtime.goexit1") };

		if (symbol && !(symbol->flags & SYMBOL_IFUNC) && is_needed(space, mapping, i) &&
		    !is_redundant(mapping->image, symbol))
			roles_add_at_entry(space, mapping->bias + symbol->address, &role);
	}
}

/*
 * Go can suspend a goroutine at any instruction, even before we attach, and a jump may cover that by the time
 * it resumes.
 */
static void add_resumption(struct space *space, const struct mapping *mapping)
{
	struct module *module = mapping->image->module;
	const struct symbol *symbol = module_lookup(module, "runtime.asyncPreempt.abi0")
					      ?: module_lookup(module, "runtime.asyncPreempt");
	struct range rest = { symbol ? symbol->address : 0, symbol ? symbol->address + symbol->size : 0 };
	struct instruction instruction;

	for (; symbol && space->arch->isa->decode(image_code(mapping->image, rest), &instruction);
	     rest.start += instruction.size) {
		if (instruction.flow == FLOW_RETURN)
			roles_add(space, mapping->bias + rest.start, &(struct role){ .kind = ROLE_RESUME });
	}
}

void landmarks_place(struct space *space, const struct mapping *mapping)
{
	bool is_news =
		!space->may_longjmp && (space->session->scope->reaches_libraries || may_use_longjmp(mapping));

	space->may_longjmp |= is_news;
	for (unsigned i = 0; is_news && i < space->mappings->len; i++) {
		if (space_mapping(space, i)->is_placed)
			add_landmarks(space, space_mapping(space, i));
	}
	add_landmarks(space, mapping);
	if (space->session->options->probes != PROBES_TRAP)
		add_resumption(space, mapping);
}
