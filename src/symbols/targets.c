/* Collects the places in a module's code that control can reach with no branch naming them. */
#include "base/radix_sort.h"
#include "symbols/internal.h"

enum { RESOLVER_SIZE_MAX = 4096 };

static void add_relocated_pointer(struct module *module, const struct relocation *relocation, void *targets)
{
	const struct machine *machine = module->machine;
	address_t target = relocation->symbol.st_value + relocation->addend;

	if (relocation->type == machine->relative || relocation->type == machine->irelative ||
	    (relocation->type == machine->absolute && relocation->symbol.st_shndx != SHN_UNDEF))
		g_array_append_val(targets, target);
}

/* Keeps one of each sorted address that is in the module's code. */
static void keep_code_addresses(struct module *module, GArray *addresses)
{
	const struct code *code = NULL;
	address_t *all = (address_t *)addresses->data;
	size_t kept = 0;

	for (size_t i = 0; i < addresses->len; i++) {
		if (!code || all[i] - code->address >= code->size)
			code = module_code_at(module, all[i]);
		if (code && (!kept || all[kept - 1] != all[i]))
			all[kept++] = all[i];
	}
	g_array_set_size(addresses, kept);
}

/*
 * Most modules name only the functions that they export, and settling those would change no address. Returns
 * false for any other module.
 */
static bool add_exported_functions(struct module *module, GArray *targets)
{
	size_t count = dynamic_symbol_count(module);
	GElf_Sym raw;

	if (module->own_symbols || !functions_are_stripped(module))
		return false;
	for (size_t i = 1; i < count && gelf_getsym(module->dynamic_symbols, (int)i, &raw); i++) {
		if (!functions_may_include(&raw))
			continue;
		if (GELF_ST_TYPE(raw.st_info) != STT_NOTYPE)
			g_array_append_val(targets, raw.st_value);
		else if (module_code_at(module, raw.st_value))
			return false;
	}
	return true;
}

void module_prepare_targets(struct module *module)
{
	address_t fixed[] = { module_entry(module), dynamic_value(module, DT_INIT),
			      dynamic_value(module, DT_FINI) };
	GArray *targets = module->targets =
		g_array_sized_new(false, false, sizeof(address_t), eh_frame_count(module));

	module_code(module, &(size_t){ 0 }); /* its first call changes the module */
	g_array_append_vals(targets, fixed, G_N_ELEMENTS(fixed));
	if (add_exported_functions(module, targets))
		return;

	GArray *symbols = functions_own(module);

	for (size_t i = 0; i < symbols->len; i++)
		g_array_append_val(targets, g_array_index(symbols, struct symbol, i).address);
	go_add_resume_points(module, targets);
}

const address_t *module_indirect_targets(struct module *module, size_t *count)
{
	if (!module->targets)
		module_prepare_targets(module);
	if (!module->has_all_targets) {
		eh_frame_add_targets(module, module->targets);
		dynamic_each_relocation(module, add_relocated_pointer, module->targets);
		radix_sort(module->targets, (struct radix_shape){ sizeof(address_t), 0 });
		keep_code_addresses(module, module->targets);
		module->has_all_targets = true;
	}
	*count = module->targets->len;
	return (const address_t *)module->targets->data;
}

static void add_taken_pointer(struct module *module, const struct relocation *relocation, void *taken)
{
	const struct machine *machine = module->machine;
	bool is_own = relocation->symbol.st_shndx != SHN_UNDEF;

	if (relocation->type == machine->relative ||
	    (is_own && (relocation->type == machine->absolute || relocation->type == machine->glob_dat)))
		g_hash_table_add(taken, GSIZE_TO_POINTER(relocation->symbol.st_value + relocation->addend));
}

GHashTable *module_taken_addresses(struct module *module)
{
	GHashTable *taken = g_hash_table_new(NULL, NULL);
	size_t count;
	const struct code *sections = module_code(module, &count);

	dynamic_each_relocation(module, add_taken_pointer, taken);
	for (size_t i = 0; module->machine->address_taken && i < count; i++) {
		for (struct code rest = sections[i]; rest.size; rest.address++, rest.bytes++, rest.size--) {
			address_t address = module->machine->address_taken(rest);

			if (address && module_code_at(module, address))
				g_hash_table_add(taken, GSIZE_TO_POINTER(address));
		}
	}
	return taken;
}

struct choice {
	address_t function;
	const struct symbol *ifunc;
};

static GArray *collect_choices(struct module *module)
{
	GArray *choices = g_array_new(false, false, sizeof(struct choice)), *symbols = functions_own(module);

	for (size_t i = 0; module->machine->address_taken && i < symbols->len; i++) {
		const struct symbol *ifunc = &g_array_index(symbols, struct symbol, i);
		const struct code *section =
			ifunc->flags & SYMBOL_IFUNC ? module_code_at(module, ifunc->address) : NULL;
		size_t start = section ? ifunc->address - section->address : 0;

		for (size_t at = start;
		     section && at < section->size && at - start < MIN(ifunc->size, RESOLVER_SIZE_MAX);
		     at++) {
			struct code rest = { section->address + at, section->bytes + at, section->size - at };
			struct choice choice = { module->machine->address_taken(rest), ifunc };

			if (choice.function)
				g_array_append_val(choices, choice);
		}
	}
	g_array_sort(choices, address_compare);
	return choices;
}

/* Where memcpy and memmove share a function, its own name tells which it was written as. */
const struct symbol *module_ifunc_of(struct module *module, const struct symbol *function)
{
	GArray *choices = module->choices = module->choices ?: collect_choices(module);
	const struct symbol *first = NULL, *namesake = NULL;

	for (size_t i = address_rank(choices, offsetof(struct choice, function), function->address);
	     i-- > 0 && g_array_index(choices, struct choice, i).function == function->address;) {
		first = g_array_index(choices, struct choice, i).ifunc;
		if (first->name[0] != '_' && strstr(function->name, first->name))
			namesake = first;
	}
	return namesake ?: first;
}

address_t module_find_use(const struct module *module, struct code code, address_t target)
{
	for (struct cursor rest = { .rest = code }; module->machine->address_taken && rest.rest.size;
	     cursor_take(&rest, 1))
		if (module->machine->address_taken(rest.rest) == target)
			return rest.rest.address;
	return 0;
}
