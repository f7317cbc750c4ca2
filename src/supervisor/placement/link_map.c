#include "supervisor/placement/link_map.h"

#include <elf.h>

/* The fields of struct r_debug and struct link_map each take a word. */
enum { DEBUG_FIRST_MAP = 1, MAP_DYNAMIC = 2, MAP_NEXT = 3 };

enum { MAPS_MAX = 4096 };

static address_t read_field(struct thread *thread, address_t structure, unsigned index)
{
	size_t word_size = thread_arch(thread)->abi->model.word_size;
	address_t word = 0;

	return structure && thread_read(thread, structure + index * word_size, &word, word_size) ? word : 0;
}

const struct mapping *link_map_loader(const struct thread *thread)
{
	const struct space *space = thread_space(thread);
	address_t base = thread_auxv(thread)->values[AT_BASE];

	for (unsigned i = 0; base && i < space->mappings->len; i++) {
		if (space_mapping(space, i)->bias == base)
			return space_mapping(space, i);
	}
	return NULL;
}

/* The loader's struct r_debug, or 0. */
static address_t find_debug(const struct thread *thread)
{
	const struct mapping *loader = link_map_loader(thread);
	address_t debug;

	return loader && module_exported_variable(loader->image->module, "_r_debug", &debug)
		       ? loader->bias + debug
		       : 0;
}

GArray *link_map_order(struct thread *thread)
{
	GArray *order = g_array_new(false, false, sizeof(address_t));

	for (address_t map = read_field(thread, find_debug(thread), DEBUG_FIRST_MAP);
	     map && order->len < MAPS_MAX; map = read_field(thread, map, MAP_NEXT))
		g_array_append_vals(order, &(address_t){ read_field(thread, map, MAP_DYNAMIC) }, 1);
	return order;
}
