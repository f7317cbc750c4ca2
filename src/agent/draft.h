/* The writing of a record, which calls and syscalls share. */
#pragma once

#include "agent/light_capture.h"
#include "agent/timing.h"

#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Reading the clock again would take about as long as the capture of so few bytes has. */
enum { UNTIMED_RECORD_MAX = 96 };
enum { ENTRY_PLAN = 0, EXIT_PLAN = 1 };

/* A record that is being written. Nothing is committed until it is whole. */
struct draft {
	struct thread_buffer *buffer;
	struct record *record;
	uint32_t size;
	bool overflowed; /* or needs the supervisor for some other reason */
};

#pragma GCC visibility push(hidden)

size_t read_memory(void *context, address_t address, void *buffer, size_t size);

/* Leaves a hit to the supervisor. Returns the address at which the thread goes on. */
address_t take_slow_path(struct thread_buffer *buffer, const struct hook_site *site);

/* Returns the size of the capture. */
uint32_t draft_run_plan(struct draft *draft, const struct plan *plan, address_t bias, struct capture entry,
			uint8_t *out);

/* Adds the stack of a thread that is at pc, or that will return there with its stack pointer at sp. */
void draft_backtrace(struct draft *draft, address_t pc, bool is_return, address_t sp);

#pragma GCC visibility pop

static inline void *at(address_t address)
{
	return (void *)
		address; /* NOLINT(performance-no-int-to-ptr): here the program's addresses are our own */
}

static inline bool read_word(address_t address, address_t *word)
{
	return is_user_address(address) && agent_copy(word, address, sizeof *word);
}

static inline const struct tables *tables_of(const struct thread_buffer *buffer)
{
	return at(buffer->tables);
}

static inline struct record *record_begin(struct thread_buffer *buffer, address_t position, uint64_t word)
{
	uint64_t ticks = timing_now(buffer);
	struct record *record = ring_next(buffer);

	cpu_prepare_ring(record);
	*record = (struct record){ buffer->site, sizeof *record, 0, ticks, { position }, word };
	return record;
}

static inline struct record_detail *detail_of(const struct draft *draft)
{
	return (struct record_detail *)(draft->record + 1);
}

static IN_LINE struct draft draft_begin(struct thread_buffer *buffer, address_t sp, uint64_t word)
{
	const struct program_facts *facts = &tables_of(buffer)->facts;
	struct memory_reader memory = { read_memory, NULL };
	struct draft draft = { buffer, record_begin(buffer, sp, word),
			       sizeof(struct record) + sizeof(struct record_detail), false };
	struct stack_position position = { 0, sp };

	if (facts->has_goroutines)
		position = position_in_goroutine(&memory, &buffer->registers, facts->goroutine_home, sp);
	draft.record->position = position.address;
	*detail_of(&draft) = (struct record_detail){ .goroutine = position.goroutine };
	return draft;
}

static IN_LINE struct capture draft_capture(struct draft *draft, const struct recipe *recipe, int phase,
					    address_t bias, struct capture entry)
{
	const struct plan *plan = at(recipe->plans[phase]);
	struct record_capture *header = (struct record_capture *)((uint8_t *)draft->record + draft->size);

	if (!plan || draft->overflowed)
		return (struct capture){ 0 };
	header->callee = recipe->callee;
	header->size = draft_run_plan(draft, plan, bias, entry, (uint8_t *)(header + 1));
	draft->size += sizeof *header + record_padded(header->size);
	draft->overflowed |= draft->size + sizeof *header >= RECORD_MAX;
	return (struct capture){ (const uint8_t *)(header + 1), header->size };
}

static IN_LINE void draft_commit(const struct draft *draft)
{
	if (draft->size > UNTIMED_RECORD_MAX)
		detail_of(draft)->cost_ticks = cpu_ticks() - draft->record->ticks;
	draft->record->size = draft->size;
	ring_commit(draft->buffer, draft->size);
}

/* The part of an entry's capture that the exit plan reads. */
static inline struct capture kept_of(const struct recipe *recipe, struct capture entry)
{
	const struct plan *plan = at(recipe->plans[EXIT_PLAN]);
	uint32_t kept = plan ? plan->kept : 0;

	return (struct capture){ entry.bytes, entry.size < kept ? entry.size : kept };
}

static IN_LINE void draft_capture_exit(struct draft *draft, const struct pending *pending)
{
	const struct program_facts *facts = &tables_of(draft->buffer)->facts;
	const struct recipe *recipe = at(pending->recipe);

	if (recipe->wants_errno && facts->has_errno)
		read_memory(NULL, draft->buffer->registers.thread_pointer + facts->errno_offset,
			    &detail_of(draft)->error, sizeof(int32_t));
	draft_capture(draft, recipe, EXIT_PLAN, 0, (struct capture){ pending->kept, pending->kept_size });
}
