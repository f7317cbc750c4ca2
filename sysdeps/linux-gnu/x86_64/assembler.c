/*
 * Writes a planned patch: the stub with each window's hooks and instructions, and the jumps that lead to it.
 */
#include <string.h>

#include "move.h"
#include "patcher.h"
#include "window.h"

enum { WORD_SIZE = 8, SLOT_TRANSFER_SIZE = 6 };

/* A moved branch, whose offset ends at end in the stub. */
struct moved_branch {
	size_t end;
	address_t target;
};

struct builder {
	const struct patch_request *request;
	const struct patch_plan *plan;
	const struct stub_hooks *hooks;
	struct patch_code *code;
	struct assembly stub;
	GArray *branches;
};

static struct x86_instruction instruction_at(const struct builder *builder, address_t address)
{
	struct code code = survey_code(builder->request->survey, address - builder->request->bias);
	struct x86_instruction instruction;

	code.address = address;
	x86_measure(code, &instruction);
	return instruction;
}

static void add_point(struct builder *builder, size_t entry, size_t offset, size_t pushed, address_t original)
{
	struct stub_safepoint point = {
		.entry = entry, .offset = offset, .pushed = pushed, .original = original
	};

	g_array_append_val(builder->code->points, point);
}

/* A moved call pushes and pops by turns, and then jumps. Each of those can fault. */
static void add_call_points(struct builder *builder, size_t offset, address_t original)
{
	const GByteArray *bytes = builder->stub.bytes;
	struct x86_instruction step;

	for (size_t pushed = WORD_SIZE;
	     x86_measure((struct code){ 0, bytes->data + offset, bytes->len - offset }, &step) &&
	     step.flow != FLOW_JUMP;
	     pushed = WORD_SIZE - pushed) {
		offset += step.size;
		add_point(builder, offset, offset, pushed, original);
	}
}

/* Returns whether a hook stands in for the instruction. */
static bool add_hooks(struct builder *builder, const struct x86_instruction *instruction)
{
	const struct stub_hooks *hooks = builder->hooks;

	if (hooks->emit(hooks->context, instruction->address, builder->stub.bytes, builder->stub.base))
		return true;
	return x86_is_slot_transfer(instruction) && instruction->size > SLOT_TRANSFER_SIZE &&
	       hooks->emit(hooks->context, x86_end(instruction) - SLOT_TRANSFER_SIZE, builder->stub.bytes,
			   builder->stub.base);
}

/* Returns whether control can run off the end. */
static bool add_instruction(struct builder *builder, const struct x86_instruction *instruction)
{
	size_t entry = builder->stub.bytes->len;

	if (add_hooks(builder, instruction)) {
		add_point(builder, entry, entry, 0, instruction->address);
		return true;
	}

	size_t offset = builder->stub.bytes->len;
	bool goes_on = assembly_move(&builder->stub, instruction);
	struct moved_branch branch = { builder->stub.bytes->len, instruction->target };

	add_point(builder, entry, offset, 0, instruction->address);
	if (instruction->flow == FLOW_CALL)
		add_call_points(builder, offset, instruction->address);
	else if (instruction->is_relative)
		g_array_append_val(builder->branches, branch);
	return goes_on;
}

static void add_instructions(struct builder *builder, struct range moved)
{
	struct x86_instruction instruction;
	bool goes_on = false;

	for (address_t at = moved.start; at < moved.end; at = x86_end(&instruction)) {
		instruction = instruction_at(builder, at);
		goes_on = add_instruction(builder, &instruction);
	}
	if (goes_on) {
		add_point(builder, builder->stub.bytes->len, builder->stub.bytes->len, 0, moved.end);
		assembly_jump(&builder->stub, moved.end);
	}
}

/*
 * The CPU predicts a return from the call that it saw. After a moved call, which is a push and a jump, that
 * return and those of all the callers would be mispredicted. So a window that is sure to reach a call at its
 * end becomes one long call of the stub, which has the same return address.
 */
static bool is_entered_by_call(const struct builder *builder, size_t index)
{
	const struct patch_plan *plan = builder->plan;
	struct range window = plan->windows[index].claim;
	struct x86_instruction instruction = instruction_at(builder, window.start);

	for (size_t i = 0; i < plan->window_count; i++)
		if (plan->windows[i].layout.relay &&
		    (i == index || range_contains(window, plan->windows[i].layout.relay)))
			return false;
	while (x86_end(&instruction) < window.end && x86_is_call_setup(&instruction))
		instruction = instruction_at(builder, x86_end(&instruction));
	return instruction.flow == FLOW_CALL && window.end - window.start <= INSTRUCTION_MAX;
}

/* The new byte for an address in one of the windows. */
static uint8_t *window_byte(const struct builder *builder, address_t address)
{
	size_t i = 0;

	while (!range_contains(builder->plan->windows[i].claim, address))
		i++;
	return &builder->code->windows[i][address - builder->plan->windows[i].claim.start];
}

/* Writes a jump or call at address to what is next added to the stub. */
static void write_transfer(struct builder *builder, address_t address, uint8_t opcode)
{
	int64_t distance = (int64_t)(builder->stub.base + builder->stub.bytes->len - (address + JUMP_SIZE));
	int32_t offset = (int32_t)distance;
	uint8_t *bytes = window_byte(builder, address);

	builder->stub.out_of_reach |= offset != distance;
	bytes[0] = opcode;
	memcpy(bytes + 1, &offset, sizeof(offset));
}

static void write_way_in(struct builder *builder, size_t index)
{
	const struct window_layout *layout = &builder->plan->windows[index].layout;
	uint8_t *bytes = window_byte(builder, layout->room.start);

	if (is_entered_by_call(builder, index)) {
		size_t prefixes = layout->room.end - layout->room.start - JUMP_SIZE;

		/* cs means nothing. A last REX.W overrides an operand-size prefix just before the window. */
		for (size_t i = 0; i < prefixes; i++)
			bytes[i] = i + 1 < prefixes ? 0x2e : 0x48;
		write_transfer(builder, layout->room.end - JUMP_SIZE, OPCODE_CALL);
		ASSEMBLY_APPEND(&builder->stub, 0x48, 0x8d, 0x64, 0x24, WORD_SIZE); /* lea 8(%rsp), %rsp */
	} else if (layout->relay) {
		bytes[0] = OPCODE_SHORT_JUMP;
		bytes[1] = layout->relay - (layout->room.start + SHORT_JUMP_SIZE);
		write_transfer(builder, layout->relay, OPCODE_JUMP);
	} else {
		write_transfer(builder, layout->room.start, OPCODE_JUMP);
	}
}

/* Room that stays unused holds traps, so that a way in that the survey missed cannot go unnoticed. */
static void clear_window(struct builder *builder, size_t index)
{
	struct range window = builder->plan->windows[index].claim,
		     room = builder->plan->windows[index].layout.room;
	struct code original = survey_code(builder->request->survey, window.start - builder->request->bias);

	memcpy(builder->code->windows[index], original.bytes, window.end - window.start);
	memset(window_byte(builder, room.start), OPCODE_INT3, room.end - room.start);
}

static void redirect(struct builder *builder, struct moved_branch branch)
{
	const GArray *points = builder->code->points;
	bool is_inside = false;

	for (size_t i = 0; i < builder->plan->window_count; i++)
		is_inside |= branch.target > builder->plan->windows[i].claim.start &&
			     branch.target < builder->plan->windows[i].claim.end;
	for (size_t i = 0; is_inside && i < points->len; i++) {
		const struct stub_safepoint *point = &g_array_index(points, struct stub_safepoint, i);

		if (point->original == branch.target) {
			assembly_retarget(&builder->stub, branch.end, builder->stub.base + point->entry);
			return;
		}
	}
}

bool x86_assemble_patch(const struct patch_request *request, const struct patch_plan *plan, address_t base,
			const struct stub_hooks *hooks, struct patch_code *code)
{
	g_autoptr(GArray) branches = g_array_new(false, false, sizeof(struct moved_branch));
	struct builder builder = {
		request, plan, hooks, code, { .bytes = code->stub, .base = base }, branches
	};

	for (size_t i = 0; i < plan->window_count; i++)
		clear_window(&builder, i);
	for (size_t i = 0; i < plan->window_count; i++) {
		struct range moved = { plan->windows[i].claim.start, plan->windows[i].layout.moved_end };

		if (moved.start == moved.end)
			continue;
		write_way_in(&builder, i);
		add_instructions(&builder, moved);
	}
	for (size_t i = 0; i < branches->len; i++)
		redirect(&builder, g_array_index(branches, struct moved_branch, i));
	return !builder.stub.out_of_reach;
}
