/*
 * Walks outwards through a thread's Python frames, for the supervisor and for the agent. They come in runs:
 * each is what one native frame of the evaluator is interpreting. Freestanding: see capture.h.
 */
#pragma once

#include "values/capture/python.h"

struct python_walk {
	const struct memory_reader *memory;
	const struct python_layout *layout;
	address_t frame; /* the next one; 0 at the end */
	address_t cframe;
	/* An address in the native frame of the current run. 0 if the run is long, and in 3.9, which keeps
	 * none. */
	address_t anchor;
	uint32_t links;
	bool run_has_ended;
};

/* Whether a thread state's id, which is a pthread_t, is that of the thread with this thread pointer. */
static inline bool python_id_matches(address_t id, address_t thread_pointer)
{
	enum { THREAD_BLOCK_MAX = 4096 };

	return thread_pointer - id < THREAD_BLOCK_MAX;
}

#pragma GCC visibility push(hidden)

/* state may be 0. */
struct python_walk python_walk_start(const struct memory_reader *memory, const struct python_layout *layout,
				     address_t state);

/* The next frame of the current run. After the last it returns 0, and goes over to the next run. */
address_t python_walk_next(struct python_walk *walk);

#pragma GCC visibility pop

/* Whether the native frame that has this part of the stack is making the current run. */
static inline bool python_walk_is_in(const struct python_walk *walk, struct range native, bool is_evaluator)
{
	return walk->frame && (walk->anchor ? range_contains(native, walk->anchor) : is_evaluator);
}
