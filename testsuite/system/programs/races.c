/* Programs whose threads, signals and children get in the way of the supervisor's own work. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/userfaultfd.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/time.h>

#include "scenario.h"

enum { HOT = 500 }; /* enough hits to earn a jump */

static atomic_bool done;
static atomic_int handled;

static void count_signal(int signal, siginfo_t *info, void *context)
{
	handled++;
}

static void *keep_stopping(void *unused)
{
	sigset_t none;

	sigemptyset(&none);
	while (!done)
		pthread_sigmask(SIG_BLOCK, &none, NULL);
	return NULL;
}

static void *send_ignored_signals(void *unused)
{
	for (; !done; usleep(300))
		kill(getpid(), SIGWINCH);
	return NULL;
}

/* The signal wakes the sleeper, but the thread that is leaving a stop takes it. */
SCENARIO(stolen_signal)
{
	struct epoll_event event;
	int poller = epoll_create1(0);

	REPEAT(HOT)
		epoll_wait(poller, &event, 1, 0);
	thread_start(keep_stopping, NULL);
	thread_start(send_ignored_signals, NULL);
	REPEAT(300)
		REQUIRE(epoll_wait(poller, &event, 1, 1) == 0);
}

SCENARIO(timeout_among_ignored_signals)
{
	sigset_t never;

	sigemptyset(&never);
	sigaddset(&never, SIGUSR1);
	thread_start(send_ignored_signals, NULL);
	REQUIRE(sigtimedwait(&never, NULL, &(struct timespec){ .tv_nsec = 200000000 }) < 0);
	REQUIRE(errno == EAGAIN);
}

static void wait_with_temporary_mask(void)
{
	struct epoll_event event;
	int poller = epoll_create1(0);
	sigset_t usual, none;

	sigemptyset(&none);
	sigemptyset(&usual);
	sigaddset(&usual, SIGUSR1);
	sigprocmask(SIG_BLOCK, &usual, NULL);
	handle(SIGUSR1, count_signal, 0);
	REPEAT(100) {
		raise(SIGUSR1);
		REQUIRE(epoll_pwait(poller, &event, 1, -1, &none) < 0);
		REQUIRE(handled == turn + 1);
	}
}

/* Each child starts its agent at another point of the loop. */
SCENARIO(temporary_mask)
{
	for (int offset = 0; offset < 8; offset++) {
		pid_t child = fork();

		if (!child) {
			REPEAT(offset + 8)
				getppid();
			wait_with_temporary_mask();
			_exit(0);
		}
		REQUIRE(child_status(child) == 0);
	}
}

static char bulk[1 << 20];
static int ends[2];

static void *write_bulk(void *unused)
{
	int sink = open("/dev/null", O_WRONLY);

	REPEAT(HOT)
		REQUIRE(write(sink, bulk, 1) == 1);
	about_to_sleep();
	REQUIRE(write(ends[1], bulk, sizeof bulk) == sizeof bulk);
	return NULL;
}

/* One thread's probes are promoted while another is part way through a write. */
SCENARIO(blocked_write)
{
	REQUIRE(pipe(ends) == 0);
	pthread_t thread = start_sleeper(write_bulk, NULL, SYS_write);

	ticks(HOT);
	for (size_t total = 0; total < sizeof bulk;)
		total += read(ends[0], bulk, sizeof bulk);
	thread_join(thread);
}

static void *keep_ticking(void *unused)
{
	for (;;) {
		ticks(1);
		getppid();
	}
}

SCENARIO(exits_among_stops)
{
	REPEAT(60) {
		pid_t child = fork();

		if (!child) {
			REPEAT(4)
				thread_start(keep_ticking, NULL);
			usleep(1000);
			_exit(0);
		}
		REQUIRE(child_status(child) == 0);
	}
}

static void fork_waiting_children(long count)
{
	int status;

	ticks(HOT);
	REQUIRE(pipe(ends) == 0);
	REPEAT(count) {
		if (!fork()) {
			close(ends[1]);
			ticks(1);
			_exit(read(ends[0], bulk, 1));
		}
	}
	close(ends[1]);
	REPEAT(count)
		REQUIRE(wait(&status) > 0 && status == 0);
}

SCENARIO(undumpable_parent)
{
	REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
	fork_waiting_children(1);
}

SCENARIO(many_children)
{
	fork_waiting_children(100);
}

void save_flags(void);
ASM_FUNCTION(save_flags, BY_PROCESSOR("pushf\n popf\n ret", "mrs x0, nzcv\n msr nzcv, x0\n ret"));

/* A step over the pushf would save the trap flag. */
SCENARIO(flags_among_signals)
{
	handle(SIGALRM, count_signal, 0);
	while (handled < 100) {
		int before = handled;

		setitimer(ITIMER_REAL, &(struct itimerval){ .it_value.tv_usec = 1000 }, NULL);
		while (handled == before)
			save_flags();
	}
}

SCENARIO(hole_is_mapped_again)
{
	const size_t size = 256 << 20;
	void *hole = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(munmap(hole, size) == 0);
	ticks(HOT);
	REQUIRE(mmap(hole, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == hole);
	ticks(HOT);
}

/* Spends most of its time in execve, until its input ends. */
SCENARIO(endless_exec)
{
	char byte;

	ticks(1);
	fcntl(0, F_SETFL, O_NONBLOCK);
	if (read(0, &byte, 1) < 0)
		execl(own_path, own_path, "endless_exec", NULL);
}

static void *exec_on_input(void *unused)
{
	getchar();
	execlp("echo", "echo", "replaced", NULL);
	abort();
}

SCENARIO(leaderless_exec)
{
	thread_start(exec_on_input, NULL);
	pthread_exit(NULL);
}

/* Cannot be stopped until its input comes. */
SCENARIO(slow_vfork)
{
	pid_t child = vfork();

	if (!child) {
		allow_tracers();
		write(1, "ready\n", 6);
		read(0, bulk, 1);
		_exit(tick(0) - 1);
	}
	REQUIRE(child_status(child) == 0);
	ticks(10);
}

/* Runs a command as a container does: a syscall that its filter does not know fails. */
SCENARIO(contain)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, 1000, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof code / sizeof *code, code };

	REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	execv(arguments[0], arguments);
	abort();
}

static void *keep_asking(void *unused)
{
	while (!done)
		REQUIRE(getpid() > 0);
	return NULL;
}

/* Some thread is nearly sure to be entering a syscall as the tracer leaves. */
SCENARIO(busy_until_detached)
{
	pthread_t threads[8];

	REPEAT(8)
		threads[turn] = thread_start(keep_asking, NULL);
	while (atoi(proc_field(getpid(), "status", "TracerPid:")))
		usleep(10000);
	done = true;
	REPEAT(8)
		thread_join(threads[turn]);
}

static atomic_bool has_ticked;

/* It has no thread pointer of its own, so it keeps away from what needs one. */
static int tick_later(void *unused)
{
	syscall(SYS_nanosleep, &(struct timespec){ .tv_nsec = 200000000 }, NULL);
	ticks(7);
	has_ticked = true;
	return 0;
}

/* Another process holds the page back until some time after the attach, or with an argument until a line
 * comes. */
static void serve_page_when_traced(int faults, void *page)
{
	struct uffd_msg fault;
	pid_t cloner = getpid();

	if (fork())
		return;
	REQUIRE(read(faults, &fault, sizeof fault) == sizeof fault);
	puts("ready");
	fflush(stdout);
	while (!atoi(proc_field(cloner, "status", "TracerPid:")))
		usleep(1000);
	usleep(100000);
	if (arguments[0])
		getchar();
	_exit(ioctl(faults, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){ { (long)page, getpagesize() } }));
}

/* The clone stores a pidfd in a missing page, after it has decided that its thread is not to be traced. */
SCENARIO(slow_clone)
{
	static _Alignas(16) char stack[64 << 10];
	int faults = syscall(SYS_userfaultfd, 0);
	int *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct uffdio_register watch = { { (long)page, getpagesize() }, UFFDIO_REGISTER_MODE_MISSING };

	if (syscall(SYS_pidfd_open, getpid(), O_EXCL /* PIDFD_THREAD */) < 0 ||
	    ioctl(faults, UFFDIO_API, &(struct uffdio_api){ UFFD_API }) < 0) {
		puts("unavailable");
		return;
	}
	allow_tracers();
	REQUIRE(ioctl(faults, UFFDIO_REGISTER, &watch) == 0);
	serve_page_when_traced(faults, page);
	REQUIRE(clone(tick_later, stack + sizeof stack, CLONE_VM | CLONE_SIGHAND | CLONE_THREAD | CLONE_PIDFD,
		      NULL, page) > 0);
	while (!has_ticked)
		usleep(1000);
}
