/* The parts of the descriptor for 32-bit x86. Only the two x86 descriptors and the unit tests name them. */
#pragma once

#include "base/machine.h"

/* Registers by DWARF's numbers. */
enum {
	I386_EAX,
	I386_ECX,
	I386_EDX,
	I386_EBX,
	I386_ESP,
	I386_EBP,
	I386_ESI,
	I386_EDI,
	I386_GENERAL_REGISTERS
};

/*
 * A float or a double is returned in st(0), in the 80-bit format. It is captured from one of these, which
 * stand among the vector registers that 32-bit code does not have, and hold st(0) rounded.
 */
enum { I386_ST0_AS_FLOAT = 14, I386_ST0_AS_DOUBLE };

extern const struct arch i386_arch;
extern const struct abi i386_abi;
extern const struct conventions i386_conventions;
extern const struct isa i386_isa;
extern const struct syscall_table i386_syscalls;

/* If a frame is in the vDSO's __kernel_vsyscall, makes it the caller's. */
bool i386_leave_vsyscall(struct machine_frame *frame, const struct memory_reader *memory);
