#include "trace/segments.h"

#include "trace/event_copy.h"
#include "trace/stage.h"
#include "trace/standing_facts.h"

struct segments {
	struct stage stage; /* next is NULL after a failure */
	const struct segment_ops *ops;
	void *context;
	GError *error;
	bool passes_pauses;
	uint64_t hook_ns; /* see struct pause_event */
	struct event_copy start;
	struct time_range range; /* of this segment, so far */
	struct open_calls calls; /* a stack's shown calls are those that it has inherited */
	struct standing_facts facts;
};

static bool close_segment(struct segments *self, GError **error)
{
	struct sink *sink = g_steal_pointer(&self->stage.next);

	if (!self->ops->close_segment || !self->start.strings)
		return sink->ops->close(sink, error);
	return self->ops->close_segment(self->context, sink, &self->start.event.start, self->range, error);
}

/* The calls stay on the stack. Each counts in its caller, which would else be billed the tracer's cost in it.
 */
static void end_calls(struct segments *self, struct open_stack *stack, uint64_t time_ns)
{
	for (struct open_stack rest = *stack; rest.depth;) {
		struct event leave = open_stack_abandon(&rest, time_ns);

		leave.call.untimed = true;
		stage_pass(&self->stage, &leave);
		open_stack_end_call(&rest, &leave);
		open_stack_count_children(&rest, &leave, 0, self->hook_ns);
	}
}

static void inherit_calls(struct segments *self, struct open_stack *stack, uint64_t time_ns)
{
	for (uint32_t i = 0; i < stack->depth; i++) {
		struct open_call *call = &stack->calls[i];

		call->inherited = true;
		call->time_ns = MAX(time_ns, stack->time_ns);
		call->children_ns = call->children_wall_ns = call->wait_ns = 0;
	}
	stack->shown = 0;
	stage_show(&self->stage, stack, stack->depth);
}

static void cut(struct segments *self, uint64_t time_ns)
{
	const GPtrArray *stacks = self->calls.stacks;

	for (guint i = 0; i < stacks->len; i++)
		end_calls(self, stacks->pdata[i], time_ns);
	stage_pass(&self->stage, &(struct event){ EVENT_END, .time_ns = time_ns });
	self->range.end_ns = time_ns;
	if (!close_segment(self, &self->error) ||
	    !(self->stage.next = self->ops->open(self->context, &self->error)))
		return;
	self->range.start_ns = time_ns;
	stage_pass(&self->stage, &self->start.event);
	standing_facts_repeat(&self->facts, self->stage.next, time_ns);
	for (guint i = 0; i < stacks->len; i++)
		inherit_calls(self, stacks->pdata[i], time_ns);
}

/* False once a segment has failed. */
static bool advance(struct segments *self, uint64_t time_ns, bool is_flush)
{
	for (uint64_t cut_ns; self->stage.next && self->start.strings &&
			      (cut_ns = self->ops->cut_time(self->context, time_ns, is_flush));)
		cut(self, MAX(cut_ns, self->range.start_ns));
	return self->stage.next;
}

static enum verdict pass_leave(struct segments *self, struct event *leave)
{
	struct open_stack *stack = open_calls_stack(&self->calls, leave->stack);

	if (stack->depth == stack->shown) {
		stack->shown--;
		leave->call.inherited = true;
		leave->call.duration_ns = MIN(leave->call.duration_ns,
					      open_call_duration(open_stack_top(stack), leave->time_ns));
		leave->call.wait_ns = MIN(MIN(leave->call.wait_ns, open_stack_top(stack)->wait_ns),
					  leave->call.duration_ns);
	}
	enum verdict verdict = stage_pass(&self->stage, leave);

	open_stack_pop(stack, leave);
	open_stack_count_children(stack, leave, 0, self->hook_ns);
	return verdict;
}

static enum verdict pass_pause(struct segments *self, const struct event *pause)
{
	self->hook_ns = pause->pause.hook_ns;
	open_stack_count_pause(open_calls_stack(&self->calls, pause->stack), pause,
			       (struct time_range){ self->range.start_ns, UINT64_MAX });
	return self->passes_pauses ? stage_pass(&self->stage, pause) : VERDICT_CONTINUE;
}

static enum verdict segments_event(struct sink *sink, const struct event *event)
{
	struct segments *self = (struct segments *)sink;

	if (!advance(self, event->time_ns, false))
		return VERDICT_FINISH;

	/* Another thread's event may have overtaken this one, and brought the cut on. */
	struct event late = *event;

	late.time_ns = MAX(event->time_ns, self->range.start_ns);
	if (event->kind == EVENT_LEAVE)
		return pass_leave(self, &late);
	if (event->kind == EVENT_PAUSE)
		return pass_pause(self, &late);
	if (event->kind == EVENT_START)
		late.start.tells_waits &= !self->ops->hides_waits;
	if (event->kind == EVENT_ENTER)
		open_stack_push(open_calls_stack(&self->calls, event->stack), &late);
	else if (event->kind == EVENT_START)
		event_copy_set(&self->start, &late);
	else if (event->kind == EVENT_END)
		self->range.end_ns = late.time_ns;
	if (event->kind != EVENT_ENTER)
		standing_facts_add(&self->facts, event);
	return stage_pass(&self->stage, &late);
}

static enum verdict segments_leaves(struct sink *sink, const struct event *where,
				    const struct leaf_call *calls, size_t count)
{
	struct segments *self = (struct segments *)sink;
	struct event last = *where;
	uint64_t duration_ns = 0, wall_ns = count * self->hook_ns;

	if (!count || !advance(self, calls[0].enter_ns, false) || calls[0].enter_ns < self->range.start_ns)
		return sink_spell_out(sink, where, calls, count);
	for (size_t i = 0; i < count; i++) {
		duration_ns += calls[i].duration_ns;
		wall_ns += calls[i].leave_ns - calls[i].enter_ns;
	}
	last.time_ns = calls[count - 1].leave_ns;
	open_stack_count_children(open_calls_stack(&self->calls, where->stack), &last, duration_ns, wall_ns);
	return stage_leaves(sink, where, calls, count);
}

static enum verdict segments_run(struct sink *sink, const struct event *where, struct call_run run)
{
	struct segments *self = (struct segments *)sink;
	struct event last = *where;
	uint64_t duration_ns = 0, wall_ns = 0;

	if (!advance(self, run.steps[0].time_ns, false) || run.steps[0].time_ns < self->range.start_ns)
		return sink_spell_out_run(sink, where, run);
	for (size_t end = run.count; end; end -= run.steps[end - 1].to_enter + 1) {
		const struct call_step *outermost = &run.steps[end - 1];

		duration_ns += outermost->leave.duration_ns;
		wall_ns += outermost->time_ns - outermost[-outermost->to_enter].time_ns + self->hook_ns;
	}
	last.time_ns = run.steps[run.count - 1].time_ns;
	open_stack_count_children(open_calls_stack(&self->calls, where->stack), &last, duration_ns, wall_ns);
	return stage_run(sink, where, run);
}

static unsigned segments_wants(struct sink *sink, const struct function *function)
{
	struct segments *self = (struct segments *)sink;
	unsigned wanted = self->stage.next ? stage_wants(sink, function) : 0;

	if (function)
		return wanted;
	self->passes_pauses = wanted & WANT_PAUSES;
	return wanted | WANT_PAUSES;
}

static enum verdict segments_flush(struct sink *sink, uint64_t time_ns)
{
	struct segments *self = (struct segments *)sink;
	enum verdict verdict = advance(self, time_ns, true) ? stage_flush(sink, time_ns) : VERDICT_FINISH;

	return self->ops->flush ? verdict_join(verdict, self->ops->flush(self->context)) : verdict;
}

static bool segments_close(struct sink *sink, GError **error)
{
	g_autofree struct segments *self = (struct segments *)sink;
	bool is_closed = self->stage.next && close_segment(self, &self->error);

	if (self->error)
		g_propagate_error(error, self->error);
	event_copy_clear(&self->start);
	open_calls_clear(&self->calls);
	standing_facts_clear(&self->facts);
	return self->ops->close(self->context, is_closed ? error : NULL) && is_closed;
}

struct sink *segments_new(struct sink *first, const struct segment_ops *ops, void *context)
{
	static const struct sink_ops own = { .wants = segments_wants,
					     .event = segments_event,
					     .flush = segments_flush,
					     .close = segments_close,
					     .leaves = segments_leaves,
					     .run = segments_run };
	struct segments *self = g_new(struct segments, 1);

	*self = (struct segments){ { { &own }, first }, ops, .context = context };
	standing_facts_init(&self->facts);
	open_calls_init(&self->calls);
	return &self->stage.sink;
}
