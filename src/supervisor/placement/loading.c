#include "supervisor/placement/loading.h"

#include <elf.h>

#include "supervisor/code/roles.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/placement/arming.h"
#include "supervisor/placement/link_map.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/selection/scope.h"

/* A probe's signal would reset these, and the repair needs every change of them to have been seen. */
static bool has_default_signals(const struct thread *thread)
{
	return !signal_shadow_ignored(thread) && !(thread->blocked & instruction_signals());
}

/* The loader runs an audit module's constructors before it has loaded the rest. */
static bool may_be_audited(const struct thread *thread)
{
	return module_names_auditor(thread_space(thread)->program->module) ||
	       proc_may_have_variable(thread->tid, "LD_AUDIT");
}

static bool may_go_unwatched(const struct thread *thread)
{
	const struct space *space = thread_space(thread);
	const struct session *session = thread->session;

	return session->scope->has_calls && session->scope->is_within_program && !session->observers &&
	       space->life == SPACE_TRACED && space->program &&
	       !module_has_text_relocations(space->program->module) && has_default_signals(thread) &&
	       !may_be_audited(thread);
}

/* Where the first call from the loader's entry point returns. 0 if the loader is not glibc's. */
static address_t find_end(const struct thread *thread)
{
	enum { OPENING_SIZE_MAX = 32 };
	const struct mapping *loader = link_map_loader(thread);

	if (!loader || !module_exported_variable(loader->image->module, "_rtld_global_ro", &(address_t){ 0 }))
		return 0;

	address_t entry = module_entry(loader->image->module);
	struct range rest = { entry, entry + OPENING_SIZE_MAX };

	return image_first_transfer(loader->image, &rest).flow == FLOW_CALL ? loader->bias + rest.start : 0;
}

/* The loader calls an allocator and all resolvers. A library's may call whatever the program exports. */
static bool may_run_program(struct module *program)
{
	size_t count;
	const struct import *imports = module_imports(program, &count);

	for (size_t i = 0; i < count; i++) {
		if (imports[i].kind == IMPORT_IRELATIVE)
			return true;
	}
	return module_exports_functions(program);
}

void loading_begin(struct thread *thread)
{
	struct space *space = thread_space(thread);
	address_t end = may_go_unwatched(thread) ? find_end(thread) : 0;

	space->is_loading = end && roles_add(space, end, &(struct role){ .kind = ROLE_START }) &&
			    !probe_find(space, end)->is_dormant;
	if (!space->is_loading || may_run_program(space->program->module))
		arming_advance(space, UINT_MAX);
}

void loading_note_resume(struct thread *thread)
{
	if (thread_space(thread)->is_loading)
		arming_advance(thread_space(thread), UINT_MAX);
}

void loading_note_stop(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (!space->is_loading)
		return;
	space->is_loading = thread->process->is_unconfined = false;
	if (thread->stop.kind == STOP_EXEC || space_is_released(space))
		return;
	thread->hardware_shadow_stack = SHADOW_STACK_UNASKED;
	signal_shadow_note_mask(thread);
	signal_shadow_learn(thread);
	mappings_refresh(thread);
}
