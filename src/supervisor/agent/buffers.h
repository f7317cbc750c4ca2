/*
 * Gives each thread a buffer in the agent's memory, with its ring, and points the thread's buffer register
 * there or lists it in the directory. The buffer also holds the thread's selector for syscall user dispatch.
 */
#pragma once

#include "supervisor/agent/agent.h"

/* False if no buffer is free. */
bool buffers_assign(struct thread *thread);

/* Reports the calls that a ring's thread has counted since the last time. */
void buffers_tally(struct ring *ring);

/* The thread's ring must have been drained. */
void buffers_release(struct thread *thread);

/*
 * The rings that may hold records. The others are parked, so that sleeping threads cost a reading nothing:
 * their threads are stopped, or are in a syscall after which they will stop or tell us. Some of these may
 * have no thread.
 */
const GPtrArray *buffers_active(struct agent *agent);

/* Whether a stopped thread has found no room in its ring. */
static inline bool buffers_is_full(const struct thread *thread)
{
	return thread->ring && thread->ring->buffer->is_full;
}

/*
 * Has a stopped thread's ring start again if it is empty. A thread that stops often then uses only the first
 * few pages, and leaves the CPU's cache to the program.
 */
void buffers_rewind(struct thread *thread);

/* Just before any resume: makes the buffer register and the dispatch of syscalls right for it. */
void buffers_prepare(struct thread *thread, enum resume how);

/*
 * If a running thread is in a syscall that the agent makes, has it trap when that ends, and returns true.
 * An interruption would cut a blocking write short.
 */
bool buffers_hold_in_kernel(struct thread *thread);
void buffers_lift_hold(struct thread *thread);

/* Whether a thread that an attach has found uses the buffer register itself. */
bool buffers_register_is_taken(struct thread *thread);

/* After the program has set a thread's thread pointer. */
void buffers_note_thread_pointer(struct thread *thread);

/* Whether the kernel and the program's seccomp filters let us dispatch this thread's syscalls. */
bool buffers_enable_dispatch(struct thread *thread);

/* Takes our dispatch off a stopped thread. The next attempt to enable it asks the kernel afresh. */
void buffers_disable_dispatch(struct thread *thread);

/* Whether the agent is making a syscall with this check in the thread. */
bool buffers_is_making(const struct thread *thread, enum syscall_check check);
