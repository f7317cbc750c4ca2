#include "trace/sink.h"

unsigned sink_wants_nothing(struct sink *sink, const struct function *function)
{
	return 0;
}

enum verdict sink_flush_nothing(struct sink *sink, uint64_t time_ns)
{
	return VERDICT_CONTINUE;
}

enum verdict sink_spell_out(struct sink *sink, const struct event *where, const struct leaf_call *calls,
			    size_t count)
{
	struct event event = *where;
	enum verdict verdict = VERDICT_CONTINUE;

	for (const struct leaf_call *call = calls; call < calls + count; call++) {
		event.kind = EVENT_ENTER;
		event.time_ns = call->enter_ns;
		event.call.function = call->function;
		event.call.caller = call->caller;

		enum verdict entered = sink->ops->event(sink, &event);

		event.kind = EVENT_LEAVE;
		event.time_ns = call->leave_ns;
		event.call.duration_ns = call->duration_ns;
		event.call.wait_ns = 0;

		enum verdict left = sink->ops->event(sink, &event);

		verdict = MAX(verdict, MAX(entered, left));
	}
	return verdict;
}

enum verdict sink_spell_out_run(struct sink *sink, const struct event *where, struct call_run run)
{
	struct event event = *where;
	enum verdict verdict = VERDICT_CONTINUE;

	for (const struct call_step *step = run.steps; step < run.steps + run.count; step++) {
		const struct call_step *first = step - step->to_enter;

		event.kind = step->to_enter ? EVENT_LEAVE : EVENT_ENTER;
		event.time_ns = step->time_ns;
		event.call = (struct call_event){ first->enter.function, first->enter.caller,
						  .how = LEAVE_RETURN };
		event.values =
			(struct call_values){ first->has_values ? first->enter.function->signature : NULL,
					      .entry = call_step_capture(first, run.captures) };
		if (step->to_enter) {
			event.depth--;
			event.call.duration_ns = step->leave.duration_ns;
			event.call.result = step->leave.result;
			event.values.exit = call_step_capture(step, run.captures);
		}

		enum verdict taken = sink->ops->event(sink, &event);

		event.depth += !step->to_enter;
		verdict = MAX(verdict, taken);
	}
	return verdict;
}
