/*
 * Reads what glibc's loader publishes for debuggers. The program can write there, so nothing but hints may
 * come from it.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* The module of the program's interpreter, or NULL. */
const struct mapping *link_map_loader(const struct thread *thread);

/* The address of its struct r_debug, or 0. */
address_t link_map_find(const struct thread *thread);

/* Whether it is loading the libraries of the program's own namespace. */
bool link_map_is_growing(struct thread *thread);

/* An address in the data of each of those modules, in the order of their loading. */
GArray *link_map_order(struct thread *thread);
