#include "supervisor/promotion/promote.h"

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/listing.h"
#include "supervisor/agent/ticks.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/promotion/assembly.h"
#include "supervisor/promotion/install.h"
#include "supervisor/promotion/thread_pointer.h"
#include "supervisor/promotion/thread_safety.h"

enum { STUB_MAX = 4096 };

const char promote_postponed[] = "threads keep standing in its way";

void promote_never(struct space *space, pid_t pid, const char *reason)
{
	if (space->jump_refusal)
		return;
	space->jump_refusal = reason;
	session_warn(space->session, "process %d is traced with traps alone, which is slower: %s", pid,
		     reason);
	if (!space->agent)
		return;
	space->agent->dispatches = false;
	patches_remove_all(space);
	text_flush(&space->text);
}

static bool module_uses_buffer_register(const struct space *space, const struct mapping *mapping)
{
	return !listing_is_used(space) && image_writes_buffer_register(mapping->image, space->arch->isa);
}

void promote_check_module(struct thread *thread, const struct mapping *mapping)
{
	struct space *space = thread_space(thread);

	if (space->agent)
		thread_pointer_watch(space, mapping);
	if (space->agent && module_uses_buffer_register(space, mapping))
		promote_never(space, thread->process->pid, PROMOTE_BUFFER_IN_USE);
}

static bool program_uses_buffer_register(struct space *space)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (module_uses_buffer_register(space, space_mapping(space, i)))
			return true;
	}
	return space->has_buffer_user;
}

bool promote_start_agent(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct session *session = thread->session;

	if (space->agent)
		return true;
	space_own_code(space);
	if (program_uses_buffer_register(space)) {
		promote_never(space, thread->process->pid, PROMOTE_BUFFER_IN_USE);
	} else if (install_agent(thread) && space->agent) {
		for (unsigned i = 0; i < space->mappings->len; i++)
			thread_pointer_watch(space, space_mapping(space, i));
		if (!session->clock.hook_ns && !session->options->ignores_durations)
			ticks_calibrate(session);
		space->agent->dispatches = session->clock.period_ticks;
	} else if (thread_is_alive(thread)) {
		promote_never(space, thread->process->pid, SPACE_NO_MEMORY);
	}
	return space->agent;
}

/* Only a tracepoint and the probe of an import's call or of an exit can lie in the middle of a run of code.
 */
static bool is_entered(void *context, address_t address)
{
	const struct space *space = context;
	const struct probe *probe = probe_find(space, address);

	return (probe && probe->roles && probe->roles->kind < ROLE_TRACEPOINT) ||
	       g_hash_table_contains(space->resume_points, GSIZE_TO_POINTER(address));
}

static bool is_taken(void *context, struct range range)
{
	return patch_in(context, range);
}

static bool is_taken_by_met(void *context, struct range range)
{
	for (address_t address = range.start; address < range.end; address++) {
		const struct patch *patch = patch_at(context, address);

		if (patch && !patch->is_unmet)
			return true;
	}
	return false;
}

/* Plans as if there had been no warm-up, and takes back those of its jumps that are in the way. */
static const char *plan_over_unmet(struct space *space, struct patch_request request, struct patch_plan *plan)
{
	request.is_taken = is_taken_by_met;

	const char *refusal = space->arch->isa->patcher->plan(&request, plan);

	for (size_t i = 1; !refusal && i < plan->window_count; i++) {
		for (struct patch *other; (other = patch_in(space, plan->windows[i].claim));)
			patch_remove(space, other);
	}
	return refusal;
}

const char *promote_site(struct thread *thread, struct survey *survey, address_t site, unsigned flags)
{
	bool is_syscall = flags & PROMOTE_SYSCALL;
	struct space *space = thread_space(thread);
	const struct arch *arch = thread_arch(thread);
	const struct mapping *mapping = space_mapping_at(space, site);
	struct patch_plan plan;
	struct patch_request request = {
		.survey = survey,
		.bias = mapping->bias,
		.site = site,
		.is_syscall = is_syscall,
		.keep_calls = thread_has_hardware_shadow_stack(thread),
		.is_entered = is_entered,
		.is_taken = is_taken,
		.context = space,
	};
	const char *refusal = arch->isa->patcher->plan(&request, &plan);

	if ((flags & PROMOTE_UNMET) && !refusal && patch_in(space, plan.windows[0].claim))
		return "another jump is in the way";
	if (!(flags & PROMOTE_UNMET) && refusal && space->session->warm_ups.slices)
		refusal = plan_over_unmet(space, request, &plan);
	if (refusal)
		return refusal;
	if (!promote_start_agent(thread))
		return space->jump_refusal ?: promote_postponed;
	if (is_syscall && !buffers_enable_dispatch(thread))
		return "syscalls can be left to jumps only on Linux 6.4 or later, and if the program does "
		       "not police them itself";
	address_t base = arena_find_room(thread, mapping, STUB_MAX, ARENA_STUBS);

	if (!base)
		return thread->state != THREAD_STOPPED ? promote_postponed
						       : "there is no memory near its module";
	wait_queue_halt(thread->session, space);

	g_autofree struct patch *patch = patch_new(&plan, is_syscall ? site : 0);

	if ((thread->state != THREAD_STOPPED && !thread->is_asking && !space->is_held_asleep) ||
	    !thread_safety_allows(space, flags & PROMOTE_AHEAD ? NULL : thread, patch))
		return promote_postponed;
	space_own_code(space);
	patch->is_unmet = flags & PROMOTE_UNMET;
	g_ptr_array_add(space->patches, patch);
	return assembly_apply(space, mapping, &request, &plan, g_steal_pointer(&patch), base);
}
