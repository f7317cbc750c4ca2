/*
 * A function with the padding after it, or a stretch of code between known functions, swept from its start.
 * Each byte has marks, which say whether it may be overwritten. All addresses are the file's own.
 */
#pragma once

#include "decode.h"
#include "references.h"

enum { PADDING_ALIGNMENT = 8, PREFIX_BYTE_LOCK = 0xf0 };

enum mark {
	MARK_START = 1 << 0,	/* an instruction starts here */
	MARK_ENTRY = 1 << 1,	/* control may arrive here in a way that cannot be redirected */
	MARK_BRANCHED = 1 << 2, /* one of the region's branches leads here */
	MARK_SITE = 1 << 3,	/* a probe is likely here: an entry or a return address */
	MARK_PROVEN = 1 << 4,	/* known to be code, since a call or a table leads here */
	MARK_TAKEN = 1 << 5,	/* its address is taken, as that of data among the code would be */
	MARK_LIVE = 1 << 6,	/* starts an instruction that control can reach, so it is no data */
	MARK_DEAD = 1 << 7,	/* padding that never runs */
	MARK_LEAVES = 1 << 8,	/* starts an instruction after which control does not go on */
};

struct region {
	struct code code;
	address_t padding; /* where the padding after the function starts */
	uint16_t *marks;
	/* Each struct reference: its direct jumps to itself. Once finished, those from anywhere, by target.
	 */
	GArray *branches;
	GArray *bases;	      /* address_t: addresses of code that it does arithmetic on */
	size_t table_entries; /* how many its sweep has read */
	bool is_function, is_finished;
	bool is_sound;	/* the sweep found true instructions; if not, no byte has MARK_START */
	bool computes;	/* it jumps or calls by arithmetic, which may start from any address that it takes */
	bool is_opaque; /* such a jump may lead to any of its instructions */
	bool restarts;	/* it has a restartable sequence, which the kernel knows by its addresses */
};

/* Sweeps code, which gives what the region's own instructions show. */
struct region *region_new(struct code code, address_t padding, bool is_function,
			  const struct references *references);
void region_free(struct region *region);

/* Adds the marks that follow from the others, once every reference to the region is marked. */
void region_finish(struct region *region);

/* Whether the region may jump to anywhere near an address that it takes. */
bool region_computes_from(const struct region *region, address_t taken);

/* Outside the region, nothing is known but that control may arrive. */
static inline unsigned region_marks(const struct region *region, address_t address)
{
	return range_contains(code_range(region->code), address)
		       ? region->marks[address - region->code.address]
		       : MARK_ENTRY;
}

static inline void region_mark(struct region *region, address_t address, unsigned marks)
{
	if (range_contains(code_range(region->code), address))
		region->marks[address - region->code.address] |= marks;
}

/*
 * Whether an instruction may start at address. Bytes that only might be a reference are taken for chance if
 * they lead anywhere else.
 */
bool region_may_start(const struct region *region, address_t address);

/* The branches that lead into range. */
const struct reference *region_branches(const struct region *region, struct range range, size_t *count);

bool x86_is_padding(const struct x86_instruction *instruction);
