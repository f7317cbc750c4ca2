/*
 * Words of a program's data that we have changed, such as the hook through which an interpreter reports
 * its calls. A word is put back only while it holds our value, so whatever the program has put there
 * since stays. The kernel may write a word byte by byte, so no thread that reads it may be running.
 */
#pragma once

#include "supervisor/objects/space.h"

/* Does nothing unless the word at address holds original. */
void overrides_set(struct space *space, address_t address, uint64_t original, uint64_t value);

/* For a forked child, whose memory has its parent's words. */
void overrides_copy(struct space *space, const struct space *parent);

/* Puts them all back. They stay in the undo log, since a child that is being forked may still have them. */
void overrides_clear(const struct space *space);
