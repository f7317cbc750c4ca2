#include "supervisor/probes/place.h"

#include "supervisor/space.h"
#include "symbols/demangle.h"
#include "symbols/dwarf/instances.h"
#include "symbols/unwind.h"

/* A module has only so many addresses. Generated code and forged records have no end of them. */
enum { STRAY_PLACES_MAX = 1 << 18 };

struct known_place {
	struct place place;
	const struct image *image;
	bool is_return;

	/*
	 * For a stack: a place for each inlined function there, innermost first, and then for the real one.
	 */
	struct place *frames;
	unsigned frame_count;
	bool has_frames; /* they have been looked for; with no inlined function there are none */
};

static unsigned place_hash(const void *key)
{
	return g_int64_hash(&((const struct known_place *)key)->place.address);
}

static gboolean place_equal(const void *left, const void *right)
{
	const struct known_place *a = left, *b = right;

	return a->place.address == b->place.address && a->place.offset == b->place.offset &&
	       a->image == b->image && a->is_return == b->is_return;
}

static void place_free(void *data)
{
	struct known_place *known = data;

	for (unsigned i = 0; i + 1 < known->frame_count; i++)
		g_free((char *)known->frames[i].function);
	g_free(known->frames);
	g_free((char *)known->place.function);
	g_free(known);
}

GHashTable *places_new(void)
{
	return g_hash_table_new_full(place_hash, place_equal, place_free, NULL);
}

static void describe(struct known_place *known, bool with_source)
{
	struct place *place = &known->place;
	struct module *module = known->image->module;
	address_t instruction = place->offset - known->is_return;
	const struct symbol *symbol = module_symbol_at(module, instruction);
	struct source_line source;

	place->module = module_name(module);
	place->function = symbol ? demangle(symbol->name) : NULL;
	place->function_offset = symbol ? place->offset - symbol->address : 0;
	if (with_source && module_source_line(module, instruction, &source)) {
		place->file = source.file;
		place->line = source.line;
		place->column = source.column;
	}
}

const struct place *place_of(struct space *space, address_t address, bool is_return)
{
	struct session *session = space->session;
	const struct mapping *mapping = space_mapping_at(space, address - is_return);
	struct known_place key = {
		.place = { .address = address, .offset = mapping ? address - mapping->bias : 0 },
		.image = mapping ? mapping->image : NULL,
		.is_return = is_return,
	};
	struct known_place *known = g_hash_table_lookup(session->places, &key);

	if (!known && !mapping && ++session->stray_place_count > STRAY_PLACES_MAX) {
		if (session->stray_place_count == STRAY_PLACES_MAX + 1)
			session_warn(session,
				     "calls have come from more than %d addresses outside any module, so new "
				     "ones are shown as 0",
				     STRAY_PLACES_MAX);
		key.place.address = 0;
		known = g_hash_table_lookup(session->places, &key);
	}
	if (!known) {
		known = g_memdup2(&key, sizeof key);
		known->place.id = session->place_count++;
		if (mapping)
			describe(known, session->wants & WANT_SOURCE);
		g_hash_table_add(session->places, known);
	}
	return &known->place;
}

/* An inlined function has the line of the code, and each function around it the line of that call. */
static void find_frames(struct session *session, struct known_place *known)
{
	g_autoptr(GArray) chain = instances_at(known->image->module, known->place.offset - known->is_return);
	struct place place = known->place;

	known->has_frames = true;
	if (!chain->len)
		return;
	known->frames = g_new(struct place, chain->len + 1);
	for (unsigned i = chain->len; i--;) {
		Dwarf_Die *inlined = &g_array_index(chain, Dwarf_Die, i);
		g_autofree char *symbol = instance_symbol(inlined);
		struct place *frame = &known->frames[known->frame_count++];

		*frame = place;
		frame->id = session->place_count++;
		frame->function = demangle(symbol);
		frame->inlined = true;
		place.file = die_file(inlined, DW_AT_call_file);
		place.line = die_number(inlined, DW_AT_call_line, 0);
		place.column = die_number(inlined, DW_AT_call_column, 0);
	}
	place.id = session->place_count++;
	known->frames[known->frame_count++] = place;
}

/* Returns how many places there are now. */
static size_t add_frames(struct session *session, const struct place *place,
			 const struct place *places[BACKTRACE_MAX], size_t count)
{
	struct known_place *known = (struct known_place *)place;

	if (place->file && !known->has_frames)
		find_frames(session, known);
	if (!known->frame_count)
		places[count++] = place;
	for (unsigned i = 0; i < known->frame_count && count < BACKTRACE_MAX; i++)
		places[count++] = &known->frames[i];
	return count;
}

static struct module *module_at(void *context, address_t address, address_t *bias)
{
	const struct mapping *mapping = space_mapping_at(thread_space(context), address);

	*bias = mapping ? mapping->bias : 0;
	return mapping ? mapping->image->module : NULL;
}

static struct unwind_target target_of(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);

	return (struct unwind_target){ thread_memory(thread), module_at, arch->strip_signature, arch->machine,
				       arch->abi->model.word_size };
}

address_t place_frame_address(struct thread *thread)
{
	struct unwind_target target = target_of(thread);
	struct register_values registers;

	thread_arch(thread)->export_registers(thread_registers(thread), &registers);
	return unwind_frame_address(&target, &registers);
}

static struct backtrace walk(struct thread *thread, const struct registers *from, bool is_call,
			     const struct place *places[BACKTRACE_MAX])
{
	struct unwind_target target = target_of(thread);
	struct register_values registers;
	address_t addresses[BACKTRACE_MAX];

	thread_arch(thread)->export_registers(from, &registers);
	size_t depth = unwind(&target, &registers, addresses, BACKTRACE_MAX), count = 0;

	for (size_t i = 0; i < depth && count < BACKTRACE_MAX; i++) {
		const struct place *place =
			place_of(thread_space(thread), addresses[i] + (is_call && i == 0), is_call || i > 0);

		count = add_frames(thread->session, place, places, count);
	}
	return (struct backtrace){ places, count };
}

struct backtrace place_backtrace(struct thread *thread, const struct place *places[BACKTRACE_MAX])
{
	struct registers registers = thread_registers_outside_stub(thread);

	return walk(thread, &registers, false, places);
}

struct backtrace place_callers(struct thread *thread, address_t return_address, address_t sp,
			       const struct place *places[BACKTRACE_MAX])
{
	const struct register_layout *layout = &thread_arch(thread)->registers;
	struct registers registers = *thread_registers(thread);

	/* Inside the call instruction, which may be the last of its function. */
	registers.words[layout->pc] = return_address - 1;
	registers.words[layout->sp] = sp;
	return walk(thread, &registers, true, places);
}
