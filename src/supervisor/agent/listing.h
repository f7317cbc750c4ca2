/*
 * Keeps the directory of agent/directory.h, in which a thread finds its buffer by its thread pointer.
 *
 * A thread is listed only while it may run the program's code, and only if no other such thread has the same
 * thread pointer. So the child of a vfork takes its parent's place. A thread that is not listed is still
 * traced: each of its hooks traps.
 */
#pragma once

#include "supervisor/agent/agent.h"

/* Whether a space's threads find their buffers so, for want of a buffer register. */
static inline bool listing_is_used(const struct space *space)
{
	return space->arch->registers.buffer == space->arch->registers.thread_pointer;
}

/*
 * Just before a thread that has a buffer is resumed. If it has no thread pointer, as in Go, it is lent one
 * that points to no memory either.
 */
void listing_update(struct thread *thread);

/*
 * For a process that may run code outside its modules. No probe would tell if that code gave one thread the
 * pointer of another, so from now on a buffer is found only from its own thread's stack.
 */
void listing_confine(struct space *space);

/* Takes back what a thread was lent, or has inherited. Async-signal-safe. */
void listing_take_back(struct thread *thread);

void listing_remove(struct ring *ring);

/*
 * After a thread has not found its buffer: learns whether that is because it has a new thread pointer, set by
 * code that thread_pointer.h cannot probe. Returns false if the program does so among several threads, so
 * that one might come to use another's buffer.
 */
bool listing_review(struct thread *thread);
