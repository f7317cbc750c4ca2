/* The AArch64 side of jump probes that runs in the supervisor. */
#include "agent/directory.h"
#include "linux-gnu/aarch64/aarch64.h"
#include "linux-gnu/aarch64/agent_cpu.h"
#include "linux-gnu/aarch64/buffer_offsets.h"
#include "linux-gnu/aarch64/decode.h"
#include "linux-gnu/agent.h"

/*
 * A store needs its address in a register, no register is free, and reading the thread pointer would destroy
 * one. So the first few can be saved only through the stack pointer, below which the ABI lets nothing live.
 */
struct __attribute__((packed)) hook_code {
	uint32_t park[2], leave[3];
	uint32_t stray[2]; /* for a thread that has not found its buffer */
	address_t entry, control;
	uint32_t site;
	uint32_t back;
};

#define FROM_STRAY(member) (offsetof(struct hook_code, member) - offsetof(struct hook_code, stray))

#define CHECK(known, fact) _Static_assert((known) == (fact), #known)
CHECK(BUFFER_STACK_TOP, offsetof(struct thread_buffer, stack_top));
CHECK(BUFFER_HOLD, offsetof(struct thread_buffer, hold));
CHECK(BUFFER_ONWARD, offsetof(struct thread_buffer, onward));
CHECK(BUFFER_SITE, offsetof(struct thread_buffer, site));
CHECK(BUFFER_FLAGS, offsetof(struct thread_buffer, flags));
CHECK(BUFFER_KEY, offsetof(struct thread_buffer, key));
CHECK(BUFFER_KEY_STACK, offsetof(struct thread_buffer, key_stack));
CHECK(BUFFER_GENERAL(0), offsetof(struct thread_buffer, registers.general));
CHECK(BUFFER_SP, offsetof(struct thread_buffer, registers.sp));
CHECK(BUFFER_THREAD_POINTER, offsetof(struct thread_buffer, registers.thread_pointer));
CHECK(CONTROL_IS_ORPHANED, offsetof(struct control, is_orphaned));
CHECK(CONTROL_DIRECTORY, offsetof(struct control, directory));
CHECK(DIRECTORY_SHIFT, 64 - DIRECTORY_BITS);
CHECK(1 << DIRECTORY_ROW_SIZE_BITS, DIRECTORY_WAYS * sizeof(address_t));
CHECK(SCATTER_FACTOR, GOLDEN_RATIO);
CHECK(HOOK_CONTROL, FROM_STRAY(control));
CHECK(HOOK_SITE, FROM_STRAY(site));
CHECK(HOOK_BACK, FROM_STRAY(back));
CHECK(VECTOR_REGISTERS, 16);

#define STP 0xa9000000U
#define LDP 0xa9400000U

/* stp or ldp of a register and the next, at an offset from the stack pointer. */
static uint32_t pair(uint32_t operation, unsigned first, int offset)
{
	return operation | a64_bits(offset / 8, 0, 7) << 15 | (first + 1) << 10 | A64_SP << 5 | first;
}

static address_t emit_hook(GByteArray *stub, address_t base, const struct hook *hook)
{
	struct hook_code code = {
		.park = { pair(STP, 14, PARKED_X14), pair(STP, 16, PARKED_X16) },
		.leave = {
			0x10000070, /* adr x16, stray */
			0x58000091, /* ldr x17, entry */
			0xd61f0220, /* br x17 */
		},
		.stray = { pair(LDP, 16, PARKED_X16), A64_BRK },
		.entry = hook->entry,
		.control = hook->control,
		.site = hook->site,
		.back = pair(LDP, 16, PARKED_X16),
	};

	g_byte_array_append(stub, (const uint8_t *)&code, sizeof code);
	return base + stub->len;
}

static void emit_return(GByteArray *stub)
{
	g_byte_array_append(stub, (const uint8_t *)&(uint32_t){ A64_RET }, A64_SIZE);
}

static bool set_own_buffer(struct control *control, struct thread_buffer *buffer)
{
	if (!buffer)
		return true;
	buffer->key = (address_t)__builtin_thread_pointer();
	return directory_add(control, buffer->key, (address_t)buffer);
}

#define AT(member) (1ULL << offsetof(struct hook_code, member))

const struct agent_arch aarch64_agent = {
	.hook_exits = AT(park[0]) | AT(park[1]) | AT(stray[1]),
	.ticks = cpu_ticks,
	.emit_hook = emit_hook,
	.emit_return = emit_return,
	.set_own_buffer = set_own_buffer,
};
