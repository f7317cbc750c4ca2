/*
 * Takes x86 instructions apart: where each field lies, and where control goes next.
 *
 * x86_measure() knows the layout of every encoding but not which ones exist. x86_decode() also refuses the
 * common forms that no processor has.
 */
#pragma once

#include "linux-gnu/isa.h"
#include "linux-gnu/x86_64/mode.h"
#include <string.h>

enum x86_map {
	MAP_PRIMARY,
	MAP_0F,
	MAP_0F38,
	MAP_0F3A,
	MAP_VECTOR, /* any VEX, EVEX or XOP encoding */
};

enum x86_prefix_bit {
	PREFIX_OPERAND_SIZE = 1 << 0,
	PREFIX_ADDRESS_SIZE = 1 << 1,
	PREFIX_REP = 1 << 2,
	PREFIX_REPNE = 1 << 3, /* on a branch, bnd */
	PREFIX_LOCK = 1 << 4,
	PREFIX_FS = 1 << 5,
	PREFIX_GS = 1 << 6,
	PREFIX_HINT = 1 << 7, /* a segment with no base: padding, a branch hint or notrack */
};

enum x86_rex { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };

/* Registers are numbered as in the encoding. */
enum x86_register { X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RIP = 16, X86_NONE };

struct x86_instruction {
	address_t address;
	address_t target; /* where a relative jump, branch or call leads */
	const uint8_t *bytes;
	int64_t immediate; /* sign-extended; it ends the instruction */
	int32_t displacement;
	enum flow flow;
	uint8_t mode; /* enum x86_mode */
	uint8_t size;
	uint8_t prefixes; /* bits of enum x86_prefix_bit */
	uint8_t rex;
	uint8_t map;
	uint8_t opcode;
	uint8_t modrm_offset; /* 0 if there is no ModRM byte */
	uint8_t immediate_size;
	bool is_relative; /* target is set */

	/* The operands that ModRM names, or X86_NONE. Of a vector encoding, only base == X86_RIP is exact. */
	uint8_t reg;
	uint8_t rm; /* X86_NONE if the operand is in memory, at displacement(base, index, scale) */
	uint8_t base, index, scale;
};

/* Each reads the first instruction of code, and is false if that is cut short or not known. */
bool x86_measure_in(enum x86_mode mode, struct code code, struct x86_instruction *instruction);
bool x86_decode_in(enum x86_mode mode, struct code code, struct x86_instruction *instruction);

static inline bool x86_measure(struct code code, struct x86_instruction *instruction)
{
	return x86_measure_in(X86_MODE_64, code, instruction);
}

static inline bool x86_decode(struct code code, struct x86_instruction *instruction)
{
	return x86_decode_in(X86_MODE_64, code, instruction);
}

enum { TAIL_IMMEDIATE = 7, TAIL_HAS_MODRM = 8, TAIL_MAY_BE_WIDE = 16, TAIL_IS_COMMON = 32 };

/* The tables of x86_skim(). */
struct x86_skimmer {
	uint8_t tails[2][256];	    /* by map and opcode; 0 if the instruction must be measured */
	uint8_t operand_sizes[256]; /* by ModRM: with that byte, but without what a SIB byte calls for */
};

/* With is_absolute, an immediate may be an address. */
void x86_skimmer_init(struct x86_skimmer *skimmer, bool is_absolute);

/*
 * The size of a 64-bit instruction of a common form that goes on to the next and takes no address, as most
 * do; or else 0. A branch on the form would be mispredicted half the time, so this has arithmetic instead.
 */
static inline size_t x86_skim(const struct x86_skimmer *skimmer, const uint8_t bytes[INSTRUCTION_MAX])
{
	uint64_t word;

	memcpy(&word, bytes, sizeof word);
	unsigned has_rex = (word & 0xf0) == 0x40, is_wide = (word & 0xf8) == 0x48;
	unsigned is_escaped = ((word & 0xff) == 0x0f) | ((word & 0xfff0) == 0x0f40);
	uint64_t rest = word >> 8 * (has_rex + is_escaped);
	unsigned tail = skimmer->tails[is_escaped][rest & 0xff];
	unsigned has_bare_index = (rest & 0x07c700) == 0x050400, is_relative_lea = (rest & 0xc7ff) == 0x058d;
	unsigned operands = skimmer->operand_sizes[rest >> 8 & 0xff] + 4 * has_bare_index;

	if ((tail == 0) | is_relative_lea)
		return 0;
	return has_rex + is_escaped + 1 + (operands & -(tail / TAIL_HAS_MODRM & 1)) +
	       ((tail & TAIL_IMMEDIATE) << (is_wide & tail / TAIL_MAY_BE_WIDE));
}

bool x86_is_endbr(const struct x86_instruction *instruction);
bool x86_is_nop(const struct x86_instruction *instruction);

static inline bool x86_is(const struct x86_instruction *instruction, enum x86_map map, uint8_t opcode)
{
	return instruction->map == map && instruction->opcode == opcode;
}

/* The part of the opcode that a group instruction keeps in its ModRM byte. */
static inline unsigned x86_extension(const struct x86_instruction *instruction)
{
	return instruction->reg & 7U;
}

static inline address_t x86_end(const struct x86_instruction *instruction)
{
	return instruction->address + instruction->size;
}

/* The address that a rip-relative operand names, or 0. */
static inline address_t x86_slot(const struct x86_instruction *instruction)
{
	return instruction->base == X86_RIP ? x86_end(instruction) + instruction->displacement : 0;
}

/* Reads a little-endian signed number of 0, 1, 2, 4 or 8 bytes. */
static inline int64_t x86_read_signed(const uint8_t *bytes, size_t size)
{
	int16_t half;
	int32_t word;
	int64_t quad;

	switch (size) {
	case 0:
		return 0;
	case 1:
		return (int8_t)bytes[0];
	case 2:
	case 3: /* enter's level is of no interest */
		return *(int16_t *)memcpy(&half, bytes, sizeof half);
	case 8:
		return *(int64_t *)memcpy(&quad, bytes, sizeof quad);
	default: /* nor is a far pointer's segment */
		return *(int32_t *)memcpy(&word, bytes, sizeof word);
	}
}
