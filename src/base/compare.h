/* The comparison that sorting functions are made of. */
#pragma once

#include <stdint.h>

/* Negative if a is the lesser, positive if b is, and else 0. */
static inline int compare_numbers(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* For qsort(), on an array of uint64_t. */
static inline int compare_words(const void *a, const void *b)
{
	return compare_numbers(*(const uint64_t *)a, *(const uint64_t *)b);
}
