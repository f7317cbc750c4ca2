/*
 * Keeps other threads' probes from resetting a signal's handler between its repair and its delivery (see
 * signal_shadow.h). Only a thread that has the signal blocked can do so.
 *
 *   1. The gate is closed. A thread that blocks the signal, and comes back from one of the agent's syscalls,
 *      now sleeps there. So does one that has blocked it by that very call.
 *   2. If any thread is known to block it, all are halted. A thread that 2 misses has seen 1.
 *   3. The handler is repaired, and the thread is resumed with the signal. No other stop is handled, and so
 *      no other mask changes, until the kernel has entered the handler.
 *   4. The gate is opened.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Does 1 and 2, if they are needed. */
void signal_gate_close(struct thread *thread, int signal);

/* For a thread that has just been resumed: if it has closed the gate, waits out 3 and does 4. */
void signal_gate_open(struct thread *thread);

/* False if the thread might have to wait at the gate, and cannot sleep there. Its syscalls must then stop it
 * instead. */
bool signal_gate_suits(struct thread *thread);
