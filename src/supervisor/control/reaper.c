#include "supervisor/control/reaper.h"

#include <errno.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "supervisor/events/identity.h"

enum { CROWD = 192, RECENT = 16, SWEEP_SHARE = 2, NS_PER_S = 1000000000 };

struct reaper {
	pid_t recent[RECENT];
	unsigned recent_count;
	GArray *candidates; /* the ids that are yet to be asked for */
	bool owes_sweep;    /* a stop may have gone unnamed */
	bool is_sweeping;
	uint64_t sweep_ns, next_sweep_ns; /* what the sweep has taken so far, and when the next may start */
};

struct reaper *reaper_new(void)
{
	struct reaper *reaper = g_new0(struct reaper, 1);

	reaper->candidates = g_array_new(false, false, sizeof(pid_t));
	return reaper;
}

void reaper_expect(struct reaper *reaper, pid_t tid)
{
	reaper->recent[reaper->recent_count++ % RECENT] = tid;
}

static bool is_crowded(const struct session *session)
{
	return g_hash_table_size(session->threads) > CROWD;
}

void reaper_expect_now(struct session *session, pid_t tid)
{
	reaper_expect(session->reaper, tid);
	if (is_crowded(session))
		g_array_append_val(session->reaper->candidates, tid);
}

/* Returns whether a SIGCHLD has come. */
static bool take_signal(struct session *session, uint64_t timeout_ns)
{
	struct timespec timeout = { (time_t)(timeout_ns / NS_PER_S), (long)(timeout_ns % NS_PER_S) };
	struct reaper *reaper = session->reaper;
	siginfo_t info;
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	if (sigtimedwait(&child, &info, &timeout) < 0)
		return false;
	if (is_crowded(session)) {
		g_array_append_vals(reaper->candidates, reaper->recent, MIN(reaper->recent_count, RECENT));
		g_array_append_val(reaper->candidates, info.si_pid);
		reaper->owes_sweep = true;
	}
	return true;
}

/* /proc knows a dead thread until its status is taken, so that is first looked at. */
static pid_t ask(struct session *session, pid_t tid, int *status, int flags)
{
	siginfo_t info = { 0 };

	if (session->options->ignores_identities)
		return TEMP_FAILURE_RETRY(waitpid(tid, status, __WALL | flags));
	if (TEMP_FAILURE_RETRY(waitid(tid > 0 ? P_PID : P_ALL, MAX(tid, 0), &info,
				      WEXITED | WNOWAIT | __WALL | flags)) < 0)
		return -1;
	if (!info.si_pid)
		return 0;

	struct thread *thread = thread_find(session, info.si_pid);

	if (thread && thread->skips_exit_stop && info.si_code != CLD_TRAPPED)
		identity_note_end(thread);

	/* A thread that has just been killed has no status for a while. */
	return waitpid(info.si_pid, status, __WALL | WNOHANG) > 0 ? info.si_pid
								  : ask(session, tid, status, flags);
}

static pid_t ask_candidates(struct session *session, int *status)
{
	GArray *candidates = session->reaper->candidates;

	while (candidates->len) {
		pid_t tid = g_array_index(candidates, pid_t, --candidates->len);

		if (tid > 0 && ask(session, tid, status, WNOHANG) > 0)
			return tid;
	}
	return 0;
}

static void add_candidate(void *tid, void *unused, void *candidates)
{
	g_array_append_vals(candidates, &(pid_t){ GPOINTER_TO_INT(tid) }, 1);
}

/* Ends with a question that also finds the threads that we do not know. */
static pid_t sweep(struct session *session, int *status)
{
	struct reaper *reaper = session->reaper;
	uint64_t start_ns = session_now(session);

	if (!reaper->is_sweeping) {
		reaper->is_sweeping = true;
		reaper->owes_sweep = false;
		reaper->sweep_ns = 0;
		g_hash_table_foreach(session->threads, add_candidate, reaper->candidates);
	}

	pid_t tid = ask_candidates(session, status) ?: ask(session, -1, status, WNOHANG);
	uint64_t end_ns = session_now(session);

	reaper->is_sweeping = tid > 0;
	reaper->sweep_ns += end_ns - start_ns;
	reaper->next_sweep_ns = end_ns + SWEEP_SHARE * reaper->sweep_ns;
	return tid;
}

pid_t reaper_poll(struct session *session, int *status)
{
	struct reaper *reaper = session->reaper;

	if (!is_crowded(session)) {
		reaper->owes_sweep = true;
		return ask(session, -1, status, WNOHANG);
	}
	if (reaper->is_sweeping)
		return sweep(session, status);

	pid_t tid = ask_candidates(session, status);

	if (!tid && take_signal(session, 0))
		tid = ask_candidates(session, status);
	if (!tid && reaper->owes_sweep && session_now(session) >= reaper->next_sweep_ns)
		tid = sweep(session, status);
	return tid;
}

void reaper_sleep(struct session *session, uint64_t timeout_ns)
{
	const struct reaper *reaper = session->reaper;
	uint64_t now = is_crowded(session) ? session_now(session) : 0;

	if (now && (reaper->candidates->len || reaper->is_sweeping))
		return;
	if (now && reaper->owes_sweep)
		timeout_ns = MIN(timeout_ns, MAX(reaper->next_sweep_ns, now) - now);
	take_signal(session, timeout_ns);
}

pid_t reaper_wait(struct session *session, int *status)
{
	pid_t tid;

	if (!is_crowded(session))
		return ask(session, -1, status, 0);
	while (!(tid = reaper_poll(session, status)))
		reaper_sleep(session, NS_PER_S);
	return tid;
}
