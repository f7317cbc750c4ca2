#include "supervisor/stops/collisions.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include "linux-gnu/proc.h"
#include "supervisor/agent/agent.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/stops/detach.h"

static bool is_harmful_advice(int advice)
{
	return advice == MADV_DONTNEED || advice == ADVICE_DONTNEED_LOCKED || advice == MADV_FREE ||
	       advice == MADV_REMOVE || advice == MADV_DONTFORK || advice == MADV_DOFORK ||
	       advice == MADV_WIPEONFORK || advice == ADVICE_GUARD_INSTALL;
}

static unsigned needed_protection(const struct space *space, struct range area)
{
	for (unsigned i = 0; space->agent && i < space->agent->segments->len; i++) {
		if (((struct segment *)space->agent->segments->pdata[i])->address == area.start)
			return PROT_READ | PROT_WRITE;
	}
	return PROT_READ | PROT_EXEC;
}

/* A MAP_FIXED_NOREPLACE that meets the program's own memory would fail untraced too. */
static bool is_free_but_for_us(const struct thread *thread, struct range range)
{
	g_autoptr(GArray) areas = proc_mappings(thread->tid);

	for (unsigned i = 0; i < areas->len; i++) {
		struct range area = g_array_index(areas, struct proc_mapping, i).range;

		if (range_overlaps(area, range) && !space_owns(thread_space(thread), area.start))
			return false;
	}
	return true;
}

/* A segment that cannot be asked for its size, as in another IPC namespace, may reach to the next of ours. */
static struct range range_of_segment(const struct thread *thread, const uint64_t *arguments)
{
	address_t start = memory_page_down(arguments[1]);
	struct shmid_ds segment;

	if (!arguments[1])
		return (struct range){ 0 };
	if (proc_shares_our_namespace(thread->tid, "ns/ipc") &&
	    shmctl((int)arguments[0], IPC_STAT, &segment) == 0)
		return (struct range){ start, start + segment.shm_segsz };
	return (struct range){ start, UINT64_MAX };
}

static bool collides(const struct thread *thread, enum syscall_effect effect, const uint64_t *arguments,
		     struct range range, struct range area)
{
	if (effect == EFFECT_REMAP && (arguments[3] & MREMAP_FIXED) &&
	    range_overlaps(area, (struct range){ arguments[4], arguments[4] + arguments[2] }))
		return true;
	if (!range_overlaps(area, range))
		return false;
	switch (effect) {
	case EFFECT_MAP:
		return arguments[3] & MAP_FIXED_NOREPLACE ? is_free_but_for_us(thread, range)
							  : arguments[3] & MAP_FIXED;
	case EFFECT_SHARE:
		return (arguments[2] & SHM_REMAP) || is_free_but_for_us(thread, range);
	case EFFECT_UNMAP:
	case EFFECT_REMAP:
		return true;
	case EFFECT_PROTECT:
		return needed_protection(thread_space(thread), area) & ~arguments[2];
	case EFFECT_ADVISE:
		return is_harmful_advice((int)arguments[2]);
	default:
		return false;
	}
}

void collisions_make_way(struct thread *thread, const struct syscall_stop *stop)
{
	struct space *space = thread_space(thread);
	struct syscall_request request;
	const struct syscall_rule *rule = syscall_read_request(thread, stop, &request);

	if (rule->effect == EFFECT_NONE)
		return;

	const uint64_t *arguments = request.arguments;
	struct range range = rule->effect == EFFECT_SHARE
				     ? range_of_segment(thread, arguments)
				     : (struct range){ arguments[0], arguments[0] + arguments[1] };

	for (unsigned i = 0; i < space->own_memory->len && !space_is_released(space); i++) {
		if (!collides(thread, rule->effect, arguments, range,
			      g_array_index(space->own_memory, struct own_area, i).range))
			continue;
		session_warn(
			thread->session,
			"process %d is detached: its %s covers addresses that the tracer's memory has taken; "
			"'-e trace=all --probes=trap' maps none",
			thread->process->pid, rule->name);
		detach_space(space);
	}
}
