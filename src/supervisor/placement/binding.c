#include "supervisor/placement/binding.h"

#include "supervisor/code/roles.h"
#include "supervisor/placement/entries.h"
#include "supervisor/placement/imports.h"
#include "supervisor/placement/library_entries.h"
#include "supervisor/selection/scope.h"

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

void binding_note_module(struct space *space, const struct mapping *mapping)
{
	space->has_unbound = true;
	learn_thread_data(space, mapping);
}

static void bind_pointer(struct space *space, const struct mapping *importer, const struct import *import)
{
	address_t function = space_read_slot(space, importer, import);
	const struct mapping *provider = space_mapping_at(space, function);
	struct role role = { .kind = ROLE_POINTER, .owner = *importer, .import = import };

	/* A pointer into the importer itself is to its stub, which has a probe, or to no import at all. */
	struct role *placed = provider && provider->image != importer->image
				      ? roles_add_at_entry(space, function, &role)
				      : NULL;

	if (placed && !g_str_equal(placed->import->name, import->name))
		placed->has_aliases = true;
	if (placed)
		library_entries_add(space, provider, import->name);
}

void binding_add_resolved(struct space *space, const struct mapping *owner, const struct symbol *symbol,
			  address_t function)
{
	struct role role = { .kind = ROLE_ENTRY, .owner = *owner, .symbol = symbol };
	struct role *placed = roles_add_at_entry(space, function, &role);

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
		binding_add_resolved(space, &resolver->owner, resolver->symbol, function);
}

static bool has_selected_ifunc(struct session *session, const struct mapping *mapping)
{
	const GPtrArray *entries = entries_selected(session, mapping);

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
		    imports_is_selected(space, importer, import->name))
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
				    !(imports_are_covered(space, mapping) && has_empty_slot(space, mapping)));
}

static void bind(struct space *space, const struct mapping *mapping)
{
	learn_thread_data(space, mapping);
	if (imports_are_covered(space, mapping))
		bind_data_pointers(space, mapping);
}

void binding_update(struct space *space, bool resolvers_ran)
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

void binding_note_start(struct space *space)
{
	for (unsigned i = 0; i < space->mappings->len; i++)
		space_mapping(space, i)->has_run = true;
}
