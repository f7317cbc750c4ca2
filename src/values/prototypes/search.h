/* Where prototype files are looked for. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* In order of preference. */
enum search_tier { TIER_USER, TIER_SHIPPED, TIER_SYSTEM, TIER_COUNT };

struct search_path {
	GPtrArray *directories[TIER_COUNT];
	char *home_file; /* where the user may have prototypes for all libraries, or NULL */
};

/* Leaves out the places that root cannot trust, and tells complain of them unless it is NULL. */
void search_path_init(struct search_path *search, const char *shipped, void (*complain)(const char *message));
void search_path_clear(struct search_path *search);

/* It comes before the user's other directories. */
void search_path_add(struct search_path *search, const char *directory);

/* Adds the path of each prototype file in those places, to be freed with g_free. */
void search_path_list_files(const struct search_path *search, bool with_shipped, GPtrArray *paths);

/* These return the path of a file that exists, or NULL. A folder named abi is tried before its parent. */

/* The file of a library, by its SONAME with or without each part of its version. */
char *search_path_find_library(const struct search_path *search, enum search_tier tier, const char *abi,
			       const char *soname);

/* What `import "name"` means in the file importer. */
char *search_path_find_import(const struct search_path *search, const char *abi, const char *name,
			      const char *importer);
