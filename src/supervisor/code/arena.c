#include "supervisor/code/arena.h"

#include <elf.h>
#include <sys/mman.h>

enum {
	ARENA_SIZE = 256 << 10,
	ARENA_ALIGNMENT = 16,
	LOWEST_ADDRESS = 1 << 20, /* well above any mmap_min_addr */
};

#define FAR_DISTANCE (32ULL << 30)

struct arena {
	struct range range;
	address_t free;
	GArray *points;
	enum arena_use use;
};

static void arena_clear(void *arena)
{
	g_array_unref(((struct arena *)arena)->points);
}

GArray *arenas_new(void)
{
	GArray *arenas = g_array_new(false, false, sizeof(struct arena));

	g_array_set_clear_func(arenas, arena_clear);
	return arenas;
}

static struct arena *arena_at(const struct space *space, address_t address)
{
	for (unsigned i = 0; i < space->arenas->len; i++) {
		struct arena *arena = &g_array_index(space->arenas, struct arena, i);

		if (range_contains(arena->range, address))
			return arena;
	}
	return NULL;
}

/*
 * A hint for memory that may be anywhere: in the stretch that the kernel would use last. It ignores one that
 * is taken.
 */
static address_t far_address(struct thread *thread, size_t size)
{
	struct space *space = thread_space(thread);

	if (!space->far_hint)
		space->far_hint = thread_auxv(thread)->values[AT_SYSINFO_EHDR] - FAR_DISTANCE;
	return space->far_hint -= size;
}

/* Where both exist, mmap is an old form that has its arguments in memory. */
static const char *mmap_name(const struct thread *thread)
{
	const struct syscall_table *table = thread_arch(thread)->syscalls;

	return syscall_number(table, "mmap2") < table->count ? "mmap2" : "mmap";
}

static void add_own_area(struct space *space, struct own_area area)
{
	space->code_changes++;
	g_array_append_val(space->own_memory, area);
	undo_add_range(space->undo, UNDO_MAPPING, area.range);
}

/* Since Linux 6.7 MAP_STACK keeps huge pages away, which would make each first write to a sparse area dear.
 */
address_t arena_map(struct remote_syscalls *remote, address_t address, size_t size)
{
	struct thread *thread = remote->context.thread;
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | (address ? MAP_FIXED_NOREPLACE : 0);
	int64_t start = REMOTE_SYSCALL(remote, mmap_name(thread), address ?: far_address(thread, size), size,
				       PROT_READ | PROT_EXEC, flags, -1);
	struct own_area area = { { start, start + size }, thread->session->options->follow_children };

	if (remote_failed(start))
		return 0;
	add_own_area(thread_space(thread), area);
	if (!area.is_inherited)
		REMOTE_SYSCALL(remote, "madvise", start, size, MADV_DONTFORK);
	return start;
}

address_t arena_share_memfd(struct remote_syscalls *remote, address_t address, size_t size)
{
	struct thread *thread = remote->context.thread;
	int64_t start = remote_share_memfd(remote, address ?: far_address(thread, size), size,
					   address ? MAP_FIXED_NOREPLACE : 0);

	if (remote_failed(start))
		return 0;
	add_own_area(thread_space(thread), (struct own_area){ .range = { start, start + size } });
	return start;
}

void arena_unmap(struct remote_syscalls *remote, address_t start)
{
	struct space *space = thread_space(remote->context.thread);

	for (unsigned i = space->own_memory->len; i--;) {
		struct range range = g_array_index(space->own_memory, struct own_area, i).range;

		if (range.start != start)
			continue;
		space_own_code(space);
		remote->agent = NULL; /* its code may be in there */
		REMOTE_SYSCALL(remote, "munmap", range.start, range.end - range.start);
		undo_remove_range(space->undo, UNDO_MAPPING, start);
		g_array_remove_index(space->own_memory, i);
	}
}

void arenas_inherit_mappings(struct space *child, const struct space *parent)
{
	for (unsigned i = 0; i < parent->own_memory->len; i++) {
		struct own_area area = g_array_index(parent->own_memory, struct own_area, i);

		if (area.is_inherited)
			add_own_area(child, area);
	}
	child->has_stale_memory = child->own_memory->len;
}

void arenas_duplicate(struct space *space, struct patch *(*twin_of)(const struct patch *))
{
	g_autoptr(GArray) originals = space->arenas;

	space->arenas = arenas_new();
	for (unsigned i = 0; i < originals->len; i++) {
		struct arena arena = g_array_index(originals, struct arena, i);

		arena.points = g_array_copy(arena.points);
		for (unsigned j = 0; j < arena.points->len; j++) {
			struct safepoint *point = &g_array_index(arena.points, struct safepoint, j);

			point->patch = twin_of(point->patch);
		}
		g_array_append_val(space->arenas, arena);
	}
}

/* The addresses from which all of the module is within reach. */
static struct range reach_of(const struct space *space, const struct mapping *mapping)
{
	uint64_t reach = space->arch->isa->reach;
	struct range extent = module_extent(mapping->image->module);
	struct range needed =
		space->arch->isa->reaches_any_data
			? mapping->range
			: (struct range){ extent.start + mapping->bias, extent.end + mapping->bias };

	return (struct range){ MAX(needed.end > reach ? needed.end - reach : 0, LOWEST_ADDRESS),
			       needed.start + reach };
}

/*
 * Well below the module, away from where the kernel puts the program's own mappings and from holes that it
 * may mean to fill again. Failing that, the far end of a gap above, which leaves the heap the most room to
 * grow. A 32-bit program has no room to spare, so it gets the lowest gap, which splits no large one.
 */
static address_t choose_address(pid_t tid, const struct mapping *mapping, struct range reach, size_t size)
{
	g_autoptr(GArray) areas = proc_mappings(tid);
	address_t floor = memory_page_down(
		reach.start + (mapping->range.start - MIN(reach.start, mapping->range.start)) / 2);
	address_t gap_start = 0;

	if (mapping->image->arch->abi->model.word_size == sizeof(uint32_t))
		floor = reach.start;
	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);
		address_t start = MAX(gap_start, floor);
		address_t end = memory_page_down(MIN(area->range.start, reach.end));

		if (start + size <= end && strcmp(area->path, "[stack]") != 0)
			return area->range.start <= mapping->range.start ? start : end - size;
		gap_start = area->range.end;
	}
	return 0;
}

static address_t grow(struct thread *thread, const struct mapping *mapping, size_t size, enum arena_use use)
{
	struct remote_syscalls remote;

	size = memory_page_up(MAX(size, ARENA_SIZE));

	address_t start =
		context_can_be_saved(thread)
			? choose_address(thread->tid, mapping, reach_of(thread_space(thread), mapping), size)
			: 0;

	if (!start)
		return 0;
	remote_begin(&remote, thread);
	start = arena_map(&remote, start, size);
	remote_end(&remote);
	if (start) {
		struct arena arena = { { start, start + size },
				       start,
				       g_array_new(false, false, sizeof(struct safepoint)),
				       use };

		space_own_code(thread_space(thread));
		g_array_append_val(thread_space(thread)->arenas, arena);
	}
	return start;
}

bool arena_reserve_stubs(struct thread *thread, const struct mapping *mapping, size_t size)
{
	return grow(thread, mapping, size, ARENA_STUBS);
}

void arenas_unmap_stubs(struct remote_syscalls *remote)
{
	struct space *space = thread_space(remote->context.thread);

	for (unsigned i = space->arenas->len; i--;) {
		const struct arena *arena = &g_array_index(space->arenas, struct arena, i);

		if (arena->use != ARENA_STUBS)
			continue;
		arena_unmap(remote, arena->range.start);
		g_array_remove_index(space->arenas, i);
	}
}

address_t arena_find_room(struct thread *thread, const struct mapping *mapping, size_t size,
			  enum arena_use use)
{
	const struct space *space = thread_space(thread);
	struct range reach = reach_of(space, mapping);

	for (unsigned i = 0; i < space->arenas->len; i++) {
		const struct arena *arena = &g_array_index(space->arenas, struct arena, i);

		if (arena->range.start >= reach.start && arena->range.end <= reach.end &&
		    arena->free + size <= arena->range.end && (arena->use == ARENA_ANY || use == ARENA_STUBS))
			return arena->free;
	}
	return grow(thread, mapping, size, ARENA_ANY);
}

bool arena_fill(struct space *space, struct code code, const struct safepoint *points, size_t point_count)
{
	struct arena *arena = arena_at(space, code.address);

	space_own_code(space);
	if (code.address + code.size > arena->range.end)
		return false;
	arena->free = (code.address + code.size + ARENA_ALIGNMENT - 1) & ~(address_t)(ARENA_ALIGNMENT - 1);
	staging_write(&space->text.staged, code.address, code.bytes, code.size);
	staging_write(&space->text.staged, code.address + code.size, (uint8_t[ARENA_ALIGNMENT]){ 0 },
		      arena->free - code.address - code.size);
	g_array_append_vals(arena->points, points, point_count);
	return true;
}

static void drop_safepoints(struct arena *arena, struct range range)
{
	struct safepoint *points = (struct safepoint *)arena->points->data;
	address_t free = 0;
	unsigned kept = 0;

	for (unsigned i = 0; i < arena->points->len; i++) {
		/* The start of a stub stands for no address, but the safepoint after it does. */
		if (range_contains(range, points[i].original ?: points[i + 1].original)) {
			free = free ?: points[i].address;
		} else {
			free = 0;
			points[kept++] = points[i];
		}
	}
	g_array_set_size(arena->points, kept);
	arena->free = free ?: arena->free;
}

void arenas_drop(struct space *space, struct range range)
{
	staging_flush(&space->text.staged, &space->memory);
	for (unsigned i = 0; i < space->arenas->len; i++)
		drop_safepoints(&g_array_index(space->arenas, struct arena, i), range);
}

bool arenas_hold(const struct space *space, address_t address)
{
	return arena_at(space, address);
}

const struct safepoint *arena_safepoint_before(const struct space *space, address_t address)
{
	const struct arena *arena = arena_at(space, address);
	unsigned low = 0, high = arena ? arena->points->len : 0;

	while (low < high) {
		unsigned middle = (low + high) / 2;

		if (g_array_index(arena->points, struct safepoint, middle).address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &g_array_index(arena->points, struct safepoint, low - 1) : NULL;
}

void arenas_unmap(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct remote_syscalls remote;

	if (!space->own_memory->len || !context_can_be_saved(thread))
		return;
	remote_begin(&remote, thread);
	while (space->own_memory->len)
		arena_unmap(&remote, g_array_index(space->own_memory, struct own_area, 0).range.start);
	remote_end(&remote);
	g_array_set_size(space->arenas, 0);
	space->has_stale_memory = false;
}
