/* Control flow that does not follow call and return. */
#include <execinfo.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

static jmp_buf escape;
static volatile bool trapdoor_open = true;

KEEP void fall(int floors)
{
	if (floors > 1)
		fall(floors - 1);
	else if (trapdoor_open)
		longjmp(escape, 7);
	NOT_A_TAIL_CALL();
}

KEEP int land(void)
{
	if (setjmp(escape) == 0)
		fall(4);
	return tick(0) + 1;
}

SCENARIO(long_jumps)
{
	REPEAT(10)
		REQUIRE(land() == 2);
}

/* Each frame is as large as a coroutine's whole stack, and together they make the thread's stack grow. */
KEEP void sink(int floors)
{
	volatile char ballast[100000];

	ballast[0] = 1;
	if (floors > 1)
		sink(floors - 1);
	else if (ballast[0])
		longjmp(escape, 1);
	NOT_A_TAIL_CALL();
}

SCENARIO(large_frames)
{
	if (setjmp(escape) == 0)
		sink(4);
	REQUIRE(tick(0) == 1);
}

/* The same call instruction runs again with the same stack pointer, which must not pass for a tail call. */
static void *bare_escape[5];

KEEP void bail_out(void)
{
	__builtin_longjmp(bare_escape, 1);
}

SCENARIO(unannounced_jumps)
{
	static volatile int attempts;

	__builtin_setjmp(bare_escape);
	if (attempts++ < 10) {
		bail_out();
		abort();
	}
	ticks(1);
}

KEEP bool is_odd(long n);

KEEP bool is_even(long n)
{
	return n == 0 ? true : is_odd(n - 1);
}

KEEP bool is_odd(long n)
{
	return n == 0 ? false : is_even(n - 1);
}

SCENARIO(tail_calls)
{
	REPEAT(3)
		REQUIRE(is_even(4));
}

KEEP long dig(long levels)
{
	long below = levels > 1 ? dig(levels - 1) : 0;

	NOT_A_TAIL_CALL();
	return below + 1;
}

SCENARIO(recursion)
{
	REQUIRE(dig(15000) == 15000);
}

KEEP void look_back(void)
{
	void *frames[16];
	int count = backtrace(frames, 16);

	REQUIRE(frames[1] == __builtin_return_address(0));
	printf("%d frames, called from %+td\n", count, (char *)frames[1] - (char *)main);
}

SCENARIO(own_backtrace)
{
	REPEAT(5)
		look_back();
}

enum { COROUTINES = 3, TURNS = 8, STACK_SIZE = 1 << 15 };
static _Alignas(16) char stacks[COROUTINES][STACK_SIZE];
static void (*give_way)(int self);

KEEP long take_turn(int self, long turn)
{
	give_way(self);
	return self * 100 + turn;
}

KEEP void coroutine(int self)
{
	REPEAT(TURNS)
		REQUIRE(take_turn(self, turn) == self * 100 + turn);
}

static ucontext_t contexts[COROUTINES], home;

static void make_contexts(void)
{
	REPEAT(COROUTINES) {
		getcontext(&contexts[turn]);
		contexts[turn].uc_stack.ss_sp = stacks[turn];
		contexts[turn].uc_stack.ss_size = STACK_SIZE;
		contexts[turn].uc_link = &home;
		makecontext(&contexts[turn], (void (*)(void))coroutine, 1, (int)turn);
	}
}

static void go_home(int self)
{
	swapcontext(&contexts[self], &home);
}

static void *visit(void *context)
{
	swapcontext(&home, context);
	return NULL;
}

SCENARIO(scheduled)
{
	give_way = go_home;
	make_contexts();
	REPEAT(COROUTINES *(TURNS + 1))
		visit(&contexts[turn % COROUTINES]);
}

SCENARIO(migrating)
{
	give_way = go_home;
	make_contexts();
	REPEAT(COROUTINES *(TURNS + 1))
		thread_join(thread_start(visit, &contexts[turn % COROUTINES]));
}

/* A switch that no library call gives away, from one coroutine straight to the next. */
void switch_stacks(void **save, void *resume);
#ifdef __x86_64__
enum { FRAME_WORDS = 8, RETURN_WORD = 6 };
ASM_FUNCTION(switch_stacks, ".irp r, rbx, rbp, r12, r13, r14, r15; push %\\r; .endr\n"
			    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
			    ".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret");
#elif defined __i386__
enum { FRAME_WORDS = 6, RETURN_WORD = 4 };
ASM_FUNCTION(switch_stacks, "mov 4(%esp), %eax; mov 8(%esp), %edx\n"
			    ".irp r, ebx, ebp, esi, edi; push %\\r; .endr\n"
			    "mov %esp, (%eax); mov %edx, %esp\n"
			    ".irp r, edi, esi, ebp, ebx; pop %\\r; .endr; ret");
#else
enum { FRAME_WORDS = 24, RETURN_WORD = 0 };
ASM_FUNCTION(switch_stacks, ".irp r, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30\n"
			    "str x\\r, [sp, -16]!; .endr\n"
			    "mov x2, sp; str x2, [x0]; mov sp, x1\n"
			    ".irp r, 30, 29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19\n"
			    "ldr x\\r, [sp], 16; .endr; ret");
#endif

static void *saved[COROUTINES + 1];

static void pass_on(int self)
{
	switch_stacks(&saved[self], saved[(self + 1) % COROUTINES]);
}

static void begin(void)
{
	static int begun;
	int self = begun++;

	coroutine(self);
	switch_stacks(&saved[self], saved[self + 1]);
}

SCENARIO(hand_to_hand)
{
	give_way = pass_on;
	REPEAT(COROUTINES) {
		void **frame = (void **)(stacks[turn] + STACK_SIZE) - FRAME_WORDS;

		frame[RETURN_WORD] = begin;
		saved[turn] = frame;
	}
	switch_stacks(&saved[COROUTINES], saved[0]);
}

/* Generated code calls tick, is compared with what was written, and is then replaced. */
static void generate_and_run(int protection)
{
#ifdef __x86_64__
	/* push %rax; call *%rsi; add $N, %rax; pop %rcx; ret */
	unsigned char text[] = { 0x50, 0xff, 0xd6, 0x48, 0x83, 0xc0, 0, 0x59, 0xc3 };
#elif defined __i386__
	/* jmp 1f; 2: pop %ecx; nop; add $N, %eax; ret; 1: push 4(%esp); call *12(%esp); jmp 2b */
	unsigned char text[] = { 0xeb, 6,    0x59, 0x90, 0x83, 0xc0, 0,	 0xc3, 0xff,
				 0x74, 0x24, 4,	   0xff, 0x54, 0x24, 12, 0xeb, 0xf0 };
#else
	/* str x30, [sp, -16]!; blr x1; add x0, x0, N; ldr x30, [sp], 16; ret */
	unsigned text[] = { 0xf81f0ffe, 0xd63f0020, 0, 0xf84107fe, 0xd65f03c0 };
#endif
	void *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	long (*generated)(long, long (*)(long)) = page;

	REPEAT(10) {
		text[BY_PROCESSOR(6, 2)] = BY_PROCESSOR(turn, 0x91000000 | turn << 10);
		REQUIRE(mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0);
		memcpy(page, text, sizeof text);
		__builtin___clear_cache(page, (char *)page + sizeof text);
		REQUIRE(mprotect(page, 4096, protection) == 0);
		REQUIRE(generated(1, tick) == 6 + turn);
		REQUIRE(memcmp(page, text, sizeof text) == 0);
	}
}

SCENARIO(writable_code)
{
	generate_and_run(PROT_READ | PROT_WRITE | PROT_EXEC);
}

SCENARIO(sealed_code)
{
	generate_and_run(PROT_READ | PROT_EXEC);
}
