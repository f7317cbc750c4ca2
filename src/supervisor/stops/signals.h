/* Tells the program's signals from our own, and follows them into their handlers and out again. */
#pragma once

#include "supervisor/objects/thread.h"

/*
 * At STOP_SIGNAL. A signal that is the program's is left in thread->signal. is_programs says that this is
 * known already.
 */
void signals_handle(struct thread *thread, bool is_programs);

/* At the entry of rt_sigreturn, with the stack pointer sp. */
void signals_leave_handler(struct thread *thread, address_t sp);

/* At its exit, with the interrupted registers back. */
void signals_return(struct thread *thread);

/*
 * If the thread is at the entry of rt_sigreturn, does the work of the exit from what the signal's frame
 * holds, which saves a stop. The thread must not be borrowed afterwards.
 */
void signals_return_early(struct thread *thread);
