/*
 * Finds out how long the threads of a process have been waiting before an attach, so that a timeout which the
 * attach interrupts goes on from there. The scheduler knows when each thread last ran. The answer may be too
 * short, which makes a wait end late, but is never too long.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Just before the process is seized. */
void sleepers_survey(struct session *session, pid_t pid);

/* At a seized thread's first stop: for how long it had been in its wait by then. 0 if that is not known. */
uint64_t sleepers_take(struct thread *thread);
