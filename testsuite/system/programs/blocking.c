/* System calls that are disturbed while they sleep. Each is made ROUNDS times, so that its probe is warm. */
#include <setjmp.h>
#include <sys/epoll.h>

#include "scenario.h"

enum { ROUNDS = 5 };

static int channel[2];
static volatile sig_atomic_t received;

KEEP void on_signal(int signal, siginfo_t *info, void *context)
{
	received++;
}

struct disturbance {
	long syscall;
	int signal;
	bool then_feed;
};

static void *disturb(void *argument)
{
	const struct disturbance *plan = argument;

	await_sleep(getpid(), plan->syscall);
	tgkill(getpid(), getpid(), plan->signal);
	if (plan->then_feed) {
		while (strtoull(proc_field(getpid(), "status", "SigPnd:"), NULL, 16))
			usleep(500);
		await_sleep(getpid(), plan->syscall);
		REQUIRE(write(channel[1], "x", 1) == 1);
	}
	return NULL;
}

static void while_disturbed(void (*action)(void), struct disturbance plan)
{
	REQUIRE(pipe(channel) == 0);
	REPEAT(ROUNDS) {
		pthread_t thread = thread_start(disturb, &plan);

		action();
		thread_join(thread);
	}
}

KEEP long take_byte(void)
{
	char byte;
	long count = read(channel[0], &byte, 1);

	NOT_A_TAIL_CALL();
	return count;
}

static void read_succeeds(void)
{
	REQUIRE(take_byte() == 1);
}

SCENARIO(restarted)
{
	handle(SIGUSR1, on_signal, SA_RESTART);
	while_disturbed(read_succeeds, (struct disturbance){ SYS_read, SIGUSR1, true });
	REQUIRE(received == ROUNDS);
}

static void read_fails(void)
{
	REQUIRE(take_byte() == -1 && errno == EINTR);
}

SCENARIO(interrupted)
{
	handle(SIGUSR1, on_signal, 0);
	while_disturbed(read_fails, (struct disturbance){ SYS_read, SIGUSR1, false });
	REQUIRE(received == ROUNDS);
}

static void sleep_is_cut_short(void)
{
	struct timespec left;

	REQUIRE(nanosleep(&(struct timespec){ .tv_sec = 1000 }, &left) == -1 && errno == EINTR &&
		left.tv_sec > 500);
}

SCENARIO(short_sleep)
{
	handle(SIGUSR1, on_signal, SA_RESTART);
	while_disturbed(sleep_is_cut_short, (struct disturbance){ SYS_clock_nanosleep, SIGUSR1, false });
}

static int poll_channel(void)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0);

	epoll_ctl(poller, EPOLL_CTL_ADD, channel[0], &event);
	return epoll_wait(poller, &event, 1, -1);
}

static void poll_succeeds(void)
{
	REQUIRE(poll_channel() == 1 && take_byte() == 1);
}

/* Untraced, the kernel drops these signals when they are sent. Traced, they wake the thread. */
SCENARIO(ignored_by_default)
{
	while_disturbed(poll_succeeds, (struct disturbance){ SYSCALL_OF_EPOLL_WAIT, SIGCHLD, true });
}

SCENARIO(ignored_on_request)
{
	signal(SIGUSR2, SIG_IGN);
	while_disturbed(poll_succeeds, (struct disturbance){ SYSCALL_OF_EPOLL_WAIT, SIGUSR2, true });
}

static void poll_fails(void)
{
	REQUIRE(poll_channel() == -1 && errno == EINTR);
}

SCENARIO(poll_interrupted)
{
	handle(SIGUSR1, on_signal, SA_RESTART);
	while_disturbed(poll_fails, (struct disturbance){ SYSCALL_OF_EPOLL_WAIT, SIGUSR1, false });
}

static void suspension_ends(void)
{
	sigset_t mask;

	sigfillset(&mask);
	sigdelset(&mask, SIGUSR1);
	REQUIRE(sigsuspend(&mask) == -1 && errno == EINTR);
	sigprocmask(SIG_BLOCK, NULL, &mask);
	REQUIRE(sigisemptyset(&mask));
}

SCENARIO(suspended)
{
	handle(SIGUSR1, on_signal, 0);
	while_disturbed(suspension_ends, (struct disturbance){ SYS_rt_sigsuspend, SIGUSR1, false });
	REQUIRE(received == ROUNDS);
}

static sigjmp_buf way_out;

static void leave_by_jump(int signal, siginfo_t *info, void *context)
{
	siglongjmp(way_out, 1);
}

static void read_is_abandoned(void)
{
	if (sigsetjmp(way_out, 1) == 0)
		REQUIRE(take_byte() == -2);
}

SCENARIO(abandoned)
{
	handle(SIGUSR1, leave_by_jump, 0);
	while_disturbed(read_is_abandoned, (struct disturbance){ SYS_read, SIGUSR1, false });
}

static void count_cleanup(void *unused)
{
	received++;
}

static void *read_until_cancelled(void *unused)
{
	pthread_cleanup_push(count_cleanup, NULL);
	about_to_sleep();
	take_byte();
	pthread_cleanup_pop(0);
	return NULL;
}

/*
 * Built with -fexceptions, the cleanup runs only if the unwinder can get from the signal back to its frame.
 */
SCENARIO(cancelled)
{
	REQUIRE(pipe(channel) == 0);
	REPEAT(ROUNDS) {
		pthread_t thread = start_sleeper(read_until_cancelled, NULL, SYS_read);

		pthread_cancel(thread);
		REQUIRE(thread_join(thread) == PTHREAD_CANCELED);
	}
	REQUIRE(received == ROUNDS);
}
