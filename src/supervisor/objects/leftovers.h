/*
 * What an ended process leaves that is slow to free. Its parent is about to stop for SIGCHLD, and should not
 * wait for that.
 */
#pragma once

#include "supervisor/objects/session.h"

/* free must touch nothing but data. */
void leftovers_add(struct session *session, GDestroyNotify free, void *data);

/* For a moment at which no stop is expected. */
void leftovers_free(struct session *session);
