/*
 * Holds every enter back until the call, or one under it, passes all the tests. So the calls that are shown
 * are the outermost of each stack, and keep their depths. What happens directly in a call, such as a sample
 * or a throw, is held back with the enter.
 */
#include "trace/event_copy.h"
#include "trace/filters/paths.h"
#include "trace/filters/stages.h"
#include "trace/sample.h"

/* How late a live source may deliver an event. */
#define DELIVERY_NS (50 * 1000 * 1000)

enum { INCIDENTS_MAX = 1 << 17 }; /* that are held, on all stacks together */

struct pick_stage {
	struct stage stage;
	struct rules *rules;
	bool failed;
	uint64_t threshold_ns;
	struct path_filter *paths; /* may be NULL */
	struct descriptor_choice descriptors;
	struct open_calls calls;
	GArray *incidents; /* by stack: a GQueue of struct event_copy, whose depths never fall */
	size_t incident_count;
	bool overflowed;
	uint64_t flushed_ns;
	uint64_t watched_ns; /* since when the source has been flushing without a break */
	uint64_t longest_ns; /* of the calls that have ended */
};

/* As in strace, a call needs only one of the two. */
static bool uses_chosen_file(const struct pick_stage *self, const struct event *event)
{
	if (!self->paths && !self->descriptors.numbers)
		return true;
	return (self->descriptors.numbers && query_uses_descriptor(&event->values, &self->descriptors)) ||
	       (self->paths && path_filter_matches(self->paths, event));
}

static bool is_target(const struct pick_stage *self, const struct function *function)
{
	return rules_marks(self->rules, function)->flags & MARK_TARGET;
}

/* For an enter, duration_ns is how long the call is known to last. */
static bool is_picked(struct pick_stage *self, const struct event *event, uint64_t duration_ns)
{
	if (duration_ns < self->threshold_ns ||
	    (self->failed && !(event->kind == EVENT_LEAVE && event->call.failed)))
		return false;
	if ((self->rules->flags & MARK_TARGET) && !is_target(self, event->call.function))
		return false;
	return uses_chosen_file(self, event);
}

static void incident_free(void *copy)
{
	event_copy_clear(copy);
	g_free(copy);
}

static void incidents_clear(void *queue)
{
	g_queue_clear_full(queue, incident_free);
}

static void hold_incident(struct pick_stage *self, const struct open_stack *stack, const struct event *event)
{
	if (self->incident_count == INCIDENTS_MAX) {
		if (!self->overflowed)
			stage_notice(
				&self->stage, event, true,
				"too many samples, throws or spells off the CPU wait for their calls to be "
				"picked, so some are left out");
		self->overflowed = true;
		return;
	}
	struct event_copy *copy = g_new0(struct event_copy, 1);

	event_copy_set(copy, event);
	copy->event.depth = MIN(event->depth, stack->depth);
	g_queue_push_tail(slots_at(self->incidents, GQueue, stack->id), copy);
	self->incident_count++;
}

/* Those of the innermost call. */
static void drop_incidents(struct pick_stage *self, const struct open_stack *stack)
{
	GQueue *queue = slots_at(self->incidents, GQueue, stack->id);

	for (const struct event_copy *copy;
	     (copy = g_queue_peek_tail(queue)) && copy->event.depth >= stack->depth; self->incident_count--)
		incident_free(g_queue_pop_tail(queue));
}

/* Passes on all that has been held back of the stack's open calls. */
static enum verdict show(struct pick_stage *self, struct open_stack *stack)
{
	GQueue *queue = slots_at(self->incidents, GQueue, stack->id);
	enum verdict verdict = VERDICT_CONTINUE;

	for (struct event_copy *copy; (copy = g_queue_pop_head(queue)); self->incident_count--) {
		verdict = verdict_join(verdict, stage_show(&self->stage, stack, copy->event.depth));
		verdict = verdict_join(verdict, stage_pass(&self->stage, &copy->event));
		incident_free(copy);
	}
	return verdict_join(verdict, stage_show(&self->stage, stack, stack->depth));
}

/* Pauses are too many to hold. */
static enum verdict take_incident(struct pick_stage *self, struct open_stack *stack,
				  const struct event *event)
{
	if (event->depth <= stack->shown)
		return stage_pass(&self->stage, event);
	if (event->kind != EVENT_PAUSE)
		hold_incident(self, stack, event);
	return VERDICT_CONTINUE;
}

/* --caller-filter keeps a sample from its innermost target outwards. A frame has no outcome or duration. */
static enum verdict pick_sample(struct pick_stage *self, struct open_stack *stack, const struct event *event)
{
	struct backtrace frames = sample_frames(event);
	struct event kept = *event;
	uint32_t inside = 0;

	while (inside < frames.count && !is_target(self, frames.locations[inside]->sampled))
		inside++;
	kept.backtrace = (struct backtrace){ frames.locations + inside, event->backtrace.count - inside };
	if (inside == frames.count) {
		bool is_in_target = stack->depth && is_target(self, open_stack_top(stack)->function);

		return is_in_target && kept.backtrace.count ? take_incident(self, stack, &kept)
							    : VERDICT_CONTINUE;
	}
	bool has_other_tests = self->failed || self->threshold_ns || self->paths || self->descriptors.numbers;
	enum verdict verdict = has_other_tests ? VERDICT_CONTINUE : show(self, stack);

	return verdict_join(verdict, take_incident(self, stack, &kept));
}

static enum verdict leave(struct pick_stage *self, struct open_stack *stack, const struct event *event)
{
	enum verdict verdict = VERDICT_CONTINUE;

	self->longest_ns = MAX(self->longest_ns, event->call.duration_ns);
	if (stack->shown == stack->depth || is_picked(self, event, event->call.duration_ns)) {
		verdict = show(self, stack);
		verdict = verdict_join(verdict, stage_pass(&self->stage, event));
		stack->shown--;
	} else if (self->incident_count) {
		drop_incidents(self, stack);
	}
	open_stack_pop(stack, event);
	return verdict;
}

static void explain_silence(struct pick_stage *self, const struct event *end)
{
	g_autofree char *text = g_strdup_printf(
		"--func-threshold: no call took %g s; the longest took %.6f s; a time with no "
		"unit is in seconds",
		(double)self->threshold_ns / 1e9, (double)self->longest_ns / 1e9);

	stage_notice(&self->stage, end, true, text);
}

static enum verdict pick_event(struct sink *sink, const struct event *event)
{
	struct pick_stage *self = (struct pick_stage *)sink;
	struct open_stack *stack = open_calls_stack(&self->calls, event->stack);

	if (event->kind == EVENT_LEAVE)
		return leave(self, stack, event);
	if (event->kind == EVENT_ENTER) {
		open_stack_push(stack, event);
		return is_picked(self, event, 0) ? show(self, stack) : VERDICT_CONTINUE;
	}
	if (event->kind == EVENT_END && self->longest_ns && self->longest_ns < self->threshold_ns)
		explain_silence(self, event);
	if (self->paths)
		path_filter_note(self->paths, event);
	if (event->kind == EVENT_SAMPLE && (self->rules->flags & MARK_TARGET))
		return pick_sample(self, stack, event);
	if (event_is_incident(event))
		return take_incident(self, stack, event);
	return stage_pass_at_depth(&self->stage, event, MIN(event->depth, stack->shown));
}

/*
 * A call that blocks for longer than the threshold is shown before it returns. Only the time since the
 * stack's last event counts, because the time before it may have been the tracer's. So may any time in which
 * the source was too busy to flush.
 */
static enum verdict pick_flush(struct sink *sink, uint64_t time_ns)
{
	struct pick_stage *self = (struct pick_stage *)sink;
	enum verdict verdict = VERDICT_CONTINUE;

	if (time_ns > self->flushed_ns + DELIVERY_NS)
		self->watched_ns = time_ns;
	self->flushed_ns = time_ns;
	for (guint i = 0; self->threshold_ns && i < self->calls.stacks->len; i++) {
		struct open_stack *stack = self->calls.stacks->pdata[i];
		uint64_t since_ns = MAX(stack->time_ns, self->watched_ns) + DELIVERY_NS;

		if (stack->shown == stack->depth || time_ns < since_ns)
			continue;

		struct event enter = open_stack_enter(stack, stack->depth - 1);

		if (is_picked(self, &enter, time_ns - since_ns))
			verdict = verdict_join(verdict, show(self, stack));
	}
	return verdict_join(verdict, stage_flush(sink, time_ns));
}

static bool pick_close(struct sink *sink, GError **error)
{
	struct pick_stage *self = (struct pick_stage *)sink;

	open_calls_clear(&self->calls);
	g_array_unref(self->incidents);
	g_clear_pointer(&self->paths, path_filter_free);
	return stage_close(sink, error);
}

struct sink *pick_stage_new(struct rules *rules, const struct filter_options *options, struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, pick_event, pick_flush, .close = pick_close };
	struct pick_stage *self = g_new0(struct pick_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	self->rules = rules;
	self->failed = options->failed;
	self->descriptors = options->descriptors;
	self->threshold_ns = options->threshold_ns;
	self->paths = path_filter_new(options);
	open_calls_init(&self->calls);
	self->incidents = slots_new(GQueue);
	g_array_set_clear_func(self->incidents, incidents_clear);
	return &self->stage.sink;
}
