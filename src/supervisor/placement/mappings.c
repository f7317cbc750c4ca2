#include "supervisor/placement/mappings.h"

#include <elf.h>
#include <inttypes.h>
#include <string.h>

#include "base/compare.h"
#include "base/sorted.h"
#include "linux-gnu/moved_code.h"
#include "supervisor/agent/listing.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/roles.h"
#include "supervisor/code/withheld.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/observers/sampler.h"
#include "supervisor/placement/arming.h"
#include "supervisor/placement/debug_files.h"
#include "supervisor/placement/link_map.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/promotion/promote.h"
#include "supervisor/selection/vdso.h"

static const struct proc_mapping *area_at(const GArray *areas, unsigned index)
{
	return index < areas->len ? &g_array_index(areas, struct proc_mapping, index) : NULL;
}

static bool is_file_code(const struct proc_mapping *area)
{
	return area->executable && !area->shared && area->path[0] == '/';
}

/* While a program moves its own code and data, there may be a moment at which nothing of it is mapped. */
static bool is_loaded(const struct space *space, const struct mapping *mapping, const GArray *areas)
{
	struct range extent = module_extent(mapping->image->module);
	bool is_replaced = false;

	extent = (struct range){ extent.start + mapping->bias, extent.end + mapping->bias };
	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = area_at(areas, i);
		bool is_own = area->device == mapping->device && area->inode == mapping->inode;

		if (is_own ? range_overlaps(area->range, extent) : space_area_holds(space, mapping, area))
			return true;
		is_replaced |= is_file_code(area) && range_overlaps(area->range, mapping->range);
	}
	return mapping->is_main && !is_replaced;
}

static void drop_unloaded(struct space *space, const GArray *areas)
{
	for (unsigned i = space->mappings->len; i--;) {
		const struct mapping *mapping = space_mapping(space, i);

		if (is_loaded(space, mapping, areas))
			continue;
		for (GList *link = space->threads.head; link; link = link->next)
			sampler_flush(link->data);
		space_own_code(space);
		semaphores_drop(space, mapping);
		arenas_drop(space, mapping->range);
		tables_drop_sites(space, mapping->range);
		roles_drop(space, mapping);
		tables_unwatch(space, mapping->range);
		g_hash_table_remove_all(space->syscall_heat);
		g_hash_table_remove_all(space->aliases);
		g_array_remove_index(space->mappings, i);
		memset(space->locations, 0, sizeof space->locations);
	}
}

/*
 * Sets the range to the instructions in the area at index, and in its neighbours that hold more of them.
 * Returns whether there are any. A loader may first map a whole file as code, and then its data over that.
 */
static bool find_range(const struct space *space, struct mapping *mapping, const GArray *areas,
		       unsigned index)
{
	size_t count;
	const struct code *code = module_sections(mapping->image->module, &count);
	struct range span = area_at(areas, index)->range;

	if (!count)
		return false;
	mapping->range = (struct range){ mapping->bias + code[0].address,
					 mapping->bias + code[count - 1].address + code[count - 1].size };
	if (!space_area_holds(space, mapping, area_at(areas, index)))
		return false;
	for (int step = -1; step <= 1; step += 2) {
		const struct proc_mapping *area;

		for (unsigned i = index + step; (area = area_at(areas, i)); i += step) {
			if (space_has_code_in(space, area->range) || !space_area_holds(space, mapping, area))
				break;
			span = range_cover(span, area->range);
		}
	}
	mapping->range = range_overlap(mapping->range, span);
	return true;
}

/* When the loader is run as a command, the program is the first file that it maps. */
static bool is_main(struct thread *thread, const struct mapping *mapping)
{
	const struct space *space = thread_space(thread);
	struct module *module = mapping->image->module;
	unsigned files = space->next_serial;

	if (vdso_is(module))
		return false;
	if (g_str_has_prefix(module_name(module), "ld-") && module_lookup(module, "_dl_debug_state") &&
	    !module_lookup(module, "main"))
		return false;
	if (mapping->bias + module_entry(module) == thread_auxv(thread)->values[AT_ENTRY])
		return true;
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (space_mapping(space, i)->is_main)
			return false;
		files -= vdso_is(space_mapping(space, i)->image->module);
	}
	return files == 1 && !thread_auxv(thread)->values[AT_BASE];
}

static int compare_mappings(const void *left, const void *right)
{
	const struct mapping *a = left, *b = right;

	return compare_numbers(a->range.start, b->range.start);
}

static void announce(struct thread *thread, const struct mapping *mapping)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_MODULE);
	const struct module *module = mapping->image->module;
	struct range extent = module_extent(module);

	event.module = (struct module_event){
		module_name(module),
		module_path(module),
		{ extent.start + mapping->bias, extent.end + mapping->bias },
	};
	thread_emit(thread, &event);
}

static bool open_image(struct thread *thread, const GArray *areas, const struct proc_mapping *area,
		       struct mapping *mapping)
{
	struct space *space = thread_space(thread);
	struct memory_reader memory = space_original_memory(space);

	*mapping = (struct mapping){ .image = image_open(thread->session, thread->tid, &memory, areas, area),
				     .device = area->device,
				     .inode = area->inode };
	return mapping->image && mapping->image->arch == space->arch;
}

static bool has_module_of(const struct space *space, const struct proc_mapping *area)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (space_mapping(space, i)->device == area->device &&
		    space_mapping(space, i)->inode == area->inode)
			return true;
	}
	return false;
}

static bool describe_file_code(struct thread *thread, const GArray *areas, unsigned index,
			       struct mapping *mapping)
{
	const struct proc_mapping *area = area_at(areas, index);

	const struct selection *selection = thread->session->scope->selection;
	bool is_vdso =
		g_str_equal(area->path, VDSO_PATH) && (selection->samples || vdso_is_selected(selection));

	return (is_vdso || is_file_code(area)) &&
	       (!area->writable || !has_module_of(thread_space(thread), area)) &&
	       open_image(thread, areas, area, mapping) &&
	       module_bias(mapping->image->module, area->range, area->offset, &mapping->bias) &&
	       find_range(thread_space(thread), mapping, areas, index);
}

/* Code that was moved to huge pages before we came is known by the part of its module that has stayed. */
static bool describe_moved_code(struct thread *thread, const GArray *areas, unsigned index,
				struct mapping *mapping)
{
	struct space *space = thread_space(thread);
	struct memory_reader memory = space_original_memory(space);
	const struct proc_mapping *origin =
		space_is_partly_armed(space) ? moved_code_origin(thread->tid, &memory, areas, index) : NULL;

	if (!origin || !open_image(thread, areas, origin, mapping))
		return false;
	struct module *module = mapping->image->module;

	mapping->bias = origin->offset ? thread_auxv(thread)->values[AT_ENTRY] - module_entry(module)
				       : origin->range.start - memory_page_down(module_extent(module).start);
	return find_range(space, mapping, areas, index);
}

static void add(struct thread *thread, const GArray *areas, unsigned index)
{
	struct space *space = thread_space(thread);
	struct mapping mapping;

	if (!describe_moved_code(thread, areas, index, &mapping) &&
	    !describe_file_code(thread, areas, index, &mapping))
		return;
	mapping.is_main = is_main(thread, &mapping);
	mapping.serial = space->next_serial++;
	if (mapping.is_main)
		space->program = mapping.image;
	g_array_append_val(space->mappings, mapping);
	g_array_sort(space->mappings, compare_mappings);
	announce(thread, &mapping);
	DEBUG_LOG(thread->session, thread->tid, "module %s is at %#" PRIx64,
		  module_name(mapping.image->module), mapping.bias);
	if (thread->origin != ORIGIN_ATTACH)
		policy_note_module(space, &mapping);
	debug_files_add(thread, &mapping);
	tables_unwatch(space, mapping.range);
	promote_check_module(thread, &mapping);
}

static bool is_new(const struct space *space, const struct proc_mapping *area)
{
	return area->executable && !space_has_code_in(space, area->range);
}

/* Adds the code of the module that has something else at address. Its areas follow each other. */
static void add_around(struct thread *thread, GArray *areas, address_t address)
{
	size_t rank = address_rank(areas, offsetof(struct proc_mapping, range.start), address);

	for (int step = -1; rank && area_at(areas, rank - 1)->inode && step <= 1; step += 2) {
		const struct proc_mapping *area;

		for (unsigned i = rank - 1;
		     (area = area_at(areas, i)) && proc_mappings_share_file(area, area_at(areas, rank - 1));
		     i += step) {
			if (is_file_code(area) && !area->writable && is_new(thread_space(thread), area))
				add(thread, areas, i);
		}
	}
}

/*
 * Libraries are mapped downwards, but a later one may fit in a hole above an earlier one. So if several have
 * come unseen, the loader is asked for their order, which decides which of them provides an import.
 */
static void add_in_loaders_order(struct thread *thread, GArray *areas)
{
	unsigned count = 0;

	for (unsigned i = 0; i < areas->len; i++)
		count += is_file_code(area_at(areas, i)) && is_new(thread_space(thread), area_at(areas, i));
	if (count < 2 || thread->stop.kind == STOP_EXEC)
		return;
	add_around(thread, areas, thread_auxv(thread)->values[AT_BASE]);

	g_autoptr(GArray) order = link_map_order(thread);

	for (unsigned i = 0; i < order->len; i++)
		add_around(thread, areas, g_array_index(order, address_t, i));
}

void mappings_note_library(struct thread *thread)
{
	const struct session *session = thread->session;
	struct space *space = thread_space(thread);

	if (session->scope->has_calls || session->shows_modules || session->observers ||
	    (session->wants & WANT_SCAN) || session->options->stats || space->agent || !space->program)
		mappings_refresh(thread);
	else
		space->unread_modules++;
}

bool mappings_read(struct thread *thread, GArray *known)
{
	struct space *space = thread_space(thread);

	space->has_stale_mappings = false;
	space->unread_modules = 0;
	if (thread->session->ignores_modules)
		return false;

	g_autoptr(GArray) areas = known ? g_array_ref(known) : proc_mappings(thread->tid);

	if (space_is_released(space) || !areas->len)
		return false;
	drop_unloaded(space, areas);
	add_in_loaders_order(thread, areas);

	/* Downwards is the usual order of loading. Writable code may be mere data. */
	for (int writable = false; writable <= true; writable++) {
		for (unsigned i = areas->len; i--;) {
			if (area_at(areas, i)->writable == writable && is_new(space, area_at(areas, i)))
				add(thread, areas, i);
		}
	}
	if (listing_is_used(space) && space_has_foreign_code(space, areas))
		listing_confine(space);
	withheld_refresh(thread, areas);
	return true;
}

void mappings_refresh(struct thread *thread)
{
	if (mappings_read(thread, NULL) && !space_is_partly_armed(thread_space(thread)))
		arming_advance(thread_space(thread), UINT_MAX);
}
