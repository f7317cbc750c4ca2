/* Arrays that are kept in order of address. */
#pragma once

#include <glib.h>

#include "base/address.h"

/* Orders records whose first member is an address. */
int address_compare(const void *a, const void *b);

/* In an array sorted by the address at offset in each element: how many are at or below address. */
size_t address_rank(GArray *array, size_t offset, address_t address);

/* The piece that holds address, of count pieces in order of address; or NULL. */
static inline const struct code *code_find(const struct code *pieces, size_t count, address_t address)
{
	for (size_t half; (half = count / 2); count -= half)
		pieces += pieces[half].address <= address ? half : 0;
	return count && address - pieces->address < pieces->size ? pieces : NULL;
}

/* Sorts an array stably, and keeps only the first of elements that compare equal. */
void array_sort_unique(GArray *array, GCompareFunc compare);
