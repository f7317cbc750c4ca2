/* Places the probes at which calls end, as the calls are made, and tells the agent of them. */
#pragma once

#include "supervisor/objects/probe.h"

/* Sees to it that a return to address will be noticed. False if it cannot be. */
bool returns_watch(struct space *space, address_t address);

/* Whether an open call is to return there. */
bool returns_is_awaited(struct space *space, address_t address);

/*
 * For a call that role opens at entry, and whose return address cannot be probed: sees to it that the
 * function's own return will be noticed. False if it cannot be.
 */
bool returns_watch_exits(struct space *space, address_t entry, struct role *role);

/* As returns_watch(), for a longjmp, or with is_pad an exception. NULL if it cannot be. */
struct role *returns_watch_landing(struct space *space, address_t address, bool is_pad);
