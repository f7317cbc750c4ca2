/*
 * Functions that are probed whether or not they are selected. Without them, a call that an exception or a
 * longjmp has cut short would stay open until the thread next did something further up its stack.
 */
#pragma once

#include "supervisor/objects/space.h"

/* For a module that has just been mapped. */
void landmarks_place(struct space *space, const struct mapping *mapping);
