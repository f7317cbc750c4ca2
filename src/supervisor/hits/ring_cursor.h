/* A place in a ring, and the steps that the fast paths of a drain share. */
#pragma once

#include <string.h>

#include "supervisor/agent/agent.h"
#include "supervisor/timing/hook_cost.h"
#include "trace/fast_path.h"

enum { PREFETCH_DISTANCE = 32 * CACHE_LINE };

/* What the reading of one ring's simple records needs. */
struct cursor {
	const uint8_t *bytes;
	uint64_t mask, tail, end, until, cost_ns;
	struct space *space;
	GPtrArray sites; /* a copy of the agent's, which spares each record two loads */
};

static inline struct known_hook_site *site_of(const struct cursor *cursor, uint32_t number)
{
	return number < cursor->sites.len ? cursor->sites.pdata[number] : NULL;
}

static inline const volatile struct record *record_at(const struct cursor *cursor, uint64_t ahead)
{
	return (const struct record *)(cursor->bytes + ((cursor->tail + ahead) & cursor->mask));
}

static inline void advance(struct fast_path *fast_path, int32_t *credit_ns, uint64_t time_ns,
			   uint64_t cost_ns)
{
	fast_path_advance(fast_path, time_ns,
			  hook_cost_due(credit_ns, time_ns - fast_path->time_ns, cost_ns));
}

static inline void pass_record(const struct drain *drain, struct cursor *cursor, struct fast_path *fast_path,
			       struct known_hook_site *site, const struct record *record)
{
	advance(fast_path, &site->credit_ns, ticks_time(&drain->anchor, record->ticks), cursor->cost_ns);
	cursor->tail += sizeof *record;
	cursor->cost_ns = drain->session->clock.hook_ns;
}

/* Only where calls_open() is sure to say the same. */
static inline bool is_tail_call(const struct fast_path *fast_path, const struct record *record,
				const struct callee *callee)
{
	const struct call_frame *frame = fast_path_can_follow(fast_path, record->position, record->word);
	const struct callee *open = frame ? callee_of_frame(frame) : NULL;

	return open && callee->function.layer == LAYER_FUNC && open->address != callee->address &&
	       open->exits >= 0 && (open->exits & (JUMPS_OUT | JUMPS_INDIRECTLY));
}

/* What a record has beyond its struct record. The program may still write to the capture. */
struct record_values {
	struct capture capture;
	uint32_t cost_ticks;
};

/* For the record that is so far ahead, with one capture or none. False if it has anything more to it. */
static inline bool find_values(const struct cursor *cursor, uint64_t ahead, uint16_t size,
			       const struct callee *callee, struct record_values *values)
{
	const uint8_t *rest = (const uint8_t *)(record_at(cursor, ahead) + 1);
	struct {
		struct record_detail detail;
		struct record_capture header;
	} head;

	*values = (struct record_values){ 0 };
	if (size == sizeof(struct record))
		return true;
	if (size > RECORD_MAX || cursor->tail + ahead + size > cursor->end)
		return false;
	memcpy(&head, rest, sizeof head);
	values->cost_ticks = head.detail.cost_ticks;
	if (head.detail.goroutine || head.detail.ticket || size == sizeof(struct record) + sizeof head.detail)
		return !head.detail.goroutine && !head.detail.ticket;
	values->capture = (struct capture){ rest + sizeof head, head.header.size };
	return head.header.callee == callee->function.id &&
	       size == sizeof(struct record) + sizeof head + record_padded(head.header.size);
}

/* Copies a capture that find_values() has found, with its padding. */
static inline struct capture copy_capture(uint8_t *out, struct capture shared)
{
	const volatile uint64_t *words = (const uint64_t *)shared.bytes;

	/* Most have a word or two, for which memcpy is slow. */
	for (size_t done = 0; done < shared.size; done += sizeof *words)
		memcpy(out + done, &(uint64_t){ *words++ }, sizeof *words);
	return (struct capture){ shared.size ? out : NULL, shared.size };
}
