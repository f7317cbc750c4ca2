/* The ways in which code reaches a function that it imports. Built with -fno-builtin. */
#include <dlfcn.h>
#include <strings.h>

#include "scenario.h"

static const char *volatile digit = "2";
enum { DIGIT_VALUE = 4 };

KEEP long forward(const char *text)
{
	return a64l(text);
}

SCENARIO(tail_call)
{
	REPEAT(10)
		REQUIRE(forward(digit) == DIGIT_VALUE);
}

/* Taking the address as well moves the stub to .plt.got, or makes the stub the function's address. */
SCENARIO(address_taken)
{
	long (*volatile pointer)(const char *) = a64l;

	REPEAT(5)
		REQUIRE(pointer(digit) + a64l(digit) == 2 * DIGIT_VALUE);
	REQUIRE(pointer == dlsym(RTLD_DEFAULT, "a64l"));
}

long call_by_register(const char *text);
#ifdef __i386__
ASM_FUNCTION(call_by_register, "call 1f; 1: pop %eax; add $_GLOBAL_OFFSET_TABLE_ + (. - 1b), %eax\n"
			       "mov a64l@GOT(%eax), %eax; push 4(%esp); call *%eax; pop %ecx; ret");
#else
ASM_FUNCTION(call_by_register,
	     BY_PROCESSOR("push %rbx; mov a64l@GOTPCREL(%rip), %rbx; call *%rbx; pop %rbx; ret",
			  "stp x19, x30, [sp, -16]!; adrp x19, :got:a64l; ldr x19, [x19, :got_lo12:a64l]\n"
			  "blr x19; ldp x19, x30, [sp], 16; ret"));
#endif

SCENARIO(through_register)
{
	REPEAT(10)
		REQUIRE(call_by_register(digit) == DIGIT_VALUE);
}

long jump_by_slot(const char *text);
#ifdef __i386__
ASM_FUNCTION(jump_by_slot, "call 1f; 1: pop %eax; add $_GLOBAL_OFFSET_TABLE_ + (. - 1b), %eax\n"
			   "jmp *a64l@GOT(%eax)");
#else
ASM_FUNCTION(jump_by_slot, BY_PROCESSOR("jmp *a64l@GOTPCREL(%rip)",
					"adrp x1, :got:a64l; ldr x1, [x1, :got_lo12:a64l]; br x1"));
#endif

/* Where the stub is the function's address, the slot leads to the stub. */
SCENARIO(through_slot)
{
	REPEAT(10)
		REQUIRE(jump_by_slot(digit) == DIGIT_VALUE);
}

/* In glibc each pair resolves to one body. */
SCENARIO(shared_bodies)
{
	char room[2], *volatile copy = room;

	REPEAT(2)
		memcpy(copy, digit, 2);
	REPEAT(3)
		memmove(copy, digit, 2);
	REPEAT(4)
		REQUIRE(index(copy, '2'));
	REPEAT(5)
		REQUIRE(strchr(copy, '2'));
}

KEEP int by_value(const void *left, const void *right)
{
	return a64l(left) - a64l(right);
}

SCENARIO(callback)
{
	char words[][2] = { "b", "a" };

	qsort(words, 2, sizeof *words, by_value);
	REQUIRE(words[0][0] == 'a');
}
