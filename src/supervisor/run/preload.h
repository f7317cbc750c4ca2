/* Reads what a trace will need, at a time when no program is waiting for that. */
#pragma once

#include "supervisor/objects/session.h"

/*
 * The modules of the processes that are to be attached to, while those still run untraced. It gives up early
 * if the trace is to end. Whatever it has not read is read when it is needed.
 */
void preload_processes(struct session *session);

/* The prototypes of the first few selected syscalls, while the kernel makes a launched program's exec. */
void preload_syscalls(struct session *session);

/* Has a worker read the C library's prototypes, while a program is being launched. It must follow
 * front_begin_hiding(). */
void preload_prototypes(const struct session *session);
