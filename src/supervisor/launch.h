/* Starts the program, as our child, traced from its first instruction. */
#pragma once

#include "supervisor/session.h"

/* A process that waits to be seized, and then becomes the program. A pid of 0 means that there is none. */
struct host {
	pid_t pid;
	int gate;
};

/*
 * Makes the calling process the host, and returns in a new one, which is no child of it. It returns in the
 * caller only after an error.
 */
bool launch_daemonize(const struct supervisor_options *options, struct host *host, GError **error);

/*
 * Leaves the program stopped just after its exec, with that stop queued. Emits nothing. If a host's exec
 * fails, the result is NULL and no error is set: the host has reported it.
 */
struct thread *launch_program(struct session *session, struct host host, GBytes **exec_arguments,
			      GError **error);
