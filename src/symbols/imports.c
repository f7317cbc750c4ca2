/* Finds the words that the loader fills with the addresses of functions. */
#include "symbols/internal.h"

/* What the resolver at an address stands for: of its names, the one that people know. */
static const char *resolver_name(GArray *symbols, address_t resolver)
{
	const char *name = NULL;

	for (size_t i = address_rank(symbols, offsetof(struct symbol, address), resolver); i-- > 0;) {
		const struct symbol *symbol = &g_array_index(symbols, struct symbol, i);

		if (symbol->address != resolver)
			break;
		if (symbol->flags & SYMBOL_IFUNC)
			name = symbol->name;
	}
	return name;
}

static bool is_function_pointer(const struct machine *machine, const struct relocation *relocation)
{
	int type = GELF_ST_TYPE(relocation->symbol.st_info);

	if (type != STT_FUNC && type != STT_GNU_IFUNC)
		return false;
	/* Where a program's own stub stands for the function, the pointer leads there, and the stub is the
	 * import. */
	if (relocation->symbol.st_shndx == SHN_UNDEF && relocation->symbol.st_value)
		return false;
	/* A library's vtables name its own methods like this, and those are not imports. */
	if (relocation->type == machine->absolute)
		return relocation->symbol.st_shndx == SHN_UNDEF && !relocation->addend;
	return relocation->type == machine->glob_dat;
}

struct collection {
	GArray *imports;
	GArray *ifuncs; /* NULL until a resolver needs a name */
};

/*
 * A plug-in that takes a symbol from the program that loads it was linked without learning the symbol's type.
 */
static bool is_untyped_pointer(const struct machine *machine, const struct relocation *relocation)
{
	return relocation->type == machine->glob_dat && relocation->symbol.st_shndx == SHN_UNDEF &&
	       relocation->symbol.st_info == GELF_ST_INFO(STB_GLOBAL, STT_NOTYPE);
}

static void add_import(struct module *module, const struct relocation *relocation, void *context)
{
	struct collection *collection = context;
	struct import import = { .slot = relocation->slot,
				 .is_required = relocation->type == module->machine->glob_dat &&
						GELF_ST_BIND(relocation->symbol.st_info) == STB_GLOBAL };

	if (relocation->type == module->machine->irelative) {
		import.kind = IMPORT_IRELATIVE;
		import.resolver = relocation->addend;
		collection->ifuncs = collection->ifuncs ?: functions_ifuncs(module);
		import.name = resolver_name(collection->ifuncs, import.resolver);
	} else if (relocation->type == module->machine->jump_slot) {
		import.kind = IMPORT_JUMP_SLOT;
	} else if (is_function_pointer(module->machine, relocation)) {
		import.kind = IMPORT_POINTER;
	} else if (is_untyped_pointer(module->machine, relocation)) {
		import.kind = IMPORT_UNTYPED;
	} else {
		return;
	}
	if (import.kind != IMPORT_IRELATIVE) {
		import.name = dynamic_string(module, relocation->symbol.st_name);
		if (!*import.name)
			return;
	}
	g_array_append_val(collection->imports, import);
}

static int import_compare(const void *a, const void *b)
{
	return address_compare(&((const struct import *)a)->slot, &((const struct import *)b)->slot);
}

static GArray *collect_imports(struct module *module)
{
	struct collection collection = { g_array_new(false, false, sizeof(struct import)), NULL };

	dynamic_each_binding(module, add_import, &collection);
	g_clear_pointer(&collection.ifuncs, g_array_unref);
	array_sort_unique(collection.imports, import_compare);
	return collection.imports;
}

const struct import *module_imports(struct module *module, size_t *count)
{
	if (!module->imports)
		module->imports = collect_imports(module);
	*count = module->imports->len;
	return (const struct import *)module->imports->data;
}
