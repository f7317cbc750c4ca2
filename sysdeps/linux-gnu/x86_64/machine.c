/* x86-64 in ELF files. */
#include "base/machine.h"

#include <elf.h>
#include <string.h>

/* A 64-bit lea, relative to the next instruction. */
static address_t address_taken(struct code code)
{
	enum { OFFSET_AT = 3, SIZE = 7 };
	int32_t offset;

	if (code.size < SIZE || (code.bytes[0] & 0xfb) != 0x48 || code.bytes[1] != 0x8d ||
	    (code.bytes[2] & 0xc7) != 0x05)
		return 0;
	memcpy(&offset, code.bytes + OFFSET_AT, sizeof offset);
	return code.address + SIZE + offset;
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
	.address_taken = address_taken,
	.goroutine_loads = {
		{ "\x64\x48\x8b", 0, 5 }, /* mov %fs:OFFSET, REGISTER */
		{ "\x48\xc7\xc1", 0, 3 }, /* mov $OFFSET, %rcx */
	},
};
