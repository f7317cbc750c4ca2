#include "supervisor/front/front.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "linux-gnu/own_signals.h"
#include "linux-gnu/proc.h"
#include "linux-gnu/process_name.h"
#include "supervisor/front/job.h"
#include "supervisor/options.h"

/* It holds none of "tracer", "strace" and "ltrace", so that a kill by those names misses the supervisor. */
#define SUPERVISOR_NAME "trace-supervisor"

enum {
	SAME_SIGNAL_US = 100000, /* see await_own_copy() */
	TERMINAL_POLL_MS = 100,
	TERMINAL_PATIENCE_US = 500000, /* the front process may be stopped */
};

/* Memory that both processes share. */
struct front {
	pid_t pid, supervisor;
	enum deafness deafness;
	const int *request_signals;
	signal_mask_t watched, endings;
	struct job job; /* its program is 0 if none is launched */
	bool may_hold_terminal, supervisor_has_ended, has_begun_hiding, is_hidden;
	char *(*rescue)(struct guardian *);
	struct guardian *guardian;
	unsigned endings_seen;
	bool ends_as_strace;
	int first_ending; /* the signal that ended the trace, or 0 */
	int last_straw;	  /* the signal at which the front process killed the supervisor, or 0 */
	bool walks_out;	  /* it leaves the supervisor to finish alone */

	_Atomic pid_t stuck_thread;
	_Atomic unsigned requests[REQUEST_COUNT]; /* that the supervisor has yet to take */
	_Atomic bool is_stopped, awaits_terminal, released, has_debug_stop;
	_Atomic bool has_let_go;	 /* of the launched program, while that lived */
	_Atomic bool supervisor_lingers; /* it has done all but to serve passengers */
	_Atomic int64_t delivered_us[NSIG];

	int status;
	_Atomic int error_code;
	char error[1024];
};

static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };

/* These too end an attach, which has no program to pass them to. It drops any other signal that would kill.
 */
static const int attach_endings[] = { SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGABRT,
				      SIGSEGV, SIGBUS,	SIGILL,	 SIGFPE,  SIGTRAP };

static void choose_signals(struct front *front, const struct supervisor_options *options)
{
	struct sigaction hangup;

	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		front->endings |= signal_bit(endings[i]);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
		front->endings &= ~signal_bit(SIGHUP);
	for (size_t i = 0; !options->command && i < G_N_ELEMENTS(attach_endings); i++)
		front->endings |= signal_bit(attach_endings[i]);
	front->watched = ~0ULL;
	if (!front->job.program)
		front->watched &= ~(signal_bit(SIGTSTP) | signal_bit(SIGTTIN) | signal_bit(SIGTTOU));
}

static void raise_soft_limit(int resource)
{
	struct rlimit limit;

	getrlimit(resource, &limit);
	setrlimit(resource, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

struct front *front_fork(const struct supervisor_options *options, pid_t program, bool *is_supervisor,
			 GError **error)
{
	struct front *front =
		mmap(NULL, sizeof *front, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t supervisor = -1;

	if (front != MAP_FAILED && (!program || job_start(&front->job, program))) {
		front->pid = getpid();
		front->deafness = options->deafness;
		front->ends_as_strace = options->ends_as_strace;
		front->request_signals = options->request_signals;
		front->may_hold_terminal = program && job_may_hold_terminal();
		choose_signals(front, options);
		supervisor = fork();
	}
	if (supervisor < 0) {
		fail(error, ERROR_FAILED, "cannot start the supervisor: %s; check ulimit", g_strerror(errno));
		return NULL;
	}
	*is_supervisor = supervisor == 0;
	if (*is_supervisor) { /* it keeps each module open and mapped */
		raise_soft_limit(RLIMIT_NOFILE);
		raise_soft_limit(RLIMIT_AS);
	} else {
		front->supervisor = supervisor;
	}
	return front;
}

static bool has_program(const struct front *front)
{
	return front->job.program && !front->job.has_ended;
}

static void end_trace(struct front *front, int signal)
{
	if (front->supervisor_has_ended)
		return;
	front->first_ending = front->first_ending ?: signal;
	/* Asked again, with nothing left but output that nobody is reading. */
	if (++front->endings_seen > 2 && front->released && !has_program(front)) {
		front->last_straw = signal;
		kill(front->supervisor, SIGKILL);
	} else if (front->stuck_thread && !front->released) {
		front->walks_out = true;
	} else {
		kill(front->supervisor, has_program(front) ? FRONT_SIGNAL_GRACE : SIGTERM);
		kill(front->supervisor, SIGCONT); /* the program stands still while the supervisor does */
	}
}

/*
 * A service manager ends a job by signalling its processes one by one. Returns whether the program gets such
 * a signal of its own at about the time that we did, and so needs none from us.
 */
static bool await_own_copy(const struct front *front, int signal)
{
	int64_t received_us = g_get_monotonic_time();

	while (front->delivered_us[signal] < received_us - SAME_SIGNAL_US) {
		if (front->released || g_get_monotonic_time() > received_us + SAME_SIGNAL_US)
			return false;
		g_usleep(SAME_SIGNAL_US / 50);
	}
	return true;
}

static bool is_from_tracer(const struct front *front, const siginfo_t *info)
{
	return info->si_code == SI_USER && info->si_pid &&
	       (info->si_pid == front->pid || info->si_pid == front->supervisor ||
		info->si_pid == front->job.witness.pid);
}

/* Returns whether the signal is one by which the user makes a request. */
static bool note_request(struct front *front, int signal)
{
	for (enum request request = 0; request < REQUEST_COUNT; request++) {
		if (front->request_signals[request] == signal) {
			front->requests[request]++;
			return true;
		}
	}
	return false;
}

static void react(struct front *front, const siginfo_t *info)
{
	struct job *job = &front->job;
	int signal = info->si_signo;

	if (signal == SIGCHLD && (info->si_code > 0 || info->si_pid == front->supervisor))
		return;
	enum addressee addressee = job->program ? job_find_addressee(job, info) : ADDRESSEE_GROUP;
	bool is_ending = (front->endings & signal_bit(signal)) &&
			 (addressee == ADDRESSEE_PROGRAM || addressee == ADDRESSEE_GROUP);

	if (is_from_tracer(front, info) || note_request(front, signal))
		return;
	if (is_ending && !front->deafness)
		end_trace(front, signal);
	if (is_ending && addressee == ADDRESSEE_PROGRAM && (front->deafness || await_own_copy(front, signal)))
		addressee = ADDRESSEE_NOBODY;
	if (job->program)
		job_pass_on(job, info, addressee);

	/* A stopped program would only queue the signal. */
	if (is_ending && !front->deafness && front->has_debug_stop && has_program(front))
		kill(job->program, SIGCONT);
}

/* Takes every signal that is pending, after waiting for the first for up to timeout_ms. */
static void take_signals(struct front *front, int timeout_ms)
{
	for (siginfo_t info; own_signals_take(front->watched, timeout_ms, &info); timeout_ms = 0)
		react(front, &info);
}

/* Follows the launched program's stops, its group and its end. Returns how long that can be left, or -1. */
static int follow_program(struct front *front)
{
	int stop_signal = has_program(front) ? job_collect(&front->job) : 0;

	if (stop_signal && !front->has_debug_stop && front->deafness != DEAF_TO_ENDINGS_AND_STOPS) {
		front->is_stopped = true;
		job_stop_like_program(&front->job, stop_signal);
		front->is_stopped = false;
		return 0;
	}
	bool is_awaited = front->awaits_terminal;
	bool has_own_group = front->may_hold_terminal && job_follow_program(&front->job);

	if (is_awaited)
		front->awaits_terminal = false;
	return has_own_group ? TERMINAL_POLL_MS : -1;
}

static int report_failure(const struct front *front, GError **error)
{
	fail(error, front->error_code, "%s", front->error);
	return W_EXITCODE(front->error_code, 0);
}

static int report_death(const struct front *front, int signal, GError **error)
{
	/* Without a word, which might block as the output did. */
	if (front->last_straw)
		return W_EXITCODE(0, front->last_straw);
	g_autofree char *number = g_strdup_printf("%d", signal), *outcome = front->rescue(front->guardian);
	bool is_limited = signal != SIGKILL && proc_is_limited(front->pid, RLIMIT_AS);

	fail(error, ERROR_FAILED, "the supervisor died of SIG%s%s; %s", sigabbrev_np(signal) ?: number,
	     is_limited ? ", perhaps for lack of memory under ulimit -v, which prlimit can set for the "
			  "program alone"
			: "",
	     outcome);
	return W_EXITCODE(ERROR_FAILED, 0);
}

static int await_end(struct front *front, GError **error)
{
	int status;

	for (int timeout_ms = 0; !front->supervisor_has_ended || has_program(front);) {
		take_signals(front, timeout_ms);
		timeout_ms = follow_program(front);
		if (front->job.has_ended && front->released) {
			take_signals(front, 0);
			witness_dismiss(&front->job.witness);
		}
		if (waitpid(front->supervisor, &status, WNOHANG) == front->supervisor) {
			/* After front_note_crash(), the signal is raised again once the program is gone. */
			if (WIFSIGNALED(status) && !(front->supervisor_lingers && front->error_code))
				return report_death(front, WTERMSIG(status), error);
			front->supervisor_has_ended = true;
		}
		front->supervisor_has_ended |= front->supervisor_lingers;
		if (front->stuck_thread && front->error_code)
			return report_failure(front, error);
		if (front->walks_out) {
			fail(error, ERROR_FAILED,
			     "thread %d is in an uninterruptible sleep; the detach and the trace are "
			     "finished in the background when it wakes",
			     front->stuck_thread);
			return W_EXITCODE(ERROR_FAILED, 0);
		}
	}
	take_signals(front, 0); /* the program's last act may have been to signal its parent */
	if (front->error_code)
		return report_failure(front, error);
	if (front->ends_as_strace && (front->has_let_go || !front->job.program))
		return W_EXITCODE(0, front->first_ending);
	return front->job.program ? front->job.status : front->status;
}

int front_wait(struct front *front, char *(*rescue)(struct guardian *), struct guardian *guardian,
	       GError **error)
{
	front->rescue = rescue;
	front->guardian = guardian;
	proc_close_inherited();
	own_signals_set_blocked(front->watched);

	int status = await_end(front, error);

	if (front->job.program)
		job_end(&front->job);
	return status;
}

void front_finish_hiding(struct front *front)
{
	if (!front->is_hidden)
		process_name_finish_hiding(SUPERVISOR_NAME);
	front->is_hidden = true;
}

/* One of these that was sent to the whole job, while we were still in it, would pass for a crash of ours. */
static void drop_jobs_signals(void)
{
	siginfo_t info;

	while (own_signals_take(instruction_signals() | signal_bit(SIGABRT), 0, &info))
		continue;
}

bool front_leave(struct front *front)
{
	setsid();
	drop_jobs_signals();
	process_name_set(SUPERVISOR_NAME);
	if (front->job.program)
		close(front->job.witness.socket);
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	return !front_is_gone(front);
}

void front_begin_hiding(struct front *front)
{
	if (front->has_begun_hiding)
		return;
	front->has_begun_hiding = true;
	proc_close_inherited();
	process_name_begin_hiding();
	if (!front->job.program)
		front_finish_hiding(front);
}

pid_t front_pid(const struct front *front)
{
	return front->pid;
}

bool front_is_gone(const struct front *front)
{
	return getppid() != front->pid;
}

bool front_take_request(struct front *front, enum request request)
{
	return front->requests[request] && front->requests[request]--;
}

void front_note_delivery(struct front *front, int signal)
{
	front->delivered_us[signal] = g_get_monotonic_time();
}

void front_wake(struct front *front)
{
	if (front->is_stopped && !front_is_gone(front))
		kill(front->pid, SIGCONT);
}

void front_await_terminal(struct front *front)
{
	int64_t deadline_us = g_get_monotonic_time() + TERMINAL_PATIENCE_US;

	if (!front->may_hold_terminal || front_is_gone(front))
		return;
	front->awaits_terminal = true;
	kill(front->pid, SIGCHLD);
	while (front->awaits_terminal && g_get_monotonic_time() < deadline_us)
		g_usleep(100);
}

void front_note_debug_stop(struct front *front)
{
	front->has_debug_stop = true;
}

void front_note_stuck(struct front *front, pid_t tid)
{
	if (!atomic_exchange(&front->stuck_thread, tid) && !front_is_gone(front))
		kill(front->pid, SIGCHLD);
}

void front_note_detach(struct front *front, pid_t pid)
{
	if (pid == front->job.program)
		front->has_let_go = true;
}

void front_note_release(struct front *front)
{
	front->released = true;

	/* It can then dismiss the witness while we finish. */
	if (front->job.program && !front_is_gone(front))
		kill(front->pid, SIGCHLD);
}

void front_note_failure(struct front *front, const GError *error)
{
	g_strlcpy(front->error, error->message, sizeof front->error);
	front->error_code = error->domain == TRACER_ERROR ? error->code : ERROR_FAILED;
}

void front_leave_behind(struct front *front, int status)
{
	int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	prctl(PR_SET_PDEATHSIG, 0);
	front->status = status;
	front->supervisor_lingers = true;
	if (!front_is_gone(front))
		kill(front->pid, SIGCHLD);
}

void front_note_crash(struct front *front, int signal)
{
	g_strlcpy(front->error, "the supervisor crashed with SIG", sizeof front->error);
	g_strlcat(front->error, sigabbrev_np(signal), sizeof front->error);
	g_strlcat(front->error, "; the program runs on untraced", sizeof front->error);
	front->error_code = ERROR_FAILED;
	front_leave_behind(front, 0);
}

void front_exit(struct front *front, int status)
{
	front->status = status;
	_exit(0);
}
