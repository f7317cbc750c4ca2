/* Programs that do nothing unusual, each in a way that a careless tracer would disturb or misreport. */
#include <stdint.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <time.h>

#include "scenario.h"

/* Until its input ends. A tracer finds it as often on its way into the wait as asleep in it. */
SCENARIO(brief_waits)
{
	struct epoll_event event = { .events = EPOLLIN };
	int poller = epoll_create1(0), ready;
	sigset_t none;

	sigemptyset(&none);
	REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, 0, &event) == 0);
	puts("ready");
	while ((ready = epoll_wait(poller, &event, 1, 1)) == 0)
		REQUIRE(syscall(SYS_rt_sigtimedwait, &none, NULL, &(struct timespec){ 0, 1000 }, 8) == -1 &&
			errno == EAGAIN);
	REQUIRE(ready == 1);
}

enum { RIVALS = 12, QUOTA = 200 };
static atomic_int satisfied;

KEEP long take_turn(long n)
{
	return n + 1;
}

static void *compete(void *unused)
{
	REPEAT(QUOTA)
		take_turn(turn);
	satisfied++;
	while (satisfied < RIVALS)
		ticks(1);
	return NULL;
}

/* A thread that has had its turns goes on asking for more, until all have had theirs. */
SCENARIO(rivals)
{
	pthread_t threads[RIVALS];

	REPEAT(RIVALS)
		threads[turn] = thread_start(compete, NULL);
	REPEAT(RIVALS)
		thread_join(threads[turn]);
}

SCENARIO(count_filters)
{
	REPEAT(1000)
		REQUIRE(getpgid(0) >= 0);
	printf("%ld\n", strtol(proc_field(getpid(), "status", "Seccomp_filters:"), NULL, 10));
	printf("%d\n", prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0));
}

KEEP char initial(const char *text)
{
	return text[0];
}

/* The first string ends with its page, and the second is cut off by it. */
SCENARIO(last_bytes)
{
	size_t size = sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *end = page + size;

	REQUIRE(mprotect(end, size, PROT_NONE) == 0);
	REPEAT(5) {
		REQUIRE(initial(strcpy(end - sizeof "edge", "edge")) == 'e');
		REQUIRE(access(end - sizeof "edge", F_OK) == -1 && errno == ENOENT);
		end[-1] = 's';
		REQUIRE(initial(end - 3) == 'g');
		REQUIRE(access(end - 3, F_OK) == -1 && errno == EFAULT);
	}
}

static void *fail_and_succeed(void *path)
{
	REPEAT(100) {
		REQUIRE(access(path, F_OK) == -1);
		REQUIRE(access("/", F_OK) == 0 && errno != 0);
	}
	return NULL;
}

SCENARIO(own_errno)
{
	pthread_t other = thread_start(fail_and_succeed, "/dev/null/below");

	fail_and_succeed("/no/such/file");
	thread_join(other);
}

KEEP pid_t lend_stack(void)
{
	/* NOLINTNEXTLINE(clang-analyzer-security.insecureAPI.vfork): it is the subject. */
	pid_t child = vfork();

	if (child == 0)
		_exit(7);
	REQUIRE(WEXITSTATUS(child_status(child)) == 7);
	return child;
}

SCENARIO(vfork_returns_twice)
{
	REPEAT(5)
		lend_stack();
}

static uint64_t swap_mask(uint64_t mask)
{
	uint64_t old;

	REQUIRE(syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, &old, sizeof mask) == 0);
	return old;
}

static atomic_int alarms;

static void count_alarm(int signal, siginfo_t *info, void *context)
{
	alarms++;
}

/* sigaltstack always stops, so a tracer has seen the mask that the next call replaces. */
SCENARIO(masks_under_a_timer)
{
	const uint64_t mask = 1 << (SIGTRAP - 1) | 1 << (SIGALRM - 1);

	handle(SIGALRM, count_alarm, 0);
	swap_mask(0);
	REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 317 }, { 0, 317 } }, NULL) == 0);
	for (time_t end = time(NULL) + 3; alarms < 5000 && time(NULL) < end;) {
		REQUIRE(swap_mask(mask) == 0);
		sigaltstack(NULL, NULL);
		REQUIRE(swap_mask(0) == mask);
	}
}

/* As a program does to learn whether the kernel has syscall user dispatch. */
SCENARIO(asks_for_dispatch_in_vain)
{
	enum { SET_SYSCALL_USER_DISPATCH = 59, NO_SUCH_MODE = 1000 };
	char byte;

	puts("ready");
	REQUIRE(read(0, &byte, 1) == 1);
	REPEAT(300)
		REQUIRE(getpgid(0) >= 0);
	REQUIRE(prctl(SET_SYSCALL_USER_DISPATCH, NO_SUCH_MODE, 0, 0, 0) == -1);
	puts("asked");
	REQUIRE(read(0, &byte, 1) == 0);
}

static atomic_bool has_blocked, is_over;

static void *tick_with_signals_blocked(void *unused)
{
	swap_mask(UINT64_MAX);
	has_blocked = true;
	while (!is_over) {
		ticks(1);
		REQUIRE(access((const char *)8192, F_OK) == -1);
	}
	return NULL;
}

SCENARIO(forks_beside_a_blocked_thread)
{
	handle(SIGTRAP, count_alarm, 0);

	pthread_t other = thread_start(tick_with_signals_blocked, NULL);

	REPEAT(100) {
		struct sigaction action;
		pid_t child = fork();

		if (child == 0)
			_exit(sigaction(SIGTRAP, NULL, &action) != 0 || action.sa_sigaction != count_alarm);
		REQUIRE(child_status(child) == 0);
	}
	is_over = true;
	thread_join(other);
}

static void act_beside(void *(*rival)(void *), void (*act)(void), int times)
{
	pthread_t other = thread_start(rival, NULL);

	while (!has_blocked)
		usleep(500);
	REPEAT(times)
		act();
	is_over = true;
	thread_join(other);
}

static void beside_a_blocked_thread(void (*act)(void))
{
	ticks(100);
	act_beside(tick_with_signals_blocked, act, 300);
}

static void raise_signals(void)
{
	REQUIRE(raise(SIGTRAP) == 0 && raise(SIGSEGV) == 0);
}

SCENARIO(catches_beside_a_blocked_thread)
{
	handle(SIGTRAP, count_alarm, 0);
	handle(SIGSEGV, count_alarm, 0);
	beside_a_blocked_thread(raise_signals);
	REQUIRE(alarms == 600);
}

SCENARIO(ignores_beside_a_blocked_thread)
{
	signal(SIGTRAP, SIG_IGN);
	signal(SIGSEGV, SIG_IGN);
	beside_a_blocked_thread(raise_signals);
}

/* The bad address makes the agent fault. Each pause gives the other thread a moment with nothing blocked. */
static void *block_now_and_then(void *unused)
{
	for (has_blocked = true; !is_over;) {
		swap_mask(UINT64_MAX);
		ticks(1);
		REQUIRE(access((const char *)8192, F_OK) == -1);
		swap_mask(0);
		for (volatile int i = rand() % 20000; i; i--)
			continue;
	}
	return NULL;
}

static void *nap_with_signals_blocked(void *unused)
{
	swap_mask(UINT64_MAX);
	for (has_blocked = true; !is_over;)
		usleep(rand() % 300);
	return NULL;
}

static void catch_beside(void *(*rival)(void *))
{
	handle(SIGTRAP, count_alarm, 0);
	handle(SIGSEGV, count_alarm, 0);
	REPEAT(300) {
		swap_mask(0);
		usleep(1);
		ticks(1);
	}
	act_beside(rival, raise_signals, 700);
	REQUIRE(alarms == 1400);
}

SCENARIO(catches_beside_a_thread_that_blocks)
{
	catch_beside(block_now_and_then);
}

SCENARIO(catches_beside_a_thread_that_wakes)
{
	catch_beside(nap_with_signals_blocked);
}

static void swap_actions(void)
{
	struct sigaction old;

	REQUIRE(sigaction(SIGTRAP, NULL, &old) == 0 && old.sa_sigaction == count_alarm);
	REQUIRE(sigaction(SIGTRAP, &(struct sigaction){ .sa_handler = SIG_DFL }, &old) == 0);
	REQUIRE(old.sa_sigaction == count_alarm);
	REQUIRE(sigaction(SIGTRAP, &old, &old) == 0 && old.sa_handler == SIG_DFL);
}

SCENARIO(swaps_beside_a_blocked_thread)
{
	handle(SIGTRAP, count_alarm, 0);
	beside_a_blocked_thread(swap_actions);
}

/* Outside the wait, the signal is blocked. */
SCENARIO(handler_runs_once_in_a_wait)
{
	struct sigaction action;
	sigset_t none;

	sigemptyset(&none);
	handle(SIGTRAP, count_alarm, SA_RESETHAND);
	swap_mask(UINT64_MAX);
	REQUIRE(raise(SIGTRAP) == 0 && sigsuspend(&none) == -1 && alarms == 1);
	ticks(1);
	REQUIRE(sigaction(SIGTRAP, NULL, &action) == 0 && action.sa_handler == SIG_DFL);
}

static void *tick_for_ever(void *unused)
{
	for (has_blocked = true;;)
		ticks(1);
}

/* Its argument is how many more times to call exec. */
SCENARIO(execs_beside_a_ticking_thread)
{
	char left[16];

	REQUIRE(signal(SIGTRAP, SIG_IGN) == SIG_IGN || atoi(arguments[0]) == 40);
	if (sprintf(left, "%d", atoi(arguments[0]) - 1) && atoi(left) < 0)
		return;
	thread_start(tick_for_ever, NULL);
	while (!has_blocked)
		usleep(500);
	execl(own_path, own_path, "execs_beside_a_ticking_thread", left, NULL);
	abort();
}
