/*
 * Puts Python's frames into a stack that the agent is taking, in place of the evaluator's. Each is written as
 * its key. The supervisor adds a key to the unwind cache once it has named that frame, so a frame that is new
 * takes the slow path, while its code is still there to be read.
 */
#pragma once

#include "agent/unwind_cache.h"
#include "values/capture/python_objects.h"
#include "values/capture/python_stack.h"

struct python_frames {
	struct thread_buffer *buffer;
	struct python_walk walk; /* its layout is NULL until the stack has come to the interpreter */
	bool has_run, has_failed;
};

/* The state that the supervisor last saw may have been freed since. A fault then only means the slow path. */
static inline void python_frames_start(struct python_frames *frames)
{
	const struct python_thread *thread = &frames->buffer->python_thread;

	frames->buffer->may_fault = true;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);

	bool is_ours = python_id_matches(object_word(NULL, thread->state, thread->layout.thread.id),
					 frames->buffer->registers.thread_pointer);

	frames->walk = python_walk_start(NULL, &thread->layout, is_ours ? thread->state : 0);
}

/* Appends the current run from index start on. Returns the new count, or count if the run has no frames. */
static inline uint32_t python_frames_add_run(struct python_frames *frames, const struct unwind_cache *cache,
					     address_t *addresses, uint32_t start, uint32_t count)
{
	struct unwind_rule rule;

	frames->has_run = true;
	for (address_t frame; start < AGENT_FRAMES_MAX && (frame = python_walk_next(&frames->walk));
	     count = ++start) {
		addresses[start] = python_frame_key(NULL, frames->walk.layout, frame);
		frames->has_failed |= !addresses[start] || !unwind_cache_find(cache, addresses[start], &rule);
	}
	return count;
}

/* For the last of count addresses, which is in the interpreter and has that part of the stack. Returns the
 * new count. */
static inline uint32_t python_frames_pass(struct python_frames *frames, const struct unwind_cache *cache,
					  struct range native, bool is_evaluator, address_t *addresses,
					  uint32_t count)
{
	if (!frames->walk.layout)
		python_frames_start(frames);
	if (python_walk_is_in(&frames->walk, native, is_evaluator))
		return python_frames_add_run(frames, cache, addresses, count - 1, count);

	/* The thread has another state by now. */
	frames->has_failed |= is_evaluator && !frames->has_run;
	return count;
}

/* Appends the runs whose native frames were not found. Returns the count, or 0 if the supervisor must take
 * this stack. */
static inline uint32_t python_frames_finish(struct python_frames *frames, const struct unwind_cache *cache,
					    address_t *addresses, uint32_t count)
{
	while (frames->walk.frame && count < AGENT_FRAMES_MAX && !frames->has_failed)
		count = python_frames_add_run(frames, cache, addresses, count, count);
	return frames->has_failed ? 0 : count;
}
