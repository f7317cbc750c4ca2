/* Runs a piece of work on a thread of its own, so that the thread that holds ptrace goes on serving stops. */
#pragma once

#include <stdbool.h>

/* Of the stack on which a thread handles the overflow of its own, like any other crash. */
enum { CRASH_STACK_SIZE = 64 << 10 };

struct worker;

/* If no thread can be started, the work is done at once. */
struct worker *worker_start(void (*work)(void *data), void *data);

/*
 * The same for a machine with a CPU to spare, which the worker is to share with a traced thread that keeps
 * stopping. On a busy machine it would only be slower.
 */
struct worker *worker_start_aside(void (*work)(void *data), void *data);

/*
 * For the loops of such work, outside any lock: lets the traced thread have the CPU at once. It does nothing
 * on any other thread, or once the work is being waited for.
 */
void worker_yield(void);

bool worker_is_done(const struct worker *worker);

/* How many workers have yet to finish. */
unsigned worker_count_busy(void);

/* Waits for the end of the work, and frees the worker. */
void worker_join(struct worker *worker);
