/* Lists the places in a function at which a traced call may begin or end, from its code alone. */
#pragma once

#include "supervisor/objects/space.h"

/* Either may be 0. */
struct call_site {
	address_t entry; /* of a probe */
	address_t return_address;
};

/*
 * Appends a struct call_site for the function's own entry, and for each of its direct calls and jumps to a
 * probe. With guesses it adds the calls that may get to one, by a pointer or by a tail call.
 */
void call_sites_find(const struct space *space, const struct mapping *mapping, struct range function,
		     bool guesses, GArray *sites);
