/*
 * A step into a signal handler shows the mask that it runs with, and the stack that it runs on. A lone thread
 * that keeps catching one signal is asked for the action, from which both follow with no step.
 */
#pragma once

#include "linux-gnu/proc.h"
#include "supervisor/objects/thread.h"

/* For a signal that is about to be delivered. If its handler is known, only the mask is read. */
void handlers_read_status(struct thread *thread, const siginfo_t *info, struct proc_status *status);

/* For a signal that is about to be caught. Sets thread->handler_step, or else does what the step would. */
void handlers_prepare(struct thread *thread, int signal, const struct proc_status *status);

/* At the stop of that step. */
void handlers_enter(struct thread *thread, enum handler_step step);

/* At each stop: hears of the actions that the agent has set. */
void handlers_hear_agent(struct thread *thread);

/* For any other syscall that may change an action or the alternate stack, or share the actions. */
static inline void handlers_forget(struct thread *thread)
{
	thread->known_handler.has_action = false;
}
