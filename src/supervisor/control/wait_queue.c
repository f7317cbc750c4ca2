#include "supervisor/control/wait_queue.h"

#include <errno.h>
#include <string.h>
#include <sys/wait.h>

#include "linux-gnu/pid_namespace.h"
#include "supervisor/agent/buffers.h"
#include "supervisor/control/failsafe.h"
#include "supervisor/control/passengers.h"
#include "supervisor/control/reaper.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/spin.h"
#include "supervisor/events/identity.h"
#include "supervisor/observers/observer.h"
#include "supervisor/timing/thread_clock.h"

enum { HALT_PATIENCE_NS = 100000000, HELD_PATIENCE_NS = 500000000 };

struct wait_queue {
	GArray *queue;
	unsigned next;
	GHashTable *early;	/* the wait status of each thread that is not known yet */
	GHashTable *passengers; /* their ids: see passengers.h */
};

struct wait_queue *wait_queue_new(void)
{
	struct wait_queue *wait_queue = g_new0(struct wait_queue, 1);

	wait_queue->queue = g_array_new(false, false, sizeof(struct wait_report));
	wait_queue->early = g_hash_table_new(NULL, NULL);
	wait_queue->passengers = g_hash_table_new(NULL, NULL);
	return wait_queue;
}

void wait_queue_free(struct wait_queue *wait_queue)
{
	g_array_unref(wait_queue->queue);
	g_hash_table_unref(wait_queue->early);
	g_hash_table_unref(wait_queue->passengers);
	g_free(wait_queue);
}

static void enqueue(struct session *session, pid_t tid, struct stop stop)
{
	struct wait_report report = { tid, stop };

	g_array_append_val(session->wait_queue->queue, report);
}

/*
 * A thread that has run into a trap just as it is interrupted reports the interruption first, standing in the
 * middle of an instruction with the signal still queued. Nothing can be done with it there, so it goes on to
 * report the signal. Returns whether it did.
 */
static bool report_fault_first(struct thread *thread)
{
	if (thread->stop.kind != STOP_INTERRUPT && thread->stop.kind != STOP_GROUP)
		return false;
	if (thread->is_new || !tracee_has_queued_fault(thread->tid))
		return false;
	thread->rejoins_stop |= thread->stop.kind == STOP_GROUP;
	resume_thread(thread, thread->resumed_as == RESUME_LISTEN ? RESUME_SYSCALL : thread->resumed_as, 0);
	return true;
}

/* A thread that is killed as it forks never tells us of its child, but it still has the call's result. */
static void note_last_fork(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;

	if (!thread_is_forking(thread))
		return;
	thread->registers_fetched = false;
	pid_t result = thread_pc(thread) == call->routine
			       ? -1
			       : (pid_t)thread_get(thread, thread_arch(thread)->registers.result);

	call->has_forked = result != 0;
	call->child = result > 0 ? pid_namespace_translate(thread->tid, result) : 0;
}

void wait_queue_add_passenger(struct session *session, pid_t tid)
{
	void *status;

	g_hash_table_add(session->wait_queue->passengers, GINT_TO_POINTER(tid));
	if (g_hash_table_steal_extended(session->wait_queue->early, GINT_TO_POINTER(tid), NULL, &status))
		passengers_resume(tid, stop_classify(GPOINTER_TO_INT(status)));
}

void wait_queue_resume_early(struct session *session)
{
	GHashTableIter early;
	void *tid, *status;

	g_hash_table_iter_init(&early, session->wait_queue->early);
	while (g_hash_table_iter_next(&early, &tid, &status))
		passengers_resume(GPOINTER_TO_INT(tid), stop_classify(GPOINTER_TO_INT(status)));
}

/* Returns whether tid is a passenger's. */
static bool serve_passenger(struct session *session, pid_t tid, struct stop stop)
{
	GHashTable *passengers = session->wait_queue->passengers;

	if (!g_hash_table_contains(passengers, GINT_TO_POINTER(tid)))
		return false;

	pid_t other = stop.kind == STOP_CLONE || stop.kind == STOP_EXEC ? tracee_event_tid(tid) : 0;

	if (stop.kind == STOP_CLONE && other)
		wait_queue_add_passenger(session, other);
	else if (stop.kind == STOP_DEAD || (other && other != tid))
		g_hash_table_remove(passengers, GINT_TO_POINTER(other ?: tid));
	passengers_resume(tid, stop);
	return true;
}

/* A seccomp stop serves as the entry's, unless we have had that. Returns whether it does. */
static bool is_new_entry(struct thread *thread)
{
	if (!passengers_refuse_foreign(thread->tid) && thread->resumed_as == RESUME_RUN)
		return true;
	tracee_resume(thread->tid, thread->resumed_as, 0);
	return false;
}

/* Notes a status. Returns whether it needs handling. */
static bool receive(struct session *session, pid_t tid, struct stop stop)
{
	struct thread *thread = thread_find(session, tid);

	if (!thread && session->is_filtered && serve_passenger(session, tid, stop))
		return stop.kind == STOP_DEAD && tid == session->launched;
	/* An exec gives its thread the id of the leader, which we do not know if that was a zombie. */
	if (!thread && stop.kind == STOP_EXEC && (thread = thread_find(session, tracee_event_tid(tid))))
		thread_rename(thread, tid);

	/* A thread that ends before we know it is not worth knowing, and its id may be reused. */
	if (!thread && (stop.kind == STOP_EXITING || stop.kind == STOP_DEAD))
		g_hash_table_remove(session->wait_queue->early, GINT_TO_POINTER(tid));
	observer_note_stop(thread);

	/* A leader's death is held back until its other threads have died, so no thread may linger here. */
	if (stop.kind == STOP_EXITING) {
		if (thread) {
			note_last_fork(thread);
			observer_note_exit(thread);
			identity_note_end(thread);
			thread->state = THREAD_EXITING;
		}
		tracee_resume(tid, RESUME_RUN, 0);
		reaper_expect(session->reaper, tid);
		return false;
	}
	if (!thread) {
		if (stop.kind == STOP_DEAD)
			return tid == session->launched;
		g_hash_table_insert(session->wait_queue->early, GINT_TO_POINTER(tid),
				    GINT_TO_POINTER(stop.status));
		return false;
	}
	thread->stop = stop;
	thread->state = stop.kind == STOP_DEAD ? THREAD_EXITING : THREAD_STOPPED;
	thread->registers_fetched = false;
	thread->registers_changed = 0;
	if (report_fault_first(thread))
		return false;
	if (thread->resumed_ns || thread->is_new || stop.kind == STOP_DEAD) {
		thread->stopped_ns = session_now(session);
		thread->stopped_ticks = arch_native()->agent ? arch_native()->agent->ticks() : 0;
		thread->bill.doubt_ticks = MIN(thread->bill.doubt_ticks, thread->stopped_ticks);
		thread->resumed_ns = 0;
	}
	thread_clock_note_stop(thread);
	failsafe_secure_stop(thread);
	return true;
}

static void count_stop(struct session *session, pid_t tid, struct stop stop, bool is_awaited)
{
	static const struct {
		const char *name;
		enum stop_cause cause;
	} kinds[] = {
		[STOP_DEAD] = { "death", CAUSE_LIFECYCLE },
		[STOP_SIGNAL] = { "signal", CAUSE_SIGNAL },
		[STOP_SYSCALL] = { "syscall", CAUSE_SYSCALL },
		[STOP_SECCOMP] = { "seccomp", CAUSE_SYSCALL },
		[STOP_CLONE] = { "clone", CAUSE_LIFECYCLE },
		[STOP_EXEC] = { "exec", CAUSE_LIFECYCLE },
		[STOP_EXITING] = { "exit", CAUSE_LIFECYCLE },
		[STOP_GROUP] = { "job control", CAUSE_SIGNAL },
		[STOP_INTERRUPT] = { "interruption", CAUSE_INTERRUPTION },
	};
	enum stop_cause cause = is_awaited ? CAUSE_BORROWING : kinds[stop.kind].cause;
	struct thread *thread = thread_find(session, tid);

	session->statistics.stops[cause] += stop.kind != STOP_DEAD;
	if (thread)
		thread->cause = cause;
	DEBUG_LOG(session, tid, "stop: %s%s%s", kinds[stop.kind].name, stop.signal ? " SIG" : "",
		  stop.signal ? sigabbrev_np(stop.signal) ?: "RT" : "");
}

/* Takes one status. Returns its thread, 0 if none is ready, or -1 if none ever will be. */
static pid_t take(struct session *session, int flags, const struct thread *awaited)
{
	int status;
	pid_t tid = flags & WNOHANG ? reaper_poll(session, &status) : reaper_wait(session, &status);

	if (tid <= 0)
		return tid;
	struct stop stop = stop_classify(status);
	bool is_awaited = awaited && awaited->tid == tid && stop.kind != STOP_DEAD && stop.kind != STOP_EXEC;

	count_stop(session, tid, stop, is_awaited);
	if (stop.kind == STOP_SECCOMP && thread_find(session, tid)) {
		if (!is_new_entry(thread_find(session, tid)))
			return tid;
		stop.kind = STOP_SYSCALL;
	}
	if (receive(session, tid, stop) && !is_awaited)
		enqueue(session, tid, stop);
	return tid;
}

static bool are_queued(const struct session *session)
{
	return session->wait_queue->next < session->wait_queue->queue->len;
}

bool wait_queue_collect(struct session *session)
{
	/* A lone thread that has stopped leaves nobody to starve. */
	while (take(session, WNOHANG, NULL) > 0 &&
	       (g_hash_table_size(session->threads) > 1 || !are_queued(session)))
		continue;
	return are_queued(session);
}

bool wait_queue_are_due(struct session *session)
{
	/*
	 * A lone thread's next stop will raise SIGCHLD, and so end a sleep. Another's may have been passed
	 * over.
	 */
	return g_hash_table_size(session->threads) > 1 ? wait_queue_collect(session) : are_queued(session);
}

bool wait_queue_next(struct session *session, struct wait_report *report)
{
	struct wait_queue *wait_queue = session->wait_queue;

	if (wait_queue->next == wait_queue->queue->len)
		return false;
	*report = g_array_index(wait_queue->queue, struct wait_report, wait_queue->next++);
	if (wait_queue->next == wait_queue->queue->len)
		wait_queue->next = wait_queue->queue->len = 0;
	return true;
}

void wait_queue_requeue(struct thread *thread)
{
	enqueue(thread->session, thread->tid, thread->stop);
}

void wait_queue_forget(struct session *session, pid_t tid)
{
	struct wait_queue *wait_queue = session->wait_queue;

	for (unsigned i = wait_queue->queue->len; i-- > wait_queue->next;) {
		if (g_array_index(wait_queue->queue, struct wait_report, i).tid == tid)
			g_array_remove_index(wait_queue->queue, i);
	}
}

bool wait_queue_has_tracees(void)
{
	siginfo_t info;

	return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

/* Looks at the next report of tid, and leaves it. si_pid is 0 if there is none yet. */
static bool peek(pid_t tid, siginfo_t *info)
{
	return waitid(P_PID, tid, info, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0;
}

bool wait_queue_will_come(pid_t tid)
{
	return peek(tid, &(siginfo_t){ 0 });
}

bool wait_queue_may_stop(pid_t tid)
{
	siginfo_t info = { 0 };

	return peek(tid, &info) && (!info.si_pid || info.si_code == CLD_TRAPPED);
}

void wait_queue_adopt(struct thread *thread)
{
	struct session *session = thread->session;
	void *status;

	reaper_expect_now(session, thread->tid);
	if (!g_hash_table_steal_extended(session->wait_queue->early, GINT_TO_POINTER(thread->tid), NULL,
					 &status))
		return;
	struct stop stop = stop_classify(GPOINTER_TO_INT(status));

	if (receive(session, thread->tid, stop))
		enqueue(session, thread->tid, stop);
}

static void spin_for(struct thread *thread, const struct thread *awaited)
{
	struct session *session = thread->session;
	uint64_t start = session_now(session), polled = start;

	if (thread->state != THREAD_RUNNING || !spin_renew(session))
		return;
	for (uint64_t now = start; thread->state == THREAD_RUNNING && spin_goes_on(session, now - start, now);
	     now = session_now(session)) {
		if (now - polled >= SPIN_GAP_NS) {
			take(session, WNOHANG, awaited);
			polled = session_now(session);
		}
	}
}

bool wait_queue_await(struct thread *thread)
{
	spin_for(thread, thread);
	while (thread->state == THREAD_RUNNING && take(thread->session, 0, thread) > 0)
		continue;

	/* An exec by another thread killed this one, and took its id. */
	if (thread->stop.kind == STOP_EXEC)
		thread->state = THREAD_EXITING;
	return thread->state == THREAD_STOPPED;
}

/* One that has let go of its memory is exiting, and may take long to free that. */
static bool is_runnable(const struct thread *thread)
{
	struct proc_status status;

	return proc_status(thread->tid, &status) &&
	       (status.state == 't' || (status.state == 'R' && !status.has_no_memory));
}

/* Returns false if the thread is still running, or with is_patient asleep, after patience_ns. */
static bool await_briefly(struct thread *thread, const struct thread *awaited, uint64_t patience_ns,
			  bool is_patient)
{
	struct session *session = thread->session;
	uint64_t deadline = session_now(session) + patience_ns, now;

	spin_for(thread, awaited);
	for (pid_t tid; thread->state == THREAD_RUNNING && (tid = take(session, WNOHANG, awaited)) >= 0;) {
		if (tid)
			continue;
		if ((now = session_now(session)) < deadline)
			reaper_sleep(session, deadline - now);
		else if (is_patient && is_runnable(thread))
			deadline = now + patience_ns;
		else
			return false;
	}
	return true;
}

void wait_queue_await_briefly(struct thread *thread)
{
	await_briefly(thread, NULL, HALT_PATIENCE_NS, true);
}

bool wait_queue_hasten(struct thread *thread, uint64_t patience_ns, bool is_patient)
{
	return !await_briefly(thread, thread, patience_ns, is_patient) && tracee_interrupt(thread->tid);
}

void wait_queue_halt(struct session *session, struct space *space)
{
	uint64_t patience_ns = HALT_PATIENCE_NS;

	if (space->is_held_asleep)
		return;
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->state != THREAD_RUNNING || thread->is_asking)
			continue;
		thread->was_halted = !buffers_hold_in_kernel(thread) && tracee_interrupt(thread->tid);
		if (!thread->was_halted)
			thread->state = THREAD_IN_KERNEL;
	}
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		/* A page fault may never end. The thread will stop before it runs more code, so it counts as
		 * halted. */
		if (!thread->is_asking && !await_briefly(thread, NULL, patience_ns, true)) {
			thread->state = THREAD_IN_KERNEL;
			patience_ns = HALT_PATIENCE_NS / 100;
		}
	}
}

static bool is_in_syscall(const struct thread *thread)
{
	if (thread->state == THREAD_STOPPED || thread->is_new || thread->was_halted ||
	    thread->resumed_as == RESUME_LISTEN || thread_is_forking(thread))
		return false;
	return thread_is_in_syscall(thread) || (thread->ring && thread->ring->buffer->in_kernel);
}

bool wait_queue_hold_asleep(struct space *space)
{
	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread->state != THREAD_EXITING && !is_in_syscall(thread))
			return false;
	}
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->state != THREAD_RUNNING)
			continue;
		if (!buffers_hold_in_kernel(thread))
			return false;
		thread->state = THREAD_IN_KERNEL;
	}
	return true;
}

static bool may_be_past_gate(const struct thread_buffer *buffer)
{
	return !__atomic_load_n(&buffer->in_kernel, __ATOMIC_SEQ_CST) &&
	       !__atomic_load_n(&buffer->is_at_gate, __ATOMIC_SEQ_CST);
}

void wait_queue_await_held(struct session *session, const struct space *space, int signal)
{
	uint64_t deadline = session_now(session) + HELD_PATIENCE_NS;

	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;
		const struct thread_buffer *buffer = thread->ring ? thread->ring->buffer : NULL;

		if (!buffer || !buffer->hold || !(buffer->blocked & signal_bit(signal)))
			continue;
		while (thread->state == THREAD_IN_KERNEL && may_be_past_gate(buffer) &&
		       session_now(session) < deadline && is_runnable(thread)) {
			if (take(session, WNOHANG, NULL) <= 0)
				reaper_sleep(session, HALT_PATIENCE_NS / 100);
		}
	}
}
