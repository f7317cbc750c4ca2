/*
 * Puts the probes of new modules into a process. After an attach that may be tens of thousands, so it is done
 * in slices, between which the program runs and its stops are served.
 */
#pragma once

#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

/* In function entries. Most programs have few enough to get them all while they are stopped for the attach.
 */
enum { ARMING_AT_ONCE_MAX = 4096, ARMING_SLICE = 32 };

/* Places up to budget entries, and raises the semaphores that it can. The last slice ends SPACE_ARMING. */
void arming_advance(struct space *space, unsigned budget);

/*
 * Before a detach: if there are too many probes to take out while the program stands still, begins
 * SPACE_DISARMING and returns true. placement_remove() then takes them out, a slice at a time.
 */
bool arming_reverse(struct space *space);

/*
 * At a hit while the space is partly armed. A probe that has nothing to report then is taken out, so that it
 * stops the program only once. Returns whether it was. The last slice of an arming puts it back.
 */
bool arming_lift(struct space *space, struct probe *probe);

/* Tells the user that a process is being traced. */
void arming_announce(const struct process *process);
