/*
 * Collects what wait reports, and queues it. Every status that is ready is collected before any is handled,
 * so a busy thread cannot starve the rest. Waiting for one thread queues the others' reports, and handles
 * none.
 */
#pragma once

#include "supervisor/objects/thread.h"

struct wait_report {
	pid_t tid;
	struct stop stop;
};

struct wait_queue *wait_queue_new(void);
void wait_queue_free(struct wait_queue *wait_queue);

/* Queues every status that is ready. Returns whether anything is queued. */
bool wait_queue_collect(struct session *session);
/* Whether there is something to handle before sleeping. */
bool wait_queue_are_due(struct session *session);

bool wait_queue_next(struct session *session, struct wait_report *report);

/* Queues a stopped thread's stop, to be handled as if it had just been reported. */
void wait_queue_requeue(struct thread *thread);

/* Drops the queued reports of a thread whose id has passed to another. */
void wait_queue_forget(struct session *session, pid_t tid);

bool wait_queue_has_tracees(void);

/* Whether wait has, or will have, something more to tell of tid. */
bool wait_queue_will_come(pid_t tid);

/* The same, but false if the report is of its death. Async-signal-safe. */
bool wait_queue_may_stop(pid_t tid);

/* A new thread may report before the one that made it. Queues such a report, now that the thread is known. */
void wait_queue_adopt(struct thread *thread);

/*
 * Waits for a thread that was just resumed, whose stop is then the caller's to handle. False if it is gone.
 */
bool wait_queue_await(struct thread *thread);

/* Before wait_queue_await(): interrupts the thread, and returns true, unless it stops within patience_ns.
 * With is_patient, a thread that is only waiting for a CPU is not interrupted. */
bool wait_queue_hasten(struct thread *thread, uint64_t patience_ns, bool is_patient);

/* Returns once no thread can run code in the address space, until its next report is handled. */
void wait_queue_halt(struct session *session, struct space *space);

/* The same with no interruption, if each thread is in a syscall. Returns whether each is. */
bool wait_queue_hold_asleep(struct space *space);

/*
 * After a halt, a thread in one of the agent's syscalls traps as that ends, which resets the handler of a
 * signal that it blocks. Waits for the traps of those that were past the gate when it was closed: see
 * signal_gate.h.
 */
void wait_queue_await_held(struct session *session, const struct space *space, int signal);

/* From now on the thread, which is no longer in the task table, is served as passengers.h says. */
void wait_queue_add_passenger(struct session *session, pid_t tid);

/* Resumes, as passengers, the threads that have stopped before we knew them. Async-signal-safe. */
void wait_queue_resume_early(struct session *session);

/* Waits until a running thread's next stop is queued, unless the thread falls asleep on its way there. */
void wait_queue_await_briefly(struct thread *thread);
