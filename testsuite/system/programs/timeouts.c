/* Waits that must time out as they do untraced, although tracing interrupts them. */
#include <linux/aio_abi.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/sem.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>

#include "scenario.h"

enum { ROUNDS = 3, TIMEOUT_MS = 60, TICK_MS = 10, FOR_EVER_MS = 1000000 };

/* The timeout, in each of the forms that the calls take. */
static struct timespec timeout;
static struct __kernel_timespec timeout64;
static int timeout_ms;
static int sockets[2];

static char bytes[4096];
static struct iovec vector = { bytes, sizeof bytes };

static void set_timeout(long ms)
{
	struct timeval limit = { ms / 1000, ms % 1000 * 1000 };

	timeout_ms = ms;
	timeout = (struct timespec){ limit.tv_sec, limit.tv_usec * 1000 };
	timeout64 = (struct __kernel_timespec){ timeout.tv_sec, timeout.tv_nsec };
	REQUIRE(setsockopt(sockets[0], SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit) == 0);
	REQUIRE(setsockopt(sockets[0], SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) == 0);
}

static void make_pair(void)
{
	REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
}

static void make_full_pair(void)
{
	make_pair();
	while (send(sockets[0], bytes, sizeof bytes, MSG_DONTWAIT) > 0)
		continue;
}

static struct sockaddr_storage address;
static socklen_t address_size;

/* It has room for one connection that has not been accepted. The kernel picks its address. */
static int make_listener(int family)
{
	struct sockaddr_in any = { .sin_family = family, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = socket(family, SOCK_STREAM, 0);

	address_size = sizeof address;
	REQUIRE(bind(listener, (void *)&any, family == AF_UNIX ? sizeof(sa_family_t) : sizeof any) == 0);
	REQUIRE(listen(listener, 0) == 0 && getsockname(listener, (void *)&address, &address_size) == 0);
	return listener;
}

static void make_idle_server(void)
{
	sockets[0] = make_listener(AF_INET);
}

static void make_busy_server(int family)
{
	struct pollfd listener = { make_listener(family), POLLIN };

	REQUIRE(connect(socket(family, SOCK_STREAM, 0), (void *)&address, address_size) == 0);
	REQUIRE(poll(&listener, 1, -1) == 1);
	sockets[0] = socket(family, SOCK_STREAM, 0);
}

static void make_busy_tcp_server(void)
{
	make_busy_server(AF_INET);
}

static void make_busy_unix_server(void)
{
	make_busy_server(AF_UNIX);
}

static long in_sigtimedwait(void)
{
	sigset_t never;

	sigemptyset(&never);
	sigaddset(&never, SIGUSR1);
	return sigtimedwait(&never, NULL, &timeout);
}

static long in_semtimedop(void)
{
	int set = semget(IPC_PRIVATE, 1, 0600);
	int result = semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, &timeout);

	semctl(set, 0, IPC_RMID);
	return result;
}

static long in_epoll_wait(void)
{
	return epoll_wait(epoll_create1(0), (void *)bytes, 1, timeout_ms);
}

static long in_epoll_pwait2(void)
{
	sigset_t mask;

	sigemptyset(&mask);
	sigaddset(&mask, SIGUSR1);
	return syscall(SYS_epoll_pwait2, epoll_create1(0), bytes, 1, &timeout64, &mask, NSIG / 8);
}

static long get_events(long number)
{
	static aio_context_t context;

	REQUIRE(context || syscall(SYS_io_setup, 1, &context) == 0);
	return syscall(number, context, 1, 1, bytes, &timeout, NULL);
}

static long in_io_getevents(void)
{
	return get_events(SYS_io_getevents);
}

static long in_io_pgetevents(void)
{
	return get_events(SYS_io_pgetevents);
}

static long in_io_uring_enter(void)
{
	struct io_uring_getevents_arg argument = { .ts = (uintptr_t)&timeout64 };
	long ring = syscall(SYS_io_uring_setup, 1, &(struct io_uring_params){ 0 });

	return syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
		       &argument, sizeof argument);
}

static long in_read(void)
{
	return read(sockets[0], bytes, 1);
}

static long in_recvmsg(void)
{
	return recvmsg(sockets[0], &(struct msghdr){ .msg_iov = &vector, .msg_iovlen = 1 }, 0);
}

static long in_preadv2(void)
{
	return preadv2(sockets[0], &vector, 1, -1, 0);
}

static long in_send(void)
{
	return send(sockets[0], bytes, sizeof bytes, 0);
}

static long in_splice_from(void)
{
	int ends[2];

	REQUIRE(pipe(ends) == 0);
	return splice(sockets[0], NULL, ends[1], NULL, 1, 0);
}

static long in_splice_to(void)
{
	int ends[2];

	REQUIRE(pipe(ends) == 0 && write(ends[1], bytes, sizeof bytes) == sizeof bytes);
	return splice(ends[0], NULL, sockets[0], NULL, sizeof bytes, 0);
}

static long in_accept(void)
{
	return accept(sockets[0], NULL, NULL);
}

static long in_connect(void)
{
	return connect(sockets[0], (void *)&address, address_size);
}

static const struct wait {
	const char *name;
	void (*prepare)(void);
	long (*call)(void);
	int error; /* at the timeout; 0 if it then returns 0 */
} waits[] = {
	{ "sigtimedwait", make_pair, in_sigtimedwait, EAGAIN },
	{ "semtimedop", make_pair, in_semtimedop, EAGAIN },
	{ "epoll_wait", make_pair, in_epoll_wait, 0 },
	{ "epoll_pwait2", make_pair, in_epoll_pwait2, 0 },
	{ "io_getevents", make_pair, in_io_getevents, 0 },
	{ "io_pgetevents", make_pair, in_io_pgetevents, 0 },
	{ "io_uring_enter", make_pair, in_io_uring_enter, ETIME },
	{ "read", make_pair, in_read, EAGAIN },
	{ "recvmsg", make_pair, in_recvmsg, EAGAIN },
	{ "preadv2", make_pair, in_preadv2, EAGAIN },
	{ "send", make_full_pair, in_send, EAGAIN },
	{ "splice_from", make_pair, in_splice_from, EAGAIN },
	{ "splice_to", make_full_pair, in_splice_to, EAGAIN },
	{ "accept", make_idle_server, in_accept, EAGAIN },
	{ "connect_tcp", make_busy_tcp_server, in_connect, EINPROGRESS },
	{ "connect_unix", make_busy_unix_server, in_connect, EAGAIN },
};

static const struct wait *chosen_wait(void)
{
	const struct wait *wait = waits;

	while (strcmp(wait->name, arguments[0]) != 0)
		wait++;
	return wait;
}

static long long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000LL + now.tv_nsec / 1000000;
}

static atomic_bool is_waiting;

/* The kernel counts a socket's timeout in ticks, so it may end one tick early. */
static void time_out(const struct wait *wait)
{
	long long end = now_ms() + timeout_ms;
	sigset_t mask;

	is_waiting = true;
	long result = wait->call();

	is_waiting = false;
	REQUIRE(wait->error ? result == -1 && errno == wait->error : result == 0);
	REQUIRE(now_ms() >= end - TICK_MS);
	REQUIRE(sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && !sigismember(&mask, SIGUSR1));
}

static void time_out_beside(void *(*disturb)(void *))
{
	REPEAT(ROUNDS) {
		atomic_bool is_over = false;

		chosen_wait()->prepare();
		set_timeout(TIMEOUT_MS);
		pthread_t thread = thread_start(disturb, &is_over);

		time_out(chosen_wait());
		is_over = true;
		thread_join(thread);
	}
}

static void *send_stream(void *is_over)
{
	for (; !*(atomic_bool *)is_over; usleep(1000))
		tgkill(getpid(), getpid(), SIGWINCH);
	return NULL;
}

SCENARIO(stream_of_signals)
{
	time_out_beside(send_stream);
}

/* Returns once the first thread sleeps in its wait with no signal pending; or false, once the wait is over.
 */
static bool await_wait(atomic_bool *is_over)
{
	for (; !*is_over; usleep(500)) {
		if (is_waiting && !strtoull(proc_field(getpid(), "status", "SigPnd:"), NULL, 16) &&
		    *proc_field(getpid(), "status", "State:\t") == 'S')
			return true;
	}
	return false;
}

/*
 * A call reads its timeout once, so a later change is nothing to it. A call that starts again after the
 * second signal, and is left to end by itself, now hangs.
 */
static void *send_two(void *is_over)
{
	if (!await_wait(is_over))
		return NULL;
	tgkill(getpid(), getpid(), SIGWINCH);
	if (!await_wait(is_over))
		return NULL;
	set_timeout(FOR_EVER_MS);
	tgkill(getpid(), getpid(), SIGWINCH);
	return NULL;
}

SCENARIO(two_signals)
{
	time_out_beside(send_two);
}

/* Until its input ends. */
SCENARIO(again_and_again)
{
	puts("ready");
	while (poll(&(struct pollfd){ STDIN_FILENO, POLLIN }, 1, 0) == 0) {
		chosen_wait()->prepare();
		set_timeout(5 * TIMEOUT_MS);
		time_out(chosen_wait());
	}
}

/* The second argument is the timeout. */
SCENARIO(once)
{
	chosen_wait()->prepare();
	set_timeout(atoi(arguments[1]));
	puts("ready");
	time_out(chosen_wait());
	puts("timed out");
	REQUIRE(read(STDIN_FILENO, bytes, 1) == 0);
}

static int watch_input(void)
{
	int poller = epoll_create1(0);

	REQUIRE(epoll_ctl(poller, EPOLL_CTL_ADD, STDIN_FILENO, &(struct epoll_event){ EPOLLIN }) == 0);
	puts("ready");
	return poller;
}

SCENARIO(long_wait_in_libc)
{
	REQUIRE(epoll_wait(watch_input(), (void *)bytes, 1, FOR_EVER_MS) == 1);
}

#ifdef __x86_64__
/* The kernel keeps the registers of a syscall's arguments, and a compiler may count on that. */
SCENARIO(long_wait_inline)
{
	long poller = watch_input(), result = SYS_epoll_wait;
	register long limit __asm__("r10") = FOR_EVER_MS;

	__asm__ volatile("syscall"
			 : "+a"(result), "+r"(limit)
			 : "D"(poller), "S"(bytes), "d"(1)
			 : "rcx", "r11", "memory");
	REQUIRE(result == 1 && limit == FOR_EVER_MS);
}
#endif
