#include "supervisor/runtimes/python_frames.h"

#include "supervisor/runtimes/python_lines.h"
#include "values/capture/python_stack.h"

enum {
	LINE_TABLE_MAX = 4 << 20,
	IS_ACTIVE = 1 << 4, /* of a thread's status */
};

static bool holds_gil(struct runtime_instance instance, address_t state)
{
	const struct python_layout *layout = &((struct python_build *)instance.facts)->layout;

	return layout->thread.status
		       ? python_field(instance.space, state, layout->thread.status, 1) & IS_ACTIVE
		       : python_gil_holder(instance) == state;
}

struct listed_state {
	address_t address, pthread;
};

static GArray *read_states(struct runtime_instance instance)
{
	const struct python_build *build = instance.facts;
	GArray *states = g_array_new(false, false, sizeof(struct listed_state));
	unsigned links = 0;

	for (address_t interpreter = 0; !build->refusal &&
					(interpreter = python_next_interpreter(instance, interpreter)) &&
					links++ < PYTHON_LINKS_MAX;) {
		for (address_t state = python_word(instance.space, interpreter, build->first_thread);
		     state && links++ < PYTHON_LINKS_MAX;
		     state = python_word(instance.space, state, PYTHON_THREAD_NEXT)) {
			struct listed_state found = { state, python_word(instance.space, state,
									 build->layout.thread.id) };

			g_array_append_val(states, found);
		}
	}
	return states;
}

/* In a snapshot every thread stands still and asks in turn, so the list is read once. */
static GArray *list_states(struct runtime_instance instance)
{
	GData **data = &instance.space->runtime_data;

	if (!instance.space->session->options->takes_snapshot)
		return read_states(instance);

	g_autofree char *key = g_strdup_printf("python states %p", instance.facts);

	if (!g_datalist_get_data(data, key))
		g_datalist_set_data_full(data, key, read_states(instance), (GDestroyNotify)g_array_unref);
	return g_array_ref(g_datalist_get_data(data, key));
}

/* A thread has a state in each interpreter that it has entered. The newest one with frames is taken. */
static address_t find_state(struct runtime_instance instance, struct thread *thread)
{
	const struct python_build *build = instance.facts;
	address_t pointer = thread_get(thread, thread_arch(thread)->registers.thread_pointer), found = 0;
	g_autoptr(GArray) states = list_states(instance);
	struct memory_reader memory = thread_memory(thread);

	for (unsigned i = 0; i < states->len; i++) {
		const struct listed_state *state = &g_array_index(states, struct listed_state, i);

		if (!python_id_matches(state->pthread, pointer))
			continue;
		if (python_walk_start(&memory, &build->layout, state->address).frame)
			return state->address;
		found = state->address;
	}
	return found;
}

const char *python_describe_thread(struct runtime_instance instance, struct thread *thread)
{
	address_t state = find_state(instance, thread);

	return state && holds_gil(instance, state) ? "holds the GIL" : NULL;
}

static unsigned current_line(struct space *space, const struct python_walk *walk, address_t frame,
			     unsigned first_line)
{
	const struct memory_reader *memory = walk->memory;
	address_t code = python_reference(memory, frame + walk->layout->frame.code);
	address_t table = python_word(space, code, walk->layout->code.lines);
	size_t size = MIN(python_word(space, table, PYTHON_OBJECT_SIZE), LINE_TABLE_MAX);
	g_autofree uint8_t *bytes = g_malloc(size);

	size = memory->read(memory->context, table + PYTHON_BYTES_TEXT, bytes, size);
	return python_line_at(walk->layout->minor, (struct code){ 0, bytes, size }, first_line,
			      python_frame_offset(memory, walk->layout, frame));
}

/* Returns whether more frames are wanted. */
static bool add_run(struct runtime_instance instance, struct thread *thread, struct python_walk *walk,
		    struct runtime_stack *stack, size_t native)
{
	_Alignas(struct python_names) uint8_t names[PYTHON_NAMES_MAX];
	struct python_function function;

	for (address_t address; (address = python_walk_next(walk));) {
		uint64_t key = python_frame_key(walk->memory, walk->layout, address);

		python_name_frame(walk->memory, walk->layout, address, names);
		if (!python_read_names((struct capture){ names, sizeof names }, &function))
			continue;
		g_autofree char *name = python_qualify(instance.facts, thread->tid, &function);
		struct runtime_frame frame = {
			name, function.file,
			current_line(instance.space, walk, address, function.head.first_line), key
		};

		if (!stack->add(stack, native, &frame))
			return false;
	}
	return true;
}

enum code_role python_code_role(const struct runtime_module *module, address_t address)
{
	const struct python_build *build = module->facts;

	if (build->refusal)
		return CODE_PLAIN;
	const struct symbol *symbol = module_symbol_at(module->image->module, address);

	return range_contains(build->evaluator, address) ||
			       (symbol && g_str_has_prefix(symbol->name, "_PyEval_EvalFrameDefault.cold"))
		       ? CODE_EVALUATOR
		       : CODE_INTERPRETER;
}

/* The index, from first on, of the native frame that makes the current run, or their count if none of them
 * does. */
static size_t find_native(const struct mapping *mapping, const struct python_walk *walk,
			  const struct runtime_stack *stack, size_t first)
{
	const struct unwound_frame *frames = stack->frames;

	for (size_t i = first; i < stack->count; i++) {
		struct range native = { frames[i].sp, frames[MIN(i + 1, stack->count - 1)].sp };
		bool is_evaluator = !walk->anchor && range_contains(mapping->range, frames[i].pc) &&
				    python_code_role(mapping->image->runtime,
						     frames[i].pc - mapping->bias - 1) == CODE_EVALUATOR;

		if (python_walk_is_in(walk, native, is_evaluator))
			return i;
	}
	return stack->count;
}

void python_add_frames(struct runtime_instance instance, struct thread *thread, struct runtime_stack *stack)
{
	const struct python_layout *layout = &((struct python_build *)instance.facts)->layout;
	struct memory_reader memory = thread_memory(thread);

	thread->python_thread = (struct python_thread){ find_state(instance, thread), *layout };

	struct python_walk walk = python_walk_start(&memory, layout, thread->python_thread.state);

	for (size_t native = 0; walk.frame; native++) {
		native = find_native(instance.mapping, &walk, stack, native);
		if (!add_run(instance, thread, &walk, stack, native))
			return;
	}
}
