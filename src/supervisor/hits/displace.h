/*
 * Runs the instruction that a trap stands in for, while the trap stays in place for other threads: from a
 * copy in an arena, or, where there can be no copy, in place with the other threads halted.
 */
#pragma once

#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

/* Sets a thread that is at a probe to go on as if it were not there. */
void displace_past(struct thread *thread, struct probe *probe);

/* Before any stop is handled: puts back a trap that was taken out only until then. */
void displace_note_stop(struct space *space);
