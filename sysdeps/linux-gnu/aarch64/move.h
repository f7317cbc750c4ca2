/* Writes A64 code: jumps, and copies of instructions that do at a new address what they did at the old. */
#pragma once

#include "linux-gnu/aarch64/decode.h"

enum { A64_JUMP_REACH = 128 << 20 };

/* Code being written, which will stand at base. */
struct a64_assembly {
	GByteArray *bytes;
	address_t base;
	bool out_of_reach; /* an offset did not fit, so the code is useless */
};

static inline address_t a64_here(const struct a64_assembly *assembly)
{
	return assembly->base + assembly->bytes->len;
}

void a64_emit(struct a64_assembly *assembly, uint32_t word);
void a64_emit_jump(struct a64_assembly *assembly, address_t target);

/*
 * All can be but those that need their neighbours, and those that would need a spare register: a call through
 * x30, and a vector's literal load.
 */
bool a64_can_move(const struct a64_instruction *instruction);

/*
 * Appends a copy of an instruction that can be moved. Returns whether control can run off the copy's end,
 * where the original would go on to the next instruction. The copy of a call leaves the original's return
 * address in x30. Copies must stand in a page that is not guarded, from which any landing pad takes a br.
 */
bool a64_emit_moved(struct a64_assembly *assembly, const struct a64_instruction *instruction);
