#include "base/worker.h"

#include <glib.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONG_SLICE_NS = 10000000, STACK_SIZE = 1 << 20 /* the usual 8 MiB would count under ulimit -v */ };

struct worker {
	void (*work)(void *data);
	void *data;
	pthread_t thread;
	cpu_set_t cpus; /* on which its maker may run */
	bool has_thread, starts_elsewhere;
	_Atomic bool is_done, is_urgent;
	int64_t yielded_us;
};

static _Atomic unsigned busy_count;
static _Thread_local struct worker *current; /* if it was started aside */

/*
 * Since Linux 6.12, a thread that wakes takes the CPU from one that has asked for longer slices. The program
 * would otherwise wait for a millisecond or more behind a worker. The worker's share of the CPU stays the
 * same.
 */
static void ask_for_long_slices(void)
{
	struct {
		uint32_t size, policy;
		uint64_t flags;
		int32_t nice;
		uint32_t priority;
		uint64_t runtime_ns, deadline_ns, period_ns;
	} attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
	    attributes.policy == SCHED_OTHER) {
		attributes.runtime_ns = LONG_SLICE_NS;
		syscall(SYS_sched_setattr, 0, &attributes, 0);
	}
}

static void *run(void *data)
{
	struct worker *worker = data;
	char crash_stack[CRASH_STACK_SIZE];
	stack_t earlier;

	/* A sanitizer gives each thread a signal stack, and unmaps whichever it finds at the thread's end. */
	sigaltstack(&(stack_t){ .ss_sp = crash_stack, .ss_size = sizeof crash_stack }, &earlier);
	if (gettid() != getpid()) {
		ask_for_long_slices();
		if (worker->starts_elsewhere && sched_setaffinity(0, sizeof worker->cpus, &worker->cpus) == 0)
			current = worker;
	}
	worker->work(worker->data);
	sigaltstack(&earlier, NULL);
	busy_count--;
	worker->is_done = true;
	return NULL;
}

/* Every other signal is the main thread's business. A crash whose signal is blocked would run no handler. */
static void block_all_but_crashes(pthread_attr_t *attributes)
{
	static const int crashes[] = { SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS };
	sigset_t blocked;

	sigfillset(&blocked);
	for (size_t i = 0; i < G_N_ELEMENTS(crashes); i++)
		sigdelset(&blocked, crashes[i]);
	pthread_attr_setsigmask_np(attributes, &blocked);
}

/*
 * In a virtual machine, the scheduler passes over a CPU that has been idle for a while. The worker would then
 * take its maker's, for longer than most work lasts.
 */
static void start_elsewhere(struct worker *worker, pthread_attr_t *attributes)
{
	if (sched_getaffinity(0, sizeof worker->cpus, &worker->cpus) < 0 || CPU_COUNT(&worker->cpus) == 1)
		return;

	cpu_set_t others = worker->cpus;

	CPU_CLR(sched_getcpu(), &others);
	worker->starts_elsewhere = pthread_attr_setaffinity_np(attributes, sizeof others, &others) == 0;
}

static struct worker *start(void (*work)(void *data), void *data, bool is_aside)
{
	struct worker *worker = g_new0(struct worker, 1);
	pthread_attr_t attributes;

	worker->work = work;
	worker->data = data;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	block_all_but_crashes(&attributes);
	if (is_aside)
		start_elsewhere(worker, &attributes);
	busy_count++;
	worker->has_thread = pthread_create(&worker->thread, &attributes, run, worker) == 0;
	pthread_attr_destroy(&attributes);
	if (!worker->has_thread)
		run(worker);
	return worker;
}

struct worker *worker_start(void (*work)(void *data), void *data)
{
	return start(work, data, false);
}

struct worker *worker_start_aside(void (*work)(void *data), void *data)
{
	return start(work, data, true);
}

void worker_yield(void)
{
	enum { TURN_US = 40, LONG_WAIT_US = 1000 };

	if (!current || current->is_urgent)
		return;

	int64_t now_us = g_get_monotonic_time();

	if (now_us - current->yielded_us < TURN_US)
		return;
	sched_yield();
	current->yielded_us = g_get_monotonic_time();

	/* The other task is then busy with its own work, and would get all of the worker's share. */
	if (current->yielded_us - now_us > LONG_WAIT_US)
		current->is_urgent = true;
}

unsigned worker_count_busy(void)
{
	return busy_count;
}

bool worker_is_done(const struct worker *worker)
{
	return worker->is_done;
}

void worker_join(struct worker *worker)
{
	worker->is_urgent = true;
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);
	g_free(worker);
}
