/*
 * Keeps an address space's modules up to date. It goes by the process's mappings, not by the loader's own
 * list, so it works alike for every loader and namespace, and trusts nothing in the program's memory. By
 * following the syscalls that map code, it has a library probed before its resolvers and constructors run.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Compares the modules with what is mapped now, and probes the new ones. */
void mappings_refresh(struct thread *thread);

/*
 * The same, but the probes are left to arming_advance(). known has the areas that the caller has just read,
 * or is NULL. False if there is nothing to compare.
 */
bool mappings_read(struct thread *thread, GArray *known);

/*
 * The loader has mapped a library's code. If only syscalls are traced, and nothing is shown of their callers,
 * the library is left unread: most short commands end before they need a jump. The program itself is always
 * read.
 */
void mappings_note_library(struct thread *thread);
