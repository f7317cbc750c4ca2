#include "supervisor/hits/fast_drain.h"

#include "supervisor/events/callee.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/named_values.h"
#include "supervisor/events/runtime_calls.h"
#include "supervisor/objects/session.h"
#include "supervisor/timing/hook_cost.h"
#include "trace/fast_path.h"

#include <string.h>

enum {
	LEAVES_MAX = 128,
	LEAF_CAPTURE_MAX = 128, /* on average */
	TINY_CALLS = 8192,	/* see counting.h */
	SLOW_CALL_WEIGHT = 4,
};

/* What the reading of one ring's simple records needs. */
struct cursor {
	const uint8_t *bytes;
	uint64_t mask, tail, end, until, cost_ns;
	struct space *space;
	GPtrArray sites; /* a copy of the agent's, which spares each record two loads */
};

static inline struct known_hook_site *site_of(const struct cursor *cursor, uint32_t number)
{
	return number < cursor->sites.len ? cursor->sites.pdata[number] : NULL;
}

static inline const volatile struct record *record_at(const struct cursor *cursor, uint64_t ahead)
{
	return (const struct record *)(cursor->bytes + ((cursor->tail + ahead) & cursor->mask));
}

static inline void advance(struct fast_path *fast_path, int32_t *credit_ns, uint64_t time_ns,
			   uint64_t cost_ns)
{
	fast_path_advance(fast_path, time_ns,
			  hook_cost_due(credit_ns, time_ns - fast_path->time_ns, cost_ns));
}

static inline void note_leaves(struct drain *drain, struct known_hook_site *site, uint32_t number,
			       const struct leaf_call *calls, size_t count)
{
	uint64_t hook_ns = drain->session->clock.hook_ns;

	if (site->quick_calls >= TINY_CALLS)
		return;
	for (size_t i = 0; i < count; i++)
		site->quick_calls = calls[i].duration_ns <= 2 * hook_ns
					    ? site->quick_calls + 1
					    : site->quick_calls - MIN(site->quick_calls, SLOW_CALL_WEIGHT);
	if (site->quick_calls >= TINY_CALLS) {
		g_array_append_val(drain->agent->tiny_sites, number);
		drain->session->has_tiny_sites = true;
	}
}

/*
 * Reads calls of one function from one place, each followed at once by its return. The first has been checked
 * in full, and the others need only look the same. Returns how many there are.
 */
static inline size_t read_leaves(const struct drain *drain, struct cursor *cursor,
				 struct fast_path *fast_path, struct known_hook_site *entry_site,
				 const struct code_location *caller, struct leaf_call calls[LEAVES_MAX])
{
	const struct callee *callee = entry_site->plain;
	const struct tick_anchor anchor = drain->anchor;
	const struct failure_rule failure = callee->failure;
	const uint64_t hook_ns = drain->session->clock.hook_ns;
	const struct record entry = *record_at(cursor, 0), exit = *record_at(cursor, sizeof entry);
	struct known_hook_site *site = site_of(cursor, exit.site);
	size_t count = 0;

	if (!site || site->kind != SITE_RETURN || site->role.next || site->address != entry.word)
		return 0;

	int32_t entry_credit_ns = entry_site->credit_ns, exit_credit_ns = site->credit_ns;

	for (; count < LEAVES_MAX && cursor->tail + 2 * sizeof entry <= cursor->end; count++) {
		const volatile struct record *in = record_at(cursor, 0),
					     *out = record_at(cursor, sizeof entry);
		uint64_t left = out->ticks;

		__builtin_prefetch((const char *)in + PREFETCH_DISTANCE);
		if (in->site != entry.site || in->size != sizeof entry || in->position != entry.position ||
		    in->word != entry.word || out->site != exit.site || out->size != sizeof exit ||
		    out->position != entry.position || left > cursor->until ||
		    failure_rule_holds(&failure, out->word))
			break;
		advance(fast_path, &entry_credit_ns, ticks_time(&anchor, in->ticks), cursor->cost_ns);

		uint64_t enter_ns = fast_path->time_ns, start_ns = fast_path->clock_ns;

		advance(fast_path, &exit_credit_ns, ticks_time(&anchor, left), hook_ns);
		calls[count] = (struct leaf_call){ &callee->function,
						   caller,
						   enter_ns,
						   fast_path->time_ns,
						   fast_path->clock_ns - start_ns,
						   NULL };
		cursor->cost_ns = hook_ns;
		cursor->tail += 2 * sizeof entry;
	}
	entry_site->credit_ns = entry_credit_ns;
	site->credit_ns = exit_credit_ns;
	return count;
}

/* The captures of leaf calls, in our own memory. */
struct leaf_store {
	struct leaf_values values[LEAVES_MAX];
	_Alignas(uint64_t) uint8_t bytes[LEAVES_MAX * LEAF_CAPTURE_MAX];
	size_t used;
};

/* Copies the one capture of a record, which may have none. False if the record has anything more to it. */
static inline bool take_capture(const struct record *shared, uint16_t size, const struct callee *callee,
				struct leaf_store *store, struct capture *capture, uint32_t *cost_ticks)
{
	struct {
		struct record_detail detail;
		struct record_capture header;
	} head;

	if (size == sizeof *shared)
		return true;
	memcpy(&head, shared + 1, sizeof head);
	*cost_ticks = head.detail.cost_ticks;
	if (head.detail.goroutine || head.detail.ticket || size == sizeof *shared + sizeof head.detail)
		return !head.detail.goroutine && !head.detail.ticket;

	uint64_t padded = record_padded(head.header.size);

	if (head.header.callee != callee->function.id || size != sizeof *shared + sizeof head + padded ||
	    padded > sizeof store->bytes - store->used)
		return false;
	*capture = (struct capture){ store->bytes + store->used, head.header.size };
	for (const uint64_t *word = (const uint64_t *)((const uint8_t *)(shared + 1) + sizeof head); padded;
	     padded -= sizeof *word, store->used += sizeof *word)
		memcpy(store->bytes + store->used, word++, sizeof *word);
	return true;
}

/* Replaces a runtime's evaluator by the function that its capture names. NULL if the call needs the full way.
 */
static const struct callee *name_leaf(struct thread *thread, const struct callee *evaluator,
				      struct capture entry, uint64_t result)
{
	struct opening opening = { (struct callee *)evaluator, .capture = entry };

	return runtime_calls_name(thread, &opening) && !opening.callee->has_values &&
			       !failure_rule_holds(&opening.callee->failure, result)
		       ? opening.callee
		       : NULL;
}

/* Reads calls that have values or are a runtime's, each followed at once by its return. Returns how many
 * there are. */
static size_t read_valued_leaves(const struct drain *drain, struct cursor *cursor,
				 struct fast_path *fast_path, struct thread *thread,
				 struct leaf_call calls[LEAVES_MAX], struct leaf_store *store)
{
	struct space *space = thread_space(thread);
	const uint64_t hook_ns = drain->session->clock.hook_ns;
	size_t count = 0;

	for (store->used = 0; count < LEAVES_MAX && cursor->tail < cursor->end; count++) {
		const struct record *in = (const struct record *)record_at(cursor, 0),
				    entry = *record_at(cursor, 0);
		const struct known_hook_site *site = site_of(cursor, entry.site);
		const struct callee *callee = site ? site->valued : NULL;

		if (!callee || entry.flags || entry.size > RECORD_MAX ||
		    cursor->tail + entry.size >= cursor->end)
			break;

		const struct record *out = (const struct record *)record_at(cursor, entry.size),
				    exit = *record_at(cursor, entry.size);
		struct leaf_values *values = &store->values[count];
		uint32_t entry_ticks = 0, exit_ticks = 0;

		__builtin_prefetch((const char *)out + PREFETCH_DISTANCE);
		site = site_of(cursor, exit.site);
		*values = (struct leaf_values){ .result = exit.word };
		if (!site || site->kind != SITE_RETURN || site->role.next || site->address != entry.word ||
		    exit.position != entry.position || exit.ticks > cursor->until || exit.size > RECORD_MAX ||
		    cursor->tail + entry.size + exit.size > cursor->end ||
		    failure_rule_holds(&callee->failure, exit.word) ||
		    !fast_path_can_enter(fast_path, entry.position) ||
		    !take_capture(in, entry.size, callee, store, &values->entry, &entry_ticks) ||
		    !take_capture(out, exit.size, callee, store, &values->exit, &exit_ticks))
			break;
		if (callee->result_size)
			values->exit =
				(struct capture){ (const uint8_t *)&values->result, callee->result_size };
		if (callee->runtime) {
			callee = name_leaf(thread, callee, values->entry, exit.word);
			if (!callee)
				break;
			store->used -= record_padded(values->entry.size);
			values = NULL;
		} else if (named_values(space, callee, PLAN_ENTRY, values->entry).size !=
				   values->entry.size ||
			   named_values(space, callee, PLAN_EXIT, values->exit).size != values->exit.size) {
			break;
		}
		fast_path_advance(fast_path, ticks_time(&drain->anchor, entry.ticks), cursor->cost_ns);

		uint64_t enter_ns = fast_path->time_ns, start_ns = fast_path->clock_ns;

		fast_path_advance(fast_path, ticks_time(&drain->anchor, exit.ticks),
				  hook_ns + ticks_to_ns(&drain->anchor, entry_ticks));
		calls[count] = (struct leaf_call){ &callee->function,
						   callee->wants & WANT_CALLER
							   ? location_of_return(space, entry.word)
							   : NULL,
						   enter_ns,
						   fast_path->time_ns,
						   fast_path->clock_ns - start_ns,
						   values };
		cursor->cost_ns = hook_ns + ticks_to_ns(&drain->anchor, exit_ticks);
		cursor->tail += entry.size + exit.size;
	}
	return count;
}

/* Leaf calls that have yet to be emitted. A run may end past LEAVES_MAX. */
struct leaf_batch {
	size_t count;
	struct leaf_call calls[2 * LEAVES_MAX];
};

static inline void emit_batch(const struct fast_path *fast_path, struct leaf_batch *batch)
{
	if (batch->count)
		fast_path_emit_leaves(fast_path, batch->calls, batch->count);
	batch->count = 0;
}

static inline void pass_record(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
			       struct known_hook_site *site, const struct record *record)
{
	advance(fast_path, &site->credit_ns, ticks_time(&drain->anchor, record->ticks), cursor->cost_ns);
	cursor->tail += sizeof *record;
	cursor->cost_ns = drain->session->clock.hook_ns;
}

/* Only where calls_open() is sure to say the same. */
static inline bool is_tail_call(const struct fast_path *fast_path, const struct record *record,
				const struct callee *callee)
{
	const struct call_frame *frame = fast_path_can_follow(fast_path, record->position, record->word);
	const struct callee *open = frame ? callee_of_frame(frame) : NULL;

	return open && callee->function.layer == LAYER_FUNC && open->address != callee->address &&
	       open->exits >= 0 && (open->exits & (JUMPS_OUT | JUMPS_INDIRECTLY));
}

/* Returns how many records it has read: none if the entry needs the full way. */
static inline size_t read_entry(struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
				struct known_hook_site *site, const struct record *record,
				struct leaf_batch *batch)
{
	bool is_nested = fast_path_can_enter(fast_path, record->position);

	if (!is_nested && !is_tail_call(fast_path, record, site->plain))
		return 0;
	const struct code_location *caller =
		site->plain->wants & WANT_CALLER ? location_of_return(cursor->space, record->word) : NULL;
	struct leaf_call *calls = batch->calls + batch->count;
	size_t count = is_nested ? read_leaves(drain, cursor, fast_path, site, caller, calls) : 0;

	if (count && site->plain->wants == WANT_TALLIES && fast_path->top != fast_path->frames)
		note_leaves(drain, site, record->site, calls, count);
	batch->count += count;
	if (!count || batch->count >= LEAVES_MAX)
		emit_batch(fast_path, batch);
	if (count)
		return 2 * count;
	pass_record(drain, cursor, fast_path, site, record);
	stream_emit(
		fast_path->shadow_stack->stacks->stream,
		fast_path_enter(fast_path, record->position, record->word, &site->plain->function, caller));
	return 1;
}

static inline size_t read_return(struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
				 struct known_hook_site *site, const struct record *record,
				 struct leaf_batch *batch)
{
	size_t count = site->kind == SITE_RETURN && !site->role.next
			       ? fast_path_can_leave(fast_path, record->position, site->address)
			       : 0;

	for (size_t i = 1; i <= count; i++) {
		if (failure_rule_holds(&callee_of_frame(fast_path->top - i)->failure, record->word))
			return 0;
	}
	if (!count)
		return 0;
	emit_batch(fast_path, batch);
	pass_record(drain, cursor, fast_path, site, record);
	while (count--)
		stream_emit(fast_path->shadow_stack->stacks->stream,
			    fast_path_leave(fast_path, record->word));
	return 1;
}

/* Copies the capture of a record that is next in turn. False if it needs the full way. */
static inline bool take_values(const struct cursor *cursor, const struct record *record,
			       const struct callee *callee, struct leaf_store *store, struct capture *capture,
			       uint32_t *cost_ticks)
{
	store->used = 0;
	return record->size <= RECORD_MAX && cursor->tail + record->size <= cursor->end &&
	       take_capture((const struct record *)record_at(cursor, 0), record->size, callee, store, capture,
			    cost_ticks);
}

static inline void pass_values(const struct drain *drain, struct cursor *cursor, const struct record *record,
			       uint32_t cost_ticks)
{
	cursor->tail += record->size - sizeof *record;
	cursor->cost_ns += ticks_to_ns(&drain->anchor, cost_ticks);
}

/* For a call that makes others. */
static inline bool read_valued_entry(struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
				     struct known_hook_site *site, const struct record *record,
				     struct leaf_store *store)
{
	const struct callee *callee = site->valued;
	struct capture entry = { 0 };
	uint32_t cost_ticks = 0;

	if (record->flags || callee->runtime || callee->is_untimed || callee->manners ||
	    !fast_path_can_keep_values(fast_path) ||
	    !(fast_path_can_enter(fast_path, record->position) || is_tail_call(fast_path, record, callee)) ||
	    !take_values(cursor, record, callee, store, &entry, &cost_ticks))
		return false;
	pass_record(drain, cursor, fast_path, site, record);
	pass_values(drain, cursor, record, cost_ticks);
	fast_path_enter(fast_path, record->position, record->word, &callee->function,
			callee->wants & WANT_CALLER ? location_of_return(cursor->space, record->word) : NULL);
	fast_path_add_values(fast_path, named_values(cursor->space, callee, PLAN_ENTRY, entry));
	return true;
}

static inline bool read_valued_return(struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
				      struct known_hook_site *site, const struct record *record,
				      struct leaf_store *store)
{
	const struct call_frame *frame =
		site->kind == SITE_RETURN && !site->role.next
			? fast_path_can_leave_with_values(fast_path, record->position, site->address)
			: NULL;
	const struct callee *callee = frame ? callee_of_frame(frame) : NULL;
	uint64_t result = record->word;
	struct capture exit = { 0 };
	uint32_t cost_ticks = 0;

	if (!callee || failure_rule_holds(&callee->failure, result) ||
	    !take_values(cursor, record, callee, store, &exit, &cost_ticks))
		return false;
	if (callee->result_size)
		exit = (struct capture){ (const uint8_t *)&result, callee->result_size };
	pass_record(drain, cursor, fast_path, site, record);
	pass_values(drain, cursor, record, cost_ticks);
	fast_path_leave_with_values(fast_path, result, named_values(cursor->space, callee, PLAN_EXIT, exit));
	return true;
}

/* Returns how many records it has read. Inlined, it would slow the calls that have no values. */
G_GNUC_NO_INLINE static size_t read_values(struct drain *drain, struct cursor *cursor,
					   struct fast_path *fast_path, struct thread *thread,
					   struct known_hook_site *site, const struct record *record,
					   struct leaf_batch *batch)
{
	struct leaf_store store;

	emit_batch(fast_path, batch);
	if (!site->valued)
		return fast_path_has_values(fast_path) &&
		       read_valued_return(drain, cursor, fast_path, site, record, &store);
	if (record_at(cursor, record->size)->position == record->position)
		batch->count = read_valued_leaves(drain, cursor, fast_path, thread, batch->calls, &store);

	size_t leaves = batch->count;

	emit_batch(fast_path, batch);
	return leaves ? 2 * leaves : read_valued_entry(drain, cursor, fast_path, site, record, &store);
}

/* This is where nearly all of a summary's time goes. */
void fast_drain(struct drain *drain, struct ring *ring, uint64_t until)
{
	struct thread *thread = ring->thread;
	uint64_t available =
		MIN(ring->head - ring->tail, MIN(drain->budget, ring->size) * sizeof(struct record));
	struct cursor cursor = { ring->buffer->ring,
				 ring->size - sizeof(uint64_t),
				 ring->tail,
				 ring->tail + available,
				 until,
				 thread->bill.cost_ns,
				 thread_space(thread),
				 *drain->agent->contents->sites };
	struct leaf_batch batch;
	uint64_t records = 0;
	struct event event;
	struct fast_path fast_path = fast_path_begin(&thread->shadow_stack, &event);

	batch.count = 0;
	for (size_t count = 1; count && cursor.tail + sizeof(struct record) <= cursor.end; records += count) {
		const struct record record = *record_at(&cursor, 0);
		struct known_hook_site *site = site_of(&cursor, record.site);

		__builtin_prefetch((const char *)record_at(&cursor, 0) + PREFETCH_DISTANCE);
		if (!site || record.ticks > until)
			break;
		if (site->valued || record.size != sizeof record)
			count = 0;
		else if (site->plain)
			count = read_entry(drain, &cursor, &fast_path, site, &record, &batch);
		else
			count = read_return(drain, &cursor, &fast_path, site, &record, &batch);
		if (G_UNLIKELY(!count))
			count = read_values(drain, &cursor, &fast_path, thread, site, &record, &batch);
	}
	emit_batch(&fast_path, &batch);
	fast_path_end(&fast_path);
	thread->bill.cost_ns = cursor.cost_ns;
	drain->budget -= records;
	ring->tail = cursor.tail;
}
