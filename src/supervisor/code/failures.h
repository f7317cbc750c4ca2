/* Ends the trace with a line that names the probes, where they may have made a program fail. */
#pragma once

#include "supervisor/objects/thread.h"

#define FAILURES_ADVICE                                                                                      \
	"--exclude-func leaves a function's code alone, and '-e trace=all --probes=trap' all code"

/* For a fatal signal that the thread has brought on itself. */
void failures_note_crash(struct thread *thread, const siginfo_t *info);

/* For the end of a thread, with its wait status. */
void failures_note_exit(struct thread *thread, int status);
