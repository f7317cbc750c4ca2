#include "supervisor/hits/fast_drain.h"

#include "supervisor/events/callee.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/runtime_calls.h"
#include "supervisor/hits/value_runs.h"

enum {
	LEAVES_MAX = 128,
	TINY_CALLS = 8192, /* see counting.h */
	SLOW_CALL_WEIGHT = 4,
};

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
		calls[count] = (struct leaf_call){ &callee->function, caller, enter_ns, fast_path->time_ns,
						   fast_path->clock_ns - start_ns };
		cursor->cost_ns = hook_ns;
		cursor->tail += 2 * sizeof entry;
	}
	entry_site->credit_ns = entry_credit_ns;
	site->credit_ns = exit_credit_ns;
	return count;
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

/* Reads a runtime's calls, each followed at once by its return. Returns how many there are. */
static size_t read_runtime_leaves(const struct drain *drain, struct cursor *cursor,
				  struct fast_path *fast_path, struct thread *thread,
				  struct leaf_call calls[LEAVES_MAX])
{
	const uint64_t hook_ns = drain->session->clock.hook_ns;
	_Alignas(uint64_t) uint8_t bytes[RECORD_MAX];
	size_t count = 0;

	for (; count < LEAVES_MAX && cursor->tail < cursor->end; count++) {
		const struct record entry = *record_at(cursor, 0);
		const struct known_hook_site *site = site_of(cursor, entry.site);
		const struct callee *callee = site ? site->valued : NULL;

		if (!callee || !callee->runtime || entry.flags ||
		    cursor->tail + entry.size + sizeof entry > cursor->end)
			break;

		const struct record exit = *record_at(cursor, entry.size);
		struct record_values in, out;

		__builtin_prefetch((const char *)record_at(cursor, entry.size) + PREFETCH_DISTANCE);
		site = site_of(cursor, exit.site);
		if (!site || site->kind != SITE_RETURN || site->role.next || site->address != entry.word ||
		    exit.position != entry.position || exit.ticks > cursor->until ||
		    failure_rule_holds(&callee->failure, exit.word) ||
		    !fast_path_can_enter(fast_path, entry.position) ||
		    !find_values(cursor, 0, entry.size, callee, &in) ||
		    !find_values(cursor, entry.size, exit.size, callee, &out) ||
		    !(callee = name_leaf(thread, callee, copy_capture(bytes, in.capture), exit.word)))
			break;
		fast_path_advance(fast_path, ticks_time(&drain->anchor, entry.ticks), cursor->cost_ns);

		uint64_t enter_ns = fast_path->time_ns, start_ns = fast_path->clock_ns;

		fast_path_advance(fast_path, ticks_time(&drain->anchor, exit.ticks),
				  hook_ns + ticks_to_ns(&drain->anchor, in.cost_ticks));
		calls[count] = (struct leaf_call){
			&callee->function,
			callee->wants & WANT_CALLER ? location_of_return(cursor->space, entry.word) : NULL,
			enter_ns, fast_path->time_ns, fast_path->clock_ns - start_ns
		};
		cursor->cost_ns = hook_ns + ticks_to_ns(&drain->anchor, out.cost_ticks);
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

/* Returns how many records it has read. Inlined, it would slow the calls that have no values. */
G_GNUC_NO_INLINE static size_t read_values(struct drain *drain, struct cursor *cursor,
					   struct fast_path *fast_path, struct thread *thread,
					   struct known_hook_site *site, const struct record *record,
					   struct leaf_batch *batch)
{
	emit_batch(fast_path, batch);
	if (!site->valued)
		return value_runs_read_return(drain, cursor, fast_path, site, record);
	if (!site->valued->runtime)
		return value_runs_read(drain, cursor, fast_path);
	batch->count = read_runtime_leaves(drain, cursor, fast_path, thread, batch->calls);

	size_t records = 2 * batch->count;

	emit_batch(fast_path, batch);
	return records;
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
