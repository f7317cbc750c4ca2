/* A sigaction as a 64-bit kernel has it. */
#pragma once

#include <stdint.h>

struct signal_action {
	uint64_t handler, flags, restorer, mask;
};
