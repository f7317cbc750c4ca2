/*
 * Fetches debug files and their dwz supplements from the servers in DEBUGINFOD_URLS, in the background. No
 * other code uses the network. A module finds what has come in the cache, if it has not yet been asked for
 * anything that needs its debug file.
 *
 * Of the object's functions only downloads_poll() waits, and for no longer than it is told. One thread at a
 * time may use the object.
 */
#pragma once

#include "symbols/module.h"

typedef struct downloads Downloads; /* the typedef is for g_autoptr */

struct download_progress {
	const char *module; /* the name of the one whose file is being fetched; valid until the next poll */
	uint64_t bytes;	    /* of all files so far */
};

/* Starts no process until there is something to fetch. */
struct downloads *downloads_new(void);

/* Abandons what is under way, at once. */
void downloads_free(struct downloads *downloads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Downloads, downloads_free)

/*
 * Asks for what the module lacks on disk and in the cache, unless that was asked for before. Returns whether
 * there is any such file and a server to ask. The module may be closed afterwards.
 */
bool downloads_add(struct downloads *downloads, struct module *module);

/*
 * Moves on to the next file, gives up on a server that has stalled, and returns whether anything is still
 * under way. Call it until nothing is. A signal may end the wait early. progress may be NULL.
 */
bool downloads_poll(struct downloads *downloads, int timeout_ms, struct download_progress *progress);

/* The next warning for the user, which the caller frees, or NULL. */
char *downloads_take_warning(struct downloads *downloads);

/* All of the above for one module, for a command that traces nothing and can wait. warnings gets strings. */
void downloads_fetch(struct module *module, GPtrArray *warnings);
