#include "supervisor/hits/value_runs.h"

#include "base/inlining.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/named_values.h"

enum {
	DEPTH_MAX = 32,
	CAPTURES_FULL = 16 << 10, /* there is room past this for any one record's */
	CAPTURES_ROOM = CAPTURES_FULL + RECORD_MAX,
};

struct run_store {
	struct call_step steps[RUN_STEPS_MAX];
	struct call_step *open[DEPTH_MAX]; /* the enters of the frames from base on */
	uint8_t captures[CAPTURES_ROOM];
};

/* A run in the making. It has copies of the drain's state, which can then stay in registers. */
struct reader {
	const struct drain *drain;
	struct cursor cursor;
	struct fast_path path;
	struct call_frame *base; /* where its outermost calls are */
	struct run_store *store;
	struct call_step *next;
	size_t captures_size;
};

/* As pass_record(), for one that may have values. */
static IN_LINE void pass_values(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
				struct known_hook_site *site, const struct record *record,
				uint32_t cost_ticks)
{
	pass_record(drain, cursor, fast_path, site, record);
	cursor->tail += record->size - sizeof *record;
	if (cost_ticks)
		cursor->cost_ns += ticks_to_ns(&drain->anchor, cost_ticks);
}

/* Puts a capture where the next step's goes, with its names. False if those do not fit. */
static IN_LINE bool place_capture(const struct reader *reader, const struct callee *callee,
				  enum plan_phase phase, struct capture *capture)
{
	uint8_t *bytes = reader->store->captures + reader->captures_size;

	*capture = copy_capture(bytes, *capture);
	if (G_LIKELY(!callee->names_addresses[phase]))
		return true;
	*capture = named_values_find(reader->cursor.space, callee, phase, *capture);
	if (capture->size > RECORD_MAX)
		return false;
	if (capture->size)
		memmove(bytes, capture->bytes, capture->size);
	return true;
}

/* Fills in what an enter and a leave have in common. Its capture must be in place. */
static IN_LINE struct call_step *add_step(struct reader *reader, uint32_t capture_size)
{
	struct call_step *step = reader->next++;

	step->time_ns = reader->path.time_ns;
	step->capture_offset = reader->captures_size;
	step->capture_size = capture_size;
	reader->captures_size += capture_size;
	return step;
}

static IN_LINE bool read_entry(struct reader *reader, struct known_hook_site *site,
			       const struct record *record)
{
	const struct callee *callee = site->valued ?: site->plain;
	struct fast_path *path = &reader->path;
	size_t depth = path->top - reader->base;
	struct record_values values;

	if (!callee || record->flags || callee->runtime || callee->is_untimed || callee->manners ||
	    depth == DEPTH_MAX ||
	    !(fast_path_can_enter(path, record->position) || is_tail_call(path, record, callee)) ||
	    !find_values(&reader->cursor, 0, record->size, callee, &values) ||
	    !place_capture(reader, callee, PLAN_ENTRY, &values.capture))
		return false;

	const struct code_location *caller =
		callee->wants & WANT_CALLER ? location_of_return(reader->cursor.space, record->word) : NULL;

	pass_values(reader->drain, &reader->cursor, path, site, record, values.cost_ticks);
	fast_path_push(path, record->position, record->word, &callee->function, caller);

	struct call_step *step = reader->store->open[depth] = add_step(reader, values.capture.size);

	step->enter.function = &callee->function;
	step->enter.caller = caller;
	step->to_enter = 0;
	step->has_values = callee->has_values;
	return true;
}

/* Whether a frame of the run ends at a return, and has no more to it than its values. */
static IN_LINE bool ends_simply(const struct call_frame *frame, const struct known_hook_site *site,
				const struct record *record)
{
	return frame->return_address == site->address &&
	       !failure_rule_holds(&callee_of_frame(frame)->failure, record->word);
}

static IN_LINE void add_leave(struct reader *reader, uint64_t result, uint32_t capture_size)
{
	const struct call_frame *frame = --reader->path.top;
	struct call_step *step = add_step(reader, capture_size);

	step->leave.duration_ns = reader->path.clock_ns - frame->start_ns;
	step->leave.result = result;
	step->to_enter = step - reader->store->open[frame - reader->base];
}

/* For calls that end together, since each has jumped to the next. None may have more than its result. */
static IN_LINE bool read_tail_calls_return(struct reader *reader, struct known_hook_site *site,
					   const struct record *record)
{
	struct fast_path *path = &reader->path;
	const struct call_frame *frame = path->top;

	for (; frame != path->frames && frame[-1].address == record->position; frame--) {
		if (frame == reader->base || record->size != sizeof *record ||
		    !ends_simply(frame - 1, site, record) ||
		    callee_of_frame(frame - 1)->names_addresses[PLAN_EXIT])
			return false;
	}
	pass_record(reader->drain, &reader->cursor, path, site, record);
	while (path->top != frame) {
		memcpy(reader->store->captures + reader->captures_size, &record->word, sizeof record->word);
		add_leave(reader, record->word, callee_of_frame(path->top - 1)->result_size);
	}
	return true;
}

static IN_LINE bool read_return(struct reader *reader, struct known_hook_site *site,
				const struct record *record)
{
	struct fast_path *path = &reader->path;

	if (site->kind != SITE_RETURN || site->role.next || path->top == reader->base)
		return false;

	const struct call_frame *frame = path->top - 1;
	const struct callee *callee = callee_of_frame(frame);
	const uint64_t result = record->word;
	struct record_values values;

	if (frame->address != record->position)
		return false;
	if (frame != path->frames && frame[-1].address == record->position)
		return read_tail_calls_return(reader, site, record);
	if (!ends_simply(frame, site, record) ||
	    !find_values(&reader->cursor, 0, record->size, callee, &values))
		return false;
	if (callee->result_size)
		values.capture = (struct capture){ (const uint8_t *)&result, callee->result_size };
	if (!place_capture(reader, callee, PLAN_EXIT, &values.capture))
		return false;
	pass_values(reader->drain, &reader->cursor, path, site, record, values.cost_ticks);
	add_leave(reader, result, values.capture.size);
	return true;
}

/* Near its limit, a run ends as soon as none of its calls is open. */
static IN_LINE bool has_room(const struct reader *reader)
{
	size_t room = reader->store->steps + RUN_STEPS_MAX - reader->next;

	return reader->captures_size < CAPTURES_FULL &&
	       (room > 2 * DEPTH_MAX || (room > DEPTH_MAX && reader->path.top != reader->base));
}

/* The calls that are still open cut the steps into runs of whole calls. */
static void emit(const struct fast_path *path, struct call_frame *base, const struct run_store *store,
		 const struct call_step *end)
{
	const struct call_step *start = store->steps;

	for (struct call_frame *frame = base; frame != path->top; frame++) {
		const struct call_step *open = store->open[frame - base];

		fast_path_emit_run(path, frame, (struct call_run){ start, open - start, store->captures });
		fast_path_emit_step(path, frame, open, store->captures);
		start = open + 1;
	}
	fast_path_emit_run(path, path->top, (struct call_run){ start, end - start, store->captures });
}

size_t value_runs_read(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path)
{
	struct run_store store;
	struct reader reader = { drain, *cursor, *fast_path, fast_path->top, &store, store.steps, 0 };
	size_t records = 0;

	if (!fast_path_can_keep_values(fast_path))
		return 0;
	for (; has_room(&reader) && reader.cursor.tail + sizeof(struct record) <= reader.cursor.end;
	     records++) {
		const struct record record = *record_at(&reader.cursor, 0);
		struct known_hook_site *site = site_of(&reader.cursor, record.site);

		__builtin_prefetch((const char *)record_at(&reader.cursor, 0) + PREFETCH_DISTANCE);
		if (!site || record.ticks > reader.cursor.until ||
		    !(site->kind == SITE_ENTER ? read_entry(&reader, site, &record)
					       : read_return(&reader, site, &record)))
			break;
	}
	*cursor = reader.cursor;
	*fast_path = reader.path;
	emit(fast_path, reader.base, &store, reader.next);
	return records;
}

bool value_runs_read_return(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
			    struct known_hook_site *site, const struct record *record)
{
	const struct call_frame *frame =
		site->kind == SITE_RETURN && !site->role.next && fast_path_has_values(fast_path)
			? fast_path_can_leave_with_values(fast_path, record->position, site->address)
			: NULL;
	const struct callee *callee = frame ? callee_of_frame(frame) : NULL;
	uint64_t result = record->word;
	struct record_values values;
	uint8_t bytes[RECORD_MAX];

	if (!callee || failure_rule_holds(&callee->failure, result) ||
	    !find_values(cursor, 0, record->size, callee, &values))
		return false;

	struct capture exit = callee->result_size
				      ? (struct capture){ (const uint8_t *)&result, callee->result_size }
				      : copy_capture(bytes, values.capture);

	pass_values(drain, cursor, fast_path, site, record, values.cost_ticks);
	fast_path_leave_with_values(fast_path, result, named_values(cursor->space, callee, PLAN_EXIT, exit));
	return true;
}
