#include "candidates.h"

#include "byte_vector.h"

enum { CHUNK_SIZE = 64 };

/* Sets a bit for each candidate among 16 bytes, of 17 that can be read. */
static inline void match(uint64_t masks[CANDIDATE_KINDS], const uint8_t *chunk, unsigned at, bool is_absolute)
{
	byte_vector opcode = byte_vector_load(chunk + at), next = byte_vector_load(chunk + at + 1);
	byte_vector_truth is_store = next == MODRM_XBEGIN;

	masks[CANDIDATE_CALL] |= (uint64_t)byte_vector_mask(opcode == 0xe8) << at;
	masks[CANDIDATE_BRANCH] |=
		(uint64_t)byte_vector_mask((opcode == 0xe9) | ((opcode == 0x0f) & ((next & 0xf0) == 0x80)))
		<< at;
	masks[CANDIDATE_LEA] |= (uint64_t)byte_vector_mask((opcode == 0x8d) & ((next & 0xc7) == 0x05)) << at;
	if (is_absolute) {
		masks[CANDIDATE_LOAD] |=
			(uint64_t)byte_vector_mask(((opcode & 0xf8) == 0xb8) | (opcode == 0x68)) << at;
		is_store |= (next & 0x38) == 0;
	}
	masks[CANDIDATE_STORE] |= (uint64_t)byte_vector_mask((opcode == 0xc7) & is_store) << at;
}

/* A loop that ended with the last bit would be mispredicted each time. One batch is nearly always enough. */
static inline void append(struct candidate_list *list, size_t chunk, uint64_t mask)
{
	size_t count = list->count;

	do {
#pragma GCC unroll 4
		for (unsigned i = 0; i < CANDIDATE_BATCH; i++) {
			list->offsets[count] = chunk + __builtin_ctzll(mask | 1ULL << (CHUNK_SIZE - 1));
			count += mask != 0;
			mask &= mask - 1;
		}
	} while (mask);
	list->count = count;
}

void candidates_find(struct candidates *candidates, struct code code, bool is_absolute)
{
	candidates->address = code.address;
	candidates->bytes = code.bytes;
	if (code.size < sizeof candidates->padded)
		candidates->bytes = memcpy(memset(candidates->padded, 0, sizeof candidates->padded),
					   code.bytes, code.size);
	for (size_t kind = 0; kind < CANDIDATE_KINDS; kind++)
		candidates->lists[kind].count = 0;
	for (size_t chunk = 0; chunk < MIN(code.size, CANDIDATE_BLOCK); chunk += CHUNK_SIZE) {
		uint64_t masks[CANDIDATE_KINDS] = { 0 };

#pragma GCC unroll 4
		for (unsigned at = 0; at < CHUNK_SIZE; at += sizeof(byte_vector))
			match(masks, candidates->bytes + chunk, at, is_absolute);
		append(&candidates->lists[CANDIDATE_CALL], chunk, masks[CANDIDATE_CALL]);
		append(&candidates->lists[CANDIDATE_BRANCH], chunk, masks[CANDIDATE_BRANCH]);
		if (is_absolute)
			append(&candidates->lists[CANDIDATE_LOAD], chunk, masks[CANDIDATE_LOAD]);
		if (!is_absolute || masks[CANDIDATE_LEA])
			append(&candidates->lists[CANDIDATE_LEA], chunk, masks[CANDIDATE_LEA]);
		if (masks[CANDIDATE_STORE])
			append(&candidates->lists[CANDIDATE_STORE], chunk, masks[CANDIDATE_STORE]);
	}
}
