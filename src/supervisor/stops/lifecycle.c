#include "supervisor/stops/lifecycle.h"

#include <linux/sched.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/open_calls.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/failures.h"
#include "supervisor/code/sharing.h"
#include "supervisor/control/handlers.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/identity.h"
#include "supervisor/events/runtime_calls.h"
#include "supervisor/hits/slow_path.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/objects/overrides.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/observers/observer.h"
#include "supervisor/observers/sampler.h"
#include "supervisor/placement/arming.h"
#include "supervisor/placement/binding.h"
#include "supervisor/placement/loading.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/placement/placement.h"
#include "supervisor/placement/warm_up.h"
#include "supervisor/promotion/install.h"
#include "supervisor/promotion/promote.h"
#include "supervisor/stops/detach.h"
#include "supervisor/stops/effects.h"
#include "supervisor/stops/task_table.h"
#include "supervisor/timing/billing.h"

/* The main stack may grow down to the mapping below it, but a wide gap may be for later mappings too. */
static address_t stack_growth_max(address_t top)
{
	return MIN(1ULL << 32, top / 16);
}

static struct range find_home(struct thread *thread, GArray *known)
{
	address_t sp = thread_get(thread, thread_arch(thread)->registers.sp);
	g_autoptr(GArray) areas = known ? g_array_ref(known) : proc_mappings(thread->tid);
	address_t floor = 0;

	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);
		struct range range = area->range;

		if (sp > range.start && sp <= range.end) {
			if (g_str_equal(area->path, "[stack]"))
				range.start = MAX(floor, range.end - stack_growth_max(range.end));
			return (struct range){ range.start, range.end + 1 };
		}
		floor = range.end;
	}
	return (struct range){ 0 };
}

/* areas may be NULL. */
static void find_home_once(struct thread *thread, GArray *areas)
{
	/* Syscalls do not nest, so with those alone, and no backtraces, it does not matter which stack a
	 * thread is on. */
	bool matters = thread->session->scope->has_calls ||
		       (thread->session->wants & (WANT_BACKTRACE | WANT_SIGNAL_STACK));

	if (!thread->shadow_stack.home_range.end && !space_is_released(thread_space(thread)))
		thread->shadow_stack.home_range =
			matters ? find_home(thread, areas) : (struct range){ 0, UINT64_MAX };
}

void lifecycle_begin(struct thread *thread)
{
	struct space *space = thread_space(thread);

	thread->is_new = false;
	if (thread->birthplace)
		thread_set_after_syscall(thread, thread->birthplace);
	signal_shadow_note_mask(thread);
	if (thread->origin == ORIGIN_CLONE && thread->tid == thread->process->pid)
		signal_shadow_repair_inherited(thread);
	find_home_once(thread, NULL);
	if (thread->origin == ORIGIN_ATTACH && buffers_register_is_taken(thread))
		space->has_buffer_user = true;
	if (space->has_stale_memory)
		arenas_unmap(thread);
	if (space->agent && !space_is_released(space) && !space->jump_refusal && !install_buffer(thread) &&
	    thread_is_alive(thread))
		promote_never(space, thread->process->pid, SPACE_NO_MEMORY);

	if (space->has_stale_mappings)
		mappings_refresh(thread);
	buffers_note_thread_pointer(thread);
	if (thread->origin == ORIGIN_ATTACH && space_is_released(space) && !space->mappings->len)
		space->arch = arch_of_thread(thread->tid, thread_auxv(thread)->word_size) ?: space->arch;
	if (space->life == SPACE_SEIZED && thread->stop.kind != STOP_EXEC && !thread->process->muted)
		lifecycle_take_over(thread);

	/* A child is born in its parent's call, which it has inherited. */
	if (thread_is_in_syscall(thread))
		syscall_report_exit(thread, 0);
}

/* The child's memory is a copy from some moment during the syscall, and other threads' stops may have come
 * since. */
static bool has_same_code(const struct thread *parent)
{
	const struct space *space = thread_space(parent);

	return thread_is_in_syscall(parent) && parent->syscall.code_changes == space->code_changes &&
	       space->life == SPACE_TRACED && !(space->agent && space->jump_refusal);
}

static struct space *fork_space(const struct thread *parent, pid_t child)
{
	struct space *original = thread_space(parent);
	struct space *space = task_table_fork_space(original, child);
	bool is_followed = !space_is_ending(original) && !parent->process->muted &&
			   parent->session->options->follow_children;

	original->recalls = is_followed;
	warm_up_cancel(original);
	if (is_followed)
		runtime_calls_fork(space, original);
	if (is_followed && has_same_code(parent)) {
		sharing_inherit(space, original);
		return space;
	}
	text_copy(&space->text, &original->text);
	if (!is_followed) {
		space_set_life(space, SPACE_RELEASED);
		semaphores_lower(space);
		overrides_clear(space);
	} else {
		probes_copy(space, original);
		space->has_stale_mappings = original->threads.length > 1;
		if (original->life == SPACE_ARMING)
			space_set_life(space, SPACE_ARMING);
	}
	text_flush(&space->text);
	return space;
}

static void announce(const struct thread *thread, enum event_kind kind, pid_t child)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, kind);

	event.child = child;
	thread_emit(thread, &event);
}

/*
 * A vfork's parent has yet to wait for its child, and one in another namespace knows the child by another id.
 * Any other call is as good as over, and its outputs are read before a quick child can clear them.
 */
static void end_clone_early(struct thread *thread, uint64_t flags, pid_t child)
{
	if (syscall_may_end_early(thread) && !(flags & CLONE_VFORK) && !thread->syscall.lends_stack &&
	    (!thread->syscall.callee || proc_shares_our_namespace(thread->tid, "ns/pid")))
		syscall_report_exit(thread, child);
}

void lifecycle_clone(struct thread *thread)
{
	struct session *session = thread->session;
	bool was_in_agent = slow_path_adopt_clone(thread) || thread->syscall.routine;
	struct clone_request request = effects_read_clone(thread);
	pid_t tid = tracee_event_tid(thread->tid);
	struct process *process = thread->process;

	if (!tid)
		return;
	thread->syscall.may_fork = false;
	if (request.flags & CLONE_SIGHAND)
		handlers_forget(thread);
	announce(thread, request.flags & CLONE_THREAD ? EVENT_THREAD : EVENT_FORK, tid);

	/* An attach may have found the thread before its maker could tell us, or it may be gone already. */
	if (thread_find(session, tid) || !wait_queue_will_come(tid))
		return;
	if (!(request.flags & CLONE_THREAD)) {
		process = task_table_add_process(
			session, tid, request.flags & CLONE_VM ? process->space : fork_space(thread, tid),
			process);
		signal_shadow_note_clone(process, thread->process, request.flags);
		thread->undo->fork_streak =
			undo_has_just_forked(thread->undo) ? thread->undo->fork_streak + 1 : 1;
		thread->undo->forked_us = g_get_monotonic_time();
	}

	struct thread *child = task_table_add_thread(session, process, tid);

	child->undo->is_in_clone = true;
	thread->undo->is_in_clone = false;
	child->birthplace = was_in_agent ? thread_pc(thread) : 0;
	child->buffer_register = thread->buffer_register;
	child->skips_exit_stop = thread->skips_exit_stop;
	child->hardware_shadow_stack = thread->hardware_shadow_stack;
	memcpy(child->name, thread->name, sizeof child->name);
	descriptors_note_clone(thread, child, request.flags);
	child->blocked = thread->blocked;
	child->has_other_mask = thread->pace.streak && thread_is_in_syscall(thread);
	child->alternate_stack = request.has_stack ? (struct range){ 0 } : thread->alternate_stack;
	child->shadow_stack.home_range = request.stack;
	if (!request.has_stack) {
		shadow_stack_inherit(&child->shadow_stack, &thread->shadow_stack);
		child->syscall = thread->syscall;
		if (thread_is_in_syscall(thread))
			thread_set_syscall_phase(child, SYSCALL_ACTIVE);
		thread->syscall.lends_stack = request.flags & CLONE_VM;
		agent_note_stack(process->space, child->shadow_stack.active);
	}
	end_clone_early(thread, request.flags, tid);
	billing_note_birth(child);
	wait_queue_adopt(child);
}

static char *program_name(const struct thread *thread)
{
	return proc_read_link(thread->tid, "exe") ?: g_strdup("the program");
}

static void warn_of_lost_privilege(struct thread *thread)
{
	g_autofree char *link = g_strdup_printf("/proc/%d/exe", thread->tid), *name = NULL;
	struct proc_status status;
	struct stat file;

	if (stat(link, &file) == 0 && (file.st_mode & S_ISUID) && proc_status(thread->tid, &status) &&
	    status.uid != file.st_uid)
		session_warn(thread->session,
			     "%s is setuid, but runs without that privilege; trace it as root, with -u",
			     name = program_name(thread));
}

/* A debugger or a sanitizer's leak check must be made way for, so its call of ptrace has to be seen. */
static bool may_use_ptrace(const struct space *space)
{
	static const char *const signs[] = { "ptrace", "__asan_init", "__hwasan_init", "__lsan_init", NULL };
	size_t count = 0;
	const struct import *imports = space->program ? module_imports(space->program->module, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		if (imports[i].name && g_strv_contains(signs, imports[i].name))
			return true;
	}
	for (const char *const *sign = signs; space->program && *sign; sign++) {
		if (module_lookup(space->program->module, *sign))
			return true;
	}
	return false;
}

/* Reads the program that a process is running, or lets it go if that cannot be traced. areas may be NULL. */
static void load_program(struct thread *thread, GArray *areas, bool has_default_actions)
{
	struct session *session = thread->session;
	struct space *space = thread_space(thread);
	const struct arch *arch = arch_of_thread(thread->tid, thread_auxv(thread)->word_size);
	g_autofree char *path = !arch || space->memory.fd < 0 ? program_name(thread) : NULL;
	bool may_run_free = session->options->only_processes || sampling_needs_no_stops(session);

	space->arch = arch ?: arch_native();
	if (space_is_released(space))
		return;
	if (!arch) {
		if (thread_auxv(thread)->word_size && thread_is_alive(thread))
			session_warn(session,
				     "%s is of a 32-bit ABI that is not supported, so it runs untraced",
				     path);
		detach_space(space);
		return;
	}
	if (space->memory.fd < 0)
		session_warn(session, "cannot read the memory of %s, so only its syscalls are traced; %s",
			     path,
			     g_file_test("/proc/self", G_FILE_TEST_EXISTS) ? "run as root" : "mount /proc");
	identity_report_directory(thread);
	if (may_run_free) {
		mappings_read(thread, areas);
		space->runs_free = !may_use_ptrace(space);
	}
	if (!thread_runs_free(thread) && !has_default_actions)
		signal_shadow_learn(thread);
	if (!may_run_free)
		mappings_read(thread, areas);
	if (thread->origin != ORIGIN_ATTACH)
		warn_of_lost_privilege(thread);
}

void lifecycle_take_over(struct thread *thread)
{
	struct space *space = thread_space(thread);

	space_set_life(space, SPACE_ARMING);
	load_program(thread, NULL, false);
	if (!space_is_loader(space, thread_pc(thread)))
		binding_note_start(space);
	arming_advance(space, placement_count_entries(space) <= ARMING_AT_ONCE_MAX ? UINT_MAX : 0);
}

/* Whether some other thread has made the process, or may have, and has yet to tell us. */
static bool is_spoken_for(const struct thread *dead, pid_t pid, pid_t parent)
{
	g_autoptr(GList) threads = g_hash_table_get_values(dead->session->threads);

	for (GList *link = threads; link; link = link->next) {
		const struct thread *thread = link->data;
		const struct syscall_call *call = &thread->syscall;

		if (thread != dead && thread_is_forking(thread) &&
		    (call->has_forked ? call->child == pid : thread->process->pid == parent))
			return true;
	}
	return false;
}

static void adopt(struct thread *thread, pid_t pid)
{
	struct session *session = thread->session;

	if (!pid || thread_find(session, pid) || !wait_queue_will_come(pid))
		return;
	struct thread *orphan = task_table_add_thread(
		session, task_table_add_process(session, pid, fork_space(thread, pid), thread->process), pid);

	orphan->buffer_register = thread->buffer_register;
	wait_queue_adopt(orphan);
}

/*
 * A thread that is killed as it forks leaves a child that has our probes and is waiting for us. Its exit stop
 * has said which, unless a second SIGKILL cut that short.
 */
static void adopt_orphans(struct thread *thread)
{
	if (!thread_is_forking(thread))
		return;
	if (thread->syscall.has_forked) {
		adopt(thread, thread->syscall.child);
		return;
	}
	g_autoptr(GArray) pids = proc_tracees();

	for (unsigned i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		struct proc_status status;

		if (proc_status(pid, &status) && status.state != 'Z' &&
		    !is_spoken_for(thread, pid, status.parent))
			adopt(thread, pid);
	}
}

/* A muted process is followed only for the sake of one that shares its memory. */
static void leave_to_others(struct space *space, const struct thread *leaving)
{
	bool has_others = false;

	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread != leaving && !thread->process->muted)
			return;
		has_others |= thread != leaving;
	}
	if (has_others)
		detach_space(space);
}

/* An exec kills every other thread, and gives the survivor the leader's id. */
static struct thread *take_leadership(struct thread *leader)
{
	struct session *session = leader->session;
	struct thread *thread = thread_find(session, tracee_event_tid(leader->tid));
	pid_t pid = leader->tid;

	if (!thread || thread == leader)
		return leader;
	thread->stop = leader->stop;
	thread->state = THREAD_STOPPED;
	thread->stopped_ns = session_now(session);
	thread->resumed_ns = 0;
	billing_stop(thread, 0);
	adopt_orphans(leader);
	task_table_remove_thread(leader, NULL);
	thread_rename(thread, pid);
	return thread;
}

struct thread *lifecycle_exec(struct thread *thread)
{
	struct session *session = thread->session;

	thread = take_leadership(thread);
	bool is_launch = thread->origin == ORIGIN_LAUNCH,
	     detaches = session->options->detaches_at_exec && !is_launch;
	signal_mask_t ignored = signal_shadow_ignored(thread);
	bool has_default_actions = !ignored && signal_shadow_is_current(thread);

	slow_path_adopt_exec(thread);
	observer_note_exec(thread);
	if (!detaches)
		syscall_report_exit(thread, 0);

	struct space *old = task_table_ref_space(thread_space(thread)),
		     *space = task_table_add_space(session, thread->tid);

	if (space_is_ending(old) || thread->process->muted || detaches)
		space_set_life(space, SPACE_RELEASED);
	space->recalls = space->has_seen_start = true;
	task_table_renew_thread(thread, space);
	leave_to_others(old, thread);
	task_table_unref_space(old);
	thread->origin = ORIGIN_CLONE;

	g_autoptr(GArray) areas =
		session->scope->has_calls && !space_is_released(space) ? proc_mappings(thread->tid) : NULL;

	find_home_once(thread, areas);
	identity_report_exec(thread, is_launch);
	load_program(thread, areas, has_default_actions);
	signal_shadow_note_exec(thread, ignored);
	loading_begin(thread);
	return thread;
}

void lifecycle_death(struct thread *thread, int status)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_EXIT);

	failures_note_exit(thread, status);
	adopt_orphans(thread);
	leave_to_others(thread_space(thread), thread);
	event.status = status;
	event.depth = 0;
	identity_report_end(thread, &event);
	task_table_remove_thread(thread, &event);
}
