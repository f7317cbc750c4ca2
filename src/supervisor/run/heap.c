#include "supervisor/run/heap.h"

#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MAPPED_BLOCK_MIN = 4 << 20, KEPT_FREE_MAX = 8 << 20, GROWTH = 1 << 20, SLICE = 64 << 10 };

static char *prepared_end;

/*
 * glibc gives each large block a mapping of its own, until such blocks have been freed. That costs two
 * syscalls and fresh pages each time, and a short trace ends before the allocator has learnt better.
 */
void heap_tune(void)
{
	mallopt(M_MMAP_THRESHOLD, MAPPED_BLOCK_MIN);
	mallopt(M_TRIM_THRESHOLD, KEPT_FREE_MAX);
	mallopt(M_TOP_PAD, GROWTH);
	prepared_end = sbrk(0);
}

void heap_prepare_some(void)
{
	char *end = sbrk(0), *start = MAX(prepared_end, end - GROWTH);

	if (start >= end)
		return;
	prepared_end = MIN(start + SLICE, end);
	madvise(start, prepared_end - start, MADV_POPULATE_WRITE);
}
