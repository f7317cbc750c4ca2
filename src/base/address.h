/*
 * Addresses in a traced program. They are numbers, never C pointers, and are 64 bits wide whatever the
 * program's word size.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint64_t address_t;

/* The addresses from start up to, but not including, end. */
struct range {
	address_t start, end;
};

/* Our copy of the bytes that stand at an address. */
struct code {
	address_t address;
	const uint8_t *bytes;
	size_t size;
};

/* A way to read a traced program's memory. */
struct memory_reader {
	/* Copies up to size bytes, stopping at the first unreadable one. Returns how many it copied. */
	size_t (*read)(void *context, address_t address, void *buffer, size_t size);
	void *context;
};

static inline bool range_contains(struct range range, address_t address)
{
	return address >= range.start && address < range.end;
}

static inline bool range_overlaps(struct range a, struct range b)
{
	return a.start < b.end && b.start < a.end;
}

/* What two ranges have in common. It ends at 0 if that is nothing. */
static inline struct range range_overlap(struct range a, struct range b)
{
	if (!range_overlaps(a, b))
		return (struct range){ 0 };
	return (struct range){ a.start > b.start ? a.start : b.start, a.end < b.end ? a.end : b.end };
}

/* The least range that holds both. A range that ends at 0 holds nothing. */
static inline struct range range_cover(struct range a, struct range b)
{
	if (!a.end)
		return b;
	return (struct range){ a.start < b.start ? a.start : b.start, a.end > b.end ? a.end : b.end };
}

static inline struct range code_range(struct code code)
{
	return (struct range){ code.address, code.address + code.size };
}

/* The part of code from address on; empty if address is outside it. */
static inline struct code code_from(struct code code, address_t address)
{
	size_t offset = range_contains(code_range(code), address) ? address - code.address : code.size;

	return (struct code){ address, code.bytes + offset, code.size - offset };
}
