/* Programs that use signals, among them those that a tracer uses too. */
#include <setjmp.h>
#include <sys/time.h>

#include "scenario.h"

static volatile sig_atomic_t received;

KEEP void on_signal(int signal, siginfo_t *info, void *context)
{
	received += tick(0);
}

static void change_mask(int how, int signal)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, signal);
	REQUIRE(sigprocmask(how, &set, NULL) == 0);
}

static bool is_blocked(int signal)
{
	sigset_t set;

	sigprocmask(SIG_BLOCK, NULL, &set);
	return sigismember(&set, signal);
}

static void *handler_of(int signal)
{
	struct sigaction action;

	sigaction(signal, NULL, &action);
	return action.sa_handler;
}

/* Passes function, library and system call probes. */
static void busy(void)
{
	REPEAT(10)
		REQUIRE(tick(turn) > 0 && getpgid(0) >= 0);
}

enum { QUEUED = 300 };

static void in_order(int signal, siginfo_t *info, void *context)
{
	REQUIRE(info->si_code == SI_QUEUE && info->si_pid == getpid() &&
		info->si_value.sival_int == received);
	on_signal(signal, info, context);
}

static void *queue_signals(void *target)
{
	REPEAT(QUEUED) {
		REQUIRE(pthread_sigqueue(*(pthread_t *)target, SIGRTMIN,
					 (union sigval){ .sival_int = turn }) == 0);
		while (turn % 3 == 0 && received <= turn)
			usleep(100);
	}
	return NULL;
}

/* The handler's stack lies above the frames that it interrupts. Prints how often it called tick. */
SCENARIO(queued)
{
	char spare[1 << 16];
	pthread_t self = pthread_self();
	long calls = QUEUED;

	REQUIRE(sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, NULL) == 0);
	handle(SIGRTMIN, in_order, SA_ONSTACK);
	pthread_t sender = thread_start(queue_signals, &self);

	while (received < QUEUED) {
		if (calls > (received + 1) * 50 + QUEUED)
			continue; /* or a slow sender would make the trace enormous */
		busy();
		calls += 10;
	}
	thread_join(sender);
	printf("%ld\n", calls);
}

/* Each signal lands wherever the thread happens to be. Prints how often it called tick. */
SCENARIO(timer)
{
	long calls = 0;

	handle(SIGALRM, on_signal, 0);
	REPEAT(200) {
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + turn % 20 }, NULL);
		for (int i = 0; i < 150 && received == turn; i++, calls++)
			ticks(1);
		while (received == turn)
			continue;
	}
	printf("%ld\n", calls + received);
}

/* An AArch64 breakpoint leaves the pc on itself. */
static void pass_breakpoint(int signal, siginfo_t *info, void *context)
{
	if (info->si_code > 0)
		CONTEXT_PC(context) += BY_PROCESSOR(0, 4);
	on_signal(signal, info, context);
}

SCENARIO(own_breakpoints)
{
	handle(SIGTRAP, pass_breakpoint, 0);
	REPEAT(5) {
		__asm__ volatile(BREAKPOINT);
		raise(SIGTRAP);
	}
	REQUIRE(received == 10);
}

void starts_with_breakpoint(void);
ASM_FUNCTION(starts_with_breakpoint, BREAKPOINT BY_PROCESSOR("; nopl 0(%eax, %eax); ret", "; ret"));

SCENARIO(breakpoint_at_entry)
{
	handle(SIGTRAP, pass_breakpoint, 0);
	REPEAT(10)
		starts_with_breakpoint();
	REQUIRE(received == 10);
}

/* The next scenarios take a signal's number. */
SCENARIO(blocked)
{
	int signal = atoi(arguments[0]);

	handle(signal, on_signal, 0);
	change_mask(SIG_BLOCK, signal);
	busy();
	REQUIRE(is_blocked(signal) && handler_of(signal) == on_signal);
}

SCENARIO(pending)
{
	int signal = atoi(arguments[0]);

	handle(signal, on_signal, 0);
	change_mask(SIG_BLOCK, signal);
	raise(signal);
	busy();
	REQUIRE(received == 0);
	change_mask(SIG_UNBLOCK, signal);
	REQUIRE(received == 1);
}

SCENARIO(ignored)
{
	int number = atoi(arguments[0]);

	signal(number, SIG_IGN);
	busy();
	raise(number);
	REQUIRE(handler_of(number) == SIG_IGN);
}

static void busy_while_masked(int signal)
{
	busy();
	REQUIRE(is_blocked(atoi(arguments[0])));
}

SCENARIO(masked_by_handler)
{
	struct sigaction action = { .sa_handler = busy_while_masked };
	int signal = atoi(arguments[0]);

	handle(signal, on_signal, 0);
	sigfillset(&action.sa_mask);
	sigaction(SIGUSR1, &action, NULL);
	raise(SIGUSR1);
	REQUIRE(!is_blocked(signal) && handler_of(signal) == on_signal);
}

static void *busy_thread(void *unused)
{
	busy_while_masked(0);
	return NULL;
}

SCENARIO(masked_from_birth)
{
	int signal = atoi(arguments[0]);

	handle(signal, on_signal, 0);
	change_mask(SIG_BLOCK, signal);
	thread_join(thread_start(busy_thread, NULL));
	REQUIRE(handler_of(signal) == on_signal);
}

static sigjmp_buf recovery;
static int *volatile nowhere;

KEEP void recover(int signal, siginfo_t *info, void *context)
{
	siglongjmp(recovery, 1);
}

KEEP void stumble(void)
{
	*nowhere = 1;
}

SCENARIO(jump_from_handler)
{
	static char spare[1 << 16];

	REQUIRE(sigaltstack(&(stack_t){ .ss_sp = spare, .ss_size = sizeof spare }, NULL) == 0);
	handle(SIGSEGV, recover, arguments[0] ? SA_ONSTACK : 0);
	for (volatile int i = 0; i < 10; i++) {
		if (sigsetjmp(recovery, 1) == 0)
			stumble();
		ticks(1);
	}
}

#ifndef __aarch64__
/* The kernel delivers the signal as the syscall returns, with the thread at the popf. */
void kill_before_popf(pid_t pid, int signal);
void take_own_steps(void);
#ifdef __i386__
ASM_FUNCTION(kill_before_popf, "push %ebx; mov 8(%esp), %ebx; mov 12(%esp), %ecx; mov $37, %eax\n"
			       "pushf; int $0x80; popf; pop %ebx; ret");
ASM_FUNCTION(take_own_steps, "pushf; pushf; orb $1, 1(%esp); popf; nop; nop; popf; ret");
#else
ASM_FUNCTION(kill_before_popf, "mov $62, %eax; pushf; syscall; popf; ret");
ASM_FUNCTION(take_own_steps, "pushf; pushf; orb $1, 1(%rsp); popf; nop; nop; popf; ret");
#endif

static void on_plain_signal(int signal)
{
	received++;
}

SCENARIO(signal_at_popf)
{
	handle(SIGUSR1, on_signal, 0);
	signal(SIGUSR2, on_plain_signal);
	kill_before_popf(getpid(), SIGUSR1);
	kill_before_popf(getpid(), SIGUSR2);
	REQUIRE(received == 2);
}

SCENARIO(own_steps)
{
	handle(SIGTRAP, on_signal, 0);
	take_own_steps();
	REQUIRE(received == 3);
}
#endif
