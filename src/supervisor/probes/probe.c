#include "supervisor/probes/probe.h"

static void probe_free(void *data)
{
	struct probe *probe = data;

	while (probe->roles) {
		struct role *role = probe->roles;

		probe->roles = role->next;
		g_free(role);
	}
	g_free(probe);
}

GHashTable *probes_new(void)
{
	return g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, probe_free);
}

struct role *probe_role(const struct probe *probe, enum role_kind kind)
{
	struct role *role = probe->roles;

	while (role && role->kind != kind)
		role = role->next;
	return role;
}

void probe_arm(struct space *space, const struct probe *probe)
{
	const struct isa *isa = space->arch->isa;

	text_write(&space->text, probe->address, isa->trap, isa->trap_size);
}

void probe_disarm(struct space *space, const struct probe *probe)
{
	text_revert(&space->text,
		    (struct range){ probe->address, probe->address + space->arch->isa->trap_size });
}

struct probe *probe_new(struct space *space, address_t address)
{
	struct probe *probe = g_new0(struct probe, 1);

	probe->address = address;
	g_hash_table_insert(space->probes, &probe->address, probe);
	probe_arm(space, probe);
	return probe;
}

struct role *probe_insert_role(struct probe *probe, const struct role *role)
{
	struct role **link = &probe->roles;

	while (*link && (*link)->kind <= role->kind)
		link = &(*link)->next;
	struct role *copy = g_memdup2(role, sizeof *role);

	copy->next = *link;
	*link = copy;
	return copy;
}

void probes_copy(struct space *space, const struct space *parent)
{
	GHashTableIter probes;
	const struct probe *probe;

	g_hash_table_iter_init(&probes, parent->probes);
	while (g_hash_table_iter_next(&probes, NULL, (void **)&probe)) {
		struct probe *copy = probe_new(space, probe->address);

		for (const struct role *role = probe->roles; role; role = role->next)
			probe_insert_role(copy, role);
	}
}

address_t probe_entry_address(const struct space *space, address_t function)
{
	const struct isa *isa = space->arch->isa;
	const struct mapping *mapping = space_mapping_at(space, function);

	if (!mapping)
		return function;
	address_t start = function - mapping->bias;

	return function + isa->landing_size(image_code(mapping->image,
						       (struct range){ start, start + INSTRUCTION_MAX }));
}
