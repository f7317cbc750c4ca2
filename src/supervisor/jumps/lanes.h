/*
 * Gives each thread a lane in the recorder's memory, with its ring, and points the thread's lane register
 * there or lists it in the directory. Also decides whether the thread's syscalls stop it, or are left to jump
 * probes and syscall user dispatch.
 */
#pragma once

#include "supervisor/jumps/feed.h"
#include "supervisor/jumps/recorder.h"

struct ring {
	struct feed feed;
	struct lane *lane;
	address_t address;
	uint64_t size, tail;
	uint64_t head;	       /* while it is being drained */
	struct thread *thread; /* NULL if the lane is free */

	/* See listing.h. */
	address_t key; /* the thread pointer; 0 until it is known */
	address_t *entry;
	bool may_run;
};

/* Makes sure that there are count free lanes. */
bool lanes_reserve(struct errand *errand, struct recorder *recorder, unsigned count);

/* False if no lane is free. */
bool lanes_assign(struct thread *thread);

/* For a new thread's first stop, where it can be borrowed to map more. False if it cannot have a lane. */
bool lanes_provide(struct thread *thread);

/* The thread's ring must have been drained. */
void lanes_release(struct thread *thread);

/* How to resume a thread that is to run the program's code: with or without syscall stops. */
enum resume lanes_choose_resume(struct thread *thread);

/* Just before any resume: makes the lane register and the dispatch of syscalls right for it. */
void lanes_prepare(struct thread *thread, enum resume how);

/*
 * If a running thread is in a syscall that the recorder makes, has it trap when that ends, and returns true.
 * An interruption would cut a blocking write short.
 */
bool lanes_hold_in_kernel(struct thread *thread);

/* Whether a thread that an attach has found uses the lane register itself. */
bool lanes_register_is_taken(struct thread *thread);

/* After the program has set a thread's thread pointer. */
void lanes_note_thread_pointer(struct thread *thread);

/* Whether the kernel lets us dispatch this thread's syscalls. */
bool lanes_enable_dispatch(struct thread *thread);
