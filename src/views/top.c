/* --top: adds up one interval, by function and by caller, and sends that as a frame of top_frame.h. */
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/slots.h"
#include "views/models/profile.h"
#include "views/namesakes.h"
#include "views/top_frame.h"
#include "views/words.h"

enum { CALLERS_MAX = 16 };

struct top {
	struct view view;
	struct profile profile;
	GArray *callers; /* by function id: a table of counts by location, or NULL */
	GString *warnings;
};

static void clear_callers(void *table)
{
	g_clear_pointer((GHashTable **)table, g_hash_table_unref);
}

static void count_call(struct top *top, const struct function *function, const struct code_location *caller)
{
	GHashTable **table = slots_at(top->callers, GHashTable *, function->id);

	*table = *table ?: g_hash_table_new(NULL, NULL);
	g_hash_table_insert(*table, (void *)caller,
			    GSIZE_TO_POINTER(GPOINTER_TO_SIZE(g_hash_table_lookup(*table, caller)) + 1));
}

static enum verdict top_event(struct sink *sink, const struct event *event)
{
	struct top *top = (struct top *)sink;

	view_note(sink, event);
	profile_add(&top->profile, event);
	/* A warning that went to the terminal is lost with the picture. */
	if (event->kind == EVENT_NOTICE && event->notice.warning && isatty(STDERR_FILENO)) {
		text_append(top->warnings, "tracer: ");
		text_name(top->warnings, event->notice.text);
		text_append(top->warnings, "\n");
	}
	if (event->kind == EVENT_ENTER && !event->call.inherited && event->call.caller)
		count_call(top, event->call.function, event->call.caller);
	return VERDICT_CONTINUE;
}

static int compare_counts(const void *a, const void *b, void *table)
{
	return compare_numbers(GPOINTER_TO_SIZE(g_hash_table_lookup(table, b)),
			       GPOINTER_TO_SIZE(g_hash_table_lookup(table, a)));
}

static void write_callers(GString *out, GHashTable *table)
{
	g_autoptr(GList) locations =
		g_list_sort_with_data(g_hash_table_get_keys(table), compare_counts, table);
	const GList *link = locations;

	for (unsigned count = 0; link && count < CALLERS_MAX; link = link->next, count++) {
		g_string_append_printf(out, "%c\t%zu\t", TOP_CALLER,
				       GPOINTER_TO_SIZE(g_hash_table_lookup(table, link->data)));
		words_location(out, link->data);
		text_append(out, "\n");
	}
}

/* Frees the text, which may be NULL. */
static void write_remarks(GString *out, GString *text)
{
	g_autoptr(GString) owned = text;
	g_auto(GStrv) lines = g_strsplit(owned ? owned->str : "", "\n", -1);

	for (char **line = lines; *line; line++) {
		if (**line)
			g_string_append_printf(out, "%c\t%s\n", TOP_REMARK, *line);
	}
}

static void write_frame(struct top *top)
{
	GString *out = top->view.output->text;

	for (unsigned i = 0; i < top->profile.rows->len; i++) {
		const struct profile_row *row = top->profile.rows->pdata[i];
		GHashTable *callers = *slots_at(top->callers, GHashTable *, row->function->id);

		g_string_append_printf(out, "%c\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t%" PRIu64 "\t",
				       TOP_FUNCTION, row->calls, row->errors, row->self_ns, row->total_ns);
		namesakes_write(out, &top->view.options, row->function, row->function->layer == LAYER_LIB);
		text_append(out, "\n");
		if (callers)
			write_callers(out, callers);
	}
	write_remarks(out, g_steal_pointer(&top->warnings));
	write_remarks(out, g_steal_pointer(&top->view.crashes));
	write_remarks(out, g_steal_pointer(&top->view.counters));
	g_string_append_printf(out, "%c\t%" PRIu64 "\t\n", TOP_END, top->profile.wall_ns);
}

/* The user has quit if the pipe has no reader. */
static enum verdict top_flush(struct sink *sink, uint64_t time_ns)
{
	return poll(&(struct pollfd){ .fd = ((struct view *)sink)->output->fd }, 1, 0) > 0 ? VERDICT_FINISH
											   : VERDICT_CONTINUE;
}

/* A reader that is far behind has been stopped. It loses the frame, so that the program need not wait. */
static bool is_reader_behind(const struct output *frame)
{
	int unread = 0;

	return ioctl(frame->fd, FIONREAD, &unread) == 0 && unread > PIPE_BUF &&
	       (size_t)unread + frame->text->len > (size_t)fcntl(frame->fd, F_GETPIPE_SZ) / 2;
}

static bool top_close(struct sink *sink, GError **error)
{
	struct top *top = (struct top *)sink;

	write_frame(top);
	if (!top->profile.started || is_reader_behind(top->view.output))
		g_string_truncate(top->view.output->text, 0);
	profile_clear(&top->profile);
	g_array_unref(top->callers);
	return view_close(sink, error);
}

static unsigned top_wants(struct sink *sink, const struct function *function)
{
	return function ? WANT_CALLER | WANT_SOURCE : WANT_SOME_CALLERS;
}

struct sink *top_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = {
		.wants = top_wants, .event = top_event, .flush = top_flush, .close = top_close
	};
	struct top *top = view_alloc(sizeof(*top), &ops, output, options);

	top->view.options.color = false;
	top->warnings = g_string_new(NULL);
	profile_init(&top->profile, false);
	top->callers = slots_new(GHashTable *);
	g_array_set_clear_func(top->callers, clear_callers);
	return &top->view.sink;
}
