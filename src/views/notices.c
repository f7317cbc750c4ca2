#include "views/notices.h"

#include "trace/stage.h"
#include "views/json.h"

struct notices {
	struct stage stage;
	struct notice_options options;
	struct output *output;
};

static void write_notice(GString *out, const struct event *event, bool json)
{
	if (json) {
		json_begin_event(out, "notice", event);
		json_bool(out, "warning", event->notice.warning);
		json_string(out, "text", event->notice.text);
		json_end(out);
	} else {
		text_append(out, "tracer: ");
		text_name(out, event->notice.text);
		text_append(out, "\n");
	}
}

static void print_warning(const char *message, bool json)
{
	struct output *output = output_stderr(NULL);

	write_notice(output->text, &(struct event){ .notice = { .warning = true, .text = message } }, json);
	output_close(output, NULL);
}

void notice_print(const char *message)
{
	print_warning(message, false);
}

void notice_print_json(const char *message)
{
	print_warning(message, true);
}

/* Out of line, so that every other event costs one test and one jump. */
G_GNUC_NO_INLINE static enum verdict show_notice(struct notices *notices, const struct event *event)
{
	const struct notice_options *options = &notices->options;
	struct output *output = notices->output;

	if (!options->hurry && g_str_has_suffix(event->notice.text, NOTICE_DETACH_HINT)) {
		g_autofree char *text = g_strdup(event->notice.text);
		struct event recorded = *event;

		*strstr(text, NOTICE_DETACH_HINT) = '\0';
		recorded.notice.text = text;
		return show_notice(notices, &recorded);
	}
	if (event->notice.is_last && !options->json) {
		write_notice(output->text, event, false); /* the close flushes it */
		return stage_pass(&notices->stage, event);
	}
	if (options->beside && options->beside->fd == output->fd)
		output = options->beside;
	else if (options->beside)
		output_flush(options->beside);
	if (event->notice.warning || !options->quiet)
		write_notice(output->text, event, options->json);
	output_flush(output);
	return stage_pass(&notices->stage, event);
}

static enum verdict notices_event(struct sink *sink, const struct event *event)
{
	struct notices *notices = (struct notices *)sink;

	if (event->kind == EVENT_NOTICE)
		return show_notice(notices, event);
	if (G_UNLIKELY(event->kind == EVENT_START) && notices->options.reserved)
		output_begin(notices->options.reserved);
	return stage_pass(&notices->stage, event);
}

static unsigned notices_wants(struct sink *sink, const struct function *function)
{
	struct sink *next = ((struct stage *)sink)->next;

	return next->ops->wants(next, function);
}

static enum verdict notices_flush(struct sink *sink, uint64_t time_ns)
{
	struct notices *notices = (struct notices *)sink;

	output_flush(notices->output);
	return stage_flush(sink, time_ns);
}

static bool notices_close(struct sink *sink, GError **error)
{
	struct output *output = ((struct notices *)sink)->output;
	bool is_closed = stage_close(sink, error);

	output_close(output, NULL);
	return is_closed;
}

struct sink *notices_new(struct sink *next, const struct notice_options *options)
{
	static const struct sink_ops ops = { notices_wants, notices_event, notices_flush,
					     notices_close, stage_leaves,  stage_run };
	struct notices *notices = g_new(struct notices, 1);

	*notices = (struct notices){ { { &ops }, next }, *options, output_stderr(options->hurry) };
	return &notices->stage.sink;
}
