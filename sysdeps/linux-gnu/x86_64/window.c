#include "window.h"

#include "move.h"

enum { SYSCALL_SIZE = 2 };

struct window window_new(const struct region *region, address_t start)
{
	return (struct window){
		.region = region,
		.claim = { start, start },
		.layout = { .moved_end = start, .room = { start, start } },
		.is_call_setup = true,
	};
}

bool x86_is_call_setup(const struct x86_instruction *instruction)
{
	if (instruction->map != MAP_PRIMARY || instruction->reg == X86_RSP || instruction->rm == X86_RSP ||
	    (instruction->base == X86_RSP && instruction->displacement < 0))
		return false;
	switch (instruction->opcode) {
	case 0x31: /* xor */
	case 0x63: /* movslq */
	case 0x89: /* mov */
	case 0x8b:
	case 0x8d: /* lea */
	case 0x90: /* nop */
		return true;
	default:
		return false;
	}
}

/* Whether a single step takes a thread past the instruction, and the program cannot tell. */
static bool can_be_stepped(const struct x86_instruction *instruction)
{
	if (instruction->flow == FLOW_TRAP || instruction->flow == FLOW_SYSCALL)
		return false;
	if (instruction->map != MAP_PRIMARY)
		return true;
	switch (instruction->opcode) {
	case 0x6c ... 0x6f: /* string instructions */
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		return !(instruction->prefixes & (PREFIX_REP | PREFIX_REPNE));
	case 0x8e: /* a load of a segment register, which can hide the step */
	case 0x9c: /* pushf, popf and iret, which see the trap flag */
	case 0x9d:
	case 0xcf:
		return false;
	case 0xc7: /* xbegin */
		return !instruction->is_relative;
	default:
		return true;
	}
}

/* Why the instruction at the window's end cannot be added, or NULL. */
static const char *check_next(const struct window *window, const struct patch_request *request,
			      struct x86_instruction *instruction)
{
	const struct region *region = window->region;
	address_t at = window->claim.end;
	bool is_inside = at != window->claim.start;

	if (is_inside && !region->is_sound)
		return "the code around it cannot be decoded";
	if (is_inside && region_marks(region, at) & MARK_ENTRY)
		return "other code enters right after it";
	if (is_inside && request->is_entered(request->context, at + request->bias))
		return "a thread may resume right after it";
	if (!x86_measure(code_from(region->code, at), instruction))
		return "an instruction cannot be decoded";
	if (!x86_can_move(instruction) || !can_be_stepped(instruction) ||
	    (is_inside && x86_is_endbr(instruction)))
		return "an instruction cannot be moved";
	if (instruction->flow == FLOW_CALL && request->keep_calls)
		return "a call cannot be moved under a shadow stack";
	for (at++; at < x86_end(instruction); at++)
		if (region_marks(region, at) & (MARK_ENTRY | MARK_BRANCHED))
			return "other code enters the middle of an instruction";
	return NULL;
}

const char *window_grow(struct window *window, const struct patch_request *request)
{
	struct x86_instruction instruction;

	if (window->flow == FLOW_CALL)
		return "a call returns right after it";
	if (window->flow == FLOW_JUMP || window->flow == FLOW_RETURN) {
		if (!(region_marks(window->region, window->claim.end) & MARK_DEAD))
			return "other code starts right after it";
		window->layout.room.end = ++window->claim.end;
		return NULL;
	}

	const char *obstacle = check_next(window, request, &instruction);

	if (obstacle)
		return obstacle;
	if (x86_is_endbr(&instruction))
		window->layout.room.start = x86_end(&instruction);
	window->is_call_setup &= instruction.flow == FLOW_CALL || x86_is_call_setup(&instruction);
	window->flow = instruction.flow;
	window->last = instruction.address;
	window->claim.end = window->layout.room.end = window->layout.moved_end = x86_end(&instruction);
	return NULL;
}

void window_add_syscall(struct window *window)
{
	window->flow = FLOW_SYSCALL;
	window->last = window->claim.end;
	window->claim.end = window->layout.moved_end = window->last + SYSCALL_SIZE;
}

bool window_is_confirmed(const struct window *window)
{
	address_t end = window->flow == FLOW_SYSCALL ? window->last : window->layout.moved_end;
	struct x86_instruction instruction;

	for (address_t at = window->claim.start; at < end; at = x86_end(&instruction))
		if (!x86_decode(code_from(window->region->code, at), &instruction))
			return false;
	return true;
}

const struct reference *window_branches(const struct window *window, size_t *count)
{
	return region_branches(window->region,
			       (struct range){ window->claim.start + 1, window->layout.room.end }, count);
}

bool window_crowds(const struct window *window)
{
	const struct region *region = window->region;
	struct x86_instruction instruction;

	for (size_t distance = 0; distance < JUMP_SIZE; distance++) {
		if (!(region_marks(region, window->claim.start - distance) & MARK_SITE))
			continue;
		if (distance)
			return true;
		break;
	}
	for (address_t at = window->claim.end; at < window->claim.end + JUMP_SIZE; at++)
		if (region_marks(region, at) & MARK_START &&
		    region->code.bytes[at - region->code.address] == 0x0f &&
		    x86_measure(code_from(region->code, at), &instruction) &&
		    instruction.flow == FLOW_SYSCALL)
			return true;
	return false;
}

unsigned window_cost(const struct window *window)
{
	bool mispredicts =
		window->flow == FLOW_CALL && (!window->is_call_setup || window_room(window) < JUMP_SIZE);

	return COST_WINDOW + COST_BYTE * (window->claim.end - window->claim.start) +
	       (window_room(window) < JUMP_SIZE ? COST_RELAY : 0) + (mispredicts ? COST_MISPREDICTION : 0) +
	       (window_crowds(window) ? COST_CROWDING : 0);
}
