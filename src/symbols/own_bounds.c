/* Tells whether a program has asked the linker where its code lies, as one that hashes that code does. */
#include "symbols/internal.h"

enum { SEARCHED_CODE_MAX = 4 << 20 }; /* the search delays the end of each run that fails */

static bool has_label(const struct module *module, const char *name)
{
	return functions_raw_symbol(module, name, STT_NOTYPE, &(GElf_Sym){ 0 });
}

/* Linkers define these only on demand, except for mold, which is known by its having both spellings. */
static bool has_label_of_bound(const struct module *module)
{
	unsigned ends = has_label(module, "etext") + has_label(module, "_etext");

	return ends == 1 ||
	       (!ends && (has_label(module, "__etext") || has_label(module, "__executable_start")));
}

/* Code at a fixed address may hold the address itself. */
static bool uses_address(const struct module *module, struct code code, address_t address)
{
	return module_find_use(module, code, address) ||
	       (module->header.e_type == ET_EXEC &&
		memmem(code.bytes, code.size, &(uint32_t){ address }, sizeof(uint32_t)));
}

struct pointer_search {
	address_t target;
	bool is_found;
};

static void find_pointer(struct module *module, const struct relocation *relocation, void *context)
{
	struct pointer_search *search = context;

	search->is_found |=
		relocation->type == module->machine->relative && relocation->addend == search->target;
}

/* Nothing but etext lies just behind the last instruction. */
static bool uses_end_of_code(struct module *module)
{
	size_t count;
	const struct code *sections = module_sections(module, &count);
	address_t end = count ? sections[count - 1].address + sections[count - 1].size : 0;
	struct pointer_search search = { .target = end };

	if (!count || end - sections[0].address > SEARCHED_CODE_MAX)
		return false;
	dynamic_each_relocation(module, find_pointer, &search);
	for (size_t i = 0; i < count && !search.is_found; i++)
		search.is_found = uses_address(module, sections[i], end);
	return search.is_found;
}

bool module_names_its_bounds(struct module *module)
{
	return functions_table(module, &(size_t){ 0 }) ? has_label_of_bound(module)
						       : uses_end_of_code(module);
}
