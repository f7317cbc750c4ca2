/* The Trace Event Format, which Perfetto reads: a slice for each call, on its track. */
#include "trace/outcome.h"
#include "views/export/formats.h"
#include "views/json.h"
#include "views/json_events.h"
#include "views/models/processes.h"
#include "views/words.h"

/* Spare tracks pose as threads, with ids that Linux never gives out. */
enum { SPARE_TID_BASE = 1 << 22, TREE_PID = 1 << 30 };

struct chrome {
	struct view view;
	struct tracks tracks;
	struct processes processes;
	GString *scratch;
	bool started, has_events;
};

static void begin_event(struct chrome *chrome, const char *phase, const struct track *track)
{
	GString *out = chrome->view.output->text;

	text_append(out, chrome->has_events ? ",\n{\"ph\":\"" : "\n{\"ph\":\"");
	text_append(out, phase);
	text_append(out, "\"");
	json_number(out, "pid", (uint32_t)track->process->pid);
	json_number(out, "tid", track->spare ? SPARE_TID_BASE + track->id : (uint32_t)track->tid);
	chrome->has_events = true;
}

/* In microseconds, to the nanosecond. */
static void write_time(GString *out, const char *key, uint64_t ns)
{
	json_number(out, key, ns / 1000);
	text_unsigned(out, 1000 + ns % 1000);
	out->str[out->len - 4] = '.';
}

/* A field whose value is what was put in the scratch string, which is then emptied. */
static void write_scratch(struct chrome *chrome, const char *key)
{
	json_string(chrome->view.output->text, key, chrome->scratch->str);
	g_string_truncate(chrome->scratch, 0);
}

static void write_enter(struct chrome *chrome, GString *out, const struct track *track,
			const struct event *enter)
{
	begin_event(chrome, "B", track);
	write_time(out, "ts", track->time_ns);
	json_string(out, "cat", words_layer(enter->call.function->layer));
	words_function(chrome->scratch, &chrome->view.options, enter->call.function, PAINT_NONE);
	write_scratch(chrome, "name");
	if (enter->tid != track->tid) {
		text_append(out, ",\"args\":{");
		json_number(out, "thread", (uint32_t)enter->tid);
		text_append(out, "}");
	}
	text_append(out, "}");
}

static void write_values(struct chrome *chrome, const struct event *leave)
{
	const struct format_style *style = &chrome->view.options.style;
	struct call_outcome outcome = event_outcome(leave);

	format_arguments(chrome->scratch, style, &leave->values, &outcome);
	if (chrome->scratch->len)
		write_scratch(chrome, "arguments");
	if (format_result(chrome->scratch, style, &leave->values, &outcome))
		write_scratch(chrome, "result");
}

/* A reader joins the arguments of a slice's two ends. The leave has them all, with the outputs filled in. */
static void write_leave(struct chrome *chrome, GString *out, const struct track *track,
			const struct event *leave)
{
	begin_event(chrome, "E", track);
	write_time(out, "ts", track->time_ns);
	text_append(out, ",\"args\":{");
	if (leave->values.signature && !chrome->view.options.no_values)
		write_values(chrome, leave);
	if (!leave->call.untimed)
		json_number(out, "duration_ns", leave->call.duration_ns);
	if (leave->call.how != LEAVE_RETURN)
		json_string(out, "how", words_how(leave->call.how));
	if (leave->call.tampered)
		json_bool(out, "tampered", true);
	if (leave->call.inherited)
		json_bool(out, "inherited", true);
	text_append(out, "}}");
}

static void write_pause(struct chrome *chrome, GString *out, const struct track *track,
			const struct event *pause)
{
	struct time_range range;

	if (!track_pause(track, pause, &range))
		return;
	begin_event(chrome, "X", track);
	write_time(out, "ts", range.start_ns);
	write_time(out, "dur", range.end_ns - range.start_ns);
	text_append(out, ",\"cat\":\"tracer\",\"name\":\"held by the tracer\",\"cname\":\"grey\"}");
}

static void write_instant(struct chrome *chrome, GString *out, const struct track *track,
			  const struct event *event)
{
	begin_event(chrome, "i", track);
	write_time(out, "ts", track->time_ns);
	text_append(out, ",\"s\":\"t\",\"cat\":\"event\"");
	json_string(out, "name", json_event_name(event->kind));
	text_append(out, ",\"args\":{");
	json_event_fields(out, &chrome->view.options, event);
	text_append(out, "}}");
}

static void write_start(struct chrome *chrome, GString *out, const struct event *start)
{
	text_append(out, "{\"displayTimeUnit\":\"ns\",\"otherData\":{");
	words_command(chrome->scratch, (char *const *)start->start.command);
	write_scratch(chrome, "command");
	text_append(out, "},\"traceEvents\":[");
	chrome->started = true;
}

static enum verdict chrome_event(struct sink *sink, const struct event *event)
{
	struct chrome *chrome = (struct chrome *)sink;
	const struct track *track = tracks_add(&chrome->tracks, event);
	GString *out = chrome->view.output->text;

	processes_add(&chrome->processes, event);
	if (event->kind == EVENT_START)
		write_start(chrome, out, event);
	if (!track)
		return VERDICT_CONTINUE;
	if (event->kind == EVENT_ENTER)
		write_enter(chrome, out, track, event);
	else if (event->kind == EVENT_LEAVE)
		write_leave(chrome, out, track, event);
	else if (event->kind == EVENT_PAUSE)
		write_pause(chrome, out, track, event);
	else if (json_event_name(event->kind))
		write_instant(chrome, out, track, event);
	return output_commit(chrome->view.output);
}

/* The name is in the scratch string. */
static void write_name(struct chrome *chrome, GString *out, const struct track *track, const char *kind)
{
	begin_event(chrome, "M", track);
	json_string(out, "name", kind);
	text_append(out, ",\"args\":{");
	write_scratch(chrome, "name");
	text_append(out, "}}");
}

static void write_lifetime(struct chrome *chrome, GString *out, const struct track *row,
			   const struct process_record *process)
{
	g_autofree char *fate = process_fate(process);

	begin_event(chrome, "X", row);
	write_time(out, "ts", process->start_ns);
	write_time(out, "dur", process->end_ns - process->start_ns);
	json_string(out, "cat", "process");
	process_describe(chrome->scratch, process);
	write_scratch(chrome, "name");
	text_append(out, ",\"args\":{");
	json_number(out, "pid", (uint32_t)process->pid);
	json_number(out, "cpu_ns", process->cpu_ns);
	json_string(out, "end", fate);
	text_append(out, "}}");
}

/* The tree of processes poses as one more process, with a thread for each, in the order of the tree. */
static void write_processes(struct chrome *chrome, GString *out)
{
	g_autoptr(GPtrArray) list = processes_list(&chrome->processes);
	struct track_process whole = { .pid = TREE_PID };
	struct track row = { .process = &whole, .tid = TREE_PID };

	if (list->len < 2)
		return;
	text_append(chrome->scratch, "Processes");
	write_name(chrome, out, &row, "process_name");
	for (unsigned i = 0; i < list->len; i++) {
		const struct process_record *process = list->pdata[i];

		row.tid++;
		write_lifetime(chrome, out, &row, process);
		for (uint32_t level = MIN(process->depth, WORDS_DEPTH_WRAP); level; level--)
			text_append(chrome->scratch, ". ");
		text_name(chrome->scratch, basename(process->command[0] ?: ""));
		write_name(chrome, out, &row, "thread_name");
		output_commit(chrome->view.output);
	}
}

/* Names come last, since an exec changes them. */
static void write_end(struct chrome *chrome, GString *out)
{
	g_autoptr(GHashTable) named = g_hash_table_new(NULL, NULL);

	for (unsigned id = 0; id < chrome->tracks.all->len; id++) {
		const struct track *track = chrome->tracks.all->pdata[id];

		if (g_hash_table_add(named, track->process)) {
			text_name(chrome->scratch, track->process->name);
			write_name(chrome, out, track, "process_name");
		}
		track_describe(chrome->scratch, track);
		write_name(chrome, out, track, "thread_name");
	}
	write_processes(chrome, out);
	text_append(out, "\n]}\n");
}

static bool chrome_close(struct sink *sink, GError **error)
{
	struct chrome *chrome = (struct chrome *)sink;

	if (chrome->started)
		write_end(chrome, chrome->view.output->text);
	tracks_clear(&chrome->tracks);
	processes_clear(&chrome->processes);
	g_string_free(chrome->scratch, true);
	return view_close(sink, error);
}

static unsigned chrome_wants(struct sink *sink, const struct function *function)
{
	return view_wants_calls(sink, function) | WANT_PAUSES;
}

struct sink *chrome_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { chrome_wants, chrome_event, view_flush, .close = chrome_close };
	struct chrome *chrome = view_alloc(sizeof(*chrome), &ops, output, options);

	tracks_init(&chrome->tracks);
	processes_init(&chrome->processes);
	chrome->scratch = g_string_new(NULL);
	return &chrome->view.sink;
}
