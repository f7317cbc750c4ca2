/*
 * What a reader of ELF files needs to know of a processor: what its ELF and DWARF supplements say, and a few
 * idioms of its code. Each architecture in sysdeps has one constant descriptor, which is built on every host.
 */
#pragma once

#include "base/registers.h"

/* A step in the walk of a stack. */
struct machine_frame {
	uint64_t registers[GENERAL_REGISTERS]; /* by DWARF number */
	address_t pc;
	bool was_interrupted; /* pc is the next instruction to run, not a return address */
};

/* An instruction with a 32-bit operand, at a known distance from the start of a function. */
struct code_pattern {
	const char *opcode; /* NULL in an unused one */
	uint8_t opcode_at, operand_at;
};

struct machine {
	int number; /* EM_X86_64, ... */

	/* Relocation types. */
	uint32_t jump_slot, glob_dat, absolute, relative, irelative;

	/* DWARF register numbers. */
	unsigned stack_pointer, frame_pointer, return_address;
	unsigned goroutine; /* where Go keeps the current one; 0 if that is thread-local */

	/* A frame may be described from before the instruction that makes it, as clang 14 does. */
	bool has_early_rules;

	/* Mapping symbols say where a section of code holds data. */
	bool marks_data;

	/* How many bytes a call instruction pushes. */
	unsigned call_push;

	/*
	 * The vDSO has no file whose rules we could read. If a frame is at one of its stubs, such as that to
	 * which a signal handler returns, this makes it the caller's. If not, it changes nothing. May be
	 * NULL.
	 */
	bool (*leave_stub)(struct machine_frame *frame, const struct memory_reader *memory);

	/* Whether code is a function that only tells its caller's address. May be NULL. */
	bool (*is_pc_thunk)(struct code code);

	/* The address that the instructions at the start of code take, or 0. It may be wrong. May be NULL. */
	address_t (*address_taken)(struct code code);

	/* The same for the slot that they load a pointer from, where linkers leave such loads as they are. */
	address_t (*slot_loaded)(struct code code);

	/* The ways in which Go's code starts by loading a thread-local goroutine. The operand is its offset.
	 */
	struct code_pattern goroutine_loads[2];
};

extern const struct machine aarch64_machine, i386_machine, x86_64_machine;

/* NULL for a processor that has no descriptor. */
const struct machine *machine_find(int number);

/* The processor that the tracer itself runs on. */
const struct machine *machine_native(void);
