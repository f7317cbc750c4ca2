/*
 * A flight recorder: keeps the latest events, and shows them under the calls that were then open. It does so
 * at the end, at a crash and on request.
 */
#include <inttypes.h>

#include "trace/event_copy.h"
#include "trace/filters/stages.h"
#include "trace/standing_facts.h"

/* Of a stack with more open calls than these together, as after an overflow, the middle is left out. */
enum { OUTER_CALLS = 32, INNER_CALLS = 32, GAP_MIN = 64 };

/* The depths that are left out of one stack. */
struct gap {
	uint32_t start, end;
};

struct kept {
	struct kept *next;
	struct event_copy copy;
	bool was_cut;
};

struct last_stage {
	struct stage stage;
	unsigned limit, count;
	uint64_t dropped;
	struct kept *oldest, **end;
	struct kept *whole;	 /* the oldest whose values are as they came; those before it are shortened */
	size_t size, whole_size; /* of the values of all, and of those from that one on */
	bool has_overflowed;
	struct kept *spare;
	GArray *gaps;		     /* by stack */
	struct standing_facts facts; /* as they were before the oldest event */
	GHashTable *unnamed;	     /* the threads whose names were told by events that were dropped */
	struct open_calls
		calls; /* as they were before the oldest event; a dump has passed on the shown ones */
};

/*
 * The end of a process ends every open call and every thread, and reports the threads' names. Those events
 * are free, so that they cannot push out what led to the end.
 */
static bool counts(const struct event *event)
{
	if (event->kind == EVENT_LEAVE)
		return event->call.how != LEAVE_NEVER;
	return event->kind != EVENT_NAME && (event->kind != EVENT_EXIT || event->tid == event->pid);
}

static void free_list(struct kept *kept)
{
	while (kept) {
		struct kept *next = kept->next;

		event_copy_clear(&kept->copy);
		g_free(kept);
		kept = next;
	}
}

static void note_names(struct last_stage *self, const struct event *event, bool is_shown)
{
	bool is_birth = event->kind == EVENT_THREAD || event->kind == EVENT_FORK;
	void *tid = GINT_TO_POINTER(is_birth ? event->child : event->tid);

	standing_facts_add(&self->facts, event);
	if (event->kind == EVENT_EXIT)
		g_hash_table_remove(self->unnamed, tid);
	else if (!is_shown && (is_birth || event->kind == EVENT_ATTACH || event->kind == EVENT_EXEC ||
			       event->kind == EVENT_NAME))
		g_hash_table_add(self->unnamed, tid);
}

/* A name that was dropped is told before the next event of its thread, which is passed on at that depth. */
static void restore_name(struct last_stage *self, const struct event *next, uint32_t depth)
{
	void *tid = GINT_TO_POINTER(next->tid);
	const struct event_copy *fact =
		g_hash_table_remove(self->unnamed, tid) ? g_hash_table_lookup(self->facts.names, tid) : NULL;

	if (fact && next->kind != EVENT_NAME)
		stage_pass(&self->stage, &(struct event){ EVENT_NAME, next->pid, next->tid, next->stack,
							  depth + (next->kind == EVENT_LEAVE), next->time_ns,
							  .name = fact->event.name });
}

static void pass_around_gap(struct last_stage *self, const struct event *event)
{
	struct gap *gap = slots_at(self->gaps, struct gap, event->stack);
	uint32_t skipped = CLAMP(event->depth, gap->start, gap->end) - gap->start;

	if (!event_is_call(event) || event->depth < gap->start || event->depth >= gap->end) {
		restore_name(self, event, event->depth - skipped);
		stage_pass_at_depth(&self->stage, event, event->depth - skipped);
	} else if (event->kind == EVENT_LEAVE) {
		gap->end = event->depth;
	}
}

static void release_oldest(struct last_stage *self, bool is_shown)
{
	struct kept *kept = self->oldest;
	const struct event *event = &kept->copy.event;
	struct open_stack *stack = event_is_call(event) ? open_calls_stack(&self->calls, event->stack) : NULL;
	bool ends_shown_call = event->kind == EVENT_LEAVE && stack->shown == stack->depth;

	if (is_shown || ends_shown_call)
		pass_around_gap(self, event);
	else
		self->dropped++;
	if (!stack)
		note_names(self, event, is_shown);
	else if (event->kind == EVENT_ENTER)
		open_stack_push(stack, event);
	else
		open_stack_pop(stack, event);
	if (stack && (is_shown || ends_shown_call))
		stack->shown = stack->depth;
	self->count -= counts(event);
	self->oldest = kept->next;
	if (!self->oldest)
		self->end = &self->oldest;
	self->size -= kept->copy.room;
	if (kept == self->whole) {
		self->whole_size -= kept->copy.room;
		self->whole = kept->next;
	}
	free_list(self->spare);
	kept->next = NULL;
	self->spare = kept;
}

/* The latest events matter most, so the oldest give up their values first. */
static void shorten_oldest(struct last_stage *self)
{
	struct kept *kept = self->whole;

	self->whole = kept->next;
	self->whole_size -= kept->copy.room;
	self->size -= kept->copy.room;
	kept->was_cut = event_copy_shorten(&kept->copy);
	self->size += kept->copy.room;
}

static void keep(struct last_stage *self, const struct event *event)
{
	struct kept *kept = g_steal_pointer(&self->spare) ?: g_new0(struct kept, 1);

	event_copy_set(&kept->copy, event);
	kept->was_cut = false;
	self->size += kept->copy.room;
	self->whole_size += kept->copy.room;
	self->whole = self->whole ?: kept;
	*self->end = kept;
	self->end = &kept->next;
	self->count += counts(event);
	while (self->count > self->limit)
		release_oldest(self, false);
	while (self->whole_size > (size_t)HELD_WHOLE_MIB << 20)
		shorten_oldest(self);
	while (self->size > (size_t)HELD_MAX_MIB << 20 && self->oldest != kept) {
		self->has_overflowed = true;
		release_oldest(self, false);
	}
}

static void warn_of_limits(struct last_stage *self)
{
	unsigned cut = 0;

	for (const struct kept *kept = self->oldest; kept != self->whole; kept = kept->next)
		cut += kept->was_cut;
	if (cut) {
		g_autofree char *text =
			g_strdup_printf("--last: the memory limit for whole values is %d MiB, so %u earlier "
					"events have theirs cut short; lower -s or -A",
					HELD_WHOLE_MIB, cut);

		stage_notice(&self->stage, &self->oldest->copy.event, true, text);
	}
	if (self->has_overflowed && self->count < self->limit) {
		g_autofree char *text = g_strdup_printf(
			"--last: only %u events fit in the memory limit of %d MiB for values; add --no-args",
			self->count, HELD_MAX_MIB);

		stage_notice(&self->stage, &self->oldest->copy.event, true, text);
	}
}

static void tell_of_losses(struct last_stage *self)
{
	if (!self->oldest)
		return;
	warn_of_limits(self);
	if (self->dropped) {
		g_autofree char *text =
			g_strdup_printf("--last: %" PRIu64 " earlier events were dropped", self->dropped);

		stage_notice(&self->stage, &self->oldest->copy.event, false, text);
	}
	self->dropped = 0;
}

/* By stack. A gap has no call that returns among the kept events. */
static GArray *find_gaps(struct last_stage *self)
{
	GArray *gaps = slots_new(struct gap);

	for (guint i = 0; i < self->calls.stacks->len; i++) {
		const struct open_stack *stack = self->calls.stacks->pdata[i];

		*slots_at(gaps, struct gap, stack->id) =
			(struct gap){ stack->shown + OUTER_CALLS,
				      stack->depth - MIN(stack->depth, INNER_CALLS) };
	}
	for (const struct kept *kept = self->oldest; kept; kept = kept->next) {
		const struct event *event = &kept->copy.event;
		struct gap *gap = slots_at(gaps, struct gap, event->stack);

		if (event->kind == EVENT_LEAVE && counts(event))
			gap->end = MIN(gap->end, event->depth);
	}
	for (guint i = 0; i < gaps->len; i++) {
		struct gap *gap = &g_array_index(gaps, struct gap, i);

		if (gap->end < gap->start + GAP_MIN)
			*gap = (struct gap){ 0 };
	}
	return gaps;
}

/* A stack has one gap at a time, which lasts until its calls have ended. */
static void show_open_calls(struct last_stage *self, struct open_stack *stack, struct gap new_gap,
			    const struct event *cause)
{
	struct gap *gap = slots_at(self->gaps, struct gap, stack->id);

	if (new_gap.end && gap->end == gap->start) {
		g_autofree char *text = g_strdup_printf(
			"--last: thread %d had %u open calls, of which %u in the middle are left out",
			stack->tid, stack->depth, new_gap.end - new_gap.start);

		*gap = new_gap;
		stage_notice(&self->stage, cause, true, text);
	}
	while (stack->shown < stack->depth) {
		struct event enter = open_stack_enter(stack, stack->shown++);

		pass_around_gap(self, &enter);
	}
}

/* Empties the recorder. The calls that are open stay so, and their ends are passed on in time. */
static void dump(struct last_stage *self, const struct event *cause)
{
	g_autoptr(GArray) gaps = find_gaps(self);

	tell_of_losses(self);
	for (guint i = 0; i < self->calls.stacks->len; i++) {
		struct open_stack *stack = self->calls.stacks->pdata[i];

		show_open_calls(self, stack, *slots_at(gaps, struct gap, stack->id), cause);
	}
	while (self->oldest)
		release_oldest(self, true);
}

static enum verdict last_event(struct sink *sink, const struct event *event)
{
	struct last_stage *self = (struct last_stage *)sink;

	if (event->kind == EVENT_START)
		standing_facts_add(&self->facts, event);
	if (event->kind == EVENT_END)
		dump(self, event);
	if (event->kind == EVENT_REQUEST)
		dump(self, event);
	else if (event_is_global(event) || event->kind == EVENT_MODULE)
		return stage_pass(&self->stage, event);
	else if (event->kind != EVENT_PAUSE)
		keep(self, event);
	/* Other threads and processes go on after a crash, and their events would push it out. */
	if (event->kind == EVENT_SIGNAL && event->is_crash)
		dump(self, event);
	return VERDICT_CONTINUE;
}

static bool last_close(struct sink *sink, GError **error)
{
	struct last_stage *self = (struct last_stage *)sink;

	free_list(self->oldest);
	free_list(self->spare);
	g_array_unref(self->gaps);
	g_hash_table_unref(self->unnamed);
	standing_facts_clear(&self->facts);
	open_calls_clear(&self->calls);
	return stage_close(sink, error);
}

struct sink *last_stage_new(unsigned count, struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, last_event, stage_flush, .close = last_close };
	struct last_stage *self = g_new0(struct last_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	self->limit = count;
	self->end = &self->oldest;
	self->gaps = slots_new(struct gap);
	self->unnamed = g_hash_table_new(NULL, NULL);
	standing_facts_init(&self->facts);
	open_calls_init(&self->calls);
	return &self->stage.sink;
}
