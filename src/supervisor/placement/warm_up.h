/*
 * Turns an attached process's probes into jumps while it sleeps, so that a server's first request does not
 * pay for thousands of them. It walks the functions of each module that has many probes, and promotes their
 * entries and the returns of their calls, in slices that no thread notices unless it wakes during one.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* At the end of a seized thread's first stop. It borrows the last one to map the memory, so that no sleeper
 * need be interrupted later. */
void warm_up_prepare(struct thread *thread);

/* Does a slice for some process that is asleep. Returns whether there was any to do. */
bool warm_up_advance(struct session *session);

/* For a space that has forked, or is being freed. */
void warm_up_cancel(const struct space *space);
