#include "glance.h"

#include "byte_vector.h"
#include "move.h"

enum {
	ENDBR_SIZE = 4,
	SHORT_REACH = 9 * sizeof(byte_vector), /* what a short branch spans, and a little more */
};

/* Adds the padding up to the next aligned address, if that is all there is. */
static void add_padding(struct region *region, struct code rest)
{
	struct x86_instruction instruction;
	address_t end = rest.address;

	while (end % FUNCTION_ALIGNMENT != 0 && x86_measure(code_from(rest, end), &instruction) &&
	       x86_is_padding(&instruction))
		end = x86_end(&instruction);
	if (end % PADDING_ALIGNMENT != 0 || end > region->code.address + GLANCE_SIZE)
		return;
	region->code.size = end - region->code.address;
	for (address_t at = rest.address; at < end; at++)
		region_mark(region, at, MARK_START | MARK_DEAD);
}

/* Takes as many instructions as a jump needs. */
static bool add_instructions(struct region *region, struct code rest, address_t function_end)
{
	struct x86_instruction instruction = { .flow = FLOW_NEXT };
	size_t needed = JUMP_SIZE;

	while (region->code.size < needed &&
	       (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH)) {
		if (!x86_measure(rest, &instruction) || x86_end(&instruction) > function_end)
			return false;
		region->marks[region->code.size] = MARK_START;
		if (instruction.bytes[0] == PREFIX_BYTE_LOCK)
			region->marks[region->code.size + 1] = MARK_START; /* a branch may skip the prefix */
		if (!region->code.size && x86_is_endbr(&instruction))
			needed += ENDBR_SIZE;
		region->code.size += instruction.size;
		rest = code_from(rest, x86_end(&instruction));
	}
	region->padding = rest.address;
	if (region->code.size < needed && (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_RETURN))
		add_padding(region, rest);
	return true;
}

static void mark_entry(struct region *region, address_t address)
{
	region_mark(region, address, MARK_ENTRY);
	for (address_t at = region->padding; address >= region->padding && at < code_range(region->code).end;
	     at++)
		region->marks[at - region->code.address] &= ~MARK_DEAD;
}

static void mark_short_branches(struct region *region)
{
	static const byte_vector lanes = { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 };
	const uint8_t *bytes = region->code.bytes;
	ptrdiff_t size = (ptrdiff_t)region->code.size;

	for (ptrdiff_t at = -SHORT_REACH; at < size + INT8_MAX; at += sizeof(byte_vector)) {
		byte_vector opcode = byte_vector_load(bytes + at);
		byte_vector target =
			byte_vector_load(bytes + at + 1) + lanes + (uint8_t)(at + SHORT_JUMP_SIZE);
		unsigned found = byte_vector_mask((((opcode & 0xf0) == 0x70) | ((opcode & 0xfc) == 0xe0) |
						   (opcode == OPCODE_SHORT_JUMP)) &
						  (target < (uint8_t)size));

		for (; found; found &= found - 1) {
			ptrdiff_t source = at + __builtin_ctz(found);
			address_t address =
				region->code.address + source + SHORT_JUMP_SIZE + (int8_t)bytes[source + 1];

			if (region_marks(region, address) & MARK_START)
				mark_entry(region, address);
		}
	}
}

static void mark_references(struct region *region, const struct references *references)
{
	for (uint64_t found = references_map(references, code_range(region->code)); found; found &= found - 1)
		mark_entry(region, region->code.address + __builtin_ctzll(found));
}

static bool has_syscall(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		if (bytes[i] == OPCODE_ESCAPE && bytes[i + 1] == 0x05)
			return true;
	}
	return false;
}

bool glance_take(struct glance *glance, struct survey *survey, address_t site)
{
	struct code rest = survey_code(survey, site);
	struct region *region = &glance->region;
	struct range function;

	if (rest.size < GLANCE_SIZE + SHORT_REACH ||
	    survey_code(survey, site - SHORT_REACH).size != rest.size + SHORT_REACH ||
	    !survey_may_glance(survey, site, &function))
		return false;
	*glance = (struct glance){
		.region = { { site, rest.bytes, 0 }, .marks = glance->marks, .is_sound = true }
	};
	if (!add_instructions(region, rest, function.end) ||
	    has_syscall(rest.bytes, region->code.size + JUMP_SIZE))
		return false;
	mark_short_branches(region);
	mark_references(region, survey_references(survey));
	return true;
}
