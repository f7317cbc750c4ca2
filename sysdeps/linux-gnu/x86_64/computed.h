/*
 * Notices code that works out where to jump, so that no pointer and no jump table names the target.
 *
 * It follows the registers through instructions in the order they stand, and forgets them at each call or
 * jump. An instruction that it does not know leaves them as they were, which errs towards suspicion.
 */
#pragma once

#include "decode.h"
#include "references.h"

struct content {
	enum {
		HOLDS_OTHER,
		HOLDS_CODE,	    /* the address of an instruction */
		HOLDS_TABLE_ENTRY,  /* a 32-bit offset, loaded and sign-extended */
		HOLDS_TABLE_TARGET, /* such an offset added to something */
		HOLDS_ARITHMETIC,
	} kind;
	address_t code; /* HOLDS_CODE only */
};

/* Starts as zeros, but for bases. */
struct jump_watch {
	struct content registers[X86_NONE + 1];
	GArray *bases;	    /* address_t: addresses of code that went into arithmetic */
	bool computes_jump; /* jumps to the result of arithmetic */
	bool computes_call; /* calls it */
	bool uses_table;    /* jumps by a table of offsets */
	bool offsets_label; /* adds such an offset to an address of code, not to its table's */
};

void jump_watch_step(struct jump_watch *watch, const struct x86_instruction *instruction,
		     const struct references *references);

/* Whether any of code's bytes look like a jump through a register, or with or_call such a call. */
bool x86_may_transfer_by_register(struct code code, bool or_call);

/* Whether the address that the opcode at source takes may go into arithmetic before the next call or jump. */
bool x86_may_adjust(struct code code, address_t source, const struct references *references);

/* The address that an instruction takes, by lea or as an immediate, or 0. */
address_t x86_address_taken(const struct x86_instruction *instruction, const struct references *references);
