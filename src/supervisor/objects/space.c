#include "supervisor/objects/space.h"
#include "supervisor/selection/vdso.h"

#include <string.h>

struct mapping *space_mapping_at(const struct space *space, address_t address)
{
	unsigned low = 0, high = space->mappings->len;

	while (low < high) {
		unsigned middle = (low + high) / 2;
		struct mapping *mapping = space_mapping(space, middle);

		if (address < mapping->range.start)
			high = middle;
		else if (address >= mapping->range.end)
			low = middle + 1;
		else
			return mapping;
	}
	return NULL;
}

bool space_is_withheld(const struct space *space, struct range range)
{
	for (unsigned i = 0; i < space->withheld->len; i++) {
		if (range_overlaps(space_withheld(space, i)->range, range))
			return true;
	}
	return space->is_all_withheld;
}

bool space_has_foreign_code(const struct space *space, const GArray *areas)
{
	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		if (proc_mapping_is_user_code(area) && !space_has_code_in(space, area->range) &&
		    !space_owns(space, area->range.start))
			return true;
	}
	return false;
}

bool space_owns(const struct space *space, address_t address)
{
	for (unsigned i = 0; i < space->own_memory->len; i++) {
		if (range_contains(g_array_index(space->own_memory, struct own_area, i).range, address))
			return true;
	}
	return false;
}

static void read_file(const struct mapping *mapping, address_t address, uint8_t *buffer, size_t size)
{
	size_t count;
	const struct code *segments = module_segments(mapping->image->module, &count);

	for (const struct code *segment = segments; segment < segments + count; segment++) {
		address_t start = mapping->bias + segment->address;
		struct range part = range_overlap((struct range){ start, start + segment->size },
						  (struct range){ address, address + size });

		if (part.end)
			memcpy(buffer + (part.start - address), segment->bytes + (part.start - start),
			       part.end - part.start);
	}
}

void space_read_file(const struct space *space, address_t address, uint8_t *buffer, size_t size)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (range_overlaps(space_mapping(space, i)->range, (struct range){ address, address + size }))
			read_file(space_mapping(space, i), address, buffer, size);
	}
}

const uint8_t *space_file_page(const struct space *space, address_t address)
{
	const struct mapping *mapping =
		space_mapping_at(space, address) ?: space_mapping_at(space, address + MEMORY_PAGE - 1);
	size_t count = 0;
	const struct code *segments = mapping ? module_segments(mapping->image->module, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		size_t offset = address - mapping->bias - segments[i].address;

		if (offset < segments[i].size && segments[i].size - offset >= MEMORY_PAGE)
			return segments[i].bytes + offset;
	}
	return NULL;
}

/* A copy may hold probes and hooks, so half of the bytes will do. Zeros prove nothing. */
static bool resembles_file(const struct space *space, const struct mapping *mapping, struct range range)
{
	enum { SAMPLES = 4, SAMPLE_SIZE = 1024 };
	size_t size = MIN(SAMPLE_SIZE, range.end - range.start), compared = 0, alike = 0;

	for (unsigned i = 0; i < SAMPLES; i++) {
		address_t address = range.start + (range.end - range.start - size) / (SAMPLES - 1) * i;
		uint8_t file[SAMPLE_SIZE] = { 0 }, now[SAMPLE_SIZE] = { 0 };

		read_file(mapping, address, file, size);
		memory_peek(&space->memory, address, now, size);
		for (size_t at = 0; at < size; at++) {
			compared += file[at] != 0;
			alike += file[at] && now[at] == file[at];
		}
	}
	return alike * 2 > compared;
}

bool space_area_holds(const struct space *space, const struct mapping *mapping,
		      const struct proc_mapping *area)
{
	struct range range = range_overlap(area->range, mapping->range);
	address_t bias;

	if (!range.end)
		return false;
	if (area->device == mapping->device && area->inode == mapping->inode)
		return module_bias(mapping->image->module, area->range, area->offset, &bias) &&
		       bias == mapping->bias;
	return resembles_file(space, mapping, range);
}

bool space_is_code(const struct space *space, address_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address);

	return mapping && module_is_instruction(mapping->image->module, address - mapping->bias);
}

bool space_is_loader(const struct space *space, address_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address);

	return mapping && module_lookup(mapping->image->module, "_dl_debug_state");
}

bool space_has_code_in(const struct space *space, struct range range)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (range_overlaps(space_mapping(space, i)->range, range))
			return true;
	}
	return false;
}

const struct mapping *space_provider(const struct space *space, const char *name)
{
	const struct mapping *first = NULL;

	for (unsigned i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping(space, i);

		if (first && !mapping->is_main && (first->is_main || first->serial < mapping->serial))
			continue;
		const struct symbol *symbol = module_lookup(mapping->image->module, name);

		if (symbol && (symbol->flags & SYMBOL_EXPORTED) && !vdso_is(mapping->image->module))
			first = mapping;
	}
	return first;
}

address_t space_read_slot(const struct space *space, const struct mapping *mapping,
			  const struct import *import)
{
	address_t value = 0;

	memory_peek(&space->memory, mapping->bias + import->slot, &value, space->arch->abi->model.word_size);
	return value;
}

bool space_call_before(const struct space *space, const struct mapping *caller, address_t return_address,
		       struct instruction *call)
{
	struct range before = { MAX(return_address - INSTRUCTION_MAX, caller->range.start) - caller->bias,
				return_address - caller->bias };

	return space->arch->isa->decode_call_before(image_code(caller->image, before), call);
}

static size_t read_original(void *context, address_t address, void *buffer, size_t size)
{
	return text_read(&((struct space *)context)->text, address, buffer, size);
}

struct memory_reader space_original_memory(struct space *space)
{
	return (struct memory_reader){ read_original, space };
}

struct code space_instruction(const struct space *space, address_t address, uint8_t *buffer, size_t size)
{
	return (struct code){ address, buffer, text_read(&space->text, address, buffer, size) };
}
