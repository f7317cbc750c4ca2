/* AArch64 in ELF files. */
#include "base/machine.h"

#include <elf.h>

const struct machine aarch64_machine = {
	.number = EM_AARCH64,
	.jump_slot = R_AARCH64_JUMP_SLOT,
	.glob_dat = R_AARCH64_GLOB_DAT,
	.absolute = R_AARCH64_ABS64,
	.relative = R_AARCH64_RELATIVE,
	.irelative = R_AARCH64_IRELATIVE,
	.stack_pointer = 31,
	.frame_pointer = 29,
	.return_address = 30,
	.goroutine = 28,
	.marks_data = true,
	.sigreturn = 0xd4000001d2801168, /* mov x8, #139; svc #0 */
	.signal_registers = 312,
	.has_early_rules = true,
};
