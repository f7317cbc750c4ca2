#include "values/prototypes/search.h"

#include <string.h>

#include "base/bundle.h"
#include "base/trust.h"

/* For a place that the user has not named. NULL if it cannot be used. */
static char *admit(const char *parent, const char *name, void (*complain)(const char *message))
{
	g_autofree char *path = g_build_filename(parent, name, NULL);

	if (trust_path(path))
		return g_steal_pointer(&path);
	if (complain && g_file_test(path, G_FILE_TEST_EXISTS)) {
		g_autofree char *message = g_strdup_printf(
			"%s is not read, since it is not root's alone; name it with -F if you trust it",
			path);

		complain(message);
	}
	return NULL;
}

static void add(struct search_path *search, enum search_tier tier, char *directory)
{
	if (directory)
		g_ptr_array_add(search->directories[tier], directory);
}

void search_path_init(struct search_path *search, const char *shipped, void (*complain)(const char *message))
{
	for (int tier = 0; tier < TIER_COUNT; tier++)
		search->directories[tier] = g_ptr_array_new_with_free_func(g_free);
	search->home_file = admit(g_get_home_dir(), ".ltrace.conf", complain);
	add(search, TIER_USER, admit(g_get_user_config_dir(), "tracer", complain));
	add(search, TIER_USER, admit(g_get_user_config_dir(), "ltrace", complain));
	add(search, TIER_USER, admit(g_get_home_dir(), ".ltrace", complain));
	add(search, TIER_SHIPPED, g_strdup(shipped));
	for (const char *const *directory = g_get_system_config_dirs(); *directory; directory++)
		add(search, TIER_SYSTEM, admit(*directory, "ltrace", complain));
	add(search, TIER_SYSTEM, admit("/usr/share", "ltrace", complain));
}

void search_path_clear(struct search_path *search)
{
	for (int tier = 0; tier < TIER_COUNT; tier++)
		g_ptr_array_unref(search->directories[tier]);
	g_free(search->home_file);
}

void search_path_add(struct search_path *search, const char *directory)
{
	g_ptr_array_insert(search->directories[TIER_USER], 0, g_strdup(directory));
}

/* The folder for an ABI lies just below its directory. */
static void list_directory(const char *directory, bool with_folders, GPtrArray *paths)
{
	g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);

	for (const char *name; entries && (name = g_dir_read_name(entries));) {
		g_autofree char *path = g_build_filename(directory, name, NULL);

		if (g_str_has_suffix(name, ".conf"))
			g_ptr_array_add(paths, g_steal_pointer(&path));
		else if (with_folders)
			list_directory(path, false, paths);
	}
}

void search_path_list_files(const struct search_path *search, bool with_shipped, GPtrArray *paths)
{
	if (search->home_file)
		g_ptr_array_add(paths, g_strdup(search->home_file));
	for (int tier = 0; tier < TIER_COUNT; tier++)
		for (unsigned i = 0;
		     (with_shipped || tier != TIER_SHIPPED) && i < search->directories[tier]->len; i++)
			list_directory(search->directories[tier]->pdata[i], true, paths);
}

static char *find_in(const char *directory, const char *abi, const char *name, const char *except)
{
	const char *const folders[] = { abi, "" };
	g_autofree char *base = g_strconcat(name, ".conf", NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
		g_autofree char *path = g_build_filename(directory, folders[i], base, NULL);

		if (g_strcmp0(path, except) != 0 && bundle_can_open(path))
			return g_steal_pointer(&path);
	}
	return NULL;
}

static char *find_in_tier(const GPtrArray *directories, const char *abi, const char *name, const char *except)
{
	char *path = NULL;

	for (unsigned i = 0; !path && i < directories->len; i++)
		path = find_in(directories->pdata[i], abi, name, except);
	return path;
}

char *search_path_find_library(const struct search_path *search, enum search_tier tier, const char *abi,
			       const char *soname)
{
	/* The traced program chose the name, and must not be able to point outside the directories. */
	g_autofree char *name = g_strdelimit(g_strdup(soname), "/", '_');

	for (;;) {
		char *path = find_in_tier(search->directories[tier], abi, name, NULL),
		     *dot = strrchr(name, '.');

		if (path || !dot || !g_ascii_isdigit(dot[1]))
			return path;
		*dot = '\0';
	}
}

/* A file is never its own import, so that a user's libc.so.conf can import the shipped one. */
char *search_path_find_import(const struct search_path *search, const char *abi, const char *name,
			      const char *importer)
{
	g_autofree char *beside = g_path_get_dirname(importer), *base = g_path_get_basename(importer);
	g_autofree char *self = g_build_filename(beside, base, NULL);
	char *path = find_in(beside, abi, name, self);

	for (int tier = 0; !path && tier < TIER_COUNT; tier++)
		path = find_in_tier(search->directories[tier], abi, name, self);
	return path;
}
