#include "supervisor/agent/ticks.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "agent/layout.h"
#include "base/compare.h"
#include "linux-gnu/agent.h"
#include "linux-gnu/memory.h"

enum {
	ANCHOR_NS_MAX = 2000, /* any longer between two readings, and we were preempted */
	ANCHOR_TRIES = 8,
	PERIOD_NS = 50000,
	ROUNDS = 9,
	HITS = 128,
	COUNTED_CALLS = 512,
	RING_SIZE = 32 << 10,
};

struct tick_anchor ticks_anchor(const struct session *session)
{
	uint64_t (*ticks)(void) = arch_native()->agent->ticks;
	struct tick_anchor anchor;

	for (int tries = 0; tries < ANCHOR_TRIES; tries++) {
		uint64_t before = ticks();

		anchor.time_ns = session_now(session);
		anchor.ticks = ticks();
		anchor.scale = (uint64_t)((double)anchor.time_ns * 0x1p32 /
					  (double)MAX(anchor.ticks - session->clock.start_ticks, 1));
		if (ticks_to_ns(&anchor, anchor.ticks - before) < ANCHOR_NS_MAX)
			break;
	}
	return anchor;
}

/* The median, since a program meets the usual conditions and not the best. */
static uint64_t ticks_of_round(struct thread_buffer *buffer, const uint8_t *code, int calls)
{
	uint64_t (*ticks)(void) = arch_native()->agent->ticks;
	uint64_t spent[ROUNDS];

	for (int round = 0; round < ROUNDS; round++) {
		uint64_t start = ticks();

		buffer->head = 0;
		for (int i = 0; i < calls; i++)
			((void (*)(void))code)();
		spent[round] = ticks() - start;
	}
	qsort(spent, ROUNDS, sizeof *spent, compare_words);
	return spent[ROUNDS / 2];
}

static void measure_hook(struct session *session)
{
	const struct agent_arch *arch = arch_native()->agent;
	size_t image_size = agent_image_end - agent_image;
	size_t code_size = memory_page_up(image_size) + memory_page_up(1);
	size_t size = code_size + sizeof(struct tables) + sizeof(struct control) +
		      sizeof(struct thread_buffer) + RING_SIZE;
	uint8_t *code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (code == MAP_FAILED)
		return;
	struct tables *tables = (struct tables *)(code + code_size);
	struct control *control = (struct control *)(tables + 1);
	struct thread_buffer *buffer = (struct thread_buffer *)(control + 1);
	uint8_t *start = code + memory_page_up(image_size);
	const struct agent_header *header = (const struct agent_header *)agent_image;
	struct hook hook = { .entry = (address_t)code + header->entry, .control = (address_t)control };
	g_autoptr(GByteArray) stub = g_byte_array_new();

	tables->sites[0] = (struct hook_site){ SITE_RETURN, .is_plain = true,
					       .resume = arch->emit_hook(stub, (address_t)start, &hook) };
	arch->emit_return(stub);

	size_t uncounted = arch->emit_counter ? arch->emit_counter_trial(stub, COUNTED_CALLS, false) : 0;
	size_t counted = arch->emit_counter ? arch->emit_counter_trial(stub, COUNTED_CALLS, true) : 0;

	memcpy(start, stub->data, stub->len);
	memcpy(code, agent_image, image_size);
	__builtin___clear_cache((char *)code, (char *)start + stub->len);
	buffer->entry = hook.entry;
	buffer->self = (address_t)buffer;
	buffer->stack_top = (address_t)(buffer->stack + sizeof buffer->stack);
	buffer->control = (address_t)control;
	buffer->tables = (address_t)tables;
	buffer->ring_size = buffer->limit = buffer->touched = RING_SIZE;
	buffer->clock.due = UINT64_MAX;
	if (mprotect(code, code_size, PROT_READ | PROT_EXEC) == 0 && arch->set_own_buffer(control, buffer)) {
		struct tick_anchor anchor = ticks_anchor(session);

		session->clock.hook_ns = ticks_to_ns(&anchor, ticks_of_round(buffer, start, HITS)) / HITS;
		session->clock.hook_estimate.calibrated_ns = session->clock.hook_ns;
		if (arch->emit_counter) {
			uint64_t with = ticks_of_round(buffer, start + counted, 1),
				 without = ticks_of_round(buffer, start + uncounted, 1);

			session->clock.counter_ps =
				ticks_to_ns(&anchor, 1000 * (MAX(with, without) - without)) / COUNTED_CALLS;
		}
	}
	arch->set_own_buffer(control, NULL);
	munmap(code, size);
}

void ticks_calibrate(struct session *session)
{
	measure_hook(session);
	if (session->clock.reads_schedules)
		session->clock.period_ticks =
			((uint64_t)PERIOD_NS << 32) / MAX(ticks_anchor(session).scale, 1);
}
