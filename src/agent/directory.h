/*
 * How a thread finds its buffer on a CPU that has no register to spare for that. Its thread pointer picks a
 * row of buffers' addresses, and the buffer whose key equals the thread pointer is its own. If that buffer
 * has a key_stack, the stack pointer must also lie in it. The architecture's assembly code does the search.
 * The supervisor changes a thread's entry only while that thread is stopped.
 */
#pragma once

#include "agent/layout.h"

#define DIRECTORY_NO_KEY UINT64_MAX

/* Returns the entry, which is freed by setting it to 0; or NULL if the row is full. */
static inline address_t *directory_add(struct control *control, address_t key, address_t buffer)
{
	address_t *row = control->directory[scatter(key, DIRECTORY_BITS)];

	for (unsigned way = 0; way < DIRECTORY_WAYS; way++) {
		if (!row[way]) {
			__atomic_store_n(&row[way], buffer, __ATOMIC_RELEASE);
			return &row[way];
		}
	}
	return NULL;
}
