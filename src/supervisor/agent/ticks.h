/* The agent's clock, which counts CPU ticks, and what a hook costs by it. */
#pragma once

#include "agent/layout.h"
#include "supervisor/objects/session.h"

/* One moment on both clocks. Ticks near it convert with next to no error, whatever the clocks' drift. */
struct tick_anchor {
	uint64_t ticks, time_ns;
	uint64_t scale; /* nanoseconds for each 2^32 ticks */
};

struct tick_anchor ticks_anchor(const struct session *session);

static inline uint64_t ticks_to_ns(const struct tick_anchor *anchor, uint64_t ticks)
{
	return (unsigned __int128)ticks * anchor->scale >> 32;
}

static inline uint64_t ticks_of_ns(const struct tick_anchor *anchor, uint64_t ns)
{
	return ((unsigned __int128)ns << 32) / MAX(anchor->scale, 1);
}

/* The session's time at ticks, which is taken to be no later than the anchor. */
static inline uint64_t ticks_time(const struct tick_anchor *anchor, uint64_t ticks)
{
	uint64_t ago_ns = ticks < anchor->ticks ? ticks_to_ns(anchor, anchor->ticks - ticks) : 0;

	return anchor->time_ns - MIN(ago_ns, anchor->time_ns);
}

/* The other way round. A time after the anchor has the greatest ticks there are. */
static inline uint64_t ticks_at(const struct tick_anchor *anchor, uint64_t time_ns)
{
	if (time_ns > anchor->time_ns)
		return UINT64_MAX;
	return anchor->ticks - ticks_of_ns(anchor, anchor->time_ns - time_ns);
}

/* Sets the clock's period_ticks, and its hook_ns by running a hook and the agent in this process. */
void ticks_calibrate(struct session *session);
