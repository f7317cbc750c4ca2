#include "supervisor/rescue/alarms.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "base/worker.h"
#include "linux-gnu/hands_off.h"
#include "linux-gnu/memory.h"
#include "linux-gnu/own_signals.h"
#include "supervisor/control/passengers.h"
#include "supervisor/front/front.h"
#include "supervisor/objects/thread.h"
#include "supervisor/rescue/rescue.h"
#include "supervisor/rescue/stall.h"

enum {
	GRACE_US = 1000000, /* for a launched program to end by itself, still traced */
	RESCUE_AFTER_US = 700000,
	/* Work that is cut off may leave the heap or the output torn, so it gets longer to end by itself. */
	GIVE_UP_AFTER_US = RESCUE_AFTER_US + 2000000,
	SEIZE_PATIENCE_NS = 10000000,
	SEIZE_SIGNAL = SIGIO,
};

/* Signal handlers can be passed nothing. */
static struct {
	struct session *volatile session; /* NULL unless they are armed */
	sigjmp_buf *after_stall;
	sigjmp_buf *volatile after_seize; /* NULL unless a seize is under way */
	timer_t seize_timer;
	bool has_seize_timer;
	struct stall stall;
	volatile sig_atomic_t has_progressed, has_rescued;
} alarms;

/* Has the timer go off within that time, and then again and again. */
static void set_deadline(uint64_t delay_us)
{
	signal_mask_t blocked = own_signals_set_blocked(~0ULL);
	struct timeval delay = { (time_t)(delay_us / G_USEC_PER_SEC), (long)(delay_us % G_USEC_PER_SEC) };
	struct itimerval timer;

	getitimer(ITIMER_REAL, &timer);
	if (!timerisset(&timer.it_interval) || timercmp(&delay, &timer.it_value, <))
		setitimer(ITIMER_REAL, &(struct itimerval){ { 0, STALL_SAMPLE_US }, delay }, NULL);
	own_signals_set_blocked(blocked);
}

void alarms_start_duration(void)
{
	uint64_t duration_ns = alarms.session->options->duration_ns;

	if (duration_ns)
		set_deadline((duration_ns - 1) / 1000 + 1);
}

void alarms_hurry(void)
{
	if (!alarms.session || *alarms.session->options->hurry)
		return;
	stall_reset(&alarms.stall);
	*alarms.session->options->hurry = 1;
	set_deadline(STALL_SAMPLE_US);
}

void alarms_note_progress(void)
{
	alarms.has_progressed = true;
	if (alarms.has_rescued)
		siglongjmp(*alarms.after_stall, 1);
}

static void set_seize_timer(long delay_ns)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SEIZE_SIGNAL };

	if (!alarms.has_seize_timer)
		alarms.has_seize_timer = timer_create(CLOCK_MONOTONIC, &event, &alarms.seize_timer) == 0;
	if (alarms.has_seize_timer)
		timer_settime(alarms.seize_timer, 0, &(struct itimerspec){ .it_value.tv_nsec = delay_ns },
			      NULL);
}

/* The kernel restarts a seize after any handler, so only a jump out of the handler ends it. */
enum seize_result alarms_seize_briefly(pid_t tid)
{
	sigjmp_buf after_seize;

	if (sigsetjmp(after_seize, true))
		return SEIZE_OVERDUE;
	alarms.after_seize = &after_seize;
	set_seize_timer(SEIZE_PATIENCE_NS);

	bool is_seized = tracee_seize(tid, 0);

	alarms.after_seize = NULL;
	set_seize_timer(0);
	return is_seized ? SEIZE_DONE : SEIZE_REFUSED;
}

static void on_seize_timer(int signal, siginfo_t *info, void *context)
{
	sigjmp_buf *after_seize = alarms.after_seize;

	if (!after_seize || info->si_code != SI_TIMER)
		return;
	alarms.after_seize = NULL;
	siglongjmp(*after_seize, 1);
}

static void kill_programs(const struct session *session)
{
	GHashTableIter threads;
	struct thread *thread;

	g_hash_table_iter_init(&threads, session->threads);
	while (g_hash_table_iter_next(&threads, NULL, (void **)&thread)) {
		if (!thread->process->muted)
			kill(thread->process->pid, SIGKILL);
	}
}

/* Returns a thread that rescue() has given up waiting for, or 0. */
static pid_t find_unreleased(const struct session *session)
{
	GHashTableIter threads;
	struct thread *thread;

	g_hash_table_iter_init(&threads, session->threads);
	while (g_hash_table_iter_next(&threads, NULL, (void **)&thread)) {
		if (thread->state != THREAD_EXITING)
			return thread->tid;
	}
	return 0;
}

/* Unlike a crash, a stall lets us wait for a thread in an uninterruptible sleep, to put that back as it was.
 */
static void rescue_from_stall(struct session *session)
{
	if (session->options->kills_at_end)
		kill_programs(session);
	rescue(session);
	for (pid_t tid; (tid = find_unreleased(session)); rescue(session))
		front_note_stuck(session->front, tid);
	alarms.has_rescued = true;
	front_note_release(session->front);
}

/* The stalled work may be resumed only if it can no longer write probes into programs that we have let go. */
static void watch_for_stall(struct session *session)
{
	if (alarms.has_rescued && front_is_gone(session->front))
		_exit(0);
	if (alarms.has_progressed || (alarms.has_rescued && session->is_draining)) {
		alarms.has_progressed = false;
		stall_reset(&alarms.stall);
		return;
	}
	int64_t length_us = stall_extend(&alarms.stall, session);
	bool may_resume = length_us < GIVE_UP_AFTER_US;
	bool is_tracing = g_hash_table_size(session->threads);

	if (!alarms.has_rescued && length_us >= (is_tracing ? RESCUE_AFTER_US : GIVE_UP_AFTER_US)) {
		rescue_from_stall(session);
		may_resume &= !session->is_filtered && hands_off();
	}
	if (!may_resume) {
		alarms.after_seize = NULL;
		siglongjmp(*alarms.after_stall, 1);
	}
}

static void on_timer(int signal, siginfo_t *info, void *context)
{
	struct session *session = alarms.session;
	int saved_errno = errno;

	if (!session || info->si_code != SI_KERNEL)
		return;
	if (*session->options->hurry)
		watch_for_stall(session);
	else
		alarms_hurry();
	errno = saved_errno;
}

static void on_ending(int signal, siginfo_t *info, void *context)
{
	alarms_hurry();
}

static void on_grace(int signal, siginfo_t *info, void *context)
{
	if (alarms.session && info->si_pid == front_pid(alarms.session->front))
		set_deadline(GRACE_US);
}

/* Only the main thread may make ptrace requests, so any other hands its crash over, and stands still. */
static void on_crash(int signal, siginfo_t *info, void *context)
{
	if (gettid() != getpid()) {
		tgkill(getpid(), getpid(), signal);
		for (;;)
			pause();
	}
	if (alarms.session && !alarms.has_rescued) {
		rescue(alarms.session);
		front_note_release(alarms.session->front);
	}
	if (alarms.session && alarms.session->is_filtered) {
		front_note_crash(alarms.session->front, signal);
		passengers_serve();
	}
	prctl(PR_SET_DUMPABLE, 1);
	sigaction(signal, &(struct sigaction){ .sa_handler = SIG_DFL }, NULL);
	raise(signal);
}

/* Modules are mapped, and their files may be cut short at any time. What is gone then reads as zeros. */
static void on_bus_error(int signal, siginfo_t *info, void *context)
{
	void *page = GSIZE_TO_POINTER(memory_page_down((address_t)info->si_addr));

	if (info->si_code != BUS_ADRERR ||
	    mmap(page, 1, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != page)
		on_crash(signal, info, context);
}

/* It is a crash if a seccomp filter has refused a syscall of ours, or has refused one of another thread. */
static void on_bad_syscall(int signal, siginfo_t *info, void *context)
{
	if (info->si_code > 0 || info->si_pid == getpid())
		on_crash(signal, info, context);
}

/* Without SA_RESTART, a signal ends a write that is blocked. */
static const struct {
	void (*handler)(int, siginfo_t *, void *);
	int flags;
} actions[NSIG] = {
	[SIGTERM] = { on_ending, 0 },
	[SIGINT] = { on_ending, 0 },
	[SIGHUP] = { on_ending, 0 },
	[SIGQUIT] = { on_ending, 0 },
	[SIGXCPU] = { on_ending, 0 }, /* the hard limit's SIGKILL comes next */
	[SIGALRM] = { on_timer, SA_ONSTACK },
	[FRONT_SIGNAL_GRACE] = { on_grace, SA_RESTART },
	[SEIZE_SIGNAL] = { on_seize_timer, SA_RESTART },
	[SIGSEGV] = { on_crash, SA_ONSTACK },
	[SIGILL] = { on_crash, SA_ONSTACK },
	[SIGFPE] = { on_crash, SA_ONSTACK },
	[SIGABRT] = { on_crash, SA_ONSTACK },
	[SIGTRAP] = { on_crash, SA_ONSTACK },
	[SIGBUS] = { on_bus_error, SA_ONSTACK },
	[SIGSYS] = { on_bad_syscall, SA_ONSTACK | SA_RESTART },
};

void alarms_arm(struct session *session, sigjmp_buf *after_stall)
{
	static char crash_stack[CRASH_STACK_SIZE];
	alarms.session = session;
	alarms.after_stall = after_stall;
	sigaltstack(&(stack_t){ .ss_sp = crash_stack, .ss_size = sizeof crash_stack }, NULL);
	atexit(abort); /* we end by _exit(), but libdw calls exit() if it runs out of memory */
	for (int signal = 1; signal < NSIG; signal++) {
		struct sigaction action = { .sa_sigaction = actions[signal].handler,
					    .sa_flags = SA_SIGINFO | actions[signal].flags };

		sigfillset(&action.sa_mask);
		if (action.sa_sigaction)
			sigaction(signal, &action, NULL);
		else if (signal != SIGCHLD)
			own_signals_ignore(signal);
	}
	own_signals_set_blocked(signal_bit(SIGCHLD)); /* reaper_sleep() waits for this one */
}

void alarms_disarm(void)
{
	volatile sig_atomic_t *hurry = alarms.session->options->hurry;

	alarms.session = NULL;
	setitimer(ITIMER_REAL, &(struct itimerval){ 0 }, NULL);
	own_signals_set_blocked(signal_bit(SIGCHLD)); /* we may have come straight from a handler */
	*hurry = 0;
}
