#include "computed.h"

#include <string.h>

#include "byte_vector.h"

enum { RUN_INSTRUCTIONS_MAX = 64 };

address_t x86_address_taken(const struct x86_instruction *instruction, const struct references *references)
{
	if (instruction->map != MAP_PRIMARY || instruction->is_relative)
		return 0;
	switch (instruction->opcode) {
	case 0x8d:
		return x86_slot(instruction);
	case 0x68:
	case 0xb8 ... 0xbf:
	case 0xc7:
		return references_are_absolute(references) ? (uint32_t)instruction->immediate : 0;
	default:
		return 0;
	}
}

static const struct content other = { .kind = HOLDS_OTHER };

static struct content adjust(struct jump_watch *watch, struct content content)
{
	if (content.kind == HOLDS_CODE)
		g_array_append_val(watch->bases, content.code);
	return (struct content){ .kind = HOLDS_ARITHMETIC };
}

static struct content sum(struct jump_watch *watch, struct content a, struct content b)
{
	if (a.kind != HOLDS_TABLE_ENTRY && b.kind != HOLDS_TABLE_ENTRY) {
		adjust(watch, a);
		return adjust(watch, b);
	}
	watch->offsets_label |= a.kind == HOLDS_CODE || b.kind == HOLDS_CODE;
	return (struct content){ .kind = HOLDS_TABLE_TARGET };
}

static void step_arithmetic(struct jump_watch *watch, const struct x86_instruction *instruction)
{
	struct content *all = watch->registers, *reg = &all[instruction->reg], *rm = &all[instruction->rm];
	unsigned extension = x86_extension(instruction);

	switch (instruction->opcode) {
	case 0x01: /* add */
		*rm = sum(watch, *rm, *reg);
		break;
	case 0x03:
		*reg = sum(watch, *rm, *reg);
		break;
	case 0x29: /* sub */
		*rm = adjust(watch, *rm);
		break;
	case 0x2b:
		*reg = adjust(watch, *reg);
		break;
	case 0x05: /* add and sub of an immediate */
	case 0x2d:
		all[X86_RAX] = adjust(watch, all[X86_RAX]);
		break;
	case 0x81:
	case 0x83:
		if (extension == 0 || extension == 5)
			*rm = adjust(watch, *rm);
		break;
	case 0xff: /* inc, dec */
		if (extension <= 1)
			*rm = adjust(watch, *rm);
		break;
	case 0x8d: /* lea */
		if (instruction->scale == 1 && !instruction->displacement)
			*reg = sum(watch, all[instruction->base], all[instruction->index]);
		else
			*reg = sum(watch, adjust(watch, all[instruction->base]),
				   adjust(watch, all[instruction->index]));
		break;
	default:
		break;
	}
}

/* Returns false if the instruction does not simply replace a register's value. */
static bool step_load(struct content *all, const struct x86_instruction *instruction, struct content constant)
{
	struct content *reg = &all[instruction->reg], *rm = &all[instruction->rm];

	switch (instruction->opcode) {
	case 0x89: /* mov */
		*rm = *reg;
		return true;
	case 0x8b:
		*reg = *rm;
		return true;
	case 0x8d: /* lea */
		if (instruction->base == X86_RIP)
			*reg = constant;
		return instruction->base == X86_RIP;
	case 0x58 ... 0x5f: /* pop */
	case 0xb8 ... 0xbf: /* mov of an immediate */
		all[(instruction->opcode & 7) | (instruction->rex & REX_B ? 8 : 0)] = constant;
		return true;
	case 0xc7:
		*rm = constant;
		return true;
	case 0x63: /* movslq */
		*reg = instruction->base != X86_NONE ? (struct content){ .kind = HOLDS_TABLE_ENTRY } : other;
		return true;
	case 0x98: /* cltq, which follows a plain load in unoptimised code */
		all[X86_RAX].kind = HOLDS_TABLE_ENTRY;
		return true;
	case 0x31: /* xor */
	case 0xc1: /* shifts */
	case 0xd1:
		*rm = other;
		return true;
	case 0x69: /* imul */
	case 0x6b:
		*reg = other;
		return true;
	default:
		return false;
	}
}

void jump_watch_step(struct jump_watch *watch, const struct x86_instruction *instruction,
		     const struct references *references)
{
	struct content *all = watch->registers;

	if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL ||
	    instruction->flow == FLOW_RETURN) {
		if (all[instruction->rm].kind == HOLDS_ARITHMETIC)
			*(instruction->flow == FLOW_JUMP ? &watch->computes_jump : &watch->computes_call) =
				true;
		watch->uses_table |= all[instruction->rm].kind == HOLDS_TABLE_TARGET;
		memset(watch->registers, 0, sizeof(watch->registers));
	} else if (instruction->map == MAP_PRIMARY) {
		address_t taken = x86_address_taken(instruction, references);

		if (!step_load(all, instruction,
			       references_span(references, taken) ? (struct content){ HOLDS_CODE, taken }
								  : other))
			step_arithmetic(watch, instruction);
		all[X86_NONE] = other; /* it took what was stored to memory */
	} else if (instruction->map == MAP_0F && (instruction->opcode & 0xf6) == 0xb6) { /* movzx, movsx */
		all[instruction->reg] = other;
	}
}

bool x86_may_transfer_by_register(struct code code, bool or_call)
{
	const uint8_t jump = 0xe0, call = or_call ? 0xd0 : jump; /* the ModRM bytes, for rax */
	size_t at = 0;

	for (; at + sizeof(byte_vector) < code.size; at += sizeof(byte_vector)) {
		byte_vector modrm = byte_vector_load(code.bytes + at + 1) & 0xf8;

		if (byte_vector_mask((byte_vector_load(code.bytes + at) == 0xff) &
				     ((modrm == jump) | (modrm == call))))
			return true;
	}
	for (; at + 1 < code.size; at++) {
		uint8_t modrm = code.bytes[at + 1] & 0xf8;

		if (code.bytes[at] == 0xff && (modrm == jump || modrm == call))
			return true;
	}
	return false;
}

static bool run_adjusts(struct code code, const struct references *references)
{
	g_autoptr(GArray) bases = g_array_new(false, false, sizeof(address_t));
	struct jump_watch watch = { .bases = bases };
	struct x86_instruction instruction;

	for (unsigned count = 0; count < RUN_INSTRUCTIONS_MAX && x86_measure(code, &instruction); count++) {
		if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_CALL ||
		    instruction.flow == FLOW_RETURN)
			return bases->len || watch.offsets_label;
		jump_watch_step(&watch, &instruction, references);
		code = code_from(code, x86_end(&instruction));
	}
	return true;
}

/* The byte before the opcode may be its REX prefix, or the end of another instruction. */
bool x86_may_adjust(struct code code, address_t source, const struct references *references)
{
	struct code before = code_from(code, source - 1);

	return run_adjusts(code_from(code, source), references) ||
	       (before.size && (before.bytes[0] & 0xf0) == 0x40 && run_adjusts(before, references));
}
