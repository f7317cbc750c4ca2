/*
 * The agent: runs inside the traced program, on a stack of its own, whenever a thread passes a jump probe.
 * It appends a record to the thread's ring. It calls nothing outside itself, and its own syscalls only read a
 * clock or sleep. It need not be re-entrant, because the supervisor brings a thread out of it before
 * delivering a signal. A hit that it cannot record takes the slow path: the thread traps, and the supervisor
 * handles the hit.
 */
#include "agent/cold_call.h"
#include "agent/draft.h"
#include "agent/mailbox.h"
#include "agent/pending.h"
#include "agent/syscalls.h"
#include "agent/watched.h"

address_t agent_hit(struct thread_buffer *buffer);

static inline uint64_t find_watched(const struct thread_buffer *buffer, uint64_t key)
{
	const struct tables *tables = tables_of(buffer);
	uint32_t mask = __atomic_load_n(&tables->watched_mask, __ATOMIC_ACQUIRE);

	return watched_find(tables->watched + mask + 1, mask, key);
}

static inline address_t record_plainly(struct thread_buffer *buffer, const struct hook_site *site,
				       uint64_t word)
{
	record_begin(buffer, buffer->registers.sp + site->sp_offset, word);
	ring_commit(buffer, sizeof(struct record));
	return site->resume;
}

static uint64_t draft_key(const struct draft *draft)
{
	return pending_key((struct stack_position){ detail_of(draft)->goroutine, draft->record->position });
}

static inline bool has_exit_work(const struct recipe *recipe)
{
	return recipe->exit_is_supervised || recipe->plans[EXIT_PLAN] || recipe->wants_errno;
}

/* Returns a ticket, or 0. */
static IN_LINE uint32_t await_exit(struct thread_buffer *buffer, const struct recipe *recipe, uint64_t key,
				   address_t return_address, struct capture entry)
{
	struct control *control = at(buffer->control);

	pending_mark(control, return_address);
	return recipe->exit_is_supervised
		       ? pending_spill(control, key)
		       : pending_add(control, key, return_address, (address_t)recipe, kept_of(recipe, entry));
}

/* Records an entry that needs no more than a light plan. False if it needs the full way. */
static inline bool enter_lightly(struct thread_buffer *buffer, const struct recipe *recipe, address_t bias,
				 address_t sp, address_t return_address)
{
	const struct plan *plan = at(recipe->plans[ENTRY_PLAN]);

	if (!plan || !plan->is_light || recipe->wants_backtrace || recipe->is_guarded)
		return false;

	struct record *record = record_begin(buffer, sp, return_address);
	struct record_detail *detail = (struct record_detail *)(record + 1);
	struct record_capture *header = (struct record_capture *)(detail + 1);
	uint8_t *out = (uint8_t *)(header + 1);
	uint32_t size = light_capture(plan, &buffer->registers, bias, (struct capture){ 0 }, out);

	if (!size)
		return false;
	*detail = (struct record_detail){ 0 };
	if (has_exit_work(recipe))
		detail->ticket = await_exit(buffer, recipe, pending_key((struct stack_position){ 0, sp }),
					    return_address, (struct capture){ out, size });
	*header = (struct record_capture){ recipe->callee, size };
	record->size = size = sizeof *record + sizeof *detail + sizeof *header + record_padded(size);
	ring_commit(buffer, size);
	return true;
}

/* Asks for a probe at a new return address. Returns 0 if there is one now, or else the way to the slow path.
 */
static OUT_OF_LINE address_t ask_for_return(struct thread_buffer *buffer, const struct hook_site *site,
					    address_t return_address)
{
	uint64_t ticks = cpu_ticks();

	if (mailbox_ask(buffer, return_address, ticks) &&
	    find_watched(buffer, return_address | WATCHED_RETURN) == (return_address | WATCHED_RETURN)) {
		timing_record(buffer, ticks);
		return 0;
	}
	address_t way = take_slow_path(buffer, site);

	buffer->ticks = ticks;
	return way;
}

static inline bool begin_cold_call(struct thread_buffer *buffer, const struct hook_site *site,
				   address_t return_address)
{
	address_t function = site->address;

	return tables_of(buffer)->facts.has_cold_exits && buffer->is_alone &&
	       (!site->slot || read_word(site->slot, &function)) &&
	       cold_call_begin(tables_of(buffer), buffer, site, function, return_address);
}

static OUT_OF_LINE address_t enter_in_detail(struct thread_buffer *buffer, const struct hook_site *site,
					     address_t return_address)
{
	const struct recipe *recipe = at(site->recipe);
	address_t sp = buffer->registers.sp + site->sp_offset;

	if (site->caller_span &&
	    (return_address - site->caller_start < site->caller_span) == site->excludes_callers)
		return site->resume;
	uint64_t watched = find_watched(buffer, return_address | WATCHED_RETURN);
	address_t slow_path = watched || begin_cold_call(buffer, site, return_address)
				      ? 0
				      : ask_for_return(buffer, site, return_address);

	if (slow_path)
		return slow_path;
	if (site->is_plain && !(watched & WATCHED_NEVER))
		return record_plainly(buffer, site, return_address);
	if ((watched & WATCHED_NEVER) && !(watched = find_watched(buffer, site->address | WATCHED_EXITS)))
		return take_slow_path(buffer, site);
	if (recipe && !(watched & WATCHED_NEVER) && !tables_of(buffer)->facts.has_goroutines &&
	    enter_lightly(buffer, recipe, site->bias, sp, return_address))
		return site->resume;

	struct draft draft = draft_begin(buffer, sp, return_address);
	struct capture entry = { 0 };

	if (recipe) {
		address_t held = buffer->registers.sp;

		buffer->registers.sp = sp - CPU_CALL_PUSHES;
		entry = draft_capture(&draft, recipe, ENTRY_PLAN, site->bias, entry);
		buffer->registers.sp = held;
		if (recipe->wants_backtrace)
			draft_backtrace(&draft, return_address, true, sp);
	}
	if (draft.overflowed ||
	    (recipe && recipe->is_guarded &&
	     !python_guard_allows(&buffer->python_guard, (const void *)entry.bytes, sp - CPU_CALL_PUSHES)))
		return take_slow_path(buffer, site);
	if (watched & WATCHED_NEVER)
		draft.record->flags = RECORD_UNTIMED;
	else if (recipe && has_exit_work(recipe))
		detail_of(&draft)->ticket =
			await_exit(buffer, recipe, draft_key(&draft), return_address, entry);
	draft_commit(&draft);
	return site->resume;
}

static OUT_OF_LINE address_t return_in_detail(struct thread_buffer *buffer, const struct hook_site *site,
					      address_t return_address)
{
	struct control *control = at(buffer->control);
	struct draft draft =
		draft_begin(buffer, buffer->registers.sp + site->sp_offset, cpu_result(&buffer->registers));
	uint64_t key = draft_key(&draft);
	const struct bucket *bucket = &control->buckets[pending_index(key)];

	if (site->kind != SITE_MARK) {
		if (__atomic_load_n(&bucket->spilled, __ATOMIC_RELAXED))
			return take_slow_path(buffer, site);
		for (unsigned way = 0; way < BUCKET_WAYS; way++) {
			const struct pending *pending = &control->pending[pending_index(key)][way];

			if (bucket->keys[way] == key && pending->return_address == return_address)
				draft_capture_exit(&draft, pending);
		}
		if (draft.overflowed)
			return take_slow_path(buffer, site);
		pending_remove(control, key);
	}
	draft_commit(&draft);
	return site->resume;
}

static OUT_OF_LINE address_t pass_tracepoint(struct thread_buffer *buffer, const struct hook_site *site)
{
	struct draft draft = draft_begin(buffer, buffer->registers.sp + site->sp_offset, 0);
	const struct recipe *recipe = at(site->recipe);

	draft_capture(&draft, recipe, ENTRY_PLAN, site->bias, (struct capture){ 0 });
	if (recipe->wants_backtrace)
		draft_backtrace(&draft, site->address, false, buffer->registers.sp);
	if (draft.overflowed)
		return take_slow_path(buffer, site);
	draft_commit(&draft);
	return site->resume;
}

static address_t pass_exit(struct thread_buffer *buffer, const struct hook_site *site)
{
	address_t return_address = cpu_return_address(&buffer->registers);

	if (!(find_watched(buffer, return_address | WATCHED_RETURN) & WATCHED_NEVER))
		return site->resume;
	return ring_has_room(buffer) ? return_in_detail(buffer, site, return_address)
				     : take_slow_path(buffer, site);
}

/* A stop since the hook's own check may have given the call a probe for its return. */
static address_t pass_cold_exit(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct control *control = at(buffer->control);
	address_t return_address = buffer->cold.return_address;

	if (buffer->cold.negated_sp + buffer->registers.sp)
		return site->resume;
	/* Another call may have the place of one that a longjmp or an exception has left. */
	if (!ring_has_room(buffer) || cpu_return_address(&buffer->registers) != return_address)
		return take_slow_path(buffer, site);

	address_t way = pending_is_marked(control, pending_exit_mark(return_address))
				? return_in_detail(buffer, site, return_address)
				: record_plainly(buffer, site, cpu_result(&buffer->registers));

	if (way == site->resume)
		buffer->cold.negated_sp = 0;
	return way;
}

static OUT_OF_LINE address_t hit_rare(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct register_values *registers = &buffer->registers;

	switch (site->kind) {
	case SITE_SYSCALL:
		return syscall_hit(buffer, site);
	case SITE_TRACEPOINT:
		return ring_has_room(buffer) ? pass_tracepoint(buffer, site) : take_slow_path(buffer, site);
	case SITE_EXIT:
		return pass_exit(buffer, site);
	case SITE_COLD_EXIT:
		return pass_cold_exit(buffer, site);
	case SITE_MARK:
		return ring_has_room(buffer) ? return_in_detail(buffer, site, site->address)
					     : take_slow_path(buffer, site);
	case SITE_WATCH_BACK:
		return find_watched(buffer, cpu_return_address(registers) | WATCHED_LANDING)
			       ? site->resume
			       : take_slow_path(buffer, site);
	case SITE_WATCH_IP:
		return find_watched(buffer, cpu_second_argument(registers) | WATCHED_LANDING)
			       ? site->resume
			       : take_slow_path(buffer, site);
	default:
		return take_slow_path(buffer, site);
	}
}

/* Called with the thread's registers in its buffer. Returns the address at which the thread goes on. */
address_t agent_hit(struct thread_buffer *buffer)
{
	const struct control *control = at(buffer->control);
	const struct hook_site *site = &tables_of(buffer)->sites[buffer->site];
	uint64_t word;

	if (unlikely(site->kind > SITE_RETURN))
		return hit_rare(buffer, site);
	if (unlikely(!ring_has_room(buffer)))
		return take_slow_path(buffer, site);
	if (site->kind == SITE_RETURN) {
		if (unlikely(!site->is_plain || pending_is_marked(control, site->exit_mark)))
			return return_in_detail(buffer, site, site->address);
		word = cpu_result(&buffer->registers);
	} else {
		word = site->return_address ? site->return_address : cpu_return_address(&buffer->registers);
		if (unlikely(!site->is_plain || !word || find_watched(buffer, word | WATCHED_RETURN) != word))
			return enter_in_detail(buffer, site, word);
	}
	return record_plainly(buffer, site, word);
}
