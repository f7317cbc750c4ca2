/* Decides where a module's probes go. They are armed by the next text_flush(). */
#pragma once

#include "supervisor/objects/probe.h"

/* Reads what placing the probes of a module will need, and what their first hits will. */
void placement_preload(struct session *session, const struct mapping *mapping);

/* How many function entries are selected in all of its modules. */
size_t placement_count_entries(const struct space *space);

/*
 * Probes the selected entries and imports of the modules that are new, but at most budget entries. Returns
 * whether that was all.
 */
bool placement_add(struct space *space, unsigned budget);

/* Takes up to budget entries' probes out of the code at once, unless they have other roles. The same result.
 */
bool placement_remove(struct space *space, unsigned budget);
