/* Machine code that is awkward to probe. Each scenario calls its function `subject_*` ROUNDS times. */
#include <asm/prctl.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <ucontext.h>

#include "scenario.h"

enum { ROUNDS = 20 };

static void await_tracer(void)
{
	char byte;

	REQUIRE(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) == 0);
}

#define ROOMY "nopl 0(%rax, %rax); nopl 0(%rax, %rax);"
#define SCRATCH "rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11"
#define VECTORS "0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15"

/* Whether the given flags, and every scratch and vector register, come through a call. */
bool state_survives(long flags);
ASM_FUNCTION(subject_idle, ROOMY "ret");
ASM_FUNCTION(state_survives,
	     "push %rbx; push %rdi; popf; pushf; pop %rbx\n"
	     ".set n, 1; .irp x, " VECTORS "; mov $n, %eax; movq %rax, %xmm\\x; .set n, n + 1; .endr\n"
	     ".irp r, " SCRATCH "; mov $-n, %\\r; .set n, n + 1; .endr\n"
	     "call subject_idle\n"
	     "pushf; cmp (%rsp), %rbx; pop %rbx; cld; jne 1f\n"
	     ".set n, 17; .irp r, " SCRATCH "; cmp $-n, %\\r; jne 1f; .set n, n + 1; .endr\n"
	     ".set n, 1; .irp x, " VECTORS
	     "; movq %xmm\\x, %rax; cmp $n, %rax; jne 1f; .set n, n + 1; .endr\n"
	     "1: sete %al; pop %rbx; ret");

SCENARIO(live_registers)
{
	static const long flags[] = { 0, 0x1, 0x4, 0x10, 0x40, 0x80, 0x400, 0x800, 0xcd5, 0x841 };

	REPEAT(ROUNDS) {
		errno = EXDEV;
		REQUIRE(state_survives(flags[turn % 10]) && errno == EXDEV);
	}
}

/* Fills the red zone, and then passes an entry and a system call before it reads it back. */
bool red_zone_survives(void);
ASM_FUNCTION(red_zone_survives,
	     ".set n, 8; .rept 16; movq $n, -n(%rsp); .set n, n + 8; .endr; jmp subject_leaf");
ASM_FUNCTION(subject_leaf, ROOMY "mov $110, %eax; syscall\n"
				 ".set n, 8; .rept 16; cmpq $n, -n(%rsp); jne 1f; .set n, n + 8; .endr\n"
				 "1: sete %al; ret");

SCENARIO(red_zone)
{
	REPEAT(ROUNDS)
		REQUIRE(red_zone_survives());
}

void call_on_stack(void *top);
ASM_FUNCTION(call_on_stack, "mov %rsp, %rdx; mov %rdi, %rsp; call subject_idle; mov %rdx, %rsp;" ROOMY "ret");

SCENARIO(full_stack)
{
	char *pages = mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(mprotect(pages, 4096, PROT_NONE) == 0);
	REPEAT(ROUNDS)
		call_on_stack(pages + 4096 + sizeof(void *));
}

/* One load stands at an entry, and one at a return address. */
long subject_load(const long *first, const long *second);
extern const char second_load[];
ASM_FUNCTION(subject_load, "mov (%rdi), %rax; nop; nop; call subject_idle\n"
			   "second_load: add (%rsi), %rax;" ROOMY "ret");

static void supply_operand(int signal, siginfo_t *info, void *context)
{
	static const long operand = 21;
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	bool first = registers[REG_RDI] == 0;

	REQUIRE(registers[REG_RIP] == (first ? (greg_t)subject_load : (greg_t)second_load) && !info->si_addr);
	registers[first ? REG_RDI : REG_RSI] = (greg_t)&operand;
}

SCENARIO(faulting_load)
{
	handle(SIGSEGV, supply_operand, 0);
	REPEAT(ROUNDS)
		REQUIRE(subject_load(NULL, NULL) == 42);
}

void subject_illegal(void);
ASM_FUNCTION(subject_illegal, "ud2;" ROOMY "ret");

static void skip_illegal(int signal, siginfo_t *info, void *context)
{
	greg_t *next = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	REQUIRE(info->si_addr == subject_illegal && *next == (greg_t)subject_illegal);
	*next += 2;
}

SCENARIO(illegal_instruction)
{
	handle(SIGILL, skip_illegal, 0);
	REPEAT(ROUNDS)
		subject_illegal();
}

/* No decoder knows this byte, and neither does the processor. */
void subject_undecodable(void);
ASM_FUNCTION(subject_undecodable, ".byte 0x06;" ROOMY "ret");

static void skip_undecodable(int signal, siginfo_t *info, void *context)
{
	REQUIRE(((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]++ == (greg_t)subject_undecodable);
}

SCENARIO(undecodable)
{
	handle(SIGILL, skip_undecodable, 0);
	REPEAT(ROUNDS)
		subject_undecodable();
}

long subject_flags(void);
ASM_FUNCTION(subject_flags, "pushf; pop %rax; ret");

/* With no memory for a copy, the instruction must be stepped. */
SCENARIO(flags_without_memory)
{
	enum { TRAP_FLAG = 0x100 };

	REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){ 0, 0 }) == 0);
	await_tracer();
	REPEAT(ROUNDS)
		REQUIRE(!(subject_flags() & TRAP_FLAG));
}

/* The load, which faults, is within the five bytes that a jump at the entry needs. */
long subject_interrupted(const long *operand);
ASM_FUNCTION(subject_interrupted, "nop; mov (%rdi), %rax;" ROOMY "ret");

static void work_in_handler(int signal, siginfo_t *info, void *context)
{
	static const long operand = 21;

	await_tracer();
	REPEAT(ROUNDS)
		REQUIRE(subject_interrupted(&operand) == operand);
	((ucontext_t *)context)->uc_mcontext.gregs[REG_RDI] = (greg_t)&operand;
}

SCENARIO(context_in_the_way)
{
	handle(SIGSEGV, work_in_handler, 0);
	REQUIRE(subject_interrupted(NULL) == 21);
}

/* A thread asleep in it stands past the five bytes, until its read is restarted. */
long subject_reader(int descriptor, char *byte, long count);
ASM_FUNCTION(subject_reader, "nop; xor %eax, %eax; syscall;" ROOMY "ret");

static int channel[2];

static void *sleep_in_subject(void *unused)
{
	char byte;

	about_to_sleep();
	REQUIRE(subject_reader(channel[0], &byte, 1) == 1 && byte == 'x');
	return NULL;
}

SCENARIO(sleeper_in_the_way)
{
	REQUIRE(pipe(channel) == 0);
	pthread_t reader = start_sleeper(sleep_in_subject, NULL, SYS_read);

	await_tracer();
	REPEAT(ROUNDS)
		REQUIRE(subject_reader(-1, NULL, 0) == -EBADF);
	REQUIRE(write(channel[1], "x", 1) == 1);
	thread_join(reader);
}

const char *subject_caller(void);
ASM_FUNCTION(tell_return_address, "mov (%rsp), %rax; ret");
ASM_FUNCTION(subject_caller, "call tell_return_address; ret");

SCENARIO(displaced_call)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_caller() == (const char *)subject_caller + 5);
}

volatile int counter;
void subject_counter(void);
ASM_FUNCTION(subject_counter, "addl $3, counter(%rip); ret");

SCENARIO(relative_operand)
{
	REPEAT(ROUNDS)
		subject_counter();
	REQUIRE(counter == 3 * ROUNDS);
}

long subject_branch(long, long, long, long in_rcx);
ASM_FUNCTION(subject_branch, "jrcxz 1f; mov $1, %eax; ret; 1: mov $2, %eax; ret");

SCENARIO(short_branch)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_branch(0, 0, 0, turn % 2) == 2 - turn % 2);
}

/* rdsspq does nothing without a shadow stack, and older disassemblers do not know it. */
long subject_novel(long n);
ASM_FUNCTION(subject_novel, "rdsspq %rcx; call subject_idle; rdsspq %rcx; lea 1(%rdi), %rax; ret");

SCENARIO(novel_instruction)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_novel(turn) == turn + 1);
}

/* Nothing lies between these functions. */
void subject_tiny(void);
long after_tiny(long n);
ASM_FUNCTION(subject_tiny, "ret");
ASM_FUNCTION(after_tiny, "mov %edi, %eax; ret");

SCENARIO(no_room)
{
	REPEAT(ROUNDS) {
		subject_tiny();
		REQUIRE(after_tiny(turn) == turn);
	}
}

/* Its second instruction is entered by a loop, by a neighbour, and through a pointer in data. */
long subject_shared(long n), by_neighbour(long n);
extern long (*const shared_middle)(long n);
ASM_FUNCTION(subject_shared,
	     "inc %edi; .Lmiddle: inc %edi; test $3, %edi; jnz .Lmiddle; mov %edi, %eax; ret");
ASM_FUNCTION(by_neighbour, "add $8, %edi; jmp .Lmiddle");
__asm__(".pushsection .data; shared_middle: .quad .Lmiddle; .popsection");

SCENARIO(entered_midway)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_shared(3) == 8 && by_neighbour(3) == 12 && shared_middle(3) == 4);
}

/* Only a table of offsets says that the byte after the return address is a target. */
long subject_switch(long choice);
ASM_FUNCTION(subject_switch,
	     "xor %eax, %eax; lea .Ltable(%rip), %rdx; movslq (%rdx, %rdi, 4), %rcx\n"
	     "add %rdx, %rcx; jmp *%rcx\n"
	     ".Lcase0: call subject_idle; inc %eax; .Lcase1: inc %eax; .Lcase2: inc %eax; ret\n"
	     ".pushsection .rodata; .balign 4\n"
	     ".Ltable: .long .Lcase0 - .Ltable, .Lcase1 - .Ltable, .Lcase2 - .Ltable; .popsection");

SCENARIO(jump_table)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_switch(turn % 3) == 3 - turn % 3);
}

/* What looks like padding after it is run through. */
long subject_sliding(long n);
ASM_FUNCTION(subject_sliding, "inc %edi");
__asm__(".pushsection .text;" ROOMY ".popsection");
ASM_FUNCTION(slide_end, "mov %edi, %eax; ret");

SCENARIO(live_padding)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_sliding(turn) == turn + 1);
}

long subject_unsized(long n);
__asm__(".pushsection .text; .globl subject_unsized; .type subject_unsized, @function\n"
	"subject_unsized: lea 2(%rdi), %rax; ret; .popsection");

SCENARIO(size_zero)
{
	REPEAT(ROUNDS)
		REQUIRE(subject_unsized(turn) == turn + 2);
}

void subject_marked(void);
ASM_FUNCTION(subject_marked, "endbr64;" ROOMY "ret");

SCENARIO(branch_marker)
{
	REPEAT(ROUNDS) {
		subject_marked();
		REQUIRE(memcmp(subject_marked, "\xf3\x0f\x1e\xfa", 4) == 0);
	}
}

__attribute__((cold)) KEEP void complain(void)
{
	counter++;
}

KEEP long subject_split(long n)
{
	if (n % 2) {
		complain();
		complain();
		return tick(n) + counter;
	}
	return 0;
}

SCENARIO(cold_part)
{
	REPEAT(ROUNDS)
		subject_split(turn);
	REQUIRE(counter == ROUNDS);
}

long subject_segment(void);
ASM_FUNCTION(subject_segment, "mov %gs:0, %rax; ret");

static void use_gs(void (*set_base)(long *base))
{
	static long block[512] = { 77 };

	ticks(ROUNDS);
	set_base(block);
	REPEAT(ROUNDS)
		REQUIRE(subject_segment() == 77);
	for (int i = 1; i < 512; i++)
		REQUIRE(block[i] == 0);
}

static void set_by_syscall(long *base)
{
	REQUIRE(syscall(SYS_arch_prctl, ARCH_SET_GS, base) == 0);
}

static void set_by_instruction(long *base)
{
	enum { HAS_FSGSBASE = 2 };

	if (getauxval(AT_HWCAP2) & HAS_FSGSBASE)
		__asm__ volatile("wrgsbase %0" : : "r"(base) : "memory");
	else
		set_by_syscall(base);
}

SCENARIO(gs_by_syscall)
{
	use_gs(set_by_syscall);
}

SCENARIO(gs_by_instruction)
{
	use_gs(set_by_instruction);
}

/* Number 20 is getpid in the 32-bit table and writev in the 64-bit one. */
SCENARIO(other_abi)
{
	long result = 20;

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	REQUIRE(result == getpid());
}
