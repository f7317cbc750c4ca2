/*
 * The two processes. The front one is what the user started: it holds the terminal, is a launched program's
 * parent, and the shell sees it stop and end as the program does. The supervisor, its child, holds ptrace. It
 * is in a session of its own, so it outlives whatever ends the front process, SIGKILL included, and can put
 * the program's code back.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

#include "trace/event.h"

/*
 * From the front process: the program has been sent a signal that should end it. SIGTERM means: detach now.
 */
#define FRONT_SIGNAL_GRACE SIGUSR1

struct front;
struct guardian;
struct supervisor_options;

/*
 * Forks. Returns in the supervisor with *is_supervisor set, and should end there with front_exit(). The front
 * process goes on to front_wait(). program is the child that is to become the launched program, or 0. Every
 * signal must be blocked.
 */
struct front *front_fork(const struct supervisor_options *options, pid_t program, bool *is_supervisor,
			 GError **error);

/*
 * Stands in for the program until that and the supervisor have ended. Returns the command's wait status. If
 * the supervisor dies of a signal, rescue is called: see guardian.h.
 */
int front_wait(struct front *front, char *(*rescue)(struct guardian *), struct guardian *guardian,
	       GError **error);

/* The rest is for the supervisor. */

/* Leaves the terminal's session, and takes a name of its own. False if the front process has gone. */
bool front_leave(struct front *front);

/*
 * Closes what we have inherited, and keeps searches for the tracer's executable from finding us. It must come
 * before any probe is placed or any worker is started. A launch leaves it until the program is in its exec.
 */
void front_begin_hiding(struct front *front);

/* What a launch puts off for longer, so that a short run never pays for it. */
void front_finish_hiding(struct front *front);

pid_t front_pid(const struct front *front);
bool front_is_gone(const struct front *front);
void front_note_delivery(struct front *front, int signal);

/* Whether the user has made this request, by one of options->request_signals, once more than has been taken.
 */
bool front_take_request(struct front *front, enum request request);

/* The launched program has been continued, or has ended. The front process may have stopped along with it. */
void front_wake(struct front *front);

/* The launched program has made a process group. Returns when the terminal has been passed on to that. */
void front_await_terminal(struct front *front);

/* A process is being left stopped for a debugger. That stop is not mirrored, and Ctrl-C ends it. */
void front_note_debug_stop(struct front *front);

/*
 * The detach is held up by a thread that cannot stop. The front process ends without us if it is asked again,
 * or has a failure to report.
 */
void front_note_stuck(struct front *front, pid_t tid);

/* A live process has been let go. */
void front_note_detach(struct front *front, pid_t pid);

/* The code is restored and nothing is traced any more, so the supervisor may be killed. */
void front_note_release(struct front *front);

/* The command is to end with this error, whatever the program's status. */
void front_note_failure(struct front *front, const GError *error);

G_GNUC_NORETURN void front_exit(struct front *front, int status);

/* For a supervisor that must stay for its passengers: lets the command end without it. Async-signal-safe. */
void front_leave_behind(struct front *front, int status);
void front_note_crash(struct front *front, int signal);
