#include "supervisor/promotion/thread_safety.h"

#include "supervisor/agent/agent.h"
#include "supervisor/code/arena.h"

/* Whether a thread that is in the stub of other can run on, once patch is applied. */
static bool survives(const struct patch *other, const struct patch *patch)
{
	for (size_t i = 0; i < other->window_count; i++) {
		if (range_overlaps(other->windows[i].claim, patch->windows[0].claim))
			return false;
	}
	return other->is_applied;
}

/* For a thread in the agent, which will go on in the stub that it came from. */
static bool has_way_back(const struct thread *thread, const struct patch *patch)
{
	const struct known_hook_site *site = agent_site(
		thread_space(thread)->agent, thread->ring ? thread->ring->buffer->site : SITES_MAX);

	return site && site->patch && survives(site->patch, patch);
}

static bool stands_in_the_way(struct thread *thread, const struct patch *patch)
{
	const struct space *space = thread_space(thread);

	if (thread->is_asking)
		return !has_way_back(thread, patch);
	/* A halted thread that has not stopped is in a syscall, or else we do not know where it stands. */
	if (thread->state != THREAD_STOPPED)
		return thread->state == THREAD_IN_KERNEL &&
		       (thread->resumed_as == RESUME_LISTEN ||
			(thread->was_halted && !thread_is_in_syscall(thread)) ||
			(thread->is_new && thread->origin == ORIGIN_ATTACH));
	address_t pc = thread_pc(thread);

	if (agent_holds(space, pc))
		return agent_is_entering(space->agent, pc) || !has_way_back(thread, patch);
	if (arenas_hold(space, pc)) {
		const struct safepoint *point = arena_safepoint_before(space, pc);

		if (point->patch)
			return !survives(point->patch, patch);
		return patch_claims(patch, point->original) && point->address != pc;
	}
	return (thread->replay && patch_claims(patch, thread->replay)) ||
	       (!thread_is_at_trap(thread) && patch_is_inside(patch, patch_relayed(space, pc) ?: pc));
}

bool thread_safety_allows(const struct space *space, const struct thread *hitter, const struct patch *patch)
{
	for (GList *link = space->threads.head; link && !space->is_held_asleep; link = link->next) {
		if (link->data != hitter && stands_in_the_way(link->data, patch))
			return false;
	}
	return true;
}
