/*
 * A syscall that dispatch has caught is made again, with a stop at its entry. A fork and a handler's return
 * need no stop at their exit, so for them the stop of dispatch serves as the entry's: the thread is sent to
 * make the call from the agent's code, which dispatch lets pass. At its next stop it is put back at the
 * program's own instruction.
 *
 * If the supervisor dies meanwhile, the thread and its child find their way back by themselves.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* After a signal's stop. Handles the entry, if dispatch has just caught one of those syscalls. */
void direct_syscall_begin(struct thread *thread);

/* Before the resume. Returns whether the thread has been sent to the agent's code. */
bool direct_syscall_send(struct thread *thread);

/* First at each stop. Returns whether the stop is only for the failure of such a syscall, and has been
 * handled. */
bool direct_syscall_note_stop(struct thread *thread);
