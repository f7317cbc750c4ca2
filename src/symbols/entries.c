/*
 * Decides which symbols are the entries of functions. A probe at an entry takes the top of the stack for a
 * return address and overwrites the byte that is there, so anything doubtful is marked as not an entry.
 */
#include <stdlib.h>

#include "base/radix_sort.h"
#include "symbols/internal.h"

enum { MARKER = 1 << 30 /* names a place, not a function */ };

/* The flags that belong to an address, whichever of its names brought them. */
enum { SHARED_FLAGS = SYMBOL_NOT_ENTRY | SYMBOL_NESTED | SYMBOL_STARTUP };

enum anchor { WHOLE, PREFIX, SUFFIX, INFIX };

static const struct known_name {
	const char *text;
	enum anchor anchor;
	unsigned flags;
} known_names[] = {
	{ "_start", WHOLE, SYMBOL_NOT_ENTRY },
	{ "_dlstart", WHOLE, SYMBOL_NOT_ENTRY },
	{ "_dl_start_user", WHOLE, SYMBOL_NOT_ENTRY },
	{ "_dl_runtime_resolve", PREFIX, SYMBOL_NOT_ENTRY },
	{ "_dl_runtime_profile", PREFIX, SYMBOL_NOT_ENTRY },
	{ "__restore", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__restore_rt", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__start_context", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__kernel_sigreturn", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__kernel_rt_sigreturn", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__x86_indirect_thunk", PREFIX, SYMBOL_NOT_ENTRY },
	{ "__x86_return_thunk", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__llvm_retpoline_", PREFIX, SYMBOL_NOT_ENTRY },
	{ "__startcontext", WHOLE, SYMBOL_NOT_ENTRY },
	{ "__CortexA53843419_", PREFIX, SYMBOL_NOT_ENTRY }, /* a linker has moved an instruction here */
	{ "e843419@", PREFIX, SYMBOL_NOT_ENTRY },
	{ "__erratum_835769_veneer_", PREFIX, SYMBOL_NOT_ENTRY },
	{ "OUTLINED_FUNCTION_", PREFIX, SYMBOL_NOT_ENTRY }, /* shares its caller's frame */
	{ "__x86.get_pc_thunk.", PREFIX, SYMBOL_NOT_ENTRY },
	{ "__i686.get_pc_thunk.", PREFIX, SYMBOL_NOT_ENTRY },
	{ ".cold", SUFFIX, SYMBOL_NOT_ENTRY },
	{ ".cold.", INFIX, SYMBOL_NOT_ENTRY },
	{ ".__part.", INFIX, SYMBOL_NOT_ENTRY },

	{ "_init", WHOLE, SYMBOL_STARTUP },
	{ "_fini", WHOLE, SYMBOL_STARTUP },
	{ "_start_c", WHOLE, SYMBOL_STARTUP },
	{ "frame_dummy", WHOLE, SYMBOL_STARTUP },
	{ "register_tm_clones", WHOLE, SYMBOL_STARTUP },
	{ "deregister_tm_clones", WHOLE, SYMBOL_STARTUP },
	{ "__do_global_dtors_aux", WHOLE, SYMBOL_STARTUP },
	{ "__do_global_ctors_aux", WHOLE, SYMBOL_STARTUP },
	{ "__libc_csu_", PREFIX, SYMBOL_STARTUP },
	{ "_dl_relocate_static_pie", WHOLE, SYMBOL_STARTUP },
	{ "call_weak_fn", WHOLE, SYMBOL_STARTUP },
	{ "init_have_lse_atomics", WHOLE, SYMBOL_STARTUP },
	{ "__aarch64_", PREFIX, SYMBOL_STARTUP }, /* libgcc's atomic instructions */
	{ "__AArch64ADRPThunk_", PREFIX, SYMBOL_STARTUP },
	{ "__AArch64AbsLongThunk_", PREFIX, SYMBOL_STARTUP },

	{ "$thunk", SUFFIX, MARKER },
	{ "$plt", SUFFIX, MARKER }, /* mold names its stubs */
	{ "$pltgot", SUFFIX, MARKER },
	{ "_PROCEDURE_LINKAGE_TABLE_", WHOLE, MARKER },
	{ "runtime.text", WHOLE, MARKER },
	{ "runtime.etext", WHOLE, MARKER },
	{ "go.buildid", WHOLE, MARKER },
	{ "go:buildid", WHOLE, MARKER },
	{ "go:textfips", PREFIX, MARKER },
};

static inline bool name_is(const char *name, const struct known_name *known, bool is_plain)
{
	switch (known->anchor) {
	case WHOLE:
		return name[0] == known->text[0] && name[1] == known->text[1] &&
		       strcmp(name, known->text) == 0;
	case PREFIX:
		return name[0] == known->text[0] && name[1] == known->text[1] &&
		       g_str_has_prefix(name, known->text);
	case SUFFIX:
		return !is_plain && g_str_has_suffix(name, known->text);
	default:
		return !is_plain && strstr(name, known->text);
	}
}

static unsigned flags_by_name(const char *name)
{
	bool is_plain = !strpbrk(name, ".$");

#pragma GCC unroll 64 /* so that a name's first bytes rule out most rows at once */
	for (size_t i = 0; i < G_N_ELEMENTS(known_names); i++)
		if (name_is(name, &known_names[i], is_plain))
			return known_names[i].flags;
	return *name ? 0 : MARKER;
}

static int compare_names(const void *a, const void *b, void *unused)
{
	return strcmp(((const struct symbol *)a)->name, ((const struct symbol *)b)->name);
}

/* The name that people know comes first: malloc before __libc_malloc, strchr before index. */
static int compare_by_fame(const void *a, const void *b)
{
	const struct symbol *left = a, *right = b;
	const struct symbol *both[] = { left, right };
	size_t demerits[2][6];

	for (size_t i = 0; i < 2; i++) {
		unsigned flags = both[i]->flags;

		demerits[i][0] = flags & SYMBOL_UNTYPED;
		demerits[i][1] = !(flags & SYMBOL_EXPORTED);
		demerits[i][2] = flags & SYMBOL_OLD_VERSION;
		demerits[i][3] = strspn(both[i]->name, "_");
		demerits[i][4] = flags & (SYMBOL_WEAK | SYMBOL_LOCAL);
		demerits[i][5] = strlen(both[i]->name);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(demerits[0]); i++)
		if (demerits[0][i] != demerits[1][i])
			return demerits[0][i] < demerits[1][i] ? -1 : 1;
	return strcmp(left->name, right->name);
}

/* The names of one address. */
struct aliases {
	struct symbol *symbols;
	size_t count;
	uint64_t size;
	unsigned flags; /* of any of them */
};

/* Takes the symbols at the address of the one at *next, and moves that past them. */
static struct aliases aliases_take(GArray *symbols, size_t *next)
{
	struct symbol *first = &g_array_index(symbols, struct symbol, *next);
	struct aliases aliases = { .symbols = first };
	size_t count = 1;

	while (*next + count < symbols->len && first[count].address == first->address)
		count++;
	*next += count;

	/* Of a symbol that is in two tables, the dynamic one was added first, and knows more. */
	if (count > 1)
		g_qsort_with_data(first, (int)count, sizeof *first, compare_names, NULL);
	for (size_t i = 0; i < count; i++) {
		if (i && !compare_names(&first[aliases.count - 1], &first[i], NULL))
			continue;
		aliases.size = MAX(aliases.size, first[i].size);
		aliases.flags |= first[i].flags;
		first[aliases.count++] = first[i];
	}
	if (aliases.count > 1)
		qsort(first, aliases.count, sizeof *first, compare_by_fame);
	return aliases;
}

/*
 * Weighs the symbols against the unwind entries, and against the functions before them, which reach up to
 * covered. False if the address is only a label that nobody would ask for.
 */
static bool aliases_judge(struct module *module, struct aliases *aliases, address_t covered)
{
	const struct symbol *best = aliases->symbols;
	struct frame_entry frame;
	bool has_frame = eh_frame_find(module, best->address, &frame);
	bool nested = best->address < covered;

	if (nested)
		aliases->flags |= SYMBOL_NESTED;
	if (module->is_executable && best->address == module_entry(module))
		aliases->flags |= SYMBOL_NOT_ENTRY;
	if (has_frame && frame.range.start == best->address) {
		if (frame.starts_midway &&
		    (!module->machine->has_early_rules || (best->flags & SYMBOL_UNTYPED)))
			aliases->flags |= SYMBOL_NOT_ENTRY;
		if (!aliases->size)
			aliases->size = frame.range.end - frame.range.start;
		return true;
	}
	if (best->flags & SYMBOL_UNTYPED) {
		aliases->flags |= SYMBOL_NOT_ENTRY;
		return !nested && !has_frame && !(best->flags & SYMBOL_LOCAL);
	}
	/* Other modules call what is exported, so that is a second entry even in the middle of a function. */
	if ((nested || (has_frame && !aliases->size)) && !(aliases->flags & SYMBOL_EXPORTED))
		aliases->flags |= SYMBOL_NOT_ENTRY;
	return true;
}

/* Moves the names worth keeping down to kept, which is not above them. Returns how many those are. */
static size_t aliases_keep(const struct aliases *aliases, struct symbol *kept)
{
	unsigned untyped = aliases->symbols->flags & SYMBOL_UNTYPED;
	size_t count = 0;

	for (size_t i = 0; i < aliases->count; i++) {
		struct symbol symbol = aliases->symbols[i];

		if ((symbol.flags & SYMBOL_UNTYPED) != untyped && !(symbol.flags & SYMBOL_EXPORTED))
			continue;
		symbol.size = aliases->size;
		symbol.flags |= aliases->flags & SHARED_FLAGS;
		kept[count++] = symbol;
	}
	return count;
}

static void drop_non_code(struct module *module, GArray *symbols)
{
	/* In Go, "pkg.cold" is a function like any other. */
	bool is_go = go_is_present(module);
	size_t kept = 0;

	for (size_t i = 0; i < symbols->len; i++) {
		struct symbol symbol = g_array_index(symbols, struct symbol, i);
		unsigned flags = flags_by_name(symbol.name);

		if (flags == MARKER || !module_any_code_at(module, symbol.address))
			continue;
		if (module_exclusion_at(module, symbol.address))
			symbol.flags |= SYMBOL_NOT_ENTRY;
		if (!is_go || !strchr(symbol.name, '.'))
			symbol.flags |= flags;
		g_array_index(symbols, struct symbol, kept++) = symbol;
	}
	g_array_set_size(symbols, kept);
}

void entries_settle(struct module *module, GArray *symbols)
{
	address_t covered = 0;
	size_t kept = 0;

	drop_non_code(module, symbols);
	radix_sort(symbols, (struct radix_shape){ sizeof(struct symbol), offsetof(struct symbol, address) });
	for (size_t i = 0; i < symbols->len;) {
		struct aliases aliases = aliases_take(symbols, &i);
		address_t address = aliases.symbols->address;
		const struct code *code = module_any_code_at(module, address);

		if (!aliases_judge(module, &aliases, covered))
			continue;
		aliases.size = MIN(aliases.size, code->address + code->size - address);
		covered = MAX(covered, address + aliases.size);
		kept += aliases_keep(&aliases, &g_array_index(symbols, struct symbol, kept));
	}
	g_array_set_size(symbols, kept);
}
