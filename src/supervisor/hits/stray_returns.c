#include "supervisor/hits/stray_returns.h"

#include <inttypes.h>

#include "supervisor/agent/tables.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/returns.h"
#include "supervisor/code/roles.h"
#include "supervisor/hits/drain.h"

enum { SITES_A_HALT = 64 };

/* Whether a halted thread may have found a return address watched, and have yet to record its call. */
static bool may_be_entering(struct thread *thread)
{
	const struct space *space = thread_space(thread);

	if (thread->state != THREAD_STOPPED)
		return thread->state == THREAD_IN_KERNEL && thread->was_halted &&
		       !thread_is_in_syscall(thread);
	if (!thread->ring || !agent_holds(space, thread_pc(thread)))
		return false;

	const struct known_hook_site *site = agent_site(space->agent, thread->ring->buffer->site);

	return site && site->kind == SITE_ENTER;
}

static bool is_needless(struct space *space, const struct probe *probe)
{
	return probe && probe->roles && probe->roles->is_guess && !probe->roles->next &&
	       !returns_is_awaited(space, probe->address);
}

void stray_returns_note_trap(struct space *space, struct probe *probe)
{
	if (!space->agent && is_needless(space, probe))
		roles_remove(space, probe, ROLE_RETURN);
}

static void take_out(struct space *space, address_t address)
{
	struct probe *probe = probe_find(space, address);

	if (!is_needless(space, probe))
		return;
	DEBUG_LOG(space->session, 0, "the guess at %#" PRIx64 " was wrong", address);
	tables_unwatch_return(space, address);
	if (patch_at(space, address))
		patch_remove(space, patch_at(space, address));
	roles_retire(space, probe);
}

static void review_space(struct space *space)
{
	GHashTableIter strays;
	void *address;

	patches_halt(space);
	for (GList *link = space->threads.head; link; link = link->next) {
		if (may_be_entering(link->data))
			return;
	}
	drain_space(space);
	g_hash_table_iter_init(&strays, space->agent->stray_returns);
	for (unsigned i = 0; i < SITES_A_HALT && g_hash_table_iter_next(&strays, &address, NULL); i++) {
		take_out(space, GPOINTER_TO_SIZE(address));
		g_hash_table_iter_remove(&strays);
	}
	text_flush(&space->text);
}

void stray_returns_review(struct session *session)
{
	for (GList *link = session->agent_spaces; link; link = link->next) {
		struct space *space = link->data;

		if (g_hash_table_size(space->agent->stray_returns) && space->life == SPACE_TRACED)
			review_space(space);
	}
}
