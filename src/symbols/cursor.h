/*
 * Reads little-endian fields from bytes that cannot be trusted. A read past the end yields zero and sets
 * failed, which stays set, so a caller checks once after a run of reads.
 */
#pragma once

#include <string.h>

#include "base/address.h"

struct cursor {
	struct code rest; /* what is still unread */
	bool failed;
};

/* Consumes size bytes, and returns a cursor over just those. */
static inline struct cursor cursor_take(struct cursor *cursor, uint64_t size)
{
	if (cursor->failed || size > cursor->rest.size) {
		*cursor = (struct cursor){ .failed = true };
		return *cursor;
	}
	struct cursor taken = { .rest = { cursor->rest.address, cursor->rest.bytes, size } };

	cursor->rest.address += size;
	cursor->rest.bytes += size;
	cursor->rest.size -= size;
	return taken;
}

/* A copy of the cursor that stands offset bytes further on. */
static inline struct cursor cursor_after(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* A number of 1 to 8 bytes. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	struct cursor field = cursor_take(cursor, size);
	uint64_t value = 0;

	/* A copy of a constant size is one load. These two fill the largest tables. */
	if (field.rest.bytes && size == sizeof value)
		memcpy(&value, field.rest.bytes, sizeof value);
	else if (field.rest.bytes && size == sizeof(uint32_t))
		memcpy(&value, field.rest.bytes, sizeof(uint32_t));
	else if (field.rest.bytes)
		memcpy(&value, field.rest.bytes, size);
	return value;
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
	return bits >= 64 ? (int64_t)value : (int64_t)(value << (64 - bits)) >> (64 - bits);
}

static inline int64_t cursor_signed(struct cursor *cursor, size_t size)
{
	return sign_extend(cursor_unsigned(cursor, size), size * 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, byte;
	unsigned bits = 0;

	do {
		byte = cursor_unsigned(cursor, 1);
		if (bits < 64) {
			value |= (byte & 0x7f) << bits;
			bits += 7;
		}
	} while (byte & 0x80);
	return is_signed ? (uint64_t)sign_extend(value, bits) : value;
}

/* A NUL-terminated string, or "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const char *text = (const char *)cursor->rest.bytes;

	cursor_take(cursor, text ? strnlen(text, cursor->rest.size) + 1 : UINT64_MAX);
	return text && !cursor->failed ? text : "";
}
