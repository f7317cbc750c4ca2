/* What is particular to 32-bit x86. The same source is built as a 64-bit program, to exec and be exec'd. */
#include <complex.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/msg.h>
#include <sys/sdt.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>

#include "scenario.h"

/* Runs the next program of the chain that the arguments name, if there is one. */
SCENARIO(relay)
{
	ticks(sizeof(long));
	close(-(int)sizeof(long));
	if (*arguments)
		execl(arguments[0], arguments[0], "relay", arguments[1], arguments[1] ? arguments[2] : NULL,
		      NULL);
}

struct mixed {
	char tag;
	long long big;
	double ratio;
};

KEEP long long widen(char tag, long long big, double ratio, short last)
{
	return big * tag + (long long)ratio + last;
}

KEEP struct mixed pack(int tag, long long big)
{
	return (struct mixed){ (char)tag, big, 0.25 };
}

KEEP float halve(float x)
{
	return x / 2;
}

KEEP double third(struct mixed from, long double more)
{
	return (double)((from.ratio + more) / 3);
}

KEEP long double lengthen(double x)
{
	return x * 2.0L;
}

KEEP float complex turn_left(float complex z)
{
	return -__imag__ z + __real__ z * I;
}

KEEP __attribute__((stdcall)) int pops(int a, int b, int depth)
{
	int sum = depth ? pops(a, b, depth - 1) : a - b;

	NOT_A_TAIL_CALL();
	return sum;
}

SCENARIO(values)
{
	REQUIRE(widen(-2, 5000000000, 1.5, -3) == -10000000002);
	REQUIRE(third(pack('x', -(1LL << 40)), 1.25L) == 0.5);
	REQUIRE(halve(3) == 1.5F && lengthen(0.75) == 1.5L);
	REQUIRE(turn_left(1 + 2 * I) == -2 + I);
	REQUIRE(pops(7, 9, 2) == -2);
	ticks(1);
}

static void format(char *text, size_t size, const char *pattern, ...)
{
	va_list list;

	va_start(list, pattern);
	vsnprintf(text, size, pattern, list);
	va_end(list);
}

SCENARIO(library)
{
	int file = open64("sparse", O_RDWR | O_CREAT, 0600);
	struct stat64 status;
	char text[64];

	snprintf(text, sizeof text, "%ld %lld %g %Lg %s", -1L, 1LL << 40, 0.5, 2.5L, "end");
	format(text, sizeof text, "%llx %g %s", 1ULL << 33, 1.5, "listed");
	REQUIRE(strtod("2.5", NULL) == 2.5 && strtoll("-5000000000", NULL, 10) == -5000000000);
	REQUIRE(lldiv(10000000007, 10).rem == 7);
	REQUIRE(pwrite64(file, "x", 1, 5000000000) == 1 && fstat64(file, &status) == 0);
	REQUIRE(lseek64(file, 0xffffffff, SEEK_SET) == 0xffffffff && lseek64(-1, 0, SEEK_SET) == -1);
	REQUIRE(mmap64(NULL, 4096, PROT_READ, MAP_SHARED, file, 1LL << 32) != MAP_FAILED);
}

#ifdef __i386__
/* The C library may or may not go through socketcall and ipc. */
SCENARIO(multiplexed)
{
	int ends[2], id = shmget(IPC_PRIVATE, 4096, 0600);
	char text[8];
	void *attached;

	REQUIRE(syscall(SYS_socketcall, 8, (long[]){ AF_UNIX, SOCK_STREAM, 0, (long)ends }) == 0);
	REQUIRE(syscall(SYS_socketcall, 9, (long[]){ ends[0], (long)"ping", 4, MSG_NOSIGNAL }) == 4);
	REQUIRE(syscall(SYS_socketcall, 10, (long[]){ ends[1], (long)text, sizeof text, 0 }) == 4);
	REQUIRE(syscall(SYS_socketcall, 9, NULL) == -1);
	REQUIRE(syscall(SYS_mmap, (long[]){ 0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0 }) != -1);
	REQUIRE(syscall(SYS_ipc, 21, id, SHM_RDONLY, &attached, NULL) == 0);
	REQUIRE(shmctl(id, IPC_RMID, NULL) == 0);
	printf("%lu\n", (unsigned long)attached);
}

static volatile int handled;

KEEP void plain_handler(int signal)
{
	handled += tick(signal) > 0;
}

/* Such a handler gets a frame of the old kind, which does not say where the alternate stack is. */
SCENARIO(handler_without_siginfo)
{
	char room[1 << 16];

	REQUIRE(sigaltstack(&(stack_t){ .ss_sp = room, .ss_size = sizeof room }, NULL) == 0);
	REQUIRE(sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = plain_handler, .sa_flags = SA_ONSTACK },
			  NULL) == 0);
	REPEAT(3)
		raise(SIGUSR1);
	REQUIRE(handled == 3);
}

KEEP void informed_handler(int signal, siginfo_t *info, void *context)
{
	handled += tick(signal) > 0;
}

SCENARIO(both_kinds_of_handler)
{
	REQUIRE(signal(SIGUSR1, plain_handler) != SIG_ERR);
	handle(SIGUSR2, informed_handler, 0);
	raise(SIGUSR1);
	raise(SIGUSR2);
	REQUIRE(handled == 2);
}

/* An operand that is in two registers is written as the first alone. */
SCENARIO(wide_marker)
{
	volatile long long seed = 1LL << 33 | 9;
	long long wide = seed;

	__asm__("" : "+A"(wide));
	DTRACE_PROBE2(narrow, wide, wide, (int)wide);
}

/* A trap that is taken while SIGTRAP is blocked resets its handler, however these were set. */
SCENARIO(old_signal_calls)
{
	unsigned long set = 1 << (SIGTRAP - 1);
	unsigned long action[4] = { (unsigned long)plain_handler, 0, SA_RESTART, 0 };

	REPEAT(2) {
		REQUIRE((turn ? syscall(SYS_signal, SIGTRAP, plain_handler)
			      : syscall(SYS_sigaction, SIGTRAP, action, NULL)) != -1);
		REQUIRE(syscall(SYS_sigprocmask, SIG_BLOCK, &set, NULL) == 0);
		raise(SIGTRAP);
		ticks(3);
		REQUIRE(handled == turn);
		REQUIRE(syscall(SYS_ssetmask, 0) == (long)set);
		REQUIRE(handled == turn + 1);
	}
}

/* The call that jumps back has no arguments, so it is higher up the stack than setjmp was. */
jmp_buf landing;
void fewer_arguments(void);
ASM_FUNCTION(fewer_arguments,
	     "push %ebx; .cfi_adjust_cfa_offset 4; .cfi_offset %ebx, -8\n"
	     "call 1f; 1: pop %ebx; addl $_GLOBAL_OFFSET_TABLE_ + (. - 1b), %ebx\n"
	     "sub $20, %esp; lea landing@GOTOFF(%ebx), %eax; push %eax; .cfi_adjust_cfa_offset 24\n"
	     "call _setjmp@PLT; add $16, %esp; .cfi_adjust_cfa_offset -16\n"
	     "test %eax, %eax; jnz 2f; call jump_back\n"
	     "2: sub $12, %esp; push $1; .cfi_adjust_cfa_offset 16\n"
	     "call tick; add $24, %esp; pop %ebx; .cfi_adjust_cfa_offset -28; ret");

KEEP void jump_back(void)
{
	longjmp(landing, 1);
}

SCENARIO(jump_from_higher_up)
{
	fewer_arguments();
}

/* Each of these starts with a call, which a probe displaces, and returns the address that the call pushed. */
char *own_address(void), *address_by_thunk(void), *address_by_pointer(char *(*)(void)), *thunk(void);
ASM_FUNCTION(own_address, "call 1f; 1: pop %eax; ret");
ASM_FUNCTION(thunk, "nop; mov (%esp), %eax; ret");
ASM_FUNCTION(address_by_thunk, "call thunk; ret");
ASM_FUNCTION(address_by_pointer, "call *4(%esp); ret");

SCENARIO(displaced_calls)
{
	REPEAT(3) {
		REQUIRE(own_address() == (char *)own_address + 5);
		REQUIRE(address_by_thunk() == (char *)address_by_thunk + 5);
		REQUIRE(address_by_pointer(thunk) == (char *)address_by_pointer + 4);
	}
}
#else
/* The upper halves of the registers mean nothing to a 32-bit syscall. */
SCENARIO(narrow_syscall)
{
	enum { NARROW_WRITE = 4 };
	char *text = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
	long result;

	strcpy(text, "narrow\n");
	REPEAT(3) {
		__asm__ volatile("int $0x80"
				 : "=a"(result)
				 : "a"(NARROW_WRITE), "b"(1), "c"((long)text | 1L << 40), "d"(7)
				 : "r8", "r9", "r10", "r11", "memory");
		REQUIRE(result == 7);
	}
}
#endif
