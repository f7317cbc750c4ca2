/*
 * The two processes. The front one is what the user started: it holds the terminal, and the shell sees it
 * stop and end as the program does. The supervisor, its child, holds ptrace. It is in a session of its own,
 * so it outlives whatever ends the front process, SIGKILL included, and can put the program's code back.
 */
#pragma once

#include <glib.h>
#include <signal.h>
#include <stdbool.h>

/*
 * From the front process: the program has been sent a signal that should end it. SIGTERM means: detach now.
 */
#define FRONT_SIGNAL_GRACE SIGUSR1

struct front;
struct supervisor_options;

/*
 * Forks. Returns in the supervisor with *is_supervisor set, and should end there with front_exit(). The front
 * process goes on to front_wait().
 */
struct front *front_fork(const struct supervisor_options *options, bool *is_supervisor, GError **error);

/* Stands in for the program until the supervisor ends. Returns the wait status that it left. */
int front_wait(struct front *front, GError **error);

/*
 * In the program, before its exec: gives back the signal state and limits that the command was started with.
 */
void front_restore_inheritance(const struct front *front);

/* The rest is for the supervisor. */

/* Leaves the terminal's session. program is the launched one, or 0. False if the front process has gone. */
bool front_leave(struct front *front, pid_t program);

bool front_is_gone(const struct front *front);
void front_note_delivery(struct front *front, int signal);

/* The program has stopped by signal, or with 0 has been continued. */
void front_mirror_stop(struct front *front, int signal);
void front_note_program_end(struct front *front);

/* A process is being left stopped for a debugger. That stop is not mirrored, and Ctrl-C ends it. */
void front_note_debug_stop(struct front *front);

/*
 * The detach is held up by a thread that cannot stop. The front process ends without us if it is asked again,
 * or has a failure to report.
 */
void front_note_stuck(struct front *front, pid_t tid);

/* Nothing is traced any more, so the supervisor may be killed. */
void front_note_release(struct front *front);

/* The command is to end with this error, whatever the program's status. */
void front_note_failure(struct front *front, const GError *error);

G_GNUC_NORETURN void front_exit(struct front *front, int status);
