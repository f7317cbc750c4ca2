/* The fast path of a drain, for the commonest records: calls that nest on the thread's own stack. */
#pragma once

#include "supervisor/agent/agent.h"

/* Reads on for as long as the records are simple, and none is later than until. */
void fast_drain(struct drain *drain, struct ring *ring, uint64_t until);
