/* Takes the waits out of every duration, so that whatever adds those up weighs by CPU time. */
#include "trace/filters/stages.h"

static enum verdict weight_event(struct sink *sink, const struct event *event)
{
	struct stage *stage = (struct stage *)sink;

	if (G_UNLIKELY(event->kind == EVENT_START) && !event->start.tells_waits) {
		stage_pass(stage, event);
		return stage_notice(stage, event, true,
				    "--weight cpu: this trace does not tell running from waiting, so its "
				    "times are wall times");
	}
	if (event->kind != EVENT_LEAVE || !event->call.wait_ns)
		return stage_pass(stage, event);

	struct event running = *event;

	running.call.duration_ns -= event->call.wait_ns;
	running.call.wait_ns = 0;
	return stage_pass(stage, &running);
}

struct sink *weight_stage_new(struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, weight_event, stage_flush,
					     stage_close, stage_leaves, stage_run };
	struct stage *stage = g_new(struct stage, 1);

	*stage = (struct stage){ { &ops }, next };
	return &stage->sink;
}
