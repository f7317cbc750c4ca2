/* Finds the bytes that may be the opcode of a reference, a block of code at a time. */
#pragma once

#include "decode.h"

enum { CANDIDATE_BLOCK = 4096, CANDIDATE_BATCH = 4, MODRM_XBEGIN = 0xf8 };

enum candidate_kind {
	CANDIDATE_CALL,
	CANDIDATE_BRANCH, /* jmp or jcc, by a 32-bit offset */
	CANDIDATE_LEA,	  /* relative to rip */
	CANDIDATE_LOAD,	  /* push of an immediate, or mov to a register */
	CANDIDATE_STORE,  /* mov of an immediate by ModRM; and xbegin, which has the same opcode */
	CANDIDATE_KINDS,
};

struct candidate_list {
	size_t count;
	uint16_t offsets[CANDIDATE_BLOCK + CANDIDATE_BATCH];
};

struct candidates {
	address_t address;
	const uint8_t *bytes; /* a whole instruction can be read at each offset */
	struct candidate_list lists[CANDIDATE_KINDS];
	uint8_t padded[CANDIDATE_BLOCK + INSTRUCTION_MAX]; /* holds the last block */
};

/* Takes the first block of code. Immediates are listed only with is_absolute. */
void candidates_find(struct candidates *candidates, struct code code, bool is_absolute);
