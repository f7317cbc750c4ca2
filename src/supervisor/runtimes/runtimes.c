#include "supervisor/runtimes/runtimes.h"

#include "supervisor/runtimes/go.h"
#include "supervisor/runtimes/jit.h"
#include "supervisor/runtimes/python.h"

static const struct runtime *const runtimes[] = { &python_runtime, &go_runtime, &jit_runtime };

static void module_free(void *data)
{
	struct runtime_module *module = data;

	if (module->facts && module->runtime->free)
		module->runtime->free(module->facts);
	g_free(module);
}

const struct runtime_module *runtimes_recognise(struct image *image)
{
	if (!image->runtime) {
		image->runtime = g_new0(struct runtime_module, 1);
		image->free_runtime = module_free;
		for (size_t i = 0; i < G_N_ELEMENTS(runtimes) && !image->runtime->facts; i++) {
			if (runtimes[i]->recognise)
				*image->runtime =
					(struct runtime_module){ runtimes[i], runtimes[i]->recognise(image),
								 image };
		}
	}
	return image->runtime->facts ? image->runtime : NULL;
}

struct runtime_instance runtimes_instance(struct space *space, const struct runtime_module *module)
{
	struct runtime_instance instance = { module->facts, space, NULL };

	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (space_mapping(space, i)->image == module->image)
			instance.mapping = space_mapping(space, i);
	}
	return instance;
}

static bool interprets(struct image *image)
{
	const struct runtime_module *module = runtimes_recognise(image);

	return module && module->runtime->add_frames;
}

bool runtimes_have_interpreter(struct space *space)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (interprets(space_mapping(space, i)->image))
			return true;
	}
	return false;
}

enum code_role runtimes_code_role(const struct space *space, address_t address)
{
	const struct mapping *mapping = space_mapping_at(space, address);
	const struct runtime_module *module = mapping ? runtimes_recognise(mapping->image) : NULL;

	return module && module->runtime->code_role
		       ? module->runtime->code_role(module, address - mapping->bias)
		       : CODE_PLAIN;
}

/* Only the modules on the stack are asked, so that no other module's symbols need be read. */
void runtimes_add_frames(struct thread *thread, struct runtime_stack *stack)
{
	struct space *space = thread_space(thread);

	for (size_t i = 0; i < stack->count; i++) {
		const struct mapping *mapping = space_mapping_at(space, stack->frames[i].pc);
		const struct runtime_module *module = mapping ? runtimes_recognise(mapping->image) : NULL;

		if (module && module->runtime->add_frames) {
			module->runtime->add_frames(
				(struct runtime_instance){ module->facts, space, mapping }, thread, stack);
			return;
		}
	}
}

const char *runtimes_describe_thread(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const char *text = NULL;

	for (unsigned i = 0; i < space->mappings->len && !text; i++) {
		const struct mapping *mapping = space_mapping(space, i);
		const struct runtime_module *module = runtimes_recognise(mapping->image);

		if (module && module->runtime->describe_thread)
			text = module->runtime->describe_thread(
				(struct runtime_instance){ module->facts, space, mapping }, thread);
	}
	return text;
}

void runtimes_each_task(struct space *space, void (*visit)(void *context, const struct runtime_task *task),
			void *context)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping(space, i);
		const struct runtime_module *module = runtimes_recognise(mapping->image);

		if (module && module->runtime->each_task)
			module->runtime->each_task((struct runtime_instance){ module->facts, space, mapping },
						   visit, context);
	}
}

bool runtimes_name_code(struct space *space, address_t address, bool in_stack, struct runtime_frame *frame)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (runtimes[i]->name_code && runtimes[i]->name_code(space, address, in_stack, frame))
			return true;
	}
	return false;
}

static bool is_selected(const struct runtime *runtime, const struct selection *selection)
{
	return runtime->calls && runtime->calls->is_selected(selection);
}

bool runtimes_are_selected(const struct selection *selection)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (is_selected(runtimes[i], selection))
			return true;
	}
	return false;
}

void runtimes_check_module(struct session *session, const struct selection *selection, struct module *module)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (is_selected(runtimes[i], selection) && runtimes[i]->calls->check_module)
			runtimes[i]->calls->check_module(module, session);
	}
}

void runtimes_complain(const struct selection *selection, GHashTable *found, GPtrArray *complaints)
{
	for (size_t i = 0; i < G_N_ELEMENTS(runtimes); i++) {
		if (is_selected(runtimes[i], selection) && !g_hash_table_contains(found, runtimes[i]))
			g_ptr_array_add(complaints, g_strdup(runtimes[i]->calls->complaint));
	}
}
