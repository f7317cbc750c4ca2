/* The x86-64 instruction set descriptor, and the idioms of compilers and linkers that it recognises. */
#include <string.h>

#include "both_modes.h"
#include "byte_vector.h"
#include "move.h"
#include "patcher.h"
#include "x86_64.h"

enum { SLOT_USE_SIZE = 6 };

X86_ISA_FUNCTIONS(X86_MODE_64)

static void add_slot_use(struct code code, size_t offset, struct range slots, GArray *uses)
{
	const uint8_t *bytes = code.bytes + offset;
	struct slot_use use = { .address = code.address + offset, .size = SLOT_USE_SIZE };

	if (bytes[0] == 0xff && bytes[1] == 0x15)
		use.flow = FLOW_CALL;
	else if (bytes[0] == 0xff && bytes[1] == 0x25)
		use.flow = FLOW_JUMP;
	else if (bytes[0] == 0x8b && (bytes[1] & 0xc7) == 0x05)
		use.flow = FLOW_NEXT;
	else
		return;
	use.slot = use.address + SLOT_USE_SIZE + x86_read_signed(bytes + 2, 4);
	if (use.flow == FLOW_NEXT && offset && (bytes[-1] & 0xf8) == 0x48) { /* REX.W */
		use.address--;
		use.size++;
		use.via = 1 + (bytes[1] >> 3 & 7) + (bytes[-1] & 4 ? 8 : 0);
	}
	if (range_contains(slots, use.slot))
		g_array_append_val(uses, use);
}

static void find_slot_uses(struct code code, struct range slots, GArray *uses)
{
	size_t offset = 0;

	for (; offset + sizeof(byte_vector) + SLOT_USE_SIZE <= code.size; offset += sizeof(byte_vector)) {
		byte_vector opcode = byte_vector_load(code.bytes + offset);
		byte_vector modrm = byte_vector_load(code.bytes + offset + 1);
		unsigned found =
			byte_vector_mask(((opcode == 0xff) | (opcode == 0x8b)) & ((modrm & 0xc7) == 0x05));

		for (; found; found &= found - 1)
			add_slot_use(code, offset + __builtin_ctz(found), slots, uses);
	}
	for (; offset + SLOT_USE_SIZE <= code.size; offset++)
		add_slot_use(code, offset, slots, uses);
}

static bool is_sigreturn(struct code code)
{
	struct x86_instruction load, call;

	/* mov $SYS_rt_sigreturn, to rax or eax; syscall */
	return x86_measure(code, &load) && load.immediate == 15 &&
	       (x86_is(&load, MAP_PRIMARY, 0xb8) ||
		(x86_is(&load, MAP_PRIMARY, 0xc7) && load.rm == X86_RAX)) &&
	       x86_measure(code_from(code, x86_end(&load)), &call) && x86_is(&call, MAP_0F, 0x05);
}

/* wrgsbase is f3, perhaps REX, 0f ae, and a ModRM of d8 to df. */
static bool has_wrgsbase_in(struct code code, size_t start, size_t end)
{
	for (const uint8_t *at = code.bytes + MAX(start, 1); at < code.bytes + end; at++) {
		if (at[0] == 0x0f && at[1] == 0xae && (at[2] & 0xf8) == 0xd8 &&
		    (at[-1] == 0xf3 || (at - code.bytes > 1 && (at[-1] & 0xf0) == 0x40 && at[-2] == 0xf3)))
			return true;
	}
	return false;
}

static bool writes_buffer_register(struct code code)
{
	size_t at = 0, end = code.size - MIN(code.size, 2);

	for (; at + sizeof(byte_vector) <= end; at += sizeof(byte_vector)) {
		if (byte_vector_mask((byte_vector_load(code.bytes + at) == 0x0f) &
				     (byte_vector_load(code.bytes + at + 1) == 0xae)) &&
		    has_wrgsbase_in(code, at, at + sizeof(byte_vector)))
			return true;
	}
	return has_wrgsbase_in(code, at, end);
}

static const struct patcher patcher = {
	.survey_new = survey_new,
	.survey_prepare = survey_prepare,
	.survey_free = survey_free,
	.stands_alone = x86_stands_alone,
	.plan = x86_plan_patch,
	.assemble = x86_assemble_patch,
};

const struct isa x86_64_isa = {
	.trap = { OPCODE_INT3 },
	.trap_size = 1,
	.trap_advance = 1,
	.syscall = { 0x0f, 0x05 },
	.syscall_size = 2,
	.step_flag = 0x100,
	.reach = 1 << 30, /* half of what an offset spans, which leaves the other half for the module */
	.decode = decode,
	.move = move,
	.landing_size = landing_size,
	.stub_slot = stub_slot,
	.find_slot_uses = find_slot_uses,
	.decode_call_before = decode_call_before,
	.function_exits = function_exits,
	.is_sigreturn = is_sigreturn,
	.errno_offset = errno_offset,
	.writes_buffer_register = writes_buffer_register,
	.patcher = &patcher,
};
