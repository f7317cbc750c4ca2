/*
 * Gives each thread a lane in the recorder's memory, with its ring, and points the thread's lane register
 * there or lists it in the directory. The lane also holds the thread's selector for syscall user dispatch.
 */
#pragma once

#include "supervisor/jumps/recorder.h"

/* False if no lane is free. */
bool lanes_assign(struct thread *thread);

/* The thread's ring must have been drained. */
void lanes_release(struct thread *thread);

/* Whether a stopped thread has found no room in its ring. */
static inline bool lanes_is_full(const struct thread *thread)
{
	return thread->ring && thread->ring->lane->head > thread->ring->lane->limit;
}

/* Just before any resume: makes the lane register and the dispatch of syscalls right for it. */
void lanes_prepare(struct thread *thread, enum resume how);

/*
 * If a running thread is in a syscall that the recorder makes, has it trap when that ends, and returns true.
 * An interruption would cut a blocking write short.
 */
bool lanes_hold_in_kernel(struct thread *thread);
void lanes_lift_hold(struct thread *thread);

/* Whether a thread that an attach has found uses the lane register itself. */
bool lanes_register_is_taken(struct thread *thread);

/* After the program has set a thread's thread pointer. */
void lanes_note_thread_pointer(struct thread *thread);

/* Whether the kernel lets us dispatch this thread's syscalls. */
bool lanes_enable_dispatch(struct thread *thread);
