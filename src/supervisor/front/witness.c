#include "supervisor/front/witness.h"

#include <limits.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "linux-gnu/own_signals.h"
#include "linux-gnu/proc.h"
#include "linux-gnu/process_name.h"

/* A request is one byte: this, or the number of a signal. */
enum { REQUEST_WATCH = 0 };

enum { POLL_MS = 100 };

static bool has_input(int socket)
{
	return poll(&(struct pollfd){ .fd = socket, .events = POLLIN }, 1, POLL_MS) != 0;
}

static bool is_stopped(pid_t pid)
{
	struct proc_status status;

	return proc_status(pid, &status) && g_ascii_toupper(status.state) == 'T';
}

/* The supervisor may run a stopped program for a moment, as it does to detach, so one look is not enough. */
static void watch(int socket, pid_t front, pid_t program)
{
	for (unsigned looks = 0; !has_input(socket);) {
		looks = is_stopped(program) ? 0 : looks + 1;
		if (looks > 1)
			kill(front, SIGCONT);
	}
}

G_GNUC_NORETURN static void serve(int socket, pid_t front, pid_t program)
{
	uint8_t request;
	siginfo_t info;

	process_name_set("job-witness");
	while (read(socket, &request, 1) == 1) {
		uint8_t target = TARGET_PROCESS;

		if (request == REQUEST_WATCH) {
			watch(socket, front, program);
			continue;
		}
		while (own_signals_take(signal_bit(request), 0, &info)) {
			if (info.si_pid != front)
				target = TARGET_GROUP;
		}
		send(socket, &target, 1, MSG_NOSIGNAL);
	}
	_exit(0);
}

bool witness_start(struct witness *witness, pid_t program)
{
	pid_t front = getpid();
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return false;
	pid_t child = fork();

	if (child == 0) {
		dup2(ends[1], 0);
		closefrom(1);
		serve(0, front, program);
	}
	close(ends[1]);
	*witness = (struct witness){ .pid = child, .socket = ends[0] };
	return child > 0;
}

/*
 * The kernel signals a group's members one by one, under the lock of the task list. A setpgid takes that
 * lock for writing, even to find that there is no such process. So whatever has reached one member before it
 * has reached all of them after it.
 */
static void await_signals_under_way(void)
{
	setpgid(INT_MAX, 0);
}

static enum signal_target fetch_answer(const struct witness *witness, uint8_t signal)
{
	uint8_t target;

	if (send(witness->socket, &signal, 1, MSG_NOSIGNAL) != 1)
		return TARGET_UNKNOWN;

	/* The group may have been sent SIGSTOP, and only the front process SIGCONT. */
	while (!has_input(witness->socket))
		kill(witness->pid, SIGCONT);
	return read(witness->socket, &target, 1) == 1 ? target : TARGET_UNKNOWN;
}

enum signal_target witness_ask(struct witness *witness, int signal)
{
	await_signals_under_way();
	enum signal_target target = fetch_answer(witness, signal);

	if (witness->seen & signal_bit(signal))
		target = TARGET_GROUP;

	/* The witness has taken all that it had of this signal, of which we may have more to come. */
	await_signals_under_way();
	witness->seen &= ~signal_bit(signal);
	if (target == TARGET_GROUP)
		witness->seen |= own_signals_pending() & signal_bit(signal);
	return target;
}

void witness_watch_program(const struct witness *witness)
{
	send(witness->socket, &(uint8_t){ REQUEST_WATCH }, 1, MSG_NOSIGNAL);
}

void witness_dismiss(const struct witness *witness)
{
	kill(witness->pid, SIGKILL);
}

void witness_end(const struct witness *witness)
{
	witness_dismiss(witness);
	waitpid(witness->pid, NULL, 0);
	close(witness->socket);
}
