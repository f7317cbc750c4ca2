#include "supervisor/objects/clock.h"

#include <time.h>
#include <unistd.h>

#include "linux-gnu/agent.h"
#include "linux-gnu/arch.h"

/* A stop takes at most this long to reach us. Beyond it, the program was at work. */
enum { TRANSIT_MAX_NS = 30000, TRANSIT_WARM_UP = 32 };

enum {
	/* The passage varies: one takes up to this many times the least, and their mean this many. */
	SINGLE_SPREAD = 6,
	MEAN_SPREAD = 4,
	RARE_SPREAD = 100, /* more than this is work, whatever the other stops were like */
	MEAN_OF = 16,
};

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void clock_start(struct session_clock *clock, bool measures_durations)
{
	clock->start_realtime_ns = read_clock(CLOCK_REALTIME);
	clock->start_ns = read_clock(CLOCK_MONOTONIC);
	clock->start_ticks = arch_native()->agent ? arch_native()->agent->ticks() : 0;
	clock->reads_schedules = measures_durations &&
				 schedule_read(&clock->schedules, getpid(), &(struct proc_schedule){ 0 });
}

uint64_t clock_now(const struct session_clock *clock)
{
	return read_clock(CLOCK_MONOTONIC) - clock->start_ns;
}

uint64_t clock_cpu_time(void)
{
	return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

/*
 * The time from a resume to the next stop is the program's work plus the kernel's passage each way. Many
 * stops follow next to no work, so a low quantile measures the passage. The estimate settles where one
 * interval in nine is below it.
 */
void clock_note_interval(struct session_clock *clock, uint64_t interval_ns)
{
	uint64_t estimate = clock->transit_ns;

	if (clock->transit_samples++ < TRANSIT_WARM_UP)
		estimate = estimate ? MIN(estimate, interval_ns) : interval_ns;
	else if (interval_ns < estimate)
		estimate -= estimate / 32;
	else
		estimate += estimate / 256;
	clock->transit_ns = MIN(estimate, TRANSIT_MAX_NS);
}

uint64_t clock_resolution(const struct session_clock *clock)
{
	return (MEAN_SPREAD - 1) * clock->transit_ns;
}

static struct stop_site *site_of(struct session_clock *clock, uint64_t place)
{
	return &clock->stop_sites[(place ^ place >> 10) % STOP_SITES];
}

uint64_t clock_quiet_passage(struct session_clock *clock, uint64_t place, uint64_t interval_ns)
{
	const struct stop_site *site = site_of(clock, place);

	return site->place == place && site->count == MEAN_OF &&
			       site->mean_ns <= MEAN_SPREAD * clock->transit_ns &&
			       interval_ns <= SINGLE_SPREAD * clock->transit_ns
		       ? site->mean_ns
		       : 0;
}

/*
 * The passage takes far longer than most work, and varies by more. So its excess over the least would add up,
 * at a frequent stop, to a time that dwarfs the program's. Work counts only if it stands out.
 */
uint64_t clock_work_before_stop(struct session_clock *clock, uint64_t place, uint64_t cpu_ns, bool is_kernels)
{
	struct stop_site *site = site_of(clock, place);
	uint64_t transit_ns = clock->transit_ns, rare_ns = RARE_SPREAD * transit_ns;

	if (site->place != place)
		*site = (struct stop_site){ .place = place };
	site->count = MIN(site->count + 1, MEAN_OF);
	site->mean_ns = (site->mean_ns * (site->count - 1ULL) + MIN(cpu_ns, rare_ns)) / site->count;

	bool stands_out = site->count == MEAN_OF ? site->mean_ns > MEAN_SPREAD * transit_ns
						 : is_kernels || cpu_ns > SINGLE_SPREAD * transit_ns;

	return (stands_out || cpu_ns > rare_ns) && cpu_ns > transit_ns ? cpu_ns - transit_ns : 0;
}
