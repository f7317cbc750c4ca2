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

/*
 * Some functions are found only through slots that the loader fills in: an IFUNC's body, and an import that
 * is called through a pointer. Probes those of the modules whose slots have been filled in since the last
 * call. resolvers_ran is for an attach; otherwise resolvers are caught as they run.
 */
void placement_bind(struct space *space, bool resolvers_ran);

/* The program has passed its ROLE_START, so the modules that it has now are all relocated. */
void placement_note_start(struct space *space);

/* Probes the function that an IFUNC symbol's resolver chose, under that symbol's name. */
void placement_add_resolved(struct space *space, const struct mapping *owner, const struct symbol *symbol,
			    address_t function);
