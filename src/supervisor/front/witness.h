/*
 * An idle process in the front process's group. A signal does not say whether it was sent to a process or to
 * its whole group, but only one of the second kind reaches the witness too.
 *
 * The witness also continues a front process that has stopped along with the program, if the program is then
 * continued or killed by itself. A parent that is stopped cannot see to that.
 */
#pragma once

#include <glib.h>

#include "linux-gnu/tracee.h"

struct witness {
	pid_t pid;
	int socket;
	signal_mask_t seen; /* sent to the group, and still pending in the front process */
};

enum signal_target { TARGET_UNKNOWN, TARGET_PROCESS, TARGET_GROUP };

/* Every signal must be blocked. Sets errno if it fails. */
bool witness_start(struct witness *witness, pid_t program);

/* To be asked of each signal that the front process takes, before it takes another. */
enum signal_target witness_ask(struct witness *witness, int signal);

/* The front process is about to stop. The watch lasts until the next question. */
void witness_watch_program(const struct witness *witness);

/* Lets it begin to die, which takes a while. Its answers are TARGET_UNKNOWN from then on. */
void witness_dismiss(const struct witness *witness);

void witness_end(const struct witness *witness);
