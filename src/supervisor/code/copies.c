#include "supervisor/code/copies.h"

#include "base/compare.h"
#include "supervisor/code/failures.h"
#include "supervisor/code/patches.h"

enum {
	CONTEXT_SIZE = 16,  /* on each side of a trap */
	LIKENESS_MIN = 8,   /* bytes round a trap that must equal those round a probe */
	TRAMPOLINE_MIN = 4, /* the same where the program has hooked the probe's code */
	SEARCH_NS = 300000000,
	CHUNK_SIZE = 1 << 20,
	COPIES_MAX = 8, /* of one piece of code; with more, the pattern is too common to mean anything */
};

static void note_mended(struct space *space, address_t original)
{
	space->touches_code = true;
	session_warn(space->session,
		     "the program runs copies of code from %s, and calls of those are not traced",
		     module_name(space_mapping_at(space, original)->image->module));
}

/* How many bytes agree, from one side of the middle outwards. Other traps in the copy are passed over. */
static unsigned count_alike(const struct isa *isa, const uint8_t *copy, const uint8_t *file, int direction)
{
	ptrdiff_t step = (ptrdiff_t)direction * isa->trap_size;
	unsigned count = 0;

	for (ptrdiff_t at = CONTEXT_SIZE + step; at >= 0 && at < 2 * (ptrdiff_t)CONTEXT_SIZE; at += step) {
		if (!memcmp(copy + at, isa->trap, isa->trap_size))
			continue;
		if (memcmp(copy + at, file + at, isa->trap_size) != 0)
			break;
		count += isa->trap_size;
	}
	return count;
}

/* The probe that the trap in the middle of copy came from, and the bytes that it covers. NULL if in doubt. */
static const struct probe *find_origin(const struct space *space, const uint8_t *copy, uint8_t *covered)
{
	const struct isa *isa = space->arch->isa;
	const struct probe *probe, *best = NULL;
	unsigned most = 0;

	ADDRESS_MAP_FOR_EACH (probe, space->probes) {
		uint8_t file[2 * CONTEXT_SIZE] = { 0 };

		space_read_file(space, probe->address - CONTEXT_SIZE, file, sizeof file);
		unsigned count = count_alike(isa, copy, file, 1) + count_alike(isa, copy, file, -1);

		if (count < (probe->is_dormant ? TRAMPOLINE_MIN : LIKENESS_MIN))
			continue;
		count += probe->is_dormant ? 2 * CONTEXT_SIZE : 0;
		if (count > most) {
			most = count;
			best = probe;
			memcpy(covered, file + CONTEXT_SIZE, isa->trap_size);
		} else if (count == most && memcmp(covered, file + CONTEXT_SIZE, isa->trap_size) != 0) {
			best = NULL;
		}
	}
	return best;
}

static bool mend_trap(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct isa *isa = space->arch->isa;
	address_t trap = thread_pc(thread) - isa->trap_advance;
	uint8_t copy[2 * CONTEXT_SIZE] = { 0 }, covered[TRAP_MAX] = { 0 };

	/* The program's own trap is in its file, or in our copy of an instruction that a probe has displaced.
	 */
	space_read_file(space, trap, covered, isa->trap_size);
	if (!memcmp(covered, isa->trap, isa->trap_size) || space_owns(space, trap))
		return false;
	thread_read(thread, trap - CONTEXT_SIZE, copy, CONTEXT_SIZE);
	thread_read(thread, trap, copy + CONTEXT_SIZE, CONTEXT_SIZE);
	const struct probe *origin = memcmp(copy + CONTEXT_SIZE, isa->trap, isa->trap_size)
					     ? NULL
					     : find_origin(space, copy, covered);

	if (!origin || !memcmp(covered, isa->trap, isa->trap_size) ||
	    !memory_poke(&space->memory, trap, covered, isa->trap_size))
		return false;
	note_mended(space, origin->address);
	thread_set_pc(thread, trap);
	return true;
}

/* Whether the window's bytes, as we have written them, also stand that far away. */
static bool is_copied(const struct space *space, struct range window, address_t distance)
{
	uint8_t here[PATCH_WINDOW_SIZE_MAX], there[PATCH_WINDOW_SIZE_MAX];
	size_t size = window.end - window.start;

	return memory_peek(&space->memory, window.start + distance, there, size) &&
	       memory_peek(&space->memory, window.start, here, size) && !memcmp(here, there, size);
}

static void mend_windows(const struct space *space, const struct patch *patch, address_t distance)
{
	for (size_t i = 0; i < patch->window_count; i++) {
		struct range window = patch->windows[i].claim;
		uint8_t original[PATCH_WINDOW_SIZE_MAX];
		size_t size = text_read(&space->text, window.start, original, window.end - window.start);

		if (is_copied(space, window, distance))
			memory_poke(&space->memory, window.start + distance, original, size);
	}
}

/* A copied jump is relative, so it misses its stub by as much as the copy is away from the original. */
static bool mend_jump(struct thread *thread, const struct patch *patch, size_t index)
{
	struct space *space = thread_space(thread);
	const struct window_layout *layout = &patch->windows[index].layout;
	uint8_t bytes[INSTRUCTION_MAX];
	struct code code = { layout->relay ?: MAX(layout->room.start, patch->windows[index].claim.start),
			     bytes, sizeof bytes };
	struct instruction jump;

	if (!memory_peek(&space->memory, code.address, bytes, sizeof bytes) ||
	    !space->arch->isa->decode(code, &jump) || !jump.target)
		return false;
	address_t distance = thread_pc(thread) - jump.target;
	unsigned sp = space->arch->registers.sp;

	if (!distance || !is_copied(space, patch->windows[index].claim, distance))
		return false;
	mend_windows(space, patch, distance);
	note_mended(space, code.address);
	thread_set_pc(thread, patch->windows[index].claim.start + distance);
	if (jump.flow == FLOW_CALL)
		thread_set(thread, sp, thread_get(thread, sp) + space->arch->call_pushes);
	return true;
}

static bool mend_any_jump(struct thread *thread)
{
	const GPtrArray *patches = thread_space(thread)->patches;

	for (unsigned i = 0; i < patches->len; i++) {
		const struct patch *patch = patches->pdata[i];

		for (size_t j = 0; patch->is_applied && j < patch->window_count; j++) {
			if (mend_jump(thread, patch, j))
				return true;
		}
	}
	return false;
}

bool copies_mend_running(struct thread *thread, const siginfo_t *info)
{
	if (info->si_signo == SIGTRAP)
		return info->si_code == thread_arch(thread)->trap_code && mend_trap(thread);
	return info->si_signo == SIGSEGV && info->si_code > 0 &&
	       (address_t)info->si_addr == thread_pc(thread) && mend_any_jump(thread);
}

/* A search of the program's memory for what its overwrites have covered. */
struct search {
	struct space *space;
	pid_t tid;
	uint64_t deadline_ns;
	GArray **found;			/* for each overwrite, the address_t of its copies */
	bool may_start[UINT16_MAX + 1]; /* by the first two bytes */
	uint8_t chunk[CHUNK_SIZE + OVERWRITE_SIZE_MAX];
};

static const struct overwrite *overwrite_at(const struct space *space, unsigned index)
{
	return &g_array_index(space->text.overwrites, struct overwrite, index);
}

static void search_chunk(struct search *search, address_t start, size_t size)
{
	for (size_t at = 0; at + OVERWRITE_SIZE_MIN <= size && at < CHUNK_SIZE; at++) {
		const uint8_t *bytes = search->chunk + at;
		address_t address = start + at;

		if (!search->may_start[bytes[0] | bytes[1] << 8])
			continue;
		for (unsigned i = 0; i < search->space->text.overwrites->len; i++) {
			const struct overwrite *overwrite = overwrite_at(search->space, i);

			if (overwrite->size <= size - at && search->found[i]->len <= COPIES_MAX &&
			    !memcmp(bytes, overwrite->shown, overwrite->size))
				g_array_append_val(search->found[i], address);
		}
	}
}

/* Returns false if time has run out. */
static bool search_area(struct search *search, const struct proc_mapping *area)
{
	struct space *space = search->space;

	if (area->shared || !(area->writable || (area->executable && !area->inode)) ||
	    space_owns(space, area->range.start))
		return true;
	for (address_t start = area->range.start; start < area->range.end; start += CHUNK_SIZE) {
		if (session_now(space->session) > search->deadline_ns)
			return false;
		search_chunk(search, start,
			     memory_read(&space->memory, search->tid, start, search->chunk,
					 MIN(sizeof search->chunk, area->range.end - start)));
	}
	return true;
}

static int smallest_first(const void *left, const void *right)
{
	const struct proc_mapping *a = left, *b = right;

	return compare_numbers(a->range.end - a->range.start, b->range.end - b->range.start);
}

/* Two functions may have looked alike only because of their traps. */
static bool is_ambiguous(const struct space *space, const struct overwrite *overwrite)
{
	for (unsigned i = 0; i < space->text.overwrites->len; i++) {
		const struct overwrite *other = overwrite_at(space, i);
		size_t size = MIN(other->size, overwrite->size);

		if (!memcmp(other->shown, overwrite->shown, size) &&
		    memcmp(other->original, overwrite->original, size) != 0)
			return true;
	}
	return false;
}

/* Returns false if it is not certain what they are copies of. */
static bool mend_copies(const struct space *space, const struct overwrite *overwrite, const GArray *copies)
{
	if (copies->len && (copies->len > COPIES_MAX || is_ambiguous(space, overwrite)))
		return false;
	for (unsigned i = 0; i < copies->len; i++)
		memory_poke(&space->memory, g_array_index(copies, address_t, i), overwrite->original,
			    overwrite->size);
	return true;
}

void copies_mend_saved(struct space *space, pid_t tid)
{
	unsigned count = space->text.overwrites->len;

	if (!count)
		return;
	g_autofree struct search *search = g_new0(struct search, 1);
	g_autoptr(GPtrArray) found = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	g_autoptr(GArray) areas = proc_mappings(tid);
	bool is_whole = true;

	for (unsigned i = 0; i < count; i++) {
		const uint8_t *shown = overwrite_at(space, i)->shown;

		search->may_start[shown[0] | shown[1] << 8] = true;
		g_ptr_array_add(found, g_array_new(false, false, sizeof(address_t)));
	}
	search->space = space;
	search->tid = tid;
	search->deadline_ns = session_now(space->session) + SEARCH_NS;
	search->found = (GArray **)found->pdata;
	g_array_sort(areas, smallest_first);
	for (unsigned i = 0; is_whole && i < areas->len; i++)
		is_whole = search_area(search, &g_array_index(areas, struct proc_mapping, i));
	for (unsigned i = 0; i < count; i++) {
		const struct overwrite *overwrite = overwrite_at(space, i);

		/* The program may have saved less than was searched for, if it wrote over less. */
		if (!mend_copies(space, overwrite, search->found[i]) ||
		    (!search->found[i]->len && (!is_whole || overwrite->is_short)))
			session_conclude(
				space->session,
				"the program has hooked code that held a probe, and will crash if it "
				"puts back a copy of that; " FAILURES_ADVICE);
	}
	g_array_set_size(space->text.overwrites, 0);
}
