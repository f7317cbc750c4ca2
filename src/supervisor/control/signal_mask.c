#include "supervisor/control/signal_mask.h"

#include <errno.h>

#include "supervisor/control/owed_signals.h"
#include "supervisor/control/wakeups.h"
#include "supervisor/selection/syscall_rules.h"

enum {
	STREAK_MAX = 8, /* signals in a row that leave the thread less time than they take */
	BREAK_MIN_NS = 200000,
	BREAK_MAX_NS = 2000000,
};

void signal_mask_note_return(struct thread *thread)
{
	struct signal_pace *pace = &thread->pace;

	pace->is_rapid = false;
	pace->free_ns = session_now(thread->session);
	pace->cost_ns = CLAMP(pace->free_ns - pace->delivered_ns, BREAK_MIN_NS / 2, BREAK_MAX_NS / 2);
	if (pace->streak >= STREAK_MAX)
		pace->break_ns = 2 * pace->cost_ns;
}

/* A program may rely on getting at once what it has raised or sent itself. */
static bool is_from_outside(const siginfo_t *info, const struct proc_status *status)
{
	if (info->si_code > 0 && (signal_bit(info->si_signo) & instruction_signals()))
		return false;
	return info->si_code > 0 || info->si_code == SI_TIMER || info->si_pid != status->pids[status->depth];
}

bool signal_mask_withholds(struct thread *thread, const siginfo_t *info)
{
	const struct signal_pace *pace = &thread->pace;
	struct proc_status status;

	if (!pace->break_ns || !(pace->signals & instruction_signals() & signal_bit(info->si_signo)) ||
	    !proc_status(thread->tid, &status) || !is_from_outside(info, &status))
		return false;
	owed_signals_add(thread, info);
	return true;
}

void signal_mask_note_delivery(struct thread *thread, const siginfo_t *info, const struct proc_status *status,
			       bool is_caught)
{
	struct signal_pace *pace = &thread->pace;
	int signal = info->si_signo;
	bool is_rapid = is_caught && thread->stopped_ns < pace->delivered_ns + BREAK_MIN_NS;

	if (!is_from_outside(info, status) || thread->stopped_ns > pace->free_ns + pace->cost_ns)
		*pace = (struct signal_pace){ 0 };
	if (!is_from_outside(info, status))
		return;
	pace->is_rapid = is_rapid || (is_caught && pace->streak);
	pace->streak++;
	pace->signals |= signal_bit(signal);
	pace->delivered_ns = thread->stopped_ns;
	pace->break_ns = 0;
	if (!is_caught && proc_ignores(status, signal))
		signal_mask_note_return(thread);
}

bool signal_mask_awaits_return(const struct thread *thread)
{
	return thread->pace.is_rapid && thread->stopped_ns < thread->pace.delivered_ns + BREAK_MAX_NS;
}

/* The kernel starts a fork again whenever a signal is pending. */
static bool is_forking(const struct thread *thread)
{
	return effect_is_clone(thread->syscall.rule->effect);
}

/* io_pgetevents and io_uring_enter may be interrupted and still succeed. */
bool signal_mask_may_be_temporary(const struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;

	return (thread->stop.kind == STOP_SYSCALL || thread->signal) && call->rule &&
	       call->rule->effect != EFFECT_SIGRETURN &&
	       (thread_is_suspended(thread) || thread->syscall_phase == SYSCALL_RESTARTING ||
		call->result == -EINTR || g_str_has_prefix(call->rule->name ?: "", "io_"));
}

/* Any other syscall is progress, and may be one that asks for a signal. */
static bool break_goes_on(const struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;

	return thread->stop.kind != STOP_SYSCALL ||
	       (thread_is_in_syscall(thread) ? is_forking(thread)
					     : call->rule && call->rule->effect == EFFECT_SIGRETURN);
}

bool signal_mask_may_override(const struct thread *thread)
{
	return thread->pace.streak >= STREAK_MAX || thread->pace.break_ns || thread->process->is_sandboxed;
}

bool signal_mask_override(struct thread *thread)
{
	struct signal_pace *pace = &thread->pace;
	signal_mask_t mask = thread->blocked;

	if (pace->break_ns && !break_goes_on(thread))
		pace->break_ns = 0;
	if (!pace->break_ns)
		owed_signals_send(thread);
	if ((!pace->break_ns && !thread->unblocks_trap) || thread->stop.kind == STOP_GROUP ||
	    signal_mask_may_be_temporary(thread))
		return false;
	if (thread->unblocks_trap && !thread_is_in_syscall(thread))
		mask &= ~signal_bit(SIGTRAP);
	if (pace->break_ns) {
		mask |= pace->signals & ~instruction_signals();
		if (thread->signal && (mask & ~thread->blocked & signal_bit(thread->signal)))
			thread->signal = 0; /* it is ignored, and the kernel would queue it again */
		pace->free_ns = session_now(thread->session);
		if (!thread_is_in_syscall(thread))
			thread_wake_at(thread, pace->free_ns + pace->break_ns);
	}
	thread->has_other_mask = mask != thread->blocked;
	if (thread->has_other_mask)
		tracee_set_blocked(thread->tid, mask);
	return thread->has_other_mask || pace->break_ns;
}

void signal_mask_restore(struct thread *thread)
{
	struct signal_pace *pace = &thread->pace;

	/* The kernel has unblocked what an instruction has raised. */
	signal_mask_t raised = thread->stop.kind == STOP_SIGNAL
				       ? signal_bit(thread->stop.signal) & instruction_signals()
				       : 0;

	if (thread->has_other_mask)
		tracee_set_blocked(thread->tid, thread->blocked & ~raised);
	thread->has_other_mask = false;
	if (!pace->break_ns)
		return;

	/* A fork's entry may be as far as the thread gets, however long it has been. */
	uint64_t ran_ns = thread->stopped_ns - MIN(pace->free_ns, thread->stopped_ns);

	pace->break_ns -= MIN(ran_ns, pace->break_ns - (thread->stop.kind == STOP_SYSCALL));
	pace->free_ns = session_now(thread->session);
}
