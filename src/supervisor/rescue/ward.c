#include "supervisor/rescue/ward.h"

#include <string.h>

#include "linux-gnu/own_signals.h"
#include "linux-gnu/proc.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/objects/probe.h"
#include "supervisor/objects/restore.h"
#include "supervisor/objects/thread.h"
#include "supervisor/rescue/rescue.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/syscall_rules.h"

enum { PATIENCE_US = 1000000, POLL_MS = 1, SEIZE_ROUNDS_MAX = 100, BUSY_FORKS = 4 };

static struct ward *ward_at(const GPtrArray *wards, unsigned index)
{
	return wards->pdata[index];
}

static bool is_ward(const GPtrArray *wards, pid_t pid)
{
	for (unsigned i = wards->len; i--;) {
		if (ward_at(wards, i)->pid == pid)
			return true;
	}
	return false;
}

GPtrArray *wards_list(const struct undo_log *log)
{
	GPtrArray *wards = g_ptr_array_new_with_free_func(g_free);

	UNDO_FOR_EACH_SPACE (space, log) {
		unsigned first = wards->len;

		UNDO_FOR_EACH (undo_thread, thread, space, UNDO_THREAD) {
			struct ward ward = { thread->pid, space, .shares_memory = wards->len > first };

			if (!is_ward(wards, ward.pid))
				g_ptr_array_add(wards, g_memdup2(&ward, sizeof ward));
		}
	}
	return wards;
}

/* Any of a space's threads may have ended, and a leader that has is still listed but has no memory. */
static struct memory open_memory(const struct ward *ward)
{
	struct memory memory = { .fd = -1 };
	uint8_t byte;

	if (ward->is_unlogged) {
		memory_open(&memory, ward->pid);
		return memory;
	}
	UNDO_FOR_EACH (undo_thread, thread, ward->undo, UNDO_THREAD) {
		/* Reading address 0 fails if there is memory, and otherwise gives nothing. */
		if (memory_open(&memory, thread->tid) && pread(memory.fd, &byte, 1, 0) != 0)
			break;
		memory_close(&memory);
	}
	return memory;
}

static void orphan_agent(struct ward *ward, const struct memory *memory)
{
	ward->has_agent = restore_orphan_agent(ward->undo, memory);
}

static void remove_hot_traps(struct ward *ward, const struct memory *memory)
{
	ward->has_probes = restore_traps(ward->undo, memory, HOT_PAGES).has_found;
}

static void finish_disarming(struct ward *ward, const struct memory *memory)
{
	/* Without an agent a jump leads nowhere, so no thread can be passing one. */
	struct restored restored = ward->has_agent ? restore_traps(ward->undo, memory, ALL_PAGES)
						   : restore_code(ward->undo, memory);

	ward->has_probes |= restored.has_found;
	ward->is_clean = !ward->has_agent && !restored.has_failed;

	/* After an exec that the log has missed, the semaphores' addresses would hold something else. */
	if (ward->has_probes || ward->has_agent)
		restore_semaphores(ward->undo, memory);
}

static void treat_each(const GPtrArray *wards, void (*treat)(struct ward *, const struct memory *))
{
	for (unsigned i = 0; i < wards->len; i++) {
		struct ward *ward = ward_at(wards, i);

		if (ward->shares_memory) {
			ward->has_agent = ward_at(wards, i - 1)->has_agent;
			ward->is_clean = ward_at(wards, i - 1)->is_clean;
			continue;
		}
		struct memory memory = open_memory(ward);

		treat(ward, &memory);
		memory_close(&memory);
	}
}

/* The programs are running, so what they are likeliest to meet goes first. */
void wards_disarm(const GPtrArray *wards)
{
	treat_each(wards, orphan_agent);
	treat_each(wards, remove_hot_traps);
	treat_each(wards, finish_disarming);
}

/* Its code may lie at the same addresses, and have a byte like a trap where the parent has one. */
static bool runs_another_program(pid_t child, pid_t parent)
{
	g_autofree char *own = proc_read_link(child, "exe"), *parents = proc_read_link(parent, "exe");

	return own && parents && !g_str_equal(own, parents);
}

/* Returns whether the child, which may be an old one or another tracer's, has probes of ours. */
static bool disarm_child(struct ward *child, const struct ward *parent, pid_t supervisor)
{
	struct proc_status status;

	if (!proc_status(child->pid, &status) || (status.tracer && status.tracer != supervisor) ||
	    runs_another_program(child->pid, parent->pid))
		return false;
	struct memory memory = open_memory(child);

	/* A fork leaves the agent behind, so only a vfork's child has it. */
	child->shares_memory = parent->has_agent && restore_orphan_agent(child->undo, &memory);
	if (!child->shares_memory) {
		finish_disarming(child, &memory);
		child->has_probes |= restore_stale_copy(child->undo, &memory);
	}
	memory_close(&memory);
	return child->shares_memory || child->has_probes;
}

GPtrArray *wards_find_children(const GPtrArray *wards, pid_t supervisor)
{
	GPtrArray *children = g_ptr_array_new_with_free_func(g_free);

	for (unsigned i = 0; i < wards->len; i++) {
		const struct ward *parent = ward_at(wards, i);
		g_autoptr(GArray) pids = proc_children(parent->pid);

		for (unsigned j = pids->len; j--;) {
			pid_t pid = g_array_index(pids, pid_t, j);
			struct ward child = { pid, parent->undo, .is_unlogged = true };

			if (!is_ward(wards, pid) && disarm_child(&child, parent, supervisor))
				g_ptr_array_add(children, g_memdup2(&child, sizeof child));
		}
	}
	return children;
}

static bool seize(pid_t tid)
{
	return tracee_seize(tid, 0) && tracee_interrupt(tid);
}

void wards_seize_logged(const struct undo_log *log)
{
	UNDO_FOR_EACH_SPACE (space, log) {
		UNDO_FOR_EACH (undo_thread, thread, space, UNDO_THREAD)
			seize(thread->tid);
	}
}

/* The supervisor's objects, with only as much in them as rescue() uses. */
static struct space *make_space(const struct ward *ward)
{
	struct space *space = g_new0(struct space, 1);

	space->arch = arch_native();
	space->memory.fd = -1;
	space->undo = (struct undo_space *)ward->undo;
	space->probes = probes_new();
	return space;
}

static void add_thread(struct session *session, struct process *process, pid_t tid)
{
	struct thread *thread = g_new0(struct thread, 1);

	*thread = (struct thread){
		.session = session, .process = process, .tid = tid, .state = THREAD_IN_KERNEL
	};
	g_queue_push_tail(&process->space->threads, thread);
	thread->link = process->space->threads.tail;
	process->thread_count++;
	g_hash_table_insert(session->threads, GINT_TO_POINTER(tid), thread);
}

static bool is_ours(pid_t tid)
{
	struct proc_status status;

	return proc_status(tid, &status) && status.tracer == getpid();
}

/* Threads may have been made since the supervisor's death, and make more until they are seized. */
static void seize_threads(struct session *session, struct process *process)
{
	unsigned known = UINT_MAX;

	for (unsigned round = 0; round < SEIZE_ROUNDS_MAX && known != process->thread_count; round++) {
		g_autoptr(GArray) tids = proc_threads(process->pid);

		known = process->thread_count;
		for (unsigned i = 0; i < tids->len; i++) {
			pid_t tid = g_array_index(tids, pid_t, i);

			if (!thread_find(session, tid) && (seize(tid) || is_ours(tid)))
				add_thread(session, process, tid);
		}
	}
}

/* One in an uninterruptible sleep, as a vfork's parent is, will stop before it runs any code. */
static void await_stop(struct thread *thread, int64_t deadline_us)
{
	struct proc_status status;

	while (proc_status(thread->tid, &status) && !strchr("tDZX", status.state) &&
	       g_get_monotonic_time() < deadline_us)
		own_signals_take(signal_bit(SIGCHLD), POLL_MS, &(siginfo_t){ 0 });
	if (status.state == 't')
		thread->state = THREAD_RUNNING; /* rescue() learns of the stop for itself */
	else if (!status.state || strchr("ZX", status.state))
		thread->state = THREAD_EXITING;
}

/* The architecture and the memory can be had only from a thread that is stopped and traced by us. */
static void examine(struct thread *thread)
{
	struct space *space = thread_space(thread);
	siginfo_t info;

	if (space->memory.fd >= 0 || !tracee_get_siginfo(thread->tid, &info))
		return;
	space->arch = arch_of_thread(thread->tid, proc_auxv(thread->tid).word_size) ?: arch_native();
	memory_open(&space->memory, thread->tid);
}

/* Gives the threads the signals and the masks that the supervisor held. Returns whether one was borrowed. */
static bool give_back_signals(const struct ward *ward)
{
	bool was_borrowed = false;

	UNDO_FOR_EACH (undo_thread, thread, ward->undo, UNDO_THREAD) {
		if (thread->pid != ward->pid)
			continue;
		if (thread->is_borrowed || thread->has_other_mask)
			tracee_set_blocked(thread->tid, thread->blocked);
		if (thread->signal)
			tgkill(thread->pid, thread->tid, thread->signal);
		was_borrowed |= thread->is_borrowed;
	}
	return was_borrowed;
}

/* For a process whose threads have been awaited: whether one has yet to meet a fatal signal. */
static bool lives_on(pid_t pid, struct proc_status *status)
{
	g_autoptr(GArray) tids = proc_threads(pid);
	siginfo_t info;

	for (unsigned i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);

		if (!proc_status(tid, status) || strchr("ZX", status->state) || status->has_no_memory)
			continue;
		if (status->is_dumping_core || (status->pending & signal_bit(SIGKILL)))
			return false;
		if (status->state != 't' || status->tracer != getpid() || tracee_get_siginfo(tid, &info))
			return true;
	}
	return false;
}

/*
 * A new thread shares its maker's part of the agent, and a child has the jumps without the agent's memory.
 * One that was born after the supervisor's death may have died and left no trace, so a busy forker is suspect
 * too.
 */
static bool has_cloned(const struct session *session, const struct ward *ward, const struct process *process)
{
	unsigned logged = 0;

	UNDO_FOR_EACH (undo_thread, thread, ward->undo, UNDO_THREAD) {
		if (thread->pid == ward->pid && (thread->is_in_clone || (thread->fork_streak >= BUSY_FORKS &&
									 undo_has_just_forked(thread))))
			return true;
		logged += thread->pid == ward->pid && thread_find(session, thread->tid);
	}
	return ward->has_agent && process->thread_count > logged;
}

static enum fate judge(const struct session *session, const struct ward *ward, const struct process *process)
{
	bool was_borrowed = give_back_signals(ward), was_probed = undo_code_of(ward->undo)->pages;
	struct proc_status status;

	if (!lives_on(ward->pid, &status))
		return FATE_ENDED;
	if (!ward->is_clean && process->space->memory.fd < 0)
		return FATE_PROBED;
	if (was_borrowed)
		return FATE_BORROWED;
	if (was_probed && !ward->is_unlogged && has_cloned(session, ward, process))
		return FATE_CLONED;
	return was_probed && (status.caught & (signal_bit(SIGTRAP) | signal_bit(SIGSYS))) ? FATE_HANDLES_TRAPS
											  : FATE_RESTORED;
}

static struct space *space_for(const GPtrArray *wards, const struct process *processes, unsigned index)
{
	const struct ward *ward = ward_at(wards, index);

	for (unsigned i = 0; ward->shares_memory && i < index; i++) {
		if (ward_at(wards, i)->undo == ward->undo)
			return processes[i].space;
	}
	return make_space(ward);
}

/* The command is about to end, so what is made here is not freed. */
void wards_release(const GPtrArray *wards, const struct supervisor_options *options)
{
	struct session session = { .options = options, .threads = g_hash_table_new(NULL, NULL) };
	g_autofree struct process *processes = g_new0(struct process, wards->len);

	for (unsigned i = 0; i < wards->len; i++) {
		processes[i].pid = ward_at(wards, i)->pid;
		processes[i].space = space_for(wards, processes, i);
		seize_threads(&session, &processes[i]);
	}
	session.syscall_rules = syscall_rules_new(scope_new(&options->selection));

	g_autoptr(GList) threads = g_hash_table_get_values(session.threads);
	int64_t deadline_us = g_get_monotonic_time() + PATIENCE_US;

	for (GList *link = threads; link; link = link->next) {
		await_stop(link->data, deadline_us);
		examine(link->data);
	}
	for (unsigned i = 0; i < wards->len; i++)
		ward_at(wards, i)->fate = judge(&session, ward_at(wards, i), &processes[i]);
	rescue_threads(&session);
}
