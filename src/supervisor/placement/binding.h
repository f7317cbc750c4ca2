/*
 * Some functions are found only through slots that the loader fills in: an IFUNC's body, and an import that
 * is called through a pointer. The place of errno may be in a slot too.
 */
#pragma once

#include "supervisor/objects/probe.h"

/* For a module that has just been mapped. */
void binding_note_module(struct space *space, const struct mapping *mapping);

/*
 * Probes those functions, for the modules whose slots have been filled in since the last call. resolvers_ran
 * is for an attach; otherwise resolvers are caught as they run.
 */
void binding_update(struct space *space, bool resolvers_ran);

/* The program has passed its ROLE_START, so the modules that it has now are all relocated. */
void binding_note_start(struct space *space);

/* Probes the function that an IFUNC symbol's resolver chose, under that symbol's name. */
void binding_add_resolved(struct space *space, const struct mapping *owner, const struct symbol *symbol,
			  address_t function);
