/*
 * ltrace begins a call's line when the call does, and ends it at the return. If another line comes between,
 * the first is broken off as "<unfinished ...>" and later taken up as "<... name resumed>".
 */
#include "views/ltrace/ltrace.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/slots.h"
#include "symbols/demangle.h"
#include "trace/event_copy.h"
#include "trace/outcome.h"
#include "values/format/ltrace.h"
#include "values/names.h"
#include "views/clock.h"
#include "views/ltrace/summary.h"
#include "views/words.h"

enum { RELATIVE_WIDTH = 3, BLOCKED_NS = 50000000, FIRST_REALTIME_SIGNAL = 32 };

/* How a function is written. */
struct cached_name {
	char *name;
	char *opening; /* with its importer or its library, and the parenthesis */
	uint64_t calls, ns;
};

struct ltrace_view {
	struct view view;
	struct ltrace_options own;
	bool counts;

	GArray *labels;		/* by function id */
	GHashTable *newcomers;	/* the threads that are left out */
	GHashTable *backtraces; /* a struct event_copy of each open call's stack, by call_key() */
	bool has_newcomers;
	bool is_launching; /* the first call may be the exec that starts the program */
	struct clock clock;

	GString *line;	/* what has not been written of the line that is open */
	size_t written; /* how much has */
	uint64_t open_call, open_ns;
	bool is_open;
};

static uint64_t call_key(const struct event *event)
{
	return ((uint64_t)event->stack << 32 | event->depth) + 1;
}

static struct cached_name make_label(const struct ltrace_view *self, const struct function *function)
{
	const struct view_options *options = &self->view.options;
	g_autofree char *readable = options->mangled ? NULL : demangle_with_result(function->symbol);
	bool is_syscall = function->layer == LAYER_SYS;
	GString *name = g_string_new(is_syscall && !self->own.suffixes_syscalls ? "SYS_" : ""),
		*opening = g_string_new(NULL);

	text_name(name, readable ?: function->symbol);
	if (function->importer) {
		text_name(opening, g_strcmp0(function->importer, self->own.program_file) ? function->importer
											 : self->own.program);
		text_append(opening, "->");
	}
	text_append(opening, name->str);
	if (function->layer == LAYER_FUNC && !function->in_executable) {
		text_append(opening, "@");
		text_name(opening, function->module);
	} else if (is_syscall && self->own.suffixes_syscalls) {
		text_append(opening, "@SYS");
	}
	text_append(opening, "(");
	return (struct cached_name){ .name = g_string_free(name, false),
				     .opening = g_string_free(opening, false) };
}

static void label_clear(void *data)
{
	struct cached_name *label = data;

	g_free(label->name);
	g_free(label->opening);
}

static struct cached_name *label_of(struct ltrace_view *self, const struct function *function)
{
	struct cached_name *label = slots_at(self->labels, struct cached_name, function->id);

	if (G_UNLIKELY(!label->name))
		*label = make_label(self, function);
	return label;
}

/* Hands over what there is of the line. */
static void write_line(struct ltrace_view *self)
{
	text_append_bytes(self->view.output->text, self->line->str, self->line->len);
	self->written += self->line->len;
	g_string_truncate(self->line, 0);
}

static void end_line(struct ltrace_view *self, const char *ending)
{
	if (!self->is_open)
		return;
	text_append(self->line, ending);
	write_line(self);
	self->written = self->open_call = 0;
	self->is_open = false;
}

static void write_time(struct ltrace_view *self, uint64_t time_ns)
{
	const struct tree_options *options = &self->view.options.tree;

	if (options->relative)
		clock_write_padded(self->line, clock_lap(&self->clock, time_ns), CLOCK_MICROSECONDS,
				   RELATIVE_WIDTH);
	else
		clock_write_time(&self->clock, self->line, time_ns,
				 options->clock > 1 ? CLOCK_MICROSECONDS : 0, options->clock > 2);
	text_append(self->line, " ");
}

/* location may be NULL. */
static void begin_line(struct ltrace_view *self, const struct event *event,
		       const struct code_location *location)
{
	const struct view_options *options = &self->view.options;
	bool is_call = event_is_call(event);

	end_line(self, is_call ? " <unfinished ...>\n" : " <no return ...>\n");
	self->is_open = true;
	if (self->own.pids != LTRACE_PIDS_NEVER) {
		text_append(self->line, self->own.pids == LTRACE_PIDS_BRACKETED ? "[pid " : "");
		text_unsigned(self->line, event->tid);
		text_append(self->line, self->own.pids == LTRACE_PIDS_BRACKETED ? "] " : " ");
	}
	if (options->tree.relative || options->tree.clock)
		write_time(self, event->time_ns);
	if (options->addresses) {
		text_append(self->line, "[");
		text_hex(self->line, location ? location->address : UINT64_MAX);
		text_append(self->line, "] ");
	}
	if (is_call)
		words_spaces(self->line, (size_t)options->indent * event->depth);
}

static char *describe_stack(const struct view_options *options, struct backtrace backtrace)
{
	GString *text = g_string_new(NULL);

	for (uint32_t i = 0; i < view_frames(options, backtrace); i++) {
		text_append(text, "\t\t\t");
		text_name(text, backtrace.locations[i]->function ?: "??");
		g_string_append_printf(text, " (ip = 0x%" PRIx64 ")\n", backtrace.locations[i]->address);
	}
	text_append(text, "\n");
	return g_string_free(text, false);
}

/* A stack is kept as its places, which take a small part of the room that its text would. */
static struct event_copy *keep_stack(struct backtrace backtrace)
{
	struct event_copy *copy = g_new0(struct event_copy, 1);

	event_copy_set(copy, &(struct event){ .kind = EVENT_ENTER, .backtrace = backtrace });
	return copy;
}

static void free_stack(void *copy)
{
	event_copy_clear(copy);
	g_free(copy);
}

static void show_enter(struct ltrace_view *self, const struct event *event)
{
	const struct view_options *options = &self->view.options;

	if (event->call.inherited)
		return;
	begin_line(self, event, event->call.caller);
	text_append(self->line, label_of(self, event->call.function)->opening);
	format_ltrace_inputs(self->line, &options->style, &event->values);
	self->open_call = call_key(event);
	self->open_ns = event->time_ns;
	if (options->frames)
		g_hash_table_insert(self->backtraces, GSIZE_TO_POINTER(call_key(event)),
				    keep_stack(event->backtrace));
}

static void show_return(struct ltrace_view *self, const struct event *event)
{
	const struct view_options *options = &self->view.options;
	struct call_outcome outcome = event_outcome(event);

	if (self->open_call != call_key(event)) {
		begin_line(self, event, event->call.caller);
		text_append(self->line, "<... ");
		text_append(self->line, label_of(self, event->call.function)->name);
		text_append(self->line, " resumed> ");
	}
	format_ltrace_outputs(self->line, &options->style, &event->values, &outcome);
	text_append(self->line, ") ");

	size_t column = self->written + self->line->len + 1;

	words_spaces(self->line, MAX(options->tree.align, column) - column);
	text_append(self->line, "= ");
	format_ltrace_result(self->line, &options->style, &event->values, &outcome);
	if (options->tree.exact_durations && outcome.returned) {
		text_append(self->line, " <");
		clock_write_seconds(self->line, event->call.duration_ns, CLOCK_MICROSECONDS);
		text_append(self->line, ">");
	}
	end_line(self, "\n");
}

static bool is_exec(const struct function *function)
{
	return function->layer == LAYER_SYS && g_str_has_prefix(function->name, "execve");
}

/* To ltrace, an exec that succeeds does not return. */
static bool has_returned(const struct call_event *call)
{
	return call->how == LEAVE_RETURN && (call->failed || !is_exec(call->function));
}

static void show_leave(struct ltrace_view *self, const struct event *event)
{
	void *key = GSIZE_TO_POINTER(call_key(event));
	const struct event_copy *stack =
		self->view.options.frames ? g_hash_table_lookup(self->backtraces, key) : NULL;

	if (has_returned(&event->call)) {
		g_autofree char *backtrace =
			stack ? describe_stack(&self->view.options, stack->event.backtrace) : NULL;

		show_return(self, event);
		text_append(self->view.output->text, backtrace ?: "");
	} else if (self->open_call == call_key(event)) {
		self->open_call = 0;
	}
	if (stack)
		g_hash_table_remove(self->backtraces, key);
}

static void write_signal_name(GString *out, int signal)
{
	text_append(out, (signal < FIRST_REALTIME_SIGNAL ? signal_name(signal) : NULL) ?: "UNKNOWN_SIGNAL");
}

static void show_incident(struct ltrace_view *self, const struct event *event)
{
	begin_line(self, event, event->backtrace.count ? event->backtrace.locations[0] : NULL);
	if (event->kind == EVENT_EXEC) {
		text_append(self->line, "--- Called exec() ---");
	} else if (event->kind == EVENT_SIGNAL) {
		text_append(self->line, "--- ");
		write_signal_name(self->line, event->signal);
		g_string_append_printf(self->line, " (%s) ---", strsignal(event->signal));
	} else if (WIFSIGNALED(event->status)) {
		text_append(self->line, "+++ killed by ");
		write_signal_name(self->line, WTERMSIG(event->status));
		text_append(self->line, " +++");
	} else {
		g_string_append_printf(self->line, "+++ exited (status %d) +++", WEXITSTATUS(event->status));
	}
	end_line(self, "\n");
}

static void show(struct ltrace_view *self, const struct event *event)
{
	if (event->kind == EVENT_ENTER)
		show_enter(self, event);
	else if (event->kind == EVENT_LEAVE)
		show_leave(self, event);
	else if (event->kind == EVENT_EXEC || event->kind == EVENT_EXIT ||
		 (event->kind == EVENT_SIGNAL && !self->view.options.no_signals))
		show_incident(self, event);
	else if (event->kind == EVENT_END || event->kind == EVENT_DETACH)
		end_line(self, " <unfinished ...>\n");
}

static void write_summary(struct ltrace_view *self)
{
	g_autoptr(GArray) totals = g_array_new(false, false, sizeof(struct ltrace_total));

	for (unsigned i = 0; i < self->labels->len; i++) {
		const struct cached_name *label = &g_array_index(self->labels, struct cached_name, i);
		struct ltrace_total total = { label->name, label->calls, label->ns };

		if (total.calls)
			g_array_append_val(totals, total);
	}
	ltrace_summary_write(self->view.output->text, totals);
}

static void count(struct ltrace_view *self, const struct event *event)
{
	if (event->kind == EVENT_LEAVE && has_returned(&event->call)) {
		struct cached_name *label = label_of(self, event->call.function);

		label->calls++;
		label->ns += event->call.duration_ns;
	} else if (G_UNLIKELY(event->kind == EVENT_END)) {
		write_summary(self);
	}
}

/*
 * ltrace begins after the exec that starts the program, and needs -f for new threads as it does for children.
 */
static bool is_seen(struct ltrace_view *self, const struct event *event)
{
	void *tid = GINT_TO_POINTER(event->tid);

	if (G_UNLIKELY(event->kind > EVENT_LEAVE)) {
		if (event->kind == EVENT_START) {
			self->clock.realtime_ns = event->start.realtime_ns;
			self->is_launching = event->start.command[0];
		} else if (event->kind == EVENT_THREAD && !self->own.follows) {
			g_hash_table_add(self->newcomers, GINT_TO_POINTER(event->child));
			self->has_newcomers = true;
		} else if (event->kind == EVENT_EXIT) {
			return !g_hash_table_remove(self->newcomers, tid);
		}
	} else if (G_UNLIKELY(self->is_launching)) {
		self->is_launching = false;
		if (is_exec(event->call.function))
			return false;
	}
	return !self->has_newcomers || !g_hash_table_contains(self->newcomers, tid);
}

static enum verdict take_event(struct sink *sink, const struct event *event)
{
	struct ltrace_view *self = (struct ltrace_view *)sink;

	if (!is_seen(self, event))
		return VERDICT_CONTINUE;
	if (self->counts) {
		count(self, event);
		return VERDICT_CONTINUE;
	}
	show(self, event);
	return output_commit_at(self->view.output, event->time_ns);
}

static unsigned wants(struct sink *sink, const struct function *function)
{
	const struct ltrace_view *self = (struct ltrace_view *)sink;
	const struct view_options *options = &self->view.options;

	if (self->counts)
		return 0;
	if (!function)
		return (options->addresses ? WANT_SIGNAL_STACK : 0) |
		       (options->frames ? WANT_SOME_CALLERS : 0);
	return WANT_VALUES | (options->addresses ? WANT_CALLER : 0) | (options->frames ? WANT_BACKTRACE : 0);
}

/* A call that blocks shows the start of its line. */
static enum verdict flush(struct sink *sink, uint64_t time_ns)
{
	struct ltrace_view *self = (struct ltrace_view *)sink;

	if (time_ns > self->open_ns + BLOCKED_NS)
		write_line(self);
	return view_flush(sink, time_ns);
}

static bool close_view(struct sink *sink, GError **error)
{
	struct ltrace_view *self = (struct ltrace_view *)sink;

	g_array_unref(self->labels);
	g_hash_table_unref(self->newcomers);
	g_hash_table_unref(self->backtraces);
	g_string_free(self->line, true);
	return view_close(sink, error);
}

struct sink *ltrace_new(enum view_kind kind, struct output *output, const struct view_options *general,
			const struct ltrace_options *options)
{
	static const struct sink_ops ops = { wants, take_event, flush, .close = close_view };
	struct ltrace_view *self = view_alloc(sizeof(*self), &ops, output, general);

	self->own = *options;
	self->counts = kind == VIEW_SUMMARY;
	self->labels = slots_new(struct cached_name);
	g_array_set_clear_func(self->labels, label_clear);
	self->newcomers = g_hash_table_new(NULL, NULL);
	self->backtraces = g_hash_table_new_full(NULL, NULL, NULL, free_stack);
	self->line = g_string_new(NULL);
	return &self->view.sink;
}
