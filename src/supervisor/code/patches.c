#include "supervisor/code/patches.h"

#include <inttypes.h>

#include "supervisor/control/wait_queue.h"
#include "supervisor/objects/leftovers.h"

enum { BLOCK_SIZE = 64 }; /* the index has a list of patches for each block of code */

static size_t size_of_patch(size_t window_count)
{
	return sizeof(struct patch) + window_count * sizeof(struct patch_window);
}

struct patch *patch_new(const struct patch_plan *plan, address_t syscall)
{
	struct patch *patch = g_malloc(size_of_patch(plan->window_count));

	*patch = (struct patch){ .syscall = syscall, .window_count = plan->window_count };
	memcpy(patch->windows, plan->windows, plan->window_count * sizeof *plan->windows);
	return patch;
}

static bool overlaps(const struct patch *patch, struct range range)
{
	for (size_t i = 0; i < patch->window_count; i++) {
		if (range_overlaps(patch->windows[i].claim, range))
			return true;
	}
	return false;
}

#define FOR_EACH_BLOCK(block, range)                                                                         \
	for (address_t block = (range).start - (range).start % BLOCK_SIZE; (block) < (range).end;            \
	     (block) += BLOCK_SIZE)

struct address_map *patches_new_index(void)
{
	return address_map_new((GDestroyNotify)g_slist_free);
}

static void update_index(struct space *space, struct patch *patch)
{
	for (size_t i = 0; i < patch->window_count; i++) {
		FOR_EACH_BLOCK (block, patch->windows[i].claim) {
			GSList *list = address_map_find(space->patched, block);

			address_map_set(space->patched, block,
					patch->is_applied ? g_slist_prepend(list, patch)
							  : g_slist_remove(list, patch));
		}
	}
}

struct patch *patch_in(const struct space *space, struct range range)
{
	FOR_EACH_BLOCK (block, range) {
		for (GSList *link = address_map_find(space->patched, block); link; link = link->next) {
			if (overlaps(link->data, range))
				return link->data;
		}
	}
	return NULL;
}

bool patch_claims(const struct patch *patch, address_t address)
{
	return overlaps(patch, (struct range){ address, address + 1 });
}

bool patch_is_inside(const struct patch *patch, address_t address)
{
	for (size_t i = 0; i < patch->window_count; i++) {
		if (address > patch->windows[i].claim.start && address < patch->windows[i].claim.end)
			return address != patch->syscall;
	}
	return false;
}

address_t patch_relayed(const struct space *space, address_t address)
{
	const struct patch *patch = patch_at(space, address);

	for (size_t i = 0; patch && i < patch->window_count; i++) {
		const struct window_layout *layout = &patch->windows[i].layout;

		if (address == layout->relay || address == layout->room.start)
			return patch->windows[i].claim.start;
	}
	return 0;
}

void patch_leave_relay(struct thread *thread)
{
	address_t original =
		thread_space(thread)->agent ? patch_relayed(thread_space(thread), thread_pc(thread)) : 0;

	if (original)
		thread_set_pc(thread, original);
}

void patch_apply(struct space *space, struct patch *patch, const struct patch_code *code)
{
	patch->is_applied = true;
	patch->undo = undo_add_patch(undo_code_of(space->undo), patch->windows, patch->window_count);
	for (size_t i = 0; i < patch->window_count; i++) {
		struct range window = patch->windows[i].claim;

		text_write(&space->text, window.start, code->windows[i], window.end - window.start);
	}
	update_index(space, patch);
}

/* A thread whose trap is still queued stands just past it, which is no place in a patch. */
void patches_halt(struct space *space)
{
	wait_queue_halt(space->session, space);
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->state == THREAD_STOPPED && !thread_is_at_trap(thread))
			patch_leave_relay(thread);
	}
}

static void forget(struct space *space, struct patch *patch)
{
	space_own_code(space);
	patch->is_applied = false;
	g_clear_pointer(&patch->undo, undo_remove);
	update_index(space, patch);
}

static void revert(struct space *space, struct patch *patch)
{
	DEBUG_LOG(space->session, 0, "jump at %#" PRIx64 " is taken back", patch->windows[0].claim.start);
	forget(space, patch);
	for (size_t i = 0; i < patch->window_count; i++) {
		struct range window = patch->windows[i].claim;

		text_revert(&space->text, window);
		for (address_t address = window.start; address < window.end; address++) {
			struct probe *probe = probe_find(space, address);

			if (!probe)
				continue;
			probe->copy = 0;
			heat_cool(&probe->heat);
			probe_arm(space, probe);
		}
	}
}

void patch_remove(struct space *space, struct patch *patch)
{
	patches_halt(space);
	revert(space, patch);
	text_flush(&space->text);
}

void patches_remove_all(struct space *space)
{
	patches_halt(space);
	for (unsigned i = 0; i < space->patches->len; i++) {
		struct patch *patch = space->patches->pdata[i];

		if (patch->is_applied)
			revert(space, patch);
	}
}

void patches_forget_all(struct space *space)
{
	if (!space->patched->count)
		return;
	space_own_code(space);
	for (unsigned i = 0; i < space->patches->len; i++)
		((struct patch *)space->patches->pdata[i])->is_applied = false;
	undo_forget_patches(undo_code_of(space->undo));
	leftovers_add(space->session, address_map_steal_all(space->patched));
}

void patches_remove_in(struct space *space, struct range range)
{
	bool is_halted = false;

	for (unsigned i = 0; i < space->patches->len; i++) {
		struct patch *patch = space->patches->pdata[i];

		if (!patch->is_applied || !overlaps(patch, range))
			continue;
		if (!is_halted)
			patches_halt(space);
		is_halted = true;
		revert(space, patch);
	}
}

void patches_duplicate(struct space *space)
{
	g_autoptr(GPtrArray) originals = space->patches;

	space->patches = g_ptr_array_new_full(originals->len, g_free);
	address_map_unref(space->patched);
	space->patched = patches_new_index();
	for (unsigned i = 0; i < originals->len; i++) {
		struct patch *patch = originals->pdata[i];

		patch->twin = g_memdup2(patch, size_of_patch(patch->window_count));
		g_ptr_array_add(space->patches, patch->twin);
		if (!patch->is_applied)
			continue;
		patch->twin->undo =
			undo_add_patch(undo_code_of(space->undo), patch->windows, patch->window_count);
		update_index(space, patch->twin);
	}
}

struct patch *patch_twin(const struct patch *patch)
{
	return patch ? patch->twin : NULL;
}

static gboolean is_in(void *address, void *unused, void *range)
{
	return range_contains(*(struct range *)range, GPOINTER_TO_SIZE(address));
}

void patches_drop(struct space *space, struct range range)
{
	space_own_code(space);
	g_hash_table_foreach_remove(space->resume_points, is_in, &range);
	for (unsigned i = space->patches->len; i--;) {
		struct patch *patch = space->patches->pdata[i];

		if (!overlaps(patch, range))
			continue;
		if (patch->is_applied)
			forget(space, patch);
		g_ptr_array_remove_index_fast(space->patches, i);
	}
}

void patches_add_resume_point(struct space *space, address_t address)
{
	struct patch *patch = patch_at(space, address);

	if (space_mapping_at(space, address))
		g_hash_table_add(space->resume_points, GSIZE_TO_POINTER(address));
	if (patch && patch_is_inside(patch, address))
		patch_remove(space, patch);
}
