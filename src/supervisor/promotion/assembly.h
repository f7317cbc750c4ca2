/* Carries out a plan: assembles its stub with a hook for each role, and writes that and the jumps. */
#pragma once

#include "supervisor/code/patches.h"

/*
 * The stub goes at base, in an arena. Every thread must be halted, and none in the way. Returns NULL, or why
 * the site must stay a trap.
 */
const char *assembly_apply(struct space *space, const struct mapping *mapping,
			   const struct patch_request *request, const struct patch_plan *plan,
			   struct patch *patch, address_t base);
