#include "supervisor/placement/arming.h"

#include "supervisor/code/patches.h"
#include "supervisor/code/returns.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/placement/binding.h"
#include "supervisor/placement/placement.h"
#include "supervisor/placement/tracepoints.h"

bool arming_reverse(struct space *space)
{
	/* Turning so many jumps back into traps, with all threads halted, takes as long as restoring a page.
	 */
	enum { SUDDEN_PAGES_MAX = 256, PATCHES_A_PAGE = 2 };

	if (space_is_released(space) ||
	    space->text.pages->count <= SUDDEN_PAGES_MAX + space->patches->len / PATCHES_A_PAGE)
		return false;
	space_set_life(space, SPACE_DISARMING);
	patches_remove_all(space);
	text_flush(&space->text);
	return true;
}

static bool has_work(struct space *space, struct probe *probe, const struct role *role)
{
	if (role->kind != ROLE_RETURN || space->life != SPACE_DISARMING)
		return !role_opens_call(role);
	probe->is_awaited = probe->is_awaited || returns_is_awaited(space, probe->address);
	return probe->is_awaited;
}

bool arming_lift(struct space *space, struct probe *probe)
{
	space_own_code(space);
	for (const struct role *role = probe->roles; role; role = role->next) {
		if (has_work(space, probe, role))
			return false;
	}
	probe->is_dormant = probe->is_lifted = true;
	probe_disarm(space, probe);
	return text_flush(&space->text);
}

static void put_back_lifted(struct space *space)
{
	struct probe *probe;

	space_own_code(space);
	ADDRESS_MAP_FOR_EACH (probe, space->probes) {
		if (probe->is_lifted)
			probe_arm(space, probe);
		probe->is_lifted = false;
	}
}

void arming_announce(const struct process *process)
{
	struct session *session = process->space->session;

	if (!process->muted && !space_is_released(process->space))
		session_note(session, "attached to process %d, which has %u thread%s%s", process->pid,
			     process->thread_count, process->thread_count == 1 ? "" : "s",
			     process->pid == session->program ? NOTICE_DETACH_HINT : "");
}

/* A leader that has ended shows no mappings. */
static const struct thread *live_thread(const struct space *space)
{
	GList *link = space->threads.head;

	while (link->next && ((struct thread *)link->data)->state == THREAD_EXITING)
		link = link->next;
	return link->data;
}

static bool has_memory(const struct thread *thread)
{
	struct proc_status status;

	return proc_status(thread->tid, &status) && status.state != 'Z' && !status.has_no_memory;
}

void arming_advance(struct space *space, unsigned budget)
{
	const struct thread *thread = live_thread(space);
	bool was_arming = space->life == SPACE_ARMING;

	if (space_is_ending(space))
		return;
	for (unsigned i = 0; i < space->mappings->len && thread_is_starting(thread); i++) {
		if (!space_mapping(space, i)->is_placed)
			placement_preload(space->session, space_mapping(space, i));
	}

	bool is_done = placement_add(space, budget);

	if (is_done && was_arming) {
		put_back_lifted(space);
		space_set_life(space, SPACE_TRACED);
		binding_update(space, true);
		tracepoints_start_runtimes(space);
	}
	if (is_done)
		semaphores_raise(space, thread->tid);
	if (!text_flush(&space->text) && has_memory(thread))
		session_warn(space->session,
			     "cannot write to the code of process %d, so only its syscalls are traced; "
			     "boot with proc_mem.force_override=ptrace",
			     thread->process->pid);
	if (is_done && was_arming && thread->origin == ORIGIN_ATTACH)
		arming_announce(thread->process);
}
