/*
 * The way into and out of the agent. A hook arrives with the site's number in eax and the program's rax in
 * the buffer, which GS points to. Nothing is written to the program's stack, not even below its red zone, and every
 * register and flag is put back. The labels are those of struct agent_header.
 */
#include <asm/mman.h>
#include <asm/unistd.h>

#include "buffer_offsets.h"

#define SLOT(dwarf_number) %gs:BUFFER_GENERAL(dwarf_number)

	.section .header, "ax"
	.globl agent_header
agent_header:
	.irp label, entry, entered, in_c, abandon, committed, slow_trap, held, syscall, after_syscall, remote_syscall, remote_share, direct_fork, direct_sigreturn, resume, resume_end, own_syscall, after_own_syscall, agent_copy, copy_failed
	.long \label - agent_header
	.endr

/* lahf and seto are many times quicker than pushf and popf, which would also need a stack. */
.macro save_scratch
	mov %rdx, SLOT(1)
	mov %rsi, SLOT(4)
	lahf
	seto %al
	mov %ax, %gs:BUFFER_FLAGS
.endm

/*
 * A plain entry or return is recorded here, just as agent_hit() would, but with a third of the stores. Anything
 * else, and any doubt, is left to C.
 */
	.p2align 6
entry:
	mov %eax, %gs:BUFFER_SITE
entered:
	mov %rcx, SLOT(2)
	mov %eax, %ecx
	save_scratch
	mov %gs:BUFFER_TABLES, %rdx
	shl $SITE_SIZE_BITS, %rcx
	lea TABLES_SITES(%rdx,%rcx), %rcx
	cmpb $0, SITE_IS_PLAIN(%rcx)
	je in_c
	cmpb $SITE_KIND_RETURN, SITE_KIND(%rcx)
	je 2f
	mov SITE_RETURN_ADDRESS(%rcx), %rsi
	test %rsi, %rsi
	jnz 1f
	or (%rsp), %rsi
	jz in_c
1:	movabs $WATCHED_MULTIPLIER, %rax
	imul %rsi, %rax
	shr $WATCHED_SHIFT, %rax
	and TABLES_WATCHED_MASK(%rdx), %eax
	add TABLES_WATCHED_MASK(%rdx), %eax
	cmp %rsi, TABLES_WATCHED+8(%rdx,%rax,8)
	je 3f
	jmp in_c
2:	mov %gs:BUFFER_CONTROL, %rdx
	mov SITE_EXIT_BYTE(%rcx), %eax
	movzbl CONTROL_EXIT_MARKS(%rdx,%rax), %eax
	test %al, SITE_EXIT_BIT(%rcx)
	jne in_c
	mov SLOT(0), %rsi
3:	mov %gs:BUFFER_HEAD, %rax
	cmp %gs:BUFFER_LIMIT, %rax
	ja in_c
	mov %gs:BUFFER_RING_SIZE, %rdx
	dec %rdx
	and %rdx, %rax
	add %gs:BUFFER_SELF, %rax
	mov %rsi, BUFFER_RING+RECORD_WORD(%rax)
	lea BUFFER_RING(%rax), %rsi
	prefetchw RING_AHEAD(%rsi)
	movzbl SITE_SP_OFFSET(%rcx), %eax
	add %rsp, %rax
	mov %rax, RECORD_POSITION(%rsi)
	mov %gs:BUFFER_SITE, %eax
	bts $32+RECORD_SIZE_BITS, %rax
	mov %rax, (%rsi)
	rdtsc
	shl $32, %rdx
	or %rdx, %rax
	cmp %gs:BUFFER_CLOCK_DUE, %rax
	ja in_c
	mov %rax, RECORD_TICKS(%rsi)
	addq $1<<RECORD_SIZE_BITS, %gs:BUFFER_HEAD
	mov SITE_RESUME(%rcx), %rax

/* rax holds the way on. */
go_on:
	mov %gs:BUFFER_HOLD, %rdx
committed:
	test %rdx, %rdx
	jz 1f
	mov %rax, %gs:BUFFER_ONWARD
	mov %rdx, %rax
1:	mov %rax, %gs:BUFFER_NEXT
	movzwl %gs:BUFFER_FLAGS, %eax
	add $0x7f, %al		/* overflows if seto gave 1 */
	sahf
	mov SLOT(0), %rax
	mov SLOT(1), %rdx
	mov SLOT(2), %rcx
	mov SLOT(4), %rsi
	jmp *%gs:BUFFER_NEXT

/* A trap's address and the one after it both stand for that trap. */
slow_trap:
	int3
	int3
held:
	int3
	int3

syscall:
	syscall
after_syscall:
	/*
	 * The supervisor moves a new thread out of here before it runs. If the supervisor has died, the thread must
	 * leave by itself, or it would go on with its maker's stack.
	 */
	mov %gs:BUFFER_SP, %rcx
	not %rcx
	lea 1(%rsp,%rcx), %rcx
	jrcxz 2f
	mov %gs:BUFFER_BIRTHPLACE, %rcx
	jmp *%rcx
2:	mov %rax, SLOT(0)
	mov %rcx, SLOT(2)
	save_scratch
	movb $1, %gs:BUFFER_IN_SYSCALL
	jmp 1f

in_c:
	movb $0, %gs:BUFFER_IN_SYSCALL
1:	mov %rbx, SLOT(3)
	mov %rdi, SLOT(5)
	mov %rbp, SLOT(6)
	mov %rsp, SLOT(7)
	mov %rsp, %gs:BUFFER_SP
	.irp n, 8, 9, 10, 11, 12, 13, 14, 15
	mov %r\n, SLOT(\n)
	.endr
	mov %gs:BUFFER_STACK_TOP, %rsp
	mov %gs:BUFFER_SELF, %rdi
	call agent_hit
2:	mov SLOT(5), %rdi
	mov SLOT(7), %rsp
	.irp n, 8, 9, 10, 11
	mov SLOT(\n), %r\n
	.endr
	jmp go_on

abandon:
	mov SLOT(3), %rbx
	mov SLOT(6), %rbp
	.irp n, 12, 13, 14, 15
	mov SLOT(\n), %r\n
	.endr
	mov %gs:BUFFER_ONWARD, %rax
	jmp 2b

remote_syscall:
	syscall
	int3
	ud2 /* the trap leaves the thread here, which must not be taken for the start of what follows */

/* If the mmap fails, the madvise does too, since an error is no page's address. */
remote_share:
	syscall
	mov %rax, %rdi
	mov $MADV_DONTFORK, %edx
	mov $__NR_madvise, %eax
	syscall
	xchg %rdi, %r8
	mov $__NR_close, %eax
	syscall
	mov %r8, %rax
	int3
	ud2

/* The trap is for a negative result. Only rcx is changed, as by the syscall itself. */
.macro direct_syscall
0:	syscall
	mov %rax, %rcx
	bswap %rcx
	movzbl %cl, %ecx
	jrcxz 1f
	int3
1:	mov 2f(%rip), %rcx
	jmp *%rcx
	.org 0b + DIRECT_WAY_ON, 0xcc
2:	.quad 0
.endm

direct_fork:
	direct_syscall
direct_sigreturn:
	direct_syscall

/* Moves the registers that a syscall changes, or needs, to or from their places. */
.macro scratch direction
	.set place, BUFFER_CLOCK_SCRATCH
	.irp register, rax, rcx, rdx, rsi, rdi, r11
	.ifc \direction, save
	mov %\register, %gs:place
	.else
	mov %gs:place, %\register
	.endif
	.set place, place + 8
	.endr
.endm

/* No instruction here changes a flag. */
resume:
	scratch save
	mov %gs:BUFFER_SELF, %rsi
	lea BUFFER_RESUMED_CPU(%rsi), %rsi
	mov $THREAD_CPU_CLOCK, %edi
	mov $__NR_clock_gettime, %eax
	syscall
	rdtsc
	mov %eax, %gs:BUFFER_RESUMED_TICKS
	mov %edx, %gs:BUFFER_RESUMED_TICKS+4
	mov %gs:BUFFER_RESUMED_TICKS, %rax
	mov %gs:BUFFER_CLOCK_PERIOD, %rdx
	lea (%rax,%rdx), %rax
	mov %rax, %gs:BUFFER_CLOCK_DUE
	scratch restore
	jmp *%gs:BUFFER_CLOCK_ONWARD
resume_end:

	.globl cpu_own_syscall
	.hidden cpu_own_syscall
cpu_own_syscall:
	mov %rcx, %r8
own_syscall:
	mov $-1, %eax
	cmpb $0, (%r8)
	je after_own_syscall
	mov %edx, %eax
	syscall
after_own_syscall:
	test %eax, %eax
	sete %al
	ret

	.p2align 4
	.globl agent_copy, memcpy, memset
	.hidden agent_copy, memcpy, memset
agent_copy:
	xor %ecx, %ecx
	sub $8, %rdx
	jb 2f
1:	mov (%rsi,%rcx), %rax
	mov %rax, (%rdi,%rcx)
	add $8, %rcx
	cmp %rdx, %rcx
	jbe 1b
2:	add $8, %rdx
	jmp 4f
3:	movzbl (%rsi,%rcx), %eax
	mov %al, (%rdi,%rcx)
	inc %rcx
4:	cmp %rdx, %rcx
	jb 3b
	mov $1, %eax
	ret
copy_failed:
	xor %eax, %eax
	ret

/* Of the serializing instructions that every CPU has, iret is the one that a hypervisor does not intercept. */
	.globl cpu_refetch_code
	.hidden cpu_refetch_code
cpu_refetch_code:
	mov %rsp, %rcx
	mov %ss, %eax
	push %rax
	push %rcx
	pushfq
	mov %cs, %eax
	push %rax
	lea 1f(%rip), %rax
	push %rax
	iretq
1:	ret

/* The compiler may call these two of its own accord. */
memcpy:
	call agent_copy
	mov %rdi, %rax
	ret

memset:
	movzbl %sil, %esi
	movabs $0x0101010101010101, %rax
	imul %rax, %rsi
	mov %rdi, %rax
	jmp 2f
1:	sub $8, %rdx
	mov %rsi, (%rdi,%rdx)
2:	cmp $8, %rdx
	jae 1b
	jmp 4f
3:	dec %rdx
	mov %sil, (%rdi,%rdx)
4:	test %rdx, %rdx
	jnz 3b
	ret

	.section .note.GNU-stack, "", @progbits
