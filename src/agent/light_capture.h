/* Runs a light plan, with the result that capture_run() would have, in a fraction of its time. */
#pragma once

#include "agent/layout.h"
#include "agent_cpu.h"
#include "base/inlining.h"
#include "values/capture/capture_run.h"

struct light_run {
	struct capture_frame arguments, result;
	uint8_t *out;
	uint32_t used;
};

/* Whether memory can be mapped there at all. */
static inline bool is_user_address(address_t address)
{
	return address >= AGENT_PAGE && address < CPU_ADDRESS_LIMIT;
}

/* Each of these returns false if it has met something that only capture_run() can handle. */

/* Reads up to *count bytes, and leaves in it how many come before a NUL. */
static IN_LINE bool light_read_string(address_t address, uint8_t *bytes, uint32_t *count)
{
	const uint64_t ones = 0x0101010101010101;
	uint32_t length = 0;

	if (address % AGENT_PAGE + record_padded(*count) > AGENT_PAGE)
		return false;
	for (uint64_t word, zeros = 0; !zeros && length < *count;) {
		if (!agent_copy(&word, address + length, sizeof word))
			return false;
		__builtin_memcpy(bytes + length, &word, sizeof word);
		zeros = (word - ones) & ~word & (ones << 7);
		length += zeros ? (unsigned)__builtin_ctzll(zeros) / 8 : sizeof word;
	}
	*count = least(*count, length);
	return true;
}

static IN_LINE bool light_length(const struct light_run *run, const struct step *step, uint64_t *length)
{
	const struct operation *operation = step_operations(step);

	*length = step->kind == STEP_TARGET ? step->size : UINT64_MAX;
	return !step->operation_count ||
	       (frame_load(operation->frame == FRAME_RESULT ? &run->result : &run->arguments,
			   operation->value, operation->shape, length) &&
		(int64_t)*length >= 0);
}

/* Adds the block for the step's pointer, unless that is null. */
static IN_LINE bool light_add_block(struct light_run *run, const struct step *step,
				    const struct capture_frame *frame)
{
	struct block *block = (struct block *)(run->out + run->used);
	uint32_t limit = step->kind == STEP_TARGET ? step->size : step->limit;
	address_t address = 0;
	uint64_t length;

	frame_load_word(frame, step->offset, sizeof address, &address);
	if (!address)
		return true;
	if (!is_user_address(address) || !light_length(run, step, &length))
		return false;
	if (step->flags & STEP_TERMINATED) {
		uint32_t count = least(length, limit + 1);

		if (!light_read_string(address, (uint8_t *)(block + 1), &count))
			return false;
		length = count;
	} else if (!agent_copy(block + 1, address, least(length, limit))) {
		return false;
	}
	*block = (struct block){ .owner = frame->owner + step->offset,
				 .kind = BLOCK_TARGET,
				 .size = least(length, limit),
				 .flags = length > limit ? BLOCK_CUT : 0 };
	run->used += sizeof *block + least(length, limit);
	return true;
}

static IN_LINE bool light_follow(struct light_run *run, const struct step *step,
				 const struct capture_frame *frame)
{
	uint32_t start = run->used + sizeof(struct block);

	if (!light_add_block(run, step, frame))
		return false;

	struct capture_frame target = { .bytes = run->out + start, .size = step->size, .owner = start };

	for (const struct step *child = step_children(step); child < step_next(step) && run->used > start;
	     child = step_next(child)) {
		if (!light_add_block(run, child, &target))
			return false;
	}
	return true;
}

/*
 * out has room for the plan's capture_max, and a word more. Returns the size of the capture, or 0 if it is
 * one for capture_run().
 */
static IN_LINE uint32_t light_capture(const struct plan *plan, struct register_values *registers,
				      address_t bias, struct capture entry, uint8_t *out)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct step *step = plan_first_step(plan), *end = plan_end(plan);

	cpu_save_wide(registers, plan->register_groups);

	struct capture_frame fixed = { .bytes = out, .size = capture_registers(plan, registers, out) };
	struct light_run run = { fixed, fixed, out, fixed.size };
	const struct step *arguments_end = step;

	for (unsigned i = head->word_count; i < head->piece_count; i++) {
		const struct move *address = (const struct move *)(head + 1) + i;

		capture_store(out + address->offset, bias + (uint64_t)address->operand, address->size);
	}
	if (step == end)
		return run.used;
	if (head->at_exit) {
		if (plan_has_failed(head, registers))
			return 0;
		run.arguments = (struct capture_frame){ entry.bytes, least(entry.size, plan->kept),
							.owner = OWNER_AT_ENTRY };
	}
	if (step->kind == STEP_ARGUMENTS) {
		arguments_end = step_next(step);
		step = step_children(step);
	}
	for (; step < end; step = step_next(step)) {
		if (!light_follow(&run, step, step < arguments_end ? &run.arguments : &run.result))
			return 0;
	}
	return run.used;
}
