#include "base/address_map.h"

enum { FIRST_BITS = 4, SLOTS_A_VALUE = 2 /* at least */ };

static size_t capacity(const struct address_map *map)
{
	return (size_t)1 << map->bits;
}

static void allocate(struct address_map *map, unsigned bits)
{
	map->bits = bits;
	map->slots = g_new0(struct address_slot, capacity(map));
}

struct address_map *address_map_new(GDestroyNotify free_value)
{
	struct address_map *map = g_rc_box_new0(struct address_map);

	map->free_value = free_value;
	allocate(map, FIRST_BITS);
	return map;
}

struct address_map *address_map_ref(struct address_map *map)
{
	return g_rc_box_acquire(map);
}

static void clear(void *data)
{
	struct address_map *map = data;
	void *value;

	for (size_t index = 0; map->free_value && (value = address_map_next(map, &index));)
		map->free_value(value);
	g_free(map->slots);
}

void address_map_unref(struct address_map *map)
{
	g_rc_box_release_full(map, clear);
}

struct address_map *address_map_copy(const struct address_map *map, GCopyFunc copy_value, void *context)
{
	struct address_map *copy = g_rc_box_new(struct address_map);

	*copy = *map;
	copy->slots = g_memdup2(map->slots, capacity(map) * sizeof *map->slots);
	for (struct address_slot *slot = copy->slots; slot < copy->slots + capacity(copy); slot++)
		slot->value = slot->value ? copy_value(slot->value, context) : NULL;
	return copy;
}

void address_map_reserve(struct address_map *map, size_t count)
{
	size_t old_capacity = capacity(map);

	if (count * SLOTS_A_VALUE <= old_capacity)
		return;

	g_autofree struct address_slot *old = map->slots;

	allocate(map, g_bit_storage(count * SLOTS_A_VALUE - 1));
	for (const struct address_slot *slot = old; slot < old + old_capacity; slot++) {
		if (slot->value)
			*address_map_slot(map, slot->address) = *slot;
	}
}

/* The slots that follow a freed one may have had to pass it, so each is placed again. */
static void free_slot(struct address_map *map, size_t index)
{
	map->slots[index].value = NULL;
	map->count--;
	while (map->slots[index = (index + 1) % capacity(map)].value) {
		struct address_slot moved = map->slots[index];

		map->slots[index].value = NULL;
		*address_map_slot(map, moved.address) = moved;
	}
}

void address_map_set(struct address_map *map, address_t address, void *value)
{
	if (value)
		address_map_reserve(map, map->count + 1);

	struct address_slot *slot = address_map_slot(map, address);

	if (value) {
		map->count += !slot->value;
		*slot = (struct address_slot){ address, value };
	} else if (slot->value) {
		free_slot(map, slot - map->slots);
	}
}

void address_map_remove(struct address_map *map, address_t address)
{
	void *value = address_map_find(map, address);

	address_map_set(map, address, NULL);
	if (value && map->free_value)
		map->free_value(value);
}

GPtrArray *address_map_steal_all(struct address_map *map)
{
	GPtrArray *values = g_ptr_array_new_full(map->count, map->free_value);
	void *value;

	ADDRESS_MAP_FOR_EACH (value, map)
		g_ptr_array_add(values, value);
	g_free(map->slots);
	allocate(map, FIRST_BITS);
	map->count = 0;
	return values;
}

void *address_map_next(const struct address_map *map, size_t *index)
{
	while (*index < capacity(map)) {
		void *value = map->slots[(*index)++].value;

		if (value)
			return value;
	}
	return NULL;
}
