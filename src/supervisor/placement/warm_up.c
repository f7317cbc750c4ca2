#include "supervisor/placement/warm_up.h"

#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/call_sites.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/placement/entries.h"
#include "supervisor/placement/imports.h"
#include "supervisor/promotion/ahead.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/selection/scope.h"

enum {
	PROBES_MIN = 256,    /* a module with fewer warms up by itself in a few milliseconds */
	CODE_MAX = 12 << 20, /* of all processes together */
	SLICE_NS = 250000,
	SLICES_MAX = 12000, /* of all processes together */
};

/* The walk through one module of one space. */
struct warm_up {
	struct space *space;
	address_t start; /* of the module's code */
	unsigned serial;
	size_t next_function;
	GArray *sites; /* the struct call_site of the last function, from next_site on */
	unsigned next_site;
};

static void finish(struct session *session, GList *link)
{
	struct warm_up *walk = link->data;

	g_array_unref(walk->sites);
	g_free(walk);
	session->warm_ups.walks = g_list_delete_link(session->warm_ups.walks, link);
}

void warm_up_cancel(const struct space *space)
{
	for (GList *link = space->session->warm_ups.walks, *next; link; link = next) {
		next = link->next;
		if (((struct warm_up *)link->data)->space == space)
			finish(space->session, link);
	}
}

static bool has_many_probes(const struct space *space, const struct mapping *mapping)
{
	size_t count = entries_selected(space->session, mapping)->len;

	if (count < PROBES_MIN && imports_are_covered(space, mapping))
		count += imports_count_selected(space, mapping);
	return count >= PROBES_MIN;
}

static bool have_all_begun(const struct space *space)
{
	for (GList *link = space->threads.tail; link; link = link->prev) {
		if (((struct thread *)link->data)->is_new)
			return false;
	}
	return true;
}

/* Each further child would have more to be cleaned of. */
static bool has_children(const struct process *process)
{
	g_autoptr(GArray) children = proc_children(process->pid);

	return children->len;
}

void warm_up_prepare(struct thread *thread)
{
	struct session *session = thread->session;
	struct space *space = thread_space(thread);

	/* Each traced child that changed its code would need a copy of all the records. */
	if (!session->scope->has_calls || session->options->follow_children || space_is_ending(space) ||
	    !have_all_begun(space))
		return;
	for (unsigned i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping(space, i);
		uint64_t size = mapping->range.end - mapping->range.start;
		struct warm_up walk = { space, mapping->range.start, .serial = mapping->serial };

		/* The stubs of all of a module's calls are about as large as its code. */
		if (size > CODE_MAX - session->warm_ups.code_size || !has_many_probes(space, mapping) ||
		    has_children(thread->process) || !policy_make_ready(thread, mapping, size))
			continue;
		walk.sites = g_array_new(false, false, sizeof(struct call_site));
		session->warm_ups.code_size += size;
		session->warm_ups.walks =
			g_list_append(session->warm_ups.walks, g_memdup2(&walk, sizeof walk));
	}
}

/* NULL after the last. Stripped code has functions with no name, which call those that have one. */
static const struct symbol *function_at(struct module *module, size_t index)
{
	size_t named_count, unnamed_count;
	const struct symbol *named = module_symbols(module, &named_count);

	if (index < named_count)
		return named + index;

	const struct symbol *unnamed = module_unnamed_functions(module, &unnamed_count);

	return index - named_count < unnamed_count ? unnamed + index - named_count : NULL;
}

/* Returns false when nothing is left. */
static bool take_step(struct warm_up *walk, const struct mapping *mapping)
{
	if (walk->next_site < walk->sites->len) {
		ahead_promote_unmet(walk->space->threads.head->data,
				    &g_array_index(walk->sites, struct call_site, walk->next_site++));
		return true;
	}

	const struct symbol *function = function_at(mapping->image->module, walk->next_function++);
	bool is_alias =
		function && walk->next_function > 1 &&
		function_at(mapping->image->module, walk->next_function - 2)->address == function->address;

	walk->next_site = walk->sites->len = 0;
	if (function && !is_alias && !(function->flags & (SYMBOL_NOT_ENTRY | SYMBOL_NESTED)))
		call_sites_find(walk->space, mapping,
				(struct range){ function->address, function->address + function->size },
				entries_selected(walk->space->session, mapping)->len >= PROBES_MIN,
				walk->sites);
	return function;
}

/* Returns false when nothing is left. */
static bool do_slice(struct warm_up *walk, const struct mapping *mapping)
{
	struct space *space = walk->space;
	uint64_t start = session_now(space->session), now;
	bool has_more;

	space->is_held_asleep = true;
	do {
		has_more = take_step(walk, mapping) && tables_have_much_room(space);
		now = session_now(space->session);
	} while (has_more && now - start < SLICE_NS);
	space->is_held_asleep = false;
	text_flush(&space->text);
	tables_update(space);
	space->session->warm_ups.slices += MAX((now - start) / SLICE_NS, 1);
	return has_more;
}

/* NULL if the walk has become pointless. */
static const struct mapping *mapping_of(const struct warm_up *walk)
{
	const struct space *space = walk->space;
	const struct mapping *mapping = space_mapping_at(space, walk->start);

	return mapping && mapping->serial == walk->serial && !space_is_ending(space) &&
			       !space->jump_refusal && space->session->warm_ups.slices < SLICES_MAX
		       ? mapping
		       : NULL;
}

bool warm_up_advance(struct session *session)
{
	for (GList *link = session->warm_ups.walks; link; link = link->next) {
		struct warm_up *walk = link->data;
		const struct mapping *mapping = mapping_of(walk);

		if (mapping && (walk->space->life != SPACE_TRACED || !image_survey(mapping->image, false) ||
				!wait_queue_hold_asleep(walk->space)))
			continue;
		if (mapping && do_slice(walk, mapping))
			return true;
		DEBUG_LOG(session, walk->space->memory.tid, "warm-up ends after %zu functions",
			  walk->next_function);
		finish(session, link);
		return true;
	}
	return false;
}
