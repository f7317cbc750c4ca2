/* Programs that leave a tracer little room: in time, in memory, or as the one tracer that a thread can have.
 */
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <sched.h>
#include <stddef.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <time.h>

#include "scenario.h"

enum { MIB = 1 << 20, HOT = 1000, DATA = PROT_READ | PROT_WRITE, FRESH = MAP_PRIVATE | MAP_ANONYMOUS };

static volatile sig_atomic_t alarms;

KEEP void on_alarm(int signal, siginfo_t *info, void *context)
{
	alarms++;
}

static void start_timer(void)
{
	struct timeval period = { .tv_usec = atol(arguments[0]) };

	REQUIRE(setitimer(ITIMER_REAL, &(struct itimerval){ period, period }, NULL) == 0);
}

static bool is_blocked(int signal)
{
	sigset_t mask;

	REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0);
	return sigismember(&mask, signal);
}

/* The signal is one that probes raise, and so cannot be blocked. Each must say who sent it. */
static void on_timer(int signal, siginfo_t *info, void *context)
{
	REQUIRE(info->si_code == SI_TIMER && info->si_value.sival_int == HOT);
	alarms++;
}

/* The time from one handler's start to the next, when each signal is there before it is unblocked. */
static long delivery_ns;

static void on_chained(int signal, siginfo_t *info, void *context)
{
	static struct timespec start;
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	if (alarms == 0)
		start = now;
	else
		delivery_ns =
			((now.tv_sec - start.tv_sec) * 1000000000LL + now.tv_nsec - start.tv_nsec) / alarms;
	alarms++;
}

/* Its period is longer than a stop, which nothing can spare a signal, and shorter than a delivery. */
SCENARIO(under_a_timer_that_traps)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL,
				  .sigev_signo = atoi(arguments[0]),
				  .sigev_value.sival_int = HOT };
	sigset_t all, before;
	timer_t timer;

	sigfillset(&all);
	handle(SIGRTMIN, on_chained, 0);
	REQUIRE(sigprocmask(SIG_BLOCK, &all, &before) == 0);
	for (int i = 0; i < 50; i++)
		REQUIRE(sigqueue(getpid(), SIGRTMIN, (union sigval){ 0 }) == 0);
	REQUIRE(sigprocmask(SIG_SETMASK, &before, NULL) == 0);

	struct timespec period = { .tv_nsec = delivery_ns };

	alarms = 0;
	handle(event.sigev_signo, on_timer, SA_RESTART);
	REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
	REQUIRE(timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL) == 0);
	while (alarms < 50)
		continue;
	ticks(HOT);
	REQUIRE(!is_blocked(event.sigev_signo));
}

SCENARIO(under_a_timer)
{
	handle(SIGALRM, on_alarm, SA_RESTART);
	start_timer();
	while (alarms < 50)
		continue;
	REPEAT(10) {
		ticks(100);
		REQUIRE(!is_blocked(SIGALRM));
		pid_t child = fork();

		if (!child)
			_exit(is_blocked(SIGALRM));
		REQUIRE(child_status(child) == 0);
	}
}

SCENARIO(under_an_ignored_timer)
{
	signal(SIGALRM, SIG_IGN);
	start_timer();
	ticks(1000);
	REQUIRE(!is_blocked(SIGALRM));
}

static void raise_again(int signal, siginfo_t *info, void *context)
{
	if (++alarms < 100)
		raise(signal);
}

SCENARIO(raises_in_a_chain)
{
	handle(SIGALRM, raise_again, 0);
	raise(SIGALRM);
	REQUIRE(alarms == 100);
}

static void limit(int resource, rlim_t size)
{
	REQUIRE(setrlimit(resource, &(struct rlimit){ size, size }) == 0);
}

static void *tick_and_sleep(void *pipe)
{
	char byte;

	ticks(HOT);
	REPEAT(HOT)
		REQUIRE(read(*(int *)pipe, &byte, 0) == 0);
	about_to_sleep();
	REQUIRE(read(*(int *)pipe, &byte, 1) == 1);
	ticks(HOT);
	return NULL;
}

/* The program needs all but a little of what it is allowed, once its probes are hot. */
static void with_little_room(void (*take)(size_t size))
{
	enum { ROOM = 48 * MIB };
	int ends[2];

	REQUIRE(pipe(ends) == 0);
	pthread_t sleeper = start_sleeper(tick_and_sleep, &ends[0], SYS_read);

	ticks(HOT);
	limit(RLIMIT_AS, 64 * MIB);
	take(ROOM);
	ticks(HOT);
	REQUIRE(write(ends[1], "", 1) == 1);
	thread_join(sleeper);
}

static void take_by_mmap(size_t size)
{
	REQUIRE(mmap(NULL, size, DATA, FRESH, -1, 0) != MAP_FAILED);
	REQUIRE(mmap(NULL, size, DATA, FRESH, -1, 0) == MAP_FAILED && errno == ENOMEM);
}

static void take_by_mremap(size_t size)
{
	REQUIRE(mremap(mmap(NULL, 1, DATA, FRESH, -1, 0), 1, size, MREMAP_MAYMOVE) != MAP_FAILED);
}

static void take_by_brk(size_t size)
{
	REQUIRE(sbrk(size) != (void *)-1);
}

static void take_by_stack(size_t size)
{
	REQUIRE(setrlimit(RLIMIT_STACK, &(struct rlimit){ size + MIB, RLIM_INFINITY }) == 0);
	volatile char *deep = alloca(size);

	for (long offset = size - 1; offset > 0; offset -= MIB / 16)
		deep[offset] = 1;
}

#define SHORT_OF_MEMORY(way)                                                                                 \
	SCENARIO(grows_##way)                                                                                \
	{                                                                                                    \
		with_little_room(take_##way);                                                                \
	}

SHORT_OF_MEMORY(by_mmap)
SHORT_OF_MEMORY(by_mremap)
SHORT_OF_MEMORY(by_brk)
SHORT_OF_MEMORY(by_stack)

static void lose_privilege(void)
{
	limit(RLIMIT_MEMLOCK, 8 * MIB);
	REQUIRE(getuid() || setuid(65534) == 0);
}

SCENARIO(locks_when_hot)
{
	ticks(HOT);
	lose_privilege();
	REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	ticks(HOT);
}

SCENARIO(gets_hot_when_locked)
{
	lose_privilege();
	REQUIRE(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
	ticks(2 * HOT);
	REQUIRE(mmap(NULL, 3 * MIB, DATA, FRESH, -1, 0) != MAP_FAILED);
}

static void debug(pid_t child)
{
	REQUIRE(WIFSTOPPED(child_status(child)));
	REQUIRE(ptrace(PTRACE_DETACH, child, 0, 0) == 0);
}

SCENARIO(child_asks_to_be_traced)
{
	ticks(HOT);
	pid_t child = fork();

	if (!child) {
		REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		raise(SIGUSR1);
		ticks(HOT);
		_exit(0);
	}
	debug(child);
	REQUIRE(child_status(child) == 0);
	ticks(HOT);
}

/* As gdb starts a program. */
SCENARIO(vfork_child_asks_to_be_traced)
{
	ticks(HOT);
	pid_t child = vfork();

	if (!child) {
		REQUIRE(ptrace(PTRACE_TRACEME, 0, 0, 0) == 0);
		execlp("true", "true", NULL);
		_exit(1);
	}
	debug(child);
	REQUIRE(child_status(child) == 0);
	ticks(HOT);
}

/* As a crash handler does. */
SCENARIO(child_attaches_to_its_parent)
{
	allow_tracers();
	ticks(HOT);
	pid_t child = fork();

	if (!child) {
		REQUIRE(ptrace(PTRACE_ATTACH, getppid(), 0, 0) == 0);
		debug(getppid());
		ticks(HOT);
		_exit(0);
	}
	REQUIRE(child_status(child) == 0);
	ticks(HOT);
}

SCENARIO(untraced_clone_fails)
{
	ticks(HOT);
	REQUIRE(syscall(SYS_clone, CLONE_UNTRACED | CLONE_THREAD, 0, 0, 0, 0) < 0);
	ticks(HOT);
}

static void forbid(long number)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }) == 0);
}

static void change_mask(int how, int signal)
{
	sigset_t only;

	sigemptyset(&only);
	sigaddset(&only, signal);
	REQUIRE(sigprocmask(how, &only, NULL) == 0);
}

SCENARIO(sandbox_blocks_sigtrap)
{
	handle(SIGTRAP, on_alarm, 0);
	forbid(SYS_rt_sigaction);
	change_mask(SIG_BLOCK, SIGTRAP);
	ticks(HOT);
	REQUIRE(is_blocked(SIGTRAP));
	raise(SIGTRAP);
	REQUIRE(alarms == 0);
	change_mask(SIG_UNBLOCK, SIGTRAP);
	REQUIRE(alarms == 1);
}

SCENARIO(sandbox_ignores_sigtrap)
{
	ticks(HOT);
	signal(SIGTRAP, SIG_IGN);
	forbid(SYS_rt_sigaction);
	ticks(HOT);
	raise(SIGTRAP);
}

long load_first(const long *address);
ASM_FUNCTION(load_first, BY_PROCESSOR("mov (%rdi), %rax; ret", "ldr x0, [x0]; ret"));

static void *supply_page(void *descriptor)
{
	struct uffd_msg fault;

	REQUIRE(read(*(int *)descriptor, &fault, sizeof fault) == sizeof fault);
	struct uffdio_zeropage zero = { { fault.arg.pagefault.address, getpagesize() } };

	REQUIRE(ioctl(*(int *)descriptor, UFFDIO_ZEROPAGE, &zero) == 0);
	return NULL;
}

/* With no memory of its own there, a tracer steps the load while the thread that has the page is halted. */
SCENARIO(page_comes_from_another_thread)
{
	int descriptor = syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY);
	long *page = mmap(NULL, 1, DATA, FRESH, -1, 0);
	struct uffdio_register area = { { (long)page, getpagesize() }, UFFDIO_REGISTER_MODE_MISSING };

	if (descriptor < 0) {
		puts("no userfaultfd");
		return;
	}
	REQUIRE(ioctl(descriptor, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) == 0);
	REQUIRE(ioctl(descriptor, UFFDIO_REGISTER, &area) == 0);
	pthread_t supplier = thread_start(supply_page, &descriptor);

	forbid(SYS_mmap);
	REQUIRE(load_first(page) == 0);
	thread_join(supplier);
}

/* Each ring has a kernel thread that polls it. */
SCENARIO(has_kernel_threads)
{
	allow_tracers();
	REPEAT(2) {
		struct io_uring_params parameters = { .flags = IORING_SETUP_SQPOLL };

		if (syscall(SYS_io_uring_setup, 4, &parameters) < 0) {
			puts("no io_uring");
			return;
		}
	}
	for (puts("ready"); getchar() == '\n'; puts("ok"))
		ticks(HOT);
}
