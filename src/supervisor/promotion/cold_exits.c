#include "supervisor/promotion/cold_exits.h"

#include "agent/watched.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/exits.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/returns.h"
#include "supervisor/code/roles.h"
#include "supervisor/promotion/history.h"
#include "supervisor/promotion/policy.h"

enum {
	EXITS_MAX = 48,
	/* An import is likely to have as many callers again. Each of its returns costs about as much as a
	   caller's probe. */
	CALLERS_MIN = 6,
};

static bool is_suitable(const struct space *space, const struct callee *callee)
{
	return space->agent && space->arch->agent->emit_cold_exit &&
	       space->cold_exits != COLD_EXITS_GIVEN_UP && space->threads.length == 1 &&
	       !space->has_goroutines && !space->touches_code &&
	       !space->session->options->selection.skips_malloc_of_new && callee && !callee->returns_twice &&
	       !callee->switches;
}

static void remove_exit(struct space *space, struct probe *probe)
{
	roles_remove(space, probe, ROLE_COLD_EXIT);
	if (!probe->roles)
		roles_retire(space, probe);
}

/* COLD_UNTRIED says that it may work later: the library's survey is not ready, or memory near it takes a stop
 * to map. */
static enum cold_state add_exit(struct thread *thread, address_t address)
{
	struct space *space = thread_space(thread);

	if (!roles_add(space, address, &(struct role){ .kind = ROLE_COLD_EXIT }))
		return COLD_REFUSED;

	struct probe *probe = probe_find(space, address);

	if (patch_at(space, address) || (!probe->is_dormant && policy_promote_probe(thread, probe)))
		return COLD_SERVED;

	enum cold_state state = probe->is_dormant || probe->heat.refusal ? COLD_REFUSED : COLD_UNTRIED;

	remove_exit(space, probe);
	if (state == COLD_UNTRIED && thread->is_asking)
		thread->ring->buffer->mailbox.patience = 0; /* so that the next new caller stops */
	return state;
}

/* Does nothing unless the import has had enough callers for the number of its returns. */
static void place(struct thread *thread, const struct probe *entry, struct role *role)
{
	struct space *space = thread_space(thread);

	if (role->cold.state != COLD_UNTRIED || role->cold.callers < CALLERS_MIN + role->cold.exit_count ||
	    !is_suitable(space, role->callee))
		return;

	address_t function = space_read_slot(space, &role->owner, role->import);

	/* A slot that is not bound yet leads back into its own module. */
	if (range_contains(role->owner.range, function))
		return;

	g_autoptr(GArray) exits = g_array_new(false, false, sizeof(address_t));
	enum cold_state state =
		exits_find_on_one_stack(space, function, exits) && exits->len && exits->len <= EXITS_MAX
			? COLD_SERVED
			: COLD_REFUSED;

	role->cold.exit_count = state == COLD_SERVED ? exits->len - 1 : 0;
	if (role->cold.callers < CALLERS_MIN + role->cold.exit_count)
		return;
	for (unsigned i = 0; i < exits->len && state == COLD_SERVED; i++)
		state = add_exit(thread, g_array_index(exits, address_t, i));
	DEBUG_LOG(thread->session, thread->tid, "%s gets %sjumps at its returns", role->callee->function.name,
		  state == COLD_SERVED ? "" : "no ");
	space_own_code(space);
	role->cold.state = state;
	if (state != COLD_SERVED)
		return;
	space->cold_exits = COLD_EXITS_PLACED;
	history_add(space, (struct met_site){ entry->address, MET_COLD_EXITS, 0 });
	tables_watch(space, function | WATCHED_COLD_EXITS);
}

void cold_exits_place(struct thread *thread, struct probe *entry)
{
	struct role *role = probe_role(entry, ROLE_IMPORT);

	if (!role)
		return;
	role->cold.callers = UINT8_MAX;
	place(thread, entry, role);
}

void cold_exits_note_caller(struct thread *thread, struct probe *entry)
{
	struct role *role = entry ? probe_role(entry, ROLE_IMPORT) : NULL;

	if (!role)
		return;
	role->cold.callers += role->cold.callers < UINT8_MAX;
	place(thread, entry, role);
}

bool cold_exits_serve(const struct space *space, const struct probe *entry)
{
	const struct role *role = probe_role(entry, ROLE_IMPORT);

	return role && role->cold.state == COLD_SERVED && space->threads.length == 1 &&
	       space_has_cold_exits(space);
}

void cold_exits_note_return(const struct space *space, address_t entry, address_t return_address)
{
	const struct probe *probe = probe_find(space, return_address);
	struct role *role = probe ? probe_role(probe, ROLE_RETURN) : NULL;

	if (role && entry)
		role->entry = entry;
}

address_t cold_exits_watch_return(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct cold_calls *cold = thread->ring ? &thread->ring->buffer->cold : NULL;
	address_t address = cold && cold->negated_sp ? cold->return_address : 0;

	if (!address || space_is_released(space))
		return 0;
	cold->negated_sp = 0;
	if (!returns_watch(space, address))
		return 0;
	cold_exits_note_return(space, cold->entry, address);
	return address;
}

/* For a return that has no jump for want of a survey: makes the later calls from there cold. By now, a slot
 * that is bound lazily has its function. */
static void replace_return(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);
	const struct role *role = probe->roles;
	struct probe *entry = role->entry && !role->next ? probe_find(space, role->entry) : NULL;

	if (!entry || !space_mapping_at(space, probe->address)->image->defers_survey || !thread->ring ||
	    !thread->ring->buffer->cold.credit || !policy_may_promote_ahead(thread) ||
	    returns_is_awaited(space, probe->address))
		return;
	cold_exits_place(thread, entry);
	if (!cold_exits_serve(space, entry))
		return;
	tables_unwatch_return(space, probe->address);
	roles_remove(space, probe, ROLE_RETURN);
}

void cold_exits_note_trap(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);

	if (patch_at(space, probe->address))
		return;
	if (probe_role(probe, ROLE_RETURN))
		replace_return(thread, probe);
	if (!probe_role(probe, ROLE_COLD_EXIT))
		return;
	if (space->cold_exits == COLD_EXITS_PLACED && policy_may_promote_ahead(thread) &&
	    policy_promote_probe(thread, probe))
		return;
	space->cold_exits = COLD_EXITS_GIVEN_UP;
	roles_remove(space, probe, ROLE_COLD_EXIT);
}
