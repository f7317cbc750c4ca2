/*
 * Decides whether the supervisor spins or sleeps until the next stop. Waking an idle CPU can cost more than
 * the stop itself, above all in a virtual machine. But a spin pays only if the program has a CPU of its own:
 *
 *   - A spin is short, unless no other task has wanted the supervisor's CPU of late.
 *   - If spins keep ending with no stop, one is tried just now and then.
 *   - A short spin counts as such a failure only on a busy machine.
 */
#pragma once

#include "supervisor/objects/session.h"

/* Each wait takes cache lines and locks from a thread that is waking or stopping, so a spin leaves gaps. */
enum { SPIN_GAP_NS = 1200 };

struct spin *spin_new(void);

bool spin_is_on(const struct session *session);

/* Begins a new wait, and counts a spin that is still on as a success. Returns whether to spin. */
bool spin_renew(struct session *session);

/* Nothing has come for idle_ns. Returns whether to spin on; if not, there is no spin until spin_renew(). */
bool spin_goes_on(struct session *session, uint64_t idle_ns, uint64_t now);
