/* 32-bit x86 in ELF files. */
#include "base/machine.h"

#include <elf.h>
#include <glib.h>
#include <string.h>

#include "linux-gnu/i386/i386.h"

enum { REACH = 8 };

/* The code on both sides of a frame's pc. It is read once, since every frame of a stack is looked at. */
struct surroundings {
	uint8_t bytes[2 * REACH];
};

static struct surroundings read_around(const struct memory_reader *memory, address_t pc)
{
	struct surroundings around = { 0 };

	memory->read(memory->context, pc - REACH, around.bytes, sizeof around.bytes);
	return around;
}

/* Whether code starts so many bytes before the pc. */
static bool has_code(const struct surroundings *around, size_t before, const char *code, size_t size)
{
	return !memcmp(around->bytes + REACH - before, code, size);
}

/*
 * However __kernel_vsyscall has entered the kernel, the thread seems to stand just after its int 0x80, or at
 * it when the call is to be restarted. From there it pops ebp, edx and ecx, and returns.
 */
static bool leave_vsyscall(struct machine_frame *frame, const struct memory_reader *memory,
			   const struct surroundings *around)
{
	static const char tail[] = "\xcd\x80\x5d\x5a\x59\xc3";
	uint32_t stack[4];

	if ((!has_code(around, 2, tail, strlen(tail)) && !has_code(around, 0, tail, strlen(tail))) ||
	    memory->read(memory->context, frame->registers[I386_ESP], stack, sizeof stack) < sizeof stack)
		return false;
	frame->registers[I386_EBP] = stack[0];
	frame->registers[I386_EDX] = stack[1];
	frame->registers[I386_ECX] = stack[2];
	frame->pc = stack[3];
	frame->registers[I386_ESP] += sizeof stack;
	return true;
}

bool i386_leave_vsyscall(struct machine_frame *frame, const struct memory_reader *memory)
{
	struct surroundings around = read_around(memory, frame->pc);

	return leave_vsyscall(frame, memory, &around);
}

/* Takes the registers from a struct sigcontext. */
static bool resume_context(struct machine_frame *frame, const struct memory_reader *memory, address_t address)
{
	struct {
		uint32_t segments[4], reversed[I386_GENERAL_REGISTERS], trap, error, pc;
	} context;

	if (memory->read(memory->context, address, &context, sizeof context) < sizeof context)
		return false;
	for (unsigned i = 0; i < I386_GENERAL_REGISTERS; i++)
		frame->registers[i] = context.reversed[I386_GENERAL_REGISTERS - 1 - i];
	frame->pc = context.pc;
	frame->was_interrupted = true;
	return true;
}

static bool leave_stub(struct machine_frame *frame, const struct memory_reader *memory)
{
	/* pop %eax, for a handler without SA_SIGINFO; mov $NUMBER, %eax; int $0x80 */
	static const char plain[] = "\x58\xb8\x77\0\0\0\xcd\x80", with_info[] = "\xb8\xad\0\0\0\xcd\x80";
	static const struct {
		const char *code;
		uint8_t size;
		bool is_past; /* the thread is in the syscall */
		uint8_t context_at;
	} returns[] = {
		{ plain, sizeof plain - 1, false, 4 },
		{ plain, sizeof plain - 1, true, 0 },
		{ with_info, sizeof with_info - 1, false, 160 },
		{ with_info, sizeof with_info - 1, true, 160 },
	};
	struct surroundings around = read_around(memory, frame->pc);

	for (size_t i = 0; i < G_N_ELEMENTS(returns); i++) {
		if (has_code(&around, returns[i].is_past ? returns[i].size : 0, returns[i].code,
			     returns[i].size))
			return resume_context(frame, memory,
					      frame->registers[I386_ESP] + returns[i].context_at);
	}
	return leave_vsyscall(frame, memory, &around);
}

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
	.stack_pointer = I386_ESP,
	.frame_pointer = I386_EBP,
	.return_address = 8,
	.call_push = 4,
	.leave_stub = leave_stub,
	.is_pc_thunk = is_pc_thunk,
	.goroutine_loads = {
		{ "\x8b\x99", 7, 9 }, /* mov %gs:0, %ecx; mov OFFSET(%ecx), %ebx */
		{ "\xc7\xc1", 5, 7 }, /* call THUNK; mov $OFFSET, %ecx */
	},
};
