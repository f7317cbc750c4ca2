/*
 * Keeps an address space's modules up to date. It follows the syscalls that map and unmap code, not the
 * loader's own list, so it works alike for every loader and namespace, trusts nothing in the program's
 * memory, and has a library probed before its resolvers and constructors run.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Compares the modules with what is mapped now, and probes the new ones. */
void mappings_refresh(struct thread *thread);

/*
 * The same, given what the caller knows: the areas that it has just read, or an address in each module in the
 * order of their loading. Either may be NULL.
 */
void mappings_follow(struct thread *thread, GArray *known, const GArray *order);
