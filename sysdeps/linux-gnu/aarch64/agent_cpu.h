/* What the agent's portable C code needs of AArch64. Freestanding. */
#pragma once

#include "base/registers.h"

#define CPU_CALL_PUSHES 0
#define CPU_SYSCALL_SIZE 4
#define CPU_ADDRESS_LIMIT UINT64_MAX /* a pointer may have a tag in its top byte */

enum { CPU_X0 = 0, CPU_X1 = 1, CPU_X8 = 8, CPU_FRAME_POINTER = 29, CPU_LINK = 30 };

/* Returns false if the memory cannot be read, once the supervisor has taken the fault. */
bool agent_copy(void *to, address_t from, size_t size);
void agent_save_vectors(uint8_t to[VECTOR_REGISTERS][WIDE_REGISTER_SIZE]);

/* Without syscall user dispatch, any syscall would stop the thread. */
static inline bool cpu_own_syscall(uint64_t first, uint64_t second, unsigned number,
				   const uint8_t *is_allowed)
{
	return false;
}

/* Without the barrier the counter may be read early, as before the thread has got a lock from another. */
static inline uint64_t cpu_ticks(void)
{
	uint64_t ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
}

/* Makes the CPU see what another has written to the code. The kernel has seen to the caches. */
static inline void cpu_refetch_code(void)
{
	__asm__ volatile("isb" : : : "memory");
}

static inline void cpu_relax(void)
{
	__asm__ volatile("yield");
}

/* Whether fetching the ring ahead pays has been measured only on x86-64. */
static inline void cpu_prepare_ring(const void *record)
{
}

/* xpaclri does nothing on a CPU that has no pointer authentication. */
static inline address_t cpu_strip_signature(address_t return_address)
{
	register address_t address __asm__("x30") = return_address;

	__asm__("hint #7 // xpaclri" : "+r"(address));
	return address;
}

/* A function may have signed it already. */
static inline address_t cpu_return_address(const struct register_values *registers)
{
	return cpu_strip_signature(registers->general[CPU_LINK]);
}

static inline uint64_t cpu_result(const struct register_values *registers)
{
	return registers->general[CPU_X0];
}

static inline uint64_t cpu_syscall_number(const struct register_values *registers)
{
	return registers->general[CPU_X8];
}

static inline void cpu_set_syscall_number(struct register_values *registers, uint64_t number)
{
	registers->general[CPU_X8] = number;
}

static inline uint64_t cpu_syscall_argument(const struct register_values *registers, unsigned index)
{
	return registers->general[index];
}

static inline uint64_t cpu_second_argument(const struct register_values *registers)
{
	return registers->general[CPU_X1];
}

/* The agent never changes these registers, so they still hold the program's values. */
static inline void cpu_save_wide(struct register_values *registers, unsigned groups)
{
	if (groups & REGISTERS_VECTOR)
		agent_save_vectors(registers->vector);
}
