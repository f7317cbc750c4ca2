/*
 * Spares a thread the stop as it begins to exit, where the report of its death will do. That report comes
 * late for the leader of other threads, and says nothing of a child that the thread was making.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Before a resume: turns the stop on or off. */
void exit_stop_review(struct thread *thread);
