/*
 * The agent: runs inside the traced program, on a stack of its own, whenever a thread passes a jump probe.
 * It appends a record to the thread's ring. It calls nothing outside itself, and its own syscalls only read a
 * clock or sleep. It need not be re-entrant, because the supervisor brings a thread out of it before
 * delivering a signal. A hit that it cannot record takes the slow path: the thread traps, and the supervisor
 * handles the hit.
 */
#include "agent/backtrace.h"
#include "agent/checks.h"
#include "agent/cold_call.h"
#include "agent/descriptors.h"
#include "agent/light_capture.h"
#include "agent/mailbox.h"
#include "agent/pending.h"
#include "agent/syscall_sites.h"
#include "agent/timing.h"
#include "agent/watched.h"
#include "agent_cpu.h"
#include "base/inlining.h"
#include "values/capture/capture_run.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Reading the clock again would take about as long as the capture of so few bytes has. */
enum { UNTIMED_RECORD_MAX = 96 };
enum { NAP_NS = 50000 };
enum { ENTRY_PLAN = 0, EXIT_PLAN = 1 };

/* A record that is being written. Nothing is committed until it is whole. */
struct draft {
	struct thread_buffer *buffer;
	struct record *record;
	uint32_t size;
	bool overflowed; /* or needs the supervisor for some other reason */
};

address_t agent_hit(struct thread_buffer *buffer);

static inline void *at(address_t address)
{
	return (void *)
		address; /* NOLINT(performance-no-int-to-ptr): here the program's addresses are our own */
}

static size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	size_t done = 0;

	if (!is_user_address(address))
		return 0;
	while (done < size) {
		size_t in_page = AGENT_PAGE - (address + done) % AGENT_PAGE;
		size_t part = size - done < in_page ? size - done : in_page;

		if (!agent_copy((uint8_t *)buffer + done, address + done, part))
			break;
		done += part;
	}
	return done;
}

static OUT_OF_LINE address_t take_slow_path(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct control *control = at(buffer->control);

	buffer->ticks = cpu_ticks();
	return control->is_orphaned ? site->resume : control->slow_trap;
}

static inline const struct tables *tables_of(const struct thread_buffer *buffer)
{
	return at(buffer->tables);
}

static inline uint64_t find_watched(const struct thread_buffer *buffer, uint64_t key)
{
	const struct tables *tables = tables_of(buffer);
	uint32_t mask = __atomic_load_n(&tables->watched_mask, __ATOMIC_ACQUIRE);

	return watched_find(tables->watched + mask + 1, mask, key);
}

static inline struct record *begin(struct thread_buffer *buffer, address_t position, uint64_t word)
{
	uint64_t ticks = timing_now(buffer);
	struct record *record = ring_next(buffer);

	cpu_prepare_ring(record);
	*record = (struct record){ buffer->site, sizeof *record, 0, ticks, { position }, word };
	return record;
}

static inline address_t record_plainly(struct thread_buffer *buffer, const struct hook_site *site,
				       uint64_t word)
{
	begin(buffer, buffer->registers.sp + site->sp_offset, word);
	ring_commit(buffer, sizeof(struct record));
	return site->resume;
}

static struct record_detail *detail_of(const struct draft *draft)
{
	return (struct record_detail *)(draft->record + 1);
}

static IN_LINE struct draft draft_begin(struct thread_buffer *buffer, address_t sp, uint64_t word)
{
	const struct program_facts *facts = &tables_of(buffer)->facts;
	struct memory_reader memory = { read_memory, NULL };
	struct draft draft = { buffer, begin(buffer, sp, word),
			       sizeof(struct record) + sizeof(struct record_detail), false };
	struct stack_position position = { 0, sp };

	if (facts->has_goroutines)
		position = position_in_goroutine(&memory, &buffer->registers, facts->goroutine_home, sp);
	draft.record->position = position.address;
	*detail_of(&draft) = (struct record_detail){ .goroutine = position.goroutine };
	return draft;
}

static uint64_t draft_key(const struct draft *draft)
{
	return pending_key((struct stack_position){ detail_of(draft)->goroutine, draft->record->position });
}

static size_t describe_descriptor(void *context, int fd, char *text, size_t room)
{
	struct draft *draft = context;
	struct control *control = at(draft->buffer->control);
	size_t size = draft->buffer->has_other_descriptors
			      ? 0
			      : descriptors_find(&control->descriptors, fd, text, room);

	draft->overflowed |= !size;
	return size;
}

static int look_up(void *context, enum lookup what, int number)
{
	struct draft *draft = context;
	struct control *control = at(draft->buffer->control);

	draft->overflowed |=
		what != LOOKUP_NETLINK || !*descriptors_is_not_netlink(&control->descriptors, number);
	return -1;
}

static void note_deferral(void *context)
{
	((struct draft *)context)->overflowed = true;
}

static OUT_OF_LINE uint32_t run_plan(struct draft *draft, const struct plan *plan, address_t bias,
				     struct capture entry, uint8_t *out)
{
	struct register_values *registers = &draft->buffer->registers;
	uint32_t room = (uint8_t *)draft->record + RECORD_MAX - out;
	uint32_t size = plan->is_light && room > 2 * LIGHT_CAPTURE_MAX
				? light_capture(plan, registers, bias, entry, out)
				: 0;

	if (size)
		return size;

	struct capture_source source = { registers,	      bias,    { read_memory, draft },
					 describe_descriptor, look_up, note_deferral };

	cpu_save_wide(registers, plan->register_groups);
	return capture_run(plan, &source, entry, out, room);
}

static IN_LINE struct capture draft_capture(struct draft *draft, const struct recipe *recipe, int phase,
					    address_t bias, struct capture entry)
{
	const struct plan *plan = at(recipe->plans[phase]);
	struct record_capture *header = (struct record_capture *)((uint8_t *)draft->record + draft->size);

	if (!plan || draft->overflowed)
		return (struct capture){ 0 };
	header->callee = recipe->callee;
	header->size = run_plan(draft, plan, bias, entry, (uint8_t *)(header + 1));
	draft->size += sizeof *header + record_padded(header->size);
	draft->overflowed |= draft->size + sizeof *header >= RECORD_MAX;
	return (struct capture){ (const uint8_t *)(header + 1), header->size };
}

static inline bool read_word(address_t address, address_t *word)
{
	return is_user_address(address) && agent_copy(word, address, sizeof *word);
}

/* Adds the stack of a thread that is at pc, or that will return there with its stack pointer at sp. */
static OUT_OF_LINE void draft_backtrace(struct draft *draft, address_t pc, bool is_return, address_t sp)
{
	const struct control *control = at(draft->buffer->control);
	const uint64_t *general = draft->buffer->registers.general;
	struct record_capture *header = (struct record_capture *)((uint8_t *)draft->record + draft->size);
	struct backtrace_start start = { pc,
					 is_return,
					 { sp, general[CPU_FRAME_POINTER], general[CPU_LINK] },
					 draft->buffer->home_stack };
	struct backtrace_access access = { read_word, cpu_strip_signature };

	draft->overflowed |= draft->size + sizeof *header + AGENT_FRAMES_MAX * sizeof pc >= RECORD_MAX;
	if (draft->overflowed)
		return;
	header->callee = BACKTRACE_CAPTURE;
	header->size = sizeof pc * backtrace_walk(&control->unwind_cache, access, start,
						  &(struct python_frames){ .buffer = draft->buffer },
						  (address_t *)(header + 1));
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	draft->buffer->may_fault = false;
	draft->size += sizeof *header + header->size;
	draft->overflowed = !header->size;
}

static IN_LINE void draft_commit(const struct draft *draft)
{
	if (draft->size > UNTIMED_RECORD_MAX)
		detail_of(draft)->cost_ticks = cpu_ticks() - draft->record->ticks;
	draft->record->size = draft->size;
	ring_commit(draft->buffer, draft->size);
}

/* The part of an entry's capture that the exit plan reads. */
static struct capture kept_of(const struct recipe *recipe, struct capture entry)
{
	const struct plan *plan = at(recipe->plans[EXIT_PLAN]);
	uint32_t kept = plan ? plan->kept : 0;

	return (struct capture){ entry.bytes, entry.size < kept ? entry.size : kept };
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

	struct record *record = begin(buffer, sp, return_address);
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

static IN_LINE void capture_exit(struct draft *draft, const struct pending *pending)
{
	const struct program_facts *facts = &tables_of(draft->buffer)->facts;
	const struct recipe *recipe = at(pending->recipe);

	if (recipe->wants_errno && facts->has_errno)
		read_memory(NULL, draft->buffer->registers.thread_pointer + facts->errno_offset,
			    &detail_of(draft)->error, sizeof(int32_t));
	draft_capture(draft, recipe, EXIT_PLAN, 0, (struct capture){ pending->kept, pending->kept_size });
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
				capture_exit(&draft, pending);
		}
		if (draft.overflowed)
			return take_slow_path(buffer, site);
		pending_remove(control, key);
	}
	draft_commit(&draft);
	return site->resume;
}

static void note_descriptor_change(const struct thread_buffer *buffer)
{
	const struct register_values *registers = &buffer->registers;
	struct control *control = at(buffer->control);

	descriptors_change(&control->descriptors,
			   descriptors_judge(buffer->syscall_changes, cpu_syscall_argument(registers, 2)),
			   cpu_syscall_argument(registers, 0), cpu_syscall_argument(registers, 1));
}

static void note_syscall_site(const struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct register_values *registers = &buffer->registers;

	syscall_sites_add(at(buffer->control),
			  syscall_sites_key(registers->sp, cpu_syscall_argument(registers, 0),
					    cpu_syscall_argument(registers, 1),
					    cpu_syscall_argument(registers, 2)),
			  site->address);
}

static address_t make_syscall(struct thread_buffer *buffer, uint64_t ticks)
{
	const struct control *control = at(buffer->control);

	note_descriptor_change(buffer);
	buffer->syscall_ticks = ticks;
	__atomic_store_n(&buffer->in_kernel, true, __ATOMIC_RELEASE);
	return control->syscall;
}

/* A syscall that we leave alone is made by its original instruction, which is still there. */
static OUT_OF_LINE address_t enter_syscall(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct control *control = at(buffer->control);
	const struct tables *tables = tables_of(buffer);
	uint64_t number = cpu_syscall_number(&buffer->registers);

	if (number >= SYSCALLS_MAX || !buffer->dispatches || control->is_orphaned)
		return site->address;
	const struct syscall_entry *known = &tables->syscalls[number];
	enum syscall_way way = __atomic_load_n(&known->way, __ATOMIC_ACQUIRE);

	buffer->syscall_number = number;
	buffer->syscall_check = known->check;
	buffer->syscall_changes = known->changes;
	buffer->syscall.recipe = 0;
	if (way == SYSCALL_STOPS ||
	    (known->check && !checks_allow(tables, buffer, (struct memory_reader){ read_memory, NULL })))
		return site->address;
	if (known->check == CHECK_CLONE || known->check == CHECK_CLONE3)
		buffer->birthplace = site->address + CPU_SYSCALL_SIZE;
	if (known->check == CHECK_EXIT && !timing_end_thread(buffer))
		return site->address;
	if (tables->facts.is_sampled)
		note_syscall_site(buffer, site);
	if (way == SYSCALL_PASSES)
		return make_syscall(buffer, cpu_ticks());
	if (!ring_has_room(buffer))
		return site->address;
	const struct recipe *recipe = at(buffer->tables + known->recipe);
	struct draft draft = draft_begin(buffer, buffer->registers.sp, number);
	struct capture entry = draft_capture(&draft, recipe, ENTRY_PLAN, 0, (struct capture){ 0 });

	if (recipe->wants_backtrace)
		draft_backtrace(&draft, site->address + CPU_SYSCALL_SIZE, false, buffer->registers.sp);
	if (draft.overflowed)
		return site->address;
	pending_fill(&buffer->syscall, 0, (address_t)recipe, kept_of(recipe, entry));
	draft_commit(&draft);
	return make_syscall(buffer, draft.record->ticks);
}

static inline bool must_wait_at(const struct signal_gate *gate, const struct thread_buffer *buffer)
{
	return (__atomic_load_n(&gate->signals, __ATOMIC_SEQ_CST) & buffer->blocked) &&
	       cpu_ticks() < gate->deadline;
}

/* The supervisor may have closed the gate again, and counted on is_at_gate, so it is looked at once more. */
static inline void pass_gate(struct thread_buffer *buffer, const struct signal_gate *gate)
{
	while (unlikely(must_wait_at(gate, buffer))) {
		buffer->is_at_gate = true;
		/* A spin would take a CPU from the very threads that are being waited for. */
		while (must_wait_at(gate, buffer))
			cpu_own_syscall((address_t) & (struct cpu_time){ 0, NAP_NS }, 0, __NR_nanosleep,
					&buffer->may_nap);
		__atomic_store_n(&buffer->is_at_gate, false, __ATOMIC_SEQ_CST);
	}
}

static OUT_OF_LINE address_t leave_syscall(struct thread_buffer *buffer, const struct hook_site *site)
{
	struct control *control = at(buffer->control);

	if (buffer->syscall_check == CHECK_ARCH_PRCTL && cpu_result(&buffer->registers) == 0)
		buffer->registers.thread_pointer = cpu_syscall_argument(&buffer->registers, 1);

	/* The supervisor trusts the note of the mask as soon as in_kernel is false. */
	if (buffer->syscall_check == CHECK_MASK)
		buffer->blocked = buffer->next_blocked;

	/* Ordered before the reading of hold, is_parked and the gate: the supervisor sets those, and then
	 * reads this.
	 */
	__atomic_store_n(&buffer->in_kernel, false, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&buffer->is_parked, __ATOMIC_SEQ_CST))
		__atomic_store_n(&control->woken[buffer->wake_index % WAKE_SLOTS], true, __ATOMIC_SEQ_CST);
	pass_gate(buffer, &control->signal_gate);
	timing_end_syscall(buffer);
	note_descriptor_change(buffer);
	if (tables_of(buffer)->syscalls[buffer->syscall_number % SYSCALLS_MAX].may_give_netlink)
		*descriptors_is_not_netlink(&control->descriptors, (int)cpu_result(&buffer->registers)) =
			false;

	/* The call has done nothing, and is made again where the supervisor sees it. That makes no second
	 * entry. */
	if (checks_find_no_room(buffer)) {
		cpu_set_syscall_number(&buffer->registers, buffer->syscall_number);
		return site->address;
	}

	/* EINTR with no stop for a signal means that an ignored one woke this thread, and that another thread
	 * has taken it. The supervisor must restart the call. */
	if (cpu_result(&buffer->registers) == (uint64_t)-EINTR)
		return take_slow_path(buffer, site);
	if (!buffer->syscall.recipe)
		return site->resume;
	if (!ring_has_room(buffer))
		return take_slow_path(buffer, site);
	struct draft draft = draft_begin(buffer, buffer->registers.sp, cpu_result(&buffer->registers));

	draft.record->flags = RECORD_EXIT;
	capture_exit(&draft, &buffer->syscall);
	if (draft.overflowed)
		return take_slow_path(buffer, site);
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
		return buffer->in_syscall ? leave_syscall(buffer, site) : enter_syscall(buffer, site);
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
