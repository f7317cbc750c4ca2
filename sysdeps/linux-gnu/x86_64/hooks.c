/* The x86-64 side of jump probes that runs in the supervisor. */
#include <asm/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "agent/watched.h"
#include "linux-gnu/agent.h"
#include "linux-gnu/x86_64/agent_cpu.h"
#include "linux-gnu/x86_64/buffer_offsets.h"
#include "linux-gnu/x86_64/x86_64.h"

#define CHECK_OFFSET(member, offset)                                                                         \
	_Static_assert(offsetof(struct thread_buffer, member) == (offset), #offset)
CHECK_OFFSET(entry, BUFFER_ENTRY);
CHECK_OFFSET(self, BUFFER_SELF);
CHECK_OFFSET(stack_top, BUFFER_STACK_TOP);
CHECK_OFFSET(next, BUFFER_NEXT);
CHECK_OFFSET(hold, BUFFER_HOLD);
CHECK_OFFSET(onward, BUFFER_ONWARD);
CHECK_OFFSET(site, BUFFER_SITE);
CHECK_OFFSET(flags, BUFFER_FLAGS);
CHECK_OFFSET(in_syscall, BUFFER_IN_SYSCALL);
CHECK_OFFSET(registers.general, BUFFER_GENERAL(0));
CHECK_OFFSET(registers.sp, BUFFER_SP);
CHECK_OFFSET(control, BUFFER_CONTROL);
CHECK_OFFSET(tables, BUFFER_TABLES);
CHECK_OFFSET(ring_size, BUFFER_RING_SIZE);
CHECK_OFFSET(limit, BUFFER_LIMIT);
CHECK_OFFSET(clock.due, BUFFER_CLOCK_DUE);
CHECK_OFFSET(clock.period, BUFFER_CLOCK_PERIOD);
CHECK_OFFSET(clock.resumed_ticks, BUFFER_RESUMED_TICKS);
CHECK_OFFSET(clock.resumed_cpu, BUFFER_RESUMED_CPU);
CHECK_OFFSET(clock.onward, BUFFER_CLOCK_ONWARD);
CHECK_OFFSET(clock.scratch, BUFFER_CLOCK_SCRATCH);
CHECK_OFFSET(head, BUFFER_HEAD);
CHECK_OFFSET(birthplace, BUFFER_BIRTHPLACE);
CHECK_OFFSET(ring, BUFFER_RING);

#define CHECK(known, fact) _Static_assert((known) == (fact), #known)
CHECK(DIRECT_WAY_ON, DIRECT_SYSCALL_SIZE);
CHECK(THREAD_CPU_CLOCK, CLOCK_THREAD_CPUTIME_ID);
CHECK(CONTROL_EXIT_MARKS, offsetof(struct control, exit_marks));
CHECK(TABLES_WATCHED_MASK, offsetof(struct tables, watched_mask));
CHECK(TABLES_SITES, offsetof(struct tables, sites));
CHECK(TABLES_WATCHED, offsetof(struct tables, watched));
CHECK(SITE_EXIT_BYTE, offsetof(struct hook_site, exit_mark.byte));
CHECK(SITE_EXIT_BIT, offsetof(struct hook_site, exit_mark.bit));
CHECK(WATCHED_SHIFT, 64 - WATCHED_BITS);
CHECK(WATCHED_MULTIPLIER, WATCHED_FACTOR);
CHECK(1 << SITE_SIZE_BITS, sizeof(struct hook_site));
CHECK(SITE_KIND, offsetof(struct hook_site, kind));
CHECK(SITE_KIND_RETURN, SITE_RETURN);
CHECK(SITE_SP_OFFSET, offsetof(struct hook_site, sp_offset));
CHECK(SITE_IS_PLAIN, offsetof(struct hook_site, is_plain));
CHECK(SITE_RETURN_ADDRESS, offsetof(struct hook_site, return_address));
CHECK(SITE_RESUME, offsetof(struct hook_site, resume));
CHECK(1 << RECORD_SIZE_BITS, sizeof(struct record));
CHECK(sizeof(uint32_t), offsetof(struct record, size));
CHECK(RECORD_TICKS, offsetof(struct record, ticks));
CHECK(RECORD_POSITION, offsetof(struct record, position));
CHECK(RECORD_WORD, offsetof(struct record, word));

/* Appends an instruction that ends in a 32-bit operand. */
static void emit(GByteArray *stub, const char *opcode, uint32_t operand)
{
	g_byte_array_append(stub, (const uint8_t *)opcode, strlen(opcode));
	g_byte_array_append(stub, (const uint8_t *)&operand, sizeof operand);
}

static address_t emit_hook(GByteArray *stub, address_t base, const struct hook *hook)
{
	enum { SYSCALL_SIZE = 2, LEA_SIZE = 7 };
	const struct __attribute__((packed)) {
		uint8_t save[5];
		uint32_t slot;
		uint8_t load;
		uint32_t site;
		uint8_t jump[4];
		uint32_t entry;
	} code = {
		{ 0x65, 0x48, 0x89, 0x04, 0x25 },
		BUFFER_GENERAL(CPU_RAX), /* mov %rax, %gs:slot */
		0xb8,
		hook->site, /* mov $site, %eax */
		{ 0x65, 0xff, 0x24, 0x25 },
		BUFFER_ENTRY, /* jmp *%gs:entry */
	};

	g_byte_array_append(stub, (const uint8_t *)&code, sizeof code);

	address_t resume = base + stub->len;

	if (hook->syscall) /* lea offset(%rip), %rcx: a syscall leaves its own end there */
		emit(stub, "\x48\x8d\x0d", hook->syscall + SYSCALL_SIZE - (resume + LEA_SIZE));
	return resume;
}

/* A cmp would change the flags. */
static address_t emit_cold_exit(GByteArray *stub, address_t base, const struct hook *hook)
{
	static const char store[] = "\x65\x48\x89\x0c\x25",
			  load[] = "\x65\x48\x8b\x0c\x25"; /* of rcx, at %gs:offset */
	enum { LOAD_SIZE = 9, SHORT_JUMP_SIZE = 2, SCRATCH = BUFFER_GENERAL(CPU_RCX) };

	emit(stub, store, SCRATCH);
	emit(stub, load, offsetof(struct thread_buffer, cold.negated_sp));
	/* lea (%rsp,%rcx), %rcx; jrcxz */
	g_byte_array_append(
		stub, (const uint8_t[]){ 0x48, 0x8d, 0x0c, 0x0c, 0xe3, LOAD_SIZE + SHORT_JUMP_SIZE }, 6);
	emit(stub, load, SCRATCH);
	g_byte_array_append(stub, (const uint8_t[]){ 0xeb, 0 }, SHORT_JUMP_SIZE);

	size_t skipped = stub->len;

	emit(stub, load, SCRATCH);

	address_t resume = emit_hook(stub, base, hook);

	stub->data[skipped - 1] = stub->len - skipped;
	return resume;
}

/* An inc would change the flags. */
static void emit_counter(GByteArray *stub, unsigned counter)
{
	static const char store[] = "\x65\x48\x89\x04\x25",
			  load[] = "\x65\x48\x8b\x04\x25"; /* of rax, at %gs:offset */
	uint32_t count = offsetof(struct thread_buffer, counts[counter]);

	emit(stub, store, BUFFER_GENERAL(CPU_RAX));
	emit(stub, load, count);
	g_byte_array_append(stub, (const uint8_t *)"\x48\x8d\x40\x01", 4); /* lea 1(%rax), %rax */
	emit(stub, store, count);
	emit(stub, load, BUFFER_GENERAL(CPU_RAX));
}

static void emit_return(GByteArray *stub)
{
	g_byte_array_append(stub, (const uint8_t *)"\xc3", 1);
}

static void emit_alignment(GByteArray *stub, size_t alignment)
{
	while (stub->len % alignment)
		g_byte_array_append(stub, (const uint8_t *)"\xcc", 1);
}

/* Appends an instruction that ends in the offset of a place in the stub. */
static void emit_transfer(GByteArray *stub, const char *opcode, size_t target)
{
	emit(stub, opcode, target - (stub->len + strlen(opcode) + sizeof(uint32_t)));
}

/* The jumps to a counter and back may cost more than the counter does, so the trial has them too. */
static size_t emit_counter_trial(GByteArray *stub, unsigned calls, bool counts)
{
	emit_alignment(stub, CACHE_LINE);
	size_t function = stub->len;

	if (counts)
		emit_transfer(stub, "\xe9", function + CACHE_LINE); /* jmp */
	size_t back = stub->len;

	emit_return(stub);
	emit_alignment(stub, CACHE_LINE);
	emit_counter(stub, 0);
	emit_transfer(stub, "\xe9", back);
	emit_alignment(stub, CACHE_LINE);
	size_t start = stub->len;

	emit(stub, "\xbf", calls); /* mov to %edi */
	size_t loop = stub->len;

	emit_transfer(stub, "\xe8", function);	       /* call */
	emit_transfer(stub, "\xff\xcf\x0f\x85", loop); /* dec %edi; jnz */
	emit_return(stub);
	return start;
}

static bool set_own_buffer(struct control *control, struct thread_buffer *buffer)
{
	return syscall(SYS_arch_prctl, ARCH_SET_GS, buffer) == 0;
}

static bool uses_buffer_register(uint64_t code)
{
	return (int)code == ARCH_SET_GS || (int)code == ARCH_GET_GS;
}

const struct agent_arch x86_64_agent = {
	.ticks = cpu_ticks,
	.emit_hook = emit_hook,
	.emit_cold_exit = emit_cold_exit,
	.emit_counter = emit_counter,
	.emit_counter_trial = emit_counter_trial,
	.emit_return = emit_return,
	.set_own_buffer = set_own_buffer,
	.uses_buffer_register = uses_buffer_register,
};
