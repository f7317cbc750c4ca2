/* A traced process's memory. */
#pragma once

#include <sys/types.h>
#include <unistd.h>

#include "base/address.h"

enum { MEMORY_PAGE = 4096 }; /* the smallest page of any architecture */

/* These round to this kernel's pages, which may be larger. */
static inline uint64_t memory_page_down(uint64_t value)
{
	return value & -(uint64_t)getpagesize();
}

static inline uint64_t memory_page_up(uint64_t value)
{
	return memory_page_down(value + getpagesize() - 1);
}

enum { MEMORY_BLOCK = 2048, MEMORY_BLOCKS = 61 };

/* Serves the many small reads of a walk through a stopped thread's stack. */
struct memory_cache {
	pid_t tid;
	address_t starts[MEMORY_BLOCKS]; /* 0 for none */
	uint8_t blocks[MEMORY_BLOCKS][MEMORY_BLOCK];
};

/* Bound to the address space that the thread had when it was opened, so it goes stale at exec. */
struct memory {
	int fd;
	pid_t tid; /* whose file that is */
	struct memory_cache *cache;

	/* See memory_allow_switch(). */
	bool (*reopen)(void *context);
	void *context;
	address_t random_bytes;
};

bool memory_open(struct memory *memory, pid_t tid);
void memory_close(struct memory *memory);

/*
 * Whether the kernel lets the file ignore page protection only while its own thread is traced by the caller
 * and has the address space, or never. That is so unless proc_mem.force_override is "always".
 */
bool memory_needs_tracee(void);

/* From now on, a write that fails calls reopen, and is tried again if that has switched to another file. */
void memory_allow_switch(struct memory *memory, bool (*reopen)(void *context), void *context);

/*
 * Goes over to another thread's file, under the same descriptor. errno is ESRCH or ENOENT if the thread has
 * ended or made an exec. Async-signal-safe.
 */
bool memory_switch(struct memory *memory, pid_t tid);

/* Reads as thread tid could, up to the first byte that it could not. Returns how many bytes were read. */
size_t memory_read(const struct memory *memory, pid_t tid, address_t address, void *buffer, size_t size);

/* Until the second is called, memory_read() and memory_load() may return what they have read before. */
void memory_begin_caching(struct memory *memory, struct memory_cache *cache, pid_t tid);
void memory_end_caching(struct memory *memory);

/* As memory_peek(), for the program's data. */
bool memory_load(const struct memory *memory, address_t address, void *buffer, size_t size);

/* These ignore page protection, and are async-signal-safe. All or nothing counts. */
bool memory_peek(const struct memory *memory, address_t address, void *buffer, size_t size);
bool memory_poke(const struct memory *memory, address_t address, const void *bytes, size_t size);

/* Peeks at a page, in half the time if it holds what is expected. That may be NULL. */
bool memory_peek_page(const struct memory *memory, address_t address, uint8_t bytes[MEMORY_PAGE],
		      const uint8_t *expected);
