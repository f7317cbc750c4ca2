/* An architecture's part of jump probes: the agent's machine code, and the hooks that lead into it. */
#pragma once

#include <glib.h>

#include "base/address.h"

struct control;
struct thread_buffer;

/* The agent's machine code, for the architecture that the tracer was built for. */
extern const uint8_t agent_image[], agent_image_end[];

enum direct_kind { DIRECT_FORK, DIRECT_SIGRETURN, DIRECT_KINDS };
enum { DIRECT_SYSCALL_SIZE = 24 };

/* The start of the agent's image: offsets of the places that the supervisor must know, in this order. */
struct agent_header {
	uint32_t entry;
	uint32_t entered;   /* until here, the buffer may not be found, and it names an earlier site */
	uint32_t in_c;	    /* where a hit that has faulted before committed can start again, in C */
	uint32_t abandon;   /* gives up a hit that has faulted, and goes on at the buffer's onward */
	uint32_t committed; /* from here to slow_trap the way on is chosen, and only registers are being put
			       back */
	uint32_t slow_trap; /* a trap, with the program's registers: the supervisor is to handle this hit */
	uint32_t held;	    /* the same, after a hit that was handled */
	uint32_t syscall;   /* the instruction that makes every syscall that passes through a stub */
	uint32_t after_syscall;
	uint32_t
		remote_syscall; /* a syscall and then a trap, for a thread that the supervisor has borrowed */
	/* The same for the mmap of a descriptor. Before the trap, it bars the mapping from forks and closes
	 * the descriptor. */
	uint32_t remote_share;
	/*
	 * Each makes a syscall, traps if that fails, and then goes to the address that it holds at
	 * DIRECT_SYSCALL_SIZE. They need no buffer.
	 */
	uint32_t direct_syscalls[DIRECT_KINDS];
	/* Notes the thread's clocks and goes on. A thread that stops in there is put back as it was before.
	 */
	uint32_t resume, resume_end;
	/* Makes a syscall of the agent's own if that is allowed. A thread that stops in there starts again.
	 */
	uint32_t own_syscall, after_own_syscall;
	uint32_t copy,
		copy_failed; /* a fault between these two means unreadable memory; go on at the second */
};

struct hook {
	address_t entry, control; /* the agent's */
	uint32_t site;
	address_t syscall; /* the instruction that it stands in for, or 0 */
};

struct agent_arch {
	/*
	 * A bit for each offset in a hook at which it may trap or fault, with the program's registers. The
	 * supervisor then handles the hit.
	 */
	uint64_t hook_exits;
	uint64_t (*ticks)(void); /* the clock of the records */

	/*
	 * Appends code, to stand at base plus its offset, that runs the agent for a site. Returns the
	 * address at which the agent resumes.
	 */
	address_t (*emit_hook)(GByteArray *stub, address_t base, const struct hook *hook);

	/* The same, but the agent runs only if the stack pointer is that of the thread's cold call. May be
	 * NULL. */
	address_t (*emit_cold_exit)(GByteArray *stub, address_t base, const struct hook *hook);

	/* Appends code that only adds 1 to one of the thread's counts. May be NULL. */
	void (*emit_counter)(GByteArray *stub, unsigned counter);

	/*
	 * Appends a function's return. With set_own_buffer, that lets the supervisor time the agent on
	 * itself.
	 */
	void (*emit_return)(GByteArray *stub);
	/*
	 * With emit_counter: appends a function that makes so many calls of an empty one, which has a counter
	 * if counts. Returns its offset.
	 */
	size_t (*emit_counter_trial)(GByteArray *stub, unsigned calls, bool counts);
	bool (*set_own_buffer)(struct control *control, struct thread_buffer *buffer); /* NULL undoes it */

	/* Whether arch_prctl with this code reads or writes the buffer register. NULL with no such call. */
	bool (*uses_buffer_register)(uint64_t code);
};
