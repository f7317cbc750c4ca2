#include "supervisor/run/dispatch.h"

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/withheld.h"
#include "supervisor/control/exit_stop.h"
#include "supervisor/control/handlers.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/signal_gate.h"
#include "supervisor/control/signal_mask.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/timeouts.h"
#include "supervisor/control/wakeups.h"
#include "supervisor/events/tamper.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/displace.h"
#include "supervisor/hits/drain.h"
#include "supervisor/hits/evacuate.h"
#include "supervisor/hits/mailbox.h"
#include "supervisor/hits/slow_path.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/observers/observer.h"
#include "supervisor/observers/sampler.h"
#include "supervisor/placement/loading.h"
#include "supervisor/placement/warm_up.h"
#include "supervisor/promotion/cold_exits.h"
#include "supervisor/promotion/confinement.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/stops/detach.h"
#include "supervisor/stops/direct_syscall.h"
#include "supervisor/stops/lifecycle.h"
#include "supervisor/stops/signals.h"
#include "supervisor/stops/syscall_stop.h"
#include "supervisor/stops/uninstall.h"
#include "supervisor/timing/billing.h"
#include "supervisor/timing/thread_clock.h"
#include "supervisor/uring/rings.h"

static void note_end(struct session *session, pid_t pid, int status)
{
	if (pid == session->program) {
		session->program_status = status;
		session->program = 0;
	}
	if (pid == session->launched) {
		session->launched = 0;
		front_wake(session->front);
	}
}

static void note_job_control(struct thread *thread, int signal)
{
	struct process *process = thread->process;

	if (process->stopped == (signal != 0))
		return;
	process->stopped = signal != 0;
	if (signal) {
		struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_STOP);

		event.signal = signal;
		thread_emit(thread, &event);
	}
	if (!signal && process->pid == thread->session->launched)
		front_wake(thread->session->front);
}

/* Whether it has no syscall under way that we follow, so that the seccomp filter can be left to stop it. */
static bool may_run_filtered(const struct thread *thread)
{
	return (thread->syscall_phase == SYSCALL_NONE || thread->syscall_phase == SYSCALL_RESTARTING) &&
	       !thread->syscall.awaits_restart && !signal_mask_awaits_return(thread);
}

/* Whether the thread's syscalls stop it, or are left to jump probes and syscall user dispatch. */
static enum resume choose_resume(struct thread *thread)
{
	const struct space *space = thread_space(thread);

	if (thread->old_wait.rule)
		return RESUME_SYSCALL;
	if (space->is_loading)
		return RESUME_RUN;
	if (thread_runs_free(thread))
		return may_run_filtered(thread) && !sampler_interrupts(thread) ? RESUME_RUN : RESUME_SYSCALL;
	if (!thread->ring || !space->agent->dispatches || space_is_released(space) ||
	    rings_need_stops(thread))
		return RESUME_SYSCALL;
	if (thread->syscall_phase != SYSCALL_NONE && thread->syscall_phase != SYSCALL_RESTARTING)
		return RESUME_SYSCALL;
	return signal_shadow_is_harmless(thread, SIGSYS) && signal_gate_suits(thread) &&
			       buffers_enable_dispatch(thread)
		       ? RESUME_RUN
		       : RESUME_SYSCALL;
}

/* A thread that was halted in the agent may be about to make a syscall there, which a new filter would
 * refuse. */
static void avoid_new_filter(struct thread *thread)
{
	const struct space *space = thread_space(thread);

	if (thread->ring && space->jump_refusal && thread->process->has_asked_for_filter &&
	    thread->stop.kind != STOP_SYSCALL && agent_holds(space, thread_pc(thread)))
		evacuate(thread, true);
}

void dispatch_resume(struct thread *thread)
{
	bool is_direct = direct_syscall_send(thread);

	thread_set_pending(thread, PENDING_NOTHING);
	if (space_is_released(thread_space(thread))) {
		signal_gate_open(thread);
		if (detach_thread(thread))
			return;
	}
	uninstall_leave(thread);
	avoid_new_filter(thread);
	confinement_check(thread);
	signals_return_early(thread);
	tables_update(thread_space(thread));
	signal_shadow_brief_agent(thread);
	exit_stop_review(thread);
	buffers_rewind(thread);
	observer_prepare(thread);
	sampler_review(thread);
	enum resume how = thread->handler_step			      ? RESUME_STEP
			  : is_direct && thread_is_in_syscall(thread) ? RESUME_RUN
			  : signal_mask_override(thread)	      ? RESUME_SYSCALL
								      : choose_resume(thread);

	if (!thread->handler_step)
		buffers_lift_hold(thread);
	if (thread->rejoins_stop)
		tracee_interrupt(thread->tid);
	else if (thread->stop.kind == STOP_GROUP)
		how = RESUME_LISTEN;
	thread->rejoins_stop = thread->was_halted = false;
	int signal = thread->signal;

	thread->signal = 0;
	thread->new_return = 0;
	observer_note_resume(thread);
	rings_note_resume(thread);
	mailbox_open(thread);
	billing_resume(thread, how);
	if (how == RESUME_RUN && thread->ring && !signal)
		thread_clock_mark_resume(thread, arenas_hold(thread_space(thread), thread_pc(thread)));
	resume_thread(thread, how, signal);
	if (thread_is_in_syscall(thread))
		thread->state = THREAD_IN_KERNEL;
	signal_gate_open(thread);
	loading_note_resume(thread);
}

void dispatch_obey_sink(struct session *session, struct thread *thread)
{
	if (session->stream.verdict == VERDICT_CONTINUE || session_is_ending(session))
		return;
	if (session->stream.verdict == VERDICT_STOP && thread) {
		thread->detach_manner = DETACH_STOPPED;
		front_note_debug_stop(session->front);
		session_warn(session,
			     "process %d is left stopped; attach with gdb -p %d, or continue it with kill "
			     "-CONT %d",
			     thread->process->pid, thread->process->pid, thread->process->pid);
	}
	alarms_hurry();
	detach_all(session, false);
}

static void handle_stop(struct thread *thread)
{
	bool is_own_trap = thread->pending == PENDING_OWN_TRAP;
	bool is_just_seized = thread->is_new && thread->origin == ORIGIN_ATTACH;

	thread_set_pending(thread, PENDING_NOTHING);
	wakeups_cancel(thread);
	signal_shadow_hear_agent(thread);
	handlers_hear_agent(thread);
	signal_mask_restore(thread);

	bool is_handled = direct_syscall_note_stop(thread);

	displace_note_stop(thread_space(thread));
	cold_exits_watch_return(thread);
	loading_note_stop(thread);
	if (thread->is_new)
		lifecycle_begin(thread);
	if (thread->inherits_actions)
		signal_shadow_repair_inherited(thread);
	switch (thread->stop.kind) {
	case STOP_SIGNAL:
		if (!is_handled)
			signals_handle(thread, is_own_trap);
		direct_syscall_begin(thread);
		break;
	case STOP_SYSCALL:
		syscall_stop_handle(thread);
		break;
	case STOP_CLONE:
		lifecycle_clone(thread);
		break;
	case STOP_EXEC:
		thread = lifecycle_exec(thread);
		break;
	default:
		if (!slow_path_from_syscall(thread))
			patch_leave_relay(thread); /* it may stay stopped while the patch is removed */
		if (thread->stop.kind == STOP_INTERRUPT)
			syscall_resume_unseen(thread);
		timeouts_find_deadline(thread);
		note_job_control(thread, thread->stop.signal);
		break;
	}
	if (is_just_seized)
		warm_up_prepare(thread);
	withheld_follow_changes(thread_space(thread));
	dispatch_obey_sink(thread->session, thread);
	if (thread->state == THREAD_STOPPED && thread->pending == PENDING_NOTHING && !tamper_hold(thread))
		dispatch_resume(thread);
}

void dispatch_report(struct session *session, const struct wait_report *report)
{
	struct thread *thread = thread_find(session, report->tid);
	enum stop_kind kind = report->stop.kind;

	if (kind == STOP_DEAD)
		note_end(session, report->tid, report->stop.status);
	if (!thread)
		return;
	drain_for_stop(thread);
	if (!thread->resumed_ns)
		billing_stop(thread, slow_path_ticks(thread));
	if (kind == STOP_DEAD) {
		lifecycle_death(thread, report->stop.status);
		return;
	}
	/* A report is stale if the thread has been killed since, be it by an exec that then took its id. */
	if (kind != STOP_EXEC && (thread->state != THREAD_STOPPED || thread->stop.kind == STOP_EXEC))
		return;
	thread->stop = report->stop;
	thread->state = THREAD_STOPPED;
	sampler_note_stop(thread);
	handle_stop(thread);
}
