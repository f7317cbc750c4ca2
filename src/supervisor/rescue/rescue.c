/*
 * The crash may have come between any two requests, so the kernel is asked where each thread is stopped. What
 * we had decided for the thread is in its cached registers and in its saved contexts. The front process has
 * neither.
 */
#include "supervisor/rescue/rescue.h"

#include "linux-gnu/own_signals.h"
#include "supervisor/agent/agent.h"
#include "supervisor/control/passengers.h"
#include "supervisor/control/remote_syscall.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/hits/slow_path.h"
#include "supervisor/objects/probe.h"
#include "supervisor/objects/restore.h"
#include "supervisor/observers/observer.h"
#include "supervisor/stops/syscall_stop.h"

enum {
	PATIENCE_US = 5000000,
	STEP_PATIENCE_US = 20000,
	POLL_MS = 1,
	STEPS_MAX = 20000,
	STEPPED_SYSCALLS_MAX = 10
};

#define FOR_EACH_THREAD(thread, session, iterator)                                                           \
	for (g_hash_table_iter_init(&(iterator), (session)->threads);                                        \
	     g_hash_table_iter_next(&(iterator), NULL, (void **)&(thread));)

static bool is_stopped(pid_t tid)
{
	signal_mask_t mask;

	return tracee_get_blocked(tid, &mask);
}

static bool await_stop(pid_t tid, int64_t deadline_us)
{
	while (!is_stopped(tid)) {
		if (!wait_queue_may_stop(tid) || g_get_monotonic_time() > deadline_us)
			return false;
		own_signals_take(signal_bit(SIGCHLD), POLL_MS, &(siginfo_t){ 0 });
	}
	return true;
}

static int64_t new_deadline(void)
{
	return g_get_monotonic_time() + PATIENCE_US;
}

/* From here on, a thread that counts as exiting is one that we are done with. */
static void interrupt(struct thread *thread)
{
	if (thread->state != THREAD_STOPPED) {
		thread->registers_fetched = false;
		thread->registers_changed = 0;
	}
	if (!is_stopped(thread->tid) && !tracee_interrupt(thread->tid))
		thread->state = THREAD_EXITING;
}

/* A thread that is too new to be in the log has no buffer, and does not inherit the dispatch of syscalls. */
static struct undo_thread logged_state(const struct thread *thread)
{
	UNDO_FOR_EACH (undo_thread, logged, thread_space(thread)->undo, UNDO_THREAD) {
		if (logged->tid == thread->tid)
			return *logged;
	}
	return (struct undo_thread){ 0 };
}

/* The value is ours if it points into our memory, or if it is a lent thread pointer, whose complement does.
 */
static void find_buffer_register(struct thread *thread)
{
	const struct undo_space *undo = thread_space(thread)->undo;
	const struct arch *arch = thread_arch(thread);
	address_t value = arch->agent ? thread_get(thread, arch->registers.buffer) : 0;

	thread->buffer_register = restore_is_ours(undo, value) || restore_is_ours(undo, ~value) ? value : 0;
}

/* A child that we had yet to hear of has a copy of its parent's probes. */
static void release_child(struct thread *parent)
{
	struct thread child = { .session = parent->session,
				.process = parent->process,
				.tid = tracee_event_tid(parent->tid),
				.state = THREAD_STOPPED };
	const struct undo_space *undo = thread_space(parent)->undo;
	address_t birthplace = restore_way_out(undo, &thread_space(parent)->memory,
					       logged_state(parent).buffer, thread_pc(parent))
				       ?: thread_pc(parent);
	struct memory memory;

	if (!child.tid || thread_find(child.session, child.tid) || !await_stop(child.tid, new_deadline()))
		return;
	memory_open(&memory, child.tid);
	restore_code(undo, &memory);
	restore_stale_copy(undo, &memory);
	memory_close(&memory);
	if (restore_is_ours(undo, thread_pc(&child)))
		thread_set_after_syscall(&child, birthplace);
	find_buffer_register(&child);
	resume_thread(&child, RESUME_DETACH, 0);
}

/* Whether the thread owes the signal to us, or will raise it again when it repeats its instruction. */
static bool can_drop(const siginfo_t *info)
{
	if (info->si_code <= 0 || !(instruction_signals() & signal_bit(info->si_signo)))
		return false;
	return info->si_signo != SIGSYS || info->si_code == SI_USER_DISPATCH;
}

static bool is_our_trap(const struct space *space, address_t address)
{
	const struct isa *isa = space->arch->isa;

	return probe_find(space, address) ||
	       restore_is_trap(space->undo, (struct code){ address, isa->trap, isa->trap_size });
}

/* Takes the thread back from a trap or a dispatched syscall, to make the instruction again. */
static void rewind_instruction(struct thread *thread, const siginfo_t *info)
{
	const struct arch *arch = thread_arch(thread);
	address_t trap = thread_pc(thread) - arch->isa->trap_advance;

	if (info->si_signo == SIGSYS && thread_pc(thread) == (address_t)info->si_call_addr)
		thread_set_pc(thread, thread_pc(thread) - arch->isa->syscall_size);
	else if (info->si_signo == SIGTRAP && info->si_code == arch->trap_code && !thread->has_left_trap &&
		 is_our_trap(thread_space(thread), trap))
		thread_set_pc(thread, trap);
}

static enum stop_kind read_stop(pid_t tid, siginfo_t *info)
{
	return tracee_get_siginfo(tid, info) ? stop_of_siginfo(info).kind : STOP_EXITING;
}

/* A syscall may wait for a thread that we hold. Cut short, it is restarted by the next resume. */
static bool await_step(pid_t tid, int64_t patience_us)
{
	if (await_stop(tid, g_get_monotonic_time() + patience_us))
		return true;
	if (!tracee_interrupt(tid) || !await_stop(tid, new_deadline()))
		return false;
	return !tracee_has_queued_fault(tid) ||
	       (tracee_resume(tid, RESUME_STEP, 0) && await_stop(tid, new_deadline()));
}

/* The instruction may be an exit, after which the thread will never stop again. */
static bool step(struct thread *thread, int64_t patience_us)
{
	if (!resume_thread(thread, RESUME_STEP, 0) || !await_step(thread->tid, patience_us))
		return false;
	thread->state = THREAD_STOPPED;
	return read_stop(thread->tid, &(siginfo_t){ 0 }) != STOP_EXITING;
}

/* Returns whether the thread is still in our code, as it is if an instruction there keeps faulting or
 * waiting. */
static bool step_out(struct thread *thread)
{
	const struct space *space = thread_space(thread);
	address_t buffer = logged_state(thread).buffer;

	for (unsigned steps = 0, syscalls = 0; steps < STEPS_MAX; steps++) {
		address_t onward =
			slow_path_skip_hook(thread)
				?: restore_way_out(space->undo, &space->memory, buffer, thread_pc(thread));

		if (onward)
			thread_set_pc(thread, onward);
		if (!restore_is_ours(space->undo, thread_pc(thread)))
			return false;
		tracee_set_blocked(thread->tid, ~instruction_signals());
		if (syscalls == STEPPED_SYSCALLS_MAX || !step(thread, STEP_PATIENCE_US))
			break;
		syscalls += (int32_t)thread_get(thread, thread_arch(thread)->registers.syscall_pending) >= 0;
	}
	return true;
}

/* The call that makes the memfd may or may not have run, and so may the one that closes it. */
static void close_memfd(struct thread *thread, const struct saved_context *context)
{
	const struct arch *arch = thread_arch(thread);
	const struct register_layout *layout = &arch->registers;
	int64_t fd = context->memfd.fd >= 0 ? context->memfd.fd : (int64_t)thread_get(thread, layout->result);

	if (!proc_descriptor_is(thread->tid, fd, "/memfd:" REMOTE_MEMFD_NAME " (deleted)"))
		return;

	struct registers saved = *thread_registers(thread);

	thread_set_pc(thread, context->memfd.syscall);
	thread_set(thread, layout->syscall_pending, -1);
	thread_set(thread, layout->syscall_number, syscall_number(arch->syscalls, "close"));
	thread_set(thread, layout->syscall_arguments[0], fd);
	tracee_set_blocked(thread->tid, ~instruction_signals());
	if (step(thread, PATIENCE_US))
		thread_set_all(thread, &saved);
}

/* info has the signal that the thread is stopped for, or none. */
static void release(struct thread *thread, siginfo_t info)
{
	signal_mask_t blocked = 0, now = 0;

	if (logged_state(thread).has_dispatch)
		thread->dispatch = DISPATCH_OURS;
	tracee_get_blocked(thread->tid, &blocked);
	for (const struct saved_context *context = thread->context; context; context = context->outer) {
		if (context->memfd.syscall)
			close_memfd(thread, context);
	}
	contexts_abandon(thread, &info, &blocked);
	if (thread->has_other_mask)
		blocked = thread->blocked;
	if (thread->is_new && thread->birthplace)
		thread_set_after_syscall(thread, thread->birthplace);
	syscall_stop_abandon(thread);
	if (can_drop(&info)) {
		rewind_instruction(thread, &info);
		blocked |= (thread->ring ? thread->ring->buffer->blocked : thread->blocked) &
			   signal_bit(info.si_signo);
		info.si_signo = 0;
	}
	if (step_out(thread))
		thread->buffer_register = 0; /* so that it is left as it is */
	else
		find_buffer_register(thread);
	if (tracee_get_blocked(thread->tid, &now) && now != blocked)
		tracee_set_blocked(thread->tid, blocked);
	if (info.si_signo)
		tracee_set_siginfo(thread->tid, &info);
	resume_thread(thread, RESUME_DETACH, info.si_signo);
}

/*
 * Returns false if the thread cannot be let go from this stop. It then stops again before it runs any code.
 */
static bool handle_stop(struct thread *thread)
{
	struct syscall_stop call;
	siginfo_t info;
	enum stop_kind kind = read_stop(thread->tid, &info);

	thread->state = THREAD_STOPPED;
	if (kind == STOP_EXITING || kind == STOP_EXEC) {
		tracee_resume(thread->tid, RESUME_DETACH, 0);
		return true;
	}
	if (kind == STOP_CLONE)
		release_child(thread);

	/* A detach would interrupt the syscall, with nobody left to restart it. */
	bool is_entering = kind == STOP_SYSCALL && tracee_get_syscall(thread->tid, &call) && call.is_entry;

	if (is_entering ? tracee_interrupt(thread->tid) : tracee_has_queued_fault(thread->tid)) {
		resume_thread(thread, RESUME_SYSCALL, 0);
		return false;
	}
	release(thread, kind == STOP_SIGNAL ? info : (siginfo_t){ 0 });
	return true;
}

/* Each goes as soon as it can: a vfork's parent does not stop while its child does. */
static bool release_stopped(struct session *session)
{
	GHashTableIter threads;
	struct thread *thread;
	bool is_done = true;

	FOR_EACH_THREAD (thread, session, threads) {
		if (thread->state == THREAD_EXITING)
			continue;
		if (is_stopped(thread->tid) ? handle_stop(thread) : !wait_queue_may_stop(thread->tid))
			thread->state = THREAD_EXITING;
		else
			is_done = false;
	}
	return is_done;
}

/* A thread may have been sent to a stub that was to be written at its resume. */
static void restore_space(const struct space *space)
{
	staging_copy_out(&space->text.staged, &space->memory);
	restore_orphan_agent(space->undo, &space->memory);
	restore_code(space->undo, &space->memory);
}

void rescue_threads(struct session *session)
{
	int64_t deadline_us = new_deadline();
	GHashTableIter threads;
	struct thread *thread;

	session->is_rescuing = true;
	FOR_EACH_THREAD (thread, session, threads)
		interrupt(thread);
	FOR_EACH_THREAD (thread, session, threads) {
		if (thread->state == THREAD_RUNNING || thread->state == THREAD_STOPPED)
			await_stop(thread->tid, deadline_us);
	}
	FOR_EACH_THREAD (thread, session, threads) {
		if (!thread->link->prev)
			restore_space(thread_space(thread));
	}
	for (deadline_us = new_deadline(); !release_stopped(session) && g_get_monotonic_time() < deadline_us;)
		own_signals_take(signal_bit(SIGCHLD), POLL_MS, &(siginfo_t){ 0 });
}

void rescue(struct session *session)
{
	GHashTableIter threads;
	struct thread *thread;

	if (session->is_filtered) {
		passengers_take_all(session);
		wait_queue_resume_early(session);
		return;
	}
	FOR_EACH_THREAD (thread, session, threads) {
		if (!thread->link->prev)
			restore_semaphores(thread_space(thread)->undo, &thread_space(thread)->memory);
	}
	rescue_threads(session);
	undo_log_close(session->undo_log);
	observers_release(session);
}
