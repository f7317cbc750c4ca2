#include "supervisor/promotion/history.h"

struct module_history {
	GArray *sites;
	GHashTable *known;
};

static void module_history_free(void *data)
{
	struct module_history *history = data;

	g_array_unref(history->sites);
	g_hash_table_unref(history->known);
	g_free(history);
}

/* NULL if no other process can come to use it. */
static struct history *history_of(const struct space *space)
{
	struct image *program = space->program;

	if (!program || !space->session->options->follow_children)
		return NULL;
	if (!program->history) {
		program->history = g_new0(struct history, 1);
		program->history->by_image = g_hash_table_new_full(NULL, NULL, NULL, module_history_free);
	}
	return program->history;
}

static void add(const struct space *space, struct met_site site, unsigned most)
{
	enum { KIND_SHIFT = 48, NUMBER_SHIFT = 51 };
	const struct mapping *mapping = space_mapping_at(space, site.address);
	struct history *history = mapping ? history_of(space) : NULL;

	if (!history)
		return;
	struct module_history *own = g_hash_table_lookup(history->by_image, mapping->image);

	if (!own) {
		own = g_new(struct module_history, 1);
		*own = (struct module_history){ g_array_new(false, false, sizeof site),
						g_hash_table_new(NULL, NULL) };
		g_hash_table_insert(history->by_image, mapping->image, own);
	}
	site.address -= mapping->bias;
	uint64_t key =
		site.address ^ (uint64_t)site.kind << KIND_SHIFT ^ (uint64_t)site.number << NUMBER_SHIFT;

	unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(own->known, GSIZE_TO_POINTER(key)));

	if (count < most) {
		g_hash_table_insert(own->known, GSIZE_TO_POINTER(key), GUINT_TO_POINTER(count + 1));
		g_array_append_val(own->sites, site);
		history->length++;
	}
}

void history_add(const struct space *space, struct met_site site)
{
	add(space, site, 1);
}

void history_repeat(const struct space *space, struct met_site site)
{
	enum { REPEATS_MAX = 4 };

	add(space, site, REPEATS_MAX);
}

uint64_t history_count_hit(const struct space *space)
{
	struct history *history = history_of(space);

	return history ? ++history->hits : 0;
}

void history_note_agent(struct space *space)
{
	struct history *history = history_of(space);

	if (history && !space->has_earned_agent)
		history->earners++;
	space->has_earned_agent = history;
}

bool history_has_news(const struct space *space)
{
	const struct history *history = space->recalls && space->program ? space->program->history : NULL;

	/* The first process has met its sites already, so for that one an agent would come too late to pay.
	 */
	return history && (space->agent || history->earners > space->has_earned_agent) &&
	       history->length + space->next_serial != space->recalled;
}

/* Some probes are placed only when the loader has filled in a module's slots. */
static bool is_ready_for(const struct mapping *mapping, const struct met_site *site)
{
	return site->kind == MET_SYSCALL || mapping->has_run;
}

bool history_next(struct space *space, struct met_site *site)
{
	const struct history *history = space->program->history;
	bool has_all = true;

	for (unsigned i = space->mappings->len; i--;) {
		struct mapping *mapping = space_mapping(space, i);
		const struct module_history *own = g_hash_table_lookup(history->by_image, mapping->image);

		if (!own || mapping->recalled == own->sites->len)
			continue;
		*site = g_array_index(own->sites, struct met_site, mapping->recalled);
		if (!is_ready_for(mapping, site) && !mapping->is_bound) {
			has_all = false;
			continue;
		}
		mapping->recalled++;
		site->address += mapping->bias;
		return true;
	}
	if (has_all)
		space->recalled = history->length + space->next_serial;
	return false;
}
