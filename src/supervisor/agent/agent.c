#include "supervisor/agent/agent.h"

#include <sys/mman.h>

static void contents_clear(void *data)
{
	struct table_contents *contents = data;

	g_ptr_array_unref(contents->sites);
	g_hash_table_unref(contents->recipes);
	g_free(contents->watched);
	g_array_unref(contents->code_ranges);
}

static void ring_free(void *ring)
{
	g_free(((struct ring *)ring)->tallied);
	g_free(ring);
}

static void segment_free(void *data)
{
	g_autofree struct segment *segment = data;

	munmap(segment->local, segment->size);
}

static struct agent *agent_with(struct table_contents *contents)
{
	struct agent *agent = g_new0(struct agent, 1);

	agent->contents = contents;
	agent->segments = g_ptr_array_new_with_free_func(segment_free);
	agent->rings = g_ptr_array_new_with_free_func(ring_free);
	agent->tiny_sites = g_array_new(false, false, sizeof(uint32_t));
	agent->stray_returns = g_hash_table_new(NULL, NULL);
	agent->active = g_ptr_array_new();
	return agent;
}

struct agent *agent_new(void)
{
	struct table_contents *contents = g_rc_box_new0(struct table_contents);

	contents->sites = g_ptr_array_new_with_free_func(g_free);
	contents->recipes = g_hash_table_new(NULL, NULL);
	contents->code_ranges = g_array_new(false, false, sizeof(struct range));
	return agent_with(contents);
}

struct agent *agent_inherit(const struct agent *parent)
{
	struct agent *agent = agent_with(g_rc_box_acquire(parent->contents));

	agent->code = parent->code;
	agent->header = parent->header;
	agent->tables_address = parent->tables_address;
	agent->control_address = parent->control_address;
	agent->dispatches = parent->dispatches;
	return agent;
}

static void replace_contents(struct agent *agent, struct table_contents *contents)
{
	g_rc_box_release_full(agent->contents, contents_clear);
	agent->contents = contents;
}

void agent_share_contents(struct agent *agent, const struct agent *other)
{
	replace_contents(agent, g_rc_box_acquire(other->contents));
}

static void copy_recipe(void *callee, void *offset, void *recipes)
{
	g_hash_table_insert(recipes, callee, offset);
}

void agent_duplicate_contents(struct agent *agent, struct patch *(*twin_of)(const struct patch *))
{
	struct table_contents *old = agent->contents;
	struct table_contents *contents = g_rc_box_dup(sizeof *old, old);

	contents->sites = g_ptr_array_new_full(old->sites->len, g_free);
	for (unsigned i = 0; i < old->sites->len; i++) {
		const struct known_hook_site *original = old->sites->pdata[i];
		struct known_hook_site *site = g_memdup2(original, known_hook_site_size(original->role.next));

		site->role.next = site->role.next ? site->landing : NULL;
		site->patch = twin_of(site->patch);
		g_ptr_array_add(contents->sites, site);
	}
	contents->recipes = g_hash_table_new(NULL, NULL);
	g_hash_table_foreach(old->recipes, copy_recipe, contents->recipes);
	contents->watched = g_memdup2(old->watched, (old->watched_mask + 1) * sizeof *old->watched);
	contents->code_ranges = g_array_copy(old->code_ranges);
	replace_contents(agent, contents);
}

void agent_free(struct agent *agent)
{
	g_ptr_array_unref(agent->segments);
	g_array_unref(agent->tiny_sites);
	g_hash_table_unref(agent->stray_returns);
	g_ptr_array_unref(agent->active);
	g_ptr_array_unref(agent->rings);
	replace_contents(agent, NULL);
	g_free(agent);
}
