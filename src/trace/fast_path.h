/*
 * The quick way through the commonest events: calls that nest on one stack, and their returns.
 * It does for those just what stacks.h does, but keeps its state in registers and rewrites only the fields of
 * the event that change. Each step refuses, having done nothing, whatever is not that simple.
 */
#pragma once

#include "trace/stacks.h"

struct fast_path {
	struct shadow_stack *shadow_stack;
	struct event *event;
	struct call_frame *frames, *top; /* top is one past the innermost frame */
	struct range bounds;		 /* of the thread's own stack, if it is on that */
	uint64_t time_ns, clock_ns;	 /* the shadow stack's; the clock is the stack's */
	uint64_t wait_ns;
};

/* Until fast_path_end(), nothing else may use the shadow stack. */
static inline struct fast_path fast_path_begin(struct shadow_stack *shadow_stack, struct event *event)
{
	struct stack *stack = shadow_stack->active;

	/* Field by field: zeroing the whole event would cost more than a short run of records does. */
	event->kind = EVENT_ENTER;
	event->pid = shadow_stack->stacks->pid;
	event->tid = shadow_stack->tid;
	event->stack = stack->id;
	event->time_ns = shadow_stack->time_ns;
	event->values = (struct call_values){ 0 };
	event->backtrace = (struct backtrace){ 0 };
	event->call = (struct call_event){ .how = LEAVE_RETURN };
	return (struct fast_path){
		.shadow_stack = shadow_stack,
		.event = event,
		.frames = stack->frames,
		.top = stack->frames + stack->depth,
		.bounds = stack == shadow_stack->home ? shadow_stack->home_range : (struct range){ 0 },
		.time_ns = shadow_stack->time_ns,
		.clock_ns = shadow_stack->clock_ns + stack->offset_ns,
		.wait_ns = stack->wait_ns,
	};
}

static inline void fast_path_end(const struct fast_path *fast_path)
{
	struct shadow_stack *shadow_stack = fast_path->shadow_stack;
	uint64_t clock_ns = fast_path->clock_ns - shadow_stack->active->offset_ns;

	shadow_stack->stacks->stream->overhead_ns +=
		(fast_path->time_ns - shadow_stack->time_ns) - (clock_ns - shadow_stack->clock_ns);
	shadow_stack->time_ns = fast_path->time_ns;
	shadow_stack->clock_ns = clock_ns;
	shadow_stack->active->depth = fast_path->top - fast_path->frames;
}

/* As shadow_stack_advance(). */
static inline void fast_path_advance(struct fast_path *fast_path, uint64_t time_ns, uint64_t cost_ns)
{
	uint64_t elapsed = time_ns > fast_path->time_ns ? time_ns - fast_path->time_ns : 0;

	fast_path->time_ns += elapsed;
	fast_path->clock_ns += elapsed > cost_ns ? elapsed - cost_ns : 0;
}

static inline bool fast_path_can_enter(const struct fast_path *fast_path, address_t address)
{
	if (fast_path->top == fast_path->frames + fast_path->shadow_stack->active->capacity)
		return false;
	if (fast_path->top == fast_path->frames)
		return range_contains(fast_path->bounds, address);

	const struct call_frame *outer = fast_path->top - 1;

	if (address >= outer->address)
		return false;
	return address + STACK_NEAR > outer->address ||
	       (!outer->switches && range_contains(fast_path->bounds, address));
}

/* The innermost frame, if a call with its position and return address has room to follow it as a tail call.
 */
static inline const struct call_frame *fast_path_can_follow(const struct fast_path *fast_path,
							    address_t address, address_t return_address)
{
	if (fast_path->top == fast_path->frames ||
	    fast_path->top == fast_path->frames + fast_path->shadow_stack->active->capacity)
		return NULL;
	const struct call_frame *frame = fast_path->top - 1;

	return frame->address == address && frame->return_address == return_address && !frame->switches &&
			       range_contains(fast_path->bounds, address)
		       ? frame
		       : NULL;
}

/* Opens a call, of which the stream has yet to hear. */
static inline void fast_path_push(struct fast_path *fast_path, address_t address, address_t return_address,
				  const struct function *function, const struct code_location *caller)
{
	*fast_path->top++ = (struct call_frame){ address,
						 return_address,
						 function,
						 caller,
						 .start_ns = fast_path->clock_ns,
						 .start_wait_ns = fast_path->wait_ns };
}

/* Returns the event to emit. */
static inline const struct event *fast_path_describe_enter(const struct fast_path *fast_path,
							   const struct call_frame *frame, uint64_t time_ns)
{
	struct event *event = fast_path->event;

	event->kind = EVENT_ENTER;
	event->depth = frame - fast_path->frames;
	event->time_ns = time_ns;
	event->call.function = frame->function;
	event->call.caller = frame->caller;
	return event;
}

/* Both at once. */
static inline const struct event *fast_path_enter(struct fast_path *fast_path, address_t address,
						  address_t return_address, const struct function *function,
						  const struct code_location *caller)
{
	fast_path_push(fast_path, address, return_address, function, caller);
	return fast_path_describe_enter(fast_path, fast_path->top - 1, fast_path->time_ns);
}

/* For calls that have each been seen to return before anything else happened. */
static inline void fast_path_emit_leaves(const struct fast_path *fast_path, const struct leaf_call *calls,
					 size_t count)
{
	struct stream *stream = fast_path->shadow_stack->stacks->stream;

	fast_path->event->depth = fast_path->top - fast_path->frames;

	enum verdict verdict = sink_take_leaves(stream->sink, fast_path->event, calls, count);

	stream->verdict = MAX(stream->verdict, verdict);
}

/* How many of the innermost frames return here, as tail calls do together. 0 if one has more than a result to
 * give. */
static inline size_t fast_path_can_leave(const struct fast_path *fast_path, address_t address,
					 address_t return_address)
{
	const struct call_frame *frame = fast_path->top;

	while (frame != fast_path->frames && frame[-1].address == address) {
		frame--;
		if (frame->return_address != return_address || frame->has_values || frame->location_count ||
		    frame->inherited || frame->tampered || frame->ticket)
			return 0;
	}
	return fast_path->top - frame;
}

/* For a call that did not fail. */
static inline const struct event *fast_path_leave(struct fast_path *fast_path, uint64_t result)
{
	struct event *event = fast_path->event;
	const struct call_frame *frame = --fast_path->top;

	event->kind = EVENT_LEAVE;
	event->depth = frame - fast_path->frames;
	event->time_ns = fast_path->time_ns;
	event->call.function = frame->function;
	event->call.caller = frame->caller;
	event->call.result = result;
	event->call.duration_ns = fast_path->clock_ns - frame->start_ns;
	event->call.wait_ns = fast_path->wait_ns - frame->start_wait_ns;
	return event;
}

static inline bool fast_path_can_keep_values(const struct fast_path *fast_path)
{
	return !retention_is_full(&fast_path->shadow_stack->stacks->stream->retention);
}

static inline void fast_path_emit_with(const struct fast_path *fast_path, struct capture entry,
				       struct capture exit)
{
	fast_path->event->values.signature = fast_path->event->call.function->signature;
	fast_path->event->values.entry = entry;
	fast_path->event->values.exit = exit;
	stream_emit(fast_path->shadow_stack->stacks->stream, fast_path->event);
	fast_path->event->values = (struct call_values){ 0 };
}

/* Emits the enter of a frame that was pushed for a step of a run, but has outlasted the run. */
static inline void fast_path_emit_step(const struct fast_path *fast_path, struct call_frame *frame,
				       const struct call_step *step, const uint8_t *captures)
{
	const struct event *event = fast_path_describe_enter(fast_path, frame, step->time_ns);
	struct capture entry = call_step_capture(step, captures);

	frame->has_values = step->has_values;
	if (!step->has_values) {
		stream_emit(fast_path->shadow_stack->stacks->stream, event);
		return;
	}
	shadow_stack_keep_details(fast_path->shadow_stack, frame, entry, (struct backtrace){ 0 });
	fast_path_emit_with(fast_path, entry, (struct capture){ 0 });
}

/* For calls whose outermost have had the place of frame. */
static inline void fast_path_emit_run(const struct fast_path *fast_path, const struct call_frame *frame,
				      struct call_run run)
{
	struct stream *stream = fast_path->shadow_stack->stacks->stream;

	fast_path->event->depth = frame - fast_path->frames;

	enum verdict verdict =
		run.count ? sink_take_run(stream->sink, fast_path->event, run) : VERDICT_CONTINUE;

	stream->verdict = MAX(stream->verdict, verdict);
}

static inline bool fast_path_has_values(const struct fast_path *fast_path)
{
	return fast_path->top != fast_path->frames && fast_path->top[-1].has_values;
}

/* For an innermost frame that has values: that frame, if it alone returns here and has nothing more. */
static inline const struct call_frame *fast_path_can_leave_with_values(const struct fast_path *fast_path,
								       address_t address,
								       address_t return_address)
{
	const struct call_frame *frame = fast_path->top - 1;

	if (frame->address != address || frame->return_address != return_address || frame->location_count ||
	    frame->inherited || frame->tampered || frame->ticket)
		return NULL;
	return frame == fast_path->frames || frame[-1].address != address ? frame : NULL;
}

/* For a call that did not fail. It emits the event. */
static inline void fast_path_leave_with_values(struct fast_path *fast_path, uint64_t result,
					       struct capture exit)
{
	const struct call_frame *frame = fast_path->top - 1;

	fast_path_leave(fast_path, result);
	fast_path_emit_with(fast_path, stack_capture(fast_path->shadow_stack->active, frame), exit);
	if (frame->capture_size)
		shadow_stack_release_details(fast_path->shadow_stack, frame);
}
