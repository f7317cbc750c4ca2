#include "trace/members.h"

#define EVENT(type, name) MEMBER(struct event, type, name)
#define FUNCTION(type, name) MEMBER(struct function, type, name)
#define LOCATION(type, name) MEMBER(struct code_location, type, name)

#define EXCEPTION_MEMBERS                                                                                    \
	EVENT(STRING, exception.type), EVENT(STRING_OR_NULL, exception.what),                                \
		EVENT(LOCATION, exception.thrown), EVENT(LOCATION, exception.caught)

const struct member event_members[] = {
	EVENT(32, depth),
	EVENT(SIGNATURE, values.signature),
	EVENT(CAPTURE, values.entry),
	EVENT(CAPTURE, values.exit),
	EVENT(BACKTRACE, backtrace),
	{ 0 },
};

const struct member boundary_members[] = { EVENT(32, pid), EVENT(32, tid), { 0 } };

const struct member function_members[] = {
	FUNCTION(32, layer),
	FUNCTION(STRING, name),
	FUNCTION(STRING, symbol),
	FUNCTION(STRING, module),
	FUNCTION(STRING_OR_NULL, file),
	FUNCTION(32, line),
	FUNCTION(SIGNATURE, signature),
	FUNCTION(STRING_OR_NULL, folded),
	FUNCTION(STRING_OR_NULL, build_id),
	{ 0 },
};

const struct member location_members[] = {
	LOCATION(64, address),
	LOCATION(STRING_OR_NULL, module),
	LOCATION(64, offset),
	LOCATION(STRING_OR_NULL, function),
	LOCATION(STRING_OR_NULL, file),
	LOCATION(32, line),
	LOCATION(32, column),
	LOCATION(BOOL, inlined),
	LOCATION(STRING_OR_NULL, build_id),
	LOCATION(BOOL, is_exact),
	LOCATION(FUNCTION_OR_NULL, sampled),
	{ 0 },
};

static const struct event_layout layouts[] = {
	[EVENT_START] = { 0,
			  { EVENT(64, start.realtime_ns), EVENT(STRINGS, start.command),
			    EVENT(BOOL, start.tells_waits) } },
	[EVENT_END] = { 0, { EVENT(64, end.overhead_ns), EVENT(64, end.doubt_ns) } },
	[EVENT_RETURN_AGAIN] = { 1,
				 { EVENT(FUNCTION, call.function), EVENT(LOCATION, call.caller),
				   EVENT(64, call.result) } },
	[EVENT_MODULE] = { 2,
			   { EVENT(STRING, module.name), EVENT(STRING, module.path),
			     EVENT(64, module.range.start), EVENT(64, module.range.end) } },
	[EVENT_ATTACH] = { 3,
			   { EVENT(STRING, attach.name), EVENT(STRING_OR_NULL, attach.syscall),
			     EVENT(32, attach.parent), EVENT(STRINGS, attach.command),
			     EVENT(STRING_OR_NULL, attach.remark) } },
	[EVENT_DETACH] = { 4, { EVENT(64, process_cpu_ns) } },
	[EVENT_THREAD] = { 5, { EVENT(32, child) } },
	[EVENT_FORK] = { 6, { EVENT(32, child) } },
	[EVENT_EXEC] = { 7, { EVENT(STRING, path), EVENT(STRINGS, command) } },
	[EVENT_EXIT] = { 8, { EVENT(32, status), EVENT(64, process_cpu_ns) } },
	[EVENT_SIGNAL] = { 9, { EVENT(32, signal), EVENT(BOOL, is_crash) } },
	[EVENT_STOP] = { 10, { EVENT(32, signal) } },
	[EVENT_THROW] = { 11, { EXCEPTION_MEMBERS } },
	[EVENT_CATCH] = { 12, { EXCEPTION_MEMBERS } },
	[EVENT_NOTICE] = { 13, { EVENT(BOOL, notice.warning), EVENT(STRING, notice.text) } },
	[EVENT_SCHED] = { 14,
			  { EVENT(64, sched.off_ns), EVENT(32, sched.cpu), EVENT(BOOL, sched.preempted) } },
	[EVENT_COUNTER] = { 15,
			    { EVENT(STRING, counter.name), EVENT(64, counter.value),
			      EVENT(BOOL, counter.is_time), EVENT(BOOL, counter.is_supported),
			      EVENT(BOOL, counter.user_only) } },
	[EVENT_NAME] = { 24, { EVENT(STRING, name) } },
	[EVENT_WAIT] = { 25,
			 { EVENT(STRING, wait.kind), EVENT(STRING, wait.object), EVENT(32, wait.pid),
			   EVENT(32, wait.tid), EVENT(STRING_OR_NULL, wait.name), EVENT(STRING, wait.role),
			   EVENT(BOOL, wait.may_end), EVENT(BOOL, wait.needs_all) } },
	[EVENT_TASK] = { 27,
			 { EVENT(STRING, task.kind), EVENT(64, task.id), EVENT(STRING, task.state),
			   EVENT(32, task.thread), EVENT(LOCATION, task.creator) } },
	[EVENT_REQUEST] = { 0 },
	[EVENT_PAUSE] = { 33,
			  { EVENT(64, pause.cost_ns), EVENT(64, pause.wait_ns), EVENT(64, pause.doubt_ns),
			    EVENT(64, pause.hook_ns), EVENT(64, pause.worked_ns) } },
	[EVENT_DIRECTORY] = { 26, { EVENT(STRING, path) } },
	[EVENT_SAMPLE] = { 40, { EVENT(64, sample.cpu_ns), EVENT(BOOL, sample.ends_in_call) } },
	[EVENT_SCAN] = { 41, { EVENT(CAPTURE, scan.lost) } },
	[EVENT_SOCKET] = { 42, { EVENT(32, socket.fd), EVENT(STRING, socket.name) } },
};

const struct event_layout *event_layout(enum event_kind kind)
{
	g_assert(kind < G_N_ELEMENTS(layouts));
	return &layouts[kind];
}

bool event_kind_from_code(uint64_t code, enum event_kind *kind)
{
	for (*kind = 0; code && *kind < G_N_ELEMENTS(layouts); ++*kind)
		if (layouts[*kind].code == code)
			return true;
	return false;
}
