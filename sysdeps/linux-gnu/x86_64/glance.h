/*
 * Marks the few bytes at a site with no sweep of its function, which would cost several times as much as the
 * rest of the plan. Whatever may lead into those bytes is taken for a way in, and nothing can be borrowed.
 */
#pragma once

#include "survey.h"

enum { GLANCE_SIZE = 32 };

struct glance {
	struct region region; /* it starts at the site */
	uint16_t marks[GLANCE_SIZE];
};

/* An instruction must start at site. False if its function needs a sweep, or a syscall is near. */
bool glance_take(struct glance *glance, struct survey *survey, address_t site);
