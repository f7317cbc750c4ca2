/*
 * What open calls need at their returns: the exit plan, and the arguments that it reads, whose registers are
 * long gone by then. The program's stack is not ours to write on, so they are kept in a table by stack
 * position, which also serves a coroutine that returns in another thread. Only the thread that is at a
 * position touches its entries.
 *
 * A call that cannot have an entry spills: it counts itself in its bucket, and gets a ticket. While a bucket
 * has spilled calls, the returns that hash to it go to the supervisor, which knows every open call.
 */
#pragma once

#include "agent/layout.h"

static inline uint64_t pending_key(struct stack_position position)
{
	return position.address + position.goroutine * 0x10001;
}

static inline unsigned pending_index(uint64_t key)
{
	return scatter(key, BUCKET_BITS);
}

static inline struct exit_mark pending_exit_mark(address_t return_address)
{
	uint32_t index = scatter(return_address, EXIT_MARK_BITS);

	return (struct exit_mark){ index / 8, 1 << index % 8 };
}

static inline bool pending_is_marked(const struct control *control, struct exit_mark mark)
{
	return control->exit_marks[mark.byte] & mark.bit;
}

/* Only the returns to a marked address look for entries. */
static inline void pending_mark(struct control *control, address_t return_address)
{
	struct exit_mark mark = pending_exit_mark(return_address);

	if (!pending_is_marked(control, mark))
		__atomic_fetch_or(&control->exit_marks[mark.byte], mark.bit, __ATOMIC_RELAXED);
}

static inline uint32_t pending_spill(struct control *control, uint64_t key)
{
	__atomic_fetch_add(&control->buckets[pending_index(key)].spilled, 1, __ATOMIC_RELAXED);
	return pending_index(key) + 1;
}

static inline void pending_return_ticket(struct control *control, uint32_t ticket)
{
	__atomic_fetch_sub(&control->buckets[(ticket - 1) % (1 << BUCKET_BITS)].spilled, 1, __ATOMIC_RELAXED);
}

static inline void pending_fill(struct pending *entry, address_t return_address, address_t recipe,
				struct capture kept)
{
	entry->return_address = return_address;
	entry->recipe = recipe;
	entry->kept_size = kept.size;
	__builtin_memcpy(entry->kept, kept.bytes, kept.size);
}

static inline bool pending_keeps(const struct pending *entry, struct capture kept)
{
	for (uint32_t i = 0; i < kept.size; i++) {
		if (entry->kept[i] != kept.bytes[i])
			return false;
	}
	return true;
}

/*
 * Returns a ticket, or 0. The position may have entries already: of calls that were unwound, or of calls that
 * have made this one their tail call. A return gives one capture for each recipe, so two calls with one
 * recipe must keep the same bytes.
 */
static inline uint32_t pending_add(struct control *control, uint64_t key, address_t return_address,
				   address_t recipe, struct capture kept)
{
	uint64_t *keys = control->buckets[pending_index(key)].keys;
	struct pending *entries = control->pending[pending_index(key)];

	for (unsigned way = 0; way < BUCKET_WAYS; way++) {
		if (keys[way] != key)
			continue;
		if (entries[way].return_address != return_address)
			__atomic_store_n(&keys[way], 0, __ATOMIC_RELEASE);
		else if (entries[way].recipe == recipe)
			return pending_keeps(&entries[way], kept) ? 0 : pending_spill(control, key);
	}
	for (unsigned way = 0; way < BUCKET_WAYS; way++) {
		uint64_t free = 0;

		if (!keys[way] && __atomic_compare_exchange_n(&keys[way], &free, key, false, __ATOMIC_ACQUIRE,
							      __ATOMIC_RELAXED)) {
			pending_fill(&entries[way], return_address, recipe, kept);
			return 0;
		}
	}
	return pending_spill(control, key);
}

static inline void pending_remove(struct control *control, uint64_t key)
{
	uint64_t *keys = control->buckets[pending_index(key)].keys;

	for (unsigned way = 0; way < BUCKET_WAYS; way++) {
		if (keys[way] == key)
			__atomic_store_n(&keys[way], 0, __ATOMIC_RELEASE);
	}
}
