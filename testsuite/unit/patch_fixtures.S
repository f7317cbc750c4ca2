/*
 * Awkward code for patch.c, which copies it elsewhere to run it. A fixture starts with long f(long n), and
 * says how its SITE must be patched. Fixtures have no padding but their own. See struct fixture.
 */
#include "patch_fixtures.h"

#define ABSOLUTE(label) (label - fixture_bytes + FIXTURE_BASE)

.macro FIXTURE name, outcome, flags=0
	.balign 64, 0x06
	.pushsection .data.rel.ro, 0
	.quad .Lname\@, \outcome, \flags
	.long 100f - fixture_bytes, 101f - fixture_bytes, 102f - fixture_bytes, 0
	.popsection
	.pushsection .rodata.names, "a"
.Lname\@: .asciz "\name"
	.popsection
100:
	FUNCTION
.endm

.macro FUNCTION
	.pushsection .data.rel.ro, 1
	.long 103f - fixture_bytes, 104f - fixture_bytes
	.popsection
103:
.endm

#define END 104:
#define NEXT END; FUNCTION
#define SITE 101:
#define DATA 102: .balign 8, 0x06
#define DONE END; DATA

/* Ten bytes that can move out of the way. */
#define RUN add $0x11, %rax; xor $0x22, %eax; inc %rax

	.section .data.rel.ro, "aw"
	.balign 8
	.globl fixtures, fixtures_end, fixture_functions, fixture_functions_end, fixture_bytes, fixture_bytes_end
fixtures:
	.subsection 1
fixture_functions:

	.section .rodata
	.balign 64
fixture_bytes:
	.fill 192, 1, 0x06

FIXTURE roomy_entry, BY_JUMP
SITE	push %rbx
	mov %rdi, %rbx
	lea 3(%rbx), %rax
	pop %rbx
	ret
DONE

FIXTURE rip_relative_operands, BY_JUMP
SITE	cmpl $7, 1f(%rip)
	movw $0x1234, 2f(%rip)
	movzwl 2f(%rip), %eax
	adc 1f(%rip), %eax
	pshufd $0x1b, 3f(%rip), %xmm0
	movd %xmm0, %ecx
	lea 1f(%rip), %rdx
	ret
DONE
1:	.long 5
2:	.long 0x77777777
	.balign 16
3:	.long 0x11111111, 0x22222222, 0x33333333, 0x44444444

FIXTURE counted_branches, BY_JUMP
	xor %eax, %eax
	mov %rdi, %rcx
SITE	jrcxz 2f
	add $1, %rax
1:	add $3, %rax
	loop 1b
	mov %edi, %ecx
	jecxz 2f
	{disp32} jmp 2f
2:	ret
DONE

FIXTURE every_call, BY_CALL
	lea 1f(%rip), %r11
	mov %r11, 2f(%rip)
	push %r11
	push %rdi
SITE	mov %rdi, %rax
	call 1f
	call *%r11
	call *8(%rsp)
	call *2f(%rip)
	lea 2f(%rip), %r9
	xor %r10d, %r10d
	notrack call *(%r9,%r10,8)
	mov %r11, -8(%rsp)
	call *-8(%rsp)
	.byte 0x66, 0x66, 0x48
	call 1f
	add $16, %rsp
	ret
NEXT
1:	add (%rsp), %rax
	ret
DONE
2:	.quad 0

FIXTURE call_after_push, BY_JUMP
SITE	push %rdi
	call 1f
	pop %rax
	ret
NEXT
1:	mov (%rsp), %rdx
	ret
DONE

FIXTURE call_under_shadow_stack, REFUSED, KEEP_CALLS
SITE	call 1f
	ret
NEXT
1:	mov %rdi, %rax
	ret
DONE

FIXTURE prefixed_slot_call, BY_CALL, PAST_PREFIXES
	lea 1f(%rip), %rax
	mov %rax, 2f(%rip)
	.byte 0x66, 0x48
SITE	call *2f(%rip)
	ret
NEXT
1:	mov (%rsp), %rax
	ret
DONE
2:	.quad 0

FIXTURE linker_stub, BY_JUMP, PAST_PREFIXES
	lea 2f(%rip), %rax
	mov %rax, 3f(%rip)
	jmp 1f
END
1:	endbr64
	.byte 0xf2
SITE	jmp *3f(%rip)
FUNCTION
2:	mov %rdi, %rax
	ret
DONE
3:	.quad 0

FIXTURE return_to_endbr, BY_JUMP
	call 1f
SITE	endbr64
	test %eax, %eax
	lea 1(%rdi), %rax
	ret
NEXT
1:	ret
DONE

FIXTURE lone_ret_with_padding, BY_JUMP
SITE	ret
END
	.nops 15
FUNCTION
	ret
DONE

FIXTURE lone_ret, REFUSED
SITE	ret
NEXT
	RUN
	ret
DONE

FIXTURE padding_that_runs, REFUSED
	call 2f
SITE	jmp 1f
NEXT
1:	inc %edi
END
	.nops 7
FUNCTION
2:	mov %edi, %eax
	ret
DONE

FIXTURE two_bytes_and_padding, BY_PADDING
	lea 1f(%rip), %rsi
	call *%rsi
SITE	call *%rsi
	ret
END
	.balign 32, 0xcc
FUNCTION
1:	add %rdi, %rax
	ret
DONE

FIXTURE two_bytes_and_a_run, BY_RUN
	mov %rdi, %rax
	RUN
	call 1f
SITE	jmp 1f
NEXT
1:	ret
DONE

FIXTURE one_byte_and_a_branch, BY_REDIRECTION
	mov %rdi, %rax
	test $1, %dil
	jz 1f
	push %rax
	call 2f
SITE	pop %rcx
1:	add $5, %rax
	ret
NEXT
2:	neg %rax
	ret
DONE

FIXTURE one_byte_and_a_backward_branch, BY_REDIRECTION
	push %rdi
	call 2f
SITE	pop %rcx
1:	add $5, %rax
	call 2f
	sub $1, %rcx
	jg 1b
	ret
NEXT
2:	ret
DONE

FIXTURE one_byte_and_a_cold_part, BY_REDIRECTION
	test $1, %dil
	{disp32} jz 3f
	push %rdi
	call 2f
SITE	pop %rax
1:	add $5, %rax
2:	ret
NEXT
3:	mov $9, %eax
	{disp32} jmp 1b
DONE

FIXTURE one_byte_and_a_tight_loop, REFUSED
SITE	cld
1:	dec %edi
	jns 1b
	ret
DONE

FIXTURE branch_over_lock, REFUSED
	test $1, %dil
	jz 1f
SITE	lock
1:	incl 2f(%rip)
	mov 2f(%rip), %eax
	ret
DONE
2:	.long 0

FIXTURE repeated_store, REFUSED
	mov %rdi, %rcx
	lea 1f(%rip), %rdi
SITE	rep stosb
	mov %rdi, %rax
	ret
DONE
1:	.quad 0

/* Each of these has a second way in, one byte after the site, that no branch shows. */
.macro TWO_CASES
	SITE
1:	cld
2:	lea 1(%rdi), %rax
	ret
.endm

FIXTURE relative_table, REFUSED
	and $1, %edi
	lea 3f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
	TWO_CASES
DONE
3:	.long 1b - 3b, 2b - 3b

FIXTURE table_with_a_pointer_into_it, REFUSED
	and $1, %edi
	lea 4f-4(%rip), %rsi
	lea 3f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
	TWO_CASES
DONE
3:	.long 1b - 3b, 2b - 3b
4:	.long 7, 8, 9

FIXTURE absolute_table, REFUSED, FIXED_ADDRESS
	and $1, %edi
	jmp *ABSOLUTE(3f)(,%rdi,8)
	TWO_CASES
DONE
3:	.quad ABSOLUTE(1b), ABSOLUTE(2b)

FIXTURE label_table, REFUSED
	and $1, %edi
	lea 3f(%rip), %rdx
	lea 1f(%rip), %rcx
	movslq (%rdx,%rdi,4), %rax
	add %rcx, %rax
	jmp *%rax
	TWO_CASES
DONE
3:	.long 0, 2b - 1b

/* Neither a switch nor a pointer to the function hides anything. */
FIXTURE table_elsewhere, BY_JUMP
SITE	and $1, %edi
	inc %edi
	lea 100b(%rip), %rsi
	lea 3f(%rip), %rdx
	movslq (%rdx,%rdi,4), %rax
	add %rdx, %rax
	jmp *%rax
1:	cld
2:	ret
DONE
3:	.long 1b - 3b, 1b - 3b, 2b - 3b

FIXTURE label_taken, REFUSED
	lea 2f(%rip), %rax
	jmp *%rax
NEXT
	TWO_CASES
DONE

FIXTURE label_as_immediate, REFUSED, FIXED_ADDRESS
	movq $ABSOLUTE(2f), -8(%rsp)
	jmp *-8(%rsp)
NEXT
	TWO_CASES
DONE

FIXTURE computed_within, REFUSED
	and $1, %edi
	lea 1f(%rip), %rax
	add %rdi, %rax
	jmp *%rax
	TWO_CASES
DONE

FIXTURE computed_from_outside, REFUSED
	lea 1f(%rip), %rax
	inc %rax
	jmp *%rax
NEXT
	TWO_CASES
DONE

/* The sum leaves the function that made it. */
FIXTURE computed_and_handed_on, REFUSED
	lea 1f(%rip), %rax
	inc %rax
	jmp 3f
NEXT
3:	jmp *%rax
NEXT
	TWO_CASES
DONE

/* The register's number is partly in a prefix, which the module's scan does not point to. */
FIXTURE computed_in_a_high_register, REFUSED
	lea 1f(%rip), %r11
	inc %r11
	jmp 3f
NEXT
3:	jmp *%r11
NEXT
	TWO_CASES
DONE

FIXTURE computed_after_a_call, REFUSED
	lea 1f(%rip), %rsi
	call 3f
	inc %rsi
	call *%rsi
3:	ret
NEXT
	TWO_CASES
DONE

/* A pointer to the function, which is only handed on, hides nothing. */
FIXTURE address_handed_on, BY_JUMP
	lea 1f(%rip), %rsi
	jmp 3f
NEXT
3:	jmp *%rsi
NEXT
	TWO_CASES
DONE

FIXTURE short_branch_from_a_neighbour, BY_REDIRECTION
	mov %rdi, %rax
	test $1, %dil
	jz 2f
	jmp 1f
NEXT
	TWO_CASES
DONE

FIXTURE called_in_the_middle, REFUSED
	call 2f
	ret
NEXT
	TWO_CASES
DONE

FIXTURE thread_resumes_inside, REFUSED, ENTERED_AFTER_SITE
	TWO_CASES
DONE

/* The branch could be redirected, but the computed jump to the same place could not. */
FIXTURE computed_and_branched, BY_RUN
	mov %rdi, %rax
	RUN
	test $1, %dil
	jz 2f
	jmp 3f
NEXT
SITE
1:	inc %edi
2:	lea 1(%rdi), %rax
	ret
NEXT
3:	lea 1b(%rip), %rax
	add $2, %rax
	jmp *%rax
DONE

/* The data would pass for a run of instructions, a return and padding. */
FIXTURE data_among_code, REFUSED, KEEP_CALLS
	lea 1f(%rip), %rax
	call 2f
SITE	jmp 2f
1:	.fill 12, 1, 0x50
	.byte 0xc3
	.balign 32, 0x90
NEXT
2:	mov 8(%rax), %rdx
	ret
DONE

FIXTURE restartable_sequence, REFUSED
	lea 2f(%rip), %rcx
	RUN
	call 1f
SITE	jmp 1f
NEXT
1:	ret
DONE
	.balign 32
2:	.quad 0, 0, 10, 0

FIXTURE code_of_no_function, BY_JUMP
	jmp 1f
END
1:
SITE	mov %edi, %eax
	add $1, %rax
	ret
DATA

FIXTURE plain_syscall, BY_JUMP, SYSCALL
	mov $FIXTURE_SYSCALL, %eax
SITE	syscall
	nop
	mov %rcx, %rax
	ret
DONE

FIXTURE syscall_with_two_ways_in, BY_JUMP, SYSCALL
	mov $FIXTURE_SYSCALL, %eax
	test $1, %dil
	jz 1f
	mov $FIXTURE_SYSCALL, %eax
1:
SITE	syscall
	nop
	ret
DONE

FIXTURE syscall_after_call, REFUSED, SYSCALL
	call 1f
SITE	syscall
	nop
	ret
NEXT
1:	mov $FIXTURE_SYSCALL, %eax
	ret
DONE

/* It does not run: the tests only need its bytes to stay. */
FIXTURE signal_trampoline, REFUSED, SYSCALL
	ret
NEXT
	nop
	mov $15, %rax
SITE	syscall
DONE

FIXTURE entry_before_syscall, REFUSED
	mov $FIXTURE_SYSCALL, %eax
	jmp 1f
NEXT
1:
SITE	cld
	syscall
	nop
	ret
DONE

fixture_bytes_end:

	.section .data.rel.ro
	.subsection 0
fixtures_end:
	.subsection 1
fixture_functions_end:

	.section .note.GNU-stack, "", @progbits
