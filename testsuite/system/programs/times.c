/* Scenarios whose work and waits are known. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <time.h>

#include "scenario.h"

enum { MS = 1000000 };

static inline long cpu_time(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

/* Uses at least that much CPU time, however busy the machine is. Each reading is a stop, so they are few. */
KEEP void work(long ms)
{
	for (long end = cpu_time() + ms * MS; cpu_time() < end;) {
		for (volatile int i = 0; i < 10000000; i++)
			;
	}
}

KEEP void nap(long ms)
{
	REQUIRE(usleep(ms * 1000) == 0);
}

SCENARIO(work_and_wait)
{
	work(100);
	nap(atol(arguments[0]));
	ticks(atol(arguments[1]));
}

static volatile sig_atomic_t has_burnt;

static void end_burn(int signal, siginfo_t *info, void *context)
{
	has_burnt = true;
}

/* Unlike work(), it uses no more than it is told to, however slow the machine is. */
KEEP void burn(long ms)
{
	timer_t timer;

	REQUIRE(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer) == 0);
	REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = ms * MS }, NULL) == 0);
	while (!has_burnt)
		continue;
}

/* For an attach, which leaves out the loader's work. */
SCENARIO(burn_and_wait)
{
	handle(SIGALRM, end_burn, 0);
	allow_tracers();
	puts("ready");
	getchar();
	burn(100);
	nap(100);
	_exit(0);
}

/* The test lets the supervisor go on. */
SCENARIO(held)
{
	ticks(1000);
	REQUIRE(kill(atoi(proc_field(getpid(), "status", "TracerPid:")), SIGSTOP) == 0);
	ticks(1000);
}

static void *tick_often(void *unused)
{
	ticks(300000);
	return NULL;
}

SCENARIO(tiny)
{
	pthread_t early = thread_start(tick_often, NULL);

	tick_often(NULL);
	thread_join(early);
	thread_join(thread_start(tick_often, NULL));

	pid_t child = fork();

	tick_often(NULL);
	if (child)
		REQUIRE(child_status(child) == 0);
}

KEEP void tick_for_long(void)
{
	ticks(50000000);
}

KEEP void spin(void)
{
	for (volatile int i = 0; i < 30000000; i++)
		;
}

/* The first return from a place is a stop. It prints the CPU time that follows that stop. */
SCENARIO(counted_before_a_stop)
{
	tick_for_long();

	long start = cpu_time();

	spin();
	printf("%ld", cpu_time() - start);
}

SCENARIO(clock_forbidden)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clock_gettime, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	ticks(1000);
	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, rules }) == 0);
	REPEAT(10) {
		ticks(100);
		nap(1);
	}
}

#ifndef CLONE_NAME
#define CLONE_NAME "original"
#endif

void original(void) __asm__(CLONE_NAME);

KEEP void original(void)
{
	ticks(1);
}

SCENARIO(cloned)
{
	original();
}
