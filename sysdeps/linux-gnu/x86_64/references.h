/*
 * An index of what may refer to each address of a module's code, made by one scan of its bytes.
 *
 * The scan does not know where instructions start. It misses no reference, but finds some that are only
 * bytes in the middle of other instructions.
 */
#pragma once

#include "decode.h"
#include "linux-gnu/patch.h"

struct references;

enum {
	FUNCTION_ALIGNMENT = 16,
	NEAR_REACH = 4096,     /* a branch by a 32-bit offset is near if it leads no further */
	CALLS_INDEXED_MAX = 4, /* more calls of one address than this are no chance, and need no checking */
};

/*
 * The bytes at source look like an opcode that branches to target by a 32-bit offset, or takes its address.
 */
struct reference {
	address_t source, target;
};

/* NULL if the module is too large to patch, or its sections overlap. input must outlive the index. */
struct references *references_new(const struct survey_input *input);
void references_free(struct references *references);

/* Whether address lies between the module's first and last instructions. */
bool references_span(const struct references *references, address_t address);

/* Whether the module is linked for one address, so that a plain number can be a pointer. */
bool references_are_absolute(const struct references *references);

/* For sweeps of the module. */
const struct x86_skimmer *references_skimmer(const struct references *references);

/* Whether address is one of the indirect targets, or is in a jump table or in a pointer among the data. */
bool references_list(const struct references *references, address_t address);

/* The next address after this one that is listed or aligned. */
address_t references_next_entry(const struct references *references, address_t address);

/* What the file holds from address to the end of its segment. */
struct code references_data(const struct references *references, address_t address);

/* How many calls may lead to address, up to one more than CALLS_INDEXED_MAX. 0 unless it is aligned. */
unsigned references_count_calls(const struct references *references, address_t address);

/* Whether a lea may take address. False unless it is aligned. */
bool references_take(const struct references *references, address_t address);

/* Whether an instruction may take an address in range, or very near it. The range must be in the span. */
bool references_take_any(const struct references *references, struct range range);

/* A bit for each address that is listed or may be referred to, in a range of up to 56 bytes in the span. */
uint64_t references_map(const struct references *references, struct range range);

/*
 * Appends each struct reference to range, but for near branches. Branches to a listed address may be left
 * out, and so may calls beyond CALLS_INDEXED_MAX. Returns false if there are too many to go through.
 */
bool references_find(const struct references *references, struct range range, GArray *found);

/* Appends the near branches from one range into another. It scans the first. */
void references_find_near(const struct references *references, struct range sources, struct range targets,
			  GArray *found);
