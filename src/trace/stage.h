/* A sink that stands in front of another, which it owns, and passes events on to it. */
#pragma once

#include "trace/open_calls.h"
#include "trace/sink.h"

/* The first member of each stage. */
struct stage {
	struct sink sink;
	struct sink *next;
};

/* Operations that only pass the request on, but for WANT_TALLIES. stage_close() then frees the stage. */
unsigned stage_wants(struct sink *sink, const struct function *function);
enum verdict stage_flush(struct sink *sink, uint64_t time_ns);
bool stage_close(struct sink *sink, GError **error);
enum verdict stage_leaves(struct sink *sink, const struct event *where, const struct leaf_call *calls,
			  size_t count);
enum verdict stage_run(struct sink *sink, const struct event *where, struct call_run run);

static inline enum verdict stage_pass(struct stage *stage, const struct event *event)
{
	return stage->next->ops->event(stage->next, event);
}

enum verdict stage_pass_at_depth(struct stage *stage, const struct event *event, uint32_t depth);

/* Passes on the enters of the stack's first count calls, except those that it has passed already. */
enum verdict stage_show(struct stage *stage, struct open_stack *stack, uint32_t count);

/* Passes on a notice that has the time and thread of another event. */
enum verdict stage_notice(struct stage *stage, const struct event *at, bool warning, const char *text);

static inline enum verdict verdict_join(enum verdict a, enum verdict b)
{
	return MAX(a, b);
}

/* True for the events that are about the whole trace, which no filter removes. */
static inline bool event_is_global(const struct event *event)
{
	return event->kind == EVENT_START || event->kind == EVENT_END || event->kind == EVENT_NOTICE ||
	       event->kind == EVENT_COUNTER || event->kind == EVENT_REQUEST ||
	       event->kind == EVENT_DIRECTORY || event->kind == EVENT_SCAN || event->kind == EVENT_SOCKET;
}

/* True for the events that are a part of the call around them, and go when it goes. */
static inline bool event_is_incident(const struct event *event)
{
	return event->kind == EVENT_RETURN_AGAIN || event->kind == EVENT_THROW ||
	       event->kind == EVENT_CATCH || event->kind == EVENT_SCHED || event->kind == EVENT_PAUSE ||
	       event->kind == EVENT_SAMPLE;
}
