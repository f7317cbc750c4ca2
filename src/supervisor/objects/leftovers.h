/*
 * What an ended process leaves that is slow to free. Its parent is about to stop for SIGCHLD, and should not
 * wait for that.
 */
#pragma once

#include "supervisor/objects/session.h"

/* Takes the array. The function that frees its elements must touch nothing else. */
void leftovers_add(struct session *session, GPtrArray *objects);

/* Frees a few, at a moment at which no stop is expected. */
void leftovers_free_some(struct session *session);
