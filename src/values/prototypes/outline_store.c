#include "values/prototypes/outline_store.h"

#include "base/worker.h"

enum { FILES_AHEAD_MAX = 15 }; /* the C library's own files, and the types of its results */

struct outline_store {
	GMutex lock; /* for the table */
	GHashTable *outlines;
	struct worker *reader;
	char *first_ahead;
};

struct outline_store *outline_store_new(void)
{
	struct outline_store *store = g_new0(struct outline_store, 1);

	g_mutex_init(&store->lock);
	store->outlines =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)outline_free);
	return store;
}

void outline_store_free(struct outline_store *store)
{
	g_clear_pointer(&store->reader, worker_join);
	g_hash_table_unref(store->outlines);
	g_mutex_clear(&store->lock);
	g_free(store->first_ahead);
	g_free(store);
}

/* Returns what the store has for the path. If that is nothing, it takes the offered outline, which may be
 * NULL. */
static struct outline *settle(struct outline_store *store, const char *key, struct outline *offered)
{
	g_mutex_lock(&store->lock);

	struct outline *known = g_hash_table_lookup(store->outlines, key);

	if (!known && offered)
		g_hash_table_insert(store->outlines, g_strdup(key), offered);
	g_mutex_unlock(&store->lock);
	if (known && offered)
		outline_free(offered);
	return known ?: offered;
}

struct outline *outline_store_get(struct outline_store *store, const char *path, GError **error)
{
	g_autofree char *key = g_canonicalize_filename(path, NULL);
	struct outline *outline = settle(store, key, NULL);

	if (!outline && (outline = outline_read(path, error)))
		outline = settle(store, key, outline);
	return outline;
}

static void add_imports(const struct outline *outline, const char *folder, GPtrArray *paths)
{
	for (unsigned i = 0; i < outline->declarations->len; i++) {
		const struct declaration *import =
			&g_array_index(outline->declarations, struct declaration, i);
		g_autofree char *path = import->kind == DECLARATION_IMPORT && import->name
						? g_strconcat(folder, "/", import->name, ".conf", NULL)
						: NULL;

		if (path && !g_ptr_array_find_with_equal_func(paths, path, g_str_equal, NULL))
			g_ptr_array_add(paths, g_steal_pointer(&path));
	}
}

static void read_ahead(void *data)
{
	struct outline_store *store = data;
	g_autofree char *folder = g_path_get_dirname(store->first_ahead);
	g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

	g_ptr_array_add(paths, g_strdup(store->first_ahead));
	for (unsigned i = 0; i < MIN(paths->len, FILES_AHEAD_MAX); i++) {
		const struct outline *outline = outline_store_get(store, paths->pdata[i], NULL);

		worker_yield();
		if (outline)
			add_imports(outline, folder, paths);
	}
}

void outline_store_read_ahead(struct outline_store *store, const char *path)
{
	store->first_ahead = g_strdup(path);
	store->reader = worker_start_aside(read_ahead, store);
}

void outline_store_list(struct outline_store *store, GPtrArray *paths)
{
	g_autoptr(GMutexLocker) G_GNUC_UNUSED locker = g_mutex_locker_new(&store->lock);
	GHashTableIter iterator;
	char *path;

	g_hash_table_iter_init(&iterator, store->outlines);
	while (g_hash_table_iter_next(&iterator, (void **)&path, NULL))
		g_ptr_array_add(paths, g_strdup(path));
}
