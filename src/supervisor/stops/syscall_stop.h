/* Handles a thread that has stopped at a syscall's entry or exit: has the call reported, and its effects
 * followed. */
#pragma once

#include "supervisor/objects/thread.h"

/* At STOP_SYSCALL. */
void syscall_stop_handle(struct thread *thread);

/* The part of that for an entry. */
void syscall_stop_enter(struct thread *thread, const struct syscall_stop *stop);

/* After a crash: undoes what we have done to the syscall that the thread is leaving. Async-signal-safe. */
void syscall_stop_abandon(struct thread *thread);
