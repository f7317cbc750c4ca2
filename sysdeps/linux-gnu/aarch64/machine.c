/* AArch64 in ELF files. */
#include "base/machine.h"

#include <elf.h>

#include "linux-gnu/aarch64/decode.h"

#define SIGRETURN_CODE 0xd4000001d2801168 /* mov x8, #139; svc #0 */

enum { SIGNAL_REGISTERS_AT = 312 }; /* in the frame that the kernel has pushed */

static bool leave_sigreturn(struct machine_frame *frame, const struct memory_reader *memory)
{
	struct machine_frame saved = { .was_interrupted = true };
	size_t size = sizeof saved.registers + sizeof saved.pc; /* the kernel has them in that order too */
	uint64_t code = 0;

	memory->read(memory->context, frame->pc, &code, sizeof code);
	if (code != SIGRETURN_CODE ||
	    memory->read(memory->context, frame->registers[A64_SP] + SIGNAL_REGISTERS_AT, &saved, size) !=
		    size)
		return false;
	*frame = saved;
	return true;
}

/*
 * For code that starts with an adrp: the address that the next instruction with this opcode makes of its
 * page. A compiler may put other instructions between the two.
 */
static address_t complete_page(struct code code, const struct a64_instruction *adrp, uint32_t opcode,
			       uint64_t scale)
{
	enum { DISTANCE_MAX = 16 * A64_SIZE };
	struct a64_instruction next;

	for (size_t at = A64_SIZE; at <= DISTANCE_MAX && a64_decode_at(code, code.address + at, &next);
	     at += A64_SIZE) {
		if ((next.word & 0xffc00000) == opcode && a64_bits(next.word, 5, 5) == adrp->reg)
			return adrp->operand + a64_bits(next.word, 10, 12) * scale;
	}
	return 0;
}

/* An adr, or an adrp and an add. */
static address_t address_taken(struct code code)
{
	struct a64_instruction first;

	if (!a64_decode_at(code, code.address, &first) || first.form != A64_ADDRESS)
		return 0;
	return a64_bits(first.word, 31, 1) ? complete_page(code, &first, 0x91000000, 1) : first.operand;
}

/* An adrp and an ldr. */
static address_t slot_loaded(struct code code)
{
	struct a64_instruction first;

	if (!a64_decode_at(code, code.address, &first) || first.form != A64_ADDRESS ||
	    !a64_bits(first.word, 31, 1))
		return 0;
	return complete_page(code, &first, 0xf9400000, sizeof(address_t));
}

const struct machine aarch64_machine = {
	.number = EM_AARCH64,
	.jump_slot = R_AARCH64_JUMP_SLOT,
	.glob_dat = R_AARCH64_GLOB_DAT,
	.absolute = R_AARCH64_ABS64,
	.relative = R_AARCH64_RELATIVE,
	.irelative = R_AARCH64_IRELATIVE,
	.stack_pointer = A64_SP,
	.frame_pointer = A64_FP,
	.return_address = A64_LR,
	.goroutine = 28,
	.marks_data = true,
	.has_early_rules = true,
	.address_taken = address_taken,
	.slot_loaded = slot_loaded,
	.leave_stub = leave_sigreturn,
};
