/*
 * Reads the rings and observers of an address space, merged by time, and turns their records into calls. A
 * coroutine may enter a call in one thread and leave it in another, so no ring can be read alone.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Reads all that was recorded before now. */
void drain_space(struct space *space);

/* The same for every address space. */
void drain_all(struct session *session);

/* The same, before any stop of the thread is handled. */
void drain_for_stop(struct thread *thread);

enum drained { DRAINED_NOTHING, DRAINED_ALL, DRAINED_SOME };

/* Reads for a short while, so that no stopped thread waits long. */
enum drained drain_briefly(struct session *session);

/* Reads a little of what lies well behind its writer, which leaves less for the next stop. False if nothing
 * does. */
bool drain_ahead(struct session *session);
