#include "supervisor/run/attach.h"

#include <errno.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/error.h"
#include "linux-gnu/sharers.h"
#include "supervisor/control/reaper.h"
#include "supervisor/control/remote_syscall.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/sleepers.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/identity.h"
#include "supervisor/events/locations.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/objects/space.h"
#include "supervisor/placement/arming.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/selection/syscall_rules.h"
#include "supervisor/stops/detach.h"
#include "supervisor/stops/lifecycle.h"
#include "supervisor/stops/task_table.h"
#include "supervisor/uring/rings.h"

/* A thread that takes longer to stop is stuck in the kernel, and will stop before it runs any code. */
enum { PATIENCE_NS = 1000000000, POLL_NS = 10000000 };

/* A thread whose maker we already trace is ours without asking. */
static bool is_ours(pid_t tid)
{
	struct proc_status status;

	return proc_status(tid, &status) && status.tracer == getpid();
}

/* A container's own seccomp filter is on us too, and allows what we need. A stranger's may not. */
static bool shares_our_container(pid_t pid)
{
	return proc_shares_our_namespace(pid, "ns/pid");
}

static bool is_ending(pid_t tid)
{
	struct proc_status status;

	return !proc_status(tid, &status) || status.state == 'Z' || status.state == 'X';
}

/* A vfork's parent and child have one address space, and must have one set of probes. */
static struct space *space_of(struct session *session, pid_t tid)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);

	for (GList *link = threads; link; link = link->next) {
		const struct thread *thread = link->data;

		if (!thread->link->prev && sharers_match(tid, thread->process->pid))
			return thread_space(thread);
	}
	struct space *space = task_table_add_space(session, tid);

	space_set_life(space, SPACE_SEIZED);
	return space;
}

/*
 * A seize waits for an exec to finish, and an exec waits until the other threads have died, for which those
 * that we have seized need us. So their reports are collected meanwhile.
 */
static bool seize_thread(struct session *session, pid_t tid)
{
	enum seize_result result;

	while ((result = alarms_seize_briefly(tid)) == SEIZE_OVERDUE) {
		if (is_ours(tid))
			return true;
		wait_queue_collect(session);
	}
	return result == SEIZE_DONE;
}

/* After an exec by a thread that we did not know. Wait never reports the death of the former leader. */
static void forget_process(struct session *session, struct process **process)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);
	const struct process *former = g_steal_pointer(process);

	for (GList *link = threads; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->process != former)
			continue;
		wait_queue_forget(session, thread->tid);
		task_table_remove_thread(thread, NULL);
	}
}

/* Returns how many threads are new, or -1 if one was refused. */
static int seize_round(struct session *session, pid_t pid, struct process **process)
{
	g_autoptr(GArray) tids = proc_threads(pid);
	int found = 0;

	for (unsigned i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);

		if (thread_find(session, tid))
			continue;
		bool is_seized = seize_thread(session, tid);

		if (!is_seized && !is_ours(tid)) {
			if (is_ending(tid))
				continue;
			return -1;
		}
		if (!*process) {
			*process = task_table_add_process(session, pid, space_of(session, tid), NULL);
			if (!shares_our_container(tid))
				(*process)->trusted_filters = 0;
		}
		struct thread *thread = task_table_add_thread(session, *process, tid);

		thread->origin = ORIGIN_ATTACH;
		proc_sleep(tid, &thread->seized_asleep);

		/* A thread that we hold loses its id only by an exec, which gives it the leader's. */
		if (is_seized && !tracee_interrupt(tid)) {
			forget_process(session, process);
			tracee_interrupt(pid);
			return 1;
		}
		wait_queue_adopt(thread);
		found++;
	}
	return found;
}

/* *process is NULL if no thread was seized. */
static bool seize_process(struct session *session, pid_t pid, struct process **process)
{
	enum { TRIES = 8 };

	*process = NULL;
	sleepers_survey(session, pid);
	for (unsigned i = 0; i < TRIES; i++) {
		int found;

		while ((found = seize_round(session, pid, process)) > 0)
			continue;
		if (wait_queue_will_come(pid) || is_ending(pid))
			return found == 0;

		/* The leader lives and is not ours: it has refused, or an exec has just replaced it. */
		forget_process(session, process);
	}
	return false;
}

static bool seize_chosen(struct session *session, pid_t pid, GError **error)
{
	struct process *process;
	struct proc_status status;

	if (!proc_status(pid, &status))
		return fail(error, ERROR_FAILED,
			    "cannot attach to %d: No such process; check the PID with ps", pid);
	if (status.pid == getpid() || status.pid == getppid())
		return fail(error, ERROR_FAILED,
			    "cannot attach to %d: that is this tracer; choose another process", pid);
	if (thread_find(session, pid))
		return true;
	if (!seize_process(session, status.pid, &process) || !process) {
		g_autofree char *reason = proc_explain_refusal(pid);

		return fail(error, ERROR_FAILED, "cannot attach to %d: %s", pid, reason);
	}
	if (!session->program)
		session->program = status.pid;
	return true;
}

static bool has_ended(pid_t pid)
{
	g_autoptr(GArray) tids = proc_threads(pid);

	for (unsigned i = 0; i < tids->len; i++) {
		if (!is_ending(g_array_index(tids, pid_t, i)))
			return false;
	}
	return true;
}

GArray *attach_descendants(const struct session *session, pid_t pid)
{
	GArray *found = g_array_new(false, false, sizeof(pid_t));

	for (unsigned next = 0; pid; pid = next < found->len ? g_array_index(found, pid_t, next++) : 0) {
		g_autoptr(GArray) children = proc_children(pid);

		for (unsigned i = 0; i < children->len; i++) {
			pid_t child = g_array_index(children, pid_t, i);

			/* The tracer may have been started by the shell that it is attached to. */
			if (child != front_pid(session->front) && !has_ended(child))
				g_array_append_val(found, child);
		}
	}
	return found;
}

/* A process may fork until it is seized, and tells us of its children only from then on. */
static void seize_descendants(struct session *session, pid_t pid)
{
	for (bool has_more = true; has_more;) {
		g_autoptr(GArray) pids = attach_descendants(session, pid);

		has_more = false;
		for (unsigned i = 0; i < pids->len; i++) {
			pid_t child = g_array_index(pids, pid_t, i);
			struct process *process;

			if (thread_find(session, child) || is_ours(child))
				continue;
			if (!seize_process(session, child, &process)) {
				g_autofree char *reason = proc_explain_refusal(child);

				session_warn(session, "cannot attach to the child %d: %s", child, reason);
			}
			has_more |= process != NULL;
		}
	}
}

static void mention_children(struct session *session, pid_t pid)
{
	g_autoptr(GArray) pids = attach_descendants(session, pid);
	unsigned count = 0;

	for (unsigned i = 0; i < pids->len; i++)
		count += !thread_find(session, g_array_index(pids, pid_t, i));
	if (count)
		session_note(session, "process %d has %u child process%s; add -f to include %s", pid, count,
			     count == 1 ? "" : "es", count == 1 ? "it" : "them");
}

bool attach_seize(struct session *session, GArray *ended, GError **error)
{
	const struct supervisor_options *options = session->options;

	if (options->pid_count)
		session->sharers = sharers_new(options->pids, options->pid_count);
	for (size_t i = 0; i < options->pid_count; i++) {
		g_autoptr(GError) refusal = NULL;

		if (seize_chosen(session, options->pids[i], &refusal))
			continue;
		if (!has_ended(options->pids[i]) || ended->len + 1 == options->pid_count) {
			g_propagate_error(error, g_steal_pointer(&refusal));
			return false;
		}
		g_array_append_val(ended, options->pids[i]);
	}
	for (size_t i = 0; options->minds_children && i < options->pid_count; i++)
		(options->follow_children ? seize_descendants : mention_children)(session, options->pids[i]);
	return true;
}

static bool have_all_stopped(const struct session *session)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);

	for (GList *link = threads; link; link = link->next) {
		if (((struct thread *)link->data)->state == THREAD_IN_KERNEL)
			return false;
	}
	return true;
}

static void await_stops(struct session *session)
{
	uint64_t deadline = session_now(session) + PATIENCE_NS;

	for (wait_queue_collect(session); !have_all_stopped(session) && session_now(session) < deadline;
	     wait_queue_collect(session))
		reaper_sleep(session, POLL_NS);
}

/* Returns whether any of its threads was seized. */
static bool seize_sharer(struct space *space, pid_t pid)
{
	struct session *session = space->session;
	struct process *process;

	if (!seize_process(session, pid, &process)) {
		g_autofree char *reason = proc_explain_refusal(pid);

		session_warn(session, "process %d would share the probes, so none are placed: %s", pid,
			     reason);
		detach_space(space);
	}
	if (!process)
		return false;
	process_mute(session, process);
	if (process->space != space) /* it has made an exec meanwhile */
		detach_space(process->space);
	return true;
}

/*
 * Any process that shares the memory would meet our traps, so it is followed silently. Returns if there is
 * one.
 */
static bool seize_sharers(const struct sharers *sharers, const GPtrArray *processes)
{
	g_autoptr(GArray) pids = sharers_candidates(sharers);
	bool found = false;

	for (unsigned i = 0; i < processes->len; i++) {
		struct space *space = ((struct process *)processes->pdata[i])->space;
		GList *link = space->threads.head;

		while (link->next && ((struct thread *)link->data)->state == THREAD_EXITING)
			link = link->next;
		for (unsigned j = 0; j < pids->len; j++) {
			pid_t pid = g_array_index(pids, pid_t, j);

			if (sharers_match(pid, ((struct thread *)link->data)->tid) &&
			    !thread_find(space->session, pid) && !is_ours(pid))
				found |= seize_sharer(space, pid);
		}
	}
	return found;
}

static void report_whereabouts(struct thread *thread)
{
	const struct code_location *locations[BACKTRACE_MAX];
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_ATTACH);
	G_GNUC_UNUSED g_auto(GStrv) command = identity_introduce(thread, &event.attach);

	if (thread->state == THREAD_STOPPED) {
		event.attach.syscall = syscall_resume_seized(thread);
		event.backtrace = backtrace_of_thread(thread, locations);
	}
	thread_emit(thread, &event);
}

static void survey_process(struct process *process)
{
	struct space *space = process->space;
	struct thread *helper = NULL;
	bool has_execed = false;

	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->process != process)
			continue;
		descriptors_note_attach(thread);

		/* Borrowing it would leave no trace of what the thread was doing. */
		if (thread->state == THREAD_STOPPED) {
			syscall_resume_seized(thread);
			remote_renew_restart(thread);
		}
		has_execed |= thread->stop.kind == STOP_EXEC;
		if (context_can_be_saved(thread) || (!helper && thread->state == THREAD_STOPPED))
			helper = thread;
	}
	/* A new program is probed when its exec is handled. */
	if (has_execed && space->life == SPACE_SEIZED && space->threads.length == process->thread_count)
		space_set_life(space, SPACE_TRACED);
	if (helper && !has_execed) {
		if (space->life == SPACE_SEIZED && !process->muted)
			lifecycle_take_over(helper);
		else
			signal_shadow_learn(helper);
		rings_survey(helper);
	}
	if (!space_is_partly_armed(space))
		arming_announce(process);
	for (GList *link = space->threads.head; link; link = link->next) {
		if (((struct thread *)link->data)->process == process)
			report_whereabouts(link->data);
	}
}

static int compare_pids(const void *a, const void *b)
{
	return compare_numbers((*(struct process *const *)a)->pid, (*(struct process *const *)b)->pid);
}

static GPtrArray *list_seized(const struct session *session)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);
	GPtrArray *processes = g_ptr_array_new();

	for (GList *link = threads; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread->origin == ORIGIN_ATTACH && !g_ptr_array_find(processes, thread->process, NULL))
			g_ptr_array_add(processes, thread->process);
	}
	g_ptr_array_sort(processes, compare_pids);
	return processes;
}

/*
 * The kernel decides early in a clone whether the child is to be traced. So a thread that was seized in the
 * middle of one makes a child that is not ours, and that can be listed only once the thread has stopped.
 * Returns whether there was any.
 */
static bool seize_latecomers(struct session *session)
{
	const struct supervisor_options *options = session->options;
	g_autoptr(GPtrArray) processes = list_seized(session);
	unsigned count = g_hash_table_size(session->threads);
	bool found = false;

	for (unsigned i = 0; i < processes->len; i++) {
		struct process *process = processes->pdata[i];

		for (pid_t pid = process->pid; seize_round(session, pid, &process) > 0;)
			found = true;
	}
	for (size_t i = 0;
	     count && options->minds_children && options->follow_children && i < options->pid_count; i++)
		seize_descendants(session, options->pids[i]);
	return found || g_hash_table_size(session->threads) > count;
}

static bool is_stuck_in_clone(const struct thread *thread)
{
	const struct arch *arch = arch_native();
	struct proc_sleep sleep = thread->seized_asleep;

	/* Our interruption may have made it spin where it slept. */
	if (thread->state != THREAD_IN_KERNEL || !(proc_sleep(thread->tid, &sleep) || sleep.pc))
		return false;
	if (arch->compat && proc_auxv(thread->tid).word_size != arch->abi->model.word_size)
		arch = arch->compat;
	return effect_is_clone(
		syscall_rule(thread->session->syscall_rules, arch, sleep.request.number)->effect);
}

/* A vfork that only waits for its child is no danger, since that child has been seized too. */
static void leave_if_cloning(struct process *process)
{
	struct space *space = process->space;

	for (GList *link = space->threads.head; link && space->threads.length == process->thread_count;
	     link = link->next) {
		const struct thread *thread = link->data;

		if (!is_stuck_in_clone(thread))
			continue;
		session_warn(space->session,
			     "process %d is not traced, since its thread %d is stuck in making a child that "
			     "would meet the probes; try again later",
			     process->pid, thread->tid);
		detach_space(space);
		return;
	}
}

void attach_survey(struct session *session)
{
	do
		await_stops(session);
	while (seize_latecomers(session));

	g_autoptr(GPtrArray) chosen = list_seized(session);

	/* In this order, since a vfork's parent cannot stop while its child is stopped. */
	while (chosen->len && seize_sharers(session->sharers, chosen))
		await_stops(session);
	g_clear_pointer(&session->sharers, sharers_free);

	g_autoptr(GPtrArray) processes = list_seized(session);

	for (unsigned i = 0; i < processes->len; i++) {
		leave_if_cloning(processes->pdata[i]);
		survey_process(processes->pdata[i]);
	}
}
