/*
 * The way from a stack frame to its caller's, in a form that needs no DWARF reader. It follows only the stack
 * pointer, the frame pointer and the return address, which is enough for nearly all compiled code.
 */
#pragma once

#include <stdbool.h>

#include "base/address.h"

enum unwind_base {
	UNWIND_SP,
	UNWIND_FP,
	UNWIND_LINK, /* the register that a call leaves its return address in */
	UNWIND_CFA,  /* the caller's stack pointer */
	UNWIND_BASES
};

/* A base plus an offset, or the word at that address. */
struct unwind_value {
	int32_t offset : 28;
	uint32_t base : 2;
	uint32_t is_loaded : 1;
};

enum unwind_kind {
	UNWIND_CALL,
	UNWIND_SIGNAL,	      /* the caller was interrupted, so its address is no return address */
	UNWIND_FRAME_POINTER, /* a guess, which holds only if the frame pointer points into the stack */
	UNWIND_OUTERMOST,
};

/* What a native frame has to do with the frames of an interpreted language. */
enum code_role {
	CODE_PLAIN,
	CODE_INTERPRETER,
	CODE_EVALUATOR /* the part of an interpreter that runs them */
};

struct unwind_rule {
	struct unwind_value cfa, return_address, frame_pointer;
	uint32_t kind : 2;
	uint32_t code : 2; /* enum code_role */
};

/*
 * Whether a frame pointer that no rule vouches for may be followed. The register may hold anything, and to
 * read memory that is no stack could wake a device or a userfaultfd's handler. home is the thread's own
 * stack, or empty. The bounds of any other stack are not known, so there a frame must be small.
 */
static inline bool unwind_may_guess(address_t frame_pointer, address_t sp, struct range home,
				    unsigned word_size)
{
	enum { FOREIGN_FRAME_MAX = 64 << 10 };
	address_t end = range_contains(home, sp) ? home.end : sp + FOREIGN_FRAME_MAX;

	return frame_pointer >= sp && frame_pointer < end - 2 * (address_t)word_size &&
	       !(frame_pointer & (word_size - 1));
}
