/*
 * The agent's side of a cold call: one of an import, from a place that has no probe for its return. A jump at
 * the function's own return instruction ends it. A thread has one open at most.
 * supervisor/promotion/cold_exits.h has the rest.
 */
#pragma once

#include "agent/checks.h"
#include "agent/watched.h"

/* A cold call takes longer to record and to read. So many cost about as much as a probe for their return. */
enum { COLD_CALLS_MAX = 128 };

static inline bool cold_call_count(struct cold_calls *cold, address_t return_address)
{
	uint8_t *count = &cold->counts[scatter(return_address, COLD_COUNT_BITS)];

	if (cold->credit)
		return cold->credit--;
	*count = (*count + 1) % COLD_CALLS_MAX;
	return *count;
}

/* For a call that has come to site and leads to function. Returns whether it is cold. */
static inline bool cold_call_begin(const struct tables *tables, struct thread_buffer *buffer,
				   const struct hook_site *site, address_t function, address_t return_address)
{
	struct cold_calls *cold = &buffer->cold;
	uint64_t negated_sp = CPU_CALL_PUSHES - (buffer->registers.sp + site->sp_offset);
	uint32_t mask = tables->watched_mask;

	if (!watched_find(tables->watched + mask + 1, mask, function | WATCHED_COLD_EXITS))
		return false;

	/* The open call may pass another probe on its way in, or make a tail call. */
	if (cold->negated_sp)
		return cold->negated_sp == negated_sp && cold->return_address == return_address;
	if (tables->facts.has_more_code || !spans_code(tables, return_address, 1) ||
	    !cold_call_count(cold, return_address))
		return false;
	cold->entry = site->address;
	cold->return_address = return_address;
	cold->negated_sp = negated_sp;
	return true;
}
