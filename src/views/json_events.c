#include "views/json_events.h"

#include <sys/wait.h>

#include "trace/event_copy.h"
#include "trace/outcome.h"
#include "values/names.h"
#include "views/json.h"
#include "views/words.h"

struct json_view {
	struct view view;
	struct event_copy hit; /* the enter of a probe's hit, which is written with its leave */
};

/* An error or a signal with no name is given as its number, in a string. */
static void write_named(GString *out, const char *key, const char *name, int number)
{
	char digits[16];

	if (!name)
		g_snprintf(digits, sizeof(digits), "%d", number);
	json_string(out, key, name ?: digits);
}

static void write_arguments(GString *out, const struct view_options *options, const struct event *event,
			    const struct call_outcome *outcome)
{
	json_key(out, "args");
	if (options->no_values)
		text_append(out, "[]");
	else
		format_arguments_json(out, &options->style, &event->values, outcome);
}

static void write_call(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "stack", event->stack);
	json_number(out, "depth", event->depth);
	json_function(out, options, event->call.function);
	if (event->call.inherited)
		json_bool(out, "inherited", true);
	if (options->addresses)
		json_location(out, "caller", event->call.caller);
}

static void write_enter(GString *out, const struct view_options *options, const struct event *event)
{
	write_call(out, options, event);
	write_arguments(out, options, event, NULL);
	if (event->backtrace.count)
		json_backtrace(out, event->backtrace.locations, view_frames(options, event->backtrace));
}

static void write_tampering(GString *out, unsigned tampered)
{
	static const char *const names[] = { "\"result\"", "\"memory\"", "\"delay\"", "\"signal\"" };
	const char *separator = "[";

	json_key(out, "injected");
	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		if (tampered & 1U << i) {
			text_append(out, separator);
			text_append(out, names[i]);
			separator = ",";
		}
	}
	text_append(out, "]");
}

static void write_leave(GString *out, const struct view_options *options, const struct event *event)
{
	const struct call_event *call = &event->call;
	struct call_outcome outcome = event_outcome(event);

	write_call(out, options, event);
	write_arguments(out, options, event, &outcome);
	json_number(out, "duration_ns", call->duration_ns);
	if (call->wait_ns)
		json_number(out, "wait_ns", call->wait_ns);
	json_string(out, "how", words_how(call->how));
	if (call->untimed)
		json_bool(out, "untimed", true);
	if (call->tampered)
		write_tampering(out, call->tampered);
	json_key(out, "ret");
	if (options->no_values || !format_result_json(out, &options->style, &event->values, &outcome))
		text_append(out, "null");
	if (call->failed)
		json_bool(out, "failed", true);
	if (call->failed && call->error)
		write_named(out, "errno", errno_name(call->error), call->error);
}

/* The result that a probe on a return has seen is the last of its values. */
static void write_hit_values(GString *out, const struct view_options *options, const struct event *leave)
{
	struct call_outcome outcome = event_outcome(leave);

	write_arguments(out, options, leave, &outcome);
	size_t end = out->len - strlen("]");

	text_commit(out, out->str + end);
	text_append(out, out->str[end - 1] == '[' ? "" : ",");
	if (options->no_values || !format_result_json(out, &options->style, &leave->values, &outcome))
		text_commit(out, out->str + end);
	text_append(out, "]");
}

static void write_hit(struct json_view *self, const struct event *event)
{
	const struct view_options *options = &self->view.options;
	struct backtrace backtrace = self->hit.event.backtrace;
	GString *out = self->view.output->text;

	if (event->kind == EVENT_ENTER) {
		event_copy_set(&self->hit, event);
		return;
	}
	json_begin_event(out, "probe", event);
	write_call(out, options, event);
	if (!event->call.function->file) {
		json_string(out, "file", NULL);
		json_number(out, "line", 0);
	}
	write_hit_values(out, options, event);
	if (backtrace.count)
		json_backtrace(out, backtrace.locations, view_frames(options, backtrace));
	json_end(out);
}

static void write_return_again(GString *out, const struct view_options *options, const struct event *event)
{
	write_call(out, options, event);
	json_key(out, "result");
	text_signed(out, (int32_t)event->call.result);
}

static void write_start(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "realtime_ns", event->start.realtime_ns);
	json_strings(out, "command", event->start.command);
}

static void write_end(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "overhead_ns", event->end.overhead_ns);
}

static void write_module(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "module", event->module.name);
	json_string(out, "path", event->module.path);
	json_number(out, "start", event->module.range.start);
	json_number(out, "end", event->module.range.end);
}

static void write_attach(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "name", event->attach.name);
	json_string(out, "syscall", event->attach.syscall);
	if (event->attach.remark)
		json_string(out, "remark", event->attach.remark);
	json_backtrace(out, event->backtrace.locations, event->backtrace.count);
}

static void write_task(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "kind", event->task.kind);
	json_number(out, "id", event->task.id);
	json_string(out, "state", event->task.state);
	if (event->task.thread)
		json_number(out, "thread", (uint32_t)event->task.thread);
	if (event->task.creator)
		json_location(out, "creator", event->task.creator);
	json_backtrace(out, event->backtrace.locations, event->backtrace.count);
}

static void write_name(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "name", event->name);
}

static void write_wait(GString *out, const struct view_options *options, const struct event *event)
{
	const struct wait_event *wait = &event->wait;

	json_string(out, "kind", wait->kind);
	json_string(out, "object", *wait->object ? wait->object : NULL);
	json_bool(out, "may_end", wait->may_end);
	if (!wait->pid)
		return;
	json_number(out, "blocker_pid", (uint32_t)wait->pid);
	if (wait->tid)
		json_number(out, "blocker_tid", (uint32_t)wait->tid);
	json_string(out, "blocker_name", wait->name);
}

static void write_nothing(GString *out, const struct view_options *options, const struct event *event)
{
}

static void write_child(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "child", (uint32_t)event->child);
}

static void write_exec(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "path", event->path);
	if (event->command && *event->command)
		json_strings(out, "command", event->command);
}

static void write_exit(GString *out, const struct view_options *options, const struct event *event)
{
	if (WIFSIGNALED(event->status)) {
		write_named(out, "signal", signal_name(WTERMSIG(event->status)), WTERMSIG(event->status));
		json_bool(out, "core_dumped", WCOREDUMP(event->status));
	} else {
		json_number(out, "status", WEXITSTATUS(event->status));
	}
}

static void write_signal(GString *out, const struct view_options *options, const struct event *event)
{
	write_named(out, "signal", signal_name(event->signal), event->signal);
	if (event->kind == EVENT_SIGNAL)
		write_arguments(out, options, event, NULL);
	if (event->is_crash)
		json_bool(out, "crash", true);
	if (event->backtrace.count)
		json_backtrace(out, event->backtrace.locations, event->backtrace.count);
}

static void write_exception(GString *out, const struct view_options *options, const struct event *event)
{
	json_string(out, "type", event->exception.type);
	json_string(out, "what", event->exception.what);
	json_location(out, "thrown", event->exception.thrown);
	if (event->kind == EVENT_CATCH)
		json_location(out, "caught", event->exception.caught);
}

static void write_sched(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "stack", event->stack);
	json_number(out, "depth", event->depth);
	json_string(out, "why", event->sched.preempted ? "preempted" : "blocked");
	json_number(out, "off_ns", event->sched.off_ns);
	json_number(out, "cpu", event->sched.cpu);
}

static void write_sample(GString *out, const struct view_options *options, const struct event *event)
{
	json_number(out, "stack", event->stack);
	json_number(out, "depth", event->depth);
	json_number(out, "cpu_ns", event->sample.cpu_ns);
	json_backtrace(out, event->backtrace.locations, view_frames(options, event->backtrace));
}

static const struct {
	const char *name;
	void (*write)(GString *out, const struct view_options *options, const struct event *event);
} kinds[] = {
	[EVENT_ENTER] = { "enter", write_enter },
	[EVENT_LEAVE] = { "leave", write_leave },
	[EVENT_RETURN_AGAIN] = { "return_again", write_return_again },
	[EVENT_START] = { "start", write_start },
	[EVENT_END] = { "end", write_end },
	[EVENT_MODULE] = { "module", write_module },
	[EVENT_ATTACH] = { "attach", write_attach },
	[EVENT_DETACH] = { "detach", write_nothing },
	[EVENT_THREAD] = { "thread", write_child },
	[EVENT_FORK] = { "fork", write_child },
	[EVENT_EXEC] = { "exec", write_exec },
	[EVENT_EXIT] = { "exit", write_exit },
	[EVENT_SIGNAL] = { "signal", write_signal },
	[EVENT_STOP] = { "stop", write_signal },
	[EVENT_THROW] = { "throw", write_exception },
	[EVENT_CATCH] = { "catch", write_exception },
	[EVENT_SCHED] = { "sched", write_sched },
	[EVENT_NAME] = { "name", write_name },
	[EVENT_TASK] = { "task", write_task },
	[EVENT_WAIT] = { "wait", write_wait },
	[EVENT_SAMPLE] = { "sample", write_sample },
};

const char *json_event_name(enum event_kind kind)
{
	return kind < G_N_ELEMENTS(kinds) ? kinds[kind].name : NULL;
}

void json_event_fields(GString *out, const struct view_options *options, const struct event *event)
{
	kinds[event->kind].write(out, options, event);
}

static enum verdict json_event(struct sink *sink, const struct event *event)
{
	struct view *view = (struct view *)sink;
	GString *out = view->output->text;

	view_note(sink, event);
	if (!json_event_name(event->kind) || (view->options.no_switches && event->kind == EVENT_SCHED) ||
	    (view->options.no_signals && (event->kind == EVENT_SIGNAL || event->kind == EVENT_STOP)))
		return VERDICT_CONTINUE;
	if (event_is_call(event) && event->call.function->layer == LAYER_PROBE) {
		write_hit((struct json_view *)view, event);
	} else {
		json_begin_event(out, kinds[event->kind].name, event);
		kinds[event->kind].write(out, &view->options, event);
		json_end(out);
	}
	return output_commit_at(view->output, event->time_ns);
}

static bool json_close(struct sink *sink, GError **error)
{
	event_copy_clear(&((struct json_view *)sink)->hit);
	return view_close(sink, error);
}

struct sink *json_events_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { view_wants_calls, json_event, view_flush, .close = json_close };
	struct view *view = view_alloc(sizeof(struct json_view), &ops, output, options);

	view->shows_signals = true;
	return &view->sink;
}
