#include "supervisor/mappings.h"

#include <elf.h>
#include <string.h>

#include "base/compare.h"
#include "supervisor/jumps/promote.h"
#include "supervisor/jumps/recorder.h"
#include "supervisor/probes/placement.h"
#include "supervisor/probes/roles.h"
#include "supervisor/probes/semaphores.h"

static bool may_hold_probes(const struct proc_mapping *area)
{
	return area->executable && !area->writable && !area->shared && area->path[0] == '/';
}

static bool is_still_mapped(const struct mapping *mapping, const GArray *areas)
{
	address_t next = mapping->range.start;

	for (unsigned i = 0; i < areas->len && next < mapping->range.end; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		if (may_hold_probes(area) && range_contains(area->range, next))
			next = area->range.end;
	}
	return next >= mapping->range.end;
}

static bool was_made_writable(const struct mapping *mapping, const GArray *areas)
{
	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		if (area->writable && area->path[0] == '/' && range_overlaps(area->range, mapping->range))
			return true;
	}
	return false;
}

static void drop_stale(struct space *space, const GArray *areas, struct range replaced)
{
	for (unsigned i = space->mappings->len; i--;) {
		const struct mapping *mapping = space_mapping(space, i);

		if (is_still_mapped(mapping, areas) && !range_overlaps(mapping->range, replaced))
			continue;
		bool is_withdrawn = was_made_writable(mapping, areas);

		if (is_withdrawn)
			space->withdrawn = range_cover(space->withdrawn, mapping->range);
		semaphores_drop(space, mapping, is_withdrawn);
		roles_drop(space, mapping);
		recorder_unwatch(space, mapping->range);
		g_hash_table_remove_all(space->syscall_heat);
		g_hash_table_remove_all(space->aliases);
		g_array_remove_index(space->mappings, i);
		memset(space->places, 0, sizeof space->places);
	}
}

/* A loader may first map a whole file as code, and then its data over that. Only the instructions count. */
static bool describe(struct mapping *mapping, const struct proc_mapping *area)
{
	struct module *module = mapping->image->module;
	size_t count;
	const struct code *code = module_code(module, &count);

	if (!count || !module_bias(module, area->range, area->offset, &mapping->bias))
		return false;
	mapping->range.start = MAX(area->range.start, mapping->bias + code[0].address);
	mapping->range.end =
		MIN(area->range.end, mapping->bias + code[count - 1].address + code[count - 1].size);
	return mapping->range.start < mapping->range.end;
}

/* When the loader is run as a command, the program is the first file that it maps. */
static bool is_main(struct thread *thread, const struct mapping *mapping)
{
	const struct space *space = thread_space(thread);
	struct module *module = mapping->image->module;

	if (module_lookup(module, "_dl_debug_state") && !module_lookup(module, "main") &&
	    g_str_has_prefix(module_name(module), "ld-"))
		return false;
	if (mapping->bias + module_entry(module) == proc_auxv(thread->tid, AT_ENTRY))
		return true;
	return space->next_serial == 1 && space->mappings->len == 1 && !space_mapping(space, 0)->is_main &&
	       !proc_auxv(thread->tid, AT_BASE);
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return compare_numbers(a->range.start, b->range.start);
}

static void announce(struct thread *thread, const struct mapping *mapping)
{
	struct event event = walker_event(&thread->walker, EVENT_MODULE);
	const struct module *module = mapping->image->module;
	struct range extent = module_extent(module);

	event.module = (struct module_event){
		module_name(module),
		module_path(module),
		{ extent.start + mapping->bias, extent.end + mapping->bias },
	};
	thread_emit(thread, &event);
}

static void add(struct thread *thread, const GArray *areas, const struct proc_mapping *area, GArray *added)
{
	struct space *space = thread_space(thread);
	struct memory_reader memory = space_original_memory(space);
	struct mapping mapping = { .image = image_open(thread->session, thread->tid, &memory, areas, area) };

	if (!mapping.image || mapping.image->arch != space->arch || !describe(&mapping, area))
		return;
	mapping.is_main = is_main(thread, &mapping);
	mapping.serial = space->next_serial++;
	g_array_append_val(space->mappings, mapping);
	g_array_sort(space->mappings, compare_mappings);
	g_array_append_val(added, mapping);
	announce(thread, &mapping);
	recorder_unwatch(space, mapping.range);
	promote_check_module(thread, &mapping);
}

void mappings_refresh(struct thread *thread, struct range replaced)
{
	struct space *space = thread_space(thread);
	g_autoptr(GArray) areas = proc_mappings(thread->tid);
	g_autoptr(GArray) added = g_array_new(false, false, sizeof(struct mapping));

	if (space->released || !areas->len)
		return;
	drop_stale(space, areas, replaced);

	/* Libraries are mapped downwards, so this is the order of loading. */
	for (unsigned i = areas->len; i--;) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		if (may_hold_probes(area) && !space_has_code_in(space, area->range))
			add(thread, areas, area, added);
	}
	for (unsigned i = 0; i < added->len; i++)
		placement_add(space, &g_array_index(added, struct mapping, i));
	semaphores_raise(space, thread->tid);
	if (!text_flush(&space->text))
		session_warn(thread->session,
			     "cannot write to the code of process %d, so only its syscalls are traced; "
			     "boot with proc_mem.force_override=ptrace",
			     thread->process->pid);
}
