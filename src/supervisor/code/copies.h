/*
 * Mends the copies that a program has made of its probed code: those that it runs, such as a hook's
 * trampoline, and those that it has saved to put back later. Only our own bytes in them are changed.
 */
#pragma once

#include "supervisor/objects/thread.h"

/*
 * For a signal that an instruction has raised. If that was the copy of a trap or a jump of ours, mends the
 * copy, sets the thread to run it again, and returns true.
 */
bool copies_mend_running(struct thread *thread, const siginfo_t *info);

/*
 * Before the program, or a child of it, is left on its own: finds the copies of code that it has written
 * over. tid is any thread of the space.
 */
void copies_mend_saved(struct space *space, pid_t tid);
