/*
 * Counts and times for each function: the model behind the summary. It prints nothing. Its memory grows with
 * the number of functions, and with that of threads if it keeps them apart, but never with that of calls.
 */
#pragma once

#include "trace/sink.h"
#include "views/models/frames.h"
#include "views/models/histogram.h"

struct profile_row {
	const struct function *function;
	pid_t pid, tid; /* 0 unless threads are kept apart */
	uint64_t calls, errors;
	uint64_t total_ns; /* with recursion counted once */
	uint64_t self_ns, self_wait_ns;
	uint64_t untimed_calls; /* their time is in their callers' self time */
	uint64_t callee_calls;	/* that it has made */
	uint64_t doubt_ns;	/* that stops have cast on self_ns */
	/* Of single calls. While none has been timed, a minimum is above its maximum. */
	uint64_t min_ns, max_ns, self_min_ns, self_max_ns;
	uint64_t off_cpu_ns;	     /* the part of total_ns */
	uint64_t samples;	     /* that found its own code running, with what is inlined into that */
	uint64_t sampled_callees_ns; /* what samples have found in untraced functions under its calls */
	uint64_t latest_sample;	     /* the number of the last one that it was in; 0 for a traced function */
	struct histogram durations;
};

/* Spells that threads spent off the CPU. */
struct absence {
	uint64_t count, ns;
};

struct profile {
	GPtrArray *rows; /* in order of first call */
	bool started, tells_waits;
	uint64_t samples;
	uint64_t wall_ns, overhead_ns;
	uint64_t doubt_ns; /* see struct end_event */
	struct absence blocked, preempted;
	uint64_t worked_ns; /* the CPU time of the threads that have ended, in calls or not */
	GPtrArray *threads; /* if they are kept apart: a row with no function for each such time, which is its
			       self_ns */

	/* The rest is private. */
	struct frames frames;
	GPtrArray *by_function; /* indexed by id: the row last used */
	GHashTable *by_thread;	/* NULL unless threads are kept apart */
};

void profile_init(struct profile *profile, bool by_thread);
void profile_clear(struct profile *profile);

/* Takes any event of a stream. It is inline because a live run brings tens of millions a second. */
static inline void profile_add(struct profile *profile, const struct event *event);

/* Takes leaf calls until one needs a new row or stack. Returns how many it took. */
size_t profile_add_leaves(struct profile *profile, const struct event *where, const struct leaf_call *calls,
			  size_t count);

/* A percentile of the durations of a row's calls. 0 if none was timed. */
uint64_t profile_percentile(const struct profile_row *row, unsigned percent);

/* How far off the row's self time may be. */
uint64_t profile_doubt(const struct profile *profile, const struct profile_row *row);

/* Whether the row's self time may be wrong by half or more: it is short beside what measuring it has cost. */
bool profile_is_uncertain(const struct profile *profile, const struct profile_row *row);

/* The rest is how profile_add() works. */

/* Takes an enter that needs a row or room on its stack, and the events that are not calls. */
void profile_add_slowly(struct profile *profile, const struct event *event);

static inline void profile_enter(struct profile_row *row, struct frame_stack *stack,
				 const struct event *enter)
{
	frames_enter(stack, enter->call.function->id)->data = row;
	if (G_LIKELY(!enter->call.inherited))
		row->calls++;
}

static inline struct profile_row *profile_known_row(const struct profile *profile,
						    const struct function *function, pid_t tid)
{
	struct profile_row *row =
		function->id < profile->by_function->len ? profile->by_function->pdata[function->id] : NULL;

	return row && (!row->tid || row->tid == tid) ? row : NULL;
}

static inline bool profile_try_enter(struct profile *profile, const struct event *enter)
{
	struct profile_row *row = profile_known_row(profile, enter->call.function, enter->tid);
	struct frame_stack *stack = frames_ready(&profile->frames, enter);

	if (G_UNLIKELY(!row || !stack))
		return false;
	profile_enter(row, stack, enter);
	return true;
}

static inline void profile_widen(uint64_t *min, uint64_t *max, uint64_t ns)
{
	if (G_UNLIKELY(ns < *min))
		*min = ns;
	if (G_UNLIKELY(ns > *max))
		*max = ns;
}

static inline void profile_leave(struct profile *profile, const struct event *leave)
{
	struct closed_frame frame;

	if (!frames_leave(&profile->frames, leave, &frame))
		return;

	struct profile_row *row = frame.data;

	row->self_ns += frame.self_ns;
	row->self_wait_ns += frame.self_wait_ns;
	if (frame.parent_data)
		((struct profile_row *)frame.parent_data)->callee_calls++;
	if (frame.outermost)
		row->total_ns += frame.total_ns;
	if (G_UNLIKELY(leave->call.failed))
		row->errors++;
	/* Neither has the duration of a whole call. */
	if (G_UNLIKELY(leave->call.untimed || leave->call.inherited))
		return;
	profile_widen(&row->min_ns, &row->max_ns, frame.total_ns);
	profile_widen(&row->self_min_ns, &row->self_max_ns, frame.self_ns);
	histogram_add(&row->durations, frame.total_ns);
}

/* False if the event is one for profile_add_slowly(). */
static inline bool profile_add_quickly(struct profile *profile, const struct event *event)
{
	if (event->kind != EVENT_LEAVE)
		return event->kind == EVENT_ENTER && profile_try_enter(profile, event);
	profile_leave(profile, event);
	return true;
}

static inline void profile_add(struct profile *profile, const struct event *event)
{
	if (G_UNLIKELY(!profile_add_quickly(profile, event)))
		profile_add_slowly(profile, event);
}

/* Then its times are CPU times. */
bool profile_has_only_samples(const struct profile *profile);
