/*
 * A thread's ring, as its writer sees it, and the clock records that say which of its time it was running.
 *
 * Ticks go on while a thread sleeps or is pre-empted, and its CPU time does not. But reading that takes a
 * syscall, so it is done only once a period. Any long wait ends a period, and so lies just before a reading.
 */
#pragma once

#include <asm/unistd.h>

#include "agent/layout.h"
#include "agent_cpu.h"
#include "base/inlining.h"

enum {
	THREAD_CPU_TIME = 3, /* CLOCK_THREAD_CPUTIME_ID, whose header is not for freestanding code */
	TOUCH_MAX = 64 << 10,
	/* Fractions of a period: the least that a syscall takes if it sleeps, and the most that a reading
	   does. */
	SLEEP_SHARE = 16,
	READING_SHARE = 16,
};

static inline struct record *ring_next(struct thread_buffer *buffer)
{
	return (struct record *)&buffer->ring[buffer->head & (buffer->ring_size - 1)];
}

static inline void ring_commit(struct thread_buffer *buffer, uint32_t size)
{
	__atomic_store_n(&buffer->head, buffer->head + size, __ATOMIC_RELEASE);
}

static inline bool ring_needs_pages(const struct thread_buffer *buffer)
{
	return buffer->head >= buffer->touched && buffer->touched < buffer->ring_size;
}

static OUT_OF_LINE bool ring_find_room(struct thread_buffer *buffer)
{
	uint64_t limit = __atomic_load_n(&buffer->tail, __ATOMIC_ACQUIRE) + buffer->ring_size - RING_SPARE;

	buffer->is_full = buffer->head > limit;
	if (ring_needs_pages(buffer))
		buffer->clock.due = 0;
	buffer->limit =
		buffer->touched < limit && buffer->touched < buffer->ring_size ? buffer->touched : limit;
	return !buffer->is_full;
}

/* Whether a record of any size fits, after a clock record. */
static inline bool ring_has_room(struct thread_buffer *buffer)
{
	return __builtin_expect(buffer->head <= buffer->limit, 1) || ring_find_room(buffer);
}

/* The faults of the ring's first lap are taken ahead, where they can be timed. */
static inline void ring_touch_ahead(struct thread_buffer *buffer)
{
	uint64_t head = buffer->head, end = head + AGENT_PAGE + (head / 4 < TOUCH_MAX ? head / 4 : TOUCH_MAX);

	buffer->touched = end;
	for (; head < end && head < buffer->ring_size; head += AGENT_PAGE)
		*(volatile uint8_t *)&buffer->ring[head] = 0;
}

static inline uint32_t timing_take_counted(struct thread_buffer *buffer)
{
	const struct tables *tables =
		(const struct tables *)buffer->tables; /* NOLINT(performance-no-int-to-ptr) */

	return buffer_take_counted(buffer, tables->facts.counter_count);
}

/* The ring must have room. The time from ticks on is the tracer's cost. Returns the ticks at its end. */
static OUT_OF_LINE uint64_t timing_record(struct thread_buffer *buffer, uint64_t ticks)
{
	struct thread_clock *clock = &buffer->clock;
	uint32_t counted = timing_take_counted(buffer);
	uint64_t cost, cpu_ns = 0;

	if (ring_needs_pages(buffer))
		ring_touch_ahead(buffer);
	cost = cpu_ticks() - ticks;
	if (cpu_own_syscall(THREAD_CPU_TIME, (address_t)&clock->reading, __NR_clock_gettime,
			    &clock->is_allowed))
		cpu_ns = clock->reading.seconds * 1000000000 + clock->reading.nanoseconds;

	/* The reading makes the scheduler look at the thread, so this is where it is often pre-empted. */
	uint64_t now = cpu_ticks(), reading = now - ticks - cost, most = clock->period / READING_SHARE;

	*ring_next(buffer) =
		(struct record){ SITE_OF_CLOCK,
				 sizeof(struct record),
				 buffer->in_syscall ? RECORD_EXIT : 0,
				 now,
				 { .costs = { cost + (reading < most ? reading : most), counted } },
				 cpu_ns };
	ring_commit(buffer, sizeof(struct record));
	clock->due = cpu_ns ? now + clock->period : UINT64_MAX;
	return now;
}

/* The ticks for a record that is about to be written. */
static inline uint64_t timing_now(struct thread_buffer *buffer)
{
	uint64_t ticks = cpu_ticks();

	return __builtin_expect(ticks > buffer->clock.due, 0) ? timing_record(buffer, ticks) : ticks;
}

/* Before an exit, since nothing can be learnt of a dead thread's time. False if the ring is full. */
static inline bool timing_end_thread(struct thread_buffer *buffer)
{
	return ring_has_room(buffer) && timing_record(buffer, cpu_ticks());
}

/* At the end of a syscall, recorded or not, since a short sleep would not end a period. */
static inline void timing_end_syscall(struct thread_buffer *buffer)
{
	uint64_t ticks = buffer->clock.is_allowed ? cpu_ticks() : buffer->syscall_ticks;

	if (ticks - buffer->syscall_ticks > buffer->clock.period / SLEEP_SHARE && ring_has_room(buffer))
		timing_record(buffer, ticks);
}
