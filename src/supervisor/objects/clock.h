/* The session's clock, and what the tracer's own work costs the program by it. */
#pragma once

#include "linux-gnu/schedule.h"

enum { STOP_SITES = 1024, HOOK_MEANS_A_ROUND = 24 };

/* See hook_cost.h. */
struct hook_estimate {
	uint64_t calibrated_ns;
	uint32_t round, means, sites; /* the second and third are counts in this round */
	uint64_t means_ns[HOOK_MEANS_A_ROUND];
};

struct session_clock {
	uint64_t start_ns, start_realtime_ns;
	uint64_t start_ticks; /* the agent's clock at that moment */
	uint64_t hook_ns;     /* what one hit of a jump costs; 0 until there is an agent */
	struct hook_estimate hook_estimate;
	uint64_t counter_ps;   /* the same for a call that is only counted, in picoseconds */
	uint64_t period_ticks; /* see struct thread_clock; 0 if no thread is to read its own */
	bool reads_schedules;  /* the threads' CPU times are known */
	bool tells_waits;      /* and nothing but billing.h moves their times on */
	struct schedule_reader schedules;

	uint64_t transit_ns; /* the kernel's part of the time from a resume to the next stop */
	uint64_t transit_samples;
	/* By a hash of the place of a stop: how much time has led up to the recent ones. */
	struct stop_site {
		uint64_t place;
		uint32_t count, mean_ns;
	} stop_sites[STOP_SITES];
};

void clock_start(struct session_clock *clock, bool measures_durations);

/* Wall time since the start. */
uint64_t clock_now(const struct session_clock *clock);

/* The CPU time that the calling thread has used. Unlike wall time, it takes a syscall. */
uint64_t clock_cpu_time(void);

/* Refines transit_ns with the CPU time from one resume to the next stop. */
void clock_note_interval(struct session_clock *clock, uint64_t interval_ns);

/*
 * How much of the CPU time that has led up to a stop was the program's work. place tells the stop from those
 * at other instructions. is_kernels says that the work was a syscall's.
 */
uint64_t clock_work_before_stop(struct session_clock *clock, uint64_t place, uint64_t cpu_ns,
				bool is_kernels);

/* The usual CPU time before a stop at place, if no work would count in an interval this short; else 0. */
uint64_t clock_quiet_passage(struct session_clock *clock, uint64_t place, uint64_t interval_ns);

/* The most work that may be lost in one passage through the kernel. */
uint64_t clock_resolution(const struct session_clock *clock);
