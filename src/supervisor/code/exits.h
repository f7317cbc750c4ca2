/*
 * Finds the return instructions by which a function can end, its tail calls included. A call is seen to end
 * by those if it is cold, or comes from generated code, which is never probed.
 */
#pragma once

#include "supervisor/objects/space.h"

/* Appends their addresses. False if the function may end in some other way, which cannot be followed. */
bool exits_find(const struct space *space, address_t entry, GArray *returns);

/* Also false if it may switch stacks. Whatever switches back could then return in its place. */
bool exits_find_on_one_stack(const struct space *space, address_t entry, GArray *returns);
