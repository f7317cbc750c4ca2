/* Gathers a module's functions from every place that names them, and looks them up. */
#include <dwarf.h>

#include "base/scatter.h"
#include "symbols/debuginfo.h"
#include "symbols/dwarf/die.h"
#include "symbols/internal.h"

bool functions_may_include(const GElf_Sym *raw)
{
	int type = GELF_ST_TYPE(raw->st_info);

	return raw->st_shndx != SHN_UNDEF && raw->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE);
}

/* Adds an ELF symbol, if it can be a function. entries_settle has the last word. */
static void add_symbol(struct module *module, GArray *symbols, const char *name, const GElf_Sym *raw,
		       unsigned flags)
{
	int type = GELF_ST_TYPE(raw->st_info), binding = GELF_ST_BIND(raw->st_info);

	name = module_admit_name(module, name);
	if (!*name || !functions_may_include(raw))
		return;

	/* Go's names may hold an "@" too, but only after a dot or a slash. */
	size_t length = strcspn(name, "@./");

	if (name[length] == '@')
		name = g_string_chunk_insert_len(module->strings, name, (gssize)length);
	flags |= (type == STT_GNU_IFUNC ? SYMBOL_IFUNC : 0) | (type == STT_NOTYPE ? SYMBOL_UNTYPED : 0) |
		 (binding == STB_WEAK ? SYMBOL_WEAK : 0) | (binding == STB_LOCAL ? SYMBOL_LOCAL : 0);

	struct symbol symbol = { name, raw->st_value, raw->st_size, flags };

	g_array_append_val(symbols, symbol);
}

bool functions_add_dynamic(struct module *module, GArray *symbols, size_t index)
{
	unsigned flags = dynamic_symbol_is_old(module, index) ? SYMBOL_OLD_VERSION : 0;
	GElf_Sym raw;

	if (!gelf_getsym(module->dynamic_symbols, (int)index, &raw))
		return false;
	if (GELF_ST_BIND(raw.st_info) != STB_LOCAL)
		flags |= SYMBOL_EXPORTED;
	add_symbol(module, symbols, dynamic_string(module, raw.st_name), &raw, flags);
	return true;
}

static void add_dynamic_symbols(struct module *module, GArray *symbols)
{
	size_t count = dynamic_symbol_count(module);

	for (size_t i = 1; i < count && functions_add_dynamic(module, symbols, i); i++)
		continue;
}

Elf_Data *functions_table(const struct module *module, size_t *names)
{
	GElf_Shdr header;
	Elf_Scn *section = module_section(module, ".symtab", &header);

	if (!section || header.sh_type != SHT_SYMTAB)
		return NULL;
	*names = header.sh_link;
	return elf_getdata(section, NULL);
}

bool functions_are_stripped(struct module *module)
{
	return !functions_table(module, &(size_t){ 0 }) && !go_is_present(module);
}

bool functions_raw_symbol(const struct module *module, const char *name, int type, GElf_Sym *symbol)
{
	size_t names = 0;
	Elf_Data *table = functions_table(module, &names);

	for (int i = 1; gelf_getsym(table, i, symbol); i++)
		if (GELF_ST_TYPE(symbol->st_info) == type &&
		    g_strcmp0(elf_strptr(module->elf, names, symbol->st_name), name) == 0)
			return true;
	return false;
}

bool module_exports_functions(struct module *module)
{
	size_t count = dynamic_symbol_count(module);
	GElf_Sym raw;

	for (size_t i = 1; i < count && gelf_getsym(module->dynamic_symbols, (int)i, &raw); i++) {
		if (raw.st_shndx != SHN_UNDEF &&
		    (GELF_ST_TYPE(raw.st_info) == STT_FUNC || GELF_ST_TYPE(raw.st_info) == STT_GNU_IFUNC))
			return true;
	}
	return false;
}

bool module_exported_variable(struct module *module, const char *name, address_t *address)
{
	size_t count = dynamic_symbol_count(module);
	GElf_Sym raw;

	for (size_t i = 1; i < count && gelf_getsym(module->dynamic_symbols, (int)i, &raw); i++) {
		if (GELF_ST_TYPE(raw.st_info) == STT_OBJECT && raw.st_shndx != SHN_UNDEF &&
		    g_strcmp0(dynamic_string(module, raw.st_name), name) == 0) {
			*address = raw.st_value;
			return true;
		}
	}
	return false;
}

/* A mapping symbol, $d or $x: from its address on, a section of code holds data, or instructions again. */
struct mark {
	address_t address;
	bool is_data;
};

/* The value of a thread-local symbol is an offset, which may equal an address in the code. */
static bool holds_code(const struct module *module, size_t section)
{
	GElf_Shdr header;

	return gelf_getshdr(elf_getscn(module->elf, section), &header) && (header.sh_flags & SHF_EXECINSTR);
}

static GArray *read_marks(struct module *module)
{
	GArray *marks = g_array_new(false, false, sizeof(struct mark));
	size_t names = 0;
	Elf_Data *table = functions_table(module, &names);
	GElf_Sym raw;

	for (int i = 1; gelf_getsym(table, i, &raw); i++) {
		const char *name = elf_strptr(module->elf, names, raw.st_name);

		if (raw.st_info == GELF_ST_INFO(STB_LOCAL, STT_NOTYPE) && name && *name == '$' &&
		    (name[1] == 'd' || name[1] == 'x') && (!name[2] || name[2] == '.') &&
		    holds_code(module, raw.st_shndx))
			g_array_append_vals(marks, &(struct mark){ raw.st_value, name[1] == 'd' }, 1);
	}
	g_array_sort(marks, address_compare);
	return marks;
}

bool module_is_instruction(struct module *module, address_t address)
{
	const struct code *code = module_code_at(module, address);

	if (!code || !module->machine->marks_data)
		return code;
	if (!module->marks)
		module->marks = read_marks(module);
	size_t rank = address_rank(module->marks, offsetof(struct mark, address), address);
	const struct mark *mark = rank ? &g_array_index(module->marks, struct mark, rank - 1) : NULL;

	return !mark || !mark->is_data || mark->address < code->address;
}

GArray *functions_own(struct module *module)
{
	if (module->own_symbols)
		return module->own_symbols;

	GArray *symbols = g_array_new(false, false, sizeof(struct symbol));
	size_t names = 0;
	Elf_Data *table = functions_table(module, &names);
	GElf_Sym raw;

	add_dynamic_symbols(module, symbols);
	for (int i = 1; gelf_getsym(table, i, &raw); i++)
		add_symbol(module, symbols, elf_strptr(module->elf, names, raw.st_name), &raw, 0);
	go_add_functions(module, symbols);
	entries_settle(module, symbols);
	module->own_symbols = symbols;
	return symbols;
}

static bool is_ifunc(Elf_Data *table, size_t index)
{
	GElf_Sym raw;

	return gelf_getsym(table, (int)index, &raw) && GELF_ST_TYPE(raw.st_info) == STT_GNU_IFUNC;
}

GArray *functions_ifuncs(struct module *module)
{
	if (module->own_symbols || functions_table(module, &(size_t){ 0 }))
		return g_array_ref(functions_own(module));

	size_t count = dynamic_symbol_count(module);
	GArray *symbols = g_array_new(false, false, sizeof(struct symbol));

	for (size_t i = 1; i < count; i++) {
		if (is_ifunc(module->dynamic_symbols, i))
			functions_add_dynamic(module, symbols, i);
	}
	entries_settle(module, symbols);
	return symbols;
}

bool functions_add_debug(struct module *module, GArray *symbols, size_t index)
{
	GElf_Sym raw;
	const char *name = debugfile_symbol(module, (int)index, &raw);

	if (name)
		add_symbol(module, symbols, name, &raw, 0);
	return name;
}

/* Adds the symbols of the debug file or of MiniDebugInfo. False if there is neither. */
static bool add_debug_symbols(struct module *module, GArray *symbols)
{
	bool found = false;

	for (int i = 1, count = debugfile_count_symbols(module); i < count; i++)
		found |= functions_add_debug(module, symbols, i);
	return found;
}

static void add_described_function(Dwarf_Die *function, address_t entry, void *symbols)
{
	static const int name_attributes[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	struct symbol symbol = { .address = entry, .flags = SYMBOL_LOCAL };
	Dwarf_Attribute attribute;
	Dwarf_Addr end;

	for (size_t i = 0; i < G_N_ELEMENTS(name_attributes) && !symbol.name; i++)
		symbol.name = dwarf_formstring(die_attribute(function, name_attributes[i], &attribute));
	if (dwarf_highpc(function, &end) == 0 && end > entry)
		symbol.size = end - entry;
	if (symbol.name && *symbol.name)
		g_array_append_val(symbols, symbol);
}

static GArray *functions_all(struct module *module)
{
	if (module->all_symbols)
		return module->all_symbols;

	size_t names, count;

	if (functions_table(module, &names)) {
		module->all_symbols = g_array_ref(functions_own(module));
		return module->all_symbols;
	}

	g_autoptr(GArray) described = g_array_new(false, false, sizeof(struct symbol));

	if (!add_debug_symbols(module, described)) {
		const Dwarf_Die *units = debuginfo_units(module, &count);

		for (size_t i = 0; i < count; i++)
			debuginfo_each_function(&units[i], add_described_function, described);
	}
	if (!described->len)
		return module->all_symbols = g_array_ref(functions_own(module));

	GArray *symbols = g_array_new(false, false, sizeof(struct symbol));

	add_dynamic_symbols(module, symbols);
	go_add_functions(module, symbols);
	g_array_append_vals(symbols, described->data, described->len);
	entries_settle(module, symbols);
	return module->all_symbols = symbols;
}

const struct symbol *module_symbols(struct module *module, size_t *count)
{
	GArray *symbols = functions_all(module);

	*count = symbols->len;
	return (const struct symbol *)symbols->data;
}

/* symbols may be NULL. */
static const struct symbol *find_containing(GArray *symbols, address_t address)
{
	for (size_t i = symbols ? address_rank(symbols, offsetof(struct symbol, address), address) : 0;
	     i-- > 0;) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (i > 0 && symbol[-1].address == symbol->address)
			continue;
		if (address - symbol->address < MAX(symbol->size, 1))
			return symbol;
		if (!(symbol->flags & SYMBOL_NESTED))
			break;
	}
	return NULL;
}

static bool names_only_exports(struct module *module)
{
	static const char *const others[] = { ".gnu_debugdata", ".debug_info", ".zdebug_info" };
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(others); i++) {
		if (module_section(module, others[i], &header))
			return false;
	}
	if (module->dwarf_reader)
		return false;
	debugfile_take_downloads(module);
	return module->debug_file.fd < 0;
}

static bool has_debug_symbols(struct module *module)
{
	for (int i = 1, count = debugfile_count_symbols(module); i < count; i++) {
		if (debugfile_symbol(module, i, &(GElf_Sym){ 0 }))
			return true;
	}
	return false;
}

static const struct symbol *find_own(struct module *module, address_t address)
{
	if (!module->own_symbols && !module->own_clusters && functions_are_stripped(module))
		module->own_clusters = clusters_new(module, false);
	return find_containing(module->own_clusters ? clusters_find(module, module->own_clusters, address)
						    : functions_own(module),
			       address);
}

const struct symbol *module_symbol_at(struct module *module, address_t address)
{
	if (!module->all_symbols && !module->all_clusters && !module->has_only_exports &&
	    functions_are_stripped(module)) {
		module->has_only_exports = names_only_exports(module);
		if (!module->has_only_exports && has_debug_symbols(module))
			module->all_clusters = clusters_new(module, true);
	}
	if (!module->all_symbols && module->has_only_exports)
		return find_own(module, address);
	if (!module->all_symbols && module->all_clusters)
		return find_containing(clusters_find(module, module->all_clusters, address), address);
	return find_containing(functions_all(module), address);
}

const struct symbol *module_symbols_at(struct module *module, address_t address, size_t *count)
{
	GArray *symbols = functions_all(module);
	size_t end = address_rank(symbols, offsetof(struct symbol, address), address), first = end;

	while (first && g_array_index(symbols, struct symbol, first - 1).address == address)
		first--;
	*count = end - first;
	return *count ? &g_array_index(symbols, struct symbol, first) : NULL;
}

/* Of several functions with one name, the one that a new caller would get has the highest claim. */
static int claim(const struct symbol *symbol)
{
	if (symbol->flags & SYMBOL_EXPORTED)
		return symbol->flags & SYMBOL_OLD_VERSION ? 2 : 3;
	return symbol->flags & SYMBOL_LOCAL ? 0 : 1;
}

/* Mangled names are long, so this takes a word at a time where g_str_hash() takes a byte. */
static unsigned hash_name(const void *name)
{
	struct cursor rest = { .rest = { .bytes = name, .size = strlen(name) } };
	uint64_t hash = 0;

	while (rest.rest.size) {
		hash = (hash ^ cursor_unsigned(&rest, MIN(rest.rest.size, sizeof hash))) * GOLDEN_RATIO;
		hash ^= hash >> 32;
	}
	return (unsigned)hash;
}

static void index_by_name(struct module *module, const GArray *symbols)
{
	for (size_t i = 0; i < symbols->len; i++) {
		struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (!module->is_executable && !(symbol->flags & SYMBOL_EXPORTED))
			continue;

		const struct symbol *rival = g_hash_table_lookup(module->by_name, symbol->name);

		if (!rival || claim(symbol) > claim(rival))
			g_hash_table_insert(module->by_name, (char *)symbol->name, symbol);
	}
}

/* Most modules are asked for only a few names. Returns false if the loader's hash table cannot find those. */
static bool index_namesakes(struct module *module, const char *name)
{
	enum { NAMESAKES_MAX = 16 }; /* only a damaged table has more */
	g_autoptr(GArray) indexes = g_array_new(false, false, sizeof(uint64_t));

	if (module->has_private_names || !dynamic_find_namesakes(module, name, indexes) ||
	    indexes->len > NAMESAKES_MAX)
		return false;
	if (!indexes->len)
		return true;

	g_autoptr(GArray) symbols = g_array_new(false, false, sizeof(struct symbol));
	unsigned known = g_hash_table_size(module->by_name);

	for (size_t i = 0; i < indexes->len; i++)
		functions_add_dynamic(module, symbols, g_array_index(indexes, uint64_t, i));
	entries_settle(module, symbols);
	index_by_name(module, symbols);
	if (g_hash_table_size(module->by_name) > known)
		g_ptr_array_add(module->namesakes, g_steal_pointer(&symbols));
	return true;
}

const struct symbol *module_lookup(struct module *module, const char *name)
{
	if (!module->by_name) {
		module->by_name = g_hash_table_new(hash_name, g_str_equal);
		module->namesakes = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	}

	const struct symbol *symbol = g_hash_table_lookup(module->by_name, name);

	if (symbol || module->has_all_names)
		return symbol;
	if (!index_namesakes(module, name)) {
		index_by_name(module, functions_own(module));
		module->has_all_names = true;
	}
	return g_hash_table_lookup(module->by_name, name);
}

bool module_function_range(struct module *module, address_t address, struct range *range)
{
	const struct code *code = module_code_at(module, address);
	struct frame_entry entry;

	if (!code)
		return false;
	if (eh_frame_find(module, address, &entry)) {
		*range = entry.range;
	} else {
		const struct symbol *symbol = find_own(module, address);

		if (!symbol || !symbol->size)
			return false;
		*range = (struct range){ symbol->address, symbol->address + symbol->size };
	}
	range->start = MAX(range->start, code->address);
	range->end = MIN(range->end, code->address + code->size);
	return true;
}
