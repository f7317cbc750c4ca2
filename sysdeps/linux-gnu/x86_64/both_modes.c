#include "both_modes.h"

#include <stdlib.h>
#include <string.h>

#include "move.h"

enum { CALL_DISTANCE_MAX = 1 << 29 };

address_t x86_fixed_operand(const struct x86_instruction *instruction)
{
	bool is_absolute = instruction->mode == X86_MODE_32 && instruction->base == X86_NONE &&
			   instruction->index == X86_NONE;

	if (instruction->prefixes & (PREFIX_FS | PREFIX_GS))
		return 0;
	return is_absolute ? (uint32_t)instruction->displacement : x86_slot(instruction);
}

static bool loads_sp(const struct x86_instruction *instruction)
{
	enum { EXCHANGE = 0x87, STORE = 0x89, LOAD = 0x8b, POP_RSP = 0x5c };

	if (instruction->map != MAP_PRIMARY)
		return false;
	switch (instruction->opcode) {
	case EXCHANGE:
		return instruction->reg == X86_RSP || instruction->rm == X86_RSP;
	case STORE:
		return instruction->rm == X86_RSP && instruction->reg != X86_RBP;
	case LOAD:
		return instruction->reg == X86_RSP && instruction->rm != X86_RBP;
	default:
		return instruction->opcode == POP_RSP && !(instruction->rex & REX_B);
	}
}

static struct instruction summarize(const struct x86_instruction *instruction)
{
	/* A linker needs all 32 bits for an offset from the GOT, however small. */
	bool is_based = instruction->mode == X86_MODE_32 && instruction->base != X86_NONE &&
			instruction->index == X86_NONE &&
			instruction->bytes[instruction->modrm_offset] >> 6 == 2;
	bool is_string =
		instruction->map == MAP_PRIMARY && instruction->opcode >= 0xa4 && instruction->opcode <= 0xaf;

	return (struct instruction){
		.address = instruction->address,
		.target = instruction->target,
		.slot = is_based ? slot_based(instruction->displacement) : x86_fixed_operand(instruction),
		.flow = instruction->flow,
		.size = instruction->size,
		.repeats = is_string && (instruction->prefixes & (PREFIX_REP | PREFIX_REPNE)),
		.sees_step = x86_is(instruction, MAP_PRIMARY, 0x9c), /* pushf */
		.loads_sp = loads_sp(instruction),
	};
}

bool x86_isa_decode(enum x86_mode mode, struct code code, struct instruction *instruction)
{
	struct x86_instruction decoded;

	if (!x86_decode_in(mode, code, &decoded))
		return false;
	*instruction = summarize(&decoded);
	return true;
}

size_t x86_isa_landing_size(enum x86_mode mode, struct code code)
{
	struct x86_instruction first;

	return x86_measure_in(mode, code, &first) && x86_is_endbr(&first) ? first.size : 0;
}

address_t x86_isa_stub_slot(enum x86_mode mode, struct code code)
{
	struct instruction first;

	return x86_isa_decode(mode, code, &first) && first.flow == FLOW_JUMP ? first.slot : 0;
}

size_t x86_isa_move(enum x86_mode mode, struct code code, address_t to, uint8_t out[MOVED_MAX])
{
	g_autoptr(GByteArray) bytes = g_byte_array_sized_new(MOVED_MAX);
	struct assembly assembly = { .bytes = bytes, .base = to };
	struct x86_instruction instruction;

	if (!x86_decode_in(mode, code, &instruction) || !x86_can_move(&instruction))
		return 0;
	if (assembly_move(&assembly, &instruction))
		assembly_jump(&assembly, x86_end(&instruction));
	if (assembly.out_of_reach && mode == X86_MODE_64) /* in 32 bits an offset wraps around */
		return 0;
	memcpy(out, bytes->data, bytes->len);
	return bytes->len;
}

/*
 * Code cannot be read backwards with certainty, so the likeliest reading wins, and any prefix is left out.
 * A 32-bit offset can end like a call through memory, but like one through a register only if it is absurd.
 */
bool x86_isa_decode_call_before(enum x86_mode mode, struct code code, struct instruction *call)
{
	static const uint8_t sizes[] = { 2, 5, 6, 3, 4, 7 };

	for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
		struct code tail = code_from(code, code.address + code.size - sizes[i]);
		struct x86_instruction decoded;

		if (x86_measure_in(mode, tail, &decoded) && decoded.flow == FLOW_CALL &&
		    decoded.size == sizes[i] && !decoded.prefixes && !decoded.rex && x86_can_move(&decoded) &&
		    llabs(decoded.immediate) < CALL_DISTANCE_MAX) {
			bool has_rex_b =
				mode == X86_MODE_64 && tail.address > code.address && tail.bytes[-1] == 0x41;

			*call = summarize(&decoded);
			if (decoded.size == 2 && decoded.rm != X86_NONE)
				call->via = 1 + decoded.rm + (has_rex_b ? 8 : 0);
			return true;
		}
	}
	return false;
}

unsigned x86_isa_function_exits(enum x86_mode mode, struct code function)
{
	struct x86_instruction instruction;
	address_t body = function.address;
	unsigned exits = 0;

	if (x86_measure_in(mode, function, &instruction) && x86_is_endbr(&instruction))
		body = x86_end(&instruction);
	for (struct code rest = function; rest.size; rest = code_from(rest, x86_end(&instruction))) {
		if (!x86_measure_in(mode, rest, &instruction))
			return exits | JUMPS_OUT;
		if (instruction.size == rest.size &&
		    (instruction.flow == FLOW_NEXT || instruction.flow == FLOW_BRANCH))
			exits |= JUMPS_OUT;
		if (instruction.flow != FLOW_JUMP && instruction.flow != FLOW_BRANCH)
			continue;
		if (!instruction.is_relative)
			exits |= JUMPS_INDIRECTLY;
		else if (!range_contains(code_range(function), instruction.target))
			exits |= JUMPS_OUT;
		else if (instruction.target <= body)
			exits |= JUMPS_TO_ENTRY;
	}
	return exits;
}
