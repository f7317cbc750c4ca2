/* Reports a thread's syscall, and restarts one that only tracing has interrupted. */
#pragma once

#include "supervisor/objects/thread.h"
#include "supervisor/selection/syscall_rules.h"

/* A syscall's frame lies just below the stack pointer, inside the function that makes it. */
static inline struct stack_position syscall_position(struct stack_position sp)
{
	return (struct stack_position){ sp.goroutine, sp.address - 1 };
}

static inline bool syscall_is_restart(int64_t result)
{
	return result == -RESTART_SYS || result == -RESTART_NOINTR || result == -RESTART_NOHAND ||
	       result == -RESTART_BLOCK;
}

/* The callee of a selected syscall, which is made when it is first asked for. */
struct callee *syscall_callee(struct session *session, struct syscall_rule *rule, uint64_t number);

/* Finds the call that is meant, and its arguments, where a 32-bit program has packed them into another. */
struct syscall_rule *syscall_read_request(struct thread *thread, const struct syscall_stop *stop,
					  struct syscall_request *request);

/* Begins thread->syscall, carries out any injection, and reports the call. */
void syscall_enter(struct thread *thread, const struct syscall_stop *stop);

/* The two halves of an entry: fills in thread->syscall and captures its arguments, then reports it. */
struct capture syscall_note_entry(struct thread *thread, const struct syscall_stop *stop);
void syscall_report_entry(struct thread *thread, struct capture arguments);

/* The entry that a thread must have made to stand where it does, just after a syscall. */
struct syscall_stop syscall_from_registers(struct thread *thread, uint64_t number);

/*
 * Fills in thread->syscall for an entry that the agent has handled. signal is the one that the thread has
 * stopped for, if that is the program's; else 0.
 */
void syscall_adopt(struct thread *thread, struct syscall_stop entry, uint64_t start_ns, int signal);

/*
 * Handles the end of the active thread->syscall, which may be only an interruption: that leaves it suspended.
 * Returns whether the kernel has made the call, and it is over.
 */
bool syscall_leave(struct thread *thread, int64_t result);

/* At a suspended call's next entry. */
void syscall_carry_on(struct thread *thread);

/* Ends thread->syscall with this result, if it is open. */
void syscall_report_exit(struct thread *thread, int64_t result);

/*
 * Whether thread->syscall, if its outcome is known already, can be ended now and so spared the stop at its
 * exit. That takes dispatch, to catch the thread's next syscall.
 */
bool syscall_may_end_early(const struct thread *thread);

/* A handler is about to run, so a call that we meant to restart unseen is interrupted after all. */
void syscall_end_suspended(struct thread *thread);

/*
 * For a thread whose attach has interrupted a syscall: has it restarted. Returns the call's rule, which has
 * no name if the thread was not in one.
 */
const struct syscall_rule *syscall_resume_interrupted(struct thread *thread);

/* The same at the first stop of an attach. A timeout goes on from where it was. Returns the call's name. */
const char *syscall_resume_seized(struct thread *thread);

/* The same for a wait that the seccomp filter has let pass, and that we or an ignored signal have
 * interrupted. */
void syscall_resume_unseen(struct thread *thread);
