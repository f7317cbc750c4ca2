/*
 * The frame of a program that holds several scenarios: `program NAME [ARGUMENT...]` runs one. A scenario
 * checks its own results, so it ends with status 0 unless it was disturbed.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "processor.h"
#include "support.h"

#define REQUIRE(condition)                                                                                   \
	do {                                                                                                 \
		if (!(condition)) {                                                                          \
			dprintf(1, "%s:%d: not true: %s (errno %d)\n", __FILE__, __LINE__, #condition,       \
				errno);                                                                      \
			_exit(99);                                                                           \
		}                                                                                            \
	} while (0)

#define REPEAT(times) for (long turn = 0; turn < (times); turn++)

struct scenario {
	const char *name;
	void (*play)(void);
};

#define SCENARIO(name)                                                                                       \
	static void name(void);                                                                              \
	__attribute__((used, section("scenarios"))) static const struct scenario name##_row = { #name,       \
												name };      \
	KEEP static void name(void)

extern const struct scenario __start_scenarios[], __stop_scenarios[];

static char *own_path;
static char **arguments;

/* The call that most scenarios count. */
KEEP long tick(long n)
{
	return n * 5 + 1;
}

static inline void ticks(long count)
{
	REPEAT(count)
		REQUIRE(tick(turn) == turn * 5 + 1);
}

static inline pthread_t thread_start(void *(*body)(void *), void *argument)
{
	pthread_t thread;

	REQUIRE(pthread_create(&thread, NULL, body, argument) == 0);
	return thread;
}

static inline void *thread_join(pthread_t thread)
{
	void *result;

	REQUIRE(pthread_join(thread, &result) == 0);
	return result;
}

static inline int child_status(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, __WALL) == child);
	return status;
}

/* Yama's leave is not inherited, so a child that is to be attached to gives its own. */
static inline void allow_tracers(void)
{
	prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

static inline void handle(int signal, void (*handler)(int, siginfo_t *, void *), int flags)
{
	struct sigaction action = { .sa_sigaction = handler, .sa_flags = SA_SIGINFO | flags };

	REQUIRE(sigaction(signal, &action, NULL) == 0);
}

/* What follows the label in one of a thread's files in /proc. It lasts until this thread's next call. */
static inline const char *proc_field(pid_t tid, const char *file, const char *label)
{
	static __thread char text[4096];

	snprintf(text, sizeof text, "/proc/%d/task/%d/%s", tid, tid, file);
	int descriptor = open(text, O_RDONLY);
	ssize_t size = pread(descriptor, text, sizeof text - 1, 0);

	REQUIRE(size > 0);
	close(descriptor);
	text[size] = '\0';
	return strstr(text, label) + strlen(label);
}

/* Returns once the thread is asleep in that system call, and not just stopped on its way in. */
static inline void await_sleep(pid_t tid, long number)
{
	for (;; usleep(500)) {
		long current;

		if (sscanf(proc_field(tid, "syscall", ""), "%ld", &current) == 1 &&
		    SYSCALL_SERVES(current, number) && *proc_field(tid, "status", "State:\t") == 'S')
			return;
	}
}

static atomic_int latest_sleeper;

/* A thread of start_sleeper() calls this just before the call in which it will sleep. */
static inline void about_to_sleep(void)
{
	latest_sleeper = gettid();
}

/* Starts a thread, and returns once that is asleep in the system call. */
static inline pthread_t start_sleeper(void *(*body)(void *), void *argument, long number)
{
	latest_sleeper = 0;
	pthread_t thread = thread_start(body, argument);

	while (!latest_sleeper)
		usleep(500);
	await_sleep(latest_sleeper, number);
	return thread;
}

int main(int argc, char **argv)
{
	REQUIRE(argc > 1);
	setvbuf(stdout, NULL, _IOLBF, 0);
	own_path = argv[0];
	arguments = argv + 2;
	for (const struct scenario *row = __start_scenarios; row < __stop_scenarios; row++) {
		if (strcmp(row->name, argv[1]) == 0) {
			row->play();
			return 0;
		}
	}
	REQUIRE(!"a scenario has that name");
}
