#include "supervisor/space.h"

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

		if (symbol && (symbol->flags & SYMBOL_EXPORTED))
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
