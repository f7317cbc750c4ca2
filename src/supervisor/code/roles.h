/*
 * Gives probes their roles and takes them away, while the program runs. A stub has hooks only for the roles
 * that there were when it was made, so any change turns a jump back into a trap.
 */
#pragma once

#include "supervisor/objects/probe.h"

/*
 * Gives address a role, placing a probe there if it has none; the next text_flush() arms it. If the probe has
 * such a role, returns that. Returns NULL if address is not in a module's code.
 */
struct role *roles_add(struct space *space, address_t address, const struct role *role);

/* Takes a probe out of the code, as of the next text_flush(), and frees it. It must not be in a patch. */
void roles_retire(struct space *space, struct probe *probe);

/* Takes the role of this kind, if there is one, from a probe that is not in a patch. */
void roles_remove(struct space *space, struct probe *probe, enum role_kind kind);

/* Forgets the probes in a mapping that is gone, and the roles that it owned elsewhere. */
void roles_drop(struct space *space, const struct mapping *mapping);

/* The same at a function's entry: see probe_entry_address(). */
static inline struct role *roles_add_at_entry(struct space *space, address_t function,
					      const struct role *role)
{
	return roles_add(space, probe_entry_address(space, function), role);
}
