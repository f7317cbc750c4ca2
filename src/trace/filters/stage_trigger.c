/* Colours calls, and ends the trace at them. */
#include "trace/filters/stages.h"

struct trigger_stage {
	struct stage stage;
	struct rules *rules;
};

static enum verdict trigger_event(struct sink *sink, const struct event *event)
{
	struct trigger_stage *self = (struct trigger_stage *)sink;
	struct event colored;

	if (!event_is_call(event))
		return stage_pass(&self->stage, event);

	const struct marks *marks = rules_marks(self->rules, event->call.function);
	enum verdict verdict = VERDICT_CONTINUE;

	if (event->kind == EVENT_ENTER && !event->call.inherited &&
	    (marks->flags & (MARK_FINISH | MARK_STOP)))
		verdict = marks->flags & MARK_STOP ? VERDICT_STOP : VERDICT_FINISH;
	if (marks->color) {
		colored = *event;
		colored.call.color = marks->color;
		event = &colored;
	}
	return verdict_join(verdict, stage_pass(&self->stage, event));
}

struct sink *trigger_stage_new(struct rules *rules, struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, trigger_event, stage_flush, .close = stage_close };
	struct trigger_stage *self = g_new(struct trigger_stage, 1);

	*self = (struct trigger_stage){ { { &ops }, next }, rules };
	return &self->stage.sink;
}
