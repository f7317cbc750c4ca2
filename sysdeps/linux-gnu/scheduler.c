#include "linux-gnu/scheduler.h"

#include <glib.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/worker.h"
#include "linux-gnu/schedule.h"

enum { SHORTEST_SLICE_NS = 100000 };

/* The first version of the kernel's struct sched_attr, which glibc has only since 2.41. */
struct attributes {
	uint32_t size, policy;
	uint64_t flags;
	int32_t nice;
	uint32_t priority;
	uint64_t runtime_ns, deadline_ns, period_ns;
};

void scheduler_ask_for_prompt_wakeups(void)
{
	struct attributes attributes = { 0 };

	if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) < 0 ||
	    attributes.policy != SCHED_OTHER)
		return;
	attributes.runtime_ns = SHORTEST_SLICE_NS;
	syscall(SYS_sched_setattr, 0, &attributes, 0);
}

uint64_t scheduler_count_preemptions(void)
{
	struct rusage usage = { 0 };

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nivcsw;
}

/* The count is the whole machine's, so it errs towards busy if the caller may use only some of the CPUs. */
bool scheduler_has_spare_cpu(void)
{
	enum { RUNNABLE_FIELD = 3 };
	g_autofree char *text = NULL;
	unsigned cpus = schedule_count_cpus();

	if (cpus == 1 || !g_file_get_contents("/proc/loadavg", &text, NULL, NULL))
		return false;

	g_auto(GStrv) fields = g_strsplit(text, " ", 0);

	return g_strv_length(fields) > RUNNABLE_FIELD &&
	       g_ascii_strtoull(fields[RUNNABLE_FIELD], NULL, 10) <= cpus + worker_count_busy();
}
