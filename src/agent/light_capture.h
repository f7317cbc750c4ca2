/* Runs a light plan, with the result that capture_run() would have, in a fraction of its time. */
#pragma once

#include "agent/layout.h"
#include "agent_cpu.h"
#include "values/capture/capture_run.h"

/* Whether memory can be mapped there at all. */
static inline bool is_user_address(address_t address)
{
	return address >= AGENT_PAGE && address < CPU_ADDRESS_LIMIT;
}

/* Returns the size of the block that the step makes, or 0 if the string is one for capture_run(). */
static inline uint32_t capture_string(const struct step *step, address_t address, struct block *block)
{
	const uint64_t ones = 0x0101010101010101;
	uint8_t *bytes = (uint8_t *)(block + 1);
	uint32_t wanted = step->limit + 1, length = 0;

	if (!is_user_address(address) || address % AGENT_PAGE + record_padded(wanted) > AGENT_PAGE)
		return 0;
	for (uint64_t word, zeros = 0; !zeros && length < wanted;) {
		if (!agent_copy(&word, address + length, sizeof word))
			return 0;
		__builtin_memcpy(bytes + length, &word, sizeof word);
		zeros = (word - ones) & ~word & (ones << 7);
		length += zeros ? (unsigned)__builtin_ctzll(zeros) / 8 : sizeof word;
	}
	*block = (struct block){ .owner = step->offset,
				 .kind = BLOCK_TARGET,
				 .size = length < wanted ? length : step->limit,
				 .flags = length < wanted ? 0 : BLOCK_CUT };
	return sizeof *block + block->size;
}

/* The same for flat data. */
static inline uint32_t capture_flat(const struct step *step, address_t address, struct block *block)
{
	if (!is_user_address(address) || !agent_copy(block + 1, address, step->size))
		return 0;
	*block = (struct block){ .owner = step->offset, .kind = BLOCK_TARGET, .size = step->size };
	return sizeof *block + step->size;
}

/* out has room for the plan's capture_max. Returns the size of the capture, or 0 if it is one for
 * capture_run(). */
static inline uint32_t light_capture(const struct plan *plan, struct register_values *registers, uint8_t *out)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct step *step = (const struct step *)((const struct move *)(head + 1) + head->piece_count);

	cpu_save_wide(registers, plan->register_groups);

	uint32_t size = capture_registers(plan, registers, out);

	for (address_t address; (const uint8_t *)step < (const uint8_t *)plan + plan->size; step++) {
		__builtin_memcpy(&address, out + step->offset, sizeof address);
		if (!address)
			continue;

		struct block *block = (struct block *)(out + size);
		uint32_t added = step->kind == STEP_TARGET ? capture_flat(step, address, block)
							   : capture_string(step, address, block);

		if (!added)
			return 0;
		size += added;
	}
	return size;
}
