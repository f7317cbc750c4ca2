#include "base/address_map.h"

#include "unit.h"

enum { BASE = 0x400000, SPAN = 3000, STEPS = 200000 };

static void *same(const void *value, void *unused)
{
	return (void *)value;
}

static void assert_holds(const struct address_map *map, void *const values[SPAN])
{
	size_t expected = 0, visited = 0;
	void *value;

	for (size_t i = 0; i < SPAN; i++) {
		if (address_map_find(map, BASE + i) != values[i])
			ck_abort_msg("address %zu has the wrong value", i);
		expected += values[i] != NULL;
	}
	ADDRESS_MAP_FOR_EACH (value, map)
		visited++;
	ck_assert_uint_eq(map->count, expected);
	ck_assert_uint_eq(visited, expected);
}

/* Neighbours share a first slot, so dense addresses make long runs, in which a removal must hide nothing. */
START_TEST(agrees_with_an_array)
{
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	struct address_map *map = address_map_new(NULL);
	void *values[SPAN] = { 0 };

	for (unsigned step = 1; step <= STEPS; step++) {
		unsigned index = g_rand_int_range(random, 0, SPAN);

		values[index] = g_rand_boolean(random) ? GUINT_TO_POINTER(step) : NULL;
		address_map_set(map, BASE + index, values[index]);
		if (step % 10000 == 0)
			assert_holds(map, values);
	}

	struct address_map *copy = address_map_copy(map, same, NULL);

	address_map_unref(map);
	assert_holds(copy, values);
	address_map_unref(copy);
}

static void count_free(void *count)
{
	++*(unsigned *)count;
}

START_TEST(frees_each_value_once)
{
	struct address_map *map = address_map_new(count_free);
	unsigned removed = 0, stolen = 0, left = 0;

	address_map_set(map, 0, &removed);
	address_map_set(map, 1, &stolen);
	address_map_remove(map, 0);
	address_map_remove(map, 0);

	GPtrArray *values = address_map_steal_all(map);

	ck_assert_uint_eq(stolen, 0);
	g_ptr_array_unref(values);
	address_map_set(map, 1, &left);
	address_map_unref(address_map_ref(map));
	ck_assert_uint_eq(left, 0);
	address_map_unref(map);
	ck_assert(removed == 1 && stolen == 1 && left == 1);
}

UNIT_SUITE("address_map", agrees_with_an_array, frees_each_value_once)
