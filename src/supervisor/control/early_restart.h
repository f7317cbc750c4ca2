/*
 * Keeps an interrupted syscall alive where the kernel restarts early, as on AArch64:
 *
 *   1. The syscall returns a restart code. The exit stop, if there is one, shows it.
 *   2. The kernel sends the thread back to the instruction, with its first argument, and forgets the syscall.
 *   3. The thread stops, for a signal or an interruption. Its registers look as if the call was yet to come.
 *   4. By the code, which no register holds now, the kernel changes the call to restart_syscall, or makes it
 *      fail with EINTR for a handler.
 *
 * A thread that is made to run at 3 skips 4, so it is brought to 1 again afterwards.
 */
#pragma once

#include "supervisor/control/saved_context.h"

/* Before the first remote syscall: the restart code, negated, that the thread would lose; or 0. May run the
 * thread. */
int64_t restart_find(struct saved_context *context);

/* Leaves the thread at the exit stop of a syscall that has just returned that code. */
void restart_renew(struct saved_context *context, int64_t code);

/*
 * For a thread that is found at 3: the number of the syscall that it was in, or -1. One that has failed with
 * EINTR because it was interrupted is sent back to make it again. Async-signal-safe.
 */
uint64_t restart_adopt(struct thread *thread);
