/* x86-64 in ELF files. */
#include "base/machine.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

static bool goroutine_offset(struct code code, int64_t *offset)
{
	static const struct {
		uint8_t opcode[3], operand_at;
	} loads[] = {
		{ { 0x64, 0x48, 0x8b }, 5 }, /* mov %fs:OFFSET, %reg */
		{ { 0x48, 0xc7, 0xc1 }, 3 }, /* mov $OFFSET, %rcx */
	};
	int32_t operand;

	for (size_t i = 0; i < G_N_ELEMENTS(loads); i++) {
		if (code.size >= loads[i].operand_at + sizeof operand &&
		    !memcmp(code.bytes, loads[i].opcode, sizeof loads[i].opcode)) {
			memcpy(&operand, code.bytes + loads[i].operand_at, sizeof operand);
			*offset = operand;
			return true;
		}
	}
	return false;
}

const struct machine x86_64_machine = {
	.number = EM_X86_64,
	.jump_slot = R_X86_64_JUMP_SLOT,
	.glob_dat = R_X86_64_GLOB_DAT,
	.absolute = R_X86_64_64,
	.relative = R_X86_64_RELATIVE,
	.irelative = R_X86_64_IRELATIVE,
	.stack_pointer = 7,
	.frame_pointer = 6,
	.return_address = 16,
	.call_push = 8,
	.slot_branches = { "\xff\x15", "\xff\x25" },
	.goroutine_offset = goroutine_offset,
};
