/*
 * Reads what glibc's loader publishes for debuggers. The program can write there, so nothing but hints may
 * come from it.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* The module of the program's interpreter, or NULL. */
const struct mapping *link_map_loader(const struct thread *thread);

/* An address in the data of each module of the program's own namespace, in the order of their loading. */
GArray *link_map_order(struct thread *thread);
