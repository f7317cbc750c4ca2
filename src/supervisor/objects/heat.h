/* Counts a site's traps, to decide when it has earned a jump. */
#pragma once

#include <stdint.h>

struct heat {
	uint32_t hits;
	uint32_t streak;     /* for a syscall: its hits since one that found no file */
	uint32_t delay;	     /* further hits to wait, after a promotion that did not last */
	const char *refusal; /* why it must stay a trap, or NULL */
};

/* Each setback doubles the wait, so that two sites that keep displacing each other cost little. */
static inline void heat_cool(struct heat *heat)
{
	heat->hits = 0;
	heat->delay = heat->delay < UINT32_MAX / 4 ? heat->delay * 2 + 1 : heat->delay;
}
