/* Writes x86 code: jumps, and copies of instructions that do at a new address what they did at the old. */
#pragma once

#include "decode.h"

enum { SHORT_JUMP_SIZE = 2, JUMP_SIZE = 5 };
enum {
	OPCODE_ESCAPE = 0x0f,
	OPCODE_INT3 = 0xcc,
	OPCODE_CALL = 0xe8,
	OPCODE_JUMP = 0xe9,
	OPCODE_SHORT_JUMP = 0xeb
};

/* Code being written, which will stand at base. */
struct assembly {
	GByteArray *bytes;
	address_t base;
	bool out_of_reach; /* an offset did not fit, so the code is useless */
};

void assembly_append(struct assembly *assembly, const uint8_t *bytes, size_t size);
#define ASSEMBLY_APPEND(assembly, ...)                                                                       \
	assembly_append(assembly, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

void assembly_jump(struct assembly *assembly, address_t target);

/* Makes the 32-bit offset that ends at end lead to target. */
void assembly_retarget(struct assembly *assembly, size_t end, address_t target);

bool x86_can_move(const struct x86_instruction *instruction);

/*
 * Appends a copy of an instruction that can be moved. Returns whether control can run off the copy's end,
 * where the original would go on to the next instruction. The copy of a relative jump or branch ends with
 * the 32-bit offset to its target.
 */
bool assembly_move(struct assembly *assembly, const struct x86_instruction *instruction);
