/* The rules by which the agent walks a stack, by address. The supervisor writes them. See backtrace.h. */
#pragma once

#include "agent/layout.h"

enum { UNWIND_WAYS = 8 };

static inline uint32_t unwind_cache_index(address_t address, unsigned way)
{
	return (scatter(address, UNWIND_CACHE_BITS) + way) % (1 << UNWIND_CACHE_BITS);
}

static inline uint64_t unwind_cache_key(const struct unwind_cache *cache, address_t address)
{
	return address ^ __atomic_load_n(&cache->generation, __ATOMIC_RELAXED) * GOLDEN_RATIO;
}

static inline bool unwind_cache_find(const struct unwind_cache *cache, address_t address,
				     struct unwind_rule *rule)
{
	uint64_t key = unwind_cache_key(cache, address);

	for (unsigned way = 0; way < UNWIND_WAYS; way++) {
		const struct unwind_entry *entry = &cache->entries[unwind_cache_index(address, way)];

		if (__atomic_load_n(&entry->key, __ATOMIC_ACQUIRE) != key)
			continue;
		*rule = entry->rule;
		/* The supervisor may have given the entry to another address meanwhile. */
		__atomic_thread_fence(__ATOMIC_ACQUIRE);
		return __atomic_load_n(&entry->key, __ATOMIC_RELAXED) == key;
	}
	return false;
}

/* Only the supervisor adds rules. Where every way is taken, it evicts each in turn. */
static inline void unwind_cache_add(struct unwind_cache *cache, address_t address,
				    const struct unwind_rule *rule)
{
	uint64_t key = unwind_cache_key(cache, address);
	struct unwind_entry *entry =
		&cache->entries[unwind_cache_index(address, cache->turn++ % UNWIND_WAYS)];

	for (unsigned way = UNWIND_WAYS; way--;) {
		struct unwind_entry *other = &cache->entries[unwind_cache_index(address, way)];

		if (other->key == key)
			return;
		if (!other->key)
			entry = other;
	}
	__atomic_store_n(&entry->key, 0, __ATOMIC_RELAXED);
	__atomic_thread_fence(__ATOMIC_RELEASE);
	entry->rule = *rule;
	__atomic_store_n(&entry->key, key, __ATOMIC_RELEASE);
}

/* Forgets every rule, as is needed when a module is unloaded. */
static inline void unwind_cache_clear(struct unwind_cache *cache)
{
	__atomic_fetch_add(&cache->generation, 1, __ATOMIC_RELEASE);
}
