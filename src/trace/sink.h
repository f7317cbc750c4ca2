/* Whatever consumes events: a view, the recording, or a filter in front of another sink. */
#pragma once

#include <glib.h>

#include "trace/event.h"

/* What a sink asks of the source. After either request the stream still closes its calls and ends. */
enum verdict {
	VERDICT_CONTINUE,
	VERDICT_FINISH, /* end the trace: the sink has enough, or its output has failed */
	VERDICT_STOP,	/* end it, and leave the event's process stopped for a debugger */
};

/* Details that cost something to collect, as bits. */
enum want {
	WANT_VALUES = 1 << 0,
	WANT_CALLER = 1 << 1,
	WANT_SOURCE = 1 << 2,	    /* files and lines, in functions and locations */
	WANT_BACKTRACE = 1 << 3,    /* on enter */
	WANT_HALTED = 1 << 4,	    /* the thread must still be at the call when the verdict is given */
	WANT_SIGNAL_STACK = 1 << 5, /* a backtrace on EVENT_SIGNAL */
	WANT_PAUSES = 1 << 12,
	WANT_TALLIES = 1 << 13, /* it makes do with a count for calls that are too short to time */
	WANT_SCAN = 1 << 6,	/* EVENT_SCAN and EVENT_SOCKET */
	/* With no function: some will want values; a backtrace or a halt; or their callers or backtraces. */
	WANT_SOME_VALUES = 1 << 16,
	WANT_SOME_HALTED = 1 << 17,
	WANT_SOME_CALLERS = 1 << 19,
	/* With no function: it makes do with a build ID for the lines of callers in the C library. */
	WANT_LINES_LATER = 1 << 18,

	WANTS_LOCATIONS = WANT_CALLER | WANT_SOURCE | WANT_BACKTRACE | WANT_SIGNAL_STACK,
};

/* A call that has no values and made no traced call, and returned without waiting or failing. */
struct leaf_call {
	const struct function *function;
	const struct code_location *caller;
	uint64_t enter_ns, leave_ns, duration_ns;
};

/* An enter or a leave in a run. */
struct call_step {
	uint64_t time_ns;
	union {
		struct {
			const struct function *function;
			const struct code_location *caller;
		} enter;
		struct {
			uint64_t duration_ns, result;
		} leave;
	};
	uint16_t to_enter; /* for a leave: how many steps back its enter is; else 0 */
	uint16_t capture_offset, capture_size;
	bool has_values;
};

enum { RUN_STEPS_MAX = 256 };

/* Whole calls that follow or hold each other, and that all returned without waiting or failing. */
struct call_run {
	const struct call_step *steps;
	size_t count;		 /* not 0 */
	const uint8_t *captures; /* in the order of the steps, with no gaps */
};

static inline struct capture call_step_capture(const struct call_step *step, const uint8_t *captures)
{
	return (struct capture){ step->capture_size ? captures + step->capture_offset : NULL,
				 step->capture_size };
}

struct sink;

struct sink_ops {
	/*
	 * Asked once for each function before its first event, when only its names are filled in, and once
	 * with NULL for the events that are not calls.
	 */
	unsigned (*wants)(struct sink *sink, const struct function *function);
	enum verdict (*event)(struct sink *sink, const struct event *event);
	/* Called about every 25 ms of a live run: show what is being held back. */
	enum verdict (*flush)(struct sink *sink, uint64_t time_ns);
	/* Writes what remains and frees the sink. Reports the first failure that it met. */
	bool (*close)(struct sink *sink, GError **error);
	/*
	 * May be NULL. Takes a series of leaf calls, as it would their enters and leaves, but faster. where
	 * is an enter that has their thread, stack and depth, and nothing else.
	 */
	enum verdict (*leaves)(struct sink *sink, const struct event *where, const struct leaf_call *calls,
			       size_t count);
	/* May be NULL. The same for calls that may have values, and may nest. */
	enum verdict (*run)(struct sink *sink, const struct event *where, struct call_run run);
};

/* The first member of each kind of sink. */
struct sink {
	const struct sink_ops *ops;
};

/* Operations for a sink that needs no details, or holds nothing back. */
unsigned sink_wants_nothing(struct sink *sink, const struct function *function);
enum verdict sink_flush_nothing(struct sink *sink, uint64_t time_ns);

/* Gives a sink leaf calls as separate events. */
enum verdict sink_spell_out(struct sink *sink, const struct event *where, const struct leaf_call *calls,
			    size_t count);

static inline enum verdict sink_take_leaves(struct sink *sink, const struct event *where,
					    const struct leaf_call *calls, size_t count)
{
	return (sink->ops->leaves ?: sink_spell_out)(sink, where, calls, count);
}

enum verdict sink_spell_out_run(struct sink *sink, const struct event *where, struct call_run run);

static inline enum verdict sink_take_run(struct sink *sink, const struct event *where, struct call_run run)
{
	return (sink->ops->run ?: sink_spell_out_run)(sink, where, run);
}
