/* The x86-64 descriptor. */
#include "linux-gnu/arch.h"

#include <elf.h>
#include <linux/audit.h>
#include <string.h>
#include <sys/ucontext.h>

#include "linux-gnu/i386/i386.h"
#include "linux-gnu/tracee.h"
#include "linux-gnu/x86_64/registers.h"
#include "linux-gnu/x86_64/x86_64.h"

enum { REGSET_SHADOW_STACK = 0x204 }; /* NT_X86_SHSTK, since Linux 6.6 */

static void export_registers(const struct registers *registers, struct register_values *values)
{
	static const uint8_t by_dwarf_number[] = {
		WORD(rax), WORD(rdx), WORD(rcx), WORD(rbx), WORD(rsi), WORD(rdi),
		WORD(rbp), WORD(rsp), WORD(r8),	 WORD(r9),  WORD(r10), WORD(r11),
		WORD(r12), WORD(r13), WORD(r14), WORD(r15), WORD(rip),
	};

	memset(values->general, 0, sizeof values->general);
	for (size_t i = 0; i < G_N_ELEMENTS(by_dwarf_number); i++)
		values->general[i] = registers->words[by_dwarf_number[i]];
	values->pc = registers->words[WORD(rip)];
	values->sp = registers->words[WORD(rsp)];
	values->thread_pointer = registers->words[WORD(fs_base)];
}

static address_t return_address(const struct registers *registers, const struct memory_reader *memory)
{
	address_t address = 0;

	memory->read(memory->context, registers->words[WORD(rsp)], &address, sizeof address);
	return address;
}

/* The kernel passes every handler a ucontext_t, whether or not it asked for SA_SIGINFO. */
static struct range signal_stack(const struct registers *registers, const struct memory_reader *memory)
{
	stack_t stack = { 0 };

	memory->read(memory->context, registers->words[WORD(rdx)] + offsetof(ucontext_t, uc_stack), &stack,
		     sizeof stack);
	return (struct range){ (address_t)stack.ss_sp, (address_t)stack.ss_sp + stack.ss_size };
}

static address_t saved_flags(const struct registers *registers)
{
	return registers->words[WORD(rdx)] + offsetof(ucontext_t, uc_mcontext.gregs[REG_EFL]);
}

static bool read_signal_frame(address_t sp, const struct memory_reader *memory, address_t *pc,
			      uint64_t *blocked)
{
	const size_t size = offsetof(ucontext_t, uc_sigmask) + sizeof *blocked;
	ucontext_t frame;

	if (memory->read(memory->context, sp, &frame, size) != size)
		return false;
	*pc = frame.uc_mcontext.gregs[REG_RIP];
	memcpy(blocked, &frame.uc_sigmask, sizeof *blocked);
	return true;
}

static bool has_hardware_shadow_stack(pid_t tid)
{
	uint64_t pointer;

	return tracee_get_regset(tid, REGSET_SHADOW_STACK, &pointer, sizeof pointer) != 0;
}

/* PERF_REG_X86_AX to _IP, and _R8 to _R15. */
enum { SAMPLED_REGISTERS = 0xff01ff };

static const uint8_t sampled_words[] = {
	WORD(rax), WORD(rbx), WORD(rcx), WORD(rdx), WORD(rsi), WORD(rdi), WORD(rbp), WORD(rsp), WORD(rip),
	WORD(r8),  WORD(r9),  WORD(r10), WORD(r11), WORD(r12), WORD(r13), WORD(r14), WORD(r15),
};

static const struct arch x86_64 = {
	.name = "x86-64",
	.machine = EM_X86_64,
	.audit = AUDIT_ARCH_X86_64,
	.trap_code = SI_KERNEL,
	.call_pushes = 8,
	.red_zone = 128,
	.registers = {
		.count = sizeof(struct user_regs_struct) / sizeof(uint64_t),
		.pc = WORD(rip),
		.sp = WORD(rsp),
		.flags = WORD(eflags),
		.result = WORD(rax),
		.thread_pointer = WORD(fs_base),
		.buffer = WORD(gs_base),
		.syscall_number = WORD(rax),
		.syscall_pending = WORD(orig_rax),
		.syscall_end = WORD(rcx),
		.syscall_arguments = { WORD(rdi), WORD(rsi), WORD(rdx), WORD(r10), WORD(r8), WORD(r9) },
		.arguments = { WORD(rdi), WORD(rsi), WORD(rdx), WORD(rcx), WORD(r8), WORD(r9) },
	},
	.sampled_registers = SAMPLED_REGISTERS,
	.sampled_words = sampled_words,
	.abi = &x86_64_abi,
	.isa = &x86_64_isa,
	.syscalls = &x86_64_syscalls,
	.agent = &x86_64_agent,
	.compat = &i386_arch,
	.read_registers = x86_read_registers,
	.write_registers = x86_write_registers,
	.export_registers = export_registers,
	.fetch_wide_registers = x86_fetch_wide_registers,
	.return_address = return_address,
	.signal_stack = signal_stack,
	.saved_flags = saved_flags,
	.read_signal_frame = read_signal_frame,
	.evaluate_getter = x86_evaluate_getter,
	.has_hardware_shadow_stack = has_hardware_shadow_stack,
};

const struct arch *arch_native(void)
{
	return &x86_64;
}
