/* A stable sort by address, for tables so large that one by comparisons would delay the program's start. */
#pragma once

#include <glib.h>
#include <string.h>

#include "base/address.h"

enum { RADIX_BITS = 8, RADIX = 1 << RADIX_BITS };

/* The records' size, and the offset of the address in each. */
struct radix_shape {
	size_t size, offset;
};

static inline address_t radix_key(const char *records, size_t index, struct radix_shape shape)
{
	return *(const address_t *)(records + index * shape.size + shape.offset);
}

/* One pass, by the digit that starts at a bit. */
static inline void radix_pass(const char *from, char *to, size_t count, struct radix_shape shape,
			      unsigned shift)
{
	size_t places[RADIX + 1] = { 0 };

	for (size_t i = 0; i < count; i++)
		places[(radix_key(from, i, shape) >> shift) % RADIX + 1]++;
	for (size_t digit = 1; digit < RADIX; digit++)
		places[digit] += places[digit - 1];
	for (size_t i = 0; i < count; i++)
		memcpy(to + places[(radix_key(from, i, shape) >> shift) % RADIX]++ * shape.size,
		       from + i * shape.size, shape.size);
}

/* It is inline so that a record is copied without a call. */
static inline void radix_sort(GArray *array, struct radix_shape shape)
{
	g_autofree char *spare = g_malloc_n(array->len, shape.size);
	address_t bits = 0;

	for (size_t i = 0; i < array->len; i++)
		bits |= radix_key(array->data, i, shape);
	for (unsigned shift = 0; array->len > 1 && shift < 64 && bits >> shift; shift += 2 * RADIX_BITS) {
		radix_pass(array->data, spare, array->len, shape, shift);
		radix_pass(spare, array->data, array->len, shape, shift + RADIX_BITS);
	}
}
