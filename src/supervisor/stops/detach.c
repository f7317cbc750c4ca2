#include "supervisor/stops/detach.h"

#include <unistd.h>

#include "supervisor/agent/buffers.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/copies.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/owed_signals.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/timeouts.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/identity.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/drain.h"
#include "supervisor/hits/evacuate.h"
#include "supervisor/objects/overrides.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/placement/arming.h"
#include "supervisor/stops/scan.h"
#include "supervisor/stops/task_table.h"

/* A thread that takes longer to stop is stuck in the kernel, and must not hold up the others. */
enum { PATIENCE_NS = 250000000, HOPE_NS = 4 * PATIENCE_NS };

void detach_space(struct space *space)
{
	if (space_is_released(space))
		return;
	patches_halt(space);
	space_set_life(space, SPACE_RELEASED);
	semaphores_lower(space);
	overrides_clear(space);
	text_revert_pages(&space->text, (struct range){ 0, UINT64_MAX });
	text_flush(&space->text);
	patches_forget_all(space);
	if (space->threads.head)
		copies_mend_saved(space, ((struct thread *)space->threads.tail->data)->tid);
	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread->state == THREAD_IN_KERNEL)
			tracee_interrupt(thread->tid);
	}
}

void detach_all(struct session *session, bool is_gradual)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);

	session->shutdown = (struct shutdown){ SHUTDOWN_ALL, session_now(session) };
	for (GList *link = threads; link; link = link->next) {
		const struct thread *thread = link->data;

		if (session->options->kills_at_end && !thread->process->muted)
			kill(thread->process->pid, SIGKILL);
		if (!thread->link->prev && !(is_gradual && arming_reverse(thread_space(thread))))
			detach_space(thread_space(thread));
	}
}

void detach_forget(struct thread *thread)
{
	drain_space(thread_space(thread));
	shadow_stack_advance(&thread->shadow_stack, session_now(thread->session), 0);

	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_DETACH);

	front_note_detach(thread->session->front, event.pid);
	event.tid = event.pid;
	event.depth = 0;
	identity_note_end(thread);
	identity_report_end(thread, &event);
	task_table_remove_thread(thread, thread->process->thread_count == 1 ? &event : NULL);
}

static void keep_as_passenger(struct thread *thread)
{
	if (thread->rejoins_stop)
		tracee_interrupt(thread->tid);
	resume_thread(thread, thread->stop.kind == STOP_GROUP ? RESUME_LISTEN : RESUME_RUN, thread->signal);
	wait_queue_add_passenger(thread->session, thread->tid);
	detach_forget(thread);
}

static void let_go(struct thread *thread)
{
	thread_set_pending(thread, PENDING_NOTHING);
	timeouts_prepare_detach(thread);
	owed_signals_send(thread);
	if (thread->detach_manner == DETACH_STOPPED)
		tgkill(thread->process->pid, thread->tid, SIGSTOP);

	if (thread->session->is_filtered) {
		keep_as_passenger(thread);
		return;
	}
	/* If that fails the thread has been killed, and its death is still to be reported. */
	if (resume_thread(thread, RESUME_DETACH, thread->signal))
		detach_forget(thread);
}

/*
 * An ignored signal is queued if the thread that it is aimed at is traced, and may then wake any other. One
 * that is already detached would see its epoll_wait fail. So the threads go together, and those that sleep in
 * such a call last.
 */
static int detach_rank(const struct thread *thread)
{
	return (thread->detach_manner == DETACH_LAST) * 2 + thread_is_suspended(thread);
}

static int detach_order(const void *left, const void *right)
{
	const struct thread *a = *(struct thread *const *)left, *b = *(struct thread *const *)right;

	return detach_rank(a) - detach_rank(b);
}

/*
 * One that will stop again in the program's own code has no need of our memory. Nor can it be left to unmap
 * that, since its syscall may be an exit, or the exec of a vfork's child.
 */
static bool may_run_our_code(const struct thread *thread)
{
	return !thread->is_new &&
	       (!thread_is_in_syscall(thread) || agent_holds(thread_space(thread), thread->syscall.pc));
}

/*
 * Unless patience has run out, it waits until all of the process's threads are parked. It also waits for an
 * exec that the agent makes in a vfork's child, which needs our memory if it fails, and else cannot unmap
 * that.
 */
static void release_parked(struct process *process, bool is_impatient)
{
	g_autoptr(GPtrArray) parked = g_ptr_array_new();
	bool is_in_use = false;

	for (GList *link = process->space->threads.tail; link; link = link->prev) {
		struct thread *thread = link->data;

		if (thread->state == THREAD_EXITING)
			continue;
		if (thread->process == process && thread->pending == PENDING_DETACH)
			g_ptr_array_add(parked, thread);
		else if (!is_impatient &&
			 (thread->process == process || buffers_is_making(thread, CHECK_EXEC)))
			return;
		else
			is_in_use |= may_run_our_code(thread);
	}
	g_ptr_array_sort(parked, detach_order);
	if (parked->len && !is_impatient)
		scan_before_detach(parked->pdata[0]);
	if (parked->len && !is_in_use)
		arenas_unmap(parked->pdata[0]);
	for (unsigned i = 0; i < parked->len; i++)
		let_go(parked->pdata[i]);
}

bool detach_thread(struct thread *thread)
{
	/* From a syscall's stop, a detach would be like a signal with no restart. A repair needs a later stop
	 * too. */
	if (thread->stop.kind == STOP_SYSCALL || thread->stop.kind == STOP_CLONE ||
	    thread->inherits_actions) {
		tracee_interrupt(thread->tid);
		return false;
	}
	evacuate(thread, true);
	drain_space(thread_space(thread));
	buffers_release(thread);
	thread_set_pending(thread, PENDING_DETACH);
	thread->parked_ns = session_now(thread->session);
	release_parked(thread->process, false);
	return true;
}

/* Only a stopped thread can be put back as it was, and one that waits for a dead server may never stop. */
static void note_if_stuck(const struct thread *thread)
{
	struct proc_status status;

	if (!thread->session->launched && proc_status(thread->tid, &status) && status.state == 'D')
		front_note_stuck(thread->session->front, thread->tid);
}

/* One that has had no exit stop may take long to free its memory, or to close its files. */
static bool is_exiting(const struct thread *thread, uint64_t now)
{
	const struct session *session = thread->session;
	struct proc_status status;

	return thread->state == THREAD_EXITING ||
	       (thread->skips_exit_stop && thread->state != THREAD_STOPPED && session_is_ending(session) &&
		now - session->shutdown.since_ns > PATIENCE_NS && proc_status(thread->tid, &status) &&
		status.has_no_memory);
}

void detach_stragglers(struct session *session)
{
	g_autoptr(GList) tids = g_hash_table_get_keys(session->threads);
	uint64_t now = session_now(session);

	for (GList *link = tids; link; link = link->next) {
		struct thread *thread = g_hash_table_lookup(session->threads, link->data);

		if (!thread || !space_is_released(thread_space(thread)))
			continue;
		if (is_exiting(thread, now))
			detach_forget(thread);
		else if (thread->pending == PENDING_DETACH)
			release_parked(thread->process, now - thread->parked_ns > PATIENCE_NS);
		else if (session_is_ending(session) && now - session->shutdown.since_ns > HOPE_NS)
			note_if_stuck(thread);
	}
}
