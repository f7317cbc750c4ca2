#include "supervisor/placement/placement.h"

#include "supervisor/agent/agent.h"
#include "supervisor/code/roles.h"
#include "supervisor/placement/binding.h"
#include "supervisor/placement/entries.h"
#include "supervisor/placement/exclusions.h"
#include "supervisor/placement/imports.h"
#include "supervisor/placement/landmarks.h"
#include "supervisor/placement/library_entries.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/vdso.h"
#include "symbols/debuginfo.h"

enum { LARGE_MODULE = 16 << 20 }; /* its reading takes long enough to show */

size_t placement_count_entries(const struct space *space)
{
	size_t count = 0;

	for (unsigned i = 0; space->session->scope->has_calls && i < space->mappings->len; i++)
		count += entries_selected(space->session, space_mapping(space, i))->len;
	return count;
}

/* Returns whether all are placed. Each takes one from the budget. */
static bool add_entries(struct space *space, struct mapping *mapping, unsigned *budget)
{
	const GPtrArray *entries = entries_selected(space->session, mapping);

	for (; mapping->placed_entries < entries->len && *budget; mapping->placed_entries++, --*budget) {
		const struct symbol *symbol = entries->pdata[mapping->placed_entries];
		struct role role = {
			.kind = symbol->flags & SYMBOL_IFUNC ? ROLE_RESOLVER : ROLE_ENTRY,
			.owner = *mapping,
			.symbol = symbol,
		};

		if (range_contains(mapping->range, mapping->bias + symbol->address))
			roles_add_at_entry(space, mapping->bias + symbol->address, &role);
		if (role.kind == ROLE_RESOLVER && symbol->size &&
		    space->session->scope->selection->own_ifuncs) {
			role.kind = ROLE_ENTRY;
			roles_add_at_entry(space, mapping->bias + symbol->address, &role);
		}
	}
	return mapping->placed_entries == entries->len;
}

static void add_the_rest(struct space *space, const struct mapping *mapping)
{
	binding_note_module(space, mapping);
	exclusions_report(space->session, mapping);
	tracepoints_place(space, mapping);
	landmarks_place(space, mapping);
	library_entries_place(space, mapping);
	if (mapping->is_main && !space->is_loading)
		roles_add_at_entry(space, mapping->bias + module_entry(mapping->image->module),
				   &(struct role){ .kind = ROLE_START });
	if (!imports_select_library(space, mapping)) {
		imports_place(space, mapping);
		return;
	}
	for (unsigned i = 0; i < space->mappings->len; i++) {
		imports_place(space, space_mapping(space, i));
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
	const GPtrArray *entries = entries_selected(session, mapping);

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
	const GPtrArray *entries = entries_selected(space->session, mapping);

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
