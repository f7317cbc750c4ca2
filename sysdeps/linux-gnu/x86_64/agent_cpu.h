/* What the agent's portable C code needs of x86-64. Freestanding. */
#pragma once

#include "base/registers.h"
#include "linux-gnu/x86_64/buffer_offsets.h"

#define CPU_CALL_PUSHES 8
#define CPU_SYSCALL_SIZE 2
#define CPU_ADDRESS_LIMIT (1ULL << 56)

enum { CPU_RAX = 0, CPU_RCX = 2, CPU_RSI = 4, CPU_FRAME_POINTER = 6, CPU_LINK = 16 }; /* DWARF numbers */

/* Returns false if the memory cannot be read, once the supervisor has taken the fault. */
bool agent_copy(void *to, address_t from, size_t size);

/*
 * Makes a syscall for the agent's own ends, if the byte says that it may. A stop before the syscall has the
 * byte read again. Returns whether the result is 0.
 */
bool cpu_own_syscall(uint64_t first, uint64_t second, unsigned number, const uint8_t *is_allowed);

/* Makes the CPU see what another has written to the code. */
void cpu_refetch_code(void);

static inline void cpu_relax(void)
{
	__builtin_ia32_pause();
}

static inline uint64_t cpu_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static inline void cpu_prepare_ring(const void *record)
{
	__asm__("prefetchw %c1(%0)" : : "r"(record), "i"(RING_AHEAD));
}

static inline address_t cpu_strip_signature(address_t return_address)
{
	return return_address;
}

static inline address_t cpu_return_address(const struct register_values *registers)
{
	return *(const address_t *)
			registers->sp; /* NOLINT(performance-no-int-to-ptr): we are in the program */
}

static inline uint64_t cpu_result(const struct register_values *registers)
{
	return registers->general[CPU_RAX];
}

static inline uint64_t cpu_syscall_number(const struct register_values *registers)
{
	return registers->general[CPU_RAX];
}

static inline void cpu_set_syscall_number(struct register_values *registers, uint64_t number)
{
	registers->general[CPU_RAX] = number;
}

static inline uint64_t cpu_syscall_argument(const struct register_values *registers, unsigned index)
{
	static const uint8_t numbers[] = { 5, 4, 1, 10, 8, 9 }; /* rdi, rsi, rdx, r10, r8 and r9 */

	return registers->general[numbers[index]];
}

static inline uint64_t cpu_second_argument(const struct register_values *registers)
{
	return registers->general[CPU_RSI];
}

/* The agent never changes these registers, so they still hold the program's values. */
static inline void cpu_save_wide(struct register_values *registers, unsigned groups)
{
	enum { STATE_SIZE = 512, X87_STACK = 32 }; /* of fxsave's area */

	if (groups & REGISTERS_VECTOR) {
		__asm__ volatile(".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
				 "movups %%xmm\\n, 16*\\n(%0)\n"
				 ".endr"
				 :
				 : "r"(registers->vector)
				 : "memory");
	}
	if (groups & REGISTERS_EXTENDED) {
		_Alignas(16) uint8_t state[STATE_SIZE];

		__asm__ volatile("fxsave64 %0" : "=m"(state));
		__builtin_memcpy(registers->extended, state + X87_STACK, sizeof registers->extended);
	}
}
