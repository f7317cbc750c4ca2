#include "linux-gnu/aarch64/exclusive.h"

#include "linux-gnu/aarch64/decode.h"

#define CLREX 0xd5033f5fU

enum { EXCLUSIVE_COUNT_MAX = EXCLUSIVE_SIZE_MAX / A64_SIZE };

/* The instructions that can run from some place on, before the next exclusive load. The nearest come first.
 */
struct paths {
	struct a64_instruction reached[EXCLUSIVE_COUNT_MAX];
	unsigned count;
};

static bool paths_reach(const struct paths *paths, address_t address)
{
	for (unsigned i = 0; i < paths->count; i++) {
		if (paths->reached[i].address == address)
			return true;
	}
	return false;
}

static void paths_add(struct paths *paths, struct code code, address_t address)
{
	struct a64_instruction at;

	if (paths->count < EXCLUSIVE_COUNT_MAX && !paths_reach(paths, address) &&
	    a64_decode_at(code, address, &at) && (!paths->count || at.form != A64_LOAD_EXCLUSIVE))
		paths->reached[paths->count++] = at;
}

static struct paths paths_from(struct code code, address_t address)
{
	struct paths paths = { .count = 0 };

	paths_add(&paths, code, address);
	for (unsigned i = 0; i < paths.count; i++) {
		const struct a64_instruction *at = &paths.reached[i];

		if (at->form == A64_STORE_EXCLUSIVE || at->word == CLREX)
			continue;
		if (at->flow == FLOW_NEXT || at->flow == FLOW_BRANCH)
			paths_add(&paths, code, at->address + A64_SIZE);
		if (at->flow == FLOW_BRANCH || (at->flow == FLOW_JUMP && at->form == A64_DIRECT))
			paths_add(&paths, code, at->operand);
	}
	return paths;
}

static bool find_store(struct code code, address_t address, address_t *store)
{
	struct paths paths = paths_from(code, address);

	for (unsigned i = 0; i < paths.count; i++) {
		*store = paths.reached[i].address;
		if (paths.reached[i].form == A64_STORE_EXCLUSIVE)
			return true;
	}
	return false;
}

static bool is_load_before(struct code code, address_t load, address_t address)
{
	struct a64_instruction at;

	if (!a64_decode_at(code, load, &at) || at.form != A64_LOAD_EXCLUSIVE)
		return false;
	struct paths paths = paths_from(code, load);

	return paths_reach(&paths, address);
}

/* Branches must be followed: one load may have two stores, and a rotated loop has its store above its load.
 */
bool a64_find_exclusive(struct code code, address_t address, struct range *sequence)
{
	address_t store;

	if (!find_store(code, address, &store))
		return false;
	for (unsigned distance = 0; distance < EXCLUSIVE_SIZE_MAX; distance += A64_SIZE) {
		*sequence = (struct range){ address - distance, store + A64_SIZE };
		if (is_load_before(code, sequence->start, address))
			return true;
		sequence->start = address + distance;
		if (is_load_before(code, sequence->start, address))
			return true;
	}
	return false;
}
