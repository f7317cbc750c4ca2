#include "supervisor/placement/placement.h"

#include <string.h>

#include "supervisor/agent/agent.h"
#include "supervisor/code/roles.h"
#include "supervisor/placement/exclusions.h"
#include "supervisor/placement/library_entries.h"
#include "supervisor/placement/narrowing.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/vdso.h"
#include "symbols/debuginfo.h"

enum { LARGE_MODULE = 16 << 20 }; /* its reading takes long enough to show */

/*
 * Functions that are probed whether or not they are selected. Without them, a call that an exception or a
 * longjmp has cut short would stay open until the thread next did something further up its stack.
 */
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

static struct role *add_at_entry(struct space *space, address_t function, const struct role *role)
{
	return roles_add(space, probe_entry_address(space, function), role);
}

static void select_unnamed(const struct scope *scope, struct module *module, bool is_main,
			   GPtrArray *selected)
{
	size_t count;
	const struct symbol *symbols = module_unnamed_functions(module, &count);

	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (scope_has_entry(scope, module, is_main, symbol))
			g_ptr_array_add(selected, (void *)symbol);
	}
}

static const struct symbol *first_match(struct selector *selector, const struct module *module, bool is_main,
					const GPtrArray *symbols)
{
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];

		if (selector_matches(selector, module, is_main, symbol->name))
			return symbol;
	}
	return NULL;
}

/* A wildcard passes over what is not an entry. A selector that has found nothing else deserves an answer. */
static void explain_refusals(struct session *session, const GPtrArray *selectors, const struct module *module,
			     bool is_main, const GPtrArray *selected, const GPtrArray *refused)
{
	for (unsigned i = 0; i < selectors->len; i++) {
		const struct symbol *symbol = first_match(selectors->pdata[i], module, is_main, refused);

		if (symbol && !first_match(selectors->pdata[i], module, is_main, selected))
			session_warn(
				session,
				"cannot probe %s in %s: it is jumped to, never called; choose its caller",
				symbol->name, module_name(module));
	}
}

static GPtrArray *select_entries(struct session *session, struct module *module, bool is_main)
{
	GPtrArray *selected = g_ptr_array_new();
	g_autoptr(GPtrArray) refused = g_ptr_array_new();
	size_t count;
	const struct symbol *symbols = module_symbols(module, &count);
	bool has_own = false;

	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		has_own |= !(symbol->flags & SYMBOL_EXPORTED);
		if (scope_has_entry(session->scope, module, is_main, symbol) &&
		    !module_exclusion_at(module, symbol->address) && !vdso_is_stub(module, symbol))
			g_ptr_array_add(symbol->flags & SYMBOL_NOT_ENTRY ? refused : selected,
					(void *)symbol);
	}
	explain_refusals(session, session->scope->selection->entries, module, is_main, selected, refused);
	explain_refusals(session, session->scope->selection->functions, module, is_main, selected, refused);
	if (session->scope->selection->unnamed)
		select_unnamed(session->scope, module, is_main, selected);
	else if (is_main && session->scope->main_functions && !has_own)
		session_note(session, "%s is stripped, so %s; install its debug symbols, or add --stripped",
			     module_name(module),
			     selected->len ? "only its exported functions are shown"
					   : "its own functions are not shown");
	narrowing_apply(session->scope->selection, module, is_main, selected);
	narrowing_check_inlined(session, module, is_main);
	return selected;
}

static const GPtrArray *selected_entries(struct session *session, const struct mapping *mapping)
{
	struct image *image = mapping->image;
	GPtrArray **entries = &image->entries[mapping->is_main];

	if (!*entries) {
		*entries =
			vdso_may_probe(session->scope->selection, image->module) &&
					scope_covers_entries(session->scope, image->module, mapping->is_main)
				? select_entries(session, image->module, mapping->is_main)
				: g_ptr_array_new();
	}
	return *entries;
}

size_t placement_count_entries(const struct space *space)
{
	size_t count = 0;

	for (unsigned i = 0; space->session->scope->has_calls && i < space->mappings->len; i++)
		count += selected_entries(space->session, space_mapping(space, i))->len;
	return count;
}

/* Returns whether all are placed. Each takes one from the budget. */
static bool add_entries(struct space *space, struct mapping *mapping, unsigned *budget)
{
	const GPtrArray *entries = selected_entries(space->session, mapping);

	for (; mapping->placed_entries < entries->len && *budget; mapping->placed_entries++, --*budget) {
		const struct symbol *symbol = entries->pdata[mapping->placed_entries];
		struct role role = {
			.kind = symbol->flags & SYMBOL_IFUNC ? ROLE_RESOLVER : ROLE_ENTRY,
			.owner = *mapping,
			.symbol = symbol,
		};

		if (range_contains(mapping->range, mapping->bias + symbol->address))
			add_at_entry(space, mapping->bias + symbol->address, &role);
		if (role.kind == ROLE_RESOLVER && symbol->size &&
		    space->session->scope->selection->own_ifuncs) {
			role.kind = ROLE_ENTRY;
			add_at_entry(space, mapping->bias + symbol->address, &role);
		}
	}
	return mapping->placed_entries == entries->len;
}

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

static void add_landmarks(struct space *space, const struct mapping *mapping)
{
	for (size_t i = 0; i < G_N_ELEMENTS(landmarks); i++) {
		const struct symbol *symbol = module_lookup(mapping->image->module, landmarks[i].name);
		struct role role = { .kind = landmarks[i].kind,
				     .owner = *mapping,
				     .ends_goroutine = !strcmp(landmarks[i].name, "runtime.goexit1") };

		if (symbol && !(symbol->flags & SYMBOL_IFUNC) &&
		    !(landmarks[i].wants & ~space->session->wants) && !is_redundant(mapping->image, symbol))
			add_at_entry(space, mapping->bias + symbol->address, &role);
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

static bool is_selected_library(const struct space *space, const struct mapping *library)
{
	return scope_covers_library(space->session->scope, library->image->module, library->is_main);
}

static bool covers_imports(const struct space *space, const struct mapping *importer)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (is_selected_library(space, space_mapping(space, i)))
			return true;
	}
	return scope_covers_imports(space->session->scope, importer->image->module, importer->is_main);
}

static bool is_selected_import(const struct space *space, const struct mapping *importer, const char *name)
{
	const struct scope *scope = space->session->scope;
	bool selected = scope_has_import(scope, importer->image->module, importer->is_main, name);

	for (unsigned i = 0; scope->selection->libraries->len && i < space->mappings->len; i++) {
		const struct mapping *library = space_mapping(space, i);

		/* The vDSO has some of the C library's names, but no import is bound to it. */
		selected |= is_selected_library(space, library) && !vdso_is(library->image->module) &&
			    scope_has_export(scope, library->image->module, library->is_main, name);
	}
	return selected &&
	       !narrowing_excludes(scope->selection, importer->image->module, importer->is_main, name) &&
	       !scope_shuns_import(scope, importer->image->module, name);
}

/* A PLT stub is just one more instruction that jumps through a slot, so no linker's layout matters. */
static void add_imports(struct space *space, const struct mapping *importer)
{
	if (!covers_imports(space, importer))
		return;
	const GArray *uses = image_import_uses(importer->image, space->arch->isa);

	for (unsigned i = 0; i < uses->len; i++) {
		const struct import_use *found = &g_array_index(uses, struct import_use, i);
		struct role role = {
			.kind = ROLE_IMPORT,
			.owner = *importer,
			.import = found->import,
			.call_size = found->use.flow == FLOW_CALL ? found->use.size : 0,
		};

		/* Only a stub has any business with a jump slot. A retpoline's loads it, and then jumps. */
		bool is_call = found->use.flow != FLOW_NEXT || found->import->kind == IMPORT_JUMP_SLOT;

		if (found->import->kind == IMPORT_IRELATIVE)
			is_call = importer->is_main && space->session->scope->selection->own_ifuncs;
		if (is_call && is_selected_import(space, importer, found->import->name))
			roles_add(space, importer->bias + found->use.address, &role);
	}
}

static void learn_thread_data(struct space *space, const struct mapping *mapping)
{
	struct module *module = mapping->image->module;
	const struct symbol *location = space->has_errno ? NULL : module_lookup(module, "__errno_location");
	struct memory_reader memory = space_original_memory(space);
	uint8_t bytes[64];

	/* The offset may be in a slot that the loader has yet to fill in. No libc keeps errno at 0. */
	if (location) {
		struct code code =
			space_instruction(space, mapping->bias + location->address, bytes, sizeof bytes);

		space->has_errno = space->arch->isa->errno_offset(code, &memory, &space->errno_offset) &&
				   space->errno_offset;
	}
	if (mapping->is_main)
		space->has_goroutines = module_goroutine_home(module, &space->goroutine_home);
}

static void add_the_rest(struct space *space, const struct mapping *mapping)
{
	space->has_unbound = true;
	learn_thread_data(space, mapping);
	exclusions_report(space->session, mapping);
	tracepoints_place(space, mapping);
	add_landmarks(space, mapping);
	library_entries_place(space, mapping);
	if (space->session->options->probes != PROBES_TRAP)
		add_resumption(space, mapping);
	if (mapping->is_main)
		add_at_entry(space, mapping->bias + module_entry(mapping->image->module),
			     &(struct role){ .kind = ROLE_START });
	if (!is_selected_library(space, mapping)) {
		add_imports(space, mapping);
		return;
	}
	for (unsigned i = 0; i < space->mappings->len; i++) {
		add_imports(space, space_mapping(space, i));
		space_mapping(space, i)->is_bound = false;
	}
}

void placement_preload(struct session *session, const struct mapping *mapping)
{
	struct image *image = mapping->image;
	const struct scope *scope = session->scope;

	if (!scope->has_calls)
		return;
	struct range extent = module_extent(image->module);

	if (extent.end - extent.start >= LARGE_MODULE)
		session_show_progress(session, "reading %s", module_name(image->module));
	const GPtrArray *entries = selected_entries(session, mapping);

	tracepoints_preload(session, mapping);
	if (scope->selection->libraries->len || scope_covers_imports(scope, image->module, mapping->is_main))
		image_import_uses(image, image->arch->isa);
	if (entries->len && (session->wants & WANT_VALUES))
		debuginfo_unit_at(image->module, 0, &(Dwarf_Die){ 0 });
	session_hide_progress(session);
}

/* Libraries are mapped downwards, so this goes in the order of loading. */
bool placement_add(struct space *space, unsigned budget)
{
	for (unsigned i = space->mappings->len; space->session->scope->has_calls && i--;) {
		struct mapping *mapping = space_mapping(space, i);

		if (mapping->is_placed ||
		    !vdso_may_probe(space->session->scope->selection, mapping->image->module))
			continue;
		if (!add_entries(space, mapping, &budget))
			return false;
		add_the_rest(space, mapping);
		mapping->is_placed = true;
	}
	return true;
}

static void remove_entries(struct space *space, struct mapping *mapping, unsigned budget)
{
	const GPtrArray *entries = selected_entries(space->session, mapping);

	space_own_code(space);
	for (; mapping->placed_entries && budget; budget--) {
		const struct symbol *symbol = entries->pdata[--mapping->placed_entries];
		struct probe *probe =
			probe_find(space, probe_entry_address(space, mapping->bias + symbol->address));

		if (probe && probe->roles && probe->roles->kind == ROLE_ENTRY && !probe->roles->next) {
			probe->is_dormant = true;
			probe_disarm(space, probe);
		}
	}
	/* A child that has yet to be reported may have a copy of the probes, and is cleaned by these pages.
	 */
	if (threads_are_forking(space))
		text_flush(&space->text);
	else
		text_flush_and_forget(&space->text);
}

bool placement_remove(struct space *space, unsigned budget)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (space_mapping(space, i)->placed_entries) {
			remove_entries(space, space_mapping(space, i), budget);
			return false;
		}
	}
	return true;
}

static void bind_pointer(struct space *space, const struct mapping *importer, const struct import *import)
{
	address_t function = space_read_slot(space, importer, import);
	const struct mapping *provider = space_mapping_at(space, function);
	struct role role = { .kind = ROLE_POINTER, .owner = *importer, .import = import };

	/* A pointer into the importer itself is to its stub, which has a probe, or to no import at all. */
	struct role *placed =
		provider && provider->image != importer->image ? add_at_entry(space, function, &role) : NULL;

	if (placed && !g_str_equal(placed->import->name, import->name))
		placed->has_aliases = true;
	if (placed)
		library_entries_add(space, provider, import->name);
}

void placement_add_resolved(struct space *space, const struct mapping *owner, const struct symbol *symbol,
			    address_t function)
{
	struct role role = { .kind = ROLE_ENTRY, .owner = *owner, .symbol = symbol };
	struct role *placed = add_at_entry(space, function, &role);

	/* People know strlen, not __strlen_evex. ltrace keeps the body's own name if that is selected too. */
	if (placed && !placed->callee && !(placed->symbol->flags & SYMBOL_IFUNC) &&
	    !space->session->scope->selection->own_ifuncs)
		placed->symbol = symbol;
}

/* The role of the provider's selected IFUNC, if any, whose resolver has filled in this slot. */
static const struct role *resolver_of(const struct space *space, const struct mapping *provider,
				      const struct mapping *importer, const struct import *import)
{
	bool is_own = import->kind == IMPORT_IRELATIVE;
	const struct symbol *symbol = is_own ? NULL : module_lookup(provider->image->module, import->name);

	if (is_own ? importer != provider : !symbol)
		return NULL;

	address_t resolver = provider->bias + (is_own ? import->resolver : symbol->address);
	const struct probe *probe = probe_find(space, probe_entry_address(space, resolver));
	const struct role *role = probe ? probe_role(probe, ROLE_RESOLVER) : NULL;

	return role && (is_own || space_provider(space, import->name) == provider) ? role : NULL;
}

static void bind_resolved(struct space *space, const struct role *resolver, const struct mapping *importer,
			  const struct import *import)
{
	address_t function = space_read_slot(space, importer, import);
	const struct symbol *body =
		module_symbol_at(resolver->owner.image->module, function - resolver->owner.bias);
	bool is_stub = import->kind == IMPORT_JUMP_SLOT && importer->image == resolver->owner.image && !body;

	if (range_contains(resolver->owner.range, function) && !is_stub)
		placement_add_resolved(space, &resolver->owner, resolver->symbol, function);
}

static bool has_selected_ifunc(struct session *session, const struct mapping *mapping)
{
	const GPtrArray *entries = selected_entries(session, mapping);

	for (unsigned i = 0; i < entries->len; i++) {
		if (((const struct symbol *)entries->pdata[i])->flags & SYMBOL_IFUNC)
			return true;
	}
	return false;
}

/* Resolvers that ran before an attach have left their answers in slots. */
static void bind_ifuncs(struct space *space, const struct mapping *provider)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		const struct mapping *importer = space_mapping(space, i);
		size_t count = 0;
		const struct import *imports =
			importer->is_bound ? module_imports(importer->image->module, &count) : NULL;

		for (size_t j = 0; j < count; j++) {
			const struct role *resolver = resolver_of(space, provider, importer, &imports[j]);

			if (resolver)
				bind_resolved(space, resolver, importer, &imports[j]);
		}
	}
}

/* Only its provider knows what an untyped symbol is. A table may lie among that module's code. */
static bool holds_function(const struct space *space, const struct mapping *importer,
			   const struct import *import)
{
	if (import->kind != IMPORT_UNTYPED)
		return import->kind == IMPORT_POINTER;

	address_t address = space_read_slot(space, importer, import);
	const struct mapping *provider = space_mapping_at(space, address);
	const struct symbol *symbol = provider ? module_lookup(provider->image->module, import->name) : NULL;

	return symbol && (symbol->flags & (SYMBOL_EXPORTED | SYMBOL_NOT_ENTRY)) == SYMBOL_EXPORTED &&
	       ((symbol->flags & SYMBOL_IFUNC) || provider->bias + symbol->address == address);
}

/* The imports whose slots no instruction branches through: pointers in the module's data. */
static void bind_data_pointers(struct space *space, const struct mapping *importer)
{
	const GArray *uses = image_import_uses(importer->image, space->arch->isa);
	g_autoptr(GHashTable) branched = g_hash_table_new(NULL, NULL);
	size_t count;
	const struct import *imports = module_imports(importer->image->module, &count);

	for (unsigned i = 0; i < uses->len; i++) {
		const struct import_use *found = &g_array_index(uses, struct import_use, i);

		if (found->use.flow != FLOW_NEXT)
			g_hash_table_add(branched, (void *)found->import);
	}
	for (unsigned i = 0; i < uses->len; i++) {
		const struct import_use *found = &g_array_index(uses, struct import_use, i);

		if (found->use.flow == FLOW_NEXT)
			g_hash_table_remove(branched, found->import);
	}
	for (const struct import *import = imports; import < imports + count; import++) {
		if (holds_function(space, importer, import) && !g_hash_table_contains(branched, import) &&
		    is_selected_import(space, importer, import->name))
			bind_pointer(space, importer, import);
	}
}

/* Until the loader has come to it, a pointer's slot holds 0. A weak one may stay so, but not all do. */
static bool has_begun_relocation(const struct space *space, const struct mapping *mapping)
{
	enum { SAMPLES = 8 };
	size_t count, sampled = 0;
	const struct import *imports = module_imports(mapping->image->module, &count);

	while (count-- && sampled < SAMPLES) {
		if (!import_is_pointer(&imports[count]))
			continue;
		if (space_read_slot(space, mapping, &imports[count]))
			return true;
		sampled++;
	}
	return !sampled;
}

/* A probe may be hit halfway, as in a resolver. The loader goes by the order of the symbols, not of the
 * slots. */
static bool has_empty_slot(const struct space *space, const struct mapping *mapping)
{
	size_t count;
	const struct import *imports = module_imports(mapping->image->module, &count);

	for (const struct import *import = imports; import < imports + count; import++) {
		if (import->is_required && !space_read_slot(space, mapping, import))
			return true;
	}
	return false;
}

static bool is_relocated(const struct space *space, const struct mapping *mapping)
{
	return mapping->has_run || (has_begun_relocation(space, mapping) &&
				    !(covers_imports(space, mapping) && has_empty_slot(space, mapping)));
}

static void bind(struct space *space, const struct mapping *mapping)
{
	learn_thread_data(space, mapping);
	if (covers_imports(space, mapping))
		bind_data_pointers(space, mapping);
}

void placement_bind(struct space *space, bool resolvers_ran)
{
	if (space_is_partly_armed(space))
		return;
	space->has_unbound = false;
	if (!space->session->scope->has_calls)
		return;
	for (unsigned i = 0; i < space->mappings->len; i++) {
		struct mapping *mapping = space_mapping(space, i);

		if (mapping->is_bound)
			continue;
		mapping->is_bound = is_relocated(space, mapping);
		if (mapping->is_bound)
			bind(space, mapping);
		space->has_unbound |= !mapping->is_bound;
	}
	for (unsigned i = 0; resolvers_ran && i < space->mappings->len; i++) {
		if (has_selected_ifunc(space->session, space_mapping(space, i)))
			bind_ifuncs(space, space_mapping(space, i));
	}
}

void placement_note_start(struct space *space)
{
	for (unsigned i = 0; i < space->mappings->len; i++)
		space_mapping(space, i)->has_run = true;
}
