/*
 * Signals that have been taken from a thread at a moment when it could not have them. They are sent again,
 * and get their own siginfo back when they arrive. Two of one number merge, as they do while it is blocked.
 */
#pragma once

#include "supervisor/objects/thread.h"

void owed_signals_add(struct thread *thread, const siginfo_t *info);
void owed_signals_send(struct thread *thread);

/* At a signal's stop. If it is one that was sent again, both info and the kernel get the original. */
void owed_signals_settle(struct thread *thread, siginfo_t *info);
