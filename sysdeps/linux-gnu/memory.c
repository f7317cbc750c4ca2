#include "linux-gnu/memory.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "linux-gnu/proc.h"

bool memory_open(struct memory *memory, pid_t tid)
{
	*memory = (struct memory){ .fd = proc_open(tid, "mem", O_RDWR), .tid = tid };
	return memory->fd >= 0;
}

void memory_close(struct memory *memory)
{
	if (memory->fd >= 0)
		close(memory->fd);
	memory->fd = -1;
}

static bool can_force_own_memory(void)
{
	void *page = mmap(NULL, MEMORY_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct memory own;
	uint8_t byte;
	bool can = memory_open(&own, getpid()) && memory_peek(&own, (uintptr_t)page, &byte, sizeof byte);

	memory_close(&own);
	munmap(page, MEMORY_PAGE);
	return can;
}

bool memory_needs_tracee(void)
{
	static int needs = -1;

	if (needs < 0)
		needs = !can_force_own_memory();
	return needs;
}

void memory_allow_switch(struct memory *memory, bool (*reopen)(void *context), void *context)
{
	memory->reopen = reopen;
	memory->context = context;
	memory->random_bytes = proc_auxv(memory->tid).values[AT_RANDOM];
}

/* A thread may have made an exec that we have yet to hear of. Each exec has random bytes of its own. */
static bool is_same_program(const struct memory *memory, const struct memory *other)
{
	uint8_t ours[16], theirs[sizeof ours];

	return memory_peek(memory, memory->random_bytes, ours, sizeof ours) &&
	       memory_peek(other, memory->random_bytes, theirs, sizeof theirs) &&
	       !memcmp(ours, theirs, sizeof ours);
}

bool memory_switch(struct memory *memory, pid_t tid)
{
	struct memory other;

	if (!memory_open(&other, tid))
		return false;
	bool has_switched = is_same_program(memory, &other) && dup3(other.fd, memory->fd, O_CLOEXEC) >= 0;

	memory_close(&other);
	if (has_switched)
		memory->tid = tid;
	else
		errno = ESRCH;
	return has_switched;
}

static size_t read_now(const struct memory *memory, pid_t tid, address_t address, void *buffer, size_t size)
{
	struct iovec local = { buffer, size };
	struct iovec remote = { (void *)(uintptr_t)address, size }; /* NOLINT(performance-no-int-to-ptr) */
	ssize_t count = process_vm_readv(tid, &local, 1, &remote, 1, 0);

	/* A process that has made itself undumpable refuses new access, but the open file still works. */
	if (count < 0 && errno != EFAULT)
		count = pread(memory->fd, buffer, size, (off_t)address);
	return count < 0 ? 0 : count;
}

static bool read_cached(const struct memory *memory, address_t address, void *buffer, size_t size)
{
	struct memory_cache *cache = memory->cache;
	size_t offset = address % MEMORY_BLOCK, slot = address / MEMORY_BLOCK % MEMORY_BLOCKS;
	address_t start = address - offset;

	if (!cache || !start || size > MEMORY_BLOCK - offset)
		return false;
	if (cache->starts[slot] != start)
		cache->starts[slot] =
			read_now(memory, cache->tid, start, cache->blocks[slot], MEMORY_BLOCK) == MEMORY_BLOCK
				? start
				: 0;
	if (cache->starts[slot])
		memcpy(buffer, cache->blocks[slot] + offset, size);
	return cache->starts[slot];
}

size_t memory_read(const struct memory *memory, pid_t tid, address_t address, void *buffer, size_t size)
{
	return read_cached(memory, address, buffer, size) ? size
							  : read_now(memory, tid, address, buffer, size);
}

bool memory_load(const struct memory *memory, address_t address, void *buffer, size_t size)
{
	return read_cached(memory, address, buffer, size) || memory_peek(memory, address, buffer, size);
}

void memory_begin_caching(struct memory *memory, struct memory_cache *cache, pid_t tid)
{
	cache->tid = tid;
	memset(cache->starts, 0, sizeof cache->starts);
	memory->cache = cache;
}

void memory_end_caching(struct memory *memory)
{
	memory->cache = NULL;
}

bool memory_peek(const struct memory *memory, address_t address, void *buffer, size_t size)
{
	return pread(memory->fd, buffer, size, (off_t)address) == (ssize_t)size;
}

/* The quick way goes by a thread's id, which may no longer lead to this memory. So a surprise is read again.
 */
bool memory_peek_page(const struct memory *memory, address_t address, uint8_t bytes[MEMORY_PAGE],
		      const uint8_t *expected)
{
	return (expected && memory->fd >= 0 &&
		read_now(memory, memory->tid, address, bytes, MEMORY_PAGE) == MEMORY_PAGE &&
		!memcmp(bytes, expected, MEMORY_PAGE)) ||
	       memory_peek(memory, address, bytes, MEMORY_PAGE);
}

bool memory_poke(const struct memory *memory, address_t address, const void *bytes, size_t size)
{
	ssize_t count = pwrite(memory->fd, bytes, size, (off_t)address);

	if (count != (ssize_t)size && memory->reopen && memory->reopen(memory->context))
		count = pwrite(memory->fd, bytes, size, (off_t)address);
	return count == (ssize_t)size;
}
