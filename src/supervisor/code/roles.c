#include "supervisor/code/roles.h"

#include "supervisor/code/patches.h"
#include "supervisor/objects/thread.h"

/* Each importer has a pointer role of its own, and each tracepoint a role. */
static bool is_same_role(const struct role *a, const struct role *b)
{
	return a->kind == b->kind && a->tracepoint == b->tracepoint &&
	       (a->kind != ROLE_POINTER || a->owner.serial == b->owner.serial);
}

struct role *roles_add(struct space *space, address_t address, const struct role *role)
{
	struct probe *probe = probe_find(space, address);

	for (struct role *known = probe ? probe->roles : NULL; known; known = known->next) {
		if (is_same_role(known, role))
			return known;
	}
	if (space_is_released(space) || !space_is_code(space, address))
		return NULL;
	space_own_code(space);
	if (patch_at(space, address))
		patch_remove(space, patch_at(space, address));
	return probe_insert_role(probe ? probe : probe_new(space, address), role);
}

static void forget(struct space *space, const struct probe *probe)
{
	g_hash_table_add(space->retired, GSIZE_TO_POINTER(probe->address));
	address_map_remove(space->probes, probe->address);
}

void roles_retire(struct space *space, struct probe *probe)
{
	probe_disarm(space, probe);
	forget(space, probe);
}

void roles_remove(struct space *space, struct probe *probe, enum role_kind kind)
{
	struct role **link = &probe->roles;

	space_own_code(space);
	while (*link && (*link)->kind != kind)
		link = &(*link)->next;

	g_autofree struct role *role = *link;

	if (role)
		*link = role->next;
}

static void drop_roles(struct space *space, struct probe *probe, const struct mapping *owner)
{
	for (struct role **link = &probe->roles; *link;) {
		struct role *role = *link;

		if (role->owner.image && role->owner.serial == owner->serial) {
			*link = role->next;
			g_free(role);
			if (patch_at(space, probe->address))
				patch_remove(space, patch_at(space, probe->address));
		} else {
			link = &role->next;
		}
	}
}

void roles_drop(struct space *space, const struct mapping *mapping)
{
	g_autoptr(GPtrArray) gone = probes_in(space, mapping->range);
	struct probe *probe;

	patches_drop(space, mapping->range);
	for (unsigned i = 0; i < gone->len; i++)
		forget(space, gone->pdata[i]);
	ADDRESS_MAP_FOR_EACH (probe, space->probes)
		drop_roles(space, probe, mapping);
	text_drop(&space->text, mapping->range, threads_are_forking(space));
}
