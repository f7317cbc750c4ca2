/*
 * Turns entries and returns, known only by stack pointer and return address, into calls that nest.
 *
 * A frame belongs to a stack, not a thread: a coroutine may enter a call in one thread and leave it in
 * another. Nobody announces a longjmp, an exception or a switch of stacks, so they are inferred from where a
 * thread turns up next. Frames that it has passed on the same stack are unwound. Those of a stack that it has
 * left are parked, and stay open until their return is seen or their place is reused.
 */
#pragma once

#include "base/stack_position.h"
#include "trace/retention.h"
#include "trace/sink.h"

/*
 * Where a stack's bounds are unknown, as a coroutine's are, a position this close to its frames is on it.
 * Guessing "another stack" wrongly only restarts the depth; every return is still matched.
 */
enum { STACK_NEAR = 8 << 10 };

/* What it means if a thread leaves a stack during a call, as bits. */
enum frame_manner {
	FRAME_PARKS = 1,      /* the time until it is back is not the call's, but its caller's */
	FRAME_ENDS_STACK = 2, /* it will not be back */
	FRAME_IS_LEFT = 4,    /* it may be back, but not to this call */
};

struct call_frame {
	address_t address; /* the position that the stack pointer has once the call has returned */
	address_t return_address;
	const struct function *function;
	const struct code_location *caller;
	uint64_t start_ns, start_wait_ns;
	uint32_t capture_offset;
	uint32_t capture_size : 22, location_count : 10; /* of its enter */
	bool has_values;
	bool switches; /* its job is to move to another stack */
	bool inherited : 1;
	bool may_return_unseen : 1; /* its return address has been without a probe for a while */
	uint8_t manners : 3;	    /* enum frame_manner */
	uint8_t tampered;	    /* enum tampering */
	uint32_t ticket;	    /* if not 0, it is handed back when the frame closes */
};

/* How a call ended. */
struct outcome {
	enum leave_how how;
	bool untimed, failed;
	int error;
	uint64_t result;
	struct capture exit;
};

/* What all processes of one trace share. */
struct stream {
	struct sink *sink;
	enum verdict verdict; /* the strongest so far */
	uint64_t overhead_ns; /* taken out of durations so far */
	uint32_t stack_count;
	GArray *free_stack_ids;
	struct retention retention;
};

struct stack {
	uint32_t id, depth, capacity;
	struct call_frame *frames;
	uint8_t *captures;
	uint32_t captures_used, captures_room;
	uint64_t goroutine;
	struct shadow_stack *home_of; /* the thread whose own stack this is, or NULL */
	struct shadow_stack *user;    /* the thread that is on it, or NULL if it is parked */
	/*
	 * A stack's time is its thread's plus offset_ns, so that it runs on when another thread takes over.
	 */
	uint64_t offset_ns, parked_clock_ns, parked_time_ns;
	uint64_t wait_ns; /* how much of its time it has been parked, or its thread off the CPU */
	pid_t last_tid;
	struct stack_position parked_at;
};

/* The stacks of one process. */
struct stacks {
	struct stream *stream;
	pid_t pid;
	GTree *parked;	    /* by the position of the innermost frame */
	size_t parked_size; /* the memory that their frames take */
	bool has_shed;
	GList *shadow_stacks;
	void (*return_ticket)(void *context, uint32_t ticket);
	void *context;
};

/* A thread's shadow call stack: the stack that it is on now, whose frames are its open calls, and its clock.
 */
struct shadow_stack {
	struct stacks *stacks;
	pid_t tid;
	GList *link; /* in stacks->shadow stacks */
	struct stack *active, *home;
	struct range home_range, signal_range; /* its own stack and its alternate signal stack, where known */
	uint64_t time_ns;		       /* of its latest event */
	uint64_t clock_ns;		       /* the same, less what the tracer has cost it */
};

/* A NULL sink drops every event. */
void stream_init(struct stream *stream, struct sink *sink);
void stream_clear(struct stream *stream);

static inline void stream_emit(struct stream *stream, const struct event *event)
{
	enum verdict verdict = stream->sink->ops->event(stream->sink, event);

	if (G_UNLIKELY(verdict > stream->verdict))
		stream->verdict = verdict;
}

void stacks_init(struct stacks *stacks, struct stream *stream, pid_t pid);

/* Ends the parked calls as never returning. The shadow stacks must be cleared first. */
void stacks_clear(struct stacks *stacks, uint64_t time_ns);

/* Visits every open call, each stack's from the outermost. */
void stacks_each_frame(struct stacks *stacks,
		       void (*visit)(void *context, struct stack *, struct call_frame *), void *context);

void shadow_stack_init(struct shadow_stack *shadow_stack, struct stacks *stacks, pid_t tid, uint64_t time_ns);

/* Ends the calls on the thread's own stack as never returning, and parks any others. */
void shadow_stack_clear(struct shadow_stack *shadow_stack);

/* Opens, in a forked child, the calls that are open in its parent, but for the kernel's. */
void shadow_stack_inherit(struct shadow_stack *child, const struct shadow_stack *parent);

/* Moves the thread's time on to time_ns. cost_ns of the interval was the tracer's doing. */
static inline void shadow_stack_advance(struct shadow_stack *shadow_stack, uint64_t time_ns, uint64_t cost_ns)
{
	uint64_t elapsed = time_ns > shadow_stack->time_ns ? time_ns - shadow_stack->time_ns : 0;

	cost_ns = MIN(cost_ns, elapsed);
	shadow_stack->time_ns += elapsed;
	shadow_stack->clock_ns += elapsed - cost_ns;
	shadow_stack->stacks->stream->overhead_ns += cost_ns;
}

/* Moves it on by a pause, of which only the wait is the program's time. */
static inline void shadow_stack_pause(struct shadow_stack *shadow_stack, uint64_t cost_ns, uint64_t wait_ns)
{
	shadow_stack_advance(shadow_stack, shadow_stack->time_ns + cost_ns + wait_ns, cost_ns);
	shadow_stack->active->wait_ns += wait_ns;
}

/* The innermost open call on the thread's current stack, or NULL. */
static inline struct call_frame *shadow_stack_top(const struct shadow_stack *shadow_stack)
{
	return shadow_stack->active->depth ? &shadow_stack->active->frames[shadow_stack->active->depth - 1]
					   : NULL;
}

/* What was captured at the entry of an open call. */
static inline struct capture stack_capture(const struct stack *stack, const struct call_frame *frame)
{
	return (struct capture){ frame->capture_size ? stack->captures + frame->capture_offset : NULL,
				 frame->capture_size };
}

/* The thread is at position: finds that stack, and unwinds the frames that lie deeper. */
void shadow_stack_arrive(struct shadow_stack *shadow_stack, struct stack_position position);

/* After shadow_stack_arrive(): unwinds the frames at the position itself, whose place a new call is taking.
 */
void shadow_stack_replace(struct shadow_stack *shadow_stack, struct stack_position position);

/* Makes room for more frames. If the open calls take too much memory, it ends them with a warning instead. */
void shadow_stack_grow(struct shadow_stack *shadow_stack);

/*
 * To open a call after shadow_stack_arrive(): fill in the next frame, but for its time and capture, and enter
 * it.
 */
static inline struct call_frame *shadow_stack_next_frame(struct shadow_stack *shadow_stack)
{
	struct stack *stack = shadow_stack->active;

	if (G_UNLIKELY(stack->depth == stack->capacity))
		shadow_stack_grow(shadow_stack);
	return &stack->frames[stack->depth];
}

void shadow_stack_enter(struct shadow_stack *shadow_stack, struct capture entry, struct backtrace backtrace);

/* For fast_path.h: the parts of an enter and a leave that keep and free a frame's capture. */
void shadow_stack_keep_details(struct shadow_stack *shadow_stack, struct call_frame *frame,
			       struct capture entry, struct backtrace backtrace);
void shadow_stack_release_details(struct shadow_stack *shadow_stack, const struct call_frame *frame);

/*
 * Finds the open call, on any stack, that returns to return_address at position, and makes it the top frame.
 * Returns NULL, and changes nothing, if there is none.
 */
struct call_frame *shadow_stack_find(struct shadow_stack *shadow_stack, struct stack_position position,
				     address_t return_address);

/* The position of the call that has returned here, in case its callee has popped arguments too. */
struct stack_position shadow_stack_before_pop(struct shadow_stack *shadow_stack,
					      struct stack_position position, address_t return_address);

/* Closes the top frame. */
void shadow_stack_leave(struct shadow_stack *shadow_stack, const struct outcome *outcome);

/* An event of the given kind, at the thread's time and depth. */
struct event shadow_stack_event(const struct shadow_stack *shadow_stack, enum event_kind kind);
