#include "supervisor/placement/loading.h"

#include <elf.h>
#include <link.h>

#include "supervisor/code/roles.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/selection/scope.h"

/* The fields of struct r_debug and struct link_map each take a word. */
enum { DEBUG_FIRST_MAP = 1, DEBUG_STATE = 3, MAP_DYNAMIC = 2, MAP_NEXT = 3 };

enum { MAPS_MAX = 4096 };

static address_t read_field(struct thread *thread, address_t structure, unsigned index)
{
	size_t word_size = thread_arch(thread)->abi->model.word_size;
	address_t word = 0;

	return thread_read(thread, structure + index * word_size, &word, word_size) ? word : 0;
}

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
	       !module_has_text_relocations(space->program->module) && has_default_signals(thread);
}

void loading_begin(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct mapping *loader =
		may_go_unwatched(thread) ? space_mapping_at(space, thread_pc(thread)) : NULL;
	const struct symbol *signal = loader ? module_lookup(loader->image->module, "_dl_debug_state") : NULL;
	address_t debug;

	if (!signal || loader->bias != thread_auxv(thread)->values[AT_BASE] ||
	    !module_exported_variable(loader->image->module, "_r_debug", &debug))
		return;

	address_t address = probe_entry_address(space, loader->bias + signal->address);

	if (roles_add(space, address, &(struct role){ .kind = ROLE_LOADER }) &&
	    !probe_find(space, address)->is_dormant)
		space->loading = (struct loading){ address, loader->bias + debug, .has_begun = false };
}

/* With an audit module, the first call is for that one's namespace, and its code is about to run. */
static bool is_first_call(struct thread *thread, const struct loading *loading)
{
	return !loading->has_begun && thread->stop.kind == STOP_SIGNAL && thread->stop.signal == SIGTRAP &&
	       thread_pc(thread) - thread_arch(thread)->isa->trap_advance == loading->probe &&
	       (int)read_field(thread, loading->debug, DEBUG_STATE) == RT_ADD;
}

/* An address in each module. The list is the program's to write, so it gives only their order. */
static GArray *read_order(struct thread *thread, address_t debug)
{
	GArray *order = g_array_new(false, false, sizeof(address_t));

	for (address_t map = read_field(thread, debug, DEBUG_FIRST_MAP); map && order->len < MAPS_MAX;
	     map = read_field(thread, map, MAP_NEXT))
		g_array_append_vals(order, &(address_t){ read_field(thread, map, MAP_DYNAMIC) }, 1);
	return order;
}

void loading_note_stop(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct loading loading = space->loading;

	if (!space_is_loading(space))
		return;
	if (is_first_call(thread, &loading)) {
		space->loading.has_begun = true;
		return;
	}
	space->loading = (struct loading){ 0 };
	if (thread->stop.kind == STOP_EXEC || space_is_released(space))
		return;

	g_autoptr(GArray) order = read_order(thread, loading.debug);

	signal_shadow_note_mask(thread);
	signal_shadow_learn(thread);
	mappings_follow(thread, NULL, order);
}
