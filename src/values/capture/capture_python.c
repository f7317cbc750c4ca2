/* Captures the frame that CPython's evaluator is given. Freestanding: see capture.h. */
#include "base/scatter.h"
#include "values/capture/python_objects.h"

/* Bits of a code object's flags. */
enum { HAS_REST = 0x4, HAS_KEYWORDS = 0x8, IS_RESUMABLE = 0x20 | 0x80 | 0x200 };

enum { OWNED_BY_GENERATOR = 1, KEYWORD_COUNT_DISTANCE = 8, DICT_KEYS = 32, PARAMETER_NAME_MAX = 127 };

/* In the code objects of 3.9 and 3.10. */
enum { OLD_LOCAL_COUNT = 28, OLD_CELL_NAMES = 88, OLD_CELL_ARGUMENTS = 96 };

address_t python_reference(const struct memory_reader *memory, address_t address)
{
	return object_word(memory, address, 0) & ~(address_t)3;
}

/* Where the key of a dict's oldest entry is, with its value after it. 0 if it has none. */
static address_t first_entry(const struct memory_reader *memory, const struct python_layout *layout,
			     address_t dict)
{
	enum {
		OLD_SLOTS = 8,
		OLD_COUNT = 32,
		OLD_INDEX = 40,
		INDEX_BITS = 9,
		KIND = 10,
		COUNT = 24,
		INDEX = 32
	};
	const uint64_t hash_size = 8;
	address_t keys = object_word(memory, dict, DICT_KEYS);

	if (!object_word(memory, keys, layout->minor < 11 ? OLD_COUNT : COUNT))
		return 0;
	if (layout->minor < 11) {
		uint64_t slots = object_word(memory, keys, OLD_SLOTS);

		return keys + OLD_INDEX +
		       slots * (slots <= UINT8_MAX    ? 1
				: slots <= UINT16_MAX ? 2
						      : 4) +
		       hash_size;
	}
	return keys + INDEX + (1ULL << object_field(memory, keys, INDEX_BITS, 1) % 64) +
	       (object_field(memory, keys, KIND, 1) ? 0 : hash_size);
}

static address_t if_text(const struct memory_reader *memory, address_t object)
{
	return object_flags(memory, object) & IS_STR ? object : 0;
}

/* A module's globals start with its name, so no look-up is needed. Globals that exec() was given may not. */
static address_t module_name(const struct memory_reader *memory, const struct python_layout *layout,
			     address_t frame)
{
	address_t entry = first_entry(memory, layout, object_word(memory, frame, layout->frame.globals));
	struct python_text key = object_text(memory, layout, if_text(memory, object_word(memory, entry, 0)));
	uint64_t wanted;

	__builtin_memcpy(&wanted, "__name__", sizeof wanted);
	if (!key.is_ascii || key.length != sizeof wanted || object_word(memory, key.address, 0) != wanted)
		return 0;
	return if_text(memory, object_word(memory, entry, sizeof(address_t)));
}

static inline uint8_t *add_name(const struct memory_reader *memory, const struct python_layout *layout,
				address_t name, uint8_t *to, uint32_t room)
{
	struct python_text text = object_text(memory, layout, name);

	to += python_copy_text(memory, &text, to, room);
	*to = '\0';
	return to + 1;
}

/* Returns where the names end. */
static inline uint8_t *add_names(const struct memory_reader *memory, const struct python_layout *layout,
				 address_t frame, address_t code, uint8_t *to)
{
	struct python_names names = { object_field(memory, code, layout->code.first_line, 4), 0, false };

	__builtin_memcpy(to, &names, sizeof names);
	to = add_name(memory, layout, object_word(memory, code, layout->code.name), to + sizeof names,
		      PYTHON_NAME_MAX / 4);
	to = add_name(memory, layout, module_name(memory, layout, frame), to, PYTHON_NAME_MAX / 4);
	return add_name(memory, layout, object_word(memory, code, layout->code.file), to, PYTHON_NAME_MAX);
}

void python_name_frame(const struct memory_reader *memory, const struct python_layout *layout,
		       address_t frame, uint8_t *names)
{
	add_names(memory, layout, frame, python_reference(memory, frame + layout->frame.code), names);
}

int64_t python_frame_offset(const struct memory_reader *memory, const struct python_layout *layout,
			    address_t frame)
{
	uint64_t held = object_word(memory, frame, layout->frame.instruction);

	if (layout->minor >= 11)
		return (int64_t)(held - python_reference(memory, frame + layout->frame.code) -
				 layout->code.bytecode);
	return (int64_t)(int32_t)held * (layout->minor == 10 ? 2 : 1);
}

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
	unsigned __int128 product = (unsigned __int128)(hash ^ word) * GOLDEN_RATIO;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* The bytes start at a multiple of 8. Returns 0 if they are too many to read at each hit, or if hash is 0. */
static inline uint64_t mix_bytes(const struct memory_reader *memory, uint64_t hash, address_t bytes,
				 uint64_t size)
{
	enum { HASHED_MAX = 256 << 10 };

	if (!hash || size > HASHED_MAX)
		return 0;
	hash = mix(hash, size);
	for (uint64_t at = 0; at < size; at += sizeof(uint64_t)) {
		uint64_t excess = sizeof(uint64_t) - least(size - at, sizeof(uint64_t));

		hash = mix(hash, object_word(memory, bytes, at) << excess * 8);
	}
	return hash;
}

static inline uint64_t mix_text(const struct memory_reader *memory, const struct python_layout *layout,
				uint64_t hash, address_t object)
{
	struct python_text text = object_text(memory, layout, object);

	return mix_bytes(memory, hash, text.address, text.length * text.unit);
}

uint64_t python_frame_key(const struct memory_reader *memory, const struct python_layout *layout,
			  address_t frame)
{
	address_t code = python_reference(memory, frame + layout->frame.code);
	address_t lines = object_word(memory, code, layout->code.lines);
	uint64_t hash = mix(object_field(memory, code, layout->code.first_line, 4) << 32,
			    (uint32_t)python_frame_offset(memory, layout, frame));

	hash = mix_text(memory, layout, hash, object_word(memory, code, layout->code.name));
	hash = mix_text(memory, layout, hash, module_name(memory, layout, frame));
	hash = mix_text(memory, layout, hash, object_word(memory, code, layout->code.file));
	hash = mix_bytes(memory, hash, lines + PYTHON_BYTES_TEXT,
			 object_word(memory, lines, PYTHON_OBJECT_SIZE));
	return hash ? hash | 1ULL << 63 : 0;
}

static uint8_t *add_parameter_names(const struct memory_reader *memory, const struct python_layout *layout,
				    address_t code, struct python_names *names, uint8_t *to)
{
	uint64_t flags = object_field(memory, code, layout->code.flags, 4);
	uint64_t count = object_field(memory, code, layout->code.argument_count, 4) +
			 object_field(memory, code, layout->code.argument_count + KEYWORD_COUNT_DISTANCE, 4) +
			 !!(flags & HAS_REST) + !!(flags & HAS_KEYWORDS);
	address_t tuple = object_word(memory, code, layout->code.local_names);

	names->parameter_count = least(count, PYTHON_PARAMETERS_MAX);
	names->has_more_parameters = count > PYTHON_PARAMETERS_MAX;
	for (uint64_t i = 0; i < names->parameter_count; i++)
		to = add_name(memory, layout,
			      object_word(memory, tuple, layout->tuple_items + i * sizeof(address_t)), to,
			      PARAMETER_NAME_MAX);
	return to;
}

/* Before 3.11, an argument that an inner function uses has been moved to a cell, after the plain locals. */
static address_t find_old_cell(const struct memory_reader *memory, address_t code, address_t locals,
			       uint64_t index)
{
	address_t arguments = object_word(memory, code, OLD_CELL_ARGUMENTS);
	uint64_t count = object_word(memory, object_word(memory, code, OLD_CELL_NAMES), PYTHON_OBJECT_SIZE);

	for (uint64_t i = 0; arguments && i < least(count, UINT8_MAX); i++) {
		if (object_word(memory, arguments, i * sizeof(uint64_t)) == index)
			return object_word(memory, locals,
					   (object_field(memory, code, OLD_LOCAL_COUNT, 4) + i) *
						   sizeof(address_t));
	}
	return 0;
}

/* The arguments are a capture of their own, which starts as the entry does. */
static void capture_arguments(struct run *run, const struct python_step *step, address_t code, uint32_t count)
{
	const struct memory_reader *memory = &run->source->memory;
	const struct python_entry *entry = (const struct python_entry *)run->out;
	address_t locals = entry->frame + step->layout.frame.locals;
	bool is_resumed = object_field(memory, code, step->layout.code.flags, 4) & IS_RESUMABLE;
	uint32_t start = run->used, first = offsetof(struct python_entry, names_size);

	if (!run_has_room(run, first + count * sizeof(struct python_value)))
		return;
	__builtin_memcpy(run->out + start, entry, first);
	run->out += start;
	run->room -= start;
	run->used = first + count * sizeof(struct python_value);
	for (uint32_t i = 0; i < count; i++) {
		address_t object = python_reference(memory, locals + i * sizeof(address_t));
		address_t cell =
			object || step->layout.minor >= 11 ? 0 : find_old_cell(memory, code, locals, i);

		python_capture_variable(run, step, first + i * sizeof(struct python_value), object ?: cell,
					cell || is_resumed);
	}
	run->out -= start;
	run->room += start;
	run->used += start;
}

static void describe_entry(const struct memory_reader *memory, const struct python_layout *layout,
			   address_t code, struct python_entry *entry)
{
	address_t state = entry->thread_state;

	*entry = (struct python_entry){ state, entry->frame, .is_call = true, .enters_always = true };
	if (!layout->evaluator)
		return;
	entry->enters_always = object_word(memory, object_word(memory, state, PYTHON_THREAD_INTERPRETER),
					   layout->evaluator) != 0;
	entry->is_call = !(object_field(memory, code, layout->code.flags, 4) & IS_RESUMABLE) ||
			 object_field(memory, entry->frame, layout->frame.owner, 1) == OWNED_BY_GENERATOR;
	if (layout->thread.recursion_left)
		entry->recursion_left =
			(int32_t)object_field(memory, state, layout->thread.recursion_left, 4);
}

static void capture_entry(struct run *run, const struct python_step *step)
{
	const struct memory_reader *memory = &run->source->memory;
	struct python_entry *entry = (struct python_entry *)run->out;
	struct python_names *names = (struct python_names *)(entry + 1);

	if (!run_has_room(run, sizeof *entry + PYTHON_NAMES_MAX))
		return;
	address_t code = python_reference(memory, entry->frame + step->layout.frame.code);
	uint8_t *end = add_names(memory, &step->layout, entry->frame, code, (uint8_t *)names);

	describe_entry(memory, &step->layout, code, entry);
	if (step->has_values)
		end = add_parameter_names(memory, &step->layout, code, names, end);
	__builtin_memset(end, 0, sizeof(uint64_t));
	entry->names_size = (end - (uint8_t *)names + 7) & ~7U;
	run->used = sizeof *entry + entry->names_size;
	if (step->has_values && entry->is_call)
		capture_arguments(run, step, code, names->parameter_count);
}

static void capture_exit(struct run *run, const struct python_step *step)
{
	address_t result = 0, thread_state = 0;

	frame_load_word(&run->result, 0, sizeof result, &result);
	frame_load_word(&run->arguments, 0, sizeof thread_state, &thread_state);
	if (!run_has_room(run, sizeof(struct python_value)))
		return;
	run->used = sizeof(struct python_value);
	if (result)
		python_capture_variable(run, step, 0, result, false);
	else
		python_capture_exception(run, step, 0, thread_state);
}

void run_python(struct run *run, const struct step *step)
{
	const struct python_step *details = (const struct python_step *)step_children(step);

	if (details->at_exit)
		capture_exit(run, details);
	else
		capture_entry(run, details);
}
