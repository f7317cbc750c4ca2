/*
 * A call that has a condition is judged by it, and any other call shares the fate of the nearest judged call
 * around it. So a call that fails its condition takes its subtree along, except for the calls there that
 * pass their own.
 *
 * While a verdict waits for a result, the stack's events wait in a queue.
 */
#include "trace/event_copy.h"
#include "trace/filters/condition.h"
#include "trace/filters/stages.h"

enum {
	WAITING_MAX = 1 << 17, /* events, in all queues together */
	SPARE_SLOTS_MAX = 64,  /* that an empty queue keeps */
};

struct condition_frame {
	enum truth fate;
	uint32_t owner;	      /* of an unknown fate: 1 + the depth of the call whose verdict decides it */
	uint32_t queue_start; /* the queue's length when the call began */
};

struct waiting {
	struct event_copy copy;
	uint32_t owner; /* as in a frame, or 0 if it waits only for its turn */
	bool was_cut;
};

struct track {
	GArray *frames; /* by depth */
	GArray *queue;	/* those beyond length are kept for their memory */
	uint32_t length;
	uint32_t shown; /* calls open in what has been passed on */
};

struct condition_stage {
	struct stage stage;
	struct rules *rules;
	bool successful;
	GArray *tracks; /* by stack */
	size_t waiting, waiting_size;
	bool overflowed, has_shown_cut;
};

static GArray *queue_new(void)
{
	GArray *queue = slots_new(struct waiting);

	g_array_set_clear_func(queue, (GDestroyNotify)event_copy_clear);
	return queue;
}

static bool has_condition(struct condition_stage *self, const struct function *function)
{
	return (rules_marks(self->rules, function)->flags & MARK_CONDITION) ||
	       (self->successful && signature_failure(function->signature).kind != FAILS_NEVER);
}

static enum truth judge(struct condition_stage *self, const struct event *event)
{
	const struct call_event *call = &event->call;
	const GPtrArray *conditions = rules_marks(self->rules, call->function)->conditions;
	enum truth truth = TRUTH_YES;

	if (self->successful && signature_failure(call->function->signature).kind != FAILS_NEVER) {
		if (event->kind == EVENT_ENTER)
			truth = TRUTH_UNKNOWN;
		else if (call->failed || call->how != LEAVE_RETURN)
			truth = TRUTH_NO;
	}
	for (guint i = 0; conditions && i < conditions->len; i++) {
		enum truth one = condition_test(conditions->pdata[i], event);

		truth = MIN(truth, one);
	}
	return truth;
}

static enum verdict pass(struct condition_stage *self, struct track *track, const struct event *event)
{
	track->shown -= event->kind == EVENT_LEAVE;
	uint32_t depth = track->shown;

	track->shown += event->kind == EVENT_ENTER;
	return stage_pass_at_depth(&self->stage, event, depth);
}

/* Ends the wait of the queue's events from length on. */
static void truncate_queue(struct condition_stage *self, struct track *track, uint32_t length)
{
	for (; track->length > length; self->waiting--) {
		struct event_copy *copy = &g_array_index(track->queue, struct waiting, --track->length).copy;

		self->waiting_size -= copy->room;
		if (copy->room > EVENT_COPY_SLACK)
			event_copy_clear(copy);
	}
	if (!length && track->queue->len > SPARE_SLOTS_MAX) {
		g_array_unref(track->queue);
		track->queue = queue_new();
	}
}

static void warn_of_cut(struct condition_stage *self, const struct event *event)
{
	g_autofree char *text =
		g_strdup_printf("the calls that wait for a result to be tested have reached the memory limit "
				"of %d MiB, so some have their values cut short; lower -s or -A",
				HELD_WHOLE_MIB);

	stage_notice(&self->stage, event, true, text);
	self->has_shown_cut = true;
}

static enum verdict drain(struct condition_stage *self, struct track *track)
{
	enum verdict verdict = VERDICT_CONTINUE;

	for (uint32_t i = 0; i < track->length; i++) {
		const struct waiting *waiting = &g_array_index(track->queue, struct waiting, i);

		if (waiting->was_cut && !self->has_shown_cut)
			warn_of_cut(self, &waiting->copy.event);
		verdict = verdict_join(verdict, pass(self, track, &waiting->copy.event));
	}
	truncate_queue(self, track, 0);
	return verdict;
}

/* With no more room to wait, showing too much is the lesser evil. */
static enum verdict overflow(struct condition_stage *self, struct track *track, const struct event *event)
{
	for (guint i = 0; i < track->frames->len && i <= event->depth; i++) {
		struct condition_frame *frame = &g_array_index(track->frames, struct condition_frame, i);

		if (frame->fate == TRUTH_UNKNOWN)
			*frame = (struct condition_frame){ .fate = TRUTH_YES };
	}
	if (!self->overflowed)
		stage_notice(
			&self->stage, event, true,
			"a call is shown before its result could be tested, because too many calls were made "
			"under it; trace fewer functions");
	self->overflowed = true;
	return drain(self, track);
}

static enum verdict submit(struct condition_stage *self, struct track *track, const struct event *event,
			   struct condition_frame frame)
{
	if (frame.fate == TRUTH_NO)
		return VERDICT_CONTINUE;
	if (frame.fate == TRUTH_YES && !track->length)
		return pass(self, track, event);

	struct waiting *waiting = slots_at(track->queue, struct waiting, track->length);

	track->length++;
	event_copy_set(&waiting->copy, event);
	waiting->owner = frame.owner;
	waiting->was_cut =
		self->waiting_size > (size_t)HELD_WHOLE_MIB << 20 && event_copy_shorten(&waiting->copy);
	self->waiting++;
	self->waiting_size += waiting->copy.room;

	bool is_full = self->waiting > WAITING_MAX || self->waiting_size > (size_t)HELD_MAX_MIB << 20;

	return is_full && track->length > 1 ? overflow(self, track, event) : VERDICT_CONTINUE;
}

static void discard(struct condition_stage *self, struct track *track, struct condition_frame frame)
{
	struct waiting *queue = (struct waiting *)track->queue->data;
	uint32_t kept = frame.queue_start;

	for (uint32_t i = kept; i < track->length; i++) {
		if (queue[i].owner != frame.owner) {
			struct waiting spare = queue[kept];

			queue[kept++] = queue[i];
			queue[i] = spare;
		}
	}
	truncate_queue(self, track, kept);
}

static struct condition_frame frame_around(struct track *track, uint32_t depth)
{
	return depth ? *slots_at(track->frames, struct condition_frame, depth - 1)
		     : (struct condition_frame){ .fate = TRUTH_YES };
}

static enum verdict enter(struct condition_stage *self, struct track *track, const struct event *event)
{
	struct condition_frame frame = frame_around(track, event->depth);

	if (has_condition(self, event->call.function)) {
		frame = (struct condition_frame){ .fate = judge(self, event), .queue_start = track->length };
		if (frame.fate == TRUTH_UNKNOWN)
			frame.owner = event->depth + 1;
	}
	*slots_at(track->frames, struct condition_frame, event->depth) = frame;
	return submit(self, track, event, frame);
}

static enum verdict leave(struct condition_stage *self, struct track *track, const struct event *event)
{
	struct condition_frame frame = frame_around(track, event->depth + 1);

	if (frame.owner != event->depth + 1)
		return submit(self, track, event, frame);

	bool holds = judge(self, event) == TRUTH_YES;

	if (!holds)
		discard(self, track, frame);
	/* Nothing waited before the outermost call that was in doubt. */
	enum verdict verdict = frame.queue_start == 0 ? drain(self, track) : VERDICT_CONTINUE;

	return verdict_join(
		verdict,
		submit(self, track, event, (struct condition_frame){ .fate = holds ? TRUTH_YES : TRUTH_NO }));
}

static enum verdict condition_event(struct sink *sink, const struct event *event)
{
	struct condition_stage *self = (struct condition_stage *)sink;

	if (event_is_global(event))
		return stage_pass(&self->stage, event);

	struct track *track = slots_at(self->tracks, struct track, event->stack);

	if (!track->frames) {
		track->frames = slots_new(struct condition_frame);
		track->queue = queue_new();
	}
	if (event->kind == EVENT_ENTER)
		return enter(self, track, event);
	if (event->kind == EVENT_LEAVE)
		return leave(self, track, event);
	if (event_is_incident(event))
		return submit(self, track, event, frame_around(track, event->depth));
	return stage_pass_at_depth(&self->stage, event, MIN(event->depth, track->shown));
}

static void track_clear(void *data)
{
	struct track *track = data;

	g_clear_pointer(&track->frames, g_array_unref);
	g_clear_pointer(&track->queue, g_array_unref);
}

static bool condition_close(struct sink *sink, GError **error)
{
	g_array_unref(((struct condition_stage *)sink)->tracks);
	return stage_close(sink, error);
}

struct sink *condition_stage_new(struct rules *rules, bool successful, struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, condition_event, stage_flush,
					     .close = condition_close };
	struct condition_stage *self = g_new0(struct condition_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	self->rules = rules;
	self->successful = successful;
	self->tracks = slots_new(struct track);
	g_array_set_clear_func(self->tracks, track_clear);
	return &self->stage.sink;
}
