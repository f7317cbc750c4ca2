#include "supervisor/events/locations.h"

#include "agent/unwind_cache.h"
#include "supervisor/objects/space.h"
#include "supervisor/runtimes/runtimes.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/instances.h"
#include "symbols/labels.h"
#include "symbols/unwind.h"

/* A module has only so many addresses. Generated code and forged records have no end of them. */
enum { STRAY_LOCATIONS_MAX = 1 << 18 };

struct stack_location {
	struct code_location location;
	char *symbol; /* of an inlined function; else NULL */
};

struct known_location {
	struct code_location location;
	struct image *image;
	bool is_return;
	bool has_source; /* its file and line have been looked for */

	/*
	 * For a stack: a location for each inlined function there, innermost first, and then for the real
	 * one.
	 */
	struct stack_location *frames;
	unsigned frame_count;
	bool has_frames; /* they have been looked for; with no inlined function there are none */
};

/* Outside any module, one address may have had several names, and an interpreted frame has no address. */
static unsigned location_hash(const void *key)
{
	const struct known_location *known = key;
	const struct code_location *location = &known->location;

	return g_int64_hash(&location->address) +
	       (known->image || !location->function ? 0 : g_str_hash(location->function) + location->line);
}

static gboolean location_equal(const void *left, const void *right)
{
	const struct known_location *a = left, *b = right;

	return a->location.address == b->location.address && a->location.offset == b->location.offset &&
	       a->image == b->image && a->is_return == b->is_return &&
	       (a->image || (a->location.line == b->location.line &&
			     !g_strcmp0(a->location.function, b->location.function) &&
			     !g_strcmp0(a->location.file, b->location.file)));
}

static void location_free(void *data)
{
	struct known_location *known = data;

	for (unsigned i = 0; i + 1 < known->frame_count; i++) {
		g_free((char *)known->frames[i].location.function);
		g_free(known->frames[i].symbol);
	}
	g_free(known->frames);
	g_free((char *)known->location.function);
	if (!known->image)
		g_free((char *)known->location.file);
	g_free(known);
}

GHashTable *locations_new(void)
{
	return g_hash_table_new_full(location_hash, location_equal, location_free, NULL);
}

static void describe(struct session *session, struct known_location *known)
{
	struct code_location *location = &known->location;
	struct module *module = known->image->module;
	const struct symbol *symbol = module_symbol_at(module, location->offset - known->is_return);

	location->module = module_name(module);
	location->function = symbol ? demangle(symbol->name) : NULL;
	location->label = labels_shorten(session_labels(session), location->function);
	location->build_id = symbol ? NULL : module_build_id(module);
	location->is_exact = !known->is_return;
	location->function_offset = symbol ? location->offset - symbol->address : 0;
}

static void add_source(struct known_location *known)
{
	struct code_location *location = &known->location;
	struct source_line source;

	if (known->has_source || !known->image)
		return;
	known->has_source = true;
	if (module_source_line(known->image->module, location->offset - known->is_return, &source)) {
		location->file = source.file;
		location->line = source.line;
		location->column = source.column;
	}
	if (!location->file)
		location->build_id = module_build_id(known->image->module);
}

static struct known_location *find_stray(struct session *session, address_t address,
					 const struct runtime_frame *frame)
{
	struct known_location key = {
		.location = { .address = address,
			      .function = frame->function,
			      .file = frame->file,
			      .line = frame->line },
		.has_frames = true,
	};
	struct known_location *known = g_hash_table_lookup(session->caches.locations, &key);

	if (!known && ++session->caches.stray_location_count > STRAY_LOCATIONS_MAX) {
		if (session->caches.stray_location_count == STRAY_LOCATIONS_MAX + 1)
			session_warn(session,
				     "calls have come from more than %d addresses outside any module, so new "
				     "ones are shown as 0",
				     STRAY_LOCATIONS_MAX);
		key.location = (struct code_location){ 0 };
		known = g_hash_table_lookup(session->caches.locations, &key);
	}
	if (!known) {
		known = g_memdup2(&key, sizeof key);
		known->location.id = session->caches.location_count++;
		known->location.function = g_strdup(key.location.function);
		known->location.module = known->location.file = g_strdup(key.location.file);
		g_hash_table_add(session->caches.locations, known);
	}
	return known;
}

static struct known_location *find_location(struct space *space, address_t address, bool is_return,
					    bool in_stack)
{
	struct session *session = space->session;
	const struct mapping *mapping = space_mapping_at(space, address - is_return);
	struct runtime_frame generated = { 0 };

	if (!mapping) {
		runtimes_name_code(space, address - is_return, in_stack, &generated);
		return find_stray(session, address, &generated);
	}
	struct known_location key = { .location = { .address = address, .offset = address - mapping->bias },
				      .image = mapping->image,
				      .is_return = is_return };
	struct known_location *known = g_hash_table_lookup(session->caches.locations, &key);

	if (!known) {
		known = g_memdup2(&key, sizeof key);
		known->location.id = session->caches.location_count++;
		describe(session, known);
		g_hash_table_add(session->caches.locations, known);
	}
	return known;
}

const struct code_location *location_of(struct space *space, address_t address, bool is_return)
{
	struct known_location *known = find_location(space, address, is_return, false);

	if (known->image && image_leaves_lines(known->image, space->session) && !known->has_source)
		known->location.build_id = module_build_id(known->image->module);
	else if (space->session->wants & WANT_SOURCE)
		add_source(known);
	return &known->location;
}

/* An inlined function has the line of the code, and each function around it the line of that call. */
static void find_frames(struct session *session, struct known_location *known)
{
	g_autoptr(GArray) chain =
		instances_at(known->image->module, known->location.offset - known->is_return);
	struct code_location location = known->location;

	known->has_frames = true;
	if (!chain->len)
		return;
	known->frames = g_new0(struct stack_location, chain->len + 1);
	for (unsigned i = chain->len; i--;) {
		Dwarf_Die *inlined = &g_array_index(chain, Dwarf_Die, i);
		const char *symbol = known->frames[known->frame_count].symbol = instance_symbol(inlined);
		struct code_location *frame = &known->frames[known->frame_count++].location;

		*frame = location;
		frame->id = session->caches.location_count++;
		frame->function = demangle(symbol);
		frame->label = labels_shorten(session_labels(session), frame->function);
		frame->inlined = true;
		location.file = die_file(inlined, DW_AT_call_file);
		location.line = die_number(inlined, DW_AT_call_line, 0);
		location.column = die_number(inlined, DW_AT_call_column, 0);
	}
	location.id = session->caches.location_count++;
	known->frames[known->frame_count++].location = location;
}

const char *location_inlined_symbol(const struct code_location *location)
{
	return location->inlined ? ((const struct stack_location *)location)->symbol : NULL;
}

/* Returns how many locations there are now. */
static size_t add_frames(struct session *session, const struct code_location *location,
			 const struct code_location *locations[BACKTRACE_MAX], size_t count)
{
	struct known_location *known = (struct known_location *)location;

	if (location->file && !known->has_frames)
		find_frames(session, known);
	if (!known->frame_count)
		locations[count++] = location;
	for (unsigned i = 0; i < known->frame_count && count < BACKTRACE_MAX; i++)
		locations[count++] = &known->frames[i].location;
	return count;
}

static struct module *module_at(void *context, address_t address, address_t *bias)
{
	const struct mapping *mapping = space_mapping_at(thread_space(context), address);

	*bias = mapping ? mapping->bias : 0;
	return mapping ? mapping->image->module : NULL;
}

static void teach_agent(void *context, address_t address, const struct unwind_rule *rule)
{
	const struct space *space = thread_space(context);
	struct unwind_rule taught = *rule;

	taught.code = runtimes_code_role(space, address);
	unwind_cache_add(space->unwind_cache, address, &taught);
}

/* The agent may write a key in a stack once it finds that among the rules. */
static void teach_key(struct space *space, uint64_t key, const struct code_location *location)
{
	GHashTable *frames = space->session->caches.keyed_frames;

	if (g_hash_table_size(frames) < STRAY_LOCATIONS_MAX)
		g_hash_table_insert(frames, GSIZE_TO_POINTER(key), (void *)location);
	if (g_hash_table_contains(frames, GSIZE_TO_POINTER(key)))
		unwind_cache_add(space->unwind_cache, key, &(struct unwind_rule){ .kind = UNWIND_OUTERMOST });
}

static bool is_generated(void *context, address_t address)
{
	return runtimes_name_code(thread_space(context), address, true, &(struct runtime_frame){ 0 });
}

static struct unwind_target target_of(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);

	return (struct unwind_target){ .memory = thread_memory(thread),
				       .module_at = module_at,
				       .strip_signature = arch->strip_signature,
				       .machine = arch->machine,
				       .word_size = arch->abi->model.word_size,
				       .note_rule = thread_space(thread)->unwind_cache ? teach_agent : NULL,
				       .is_generated = is_generated,
				       .home = thread->shadow_stack.home_range };
}

address_t frame_address_of(struct thread *thread)
{
	struct unwind_target target = target_of(thread);
	struct register_values registers;

	thread_arch(thread)->export_registers(thread_registers(thread), &registers);
	return unwind_frame_address(&target, &registers);
}

/* Merges a thread's native frames with those of its runtime. */
struct merge {
	struct runtime_stack stack; /* first, so that its add function finds the rest */
	struct space *space;
	bool is_call;
	size_t next_native;
	const struct code_location **locations;
	size_t count;
};

static void add_native_frames(struct merge *merge, size_t end)
{
	for (size_t i = merge->next_native; i < end && merge->count < BACKTRACE_MAX; i++) {
		address_t address = merge->stack.frames[i].pc + (merge->is_call && i == 0);

		merge->locations[merge->count++] =
			&find_location(merge->space, address, merge->is_call || i > 0, true)->location;
	}
}

static bool add_runtime_frame(struct runtime_stack *stack, size_t native, const struct runtime_frame *frame)
{
	struct merge *merge = (struct merge *)stack;

	add_native_frames(merge, native);
	merge->next_native = native + 1;
	if (merge->count == BACKTRACE_MAX)
		return false;
	const struct code_location *location = &find_stray(merge->space->session, 0, frame)->location;

	if (frame->key && merge->space->unwind_cache)
		teach_key(merge->space, frame->key, location);
	merge->locations[merge->count++] = location;
	return merge->count < BACKTRACE_MAX;
}

enum walk_start { FROM_ANYWHERE, FROM_CALL, FROM_NO_CODE };

static struct backtrace walk_bare(struct thread *thread, const struct registers *from, enum walk_start start,
				  const struct code_location *locations[BACKTRACE_MAX])
{
	struct unwind_target target = target_of(thread);
	struct register_values registers;
	struct unwound_frame frames[BACKTRACE_MAX];
	struct memory_cache cache;

	thread_arch(thread)->export_registers(from, &registers);
	memory_begin_caching(&thread_space(thread)->memory, &cache, thread->tid);
	target.has_jumped_astray = start == FROM_NO_CODE;

	struct merge merge = { { frames, unwind(&target, &registers, frames, BACKTRACE_MAX),
				 add_runtime_frame },
			       thread_space(thread),
			       start == FROM_CALL,
			       .locations = locations };

	runtimes_add_frames(thread, &merge.stack);
	memory_end_caching(&thread_space(thread)->memory);
	add_native_frames(&merge, merge.stack.count);
	return (struct backtrace){ locations, merge.count };
}

struct backtrace backtrace_bare(struct thread *thread, const struct registers *from,
				const struct code_location *locations[BACKTRACE_MAX])
{
	struct registers registers = from ? *from : thread_registers_outside_stub(thread);

	return walk_bare(thread, &registers, FROM_ANYWHERE, locations);
}

struct backtrace backtrace_of_bad_jump(struct thread *thread,
				       const struct code_location *locations[BACKTRACE_MAX])
{
	return walk_bare(thread, thread_registers(thread), FROM_NO_CODE, locations);
}

struct backtrace backtrace_of_task(struct space *space, const struct runtime_task *task,
				   const struct code_location *locations[BACKTRACE_MAX])
{
	size_t count = MIN(task->frame_count, BACKTRACE_MAX);

	for (size_t i = 0; i < count; i++)
		locations[i] = &find_location(space, task->frames[i].pc, i || !task->tid, true)->location;
	return (struct backtrace){ locations, count };
}

struct backtrace backtrace_add_sources(struct session *session, struct backtrace bare,
				       const struct code_location *locations[BACKTRACE_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < bare.count && count < BACKTRACE_MAX; i++) {
		add_source((struct known_location *)bare.locations[i]);
		count = add_frames(session, bare.locations[i], locations, count);
	}
	return (struct backtrace){ locations, count };
}

static struct backtrace walk(struct thread *thread, const struct registers *from, enum walk_start start,
			     const struct code_location *locations[BACKTRACE_MAX])
{
	const struct code_location *bare[BACKTRACE_MAX];

	if (!(thread->session->wants & WANT_SOURCE))
		return walk_bare(thread, from, start, locations);
	return backtrace_add_sources(thread->session, walk_bare(thread, from, start, bare), locations);
}

static const struct code_location *name_in_stack(struct space *space, address_t address, bool is_return)
{
	const struct code_location *location =
		(int64_t)address < 0
			? g_hash_table_lookup(space->session->caches.keyed_frames, GSIZE_TO_POINTER(address))
			: NULL;

	if (location)
		return location;
	location = is_return ? location_of_return(space, address) : location_of(space, address, false);
	return G_LIKELY(location->module) ? location
					  : &find_location(space, address, is_return, true)->location;
}

struct backtrace backtrace_of_addresses(struct space *space, const address_t *addresses, size_t depth,
					bool is_call, const struct code_location *locations[BACKTRACE_MAX])
{
	size_t count = 0;

	for (size_t i = 0; i < depth && count < BACKTRACE_MAX; i++)
		count = add_frames(space->session, name_in_stack(space, addresses[i], is_call || i > 0),
				   locations, count);
	return (struct backtrace){ locations, count };
}

struct backtrace backtrace_of_thread(struct thread *thread,
				     const struct code_location *locations[BACKTRACE_MAX])
{
	struct registers registers = thread_registers_outside_stub(thread);

	return walk(thread, &registers, FROM_ANYWHERE, locations);
}

struct backtrace backtrace_of_call(struct thread *thread, address_t return_address, address_t sp,
				   const struct code_location *locations[BACKTRACE_MAX])
{
	const struct register_layout *layout = &thread_arch(thread)->registers;
	struct registers registers = *thread_registers(thread);

	/* Inside the call instruction, which may be the last of its function. */
	registers.words[layout->pc] = return_address - 1;
	registers.words[layout->sp] = sp;
	return walk(thread, &registers, FROM_CALL, locations);
}

bool registers_out_of(struct thread *thread, struct register_values *registers, const char *function)
{
	struct unwind_target target = target_of(thread);

	return unwind_out_of(&target, registers, function);
}

struct stack_copy {
	struct thread *thread;
	struct code stack;
};

/* The stack has changed since the copy was made, so nothing is read from the process. */
static size_t read_copy(void *context, address_t address, void *buffer, size_t size)
{
	const struct code *stack = &((struct stack_copy *)context)->stack;
	uint64_t offset = address - stack->address;

	if (offset >= stack->size)
		return 0;
	size = MIN(size, stack->size - offset);
	memcpy(buffer, stack->bytes + offset, size);
	return size;
}

static struct module *module_for_copy(void *context, address_t address, address_t *bias)
{
	return module_at(((struct stack_copy *)context)->thread, address, bias);
}

static bool is_generated_for_copy(void *context, address_t address)
{
	return is_generated(((struct stack_copy *)context)->thread, address);
}

struct backtrace backtrace_of_copy(struct thread *thread, const struct register_values *registers,
				   struct code stack, const struct code_location *locations[BACKTRACE_MAX])
{
	struct stack_copy copy = { thread, stack };
	struct unwind_target target = target_of(thread);
	struct unwound_frame frames[BACKTRACE_MAX];
	address_t addresses[BACKTRACE_MAX];

	target.memory = (struct memory_reader){ read_copy, &copy };
	target.module_at = module_for_copy;
	target.note_rule = NULL;
	target.is_generated = is_generated_for_copy;
	size_t count = unwind(&target, registers, frames, BACKTRACE_MAX);

	for (size_t i = 0; i < count; i++)
		addresses[i] = frames[i].pc;
	return backtrace_of_addresses(thread_space(thread), addresses, count, false, locations);
}
