/*
 * Finds the cryptographic modules that hash their own code, as FIPS 140 demands. Each ends the program, or
 * refuses to work, if one byte differs from what was built.
 */
#include "symbols/internal.h"

enum {
	NAME_SIZE_MAX = 128,
	MARKER_SIZE_MAX = 128, /* a marker is a label or an empty function */
	MARKERS_A_MODULE = 3,
	MARKERS_MAX = 64,
	GO_TEXT_FIELD = 48,   /* in .go.fipsinfo: a magic string and the hash come first, then a pointer */
	TEST_SIZE_MAX = 2048, /* from the start of BoringSSL's test to its use of its own name */
	BORINGSSL_SIZE_MAX = 8 << 20,
};

static const char boringssl[] = "BoringSSL's or AWS-LC's FIPS module", go[] = "Go's FIPS module";

/* A build may put a prefix on all of the symbols. */
static const struct marker_set {
	const char *symbols[MARKERS_A_MODULE]; /* the first, and those that may be the last */
	const char *name;
} sets[] = {
	/* In a static build, pointers and the hash follow the end, and Go's linker calls them functions. */
	{ { "BORINGSSL_bcm_text_start", "BORINGSSL_bcm_text_end", "BORINGSSL_bcm_text_hash" }, boringssl },
	{ { "wolfCrypt_FIPS_first", "wolfCrypt_FIPS_last" }, "wolfCrypt's FIPS module" },
	{ { "FIPS_text_start", "FIPS_text_end" }, "OpenSSL's FIPS module" },
	{ { "go:textfipsstart", "go:textfipsend" }, go },
};

struct marker {
	const struct marker_set *set;
	bool is_first;
	const char *prefix;
	size_t prefix_size;
	struct range range;
};

static bool may_be_marker(const GElf_Sym *symbol)
{
	return symbol->st_shndx != SHN_UNDEF && symbol->st_size <= MARKER_SIZE_MAX;
}

static void add_marker(GArray *markers, const char *name, const GElf_Sym *symbol)
{
	size_t size = name ? strnlen(name, NAME_SIZE_MAX) : 0;

	/* A large program has little but mangled names, which are no markers. Each marker has one of these
	 * letters. */
	if (!size || g_str_has_prefix(name, "_Z") || !strpbrk(name, "F:B"))
		return;
	for (const struct marker_set *set = sets; set < sets + G_N_ELEMENTS(sets); set++) {
		for (size_t i = 0; i < MARKERS_A_MODULE && set->symbols[i]; i++) {
			size_t ending = strlen(set->symbols[i]);

			if (size < ending || strcmp(name + size - ending, set->symbols[i]) != 0 ||
			    markers->len == MARKERS_MAX)
				continue;

			struct marker marker = { set,
						 i == 0,
						 name,
						 size - ending,
						 { symbol->st_value, symbol->st_value + symbol->st_size } };

			g_array_append_val(markers, marker);
		}
	}
}

/* Go's own linker lists C's symbols in its function table, which stripping leaves. */
static void add_go_markers(struct module *module, GArray *markers)
{
	g_autoptr(GArray) functions = g_array_new(false, false, sizeof(struct symbol));

	go_add_functions(module, functions);
	for (size_t i = 0; i < functions->len; i++) {
		const struct symbol *function = &g_array_index(functions, struct symbol, i);

		if (function->size <= MARKER_SIZE_MAX)
			add_marker(markers, function->name,
				   &(GElf_Sym){ .st_value = function->address, .st_size = function->size });
	}
}

/* Going through the symbols would touch the names in no order, which takes many times longer. */
static bool may_name_marker(const void *names, size_t size)
{
	for (size_t i = 0; i < G_N_ELEMENTS(sets); i++) {
		if (size && memmem(names, size, sets[i].symbols[0], strlen(sets[i].symbols[0])))
			return true;
	}
	return false;
}

static GArray *find_markers(struct module *module)
{
	GArray *markers = g_array_new(false, false, sizeof(struct marker));
	struct code strings = module->dynamic_strings.rest;
	size_t names = 0,
	       count = may_name_marker(strings.bytes, MIN(strings.size, dynamic_value(module, DT_STRSZ)))
			       ? dynamic_symbol_count(module)
			       : 0;
	Elf_Data *table = functions_table(module, &names);
	GElf_Sym symbol;

	for (int i = 1; gelf_getsym(table, i, &symbol); i++)
		if (may_be_marker(&symbol))
			add_marker(markers, elf_strptr(module->elf, names, symbol.st_name), &symbol);
	for (size_t i = 1; !table && i < count && gelf_getsym(module->dynamic_symbols, (int)i, &symbol); i++)
		if (may_be_marker(&symbol))
			add_marker(markers, dynamic_string(module, symbol.st_name), &symbol);
	if (!table)
		add_go_markers(module, markers);
	return markers;
}

/* Go's linker writes its two markers into every program, with only padding between them if it has no module.
 */
static void exclude(struct module *module, struct range range, const char *name)
{
	if (name != go || range.end - range.start > MARKER_SIZE_MAX)
		module_exclude(module, range, EXCLUSION_SELF_CHECKED, name);
}

static bool belong_together(const struct marker *a, const struct marker *b)
{
	return a->set == b->set && a->prefix_size == b->prefix_size &&
	       memcmp(a->prefix, b->prefix, a->prefix_size) == 0;
}

/* OpenSSL's last marker is a function that returns an address inside itself, so the whole of it counts. */
static void exclude_by_markers(struct module *module)
{
	g_autoptr(GArray) markers = find_markers(module);

	for (size_t i = 0; i < markers->len; i++) {
		const struct marker *first = &g_array_index(markers, struct marker, i);
		struct range range = { first->range.start, first->range.start };

		for (size_t j = 0; first->is_first && j < markers->len; j++) {
			const struct marker *last = &g_array_index(markers, struct marker, j);

			if (!last->is_first && belong_together(first, last) &&
			    module_code_at(module, last->range.start - 1))
				range.end = MAX(range.end, last->range.end);
		}
		exclude(module, range, first->set->name);
	}
}

static void exclude_by_go_section(struct module *module)
{
	GElf_Shdr header;

	if (!module_section(module, ".go.fipsinfo", &header))
		return;

	address_t field = header.sh_addr + GO_TEXT_FIELD + module->word_size;

	exclude(module,
		(struct range){ dynamic_pointer(module, field),
				dynamic_pointer(module, field + module->word_size) },
		go);
}

/* The address that the instructions at the start of code load from the GOT, or 0. */
static address_t address_loaded(struct module *module, struct code code)
{
	address_t slot = module->machine->slot_loaded ? module->machine->slot_loaded(code) : 0;
	GElf_Shdr table;

	return slot && module_section(module, ".got", &table) && slot - table.sh_addr < table.sh_size
		       ? dynamic_pointer(module, slot)
		       : 0;
}

/* From the lowest to the highest address of code that is taken just before use. */
static struct range span_taken_before(struct module *module, struct code code, address_t use)
{
	size_t offset = use - code.address;
	struct range span = { use, use };

	for (struct cursor rest =
		     cursor_after((struct cursor){ .rest = code }, offset - MIN(offset, TEST_SIZE_MAX));
	     rest.rest.address < use; cursor_take(&rest, 1)) {
		address_t taken =
			address_loaded(module, rest.rest) ?: module->machine->address_taken(rest.rest);

		if (taken && module_any_code_at(module, taken - 1) &&
		    MAX(taken, use) - MIN(taken, use) < BORINGSSL_SIZE_MAX)
			span = range_cover(span, (struct range){ taken, taken });
	}
	return span;
}

static address_t find_string(const struct module *module, const char *text)
{
	for (size_t i = 0; i < module->segments->len; i++) {
		struct code segment = g_array_index(module->segments, struct code, i);
		const uint8_t *found = memmem(segment.bytes, segment.size, text, strlen(text) + 1);

		if (found)
			return segment.address + (found - segment.bytes);
	}
	return 0;
}

/*
 * Stripping removes BoringSSL's markers, and so does Go's build of it. The function that checks the hash lies
 * inside the module. It takes the addresses of both ends, and then passes its own name to a helper.
 */
static void exclude_by_integrity_test(struct module *module)
{
	/* The search reads the whole file, so a module must first show a sign of BoringSSL. */
	address_t name = module->machine->address_taken && dynamic_may_use(module, "pthread_rwlock_wrlock")
				 ? find_string(module, "FIPS integrity test")
				 : 0;

	for (size_t i = 0; name && i < module->code->len; i++) {
		struct code code = g_array_index(module->code, struct code, i);
		address_t use = module_find_use(module, code, name);

		if (!use)
			continue;

		struct range span = span_taken_before(module, code, use);

		if (span.start < use && use < span.end)
			exclude(module, span, boringssl);
		return;
	}
}

void fips_exclude_modules(struct module *module)
{
	exclude_by_markers(module);
	exclude_by_go_section(module);
	exclude_by_integrity_test(module);
}
