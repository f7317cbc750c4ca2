/* What the tracer asks of the scheduler for itself. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Shortens the calling thread's time slice, so that when it wakes it takes a busy CPU at once. Its share of
 * the CPU stays the same. Before Linux 6.12 this does nothing.
 */
void scheduler_ask_for_prompt_wakeups(void);

/* How often the calling thread has had to give its CPU to another task. */
uint64_t scheduler_count_preemptions(void);

/* Whether the caller and one traced thread could each have a CPU to itself just now, but for the workers. */
bool scheduler_has_spare_cpu(void);
