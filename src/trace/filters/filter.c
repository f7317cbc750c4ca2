/*
 * Chains the stages that the options need, between a head that settles what is wanted and a tail that trims.
 */
#include "trace/filters/filter.h"

#include "trace/filters/stages.h"

enum {
	TRIGGER_MARKS = MARK_COLOR | MARK_FINISH | MARK_STOP,
	SCOPE_MARKS = MARK_SUBTREE | MARK_PRUNED | MARK_HIDDEN | MARK_TRACE_ON | MARK_TRACE_OFF | MARK_DEPTH,
};

struct terminal {
	struct stage stage;
	struct rules *rules; /* the head owns them */
	bool reads_paths;
};

static unsigned head_wants(struct sink *sink, const struct function *function)
{
	struct terminal *head = (struct terminal *)sink;
	unsigned wanted = stage_wants(sink, function);

	if (!function)
		return wanted | (head->rules->flags & MARK_CONDITION ? WANT_SOME_VALUES : 0) |
		       (head->rules->flags & MARK_BACKTRACE ? WANT_SOME_CALLERS : 0) |
		       (head->rules->flags & (MARK_BACKTRACE | MARK_FINISH | MARK_STOP) ? WANT_SOME_HALTED
											: 0);

	struct marks *marks = rules_apply(head->rules, function);

	marks->wanted = wanted;
	if (marks->flags & (MARK_PRUNED | MARK_HIDDEN))
		wanted = 0;
	else if (head->reads_paths)
		wanted |= WANT_VALUES;
	if (marks->flags & MARK_CONDITION)
		wanted |= WANT_VALUES;
	if (marks->flags & MARK_BACKTRACE)
		wanted |= WANT_BACKTRACE | WANT_SOURCE;
	if (marks->flags & (MARK_FINISH | MARK_STOP))
		wanted |= WANT_HALTED;
	return wanted;
}

static enum verdict head_event(struct sink *sink, const struct event *event)
{
	struct terminal *head = (struct terminal *)sink;

	if (G_UNLIKELY(event->kind == EVENT_END)) {
		g_autoptr(GPtrArray) complaints = rules_complaints(head->rules);

		for (guint i = 0; i < complaints->len; i++)
			stage_notice(&head->stage, event, true, complaints->pdata[i]);
	}
	if (G_UNLIKELY(event->kind == EVENT_SCAN)) {
		struct event partial = *event;

		partial.scan.sees_all = false;
		return stage_pass(&head->stage, &partial);
	}
	return stage_pass(&head->stage, event);
}

static bool head_close(struct sink *sink, GError **error)
{
	rules_free(((struct terminal *)sink)->rules);
	return stage_close(sink, error);
}

/* Takes away the values that only a filter asked for. */
static enum verdict tail_event(struct sink *sink, const struct event *event)
{
	struct terminal *tail = (struct terminal *)sink;

	if (!event_is_call(event) || (rules_marks(tail->rules, event->call.function)->wanted & WANT_VALUES))
		return stage_pass(&tail->stage, event);

	struct event trimmed = *event;

	trimmed.values = (struct call_values){ 0 };
	return stage_pass(&tail->stage, &trimmed);
}

static struct sink *terminal_new(const struct sink_ops *ops, struct rules *rules, bool reads_paths,
				 struct sink *next)
{
	struct terminal *terminal = g_new(struct terminal, 1);

	*terminal = (struct terminal){ { { ops }, next }, rules, reads_paths };
	return &terminal->stage.sink;
}

bool filter_check(const struct filter_options *options, const struct pattern_ops *patterns, GError **error)
{
	struct rules *rules = rules_parse(options, patterns, error);

	if (!rules)
		return false;
	rules_free(rules);
	return true;
}

struct sink *filter_new(const struct filter_options *options, const struct pattern_ops *patterns,
			struct sink *next, GError **error)
{
	static const struct sink_ops head_ops = { head_wants, head_event, stage_flush, .close = head_close };
	static const struct sink_ops tail_ops = { stage_wants, tail_event, stage_flush,
						  .close = stage_close };

	struct rules *rules = rules_parse(options, patterns, error);
	bool reads_paths = (options->paths && options->paths->len) || options->descriptors.numbers;
	struct sink *sink = next;

	if (!rules) {
		next->ops->close(next, NULL);
		return NULL;
	}
	if (options->last)
		sink = last_stage_new(options->last, sink);
	if (reads_paths || (rules->flags & MARK_CONDITION))
		sink = terminal_new(&tail_ops, rules, reads_paths, sink);
	if (reads_paths || options->failed || options->threshold_ns || (rules->flags & MARK_TARGET))
		sink = pick_stage_new(rules, options, sink);
	if (options->depth || options->toggles || rules->threads->len || (rules->flags & SCOPE_MARKS))
		sink = scope_stage_new(rules, options->depth, sink);
	if (rules->flags & TRIGGER_MARKS)
		sink = trigger_stage_new(rules, sink);
	if (options->successful || (rules->flags & MARK_CONDITION))
		sink = condition_stage_new(rules, options->successful, sink);
	if (options->weight == WEIGHT_CPU)
		sink = weight_stage_new(sink);
	if (options->range.start_ns || options->range.end_ns)
		sink = range_stage_new(options->range, sink);
	if (sink != next || rules->flags)
		return terminal_new(&head_ops, rules, reads_paths, sink);
	rules_free(rules);
	return next;
}
