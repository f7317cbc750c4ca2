#include "linux-gnu/schedule.h"

#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "linux-gnu/proc.h"

static bool read_file(int fd, struct proc_schedule *schedule)
{
	char text[80], *next = text;
	ssize_t size = pread(fd, text, sizeof text - 1, 0);

	if (size <= 0)
		return false;
	text[size] = 0;
	schedule->cpu_ns = strtoull(next, &next, 10);
	schedule->delay_ns = strtoull(next, &next, 10);
	schedule->slices = strtoull(next, &next, 10);
	return schedule->slices;
}

bool schedule_read(struct schedule_reader *reader, pid_t tid, struct proc_schedule *schedule)
{
	__auto_type file = &reader->files[tid % SCHEDULE_FILES];

	if (file->tid == tid && read_file(file->fd, schedule))
		return true;
	if (file->tid)
		close(file->fd);
	file->fd = proc_open(tid, "schedstat", O_RDONLY);
	file->tid = file->fd < 0 ? 0 : tid;
	return file->tid && read_file(file->fd, schedule);
}

void schedule_reader_clear(struct schedule_reader *reader)
{
	for (size_t i = 0; i < SCHEDULE_FILES; i++)
		if (reader->files[i].tid)
			close(reader->files[i].fd);
	*reader = (struct schedule_reader){ 0 };
}

/* Reads count fields of a thread's stat file, from the one that proc(5) gives that number. Leaves them if it
 * is gone. */
static void read_stat(pid_t tid, int first, uint64_t *numbers, size_t count)
{
	enum { NAME_FIELD = 2 };
	g_autofree char *name = g_strdup_printf("task/%d/stat", tid);
	g_autofree char *text = proc_read(tid, name);
	char *field = text ? strrchr(text, ')') : NULL;

	for (int i = NAME_FIELD; field && i < first; i++)
		field = strchr(field + 1, ' ');
	for (size_t i = 0; field && i < count; i++)
		numbers[i] = strtoull(field, &field, 10);
}

struct thread_usage schedule_usage(pid_t tid)
{
	enum { MAJOR_FAULTS_FIELD = 12 };
	uint64_t numbers[4] = { 0 };

	read_stat(tid, MAJOR_FAULTS_FIELD, numbers, G_N_ELEMENTS(numbers));
	return (struct thread_usage){ numbers[0], numbers[2], numbers[3] };
}

/* The value in a line of a sched file. A time is in milliseconds with six decimals, and is returned in
 * nanoseconds. */
static uint64_t find_value(const char *text, const char *label)
{
	enum { NS_PER_MS = 1000000 };
	const char *line = text ? g_strrstr(text, label) : NULL; /* the thread's name comes first */
	char *end = line ? strchr(line, ':') : NULL;
	uint64_t value = end ? strtoull(end + 1, &end, 10) : 0;

	return end && *end == '.' ? value * NS_PER_MS + strtoull(end + 1, NULL, 10) : value;
}

bool schedule_last_run(pid_t tid, struct last_run *run)
{
	enum { PROCESSOR_FIELD = 39 };
	uint64_t before = CPU_SETSIZE, after = CPU_SETSIZE;

	read_stat(tid, PROCESSOR_FIELD, &before, 1);

	g_autofree char *text = proc_read(tid, "sched");

	read_stat(tid, PROCESSOR_FIELD, &after, 1);
	*run = (struct last_run){ after, find_value(text, "\nse.exec_start "),
				  find_value(text, "\nnr_voluntary_switches ") };
	return before == after && after < CPU_SETSIZE && run->end_ns;
}

uint64_t schedule_cpu_clock(unsigned cpu)
{
	cpu_set_t allowed, only;
	struct last_run run;

	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	if (sched_getaffinity(0, sizeof allowed, &allowed) < 0 ||
	    sched_setaffinity(0, sizeof only, &only) < 0)
		return 0;
	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &(struct timespec){ 0 }); /* brings the scheduler up to date */

	bool is_read = schedule_last_run(gettid(), &run) && run.cpu == cpu;

	sched_setaffinity(0, sizeof allowed, &allowed);
	return is_read ? run.end_ns : 0;
}

/* The call fails if the machine has more CPUs than the set holds. */
unsigned schedule_count_cpus(void)
{
	cpu_set_t allowed;

	return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
}
