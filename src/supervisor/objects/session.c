#include "supervisor/objects/session.h"

#include <errno.h>
#include <sys/resource.h>

#include "linux-gnu/scheduler.h"
#include "symbols/labels.h"

void session_start(struct session *session)
{
	static const char *const none[] = { NULL };
	const char *const *command = (const char *const *)session->options->command;
	struct event event = {
		.kind = EVENT_START,
		.pid = command ? session->program : 0,
		.tid = command ? session->program : 0,
		.start = { session->clock.start_realtime_ns, command ? command : none,
			   session->clock.tells_waits },
	};

	session->has_started = true;
	stream_emit(&session->stream, &event);
	for (unsigned i = 0; i < session->notices.early->len; i++)
		stream_emit(&session->stream, &g_array_index(session->notices.early, struct event, i));
}

G_GNUC_PRINTF(3, 0)
static void notice(struct session *session, bool warning, const char *format, va_list arguments)
{
	char *text = g_strdup_vprintf(format, arguments);
	struct event event = { .kind = EVENT_NOTICE,
			       .time_ns = session_now(session),
			       .notice = { .warning = warning, .text = text } };

	if (g_hash_table_contains(session->notices.given, text)) {
		g_free(text);
		return;
	}
	g_hash_table_add(session->notices.given, text);
	session_hide_progress(session);
	if (!session->has_started)
		g_array_append_val(session->notices.early, event);
	else
		stream_emit(&session->stream, &event);
}

void session_warn(struct session *session, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	notice(session, true, format, arguments);
	va_end(arguments);
}

void session_note(struct session *session, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	notice(session, false, format, arguments);
	va_end(arguments);
}

void session_conclude(struct session *session, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	session->notices.conclusion = session->notices.conclusion ?: g_strdup_vprintf(format, arguments);
	va_end(arguments);
}

void session_give_conclusion(struct session *session)
{
	struct event event = {
		.kind = EVENT_NOTICE,
		.time_ns = session_now(session),
		.notice = { .warning = true, .text = session->notices.conclusion, .is_last = true }
	};

	if (session->notices.conclusion)
		stream_emit(&session->stream, &event);
}

void session_show_progress(struct session *session, const char *format, ...)
{
	va_list arguments;

	if (!session->options->show_progress)
		return;
	va_start(arguments, format);
	g_autofree char *activity = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	session->options->show_progress(activity);
	session->notices.shows_progress = true;
}

void session_hide_progress(struct session *session)
{
	if (session->notices.shows_progress)
		session->options->show_progress(NULL);
	session->notices.shows_progress = false;
}

void session_log(const struct session *session, pid_t tid, const char *format, ...)
{
	g_autoptr(GString) line = g_string_new(NULL);
	int saved_errno = errno;
	va_list arguments;

	g_string_printf(line, "debug: %.6f ", (double)session_now(session) / 1e9);
	if (tid)
		g_string_append_printf(line, "[%d] ", tid);
	va_start(arguments, format);
	g_string_append_vprintf(line, format, arguments);
	va_end(arguments);
	session->options->print_debug(line->str);
	errno = saved_errno;
}

struct labels *session_labels(struct session *session)
{
	if (!session->caches.labels)
		session->caches.labels = labels_new(session->options->limits.verbose);
	return session->caches.labels;
}

bool session_may_work_ahead(void)
{
	struct rlimit limit;

	return getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY &&
	       scheduler_has_spare_cpu();
}
