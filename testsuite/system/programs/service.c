/*
 * A process to attach to. The scenario picks what its other threads do. The main thread says "ready" and then
 * obeys one-letter commands, answering each with "ok", until its input ends. Any wrong result, and any sleep
 * that ends early, is fatal.
 */
#include <dlfcn.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "scenario.h"

KEEP long serve(long n)
{
	static const char *volatile one = "/";

	return n + a64l(one) + (getpgid(0) < 0);
}

static void *serve_batch(void *unused)
{
	REPEAT(100)
		REQUIRE(serve(turn) == turn + 1);
	return NULL;
}

static void obey(char command)
{
	pid_t child;

	switch (command) {
	case 's':
		serve_batch(NULL);
		break;
	case 't':
		thread_join(thread_start(serve_batch, NULL));
		break;
	case 'f':
		if ((child = fork()) == 0)
			_exit(serve_batch(NULL) != NULL);
		REQUIRE(child_status(child) == 0);
		break;
	case 'l':
		REQUIRE(dlopen(arguments[0], RTLD_NOW));
		break;
	case 'e':
		execl(own_path, own_path, "idle", NULL);
		break;
	case 'q':
		exit(3);
	}
}

KEEP char await_command(int poller)
{
	struct epoll_event event;
	char command = 0;

	/* Job control does make epoll_wait fail, so the test that uses it asks for read alone. */
	REQUIRE(poller < 0 || epoll_wait(poller, &event, 1, -1) == 1);
	REQUIRE(read(0, &command, 1) >= 0);
	return command;
}

static void *do_nothing(void *unused)
{
	return NULL;
}

KEEP void command_loop(int poller)
{
	/* glibc sets up a signal handler with the first thread, which is better done before anyone looks. */
	thread_join(thread_start(do_nothing, NULL));
	puts("ready");
	for (char command; (command = await_command(poller));) {
		obey(command);
		puts("ok");
	}
	exit(0);
}

static int watch(int descriptor)
{
	int poller = epoll_create1(EPOLL_CLOEXEC);

	REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &(struct epoll_event){ .events = EPOLLIN }) ==
		0);
	return poller;
}

SCENARIO(idle)
{
	command_loop(watch(0));
}

SCENARIO(stoppable)
{
	command_loop(-1);
}

static void *spin(void *unused)
{
	for (;;) {
		ticks(20);
		REQUIRE(getsid(0) >= 0);
	}
}

SCENARIO(busy)
{
	REPEAT(2)
		thread_start(spin, NULL);
	command_loop(watch(0));
}

static void *tick_briefly(void *unused)
{
	ticks(10);
	return NULL;
}

static void *breed_threads(void *unused)
{
	for (;;)
		thread_join(thread_start(tick_briefly, NULL));
	return NULL;
}

SCENARIO(breeding)
{
	REPEAT(2)
		thread_start(breed_threads, NULL);
	command_loop(watch(0));
}

/*
 * glibc 2.41 blocks signals inside fork. A SIGCHLD that came then would not be discarded, and would end the
 * main thread's epoll_wait even with no tracer. So a child lives until its parent is back from fork.
 */
static void *breed_processes(void *pipe_ends)
{
	const int *gate = pipe_ends;
	char byte = 0;

	for (;;) {
		pid_t child = fork();

		ticks(10);
		if (child == 0)
			_exit(close(gate[1]) != 0 || read(gate[0], &byte, 1) != 1);
		REQUIRE(write(gate[1], &byte, 1) == 1);
		REQUIRE(child_status(child) == 0);
	}
}

SCENARIO(forking)
{
	static int gate[2];

	REQUIRE(pipe(gate) == 0);
	thread_start(breed_processes, gate);
	command_loop(watch(0));
}

static volatile sig_atomic_t echoes;

static void echo(int signal, siginfo_t *info, void *context)
{
	echoes += tick(0);
}

static void *signal_self(void *unused)
{
	for (;;) {
		echoes = 0;
		raise(SIGUSR1);
		REQUIRE(echoes == 1);
	}
}

SCENARIO(signalling)
{
	handle(SIGUSR1, echo, 0);
	thread_start(signal_self, NULL);
	command_loop(watch(0));
}

static const long sleeping_calls[] = { SYS_read,
				       SYSCALL_OF_POLL,
				       SYSCALL_OF_EPOLL_WAIT,
				       SYS_clock_nanosleep,
				       SYS_rt_sigtimedwait,
				       SYS_recvfrom,
				       SYS_futex,
				       BY_PROCESSOR(SYS_pause, SYS_rt_sigsuspend) };

KEEP void *sleep_in(void *call)
{
	struct timespec ages = { .tv_sec = 100000 };
	int ends[2];
	char byte;
	sigset_t none;
	sem_t never;

	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ .tv_sec = ages.tv_sec },
		   sizeof(struct timeval));
	sigemptyset(&none);
	sem_init(&never, 0, 0);
	about_to_sleep();
	switch ((long)call) {
	case SYS_read:
		REQUIRE(read(ends[1], &byte, 1) == -2);
	case SYSCALL_OF_POLL:
		REQUIRE(poll(NULL, 0, 100000000) == -2);
	case SYSCALL_OF_EPOLL_WAIT:
		REQUIRE(epoll_wait(watch(ends[0]), &(struct epoll_event){ 0 }, 1, 100000000) == -2);
	case SYS_clock_nanosleep:
		REQUIRE(nanosleep(&ages, NULL) == -2);
	case SYS_rt_sigtimedwait:
		REQUIRE(syscall(SYS_rt_sigtimedwait, &none, NULL, &ages, 8) == -2);
	case SYS_recvfrom:
		REQUIRE(recv(ends[0], &byte, 1, 0) == -2);
	case SYS_futex:
		REQUIRE(sem_wait(&never) == -2);
	default:
		REQUIRE(BY_PROCESSOR(pause(), sigsuspend(&none)) == -2);
	}
	return NULL;
}

SCENARIO(sleeping)
{
	REPEAT(sizeof sleeping_calls / sizeof *sleeping_calls)
		start_sleeper(sleep_in, (void *)sleeping_calls[turn], sleeping_calls[turn]);
	command_loop(watch(0));
}

static void *take_over(void *unused)
{
	while (*proc_field(getpid(), "status", "State:\t") != 'Z')
		usleep(500);
	command_loop(watch(0));
	return NULL;
}

SCENARIO(leaderless)
{
	thread_start(take_over, NULL);
	pthread_exit(NULL);
}

SCENARIO(masked)
{
	sigset_t all;

	handle(SIGTRAP, echo, 0);
	handle(SIGSYS, echo, 0);
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	command_loop(watch(0));
}
