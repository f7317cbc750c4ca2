/* A dump of the records, one a line, with nothing decoded. It follows the tables that the recording does. */
#include "base/slots.h"
#include "trace/members.h"
#include "views/export/formats.h"
#include "views/json_events.h"
#include "views/words.h"

struct raw {
	struct view view;
	GArray *functions, *locations; /* by id: whether it has had its line */
	GString *line;		       /* the event's, which must wait for those of what it refers to */
};

static void write_string(GString *out, const char *text)
{
	if (text)
		text_quoted(out, text, strlen(text));
	else
		text_append(out, "-");
}

/* For the types that refer to no other record. */
static void write_scalar(GString *out, const void *object, const struct member *member)
{
	switch (member->type) {
	case MEMBER_BOOL:
	case MEMBER_8:
		text_unsigned(out, MEMBER_OF(object, member, uint8_t));
		break;
	case MEMBER_32:
		text_unsigned(out, MEMBER_OF(object, member, uint32_t));
		break;
	case MEMBER_64:
		text_unsigned(out, MEMBER_OF(object, member, uint64_t));
		break;
	case MEMBER_STRING:
	case MEMBER_STRING_OR_NULL:
		write_string(out, MEMBER_OF(object, member, const char *));
		break;
	case MEMBER_STRINGS:
		text_append(out, "[");
		for (const char *const *text = MEMBER_OF(object, member, const char *const *); text && *text;
		     text++) {
			write_string(out, *text);
			text_append(out, text[1] ? "," : "");
		}
		text_append(out, "]");
		break;
	case MEMBER_SIGNATURE:
		text_append(out, MEMBER_OF(object, member, const void *) ? "typed" : "-");
		break;
	case MEMBER_CAPTURE:
		text_unsigned(out, MEMBER_OF(object, member, struct capture).size);
		break;
	default:
		text_append(out, "?");
	}
}

/* Writes "f3" or "p3" to the event's line, and the first time a line that defines it to the output. */
static void refer(struct raw *raw, const char *noun, GArray *defined, uint32_t id, const void *object,
		  const struct member *members)
{
	GString *out = raw->view.output->text;
	bool *known = slots_at(defined, bool, id);

	text_append_bytes(raw->line, noun, 1);
	text_unsigned(raw->line, id);
	if (*known)
		return;
	*known = true;
	g_string_append_printf(out, "%s %c%u", noun, *noun, id);
	for (; members->type && members->type != MEMBER_FUNCTION_OR_NULL; members++) {
		text_append(out, " ");
		write_scalar(out, object, members);
	}
	text_append(out, "\n");
}

static void refer_to_function(struct raw *raw, const struct function *function)
{
	refer(raw, "function", raw->functions, function->id, function, function_members);
}

static void refer_to_location(struct raw *raw, const struct code_location *location)
{
	if (location)
		refer(raw, "place", raw->locations, location->id, location, location_members);
	else
		text_append(raw->line, "-");
}

static void write_members(struct raw *raw, const struct event *event)
{
	for (const struct member *member = event_layout(event->kind)->members; member->type; member++) {
		text_append(raw->line, " ");
		if (member->type == MEMBER_FUNCTION)
			refer_to_function(raw, MEMBER_OF(event, member, const struct function *));
		else if (member->type == MEMBER_LOCATION)
			refer_to_location(raw, MEMBER_OF(event, member, const struct code_location *));
		else
			write_scalar(raw->line, event, member);
	}
}

static void write_number(GString *out, uint64_t number)
{
	text_append(out, " ");
	text_unsigned(out, number);
}

static void write_call(struct raw *raw, const struct event *event)
{
	const struct call_event *call = &event->call;
	GString *line = raw->line;

	text_append(line, " ");
	refer_to_function(raw, call->function);
	text_append(line, " ");
	refer_to_location(raw, call->caller);
	if (event->kind == EVENT_LEAVE) {
		write_number(line, call->duration_ns);
		if (call->how != LEAVE_RETURN)
			g_string_append_printf(line, " %s", words_how(call->how));
		text_append(line, call->untimed ? " untimed" : "");
		text_append(line, call->tampered ? " tampered" : "");
		if (call->failed)
			g_string_append_printf(line, " failed=%d", call->error);
	}
	text_append(line, call->inherited ? " inherited" : "");
}

static void write_capture(GString *out, const char *key, struct capture capture)
{
	if (!capture.size)
		return;

	g_autofree char *encoded = g_base64_encode(capture.bytes, capture.size);

	text_append(out, key);
	text_append(out, encoded);
}

static enum verdict raw_event(struct sink *sink, const struct event *event)
{
	struct raw *raw = (struct raw *)sink;
	GString *line = g_string_truncate(raw->line, 0);

	text_append(line, event->kind == EVENT_NOTICE ? "notice" : json_event_name(event->kind) ?: "event");
	write_number(line, event->time_ns);
	write_number(line, (uint32_t)event->pid);
	write_number(line, (uint32_t)event->tid);
	write_number(line, event->stack);
	write_number(line, event->depth);
	if (event_is_call(event))
		write_call(raw, event);
	else
		write_members(raw, event);
	write_capture(line, " entry=", event->values.entry);
	write_capture(line, " exit=", event->values.exit);
	for (uint32_t i = 0; i < event->backtrace.count; i++) {
		text_append(line, i ? "," : " backtrace=");
		refer_to_location(raw, event->backtrace.locations[i]);
	}
	text_append(line, "\n");
	text_append_bytes(raw->view.output->text, line->str, line->len);
	return output_commit(raw->view.output);
}

static unsigned raw_wants(struct sink *sink, const struct function *function)
{
	return view_wants_calls(sink, function) | WANT_CALLER | WANT_SOURCE;
}

static bool raw_close(struct sink *sink, GError **error)
{
	struct raw *raw = (struct raw *)sink;

	g_array_unref(raw->functions);
	g_array_unref(raw->locations);
	g_string_free(raw->line, true);
	return view_close(sink, error);
}

struct sink *raw_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { raw_wants, raw_event, view_flush, .close = raw_close };
	struct raw *raw = view_alloc(sizeof(*raw), &ops, output, options);

	raw->functions = slots_new(bool);
	raw->locations = slots_new(bool);
	raw->line = g_string_new(NULL);
	return &raw->view.sink;
}
