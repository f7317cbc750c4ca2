#include "supervisor/control/sleepers.h"

#include "supervisor/selection/wait_rules.h"

/* The scheduler's clock is not tuned as the timers' is, so one part in so many of its time is not trusted. */
enum { DRIFT_PARTS = 1000 };

struct sleeper {
	uint64_t slept_ns, as_of_ns;
	uint64_t sleeps;
};

/* Each CPU has its own, which leaves out the time of interrupts and of other virtual machines. */
struct cpu_clock {
	uint64_t reading_ns, as_of_ns;
};

static bool may_time_out(struct session *session, pid_t tid)
{
	const struct arch *arch = arch_native();
	struct proc_sleep sleep;

	/* A 32-bit program's numbers mean other calls. */
	return proc_sleep(tid, &sleep) &&
	       (sleep.pc <= UINT32_MAX ||
		wait_rule(syscall_rule(session->syscall_rules, arch, sleep.request.number)));
}

static const struct cpu_clock *clock_of(struct session *session, GArray *clocks, unsigned cpu)
{
	g_array_set_size(clocks, MAX(clocks->len, cpu + 1));

	struct cpu_clock *clock = &g_array_index(clocks, struct cpu_clock, cpu);

	if (!clock->as_of_ns) {
		clock->reading_ns = schedule_cpu_clock(cpu);
		clock->as_of_ns = session_now(session);
	}
	return clock;
}

void sleepers_survey(struct session *session, pid_t pid)
{
	g_autoptr(GArray) tids = proc_threads(pid);
	g_autoptr(GArray) clocks = g_array_new(false, true, sizeof(struct cpu_clock));

	for (unsigned i = 0; i < tids->len; i++) {
		pid_t tid = g_array_index(tids, pid_t, i);
		struct last_run run;

		/* The thread may be on its way to sleep, unless it is seen asleep both before and after. */
		if (!may_time_out(session, tid) || !schedule_last_run(tid, &run) ||
		    !may_time_out(session, tid))
			continue;
		const struct cpu_clock *clock = clock_of(session, clocks, run.cpu);
		struct sleeper sleeper = { clock->reading_ns - run.end_ns, clock->as_of_ns, run.sleeps };

		if (clock->reading_ns > run.end_ns)
			g_hash_table_insert(session->sleepers, GINT_TO_POINTER(tid),
					    g_memdup2(&sleeper, sizeof sleeper));
	}
}

uint64_t sleepers_take(struct thread *thread)
{
	g_autofree struct sleeper *sleeper = NULL;
	struct last_run run;

	/* It was asleep just before the stop, which counts as one sleep. If there were more, this is a later
	 * wait. */
	if (!g_hash_table_steal_extended(thread->session->sleepers, GINT_TO_POINTER(thread->tid), NULL,
					 (void **)&sleeper) ||
	    !thread->seized_asleep.pc || !schedule_last_run(thread->tid, &run) ||
	    run.sleeps != sleeper->sleeps + 1)
		return 0;
	return sleeper->slept_ns - sleeper->slept_ns / DRIFT_PARTS + thread->stopped_ns - sleeper->as_of_ns;
}
