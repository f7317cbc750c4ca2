#include "supervisor/code/sharing.h"

#include "supervisor/agent/agent.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/patches.h"

static void replace_table(GHashTable **table, GHashTable *other)
{
	g_hash_table_unref(*table);
	*table = other;
}

static void replace_map(struct address_map **map, struct address_map *other)
{
	address_map_unref(*map);
	*map = other;
}

static void share(struct space *space, const struct space *other)
{
	text_share(&space->text, &other->text);
	replace_map(&space->probes, address_map_ref(other->probes));
	replace_map(&space->patched, address_map_ref(other->patched));
	replace_table(&space->retired, g_hash_table_ref(other->retired));
	replace_table(&space->aliases, g_hash_table_ref(other->aliases));
	replace_table(&space->resume_points, g_hash_table_ref(other->resume_points));
	replace_table(&space->syscall_heat, g_hash_table_ref(other->syscall_heat));
	g_ptr_array_unref(space->patches);
	space->patches = g_ptr_array_ref(other->patches);
	g_array_unref(space->arenas);
	space->arenas = g_array_ref(other->arenas);
	if (space->agent)
		agent_share_contents(space->agent, other->agent);
}

static void *same(void *value)
{
	return value;
}

static void *copy_heat(void *heat)
{
	return g_memdup2(heat, sizeof(struct heat));
}

static void duplicate_table(GHashTable **table, void *(*copy_value)(void *value))
{
	GHashTable *copy = g_hash_table_new_similar(*table);
	GHashTableIter entries;
	void *key, *value;

	g_hash_table_iter_init(&entries, *table);
	while (g_hash_table_iter_next(&entries, &key, &value))
		g_hash_table_insert(copy, key, copy_value(value));
	replace_table(table, copy);
}

static void duplicate(struct space *space)
{
	text_duplicate(&space->text);
	patches_duplicate(space);
	arenas_duplicate(space, patch_twin);
	replace_map(&space->probes, probes_duplicate(space->probes));
	duplicate_table(&space->retired, same);
	duplicate_table(&space->aliases, same);
	duplicate_table(&space->resume_points, same);
	duplicate_table(&space->syscall_heat, copy_heat);
	if (space->agent)
		agent_duplicate_contents(space->agent, patch_twin);
}

void sharing_forget(struct space *space)
{
	struct code_sharing *sharing = g_steal_pointer(&space->sharing);

	if (!sharing)
		return;
	g_ptr_array_remove_fast(sharing->spaces, space);
	if (sharing->spaces->len > 1)
		return;
	((struct space *)sharing->spaces->pdata[0])->sharing = NULL;
	g_ptr_array_unref(sharing->spaces);
	g_free(sharing);
}

static void leave(struct space *space)
{
	const GPtrArray *spaces = space->sharing->spaces;
	struct space *first = spaces->pdata[spaces->pdata[0] == space];

	duplicate(first);
	for (unsigned i = 0; i < spaces->len; i++) {
		if (spaces->pdata[i] != space && spaces->pdata[i] != first)
			share(spaces->pdata[i], first);
	}
	sharing_forget(space);
}

void sharing_inherit(struct space *child, struct space *parent)
{
	if (!parent->sharing) {
		parent->sharing = g_memdup2(&(struct code_sharing){ g_ptr_array_new(), leave },
					    sizeof *parent->sharing);
		g_ptr_array_add(parent->sharing->spaces, parent);
	}
	child->sharing = parent->sharing;
	g_ptr_array_add(child->sharing->spaces, child);
	child->has_stale_memory = false;
	child->agent = parent->agent ? agent_inherit(parent->agent) : NULL;
	child->undo->agent_code = parent->undo->agent_code;
	child->undo->agent_tables = parent->undo->agent_tables;
	share(child, parent);
}
