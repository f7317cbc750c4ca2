#include "supervisor/placement/loading.h"

#include "supervisor/code/roles.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/placement/link_map.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/selection/scope.h"

/* A probe's signal would reset these, and the repair needs every change of them to have been seen. */
static bool has_default_signals(const struct thread *thread)
{
	return !signal_shadow_ignored(thread) && !(thread->blocked & instruction_signals());
}

static bool may_go_unwatched(const struct thread *thread)
{
	const struct space *space = thread_space(thread);
	const struct session *session = thread->session;

	return session->scope->has_calls && session->scope->is_within_program && !session->observers &&
	       space->life == SPACE_TRACED && space->program &&
	       !module_has_text_relocations(space->program->module) && has_default_signals(thread) &&
	       link_map_find(thread);
}

void loading_begin(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct mapping *loader = may_go_unwatched(thread) ? link_map_loader(thread) : NULL;
	const struct symbol *hook = loader ? module_lookup(loader->image->module, "_dl_debug_state") : NULL;
	address_t address = hook ? probe_entry_address(space, loader->bias + hook->address) : 0;

	if (address && roles_add(space, address, &(struct role){ .kind = ROLE_LOADER }) &&
	    !probe_find(space, address)->is_dormant)
		space->loading = (struct loading){ .probe = address };
}

/* With an audit module, the first call is for that one's namespace, and its code is about to run. */
static bool is_first_call(struct thread *thread)
{
	const struct loading *loading = &thread_space(thread)->loading;

	return !loading->has_begun && thread->stop.kind == STOP_SIGNAL && thread->stop.signal == SIGTRAP &&
	       thread_pc(thread) - thread_arch(thread)->isa->trap_advance == loading->probe &&
	       link_map_is_growing(thread);
}

void loading_note_stop(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (!space_is_loading(space))
		return;
	if (is_first_call(thread)) {
		space->loading.has_begun = true;
		return;
	}
	space->loading = (struct loading){ 0 };
	if (thread->stop.kind == STOP_EXEC || space_is_released(space))
		return;
	thread->hardware_shadow_stack = SHADOW_STACK_UNASKED;
	signal_shadow_note_mask(thread);
	signal_shadow_learn(thread);
	mappings_refresh(thread);
}
