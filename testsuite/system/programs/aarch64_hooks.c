/*
 * What AArch64's hooks must cope with: live registers, the end of a stack, thread pointers and landing pads.
 */
#include <sched.h>
#include <stdint.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "scenario.h"

enum { ROUNDS = 500, STACK_SIZE = 64 << 10 };

#define GENERALS "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29"
#define VECTORS GENERALS ",30,31"
#define CALLEE_SAVED "18,19,20,21,22,23,24,25,26,27,28,29,30"

struct state {
	uint64_t general[30], flags, float_status, vector[32][2];
};

/* Its arguments are captured, but its code is a lone ret. */
KEEP void subject_values(const char *text, double real)
{
}

ASM_FUNCTION(subject_idle, "ret");

/* Loads every register from a copy of the state on the stack, makes two calls, and stores them all back. */
void pass_through_calls(struct state *state);
ASM_FUNCTION(pass_through_calls, "sub sp, sp, #1024; str x0, [sp, #768]\n"
				 ".irp n," CALLEE_SAVED "; str x\\n, [sp, #640 + 8 * \\n]; .endr\n"
				 ".irp n,8,9,10,11,12,13,14,15; str d\\n, [sp, #832 + 8 * \\n]; .endr\n"
				 "mov x30, x0; ldp x0, x1, [x30, #240]; msr nzcv, x0; msr fpsr, x1\n"
				 ".irp n," VECTORS "; ldr q\\n, [x30, #256 + 16 * \\n]; .endr\n"
				 ".irp n," GENERALS "; ldr x\\n, [x30, #8 * \\n]; .endr\n"
				 "bl subject_idle; bl subject_values; ldr x30, [sp, #768]\n"
				 ".irp n," GENERALS "; str x\\n, [x30, #8 * \\n]; .endr\n"
				 ".irp n," VECTORS "; str q\\n, [x30, #256 + 16 * \\n]; .endr\n"
				 "mrs x0, nzcv; mrs x1, fpsr; stp x0, x1, [x30, #240]\n"
				 ".irp n,8,9,10,11,12,13,14,15; ldr d\\n, [sp, #832 + 8 * \\n]; .endr\n"
				 ".irp n," CALLEE_SAVED "; ldr x\\n, [sp, #640 + 8 * \\n]; .endr\n"
				 "add sp, sp, #1024; ret");

static void check_state(long turn)
{
	struct state before, after;
	uint64_t *words = (uint64_t *)&before;

	for (size_t i = 0; i < sizeof before / sizeof *words; i++)
		words[i] = (turn * 100 + i + 1) * 0x9e3779b97f4a7c15;
	before.flags = (turn & 15) << 28;
	before.float_status = turn & 0x1f;
	before.general[0] = turn % 50 ? (uintptr_t) "text" : 0x7000000; /* reading that one faults */
	memcpy(before.vector[0], &(double){ turn + 0.5 }, sizeof(double));
	after = before;
	pass_through_calls(&after);
	for (size_t i = 0; i < sizeof before / sizeof *words; i++)
		REQUIRE(((uint64_t *)&after)[i] == words[i]);
}

SCENARIO(live_registers)
{
	REPEAT(ROUNDS)
		check_state(turn);
}

static volatile sig_atomic_t alarms;

static void count_alarm(int signal, siginfo_t *info, void *context)
{
	alarms++;
}

/* Most of its time goes on hooks, so that is where the signals find it. Tells how many rounds it made. */
SCENARIO(live_registers_under_signals)
{
	long rounds = 0;

	handle(SIGALRM, count_alarm, 0);
	REPEAT(ROUNDS / 5) {
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 300 + turn }, NULL);
		while (alarms == turn)
			check_state(rounds++ * 50 + 1);
	}
	printf("%ld\n", rounds);
}

void call_on_stack(void *stack_pointer);
ASM_FUNCTION(call_on_stack, "mov x1, sp; mov x2, x30; mov sp, x0; bl subject_idle; mov sp, x1; ret x2");

/*
 * The stack pointer comes ever closer to a guard page. Nothing changes but the 32 bytes that a hook may use.
 */
SCENARIO(end_of_stack)
{
	size_t page = getpagesize();
	char *stack = (char *)mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + page;

	REQUIRE(mprotect(stack, page, PROT_READ | PROT_WRITE) == 0);
	REPEAT(ROUNDS) {
		int room = 16 * (7 - turn % 8);

		memset(stack, 0x5a, 256);
		call_on_stack(stack + room);
		for (int i = 0; i < 256; i++)
			REQUIRE(stack[i] == 0x5a || (i >= room - 40 && i < room - 8));
	}
}

static void *get_thread_pointer(void)
{
	void *pointer;

	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(pointer));
	return pointer;
}

static void set_thread_pointer(void *pointer)
{
	__asm__ volatile("msr tpidr_el0, %0" : : "r"(pointer) : "memory");
}

static atomic_int arrived;

static int tick_with_the_others(void *unused)
{
	for (arrived++; arrived < 3;)
		continue;
	ticks(ROUNDS);
	return 0;
}

/* Three threads of control in one address space. The children's thread pointer is their maker's, or null. */
static void run_three(int flags)
{
	static _Alignas(16) char stacks[2][STACK_SIZE];
	pid_t children[2];

	ticks(ROUNDS);
	REPEAT(2)
		children[turn] = clone(tick_with_the_others, stacks[turn] + STACK_SIZE, CLONE_VM | flags,
				       NULL, NULL, NULL);
	tick_with_the_others(NULL);
	REQUIRE(child_status(children[0]) == 0 && child_status(children[1]) == 0);
}

SCENARIO(shared_thread_pointer)
{
	run_three(0);
}

SCENARIO(no_thread_pointer)
{
	run_three(CLONE_SETTLS);
}

SCENARIO(vfork_child)
{
	ticks(ROUNDS);
	pid_t child = vfork();

	ticks(ROUNDS);
	if (!child)
		_exit(0);
	REQUIRE(child_status(child) == 0);
	ticks(ROUNDS);
}

static void *tick_under_two_pointers(void *unused)
{
	void *own = get_thread_pointer();
	char other[64];

	ticks(ROUNDS);
	set_thread_pointer(other);
	ticks(ROUNDS);
	REQUIRE(get_thread_pointer() == other);
	set_thread_pointer(own);
	ticks(2 * ROUNDS);
	return NULL;
}

SCENARIO(new_thread_pointer)
{
	tick_under_two_pointers(NULL);
}

SCENARIO(new_thread_pointer_among_threads)
{
	thread_join(thread_start(tick_under_two_pointers, NULL));
}

static void *_Atomic offered_pointer;
static void (*take_pointer)(void *) = set_thread_pointer;

static void *tick_under_offered_pointer(void *unused)
{
	void *own = get_thread_pointer();

	ticks(ROUNDS);
	for (arrived++; !offered_pointer;)
		continue;
	take_pointer(offered_pointer);
	arrived++;
	ticks(2 * ROUNDS);
	set_thread_pointer(own);
	arrived++;
	return NULL;
}

/* One thread takes the pointer of another that makes no syscall meanwhile, and so stays listed. */
static void offer_thread_pointer(void)
{
	pthread_t thread = thread_start(tick_under_offered_pointer, NULL);

	ticks(ROUNDS);
	while (arrived < 1)
		continue;
	for (offered_pointer = get_thread_pointer(); arrived < 2;)
		continue;
	ticks(ROUNDS);
	while (arrived < 3)
		continue;
	thread_join(thread);
}

SCENARIO(thread_pointer_taken_over)
{
	offer_thread_pointer();
}

SCENARIO(thread_pointer_taken_over_by_generated_code)
{
	static const uint32_t setter[] = { 0xd51bd040, 0xd65f03c0 }; /* msr tpidr_el0, x0; ret */
	char *code = mmap(NULL, sizeof setter, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, setter, sizeof setter);
	__builtin___clear_cache(code, code + sizeof setter);
	take_pointer = (void (*)(void *))code;
	offer_thread_pointer();
}

static long raw_read(char *byte)
{
	register long x0 __asm__("x0") = 0, x1 __asm__("x1") = (long)byte, x2 __asm__("x2") = 1;
	register long x8 __asm__("x8") = SYS_read;

	__asm__ volatile("svc #0" : "+r"(x0) : "r"(x1), "r"(x2), "r"(x8) : "memory");
	return x0;
}

/* With no thread pointer, it ticks for each byte of input. It must have none at the end either. */
SCENARIO(idle_without_thread_pointer)
{
	void *own = get_thread_pointer();
	char byte;

	puts("ready");
	set_thread_pointer(NULL);
	while (raw_read(&byte) == 1)
		ticks(ROUNDS);
	void *found = get_thread_pointer();

	set_thread_pointer(own);
	REQUIRE(!found);
}

/* Both functions are entered by blr, and the second returns by br, so each of the three pads is needed. */
void guarded_caller(void);
__asm__(".pushsection .text; .arch_extension pauth; .p2align 16; .popsection");
ASM_FUNCTION(guarded_caller, "paciasp; stp x29, x30, [sp, #-16]!; adr x0, subject_guarded; blr x0\n"
			     "bti j; ldp x29, x30, [sp], #16; autiasp; ret");
ASM_FUNCTION(subject_guarded, "bti c; nop; br x30");
__asm__(".pushsection .text; .p2align 16; .popsection");

SCENARIO(landing_pads)
{
	void (*volatile caller)(void) = guarded_caller;

	if (getauxval(AT_HWCAP2) & HWCAP2_BTI)
		REQUIRE(mprotect(guarded_caller, getpagesize(), PROT_READ | PROT_EXEC | PROT_BTI) == 0);
	REPEAT(ROUNDS)
		caller();
}
