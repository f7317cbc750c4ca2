/*
 * Overrides a thread's signal mask while it runs the program's own instructions. The program cannot tell: it
 * has its own mask back before each syscall and each signal.
 *
 * Signals that come faster than we can deliver them are blocked for a while after each handler, or the code
 * that they interrupt would never get on. They merge, as they do on a slow machine. One that
 * an instruction can raise too must not be blocked. That is dropped meanwhile, and sent again afterwards.
 *
 * SIGTRAP is unblocked if a trap would reset its handler, and a seccomp filter would forbid the repair.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Before a delivery. Returns whether the signal must wait for the end of a break. */
bool signal_mask_withholds(struct thread *thread, const siginfo_t *info);

/* A signal is being delivered. status is the thread's, and is_caught says whether a handler will run. */
void signal_mask_note_delivery(struct thread *thread, const siginfo_t *info, const struct proc_status *status,
			       bool is_caught);

/* A handler has returned. */
void signal_mask_note_return(struct thread *thread);

/* Whether signals are coming so fast that the handler's return must be seen, even under a seccomp filter. */
bool signal_mask_awaits_return(const struct thread *thread);

/* Whether the mask may be overridden once the handler that is running has returned. */
bool signal_mask_may_override(const struct thread *thread);

/* An interrupted ppoll or sigsuspend still has a mask of its own, which setting another would make lasting.
 */
bool signal_mask_may_be_temporary(const struct thread *thread);

/* Just before a resume. If it returns true, the thread must stop at its syscalls. */
bool signal_mask_override(struct thread *thread);

/* At each stop. Async-signal-safe. */
void signal_mask_restore(struct thread *thread);
