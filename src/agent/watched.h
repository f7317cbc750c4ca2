/*
 * The set of addresses that have a probe for returns or landings, so that the agent can tell, with no help,
 * whether it will see a call end.
 *
 * It is a hash table that grows. A table with mask + 1 slots starts at that index of tables->watched, so a
 * new one is written beside the old. Each step changes one byte of the mask, which a thread thus reads whole.
 */
#pragma once

#include "agent/layout.h"

/* An entry is an address with one of these. */
#define WATCHED_RETURN 0ULL
#define WATCHED_LANDING (1ULL << 63)
#define WATCHED_EXITS (1ULL << 61) /* the address is an entry, whose function has probes at its returns */
#define WATCHED_COLD_EXITS (1ULL << 60) /* the same, with jumps that serve cold calls: see cold_call.h */
#define WATCHED_NEVER                                                                                        \
	(1ULL << 62) /* added if it cannot be probed, so that the supervisor is not asked again */

/*
 * A slot's index is the address times the square root of 5, less 2. The return addresses of one function thus
 * get slots near each other, which take one write. No stride makes all fall on the same slots.
 */
#define WATCHED_FACTOR 0xf1bbcdcbfa5ULL

enum {
	WATCHED_FREE = 0,
	WATCHED_REMOVED = 1,
	WATCHED_PROBES_MAX = 32, /* an address that finds no slot within this many is simply not remembered */
	WATCHED_FIRST_MASK = 0x1ff,
	WATCHED_LAST_MASK = (1 << WATCHED_BITS) - 1,
};

static inline uint32_t watched_next_mask(uint32_t mask)
{
	return mask == WATCHED_FIRST_MASK ? 0xfff
	       : mask == 0xfff		  ? 0x3fff
	       : mask == 0x3fff		  ? 0xffff
					  : WATCHED_LAST_MASK;
}

/* Dense calls can fill a whole stretch of slots, so later attempts go elsewhere. */
static inline uint32_t watched_index(uint32_t mask, uint64_t key, unsigned attempt)
{
	return (attempt ? scatter(key + attempt, WATCHED_BITS)
			: key * WATCHED_FACTOR >> (64 - WATCHED_BITS)) &
	       mask;
}

/* The entry for key, which may have WATCHED_NEVER; or 0. */
static inline uint64_t watched_find(const uint64_t *slots, uint32_t mask, uint64_t key)
{
	for (unsigned attempt = 0; attempt < WATCHED_PROBES_MAX; attempt++) {
		uint64_t entry = __atomic_load_n(&slots[watched_index(mask, key, attempt)], __ATOMIC_ACQUIRE);

		if ((entry & ~WATCHED_NEVER) == key || entry == WATCHED_FREE)
			return entry;
	}
	return 0;
}

/* The slot that holds key, or NULL. */
static inline uint64_t *watched_slot(uint64_t *slots, uint32_t mask, uint64_t key)
{
	for (unsigned attempt = 0; attempt < WATCHED_PROBES_MAX; attempt++) {
		uint64_t *slot = &slots[watched_index(mask, key, attempt)];

		if ((*slot & ~WATCHED_NEVER) == key)
			return slot;
	}
	return NULL;
}

/* Returns the slot that it has taken. NULL if it was there already, or has found none. */
static inline uint64_t *watched_add(uint64_t *slots, uint32_t mask, uint64_t entry)
{
	uint64_t key = entry & ~WATCHED_NEVER;

	if (watched_find(slots, mask, key))
		return NULL;
	for (unsigned attempt = 0; attempt < WATCHED_PROBES_MAX; attempt++) {
		uint64_t *slot = &slots[watched_index(mask, key, attempt)];

		if (*slot <= WATCHED_REMOVED) {
			*slot = entry;
			return slot;
		}
	}
	return NULL;
}

/* Frees a slot if its address is in range. Returns whether it is. */
static inline bool watched_remove(uint64_t *slot, struct range range)
{
	if (*slot <= WATCHED_REMOVED || !range_contains(range, *slot & ~(WATCHED_LANDING | WATCHED_EXITS |
									 WATCHED_COLD_EXITS | WATCHED_NEVER)))
		return false;
	*slot = WATCHED_REMOVED;
	return true;
}
