#include "supervisor/front.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "linux-gnu/proc.h"
#include "supervisor/options.h"

/* A signal that reaches the program within this time of reaching us was sent to the whole job. */
enum { SAME_SIGNAL_US = 100000 };

/* Memory that both processes share. */
struct front {
	pid_t pid, supervisor;
	enum deafness deafness;
	sigset_t inherited_mask, watched;
	struct sigaction inherited_child_action;
	struct rlimit inherited_files;
	unsigned endings_seen;
	int last_straw; /* the signal at which the front process killed the supervisor, or 0 */
	bool walks_out; /* it leaves the supervisor to finish alone */

	_Atomic pid_t program, stuck_thread;
	_Atomic int stop_signal;
	_Atomic bool released, has_debug_stop;
	_Atomic int64_t delivered_us[NSIG];

	int status;
	_Atomic int error_code;
	char error[1024];
};

static const int endings[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT };
static const int relayed[] = { SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT };

static void watch_signals(struct front *front, bool launches)
{
	struct sigaction hangup;

	sigemptyset(&front->watched);
	sigaddset(&front->watched, SIGCHLD);
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
		sigaddset(&front->watched, endings[i]);
	for (size_t i = 0; launches && i < G_N_ELEMENTS(relayed); i++)
		sigaddset(&front->watched, relayed[i]);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler == SIG_IGN) /* nohup */
		sigdelset(&front->watched, SIGHUP);
	sigprocmask(SIG_BLOCK, &front->watched, &front->inherited_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &front->inherited_child_action);
}

struct front *front_fork(const struct supervisor_options *options, bool *is_supervisor, GError **error)
{
	struct front *front =
		mmap(NULL, sizeof *front, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pid_t supervisor = -1;

	if (front != MAP_FAILED) {
		front->pid = getpid();
		getrlimit(RLIMIT_NOFILE, &front->inherited_files);
		front->deafness = options->deafness;
		watch_signals(front, options->command && !options->daemon);
		supervisor = fork();
	}
	if (supervisor < 0) {
		fail(error, ERROR_FAILED, "cannot start the supervisor: %s; check ulimit", g_strerror(errno));
		return NULL;
	}
	*is_supervisor = supervisor == 0;
	if (*is_supervisor) /* it keeps a descriptor for each module and each process */
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ front->inherited_files.rlim_max,
							   front->inherited_files.rlim_max });
	else
		front->supervisor = supervisor;
	return front;
}

void front_restore_inheritance(const struct front *front)
{
	setrlimit(RLIMIT_NOFILE, &front->inherited_files);
	sigaction(SIGCHLD, &front->inherited_child_action, NULL);
	sigprocmask(SIG_SETMASK, &front->inherited_mask, NULL);
}

/*
 * The signal is raised while it is blocked, and let through only if the program is still stopped. If the
 * program is continued after that check, the SIGCONT that the supervisor sends cancels it.
 */
static void stop_like_program(const struct front *front, int signal)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal);
	raise(signal);
	if (!front->stop_signal) {
		sigtimedwait(&only, NULL, &(struct timespec){ 0 });
		return;
	}
	sigprocmask(SIG_UNBLOCK, &only, NULL);
	sigprocmask(SIG_BLOCK, &only, NULL);
}

/* The terminal signals the whole job, and kill may. What was sent to us alone is meant for the program. */
static void relay(const struct front *front, const siginfo_t *info)
{
	int64_t received_us = g_get_monotonic_time();

	if (info->si_code == SI_KERNEL)
		return;
	while (front->program && front->delivered_us[info->si_signo] < received_us - SAME_SIGNAL_US) {
		pid_t program = front->program;

		if (program && g_get_monotonic_time() > received_us + SAME_SIGNAL_US) {
			kill(program, info->si_signo);
			return;
		}
		g_usleep(SAME_SIGNAL_US / 50);
	}
}

static bool is_ending(int signal)
{
	for (size_t i = 0; i < G_N_ELEMENTS(endings); i++) {
		if (endings[i] == signal)
			return true;
	}
	return false;
}

static void end_trace(struct front *front, int signal)
{
	/* Asked again, with nothing left but output that nobody is reading. */
	if (++front->endings_seen > 2 && front->released && !front->program) {
		front->last_straw = signal;
		kill(front->supervisor, SIGKILL);
	} else if (front->stuck_thread && !front->released) {
		front->walks_out = true;
	} else {
		kill(front->supervisor, front->program ? FRONT_SIGNAL_GRACE : SIGTERM);
	}
}

static void react(struct front *front, const siginfo_t *info)
{
	int signal = info->si_signo;
	int stop_signal = front->stop_signal;

	/* The supervisor's signal may have merged with one from the terminal, so its sender tells nothing. */
	if (stop_signal && (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)) {
		stop_like_program(front, signal);
		return;
	}
	if (info->si_pid == front->supervisor || (front->deafness && is_ending(signal)))
		return;
	if (is_ending(signal))
		end_trace(front, signal);
	relay(front, info);

	/* A stopped program would only queue the signal. */
	pid_t program = front->program;

	if (is_ending(signal) && front->has_debug_stop && program)
		kill(program, SIGCONT);
}

static int report_failure(const struct front *front, GError **error)
{
	fail(error, front->error_code, "%s", front->error);
	return W_EXITCODE(front->error_code, 0);
}

int front_wait(struct front *front, GError **error)
{
	siginfo_t info;
	int status;

	proc_close_inherited();

	while (waitpid(front->supervisor, &status, WNOHANG) != front->supervisor) {
		if (sigwaitinfo(&front->watched, &info) > 0 && info.si_signo != SIGCHLD)
			react(front, &info);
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
	/* Without a word, which might block as the output did. */
	if (WIFSIGNALED(status) && front->last_straw)
		return W_EXITCODE(0, front->last_straw);
	if (WIFSIGNALED(status)) {
		fail(error, ERROR_FAILED, "the supervisor died of SIG%s; %s", sigabbrev_np(WTERMSIG(status)),
		     WTERMSIG(status) != SIGKILL || front->released
			     ? "the program's code is restored, but the trace is cut short"
			     : "what it traced may still hold probes, so restart that");
		return W_EXITCODE(ERROR_FAILED, 0);
	}
	return front->error_code ? report_failure(front, error) : front->status;
}

bool front_leave(struct front *front, pid_t program)
{
	front->program = program;
	setsid();
	proc_close_inherited();
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	return !front_is_gone(front);
}

bool front_is_gone(const struct front *front)
{
	return getppid() != front->pid;
}

void front_note_delivery(struct front *front, int signal)
{
	front->delivered_us[signal] = g_get_monotonic_time();
}

void front_mirror_stop(struct front *front, int signal)
{
	if (front->stop_signal == signal || (signal && front->has_debug_stop) || front_is_gone(front) ||
	    front->deafness == DEAF_TO_ENDINGS_AND_STOPS)
		return;
	front->stop_signal = signal;
	kill(front->pid, signal ? signal : SIGCONT);
}

void front_note_program_end(struct front *front)
{
	front->program = 0;
	front_mirror_stop(front, 0);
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

void front_note_release(struct front *front)
{
	front->released = true;
}

void front_note_failure(struct front *front, const GError *error)
{
	g_strlcpy(front->error, error->message, sizeof front->error);
	front->error_code = error->domain == TRACER_ERROR ? error->code : ERROR_FAILED;
}

void front_exit(struct front *front, int status)
{
	front->status = status;
	_exit(0);
}
