/*
 * The outlines of the files that have been read, by path. Every ABI's cache uses the same one, since a pipe
 * can be read only once. A worker may read files ahead. Nobody waits for the worker: a caller that comes to a
 * file first reads it itself.
 */
#pragma once

#include "values/prototypes/outline.h"

struct outline_store;

struct outline_store *outline_store_new(void);
void outline_store_free(struct outline_store *store);

/* The outline lives as long as the store. */
struct outline *outline_store_get(struct outline_store *store, const char *path, GError **error);

/* Has a worker read a regular file, and the nearest of its imports that lie beside it. Call it once at most.
 */
void outline_store_read_ahead(struct outline_store *store, const char *path);

/* Appends a copy of each path. */
void outline_store_list(struct outline_store *store, GPtrArray *paths);
