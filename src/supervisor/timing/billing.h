/*
 * Splits a thread's wall time into the program's work, its waits, and the tracer's cost. Events have wall
 * times, and durations are what is left without the cost.
 *
 * Between two records of a ring, the cost is that of a hook. Around a stop it is whatever the thread's CPU
 * time does not show to be work, or the scheduler's counts to be a wait of the program's own. So a thread is
 * billed neither for the stop, nor for our being late to see it, nor for the wait for a CPU after it.
 */
#pragma once

#include "supervisor/agent/ticks.h"
#include "supervisor/objects/thread.h"

/* For a launched thread, which has been running since it was made. */
void billing_begin(struct thread *thread);

/* For a thread that a clone has just made. */
void billing_note_birth(struct thread *thread);

/* Before its shadow stack is cleared, at its end or an exec: reports how much it has worked. */
void billing_end(struct thread *thread);

/* Brings the thread's time up to time_ns, taking out only the cost that is certain. */
void billing_advance(struct thread *thread, uint64_t time_ns);

/* The same, for a time that it has spent waiting. */
void billing_wait(struct thread *thread, uint64_t until_ns);

/* Before a record whose ticks are not below bill.doubt_ticks. */
void billing_reach(struct thread *thread, const struct tick_anchor *anchor, uint64_t ticks);

/* Takes a clock record, in place of billing_reach(). */
void billing_read_clock(struct thread *thread, const struct tick_anchor *anchor, const struct record *record);

/*
 * Brings its time up to its current stop, unless that has been done. Its ring must have been drained. ticks
 * are those at which the agent has trapped, or 0.
 */
void billing_stop(struct thread *thread, uint64_t ticks);

/* Just before a resume that lets the program run. */
void billing_resume(struct thread *thread, enum resume how);
