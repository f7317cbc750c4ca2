#include "supervisor/code/exits.h"

#include "symbols/unwind.h"

enum { FUNCTIONS_MAX = 32, FUNCTION_SIZE_MAX = 256 << 10 };

struct search {
	const struct space *space;
	GArray *returns;
	address_t swept[FUNCTIONS_MAX]; /* the starts of the functions that it has come to */
	unsigned count;
	bool refuses_switches;
};

static bool follow(struct search *search, address_t address);

/* A slot that is not bound yet leads back into its own module. */
static bool follow_slot(struct search *search, const struct mapping *mapping, const struct import *import)
{
	address_t target = space_read_slot(search->space, mapping, import);

	if (import->kind != IMPORT_JUMP_SLOT || !range_contains(mapping->range, target))
		return follow(search, target);
	const struct mapping *provider = space_provider(search->space, import->name);
	const struct symbol *symbol = provider ? module_lookup(provider->image->module, import->name) : NULL;

	return symbol && !(symbol->flags & SYMBOL_IFUNC) && follow(search, provider->bias + symbol->address);
}

/* A computed jump from a function that still has a frame is that of a switch, and no tail call. */
static bool has_frame(const struct search *search, const struct mapping *mapping, address_t address)
{
	struct frame_rule rule;

	return unwind_frame_rule(mapping->image->module, address, &rule) &&
	       (!rule.is_from_sp || rule.offset > search->space->arch->call_pushes);
}

static bool follow_jump(struct search *search, const struct mapping *mapping, const struct instruction *jump)
{
	const struct import *import = jump->slot ? image_import_at(mapping->image, jump->slot) : NULL;

	if (jump->target)
		return follow(search, mapping->bias + jump->target);
	return import ? follow_slot(search, mapping, import) : has_frame(search, mapping, jump->address);
}

/* The program may have hooked the function. */
static bool is_as_in_file(const struct space *space, const struct mapping *mapping, struct code code)
{
	g_autofree uint8_t *bytes = g_malloc(code.size);

	return code.size &&
	       text_read(&space->text, mapping->bias + code.address, bytes, code.size) == code.size &&
	       !memcmp(bytes, code.bytes, code.size);
}

/* A function may hold data, where a probe would do harm. Its branches would then not all land on
 * instructions. */
static bool sweep(struct search *search, const struct mapping *mapping, struct range body)
{
	struct code code = image_code(mapping->image, body);
	g_autofree uint8_t *marks = g_malloc0(code.size);
	enum { IS_START = 1, IS_TARGET = 2 };
	struct instruction instruction;
	bool runs_on = false, follows_call = false;

	for (struct code rest = code; rest.size;
	     rest = (struct code){ rest.address + instruction.size, rest.bytes + instruction.size,
				   rest.size - instruction.size }) {
		address_t address = mapping->bias + rest.address;

		if (!search->space->arch->isa->decode(rest, &instruction) ||
		    (instruction.loads_sp && search->refuses_switches))
			return false;
		marks[rest.address - code.address] |= IS_START;
		runs_on = instruction.flow == FLOW_BRANCH || (instruction.flow == FLOW_NEXT && !follows_call);
		follows_call = instruction.flow == FLOW_CALL;

		/* A retpoline calls into its own middle, and its return is a jump. */
		if (follows_call && instruction.target > code.address && instruction.target < body.end)
			return false;
		if (instruction.flow == FLOW_RETURN)
			g_array_append_val(search->returns, address);
		if (instruction.flow != FLOW_JUMP && instruction.flow != FLOW_BRANCH)
			continue;
		if (instruction.target - code.address < code.size)
			marks[instruction.target - code.address] |= IS_TARGET;
		else if (!follow_jump(search, mapping, &instruction))
			return false;
	}
	if (!is_as_in_file(search->space, mapping, code) || memchr(marks, IS_TARGET, code.size))
		return false;
	/* Assembly code may run on into the next function. A compiler may put a nop after a call that never
	 * returns. */
	return !runs_on || follow(search, mapping->bias + body.end);
}

static bool follow(struct search *search, address_t address)
{
	const struct mapping *mapping = space_mapping_at(search->space, address);
	struct range body;

	if (!mapping || search->count == FUNCTIONS_MAX)
		return false;
	address -= mapping->bias;

	const struct import *import = image_import_at(
		mapping->image, search->space->arch->isa->stub_slot(image_code(
					mapping->image, (struct range){ address, address + STUB_SIZE_MAX })));

	if (import)
		body = (struct range){ address, address };
	else if (!module_function_range(mapping->image->module, address, &body) ||
		 body.end - body.start > FUNCTION_SIZE_MAX)
		return false;
	for (unsigned i = 0; i < search->count; i++) {
		if (search->swept[i] == mapping->bias + body.start)
			return true;
	}
	search->swept[search->count++] = mapping->bias + body.start;
	return import ? follow_slot(search, mapping, import) : sweep(search, mapping, body);
}

bool exits_find(const struct space *space, address_t entry, GArray *returns)
{
	return follow(&(struct search){ .space = space, .returns = returns }, entry);
}

bool exits_find_on_one_stack(const struct space *space, address_t entry, GArray *returns)
{
	return follow(&(struct search){ .space = space, .returns = returns, .refuses_switches = true },
		      entry);
}
