/*
 * The fast path of a drain for calls that have values. Most of them end within a few records, so those go to
 * the sink in runs, and their values need not be kept with the open calls.
 */
#pragma once

#include "supervisor/hits/ring_cursor.h"

/* Begins at an entry, and reads on while the calls are simple. Returns how many records it has read. */
size_t value_runs_read(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path);

/* For the return of a call that has values and has outlasted its run. False if it needs the full way. */
bool value_runs_read_return(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
			    struct known_hook_site *site, const struct record *record);
