/*
 * What the supervisor needs to know of an instruction set: decoding, moving and patching code.
 * Every function here is pure. It reads the bytes it is given, which are the original ones, free of probes.
 */
#pragma once

#include <glib.h>

#include "base/address.h"

enum { INSTRUCTION_MAX = 15, TRAP_MAX = 4, MOVED_MAX = 64, STUB_SIZE_MAX = 32, EXCLUSIVE_SIZE_MAX = 128 };

enum flow {
	FLOW_NEXT,
	FLOW_JUMP,
	FLOW_BRANCH, /* conditional */
	FLOW_CALL,
	FLOW_RETURN,
	FLOW_SYSCALL,
	FLOW_TRAP, /* raises a signal */
};

/*
 * A slot that code names by an offset from a register, which holds what find_slot_base() finds if the code is
 * about a slot at all.
 */
#define SLOT_BASED (UINT64_C(1) << 63)

static inline address_t slot_based(int32_t offset)
{
	return SLOT_BASED | (uint32_t)offset;
}

static inline bool slot_is_based(address_t slot)
{
	return slot >> 32 == SLOT_BASED >> 32;
}

struct instruction {
	address_t address;
	address_t target; /* of a direct jump, branch or call; else 0 */
	address_t slot;	  /* the fixed address that a memory operand names; else 0 */
	enum flow flow;
	uint8_t size;
	bool repeats;	/* it is a loop in itself, as a string instruction with a prefix is */
	bool sees_step; /* it would show the program that it is being stepped */
	bool loads_sp;	/* x86 only: from memory, or from a register other than the frame pointer */
	uint8_t via; /* decode_call_before(): 1 more than the register that it probably calls through; or 0 */
};

/* An instruction that calls through a word at a fixed address, jumps through it, or loads it. */
struct slot_use {
	address_t address; /* past any prefix that it does not need */
	address_t slot;
	enum flow flow; /* FLOW_CALL, FLOW_JUMP, or FLOW_NEXT for a load */
	uint8_t size;
	uint8_t via; /* 1 more than the register that is loaded; or 0 */
};

/* An instruction that copies a general register, or zero, to a special one. */
struct register_write {
	struct range range;
	uint8_t source; /* as an index of struct registers */
	bool is_zero;
};

/* Where a function's jumps can lead, as bits. */
enum function_exit {
	JUMPS_TO_ENTRY = 1,
	JUMPS_OUT = 2, /* or it runs on into the next function, or cannot be decoded */
	JUMPS_INDIRECTLY = 4,
};

struct isa {
	uint8_t trap[TRAP_MAX];
	uint8_t trap_size;
	uint8_t trap_advance; /* how far past a trap the program counter is when it is reported */
	uint8_t syscall[TRAP_MAX];
	uint8_t syscall_size;
	uint16_t step_flag;    /* in the flags that a sees_step instruction pushes */
	uint64_t reach;	       /* moved code must be within this distance of its module */
	bool reaches_any_data; /* so only the module's code counts for that */

	/* Decodes the first instruction of code. False if it is not known. */
	bool (*decode)(struct code code, struct instruction *instruction);

	/*
	 * Writes code for address to that does what the first instruction of code does, and then goes on
	 * where that would. A call pushes its original return address. Returns the size, or 0 if it cannot be
	 * moved. Only the copy's first instruction can fault, with nothing changed yet; a syscall comes first
	 * too.
	 */
	size_t (*move)(struct code code, address_t to, uint8_t out[MOVED_MAX]);

	/* The size of the mark, if code starts with one, on which an indirect call must land. Else 0. */
	size_t (*landing_size)(struct code code);

	/* The slot that code jumps through, if it does nothing else first; or 0. */
	address_t (*stub_slot)(struct code code);

	/*
	 * Finds in code the sequence of a load and a store, around an address, that fails if anything stops
	 * the thread after the load. It starts at the load, and ends after the nearest store that the address
	 * leads to, wherever those lie. NULL if there are no such sequences.
	 */
	bool (*find_exclusive)(struct code code, address_t address, struct range *sequence);

	/*
	 * Appends a struct slot_use for each use in code of a word within slots, or a based one. As fast as a
	 * byte scan.
	 */
	void (*find_slot_uses)(struct code code, struct range slots, GArray *uses);

	/*
	 * The address that a module's code counts slots from, if this part of it shows that; else 0. May be
	 * NULL.
	 */
	address_t (*find_slot_base)(struct code code, struct range slots);

	/* Decodes the call that ends where code ends. False if there is none. */
	bool (*decode_call_before)(struct code code, struct instruction *call);

	/* Bits of enum function_exit. */
	unsigned (*function_exits)(struct code function);

	/* Whether code starts a signal-return trampoline, which unwinders know by its bytes. */
	bool (*is_sigreturn)(struct code code);

	/* Works out errno's offset from the thread pointer, from the code of __errno_location. */
	bool (*errno_offset)(struct code code, const struct memory_reader *memory, int64_t *offset);

	/* Whether code may set the register by which a thread finds its ring. As fast as a byte scan. */
	bool (*writes_buffer_register)(struct code code);

	/*
	 * Finds the first instruction of code that sets the thread pointer. As fast as a byte scan. NULL
	 * unless threads find their rings by that.
	 */
	bool (*find_thread_pointer_write)(struct code code, struct register_write *write);

	/* Whether code loads a literal from an address. NULL if compilers put no data among instructions. */
	bool (*loads_literal)(struct code code, address_t address);

	const struct patcher *patcher; /* NULL if the architecture has trap probes only */
};
