/* Which of a module's functions are selected, and can have a probe at their entry. */
#pragma once

#include "supervisor/objects/space.h"

/* Each struct symbol. The answer is kept in the image. */
const GPtrArray *entries_selected(struct session *session, const struct mapping *mapping);
