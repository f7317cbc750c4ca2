/*
 * Turns the hits of probes into calls. A hit means the same here whether it came from a trap or from a ring.
 */
#pragma once

#include "supervisor/events/callee.h"

/* A return that is being made. */
struct closing {
	struct stack_position position;
	address_t address;
	uint64_t result;
	/* For a frame with values: supplies outcome->exit, and outcome->error if wants_errno. */
	void (*capture)(const struct closing *closing, struct thread *thread, const struct call_frame *frame,
			struct outcome *outcome, bool wants_errno);
	bool has_no_result; /* the registers have changed since the return */
};

/*
 * Returns false, having taken no ticket, if no call stays open: it was untimed, or only a loop to the entry.
 */
bool calls_open(struct thread *thread, const struct opening *opening);

/* Reports calls that are only counted. */
void calls_tally(struct thread *thread, const struct callee *callee, uint64_t calls);

/* Ends the call that returns here, and the tail calls that it made. Returns false if there is none. */
bool calls_close(struct thread *thread, const struct closing *closing);

/*
 * Plays a ROLE_RETURN, ROLE_LANDING or ROLE_RECOVERED. At a landing, the calls that the thread made from
 * there are over; but the first return of a traced setjmp is just that call's end. Returns whether a call
 * has returned.
 */
bool calls_return(struct thread *thread, const struct role *role, const struct closing *closing);

/* Plays a ROLE_EXIT: ends the call at the position, if it is cold or its return address has no probe to do
 * so. */
bool calls_exit(struct thread *thread, struct closing *closing, bool is_cold);

/* For a ROLE_POINTER: whether this call counts, and has come by a way that has no probe of its own. */
bool calls_is_through_pointer(struct thread *thread, const struct role *role, const struct opening *opening);

/* For a ROLE_ENTRY: the return addresses of the calls that are left out. Mostly it is empty. */
struct range calls_ignored_callers(const struct space *space, const struct role *role);

/* A closing by a thread that is stopped at the return, with its registers to read. */
struct closing calls_closing_now(struct stack_position position, address_t address, uint64_t result);
