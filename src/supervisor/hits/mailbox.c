#include "supervisor/hits/mailbox.h"

#include <inttypes.h>

#include "supervisor/agent/tables.h"
#include "supervisor/code/returns.h"
#include "supervisor/events/calls.h"
#include "supervisor/promotion/ahead.h"
#include "supervisor/promotion/cold_exits.h"
#include "supervisor/promotion/policy.h"

enum { PATIENCES_A_PERIOD = 3 }; /* a turn of the loop takes a few microseconds */

/* NULL if no mailbox is open. */
static struct thread *find_owner(const struct session *session)
{
	struct thread *thread = session->mailbox_owner ? thread_find(session, session->mailbox_owner) : NULL;

	return thread && thread->ring ? thread : NULL;
}

void mailbox_close(struct session *session)
{
	struct thread *owner = find_owner(session);

	if (owner)
		__atomic_store_n(&owner->ring->buffer->mailbox.patience, 0, __ATOMIC_RELAXED);
	session->mailbox_owner = 0;
}

void mailbox_open(struct thread *thread)
{
	struct session *session = thread->session;

	mailbox_close(session);
	/* It is asked now, since nothing can be asked of the kernel about a running thread. */
	if (!thread->ring || thread_has_hardware_shadow_stack(thread))
		return;
	session->mailbox_owner = thread->tid;
	thread->ring->buffer->mailbox.patience = session->clock.period_ticks / PATIENCES_A_PERIOD;
}

/* Whether the first call from a place needs nothing that later ones do not, but for its return's probe. */
static bool is_ordinary(const struct space *space, const struct known_hook_site *site,
			address_t return_address)
{
	const struct role *role = site && site->kind == SITE_ENTER && site->patch ? &site->role : NULL;

	return role && role->kind != ROLE_POINTER && !role->callee->returns_twice && !role->callee->runtime &&
	       !calls_ignored_callers(space, role).end && space_is_code(space, return_address);
}

static void answer(struct thread *thread, address_t return_address)
{
	struct space *space = thread_space(thread);
	const struct known_hook_site *site =
		agent_site(space->agent, __atomic_load_n(&thread->ring->buffer->site, __ATOMIC_RELAXED));

	if (space->life != SPACE_TRACED || space->has_unbound || !policy_may_promote_ahead(thread) ||
	    !is_ordinary(space, site, return_address))
		return;
	DEBUG_LOG(thread->session, thread->tid, "asks for a probe at %#" PRIx64, return_address);
	thread->session->statistics.answers++;

	address_t entry = site->address, outer = cold_exits_watch_return(thread);

	if (outer)
		ahead_promote_return(thread, 0, outer);
	if (returns_watch(space, return_address))
		ahead_promote_return(thread, entry, return_address);
	text_flush(&space->text);
	tables_update(space);
}

bool mailbox_serve(struct session *session)
{
	struct thread *thread = find_owner(session);
	struct mailbox *mailbox =
		thread && thread->state == THREAD_RUNNING ? &thread->ring->buffer->mailbox : NULL;

	if (!mailbox || __atomic_load_n(&mailbox->state, __ATOMIC_RELAXED) != MAILBOX_ASKED ||
	    !__sync_bool_compare_and_swap(&mailbox->state, MAILBOX_ASKED, MAILBOX_TAKEN))
		return false;
	thread->is_asking = true;
	answer(thread, mailbox->return_address);
	thread->is_asking = false;
	__atomic_store_n(&mailbox->state, MAILBOX_EMPTY, __ATOMIC_RELEASE);
	return true;
}
