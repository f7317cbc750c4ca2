#include "trace/stage.h"

unsigned stage_wants(struct sink *sink, const struct function *function)
{
	struct sink *next = ((struct stage *)sink)->next;

	return next->ops->wants(next, function) & ~WANT_TALLIES;
}

enum verdict stage_flush(struct sink *sink, uint64_t time_ns)
{
	struct sink *next = ((struct stage *)sink)->next;

	return next->ops->flush(next, time_ns);
}

bool stage_close(struct sink *sink, GError **error)
{
	struct sink *next = ((struct stage *)sink)->next;

	g_free(sink);
	return next->ops->close(next, error);
}

enum verdict stage_leaves(struct sink *sink, const struct event *where, const struct leaf_call *calls,
			  size_t count)
{
	return sink_take_leaves(((struct stage *)sink)->next, where, calls, count);
}

enum verdict stage_run(struct sink *sink, const struct event *where, struct call_run run)
{
	return sink_take_run(((struct stage *)sink)->next, where, run);
}

enum verdict stage_pass_at_depth(struct stage *stage, const struct event *event, uint32_t depth)
{
	if (depth == event->depth)
		return stage_pass(stage, event);

	struct event moved = *event;

	moved.depth = depth;
	return stage_pass(stage, &moved);
}

enum verdict stage_show(struct stage *stage, struct open_stack *stack, uint32_t count)
{
	enum verdict verdict = VERDICT_CONTINUE;

	while (stack->shown < count) {
		struct event enter = open_stack_enter(stack, stack->shown++);

		verdict = verdict_join(verdict, stage_pass(stage, &enter));
	}
	return verdict;
}

enum verdict stage_notice(struct stage *stage, const struct event *at, bool warning, const char *text)
{
	return stage_pass(stage, &(struct event){ .kind = EVENT_NOTICE,
						  .pid = at->pid,
						  .tid = at->tid,
						  .time_ns = at->time_ns,
						  .notice = { .warning = warning, .text = text } });
}
