/* Encodes events into columns, and cuts those into chunks by size and by time. */
#include <sys/utsname.h>

#include "base/inlining.h"
#include "base/text.h"
#include "trace/open_calls.h"
#include "trace/recording/chunk.h"
#include "trace/recording/dictionary.h"
#include "trace/recording/recording.h"

enum {
	OPS_FULL = 256 << 10,
	BYTES_FULL = 1 << 20,		     /* of records or captures */
	OPS_PER_EVENT = 8 * WIRE_NUMBER_MAX, /* no event needs more */
	OPEN_CALLS_SHARE = 16,		     /* they take at most 1/16 of what is written */
	CUT_INTERVAL_NS = 250 * 1000 * 1000, /* about what a killed tracer loses */
};

struct numbers {
	uint8_t *start, *end;
};

struct recording_writer {
	struct sink sink;
	unsigned wants;
	struct capture_limits limits;
	const struct recording_facts *origin; /* NULL for this system */

	/* The chunk in the making. */
	struct numbers ops, times, costs;
	GByteArray *records;
	GString *captures;
	uint8_t *ops_limit;
	size_t bytes_full; /* BYTES_FULL, unless chunks are to be small */
	uint64_t first_ns, last_ns;

	/* What the next op leaves out, unless it changes. */
	struct open_stack *stack; /* NULL at the start of a chunk */
	pid_t pid, tid;
	uint64_t time_ns;

	/*
	 * The last event, if it was a bare enter. Most calls end next, and so never need to be among the open
	 * ones.
	 */
	const struct function *newest_function;
	const struct code_location *newest_caller;

	struct open_calls calls;
	struct dictionary_writer dictionary;
	struct chunk_writer chunks;
	size_t unindexed; /* bytes of columns since the last chunk of open calls */
	uint64_t cut_ns;
	struct byte_sink destination;
	bool has_started; /* something other than the start has been written */
	bool failed;
};

static inline void put(struct numbers *column, uint64_t number)
{
	column->end = wire_put(column->end, number);
}

G_GNUC_NO_INLINE static void put_context(struct recording_writer *writer, const struct event *event)
{
	if (!writer->stack || event->time_ns < writer->time_ns) {
		put(&writer->ops, OP_CLOCK);
		put(&writer->times, event->time_ns);
		writer->last_ns = MAX(writer->last_ns, writer->time_ns);
		writer->first_ns = MIN(writer->first_ns, event->time_ns);
		writer->time_ns = event->time_ns;
	}
	writer->stack = open_calls_stack(&writer->calls, event->stack);
	writer->pid = event->pid;
	writer->tid = event->tid;
	put(&writer->ops, OP_THREAD);
	put(&writer->ops, (uint32_t)event->pid);
	put(&writer->ops, (uint32_t)event->tid);
	put(&writer->ops, event->stack);
}

static inline bool is_in_context(const struct recording_writer *writer, const struct event *event)
{
	return writer->stack && writer->stack->id == event->stack && writer->tid == event->tid &&
	       writer->pid == event->pid && event->time_ns >= writer->time_ns;
}

static inline void put_delay(struct recording_writer *writer, uint64_t time_ns)
{
	uint64_t delay_ns = time_ns - writer->time_ns;

	writer->time_ns = time_ns;
	put(&writer->times, delay_ns);
}

static inline void put_time(struct recording_writer *writer, const struct event *event)
{
	if (G_UNLIKELY(!is_in_context(writer, event)))
		put_context(writer, event);
	put_delay(writer, event->time_ns);
}

static inline void push_newest(struct recording_writer *writer)
{
	if (!writer->newest_function)
		return;
	open_stack_push(writer->stack, &(struct event){ .pid = writer->pid,
							.tid = writer->tid,
							.time_ns = writer->time_ns,
							.call = { .function = writer->newest_function,
								  .caller = writer->newest_caller } });
	writer->newest_function = NULL;
}

/* Bytes in the other columns count towards a chunk's size too, which only the ops are checked for. */
static void check_bytes(struct recording_writer *writer)
{
	if (writer->records->len + writer->captures->len > writer->bytes_full)
		writer->ops_limit = writer->ops.start;
}

static inline void put_capture(struct recording_writer *writer, struct capture capture)
{
	put(&writer->ops, capture.size);
	if (capture.size)
		text_append_bytes(writer->captures, capture.bytes, capture.size);
	check_bytes(writer);
}

static inline uint32_t signature_number(struct recording_writer *writer, struct function_numbers numbers,
					const struct signature *signature)
{
	return signature == numbers.original ? numbers.signature
					     : dictionary_signature(&writer->dictionary, signature);
}

G_GNUC_NO_INLINE static void put_enter_details(struct recording_writer *writer, const struct event *event,
					       struct function_numbers numbers)
{
	if (event->values.signature) {
		put(&writer->ops, signature_number(writer, numbers, event->values.signature));
		put_capture(writer, event->values.entry);
	}
	if (event->backtrace.count) {
		dictionary_write_backtrace(&writer->dictionary, writer->records, event->backtrace);
		check_bytes(writer);
	}
	if (event->call.color)
		put(&writer->ops, event->call.color);
}

static IN_LINE void put_enter(struct recording_writer *writer, const struct event *event)
{
	struct function_numbers numbers = dictionary_function(&writer->dictionary, event->call.function);
	uint32_t caller = dictionary_location(&writer->dictionary, event->call.caller);
	uint8_t op = OP_ENTER | (event->values.signature ? ENTER_VALUES : 0) |
		     (event->backtrace.count ? ENTER_BACKTRACE : 0) |
		     (event->call.inherited ? ENTER_INHERITED : 0) | (event->call.color ? ENTER_COLOR : 0);

	put_time(writer, event);
	writer->ops.end = wire_put(wire_put(wire_put(writer->ops.end, op), numbers.function), caller);
	if (op != OP_ENTER)
		put_enter_details(writer, event, numbers);
}

G_GNUC_NO_INLINE static void put_wait(struct recording_writer *writer, const struct event *leave)
{
	uint8_t record[3 * WIRE_NUMBER_MAX] = { RECORD_WAIT };

	record[1] = wire_put(record + 2, leave->call.wait_ns) - (record + 2);
	put_time(writer, leave);
	put(&writer->ops, OP_RECORD);
	g_byte_array_append(writer->records, record, 2 + record[1]);
	check_bytes(writer);
}

/* A duration is stored as its difference from the wall time, which hardly varies. */
static inline void put_leave(struct recording_writer *writer, const struct event *event)
{
	const struct call_event *call = &event->call;

	if (call->wait_ns)
		put_wait(writer, event);
	put_time(writer, event);
	*writer->ops.end++ = OP_LEAVE | call->how << LEAVE_HOW_SHIFT | (call->untimed ? LEAVE_UNTIMED : 0) |
			     (call->failed ? LEAVE_FAILED : 0) | (call->tampered ? LEAVE_TAMPERED : 0) |
			     (event->values.exit.size ? LEAVE_VALUES : 0);
	put(&writer->costs,
	    wire_fold(event->time_ns - open_stack_top(writer->stack)->time_ns - call->duration_ns));
	if (call->failed)
		put(&writer->ops, (uint32_t)call->error);
	if (call->tampered)
		put(&writer->ops, call->tampered);
	if (event->values.exit.size)
		put_capture(writer, event->values.exit);
}

G_GNUC_NO_INLINE static void put_record(struct recording_writer *writer, const struct event *event)
{
	const struct event_layout *layout = event_layout(event->kind);
	g_autoptr(GByteArray) body = g_byte_array_new();

	put_time(writer, event);
	put(&writer->ops, OP_RECORD);
	dictionary_write_members(&writer->dictionary, body, event_members, event);
	dictionary_write_members(&writer->dictionary, body, layout->members, event);
	record_append(writer->records, layout->code, body);
	check_bytes(writer);
}

static void write_out(struct recording_writer *writer, bool may_lag)
{
	writer->failed = writer->failed || !chunk_flush(&writer->chunks, &writer->destination, may_lag);
}

static struct wire array_wire(const GByteArray *array)
{
	return (struct wire){ array->data, array->data + array->len };
}

static void reset_columns(struct recording_writer *writer)
{
	writer->ops.end = writer->ops.start;
	writer->times.end = writer->times.start;
	writer->costs.end = writer->costs.start;
	g_byte_array_set_size(writer->records, 0);
	g_string_truncate(writer->captures, 0);
	writer->ops_limit = writer->ops.start + writer->bytes_full / (BYTES_FULL / OPS_FULL);
	writer->first_ns = UINT64_MAX;
	writer->last_ns = writer->time_ns = 0;
	writer->stack = NULL;
}

/* Returns their size. */
static size_t write_columns(struct recording_writer *writer, enum chunk_type type)
{
	const uint8_t *captures = (const uint8_t *)writer->captures->str;
	struct wire columns[CHUNK_COLUMNS] = {
		[COLUMN_OPS] = { writer->ops.start, writer->ops.end },
		[COLUMN_TIMES] = { writer->times.start, writer->times.end },
		[COLUMN_COSTS] = { writer->costs.start, writer->costs.end },
		[COLUMN_RECORDS] = array_wire(writer->records),
		[COLUMN_CAPTURES] = { captures, captures + writer->captures->len },
	};
	struct chunk chunk = { .type = type,
			       .first_ns = writer->first_ns,
			       .last_ns = MAX(writer->last_ns, writer->time_ns) };
	size_t size = 0;

	if (writer->dictionary.definitions->len) {
		struct wire definitions = array_wire(writer->dictionary.definitions);

		chunk_write(&writer->chunks, (struct chunk){ .type = CHUNK_DEFINITIONS }, &definitions, 1);
		g_byte_array_set_size(writer->dictionary.definitions, 0);
	}
	chunk_write(&writer->chunks, chunk, columns, CHUNK_COLUMNS);
	for (size_t i = 0; i < CHUNK_COLUMNS; i++)
		size += wire_size(&columns[i]);
	reset_columns(writer);
	return size;
}

/* A reader can begin after such a chunk. It is left out while it would be large beside the events. */
static void write_open_calls(struct recording_writer *writer)
{
	const GPtrArray *stacks = writer->calls.stacks;
	size_t count = 0, bytes = 0;

	for (guint i = 0; i < stacks->len; i++) {
		count += ((struct open_stack *)stacks->pdata[i])->depth;
		bytes += ((struct open_stack *)stacks->pdata[i])->bytes_used;
	}
	if (writer->unindexed < MAX(OPS_FULL, OPEN_CALLS_SHARE * (count * WIRE_NUMBER_MAX + bytes)) ||
	    count > OPS_FULL / WIRE_NUMBER_MAX || bytes > SECTION_SIZE_MAX / 2)
		return;
	for (guint i = 0; i < stacks->len; i++) {
		const struct open_stack *stack = stacks->pdata[i];

		for (uint32_t depth = 0; depth < stack->depth; depth++) {
			struct event enter = open_stack_enter(stack, depth);

			put_enter(writer, &enter);
		}
	}
	write_columns(writer, CHUNK_OPEN_CALLS);
	writer->unindexed = 0;
}

G_GNUC_NO_INLINE static enum verdict cut(struct recording_writer *writer)
{
	bool is_full = writer->ops.end >= writer->ops_limit;

	if (writer->stack) {
		push_newest(writer);
		writer->unindexed += write_columns(writer, CHUNK_EVENTS);
		write_open_calls(writer);
		writer->has_started = true;
	}
	if (writer->has_started)
		write_out(writer, is_full && writer->bytes_full == BYTES_FULL);
	return writer->failed ? VERDICT_FINISH : VERDICT_CONTINUE;
}

/* The start and the end are chunks of their own, which a reader never skips. */
G_GNUC_NO_INLINE static void write_boundary(struct recording_writer *writer, const struct event *event)
{
	g_autoptr(GByteArray) members = g_byte_array_new();
	g_autoptr(GByteArray) origin = g_byte_array_new();
	bool start = event->kind == EVENT_START;
	struct utsname system;

	uname(&system);
	struct recording_facts facts = { .writer = PACKAGE_STRING,
					 .kernel = writer->origin ? writer->origin->kernel : system.release,
					 .machine = writer->origin ? writer->origin->machine : system.machine,
					 .limits = writer->limits };

	dictionary_write_members(&writer->dictionary, members, boundary_members, event);
	dictionary_write_members(&writer->dictionary, members, event_layout(event->kind)->members, event);
	dictionary_write_members(&writer->dictionary, origin, facts_members, &facts);
	cut(writer);
	chunk_write(&writer->chunks,
		    (struct chunk){ .type = start ? CHUNK_START : CHUNK_END,
				    .first_ns = event->time_ns,
				    .last_ns = event->time_ns },
		    (struct wire[]){ array_wire(members), array_wire(origin) }, start ? 2 : 1);
	if (!start)
		write_out(writer, false);
}

G_GNUC_NO_INLINE static enum verdict put_any(struct recording_writer *writer, const struct event *event)
{
	push_newest(writer);
	if (event->kind == EVENT_ENTER) {
		put_enter(writer, event);
		open_stack_push(writer->stack, event);
	} else if (event->kind == EVENT_LEAVE) {
		put_leave(writer, event);
		open_stack_pop(writer->stack, event);
	} else if (event->kind == EVENT_START || event->kind == EVENT_END) {
		write_boundary(writer, event);
	} else {
		put_record(writer, event);
	}
	return G_UNLIKELY(writer->ops.end >= writer->ops_limit) ? cut(writer) : VERDICT_CONTINUE;
}

/* These two take the commonest events, and call nothing. False if the event has anything more to it. */

static inline bool put_bare_enter(struct recording_writer *writer, const struct event *event)
{
	const struct call_event *call = &event->call;

	if (event->kind != EVENT_ENTER || event->values.signature || event->backtrace.count ||
	    call->inherited || call->color || !call->caller)
		return false;

	uint32_t function = dictionary_known_function(&writer->dictionary, call->function);
	uint32_t caller = dictionary_known_location(&writer->dictionary, call->caller);

	if (!function || !caller)
		return false;
	writer->newest_function = call->function;
	writer->newest_caller = call->caller;
	writer->ops.end = wire_put(wire_put(wire_put(writer->ops.end, OP_ENTER), function), caller);
	return true;
}

static inline bool put_bare_leave(struct recording_writer *writer, const struct event *event)
{
	const struct call_event *call = &event->call;

	if (event->kind != EVENT_LEAVE || event->values.exit.size || call->how || call->untimed ||
	    call->failed || call->tampered || call->wait_ns)
		return false;
	writer->newest_function = NULL;
	put(&writer->costs, wire_fold(event->time_ns - writer->time_ns - call->duration_ns));
	put(&writer->ops, OP_LEAVE);
	return true;
}

static enum verdict writer_event(struct sink *sink, const struct event *event)
{
	struct recording_writer *writer = (struct recording_writer *)sink;

	if (!is_in_context(writer, event) || writer->ops.end >= writer->ops_limit ||
	    !(writer->newest_function ? put_bare_leave(writer, event) : put_bare_enter(writer, event)))
		return put_any(writer, event);
	put_delay(writer, event->time_ns);
	return VERDICT_CONTINUE;
}

/*
 * Writes what put_bare_enter() and put_bare_leave() would, while the calls need nothing more. Returns how
 * many it took.
 */
static size_t put_leaves(struct recording_writer *writer, const struct event *where,
			 const struct leaf_call *calls, size_t count)
{
	uint8_t *ops = writer->ops.end, *times = writer->times.end, *costs = writer->costs.end;
	const uint8_t *limit = writer->ops_limit;
	uint64_t time_ns = writer->time_ns;
	const struct leaf_call *call = calls, *named = NULL;
	uint32_t function = 0, caller = 0;

	if (!is_in_context(writer, where))
		return 0;
	push_newest(writer);
	for (; call < calls + count && ops < limit && call->caller && call->enter_ns >= time_ns; call++) {
		if (!named || named->function != call->function || named->caller != call->caller) {
			function = dictionary_known_function(&writer->dictionary, call->function);
			caller = dictionary_known_location(&writer->dictionary, call->caller);
			named = call;
			if (!function || !caller)
				break;
		}
		ops = wire_put(wire_put(wire_put(wire_put(ops, OP_ENTER), function), caller), OP_LEAVE);
		times = wire_put(wire_put(times, call->enter_ns - time_ns), call->leave_ns - call->enter_ns);
		costs = wire_put(costs, wire_fold(call->leave_ns - call->enter_ns - call->duration_ns));
		time_ns = call->leave_ns;
	}
	writer->ops.end = ops;
	writer->times.end = times;
	writer->costs.end = costs;
	writer->time_ns = time_ns;
	return call - calls;
}

static enum verdict writer_leaves(struct sink *sink, const struct event *where, const struct leaf_call *calls,
				  size_t count)
{
	struct recording_writer *writer = (struct recording_writer *)sink;
	struct event next = *where;
	enum verdict verdict = VERDICT_CONTINUE;

	for (size_t done = 0; done < count; done++) {
		next.time_ns = calls[done].enter_ns;
		done += put_leaves(writer, &next, calls + done, count - done);
		if (done < count && sink_spell_out(sink, where, calls + done, 1) != VERDICT_CONTINUE)
			verdict = VERDICT_FINISH;
	}
	return verdict;
}

static inline uint8_t *put_step_enter(struct recording_writer *writer, uint8_t *ops,
				      const struct call_step *step)
{
	struct function_numbers numbers = dictionary_function(&writer->dictionary, step->enter.function);
	uint32_t caller = dictionary_location(&writer->dictionary, step->enter.caller);

	*ops++ = OP_ENTER | (step->has_values ? ENTER_VALUES : 0);
	ops = wire_put(wire_put(ops, numbers.function), caller);
	if (!step->has_values)
		return ops;
	return wire_put(wire_put(ops, signature_number(writer, numbers, step->enter.function->signature)),
			step->capture_size);
}

/* Writes what put_enter() and put_leave() would. No chunk ends inside a run, so its calls are never open. */
static enum verdict writer_run(struct sink *sink, const struct event *where, struct call_run run)
{
	struct recording_writer *writer = (struct recording_writer *)sink;
	const struct call_step *first = run.steps, *last = first + run.count - 1;
	struct event start = *where;

	push_newest(writer);
	start.time_ns = first->time_ns;
	if (!is_in_context(writer, &start))
		put_context(writer, &start);

	uint8_t *ops = writer->ops.end, *times = writer->times.end, *costs = writer->costs.end;
	uint64_t time_ns = writer->time_ns;

	for (const struct call_step *step = first; step <= last; step++) {
		times = wire_put(times, step->time_ns - time_ns);
		time_ns = step->time_ns;
		if (!step->to_enter) {
			ops = put_step_enter(writer, ops, step);
			continue;
		}
		*ops++ = OP_LEAVE | (step->capture_size ? LEAVE_VALUES : 0);
		if (step->capture_size)
			ops = wire_put(ops, step->capture_size);
		costs = wire_put(
			costs, wire_fold(time_ns - step[-step->to_enter].time_ns - step->leave.duration_ns));
	}
	writer->ops.end = ops;
	writer->times.end = times;
	writer->costs.end = costs;
	writer->time_ns = time_ns;
	text_append_bytes(writer->captures, run.captures + first->capture_offset,
			  last->capture_offset + last->capture_size - first->capture_offset);
	check_bytes(writer);
	return writer->ops.end >= writer->ops_limit ? cut(writer) : VERDICT_CONTINUE;
}

static unsigned writer_wants(struct sink *sink, const struct function *function)
{
	return ((struct recording_writer *)sink)->wants | WANT_PAUSES;
}

static enum verdict writer_flush(struct sink *sink, uint64_t time_ns)
{
	struct recording_writer *writer = (struct recording_writer *)sink;

	if ((!writer->stack && !writer->chunks.worker) || time_ns < writer->cut_ns)
		return VERDICT_CONTINUE;
	writer->cut_ns = time_ns + CUT_INTERVAL_NS;
	return cut(writer);
}

static bool writer_close(struct sink *sink, GError **error)
{
	struct recording_writer *writer = (struct recording_writer *)sink;

	cut(writer);
	bool closed = writer->destination.close(writer->destination.context, error);

	g_free(writer->ops.start);
	g_free(writer->times.start);
	g_free(writer->costs.start);
	g_byte_array_unref(writer->records);
	g_string_free(writer->captures, TRUE);
	open_calls_clear(&writer->calls);
	dictionary_writer_clear(&writer->dictionary);
	chunk_writer_clear(&writer->chunks);
	g_free(writer);
	return closed;
}

struct sink *recording_writer_new(struct byte_sink destination, unsigned wants, struct capture_limits limits)
{
	static const struct sink_ops ops = { writer_wants, writer_event,  writer_flush,
					     writer_close, writer_leaves, writer_run };
	struct recording_writer *writer = g_new0(struct recording_writer, 1);

	/*
	 * The worst cases, whose pages are never touched: each byte of ops brings at most one number in
	 * another column, and a chunk of open calls has at most OPS_FULL / WIRE_NUMBER_MAX events.
	 */
	size_t room = (size_t)(OPS_FULL + (RUN_STEPS_MAX + 1) * OPS_PER_EVENT) * WIRE_NUMBER_MAX;

	writer->sink.ops = &ops;
	writer->wants = wants;
	writer->limits = limits;
	writer->destination = destination;
	writer->bytes_full = BYTES_FULL;
	writer->ops.start = g_malloc(room);
	writer->times.start = g_malloc(room);
	writer->costs.start = g_malloc(room);
	writer->records = g_byte_array_sized_new(1);
	writer->captures = g_string_new(NULL);
	reset_columns(writer);
	open_calls_init(&writer->calls);
	dictionary_writer_init(&writer->dictionary);
	chunk_writer_init(&writer->chunks);
	return &writer->sink;
}

void recording_writer_limit_lag(struct sink *sink, size_t lag)
{
	struct recording_writer *writer = (struct recording_writer *)sink;

	/* The other columns together take about as much as the bytes. */
	if (lag < RECORDING_LAG_MAX)
		writer->bytes_full = MIN(lag / 4, BYTES_FULL);
	reset_columns(writer);
}

void recording_writer_set_origin(struct sink *writer, const struct recording_facts *origin)
{
	((struct recording_writer *)writer)->origin = origin;
}
