/* The slow path of jump probes: a thread has stopped in the agent or a hook, or for a dispatched syscall. */
#pragma once

#include "supervisor/agent/agent.h"
#include "supervisor/control/saved_context.h"

enum { SI_USER_DISPATCH = 2 }; /* the kernel's SYS_USER_DISPATCH */

/* At STOP_SIGNAL. Returns false if the signal is the program's. Otherwise the thread is set to go on. */
bool slow_path_handle(struct thread *thread, const siginfo_t *info);

/*
 * If the thread is at the agent's syscall instruction, or just past it, sends it to the same place in the
 * program. A syscall that has ended or was interrupted is then handled as at its exit stop.
 */
bool slow_path_from_syscall(struct thread *thread);

/*
 * At STOP_CLONE and STOP_EXEC: if the agent has made the syscall, fills in thread->syscall as if its entry
 * had stopped. The first returns whether it has, and then the new thread too stands in the agent.
 */
bool slow_path_adopt_clone(struct thread *thread);
void slow_path_adopt_exec(struct thread *thread);

/*
 * If the thread is in a hook, at an instruction from which the slow path may start, handles the hit. The
 * reason is for
 * --stats.
 */
bool slow_path_from_hook(struct thread *thread, const char *reason);

/* Takes a borrowed thread that is in the agent a step nearer to the way out. False if it is gone. */
bool slow_path_advance(struct saved_context *context);

/* Where a thread that has stopped in a hook can go on with no help; else 0. Async-signal-safe. */
address_t slow_path_skip_hook(struct thread *thread);

/* The ticks at which a thread has taken the slow path, if that is what its stop is for. Else 0. */
uint64_t slow_path_ticks(struct thread *thread);
