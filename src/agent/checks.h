/* Judges by its arguments whether the agent may make a syscall whose effects the supervisor follows. */
#pragma once

#include <asm/errno.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>

#include "agent/layout.h"
#include "agent_cpu.h"

/* These are the same on both architectures. The kernel's header for them clashes with the C library's. */
enum { MASK_BLOCK, MASK_UNBLOCK, MASK_SET };
enum {
	SIGNAL_TRAP = 5,
	SIGNAL_BUS = 7,
	SIGNAL_KILL = 9,
	SIGNAL_SEGV = 11,
	SIGNAL_STOP = 19,
	SIGNAL_SYS = 31
};
enum { PRCTL_USER_DISPATCH = 59, ARCH_SET_THREAD_POINTER = 0x1002, FAMILY_NETLINK = 16 };

static inline bool spans_code(const struct tables *tables, address_t start, uint64_t size)
{
	for (unsigned i = 0; i < tables->facts.code_range_count; i++) {
		if (start < tables->code_ranges[i].end && start + size > tables->code_ranges[i].start)
			return true;
	}
	return tables->facts.has_more_code;
}

/* Notes the mask that the call will leave. */
static inline bool check_mask(struct thread_buffer *buffer, struct memory_reader memory)
{
	const uint64_t unblockable = 1 << (SIGNAL_KILL - 1) | 1 << (SIGNAL_STOP - 1);
	const struct register_values *registers = &buffer->registers;
	unsigned how = cpu_syscall_argument(registers, 0);
	address_t given = cpu_syscall_argument(registers, 1);
	uint64_t set;

	buffer->next_blocked = buffer->blocked;
	if (!buffer->passes_masks || !given)
		return buffer->passes_masks;
	if (how > MASK_SET || cpu_syscall_argument(registers, 3) != sizeof set ||
	    memory.read(NULL, given, &set, sizeof set) != sizeof set)
		return false;
	set = how == MASK_BLOCK ? buffer->blocked | set : how == MASK_UNBLOCK ? buffer->blocked & ~set : set;
	buffer->next_blocked = set & ~unblockable;
	return !(set & buffer->guarded_signals);
}

static inline bool is_probe_signal(int signal)
{
	return signal == SIGNAL_TRAP || signal == SIGNAL_BUS || signal == SIGNAL_SEGV || signal == SIGNAL_SYS;
}

static inline bool is_known_action(const struct thread_buffer *buffer, struct memory_reader memory,
				   address_t given)
{
	const struct signal_action *known = &buffer->known_action;
	struct signal_action action;

	return memory.read(NULL, given, &action, sizeof action) == sizeof action &&
	       action.handler == known->handler && action.flags == known->flags && action.mask == known->mask;
}

/* Such a thread leaves the agent by itself, since it has another stack pointer than its maker. */
static inline bool makes_thread(const struct thread_buffer *buffer, uint64_t flags, address_t sp)
{
	return (flags & (CLONE_THREAD | CLONE_VFORK | CLONE_UNTRACED)) == CLONE_THREAD && sp &&
	       sp != buffer->registers.sp;
}

static inline bool check_clone3(const struct thread_buffer *buffer, struct memory_reader memory)
{
	struct clone_args given;

	return memory.read(NULL, cpu_syscall_argument(&buffer->registers, 0), &given, CLONE_ARGS_SIZE_VER0) ==
		       CLONE_ARGS_SIZE_VER0 &&
	       makes_thread(buffer, given.flags, given.stack + given.stack_size);
}

static inline bool checks_allow(const struct tables *tables, struct thread_buffer *buffer,
				struct memory_reader memory)
{
	const struct register_values *registers = &buffer->registers;
	uint64_t first = cpu_syscall_argument(registers, 0), second = cpu_syscall_argument(registers, 1);
	uint64_t third = cpu_syscall_argument(registers, 2), flags = cpu_syscall_argument(registers, 3);

	switch (buffer->syscall_check) {
	case CHECK_MAP:
		return !tables->facts.awaits_map && (!(third & PROT_EXEC) || (flags & MAP_ANONYMOUS)) &&
		       (!first || !spans_code(tables, first, second));
	case CHECK_PROTECT:
		return !tables->facts.awaits_protect && !spans_code(tables, first, second);
	case CHECK_RANGE:
		return !spans_code(tables, first, second);
	case CHECK_REMAP:
		return !spans_code(tables, first, second) &&
		       (!(flags & MREMAP_FIXED) ||
			!spans_code(tables, cpu_syscall_argument(registers, 4), third));
	case CHECK_MASK:
		return check_mask(buffer, memory);
	case CHECK_ACTION:
		if ((unsigned)first == buffer->known_signal && second &&
		    !is_known_action(buffer, memory, second))
			buffer->known_signal = 0;
		return !is_probe_signal((int)first);
	case CHECK_PRCTL:
		return (int)first != PR_SET_SECCOMP && (int)first != PRCTL_USER_DISPATCH;
	case CHECK_ARCH_PRCTL:
		return (int)first == ARCH_SET_THREAD_POINTER;
	case CHECK_SOCKET:
		return (int)first != FAMILY_NETLINK;
	case CHECK_KILL:
		return (int)second != SIGNAL_STOP && (int)second != SIGNAL_KILL;
	case CHECK_EXIT:
		return !tables->facts.awaits_exit;
	case CHECK_EXEC:
		return !tables->facts.awaits_exit && !tables->facts.has_goroutines && buffer->is_alone;
	case CHECK_CLONE:
		return makes_thread(buffer, first, second);
	case CHECK_CLONE3:
		return check_clone3(buffer, memory);
	default:
		return true;
	}
}

/* Whether the call has failed in a way that the agent's own memory may have caused. */
static inline bool checks_find_no_room(const struct thread_buffer *buffer)
{
	int64_t result = (int64_t)cpu_result(&buffer->registers);

	if (buffer->syscall_check == CHECK_BREAK)
		return (uint64_t)result < cpu_syscall_argument(&buffer->registers, 0);
	return (buffer->syscall_check == CHECK_MAP || buffer->syscall_check == CHECK_REMAP) &&
	       (result == -ENOMEM || result == -EAGAIN);
}
