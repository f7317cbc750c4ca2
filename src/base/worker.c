#include "base/worker.h"

#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LONG_SLICE_NS = 10000000, STACK_SIZE = 1 << 20 /* the usual 8 MiB would count under ulimit -v */ };

struct worker {
	void (*work)(void *data);
	void *data;
	pthread_t thread;
	bool has_thread;
	_Atomic bool is_done;
};

void worker_set_crash_stack(void)
{
	static _Thread_local char stack[64 << 10];

	sigaltstack(&(stack_t){ .ss_sp = stack, .ss_size = sizeof stack }, NULL);
}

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
	stack_t earlier;

	/* A sanitizer gives each thread a signal stack, and unmaps whichever it finds at the thread's end. */
	sigaltstack(NULL, &earlier);
	worker_set_crash_stack();
	if (gettid() != getpid())
		ask_for_long_slices();
	worker->work(worker->data);
	sigaltstack(&earlier, NULL);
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

struct worker *worker_start(void (*work)(void *data), void *data)
{
	struct worker *worker = g_new0(struct worker, 1);
	pthread_attr_t attributes;

	worker->work = work;
	worker->data = data;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	block_all_but_crashes(&attributes);
	worker->has_thread = pthread_create(&worker->thread, &attributes, run, worker) == 0;
	pthread_attr_destroy(&attributes);
	if (!worker->has_thread)
		run(worker);
	return worker;
}

bool worker_is_done(const struct worker *worker)
{
	return worker->is_done;
}

void worker_join(struct worker *worker)
{
	if (worker->has_thread)
		pthread_join(worker->thread, NULL);
	g_free(worker);
}
