/* What the scheduler has counted for a thread. Anyone may read that. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct proc_schedule {
	uint64_t cpu_ns;   /* exact only while the thread is off the CPU */
	uint64_t delay_ns; /* spent waiting for a CPU */
	uint64_t slices;   /* how often it has been given one */
};

enum { SCHEDULE_FILES = 32 };

/* Keeps the files of recent threads open, which makes a reading five times quicker. Starts as all zero. */
struct schedule_reader {
	struct {
		pid_t tid;
		int fd;
	} files[SCHEDULE_FILES];
};

/* False if the thread is gone, or the kernel does not count. */
bool schedule_read(struct schedule_reader *reader, pid_t tid, struct proc_schedule *schedule);
void schedule_reader_clear(struct schedule_reader *reader);

struct thread_usage {
	uint64_t major_faults; /* those that have had to wait for a disk */
	uint64_t user_ticks, system_ticks;
};

/* All zero if the thread is gone. */
struct thread_usage schedule_usage(pid_t tid);

struct last_run {
	unsigned cpu;
	uint64_t end_ns; /* by that CPU's clock */
	uint64_t sleeps; /* how often it has given up a CPU of its own accord */
};

/* For a thread that is not running. False if it is gone, or if the kernel does not say. */
bool schedule_last_run(pid_t tid, struct last_run *run);

/* Reads that clock, by running on the CPU for a moment. 0 if that is not allowed. */
uint64_t schedule_cpu_clock(unsigned cpu);

/* How many CPUs the caller may run on. */
unsigned schedule_count_cpus(void);
