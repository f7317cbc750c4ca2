/*
 * Follows what a hook costs in the program. The calibration runs one site with everything in the cache, and
 * real code costs a few nanoseconds more, which over millions of calls would favour the smallest functions.
 *
 * The mean time before a site's records is the hook's cost plus the program's work. Among many hot sites,
 * a good part follow next to no work, so the lower quartile of those means is close to the usual cost. Among
 * few, the least is taken.
 */
#pragma once

#include "supervisor/agent/agent.h"

/* Samples the first of the ring's unread records, and may change the session's hook_ns. */
void hook_cost_sample(const struct drain *drain, const struct ring *ring);

/*
 * What to take out of the gap before a record at a site. Some clocks tick in steps as long as a hook, and
 * then many of those gaps are shorter than its cost. The site's next hits make up for that.
 */
static inline uint64_t hook_cost_due(int32_t *credit_ns, uint64_t gap_ns, uint64_t cost_ns)
{
	enum { CREDIT_MAX_NS = 64 };
	uint64_t due_ns = cost_ns - *credit_ns;

	*credit_ns = (int32_t)CLAMP((int64_t)(gap_ns - due_ns), -CREDIT_MAX_NS, 0);
	return due_ns;
}
