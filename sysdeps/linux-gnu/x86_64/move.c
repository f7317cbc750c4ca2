#include "move.h"

#include <string.h>

enum { OFFSET_SIZE = 4, EXTENSION_CALL = 2, EXTENSION_JUMP = 4, EXTENSION_PUSH = 6 };

static address_t here(const struct assembly *assembly)
{
	return assembly->base + assembly->bytes->len;
}

void assembly_append(struct assembly *assembly, const uint8_t *bytes, size_t size)
{
	g_byte_array_append(assembly->bytes, bytes, size);
}

void assembly_retarget(struct assembly *assembly, size_t end, address_t target)
{
	int64_t distance = (int64_t)(target - (assembly->base + end));
	int32_t offset = (int32_t)distance;

	assembly->out_of_reach |= offset != distance;
	memcpy(assembly->bytes->data + end - OFFSET_SIZE, &offset, OFFSET_SIZE);
}

/* Appends the 32-bit offset to target that ends an instruction. */
static void append_offset(struct assembly *assembly, address_t target)
{
	ASSEMBLY_APPEND(assembly, 0, 0, 0, 0);
	assembly_retarget(assembly, assembly->bytes->len, target);
}

void assembly_jump(struct assembly *assembly, address_t target)
{
	ASSEMBLY_APPEND(assembly, OPCODE_JUMP, 0, 0, 0, 0);
	assembly_retarget(assembly, assembly->bytes->len, target);
}

/* Keeps a rip-relative operand on its slot. Its displacement counts from the end, past any immediate. */
static void aim_operand(struct assembly *assembly, const struct x86_instruction *instruction)
{
	if (instruction->base == X86_RIP)
		assembly_retarget(assembly, assembly->bytes->len - instruction->immediate_size,
				  x86_slot(instruction) - instruction->immediate_size);
}

/* Appends a push of, or a jump through, the operand of an indirect call. */
static void use_call_operand(struct assembly *assembly, const struct x86_instruction *call,
			     unsigned extension)
{
	const uint8_t *modrm = call->bytes + call->modrm_offset;

	if (call->prefixes & (PREFIX_FS | PREFIX_GS))
		ASSEMBLY_APPEND(assembly, call->prefixes & PREFIX_FS ? 0x64 : 0x65);
	if (call->prefixes & PREFIX_ADDRESS_SIZE)
		ASSEMBLY_APPEND(assembly, 0x67);
	if (call->rex)
		ASSEMBLY_APPEND(assembly, call->rex);
	ASSEMBLY_APPEND(assembly, 0xff, (*modrm & 0xc7) | extension << 3);
	assembly_append(assembly, modrm + 1, call->size - call->modrm_offset - 1);
	aim_operand(assembly, call);
}

/*
 * A call becomes a push of the original return address, kept after the code, and a jump.
 *
 * An operand that may fault, or that the push would change, is read first. Its value waits just below the
 * return address: the callee's own space, which signal frames skip, and in the same page if the stack is
 * aligned.
 */
static void move_call(struct assembly *assembly, const struct x86_instruction *call)
{
	bool read_first =
		!call->is_relative && call->base != X86_RIP && (call->rm == X86_NONE || call->rm == X86_RSP);
	address_t return_address = x86_end(call);

	if (read_first) {
		use_call_operand(assembly, call, EXTENSION_PUSH);
		ASSEMBLY_APPEND(assembly, 0x8f, 0x44, 0x24, 0xf0); /* pop -16(%rsp) */
	}
	ASSEMBLY_APPEND(assembly, 0xff, 0x35, 0, 0, 0, 0); /* push return_address(%rip) */
	size_t push_end = assembly->bytes->len;

	if (read_first)
		ASSEMBLY_APPEND(assembly, 0xff, 0x64, 0x24, 0xf8); /* jmp *-8(%rsp) */
	else if (call->is_relative)
		assembly_jump(assembly, call->target);
	else
		use_call_operand(assembly, call, EXTENSION_JUMP);
	assembly_retarget(assembly, push_end, here(assembly));
	assembly_append(assembly, (const uint8_t *)&return_address, sizeof(return_address));
}

/*
 * 32-bit code can push an address as a constant. With no red zone to wait in, an indirect call's target stays
 * on top of the return address until a ret takes it.
 */
static void move_32_bit_call(struct assembly *assembly, const struct x86_instruction *call)
{
	uint32_t return_address = x86_end(call);

	if (call->is_relative) {
		ASSEMBLY_APPEND(assembly, 0x68); /* push $return_address */
	} else {
		use_call_operand(assembly, call, EXTENSION_PUSH);
		ASSEMBLY_APPEND(assembly, 0xff, 0x34, 0x24);	   /* push (%esp) */
		ASSEMBLY_APPEND(assembly, 0xc7, 0x44, 0x24, 0x04); /* movl $return_address, 4(%esp) */
	}
	assembly_append(assembly, (const uint8_t *)&return_address, sizeof(return_address));
	if (call->is_relative)
		assembly_jump(assembly, call->target);
	else
		ASSEMBLY_APPEND(assembly, 0xc3);
}

static void move_branch(struct assembly *assembly, const struct x86_instruction *branch)
{
	if (branch->flow == FLOW_JUMP) {
		ASSEMBLY_APPEND(assembly, OPCODE_JUMP);
	} else if (x86_is(branch, MAP_PRIMARY, 0xc7)) {
		ASSEMBLY_APPEND(assembly, 0xc7, 0xf8); /* xbegin */
	} else if (branch->opcode >= 0xe0) {
		/* loop and jrcxz have no long form, so they branch to a jump that is otherwise skipped. */
		assembly_append(assembly, branch->bytes, branch->size - 1);
		ASSEMBLY_APPEND(assembly, SHORT_JUMP_SIZE, OPCODE_SHORT_JUMP, JUMP_SIZE, OPCODE_JUMP);
	} else {
		ASSEMBLY_APPEND(assembly, 0x0f, 0x80 | (branch->opcode & 0x0f));
	}
	append_offset(assembly, branch->target);
}

bool x86_can_move(const struct x86_instruction *instruction)
{
	/* Such an address wraps at 4 GiB. */
	if (instruction->base == X86_RIP && instruction->prefixes & PREFIX_ADDRESS_SIZE)
		return false;
	if (instruction->flow == FLOW_CALL)
		return instruction->is_relative || x86_extension(instruction) == EXTENSION_CALL;
	/* The others report an address after themselves, or none. */
	if (instruction->flow == FLOW_TRAP)
		return x86_is(instruction, MAP_0F, 0x0b) || x86_is(instruction, MAP_PRIMARY, 0xf4);
	return true;
}

bool assembly_move(struct assembly *assembly, const struct x86_instruction *instruction)
{
	if (instruction->flow == FLOW_CALL) {
		(instruction->mode == X86_MODE_32 ? move_32_bit_call : move_call)(assembly, instruction);
		return false;
	}
	if (instruction->is_relative) {
		move_branch(assembly, instruction);
		return instruction->flow == FLOW_BRANCH;
	}
	assembly_append(assembly, instruction->bytes, instruction->size);
	aim_operand(assembly, instruction);
	if (x86_is(instruction, MAP_0F, 0x05)) {
		/* syscall leaves the address after itself in rcx. */
		ASSEMBLY_APPEND(assembly, 0x48, 0x8d, 0x0d); /* lea next(%rip), %rcx */
		append_offset(assembly, x86_end(instruction));
	}
	return instruction->flow != FLOW_JUMP && instruction->flow != FLOW_RETURN;
}
