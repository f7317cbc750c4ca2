/* Turns a trap or a syscall instruction into a jump. policy.h says when. */
#pragma once

#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

#define PROMOTE_BUFFER_IN_USE "it uses the register that jump probes need"

/* The refusal of a site that may well be promoted at another try. */
extern const char promote_postponed[];

enum promote_flag {
	PROMOTE_SYSCALL = 1,
	PROMOTE_AHEAD = 2, /* the thread has not just passed the site, and stands where it will go on */
	PROMOTE_UNMET = 4, /* no thread may ever come there, so it yields its room to any other site */
};

/* By way of a stopped thread, unless the space has it already. Returns whether it has now. */
bool promote_start_agent(struct thread *thread);

/* Starts the agent if need be, by way of a stopped thread. Returns NULL, or why the site is still a trap. */
const char *promote_site(struct thread *thread, struct survey *survey, address_t site, unsigned flags);

/* Turns every jump back into a trap for good, and tells the user why. */
void promote_never(struct space *space, pid_t pid, const char *reason);

/* For a module that was just mapped: checks that it leaves the buffer register alone. */
void promote_check_module(struct thread *thread, const struct mapping *mapping);
