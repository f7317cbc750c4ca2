/*
 * Cuts the stream to a window of time. A call that was open at the start enters then, and one that is open at
 * the end leaves then, so that a summary adds up to the window.
 */
#include "trace/filters/stages.h"

/* How long after the end a live source is sure to have delivered all that came before it. */
#define DELIVERY_NS (100 * 1000 * 1000)

struct range_stage {
	struct stage stage;
	struct time_range range;
	struct open_calls calls;
	uint64_t hook_ns; /* see struct pause_event */
	uint64_t overhead_ns;
	bool passes_pauses;
};

static enum verdict open_window(struct range_stage *self, struct open_stack *stack)
{
	for (uint32_t i = stack->shown; i < stack->depth; i++) {
		struct open_call *call = &stack->calls[i];

		call->time_ns = self->range.start_ns;
		call->children_ns = call->children_wall_ns = call->wait_ns = 0;
	}
	return stage_show(&self->stage, stack, stack->depth);
}

static enum verdict pass_leave(struct range_stage *self, struct open_stack *stack, const struct event *event)
{
	const struct open_call *call = open_stack_top(stack);
	uint64_t entered_ns = call->time_ns;
	struct event leave = *event;

	if (call->time_ns == self->range.start_ns) {
		leave.call.duration_ns =
			MIN(event->call.duration_ns, open_call_duration(call, event->time_ns));
		leave.call.wait_ns = MIN(MIN(event->call.wait_ns, call->wait_ns), leave.call.duration_ns);
	}
	enum verdict verdict = stage_pass(&self->stage, &leave);

	open_stack_pop(stack, &leave);
	stack->shown = stack->depth;
	if (stack->depth)
		open_stack_top(stack)->children_wall_ns += self->hook_ns;
	else
		self->overhead_ns +=
			leave.time_ns - entered_ns - MIN(leave.call.duration_ns, leave.time_ns - entered_ns);
	return verdict;
}

static enum verdict close_window(struct range_stage *self, struct open_stack *stack)
{
	enum verdict verdict = open_window(self, stack);

	while (stack->depth) {
		struct event leave = open_stack_abandon(stack, self->range.end_ns);

		verdict = verdict_join(verdict, pass_leave(self, stack, &leave));
	}
	return verdict;
}

static enum verdict pass_inside(struct range_stage *self, struct open_stack *stack, const struct event *event)
{
	enum verdict verdict = open_window(self, stack);

	if (event->kind == EVENT_LEAVE)
		return stack->depth ? verdict_join(verdict, pass_leave(self, stack, event)) : verdict;
	if (event->kind == EVENT_ENTER) {
		open_stack_push(stack, event);
		stack->shown++;
	}
	return verdict_join(verdict, stage_pass(&self->stage, event));
}

/* A pause that ends after the window may have begun in it. */
static enum verdict take_pause(struct range_stage *self, struct open_stack *stack, const struct event *event)
{
	self->hook_ns = event->pause.hook_ns;
	if (event->time_ns < self->range.start_ns || !event->depth)
		return VERDICT_CONTINUE;

	enum verdict verdict = open_window(self, stack);

	open_stack_count_pause(stack, event, self->range);
	if (self->passes_pauses && event->time_ns <= self->range.end_ns)
		verdict = verdict_join(verdict, stage_pass(&self->stage, event));
	return verdict;
}

static enum verdict pass_end(struct range_stage *self, const struct event *event)
{
	struct event end = *event;

	if (event->time_ns < self->range.start_ns) {
		g_autofree char *text = g_strdup_printf(
			"--time-range: the trace ends before the range, after %.6f s", event->time_ns / 1e9);

		stage_notice(&self->stage, event, true, text);
	}
	end.time_ns = MIN(end.time_ns, self->range.end_ns);
	end.end.overhead_ns = MIN(self->overhead_ns, end.end.overhead_ns);
	return stage_pass(&self->stage, &end);
}

static enum verdict range_event(struct sink *sink, const struct event *event)
{
	struct range_stage *self = (struct range_stage *)sink;

	if (event_is_global(event))
		return event->kind == EVENT_END ? pass_end(self, event) : stage_pass(&self->stage, event);

	struct open_stack *stack = open_calls_stack(&self->calls, event->stack);
	bool is_call = event_is_call(event);

	if (event->kind == EVENT_PAUSE)
		return take_pause(self, stack, event);
	if (event->time_ns > self->range.end_ns)
		return is_call ? close_window(self, stack) : VERDICT_CONTINUE;
	/* An event that is not a call may name a stack that is not its thread's, if no call is open there. */
	if (event->time_ns >= self->range.start_ns && !is_call && !event->depth)
		return stage_pass(&self->stage, event);
	if (event->time_ns >= self->range.start_ns || (is_call && stack->shown))
		return pass_inside(self, stack, event);
	if (event->kind == EVENT_ENTER)
		open_stack_push(stack, event);
	else if (event->kind == EVENT_LEAVE && stack->depth)
		open_stack_pop(stack, event);
	return VERDICT_CONTINUE;
}

static unsigned range_wants(struct sink *sink, const struct function *function)
{
	unsigned wanted = stage_wants(sink, function);

	if (function)
		return wanted;
	((struct range_stage *)sink)->passes_pauses = wanted & WANT_PAUSES;
	return wanted | WANT_PAUSES;
}

static enum verdict range_flush(struct sink *sink, uint64_t time_ns)
{
	struct range_stage *self = (struct range_stage *)sink;
	bool over = time_ns > DELIVERY_NS && time_ns - DELIVERY_NS > self->range.end_ns;

	return verdict_join(stage_flush(sink, time_ns), over ? VERDICT_FINISH : VERDICT_CONTINUE);
}

static bool range_close(struct sink *sink, GError **error)
{
	open_calls_clear(&((struct range_stage *)sink)->calls);
	return stage_close(sink, error);
}

struct sink *range_stage_new(struct time_range range, struct sink *next)
{
	static const struct sink_ops ops = { range_wants, range_event, range_flush, .close = range_close };
	struct range_stage *self = g_new0(struct range_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	self->range = (struct time_range){ range.start_ns, range.end_ns ?: UINT64_MAX };
	open_calls_init(&self->calls);
	return &self->stage.sink;
}
