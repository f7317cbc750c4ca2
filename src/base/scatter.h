/* Multiplicative hashing. Freestanding. */
#pragma once

#include <stdint.h>

#define GOLDEN_RATIO 0x9e3779b97f4a7c15ULL /* 2^64 divided by it */

/* A hash of that many bits, from 1 to 63. */
static inline uint64_t scatter(uint64_t key, unsigned bits)
{
	return key * GOLDEN_RATIO >> (64 - bits);
}
