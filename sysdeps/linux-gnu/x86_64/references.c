#include "references.h"

#include <string.h>

#include "base/sorted.h"
#include "base/worker.h"
#include "candidates.h"
#include "move.h"

enum {
	SPAN_MAX = 1 << 30,
	BUCKET_SHIFT = 8,
	BYTES_A_LINK = 64,
	LINKS_FOLLOWED_MAX = 1 << 18,
};

/* Addresses here count from the start of the span. */
struct link {
	uint32_t source, target;
	uint32_t next; /* the index of the bucket's next link, or 0 */
};

/* What may lead to an aligned address. */
struct tally {
	uint8_t calls : 5;
	uint8_t is_listed : 1; /* spares a call the look at another cache line */
	uint8_t is_taken : 1;
	uint8_t has_taken : 1; /* it, or one of the addresses up to the next aligned one */
};

struct references {
	const struct survey_input *input;
	struct range span;
	bool absolute;
	struct x86_skimmer skimmer;
	GArray *pieces;		    /* struct code: all that is scanned, by address */
	uint8_t *listed, *referred; /* a bit for each byte of the span */
	struct tally *tallies;	    /* for each aligned address of the span */
	uint32_t *buckets;	    /* by target: the index of the first link, or 0 */
	struct link *links;	    /* the first is unused */
	size_t link_count, link_room;
};

bool references_span(const struct references *references, address_t address)
{
	return range_contains(references->span, address);
}

bool references_are_absolute(const struct references *references)
{
	return references->absolute;
}

const struct x86_skimmer *references_skimmer(const struct references *references)
{
	return &references->skimmer;
}

static bool is_listed(const struct references *references, size_t offset)
{
	return references->listed[offset / 8] >> offset % 8 & 1;
}

bool references_list(const struct references *references, address_t address)
{
	return references_span(references, address) &&
	       is_listed(references, address - references->span.start);
}

address_t references_next_entry(const struct references *references, address_t address)
{
	address_t aligned = address - address % FUNCTION_ALIGNMENT + FUNCTION_ALIGNMENT;

	for (address++; address < aligned && references_span(references, address);) {
		size_t offset = address - references->span.start;
		unsigned rest = references->listed[offset / 8] >> offset % 8;

		if (rest)
			return MIN(address + __builtin_ctz(rest), aligned);
		address += 8 - offset % 8;
	}
	return aligned;
}

static inline void add_link(struct references *references, address_t source, address_t target)
{
	if (!references_span(references, target))
		return;

	struct link link = { .source = source - references->span.start,
			     .target = target - references->span.start };
	uint32_t *bucket = &references->buckets[link.target >> BUCKET_SHIFT];

	references->referred[link.target / 8] |= 1 << link.target % 8;
	link.next = *bucket;
	*bucket = references->link_count;
	if (references->link_count == references->link_room)
		references->links = g_renew(struct link, references->links, references->link_room *= 2);
	references->links[references->link_count++] = link;
}

/* NULL for an address that has none. */
static struct tally *tally_of(const struct references *references, address_t address)
{
	if (address % FUNCTION_ALIGNMENT != 0 || !references_span(references, address))
		return NULL;
	return &references->tallies[(address - references->span.start) / FUNCTION_ALIGNMENT];
}

static inline bool add_listed(struct references *references, address_t address)
{
	size_t offset = address - references->span.start;

	if (!references_span(references, address))
		return false;
	references->listed[offset / 8] |= 1 << offset % 8;
	if (address % FUNCTION_ALIGNMENT == 0)
		tally_of(references, address)->is_listed = true;
	return true;
}

unsigned references_count_calls(const struct references *references, address_t address)
{
	const struct tally *tally = tally_of(references, address);

	return tally ? tally->calls : 0;
}

bool references_take(const struct references *references, address_t address)
{
	const struct tally *tally = tally_of(references, address);

	return tally && tally->is_taken;
}

/* A span that is not aligned starts in the middle of its first tally. */
static struct tally *tally_around(const struct references *references, address_t address)
{
	return &references
			->tallies[address / FUNCTION_ALIGNMENT - references->span.start / FUNCTION_ALIGNMENT];
}

bool references_take_any(const struct references *references, struct range range)
{
	const struct tally *last = tally_around(references, range.end - 1);
	bool is_taken = false;

	for (const struct tally *tally = tally_around(references, range.start); tally <= last; tally++)
		is_taken |= tally->has_taken;
	return is_taken;
}

static inline void add_taken(struct references *references, address_t source, address_t target)
{
	if (references_span(references, target))
		tally_around(references, target)->has_taken = true;
	add_link(references, source, target);
}

struct code references_data(const struct references *references, address_t address)
{
	const struct code *segment =
		code_find(references->input->segments, references->input->segment_count, address);

	return segment ? code_from(*segment, address) : (struct code){ .address = address };
}

/* A position-independent jump table holds 32-bit offsets from its own start. */
static bool may_be_table(const struct references *references, address_t address)
{
	struct code data = references_data(references, address);

	return data.size >= sizeof(int32_t) &&
	       references_span(references, address + x86_read_signed(data.bytes, sizeof(int32_t)));
}

/* Where the 32-bit offset that follows a candidate's opcode leads. */
static inline address_t offset_target(const struct candidates *candidates, size_t at, size_t opcode_size)
{
	return candidates->address + at + opcode_size + sizeof(int32_t) +
	       x86_read_signed(candidates->bytes + at + opcode_size, sizeof(int32_t));
}

static inline struct reference branch_at(const struct candidates *candidates, size_t at)
{
	return (struct reference){ candidates->address + at,
				   offset_target(candidates, at,
						 1 + (candidates->bytes[at] == OPCODE_ESCAPE)) };
}

static inline bool is_near(struct reference branch)
{
	return branch.target - branch.source + NEAR_REACH < 2 * NEAR_REACH;
}

/* A branch or call to a listed address would only fill the index. */
static inline void add_transfer(struct references *references, struct reference transfer)
{
	if (!references_list(references, transfer.target))
		add_link(references, transfer.source, transfer.target);
}

/*
 * Without unwind tables few functions are listed, and one of the others may have a million callers. Here and
 * below, a first pass with no branch weeds out most candidates, so that its misses in the cache overlap.
 */
static void add_calls(struct references *references, struct candidates *candidates)
{
	struct candidate_list *calls = &candidates->lists[CANDIDATE_CALL];
	const struct range span = references->span;
	struct tally *tallies = references->tallies;
	size_t kept = 0;

	for (size_t i = 0, count = calls->count; i < count; i++) {
		size_t at = calls->offsets[i];
		address_t target = offset_target(candidates, at, 1);
		bool is_inside = target - span.start < span.end - span.start;
		bool is_aligned = is_inside & (target % FUNCTION_ALIGNMENT == 0);
		struct tally *place = &tallies[(target - span.start) * is_inside / FUNCTION_ALIGNMENT],
			     tally = *place;
		bool is_known = tally.is_listed | (tally.calls >= CALLS_INDEXED_MAX);

		tally.calls += is_aligned & (tally.calls <= CALLS_INDEXED_MAX);
		*place = tally;
		calls->offsets[kept] = at;
		kept += is_inside & !(is_aligned & is_known);
	}
	for (size_t i = 0; i < kept; i++)
		add_transfer(references,
			     (struct reference){ candidates->address + calls->offsets[i],
						 offset_target(candidates, calls->offsets[i], 1) });
}

/* Most branches are near. Their sources are found again when they are asked for, so they need no links. */
static void add_branches(struct references *references, struct candidates *candidates)
{
	struct candidate_list *branches = &candidates->lists[CANDIDATE_BRANCH];
	const struct range span = references->span;
	uint8_t *referred = references->referred;
	size_t kept = 0;

	for (size_t i = 0, count = branches->count; i < count; i++) {
		size_t at = branches->offsets[i];
		struct reference branch = branch_at(candidates, at);
		bool is_inside = branch.target - span.start < span.end - span.start;
		size_t offset = (branch.target - span.start) * (is_inside & is_near(branch));

		referred[offset / 8] |= (is_inside & is_near(branch)) << offset % 8;
		branches->offsets[kept] = at;
		kept += is_inside & !is_near(branch);
	}
	for (size_t i = 0; i < kept; i++)
		add_transfer(references, branch_at(candidates, branches->offsets[i]));
}

static void add_leas(struct references *references, const struct candidates *candidates, GArray *tables)
{
	const struct candidate_list *leas = &candidates->lists[CANDIDATE_LEA];

	for (size_t i = 0; i < leas->count; i++) {
		address_t target = offset_target(candidates, leas->offsets[i], 2);
		struct tally *tally = tally_of(references, target);

		if (tally)
			tally->is_taken = true;
		add_taken(references, candidates->address + leas->offsets[i], target);
		if (may_be_table(references, target))
			g_array_append_val(tables, target);
	}
}

static inline bool may_point(struct range span, const uint8_t *bytes)
{
	return (uint32_t)x86_read_signed(bytes, sizeof(uint32_t)) - span.start < span.end - span.start;
}

static void add_loads(struct references *references, struct candidates *candidates)
{
	struct candidate_list *loads = &candidates->lists[CANDIDATE_LOAD];
	const struct range span = references->span;
	size_t kept = 0;

	for (size_t i = 0, count = loads->count; i < count; i++) {
		size_t at = loads->offsets[kept] = loads->offsets[i];

		kept += may_point(span, candidates->bytes + at + 1);
	}
	for (size_t i = 0; i < kept; i++)
		add_taken(references, candidates->address + loads->offsets[i],
			  (uint32_t)x86_read_signed(candidates->bytes + loads->offsets[i] + 1,
						    sizeof(uint32_t)));
}

/* The immediate follows the opcode and ModRM, perhaps a SIB, and a displacement of 0, 1 or 4 bytes. */
static inline bool may_store_pointer(struct range span, const uint8_t *store)
{
	static const uint8_t offsets[] = { 2, 3, 4, 6, 7 };
	bool may = false;

	for (size_t i = 0; i < G_N_ELEMENTS(offsets); i++)
		may |= may_point(span, store + offsets[i]);
	return may;
}

static void add_stores(struct references *references, const struct candidates *candidates)
{
	const struct candidate_list *stores = &candidates->lists[CANDIDATE_STORE];
	struct x86_instruction instruction;

	for (size_t i = 0; i < stores->count; i++) {
		size_t at = stores->offsets[i];
		struct code code = { candidates->address + at, candidates->bytes + at, INSTRUCTION_MAX };

		if ((code.bytes[1] == MODRM_XBEGIN || may_store_pointer(references->span, code.bytes)) &&
		    x86_measure(code, &instruction) && instruction.immediate_size == sizeof(uint32_t))
			add_taken(references, code.address,
				  instruction.is_relative ? instruction.target
							  : (uint32_t)instruction.immediate);
	}
}

static void scan_code(struct references *references, struct code code, GArray *tables)
{
	struct candidates candidates;

	for (; code.size; code = code_from(code, code.address + CANDIDATE_BLOCK)) {
		candidates_find(&candidates, code, references->absolute);
		worker_yield();
		add_calls(references, &candidates);
		add_branches(references, &candidates);
		add_leas(references, &candidates, tables);
		add_loads(references, &candidates);
		add_stores(references, &candidates);
	}
}

/* Code that may not be probed lies between the pieces that may, and can branch into those. */
static void list_pieces(struct references *references)
{
	const struct survey_input *input = references->input;

	for (size_t i = 0; i < input->code_count; i++) {
		struct code between = references_data(references, code_range(input->code[i]).end);

		g_array_append_val(references->pieces, input->code[i]);
		if (i + 1 == input->code_count || !between.size)
			continue;
		between.size = MIN(between.size, input->code[i + 1].address - between.address);
		if (between.size)
			g_array_append_val(references->pieces, between);
	}
}

/*
 * Nothing gives a table's length. It ends where the next begins, or with an entry that leads out of the code.
 */
static void list_tables(struct references *references, GArray *tables)
{
	g_array_sort(tables, address_compare);
	for (size_t i = 0; i < tables->len; i++) {
		struct code table = references_data(references, g_array_index(tables, address_t, i));

		if (i + 1 < tables->len)
			table.size = MIN(table.size, g_array_index(tables, address_t, i + 1) - table.address);
		for (size_t at = 0; at + sizeof(int32_t) <= table.size; at += sizeof(int32_t))
			if (!add_listed(references,
					table.address + x86_read_signed(table.bytes + at, sizeof(int32_t))))
				break;
	}
}

/* No relocation points out the jump tables and label tables of a module that is linked for one address. */
static void list_pointers(struct references *references, struct code segment)
{
	uint64_t word;

	for (size_t at = -segment.address % sizeof(word); at + sizeof(word) <= segment.size;
	     at += sizeof(word)) {
		memcpy(&word, segment.bytes + at, sizeof(word));
		add_listed(references, word);
	}
}

/* Returns false if the module is not one that a linker would make. */
static bool find_span(const struct survey_input *input, struct range *span)
{
	address_t end = 0;
	size_t data_size = 0;

	for (size_t i = 0; i < input->code_count; i++) {
		if (input->code[i].address < end || input->code[i].address > INT64_MAX)
			return false;
		end = code_range(input->code[i]).end;
	}
	for (size_t i = 0; i < input->segment_count; i++)
		data_size += input->segments[i].size;
	/* A table's entry for a case that cannot happen may lead just past the last instruction. */
	*span = (struct range){ input->code_count ? input->code[0].address : 0, end + 1 };
	return span->end - span->start <= SPAN_MAX && data_size <= UINT32_MAX;
}

struct references *references_new(const struct survey_input *input)
{
	struct range span;

	if (!find_span(input, &span))
		return NULL;

	struct references *references = g_new(struct references, 1);
	g_autoptr(GArray) tables = g_array_new(false, false, sizeof(address_t));

	*references = (struct references){
		.input = input,
		.span = span,
		.absolute = input->segment_count && input->segments[0].address != 0,
		.pieces = g_array_new(false, false, sizeof(struct code)),
		.listed = g_new0(uint8_t, (span.end - span.start) / 8 + sizeof(uint64_t)),
		.referred = g_new0(uint8_t, (span.end - span.start) / 8 + sizeof(uint64_t)),
		.tallies = g_new0(struct tally, (span.end - span.start) / FUNCTION_ALIGNMENT + 2),
		.buckets = g_new0(uint32_t, ((span.end - span.start) >> BUCKET_SHIFT) + 1),
		.link_count = 1,
		.link_room = (span.end - span.start) / BYTES_A_LINK + 1,
	};
	x86_skimmer_init(&references->skimmer, references->absolute);
	references->links = g_new(struct link, references->link_room);
	for (size_t i = 0; i < input->indirect_target_count; i++)
		add_listed(references, input->indirect_targets[i]);
	list_pieces(references);
	for (size_t i = 0; i < references->pieces->len; i++)
		scan_code(references, g_array_index(references->pieces, struct code, i), tables);
	list_tables(references, tables);
	for (size_t i = 0; references->absolute && i < input->segment_count; i++)
		list_pointers(references, input->segments[i]);
	return references;
}

void references_free(struct references *references)
{
	if (!references)
		return;
	g_array_unref(references->pieces);
	g_free(references->listed);
	g_free(references->referred);
	g_free(references->tallies);
	g_free(references->buckets);
	g_free(references->links);
	g_free(references);
}

uint64_t references_map(const struct references *references, struct range range)
{
	size_t start = range.start - references->span.start;
	uint64_t listed, referred;

	memcpy(&listed, references->listed + start / 8, sizeof listed);
	memcpy(&referred, references->referred + start / 8, sizeof referred);
	return GUINT64_FROM_LE(listed | referred) >> start % 8 & ((1ULL << (range.end - range.start)) - 1);
}

static void find_near_in(struct code piece, struct range sources, struct range targets, GArray *found)
{
	struct candidates candidates;
	const struct candidate_list *branches = &candidates.lists[CANDIDATE_BRANCH];

	for (struct code rest = code_from(piece, MAX(piece.address, sources.start));
	     rest.size && rest.address < sources.end;
	     rest = code_from(rest, rest.address + CANDIDATE_BLOCK)) {
		candidates_find(&candidates, rest, false);
		for (size_t i = 0; i < branches->count; i++) {
			struct reference branch = branch_at(&candidates, branches->offsets[i]);

			if (range_contains(targets, branch.target) && is_near(branch) &&
			    branch.source < sources.end)
				g_array_append_val(found, branch);
		}
	}
}

void references_find_near(const struct references *references, struct range sources, struct range targets,
			  GArray *found)
{
	GArray *pieces = references->pieces;
	size_t rank = address_rank(pieces, offsetof(struct code, address), sources.start);

	for (size_t i = rank - (rank > 0);
	     i < pieces->len && g_array_index(pieces, struct code, i).address < sources.end; i++)
		find_near_in(g_array_index(pieces, struct code, i), sources, targets, found);
}

bool references_find(const struct references *references, struct range range, GArray *found)
{
	address_t base = references->span.start;
	size_t followed = 0;

	for (size_t bucket = (range.start - base) >> BUCKET_SHIFT;
	     bucket <= (range.end - base) >> BUCKET_SHIFT; bucket++) {
		const struct link *link;

		for (uint32_t index = references->buckets[bucket]; index; index = link->next) {
			link = &references->links[index];
			struct reference reference = { base + link->source, base + link->target };

			if (range_contains(range, reference.target))
				g_array_append_val(found, reference);
			if (++followed > LINKS_FOLLOWED_MAX)
				return false;
		}
	}
	return true;
}
