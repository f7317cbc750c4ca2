#include "supervisor/objects/restore.h"

#include <string.h>

#include "agent/layout.h"
#include "base/sorted.h"
#include "linux-gnu/agent.h"
#include "linux-gnu/arch.h"

/* One state of a page, within the span of its edits. */
struct version {
	struct range span;
	uint8_t original[MEMORY_PAGE], edited[MEMORY_PAGE];
};

/* The next run of bytes, from offset on, that are edited. */
static struct range next_run(const struct version *version, size_t offset)
{
	while (offset < version->span.end && version->edited[offset] == version->original[offset])
		offset++;
	struct range run = { offset, offset };

	while (run.end < version->span.end && version->edited[run.end] != version->original[run.end])
		run.end++;
	return run;
}

/*
 * A run is judged as a whole, because a jump that the program has written over ours begins with the same
 * byte. Some of it may have been restored already.
 */
static void undo_edits(const struct undo_page *page, enum edit_state state, const uint8_t *now,
		       uint8_t *wanted)
{
	struct version version = { .span = undo_edited_span(page, state) };

	for (const struct undo_edit *edit = page->edits; edit < page->edits + page->count; edit++) {
		if (edit->state & state)
			version.original[edit->offset] = edit->original;
	}
	undo_apply_edits(page, state, version.edited);
	for (struct range run = next_run(&version, version.span.start); run.start < run.end;
	     run = next_run(&version, run.end)) {
		size_t i = run.start;

		while (i < run.end && (now[i] == version.edited[i] || now[i] == version.original[i]))
			i++;
		if (i == run.end)
			memcpy(wanted + run.start, version.original + run.start, run.end - run.start);
	}
}

/* Leaves out of wanted what lies in the ranges, which are in order and do not overlap. */
static void keep_ranges(GArray *kept, address_t page, const uint8_t *now, uint8_t *wanted)
{
	const struct range *ranges = (const struct range *)kept->data;

	for (size_t i = address_rank(kept, offsetof(struct range, end), page);
	     i < kept->len && ranges[i].start < page + MEMORY_PAGE; i++) {
		size_t start = MAX(ranges[i].start, page) - page,
		       end = MIN(ranges[i].end - page, MEMORY_PAGE);

		memcpy(wanted + start, now + start, end - start);
	}
}

static struct restored restore_pages(const struct undo_space *space, const struct memory *memory,
				     enum pages pages, GArray *kept)
{
	struct restored restored = { .has_failed = memory->fd < 0 && undo_code_of(space)->pages };
	uint8_t now[MEMORY_PAGE], wanted[MEMORY_PAGE];

	UNDO_FOR_EACH_IN_CODE (undo_page, page, space, pages) {
		struct range span = undo_edited_span(page, EDIT_CURRENT | EDIT_WRITTEN);
		size_t start = span.start, size = span.end - start;

		if (pages == HOT_PAGES && !undo_code_of(space)->hot_pages[undo_hot_index(page->address)])
			continue;
		if (!size || !memory_peek(memory, page->address + start, now + start, size))
			continue;
		memcpy(wanted + start, now + start, size);
		undo_edits(page, EDIT_CURRENT, now, wanted);
		undo_edits(page, EDIT_WRITTEN, now, wanted);
		if (kept)
			keep_ranges(kept, page->address, now, wanted);
		if (!memcmp(wanted + start, now + start, size))
			continue;
		restored.has_found = true;
		restored.has_failed |= !memory_poke(memory, page->address + start, wanted + start, size);
	}
	return restored;
}

/* The page is judged as a whole, since a byte may have had several values, each in a run of its own. */
bool restore_stale_page(const struct undo_page *page, const struct memory *memory)
{
	const struct undo_edit *end = page->edits + page->count;
	bool is_familiar[MEMORY_PAGE] = { 0 }, is_stale = false;
	uint8_t now[MEMORY_PAGE];
	struct range span = { 0 };

	if (!memory_peek(memory, page->address, now, sizeof now))
		return false;
	for (const struct undo_edit *edit = page->edits; edit < end; edit++)
		is_familiar[edit->offset] |=
			now[edit->offset] == edit->value || now[edit->offset] == edit->original;
	for (const struct undo_edit *edit = page->edits; edit < end; edit++) {
		if (!is_familiar[edit->offset])
			return false;
		is_stale |= now[edit->offset] != edit->original;
		now[edit->offset] = edit->original;
		span = range_cover(span, (struct range){ edit->offset, edit->offset + 1 });
	}
	return is_stale &&
	       memory_poke(memory, page->address + span.start, now + span.start, span.end - span.start);
}

bool restore_stale_copy(const struct undo_space *space, const struct memory *memory)
{
	bool has_found = false;

	UNDO_FOR_EACH_IN_CODE (undo_page, page, space, pages)
		has_found |= restore_stale_page(page, memory);
	return has_found;
}

void restore_overrides(const struct undo_space *space, const struct memory *memory)
{
	UNDO_FOR_EACH (undo_override, override, space, UNDO_OVERRIDE) {
		uint64_t held;

		if (memory_peek(memory, override->address, &held, sizeof held) && held == override->value)
			memory_poke(memory, override->address, &override->original, sizeof held);
	}
}

struct restored restore_code(const struct undo_space *space, const struct memory *memory)
{
	restore_overrides(space, memory);
	return restore_pages(space, memory, ALL_PAGES, NULL);
}

struct restored restore_traps(const struct undo_space *space, const struct memory *memory, enum pages pages)
{
	g_autoptr(GArray) windows = g_array_new(false, false, sizeof(struct range));

	UNDO_FOR_EACH_IN_CODE (undo_patch, patch, space, patches) {
		for (size_t i = 0; i < patch->window_count; i++)
			g_array_append_val(windows, patch->windows[i].range);
	}
	g_array_sort(windows, address_compare);
	return restore_pages(space, memory, pages, windows);
}

void restore_semaphores(const struct undo_space *space, const struct memory *memory)
{
	UNDO_FOR_EACH (undo_range, semaphore, space, UNDO_SEMAPHORE) {
		uint16_t count;

		if (memory_peek(memory, semaphore->range.start, &count, sizeof count) && count--)
			memory_poke(memory, semaphore->range.start, &count, sizeof count);
	}
}

static struct agent_header agent_header(void)
{
	struct agent_header header;

	memcpy(&header, agent_image, sizeof header);
	return header;
}

/* 0 if it cannot be read. */
static address_t read_address(const struct memory *memory, address_t address)
{
	address_t value;

	return memory_peek(memory, address, &value, sizeof value) ? value : 0;
}

bool restore_orphan_agent(const struct undo_space *space, const struct memory *memory)
{
	address_t control = space->agent_control;

	if (!control || read_address(memory, control + offsetof(struct control, slow_trap)) !=
				space->agent_code + agent_header().slow_trap)
		return false;
	memory_poke(memory, control + offsetof(struct control, is_orphaned), &(uint8_t){ true }, 1);
	UNDO_FOR_EACH (undo_thread, thread, space, UNDO_THREAD) {
		if (!thread->buffer)
			continue;
		memory_poke(memory, thread->buffer + offsetof(struct thread_buffer, dispatches),
			    &(uint8_t){ false }, 1);
		memory_poke(memory, thread->buffer + offsetof(struct thread_buffer, hold), &(address_t){ 0 },
			    sizeof(address_t));
	}
	return true;
}

static bool has_edit(const struct undo_page *page, enum edit_state state, struct code code)
{
	bool is_found = false;

	for (const struct undo_edit *edit = page->edits; edit < page->edits + page->count; edit++) {
		size_t index = page->address + edit->offset - code.address;

		if (!(edit->state & state) || index >= code.size)
			continue;
		if (edit->value != code.bytes[index])
			return false;
		is_found = true;
	}
	return is_found;
}

bool restore_is_trap(const struct undo_space *space, struct code trap)
{
	size_t offset = trap.address % MEMORY_PAGE;

	UNDO_FOR_EACH_IN_CODE (undo_page, page, space, pages) {
		if (page->address == trap.address - offset && offset + trap.size <= MEMORY_PAGE)
			return has_edit(page, EDIT_CURRENT, trap) || has_edit(page, EDIT_WRITTEN, trap);
	}
	return false;
}

bool restore_is_ours(const struct undo_space *space, address_t address)
{
	UNDO_FOR_EACH (undo_range, mapping, space, UNDO_MAPPING) {
		if (range_contains(mapping->range, address))
			return true;
	}
	return false;
}

static address_t way_off_relay(const struct undo_space *space, address_t pc)
{
	UNDO_FOR_EACH_IN_CODE (undo_patch, patch, space, patches) {
		for (size_t i = 0; i < patch->window_count; i++) {
			if (pc == patch->windows[i].relays[0] || pc == patch->windows[i].relays[1])
				return patch->windows[i].range.start;
		}
	}
	return 0;
}

static bool read_site(const struct undo_space *space, const struct memory *memory, address_t buffer,
		      struct hook_site *site)
{
	address_t sites = space->agent_tables + offsetof(struct tables, sites);
	uint32_t number;

	return memory_peek(memory, buffer + offsetof(struct thread_buffer, site), &number, sizeof number) &&
	       memory_peek(memory, sites + number * sizeof *site, site, sizeof *site);
}

address_t restore_way_out(const struct undo_space *space, const struct memory *memory, address_t buffer,
			  address_t pc)
{
	const struct isa *isa = arch_native()->isa;
	struct agent_header header = agent_header();
	uint64_t offset = pc - space->agent_code;
	struct hook_site site;

	if (!restore_is_ours(space, pc))
		return pc ? way_off_relay(space, pc) : 0;
	for (enum direct_kind kind = 0; kind < DIRECT_KINDS; kind++) {
		address_t start = space->agent_code + header.direct_syscalls[kind];

		if (pc - start < DIRECT_SYSCALL_SIZE)
			return read_address(memory, start + DIRECT_SYSCALL_SIZE) -
			       (pc == start ? isa->syscall_size : 0);
	}
	if (!buffer)
		return 0;
	if (offset >= header.copy && offset < header.copy_failed)
		return space->agent_code + header.copy_failed;
	if (offset - header.held <= isa->trap_advance)
		return read_address(memory, buffer + offsetof(struct thread_buffer, onward));
	if (offset - header.slow_trap <= isa->trap_advance)
		return read_site(space, memory, buffer, &site) ? site.resume : 0;
	if (offset == header.syscall || offset == header.after_syscall)
		return read_site(space, memory, buffer, &site) ? site.address + offset - header.syscall : 0;
	return 0;
}
