#include "trace/filters/redaction.h"

#include "trace/stage.h"

struct redaction {
	struct stage stage;
	const char *command[2]; /* the program alone */
};

/* A descriptor is told by its path or its socket's addresses, and a lock on the heap by its address. */
static bool names_private_object(const struct wait_event *wait)
{
	static const char *const kinds[] = { "descriptor", "file", "file lock", "pipe", "socket", NULL };

	return g_strv_contains(kinds, wait->kind) || g_str_has_prefix(wait->object, "0x");
}

/* Out of line, so that a call costs one test and one jump. */
G_GNUC_NO_INLINE static enum verdict pass_redacted(struct redaction *self, const struct event *event)
{
	struct event redacted = *event;

	if (event->kind == EVENT_DIRECTORY || event->kind == EVENT_SOCKET)
		return VERDICT_CONTINUE;
	if (event->kind == EVENT_START) {
		self->command[0] = event->start.command[0];
		redacted.start.command = self->command;
	} else if (event->kind == EVENT_EXEC) {
		redacted.command = NULL;
	} else if (event->kind == EVENT_ATTACH) {
		redacted.attach.command = NULL;
	} else if (event->kind == EVENT_THROW || event->kind == EVENT_CATCH) {
		redacted.exception.what = NULL;
	} else if (event->kind == EVENT_WAIT && names_private_object(&event->wait)) {
		redacted.wait.object = "";
	}
	redacted.values = (struct call_values){ 0 };
	return stage_pass(&self->stage, &redacted);
}

static enum verdict redaction_event(struct sink *sink, const struct event *event)
{
	struct redaction *self = (struct redaction *)sink;

	return event_is_call(event) ? stage_pass(&self->stage, event) : pass_redacted(self, event);
}

struct sink *redaction_new(struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, redaction_event, stage_flush,
					     stage_close, stage_leaves,	   stage_run };
	struct redaction *self = g_new0(struct redaction, 1);

	self->stage = (struct stage){ { &ops }, next };
	return &self->stage.sink;
}
