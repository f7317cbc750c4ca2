/*
 * The way into and out of the agent. A hook arrives with x14 to x17 parked below the stack pointer, and its own
 * address in x16. Every register and flag is put back. The labels are those of struct agent_header.
 *
 * An indirect branch needs a register, so each address at which the agent goes on follows an instruction that
 * fetches x16 and x17, and the branch leads there. None of this code is in a guarded page, so it needs no bti.
 */
#include <asm/mman.h>
#include <asm/unistd.h>

#include "buffer_offsets.h"

/* Applies ldp or stp to pairs of registers and their places in the buffer, which x17 points to. */
.macro pairs operation, first, second, rest:vararg
	\operation x\first, x\second, [x17, #BUFFER_GENERAL(\first)]
	.ifnb \rest
	pairs \operation, \rest
	.endif
.endm

	.section .header, "ax"
	.globl agent_header
agent_header:
	.irp label, entry, entered, in_c, abandon, committed, slow_trap, held, no_syscall, no_syscall, remote_syscall, remote_share, agent_header, agent_header, no_syscall, no_syscall, no_syscall, no_syscall, agent_copy, copy_failed
	.long \label - agent_header
	.endr

	.p2align 3
scatter_factor:
	.quad SCATTER_FACTOR

/* Looks the thread pointer up as agent/directory.h says. There is nowhere to keep the flags yet. */
	.p2align 6
entry:
	mrs x15, tpidr_el0
	ldr x14, scatter_factor
	ldr x17, [x16, #HOOK_CONTROL]
	mul x14, x14, x15
	add x17, x17, #(CONTROL_DIRECTORY - 8) >> 12, lsl #12
	add x17, x17, #(CONTROL_DIRECTORY - 8) & 0xfff
	lsr x14, x14, #DIRECTORY_SHIFT
	add x14, x17, x14, lsl #DIRECTORY_ROW_SIZE_BITS
	.rept (1 << DIRECTORY_ROW_SIZE_BITS) / 8
	ldr x17, [x14, #8]!
	cbz x17, 1f
	ldr x17, [x17, #BUFFER_KEY]
	eor x17, x17, x15
	cbz x17, found
1:
	.endr

	/* Back to the hook's trap, or past it if nobody is left to handle that. */
not_found:
	ldr x17, [x16, #HOOK_CONTROL]
	ldrb w17, [x17, #CONTROL_IS_ORPHANED]
	cbz w17, 1f
	add x16, x16, #HOOK_BACK
1:	ldp x14, x15, [sp, #PARKED_X14]
	br x16

found:
	ldr x17, [x14]
	ldr x14, [x17, #BUFFER_KEY_STACK + 8]
	cbz x14, 1f
	sub x14, sp, x14
	tbz x14, #63, not_found
	ldr x14, [x17, #BUFFER_KEY_STACK]
	sub x14, sp, x14
	tbnz x14, #63, not_found
1:	ldr w14, [x16, #HOOK_SITE]
	str w14, [x17, #BUFFER_SITE]
entered:
	b in_c

/* x16 holds the way on. */
go_on:
	ldr x15, [x17, #BUFFER_HOLD]
committed:
	cbz x15, 1f
	str x16, [x17, #BUFFER_ONWARD]
	mov x16, x15
1:	sub x16, x16, #4
	ldp x14, x15, [sp, #PARKED_X14]
	br x16

	ldp x16, x17, [sp, #PARKED_X16]
slow_trap:
	brk #0
	ldp x16, x17, [sp, #PARKED_X16]
held:
	brk #0

/* Without syscall user dispatch, no syscall has a hook. */
no_syscall:
	brk #0

remote_syscall:
	svc #0
	brk #0

/* If the mmap fails, the madvise does too, since an error is no page's address. */
remote_share:
	svc #0
	mov x3, x0
	mov x2, #MADV_DONTFORK
	mov x8, #__NR_madvise
	svc #0
	mov x0, x4
	mov x8, #__NR_close
	svc #0
	mov x0, x3
	brk #0

/* The C code is built to leave x18 alone, so that the buffer can be found again even after a fault. */
in_c:
	pairs stp, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	pairs stp, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	ldp x0, x1, [sp, #PARKED_X14]
	ldp x2, x3, [sp, #PARKED_X16]
	mov x4, sp
	mrs x5, nzcv
	stp x0, x1, [x17, #BUFFER_GENERAL(14)]
	stp x2, x3, [x17, #BUFFER_GENERAL(16)]
	stp x30, x4, [x17, #BUFFER_GENERAL(30)]
	str x4, [x17, #BUFFER_SP]
	str x15, [x17, #BUFFER_THREAD_POINTER]
	lsr x5, x5, #16
	strh w5, [x17, #BUFFER_FLAGS]
	ldr x4, [x17, #BUFFER_STACK_TOP]
	mov sp, x4
	mov x18, x17
	mov x0, x17
	bl agent_hit
	mov x16, x0
	mov x17, x18
1:	ldrh w5, [x17, #BUFFER_FLAGS]
	ldp x30, x4, [x17, #BUFFER_GENERAL(30)]
	ldr x18, [x17, #BUFFER_GENERAL(18)]
	lsl x5, x5, #16
	msr nzcv, x5
	mov sp, x4
	pairs ldp, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
	b go_on

abandon:
	mov x17, x18
	pairs ldp, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29
	ldr x16, [x17, #BUFFER_ONWARD]
	b 1b

	.p2align 4
	.globl agent_copy, agent_save_vectors, memcpy, memset
	.hidden agent_copy, agent_save_vectors, memcpy, memset
agent_copy:
	b 2f
1:	ldr x3, [x1], #8
	str x3, [x0], #8
2:	subs x2, x2, #8
	b.hs 1b
	adds x2, x2, #8
	b.eq 4f
3:	ldrb w3, [x1], #1
	strb w3, [x0], #1
	subs x2, x2, #1
	b.ne 3b
4:	mov w0, #1
	ret
copy_failed:
	mov w0, #0
	ret

agent_save_vectors:
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
	str q\n, [x0, #16 * \n]
	.endr
	ret

/* The compiler may call these two of its own accord. */
memcpy:
	mov x4, x0
	mov x5, x30
	bl agent_copy
	mov x0, x4
	ret x5

memset:
	and x1, x1, #0xff
	mov x3, #0x0101010101010101
	mul x1, x1, x3
	b 2f
1:	str x1, [x0, x2]
2:	subs x2, x2, #8
	b.hs 1b
	add x2, x2, #8
	b 4f
3:	strb w1, [x0, x2]
4:	subs x2, x2, #1
	b.hs 3b
	ret

	.section .note.GNU-stack, "", @progbits
