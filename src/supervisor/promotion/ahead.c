#include "supervisor/promotion/ahead.h"

#include "supervisor/code/literals.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/returns.h"
#include "supervisor/code/roles.h"
#include "supervisor/events/callee.h"
#include "supervisor/promotion/cold_exits.h"
#include "supervisor/promotion/history.h"
#include "supervisor/promotion/policy.h"

enum {
	CALLS_AHEAD = 4,
	INSTRUCTIONS_AHEAD = 48,
	RECALLS_A_STOP = 256, /* other processes' stops wait meanwhile */
};

static void promote_return(struct thread *thread, address_t address)
{
	struct space *space = thread_space(thread);
	struct probe *probe = returns_watch(space, address) ? probe_find(space, address) : NULL;

	if (probe)
		policy_promote_probe(thread, probe);
}

static void promote_landing(struct thread *thread, address_t address, bool is_pad)
{
	struct space *space = thread_space(thread);

	if (returns_watch_landing(space, address, is_pad))
		policy_promote_probe(thread, probe_find(space, address));
}

static struct role *call_role(const struct probe *probe)
{
	return probe ? probe_role(probe, ROLE_IMPORT) ?: probe_role(probe, ROLE_ENTRY) : NULL;
}

/* A function's plans may take long to make, so if it needs any, its probe stays a trap until its first call.
 */
static struct probe *known_entry(const struct space *space, address_t address)
{
	struct probe *probe = probe_find(space, address);
	const struct role *role = call_role(probe);

	return role && (role->callee || !(space->session->wants & WANT_VALUES)) ? probe : NULL;
}

static void promote_next_calls(struct thread *thread, address_t return_address)
{
	struct space *space = thread_space(thread);
	const struct mapping *mapping = space_mapping_at(space, return_address);
	address_t bias = mapping->bias;
	struct instruction next;
	struct range rest;

	if (!module_function_range(mapping->image->module, return_address - 1 - bias, &rest))
		return;
	rest.start = return_address - bias;
	for (unsigned count = 0, calls = 0; count < INSTRUCTIONS_AHEAD && calls < CALLS_AHEAD; count++) {
		if (rest.start >= rest.end ||
		    !space->arch->isa->decode(image_code(mapping->image, rest), &next) ||
		    next.flow == FLOW_JUMP || next.flow == FLOW_RETURN || next.flow == FLOW_TRAP)
			return;
		rest.start += next.size;

		struct probe *entry =
			next.flow == FLOW_CALL && next.target
				? known_entry(space, probe_entry_address(space, next.target + bias))
				: NULL;

		if (!entry || patch_at(space, rest.start + bias))
			continue;
		history_add(space, (struct met_site){ entry->address, MET_PROBE, 0 });
		policy_promote_probe(thread, entry);
		cold_exits_note_caller(thread, entry);
		if (entry->roles->is_counted || cold_exits_serve(space, entry) ||
		    callee_returns_twice(call_role(entry)))
			continue;
		calls++;
		history_add(space, (struct met_site){ rest.start + bias, MET_RETURN, 0 });
		promote_return(thread, rest.start + bias);
	}
}

static void recall(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct met_site site;
	struct probe *probe;

	for (unsigned count = 0; count < RECALLS_A_STOP && history_next(space, &site); count++) {
		if (site.kind == MET_SYSCALL)
			policy_promote_syscall(thread, site.address, site.number);
		else if (site.kind == MET_RETURN)
			promote_return(thread, site.address);
		else if (site.kind == MET_LANDING || site.kind == MET_PAD)
			promote_landing(thread, site.address, site.kind == MET_PAD);
		else if ((probe = probe_find(space, site.address)) && site.kind == MET_COLD_EXITS)
			cold_exits_place(thread, probe);
		else if (probe)
			policy_promote_probe(thread, probe);
	}
}

void ahead_promote_return(struct thread *thread, address_t entry, address_t return_address)
{
	struct space *space = thread_space(thread);
	struct probe *probe = probe_find(space, return_address);

	if (!probe || patch_at(space, return_address) || probe->heat.hits)
		return;
	history_add(space, (struct met_site){ return_address, MET_RETURN, 0 });
	cold_exits_note_return(space, entry, return_address);

	bool is_promoted = policy_promote_probe(thread, probe);

	cold_exits_note_caller(thread, probe_find(space, entry));
	if (is_promoted)
		promote_next_calls(thread, return_address);
}

void ahead_promote(struct thread *thread)
{
	struct space *space = thread_space(thread);
	address_t return_address = thread->new_return;
	bool has_news = history_has_news(space);

	thread->new_return = 0;
	if ((!has_news && (!return_address || !space->agent)) || !policy_may_promote_ahead(thread))
		return;
	if (return_address)
		ahead_promote_return(thread, thread->new_entry, return_address);
	if (has_news)
		recall(thread);
}

/* A return that gets no jump is left with no probe at all. */
static void promote_unmet_return(struct thread *thread, address_t address)
{
	struct space *space = thread_space(thread);

	if (probe_find(space, address) || patch_at(space, address) || literals_follow_call(space, address) ||
	    !roles_add(space, address, &(struct role){ .kind = ROLE_RETURN, .is_guess = true }))
		return;

	struct probe *probe = probe_find(space, address);

	if (!probe->is_dormant && policy_promote_unmet(thread, probe))
		returns_watch(space, address);
	else
		roles_retire(space, probe);
}

/* Returns whether its callers' returns may get jumps. setjmp's must stop once, to be known as landings. */
static bool promote_unmet_entry(struct thread *thread, address_t address)
{
	struct space *space = thread_space(thread);
	struct probe *probe = probe_find(space, address);
	const struct role *role = call_role(probe);

	if (!role || probe->is_dormant || role->is_counted || role->tracepoint || callee_returns_twice(role))
		return false;
	if (!patch_at(space, address) && callee_is_at_hand(space, role))
		policy_promote_unmet(thread, probe);
	return true;
}

void ahead_promote_unmet(struct thread *thread, const struct call_site *site)
{
	if ((!site->entry || promote_unmet_entry(thread, site->entry)) && site->return_address)
		promote_unmet_return(thread, site->return_address);
}
