/* Short work of the kinds that everyday commands do, for counting stops. Most scenarios take a count. */
#include "scenario.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <setjmp.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

static long count(void)
{
	return strtol(arguments[0], NULL, 0);
}

static void await_success(pid_t child)
{
	int status;

	REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

SCENARIO(forks)
{
	ticks(200);
	REPEAT(count()) {
		pid_t child = fork();

		if (!child) {
			ticks(20);
			REPEAT(20)
				syscall(SYS_getppid);
			_exit(0);
		}
		await_success(child);
	}
}

SCENARIO(execs)
{
	REPEAT(count()) {
		pid_t child = vfork();

		if (!child) {
			execl("/bin/true", "true", NULL);
			_exit(1);
		}
		await_success(child);
	}
}

static void *tick_twice(void *unused)
{
	ticks(2);
	return NULL;
}

SCENARIO(threads)
{
	ticks(200);
	REPEAT(count())
		thread_join(thread_start(tick_twice, NULL));
}

/* A thread must share its maker's signal actions. The last syscall is made from a place that is new. */
SCENARIO(failing_threads)
{
	static char stack[4096];

	REPEAT(count())
		REQUIRE(syscall(SYS_clone, CLONE_THREAD, stack + sizeof stack, 0, 0, 0) < 0 &&
			errno == EINVAL);
	REQUIRE(getppid() > 0);
}

/* Signal actions can be shared only along with memory. */
SCENARIO(failing_forks)
{
	REPEAT(count())
		REQUIRE(syscall(SYS_clone, CLONE_SIGHAND | SIGCHLD, 0, 0, 0, 0) < 0 && errno == EINVAL);
	REQUIRE(getppid() > 0);
}

SCENARIO(path_search)
{
	REPEAT(count())
		execl("missing", "missing", NULL);
	execl("/bin/echo", "echo", "found", NULL);
	_exit(1);
}

/* The handler's return blocks SIGTRAP, or unblocks it. */
static void flip_trap(int signal, siginfo_t *info, void *context)
{
	sigset_t *mask = &((ucontext_t *)context)->uc_sigmask;

	(sigismember(mask, SIGTRAP) ? sigdelset : sigaddset)(mask, SIGTRAP);
}

static bool is_trap_blocked(void)
{
	sigset_t mask;

	return sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGTRAP);
}

/* After an odd count, the calls from new places meet traps while SIGTRAP is blocked. */
SCENARIO(handlers)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = flip_trap, .sa_flags = SA_SIGINFO }, NULL);
	ticks(200);
	REPEAT(count())
		raise(SIGUSR1);
	REQUIRE(sysconf(_SC_PAGESIZE) > 0 && is_trap_blocked() == count() % 2);
}

static volatile sig_atomic_t blocks_trap, wrong_masks;

static void check_trap(int signal)
{
	tick(signal);
	wrong_masks += is_trap_blocked() != blocks_trap;
}

/* The action is set before each signal. Every tenth time it changes whether the handler has SIGTRAP blocked.
 */
SCENARIO(changing_handlers)
{
	ticks(200);
	REPEAT(count()) {
		struct sigaction action = { .sa_handler = check_trap };

		blocks_trap = turn / 10 % 2;
		if (blocks_trap)
			sigaddset(&action.sa_mask, SIGTRAP);
		REQUIRE(sigaction(SIGUSR1, &action, NULL) == 0 && raise(SIGUSR1) == 0);
		REQUIRE(!wrong_masks && !is_trap_blocked());
	}
}

/* Signals come at any moment, also as a fork or a handler's return is about to be made. */
SCENARIO(interrupted_forks)
{
	struct sigaction action = { .sa_handler = check_trap, .sa_flags = SA_RESTART };

	blocks_trap = true;
	sigaddset(&action.sa_mask, SIGTRAP);
	REQUIRE(sigaction(SIGALRM, &action, NULL) == 0 && sigaction(SIGCHLD, &action, NULL) == 0);
	ticks(200);
	REPEAT(count()) {
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + turn % 150 }, NULL);

		pid_t child = fork();

		if (!child)
			_exit(is_trap_blocked());
		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1 + turn * 7 % 900 }, NULL);
		await_success(child);
		REQUIRE(!wrong_masks && !is_trap_blocked());
	}
}

static volatile sig_atomic_t has_trapped;

static void note_trap(int signal)
{
	has_trapped = true;
}

/* A trap while SIGTRAP is blocked would reset its handler, which the filter lets nobody set again. */
SCENARIO(confined_handler)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigaction, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	signal(SIGTRAP, note_trap);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_sigaction = flip_trap, .sa_flags = SA_SIGINFO }, NULL);
	REPEAT(200)
		tick(getppid());
	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) == 0);
	raise(SIGUSR1);
	REQUIRE(sysconf(_SC_PAGESIZE) > 0);
	raise(SIGUSR1);
	raise(SIGTRAP);
	REQUIRE(has_trapped);
}

/* The child earns the agent, so the parent gets it at its next stop, which is for setjmp. */
SCENARIO(setjmp_after_child)
{
	volatile int *step = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	long rounds = count();
	static jmp_buf place;

	if (!fork()) {
		while (*step != 1)
			continue;
		ticks(200);
		*step = 2;
		_exit(0);
	}
	for (*step = 1; *step != 2;)
		continue;
	for (volatile long turn = 0; turn < rounds; turn++) {
		_setjmp(place);
		if (turn == 10)
			raise(SIGURG);
	}
}

/* Freeing the file makes the end of the exec slow, when the parent has already woken. */
static void spawn_slowly(void)
{
	REPEAT(200)
		syscall(SYS_getppid);

	pid_t child = vfork();

	if (!child) {
		fallocate(memfd_create("ballast", MFD_CLOEXEC), 0, 0, 16 << 20);
		execl("/bin/true", "true", NULL);
		_exit(1);
	}
	await_success(child);
}

/* One byte of input starts it and the next stops it: under Yama, an attach cannot take a vfork's child. */
SCENARIO(slow_execs)
{
	char cue;

	allow_tracers();
	while (puts("ready") >= 0 && read(STDIN_FILENO, &cue, 1) == 1) {
		while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0)
			spawn_slowly();
		REQUIRE(read(STDIN_FILENO, &cue, 1) == 1);
	}
}

#ifdef __x86_64__
/* The instruction leaves its own end in rcx, in both threads. The new one stores the difference, and ends. */
SCENARIO(clone_registers)
{
	enum { FLAGS = CLONE_VM | CLONE_SIGHAND | CLONE_THREAD };
	static char stack[256];
	static volatile long theirs;

	REPEAT(count()) {
		long number = SYS_clone, ours;

		theirs = -1;
		__asm__ volatile("mov %[flags], %%edi\n syscall\n"
				 "1: lea 1b(%%rip), %%r11\n sub %%r11, %%rcx\n test %%eax, %%eax\n jnz 2f\n"
				 "mov %%rcx, %[theirs]\n mov %[exit], %%eax\n xor %%edi, %%edi\n syscall\n 2:"
				 : "+a"(number), "=&c"(ours), [theirs] "=m"(theirs)
				 : [flags] "i"(FLAGS), [exit] "i"(SYS_exit), "S"(stack + sizeof stack)
				 : "rdi", "r11", "memory");
		while (theirs == -1)
			usleep(100);
		REQUIRE(ours == 0 && theirs == 0);
	}
}

SCENARIO(fork_registers)
{
	REPEAT(count()) {
		long child = SYS_fork, distance;

		__asm__ volatile("syscall\n 1: lea 1b(%%rip), %%r11\n sub %%r11, %%rcx"
				 : "+a"(child), "=&c"(distance)
				 :
				 : "r11", "memory");
		REQUIRE(distance == 0);
		if (!child)
			_exit(0);
		await_success((pid_t)child);
	}
}
#endif

SCENARIO(mappings)
{
	sigset_t one;

	sigemptyset(&one);
	sigaddset(&one, SIGUSR1);
	REPEAT(count()) {
		char *page = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

		REQUIRE(mprotect(page, 4096, PROT_READ | PROT_WRITE) == 0 && munmap(page, 4096) == 0);
		sigprocmask(turn % 2 ? SIG_UNBLOCK : SIG_BLOCK, &one, NULL);
	}
}

static void *spin_for_ever(void *unused)
{
	for (;;)
		__asm__ volatile("");
	return unused;
}

SCENARIO(missing_files)
{
	REQUIRE(pthread_create(&(pthread_t){ 0 }, NULL, spin_for_ever, NULL) == 0);
	REPEAT(count())
		REQUIRE(access("missing", F_OK) < 0);
}

#define TIMES_10(call) call, call, call, call, call, call, call, call, call, call

/* Each of these call sites runs once. */
SCENARIO(cold_code)
{
	ticks(200);
	if (count())
		TIMES_10((TIMES_10((tick(0), tick(1)))));
}

static void use(int fd)
{
	REPEAT(count())
		REQUIRE(write(fd, "x", 1) == 1);
}

/* Descriptor 9 is, in turn: first, second, moved, moved but deleted, and in a vfork's child first again. */
SCENARIO(descriptors)
{
	int first = creat("first", 0600), second = creat("second", 0600);

	use(dup2(first, 9));
	close(9);
	use(fcntl(second, F_DUPFD, 9));
	REQUIRE(rename("second", "moved") == 0);
	use(9);
	REQUIRE(unlink("moved") == 0);
	use(9);

	pid_t child = vfork();

	if (!child) {
		use(dup2(first, 9));
		_exit(0);
	}
	await_success(child);
	use(9);
}

static pthread_barrier_t barrier;

static void *use_own_descriptor(void *unused)
{
	enum { RANGE_UNSHARE = 2 };

	REQUIRE(syscall(SYS_close_range, 9, 9, RANGE_UNSHARE) == 0 || unshare(CLONE_FILES) == 0);
	dup2(creat("second", 0600), 9);
	pthread_barrier_wait(&barrier);
	pthread_barrier_wait(&barrier);
	use(9);
	return NULL;
}

/* Descriptor 9 is first, but second for a thread with a table of its own. They use it after a line of input.
 */
SCENARIO(own_descriptors)
{
	allow_tracers();
	dup2(creat("first", 0600), 9);
	REPEAT(200)
		syscall(SYS_close_range, 99, 99, 0);
	pthread_barrier_init(&barrier, NULL, 2);

	pthread_t thread = thread_start(use_own_descriptor, NULL);

	pthread_barrier_wait(&barrier);
	puts("ready");
	getchar();
	use(9);
	pthread_barrier_wait(&barrier);
	thread_join(thread);
	use(9);
}

static void *tick_around_barrier(void *unused)
{
	ticks(5);
	pthread_barrier_wait(&barrier);
	ticks(5);
	return NULL;
}

SCENARIO(crowd)
{
	pthread_t *threads = calloc(count(), sizeof *threads);
	pthread_attr_t small;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 256 << 10);
	pthread_barrier_init(&barrier, NULL, count() + 1);
	REPEAT(count())
		REQUIRE(pthread_create(&threads[turn], &small, tick_around_barrier, NULL) == 0);
	pthread_barrier_wait(&barrier);
	REPEAT(count())
		pthread_join(threads[turn], NULL);
	free(threads);
}

static void *do_nothing(void *unused)
{
	return NULL;
}

/* A child's end sends a SIGCHLD, which an untraced process never hears of. */
SCENARIO(wait_past_child)
{
	struct epoll_event event;
	pthread_t thread;

	pthread_create(&thread, NULL, do_nothing, NULL);
	pthread_join(thread, NULL);
	if (!fork()) {
		usleep(50000);
		_exit(0);
	}
	REQUIRE(epoll_wait(epoll_create1(0), &event, 1, 300) == 0);
}

/* A filter's request for a tracer fails the syscall where there is none. */
SCENARIO(own_filter)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code }) == 0);
	REQUIRE(syscall(SYS_getppid) == -1 && errno == ENOSYS);
}

SCENARIO(untraced_child)
{
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_UNTRACED | SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(open("/dev/null", O_RDONLY) < 0);
	await_success(child);
}
