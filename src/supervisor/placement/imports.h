/* Which of a module's imports are selected, and the probes at the instructions that go through their slots.
 */
#pragma once

#include "supervisor/objects/space.h"

/* -l: whether the calls into a library are selected, whichever module makes them. */
bool imports_select_library(const struct space *space, const struct mapping *library);

/* False if none of the importer's can be selected. */
bool imports_are_covered(const struct space *space, const struct mapping *importer);
bool imports_is_selected(const struct space *space, const struct mapping *importer, const char *name);

void imports_place(struct space *space, const struct mapping *importer);

/* How many of its imports are selected. */
size_t imports_count_selected(const struct space *space, const struct mapping *importer);
