/* Parses printf and scanf formats into the arguments that they take. Freestanding: see capture.h. */
#pragma once

#include "values/capture/capture_run.h"

struct conversion {
	struct variadic variadic;
	uint8_t precision_from; /* strings: 0, or the position (from 1) of the argument that bounds it */
	uint32_t precision;	/* strings: UINT32_MAX if there is none */
};

struct conversions {
	struct conversion of[FORMAT_ARGUMENTS_MAX]; /* by position */
	unsigned count;				    /* those before the first that no conversion uses */
	bool cut; /* there may be more: the format is too long, or not understood */
};

/* Reads the format of a STEP_FORMAT from address. */
__attribute__((visibility("hidden"))) void conversions_parse(struct conversions *conversions,
							     const struct run *run, const struct step *step,
							     address_t address);
