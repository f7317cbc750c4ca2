/*
 * A hash table from addresses to pointers. Making one jump takes dozens of lookups among neighbouring
 * addresses, which here are inline and share a cache line. In a GHashTable they cost more than the plan does.
 */
#pragma once

#include <glib.h>

#include "base/address.h"
#include "base/scatter.h"

enum { ADDRESS_MAP_BLOCK = 32 }; /* the addresses of one block start their search at the same slot */

struct address_slot {
	address_t address;
	void *value; /* NULL if the slot is free */
};

struct address_map {
	struct address_slot *slots;
	unsigned bits; /* of a slot's index */
	unsigned count;
	GDestroyNotify free_value; /* may be NULL */
};

struct address_map *address_map_new(GDestroyNotify free_value);
struct address_map *address_map_ref(struct address_map *map);
void address_map_unref(struct address_map *map);

/* A map with the same addresses. */
struct address_map *address_map_copy(const struct address_map *map, GCopyFunc copy_value, void *context);

/* Do this before filling a map in another's order, which would otherwise crowd its first slots. */
void address_map_reserve(struct address_map *map, size_t count);

/* The slot of address, or else the free one that it would take. */
static inline struct address_slot *address_map_slot(const struct address_map *map, address_t address)
{
	size_t index = scatter(address / ADDRESS_MAP_BLOCK, map->bits), mask = ((size_t)1 << map->bits) - 1;

	while (map->slots[index].value && map->slots[index].address != address)
		index = (index + 1) & mask;
	return &map->slots[index];
}

static inline void *address_map_find(const struct address_map *map, address_t address)
{
	return address_map_slot(map, address)->value;
}

/* A value of NULL removes the address. Any old value is not freed. */
void address_map_set(struct address_map *map, address_t address, void *value);

/* Frees the value too. */
void address_map_remove(struct address_map *map, address_t address);

/* Empties the map. Returns its values, which are freed with the array. */
GPtrArray *address_map_steal_all(struct address_map *map);

/* The first value from *index on, in no order; or NULL. Nothing may be added or removed meanwhile. */
void *address_map_next(const struct address_map *map, size_t *index);

#define ADDRESS_MAP_FOR_EACH(value, map)                                                                     \
	for (size_t value##_index = 0; ((value) = address_map_next(map, &value##_index));)
