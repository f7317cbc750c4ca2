/* One constant descriptor for each architecture: all that shared code may know about a CPU. */
#pragma once

#include <sys/types.h>

#include "base/abi.h"
#include "base/getter.h"
#include "linux-gnu/isa.h"
#include "linux-gnu/syscalls.h"

enum { REGISTER_WORDS_MAX = 40 };

/* A thread's general registers as the kernel lays them out. The descriptor says which word is which. */
struct registers {
	uint64_t words[REGISTER_WORDS_MAX];
};

struct register_layout {
	uint8_t count; /* any word from here on takes a request of its own, and is read only if asked for */
	uint8_t pc, sp, result, thread_pointer;
	uint8_t flags;		 /* those with the isa's step_flag, if it has one */
	uint8_t result_high;	 /* with 32-bit words: the upper half of a 64-bit result */
	uint8_t buffer;		 /* a register that programs leave alone, which finds a thread's ring */
	uint8_t syscall_number;	 /* where a program puts the number */
	uint8_t syscall_pending; /* the syscall that the kernel is leaving and may restart; -1 for none */
	uint8_t syscall_end; /* where the syscall instruction leaves its own end, if the agent makes syscalls
			      */
	uint8_t syscall_arguments[SYSCALL_ARGUMENTS];
	uint8_t arguments[SYSCALL_ARGUMENTS]; /* a function's first integer arguments, unless they are pushed
					       */
};

struct arch {
	const char *name;
	int machine;	     /* EM_X86_64, ... */
	uint32_t audit;	     /* AUDIT_ARCH_X86_64, ... */
	int trap_code;	     /* the si_code of the SIGTRAP that a trap raises */
	uint8_t call_pushes; /* how far a call moves the stack pointer */
	uint16_t red_zone;   /* bytes below the stack pointer that the program may be using */
	bool restarts_early; /* see supervisor/control/early_restart.h */
	/* Then calls from one function are made at several depths, and a callee may pop its arguments. */
	bool pushes_arguments;
	struct register_layout registers;
	/* The registers of a perf sample, as bits, and the word that each is, in the order of those. */
	uint64_t sampled_registers;
	const uint8_t *sampled_words; /* NULL if they have the same order. Neither is set for a compat. */
	const struct abi *abi;
	const struct isa *isa;
	const struct syscall_table *syscalls;
	const struct agent_arch *agent; /* NULL if the architecture has trap probes only */
	const struct arch *compat;	/* that of the 32-bit programs which its kernel runs too; or NULL */

	/* Reads a stopped thread's first count words. */
	bool (*read_registers)(pid_t tid, struct registers *registers);
	uint64_t (*read_extra_register)(pid_t tid, unsigned index); /* NULL if there are no more */

	/* changed has a bit for each word that differs from what the thread has. */
	bool (*write_registers)(pid_t tid, const struct registers *registers, uint64_t changed);

	/* Fills in the general registers, pc, sp and thread pointer. */
	void (*export_registers)(const struct registers *registers, struct register_values *values);

	/* Fetches groups (enum register_group) from a stopped thread. */
	void (*fetch_wide_registers)(pid_t tid, unsigned groups, struct register_values *values);

	/* At a function's first instruction. 0 if it cannot be read. */
	address_t (*return_address)(const struct registers *registers, const struct memory_reader *memory);

	/* Takes the authentication code out of a return address. NULL if there never is one. */
	address_t (*strip_signature)(address_t address);

	/* At a signal handler's first instruction: the alternate signal stack, empty if none is known. */
	struct range (*signal_stack)(const struct registers *registers, const struct memory_reader *memory);

	/* There too: where the interrupted code's flags are saved. NULL if the isa has no step_flag. */
	address_t (*saved_flags)(const struct registers *registers);

	/*
	 * At the entry of rt_sigreturn: where the thread will go on, and with which signals blocked. NULL if
	 * the architecture has no dispatch of syscalls, without which the exit stops anyway.
	 */
	bool (*read_signal_frame)(address_t sp, const struct memory_reader *memory, address_t *pc,
				  uint64_t *blocked);

	/* Restates a thread that is in the kernel's stub for syscalls as in its caller. May be NULL. */
	void (*leave_syscall_stub)(struct registers *registers, const struct memory_reader *memory);

	getter_evaluator *evaluate_getter;

	/* Whether the hardware checks each of the thread's returns against its call. */
	bool (*has_hardware_shadow_stack)(pid_t tid);

	/* With restarts_early: the first argument of the syscall whose result has replaced it. */
	bool (*recall_first_argument)(pid_t tid, const struct registers *registers,
				      const struct memory_reader *memory, uint64_t *argument);

	/* The register set, if any, that is in use and that a syscall would not keep. May be NULL. */
	GBytes *(*save_fragile_registers)(pid_t tid, int *set);
};

/* The architecture that the tracer was built for. */
const struct arch *arch_native(void);

/* The one among those that it can trace for an ELF file or for a syscall, or NULL. */
const struct arch *arch_of_machine(int machine, unsigned word_size);
const struct arch *arch_of_audit(uint32_t audit);

/*
 * The same for the program that a stopped thread runs, given the word size of its auxiliary vector. NULL also
 * if the thread has been killed.
 */
const struct arch *arch_of_thread(pid_t tid, unsigned word_size);
