#include "linux-gnu/arch.h"

#include <elf.h>

#include "linux-gnu/tracee.h"

const struct arch *arch_of_machine(int machine, unsigned word_size)
{
	const struct arch *arch = arch_native();

	while (arch && (arch->machine != machine || arch->abi->model.word_size != word_size))
		arch = arch->compat;
	return arch;
}

const struct arch *arch_of_audit(uint32_t audit)
{
	const struct arch *arch = arch_native();

	while (arch && arch->audit != audit)
		arch = arch->compat;
	return arch;
}

/* The registers alone would not do: x32 has 64-bit ones, and a 64-bit program may be running 32-bit code. */
const struct arch *arch_of_thread(pid_t tid, unsigned word_size)
{
	const struct arch *native = arch_native();
	struct registers registers;
	size_t whole = native->registers.count * sizeof *registers.words;
	size_t size = tracee_get_regset(tid, NT_PRSTATUS, &registers, whole);

	if (!size)
		return NULL;
	if (size < whole && word_size != native->abi->model.word_size)
		return native->compat;
	return word_size == sizeof(uint32_t) ? NULL : native;
}
