/* 32-bit x86 in ELF files. */
#include "base/machine.h"

#include <elf.h>

/* mov (%esp), REGISTER; ret */
static bool is_pc_thunk(struct code code)
{
	return code.size >= 4 && code.bytes[0] == 0x8b && (code.bytes[1] & 0xc7) == 0x04 &&
	       code.bytes[2] == 0x24 && code.bytes[3] == 0xc3;
}

const struct machine i386_machine = {
	.number = EM_386,
	.jump_slot = R_386_JMP_SLOT,
	.glob_dat = R_386_GLOB_DAT,
	.absolute = R_386_32,
	.relative = R_386_RELATIVE,
	.irelative = R_386_IRELATIVE,
	.stack_pointer = 4,
	.frame_pointer = 5,
	.return_address = 8,
	.call_push = 4,
	.is_pc_thunk = is_pc_thunk,
};
