#include "supervisor/control/timeouts.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "supervisor/control/remote_syscall.h"
#include "supervisor/control/sleepers.h"
#include "supervisor/control/wakeups.h"
#include "supervisor/selection/wait_rules.h"

#define FOREVER UINT64_MAX

enum { NS_PER_US = 1000, NS_PER_MS = 1000000, NS_PER_S = 1000000000 };

/* io_uring_enter's flags, and the place of that argument. The last two came with Linux 6.12 and 6.13. */
enum { URING_FLAGS = 3, URING_EXT_ARG = 1 << 3, URING_ABS_TIMER = 1 << 5, URING_EXT_ARG_REG = 1 << 6 };

static uint64_t duration_ns(uint64_t seconds, uint64_t nanoseconds)
{
	return seconds > UINT32_MAX ? FOREVER : seconds * NS_PER_S + nanoseconds;
}

static uint64_t read_timespec(struct thread *thread, address_t address, size_t field_size)
{
	uint64_t seconds = 0;
	uint32_t nanoseconds;

	if (!address || !thread_read(thread, address, &seconds, field_size) ||
	    !thread_read(thread, address + field_size, &nanoseconds, sizeof nanoseconds))
		return FOREVER;
	return duration_ns(seconds, nanoseconds);
}

/* A timeout that is absolute needs no help. */
static uint64_t read_uring_timeout(struct thread *thread, address_t address)
{
	uint64_t flags = thread->syscall.arguments[URING_FLAGS];
	struct {
		uint64_t mask;
		uint32_t mask_size, min_wait_us;
		uint64_t timespec;
	} given;

	if ((flags & (URING_EXT_ARG | URING_ABS_TIMER | URING_EXT_ARG_REG)) != URING_EXT_ARG ||
	    !thread_read(thread, address, &given, sizeof given))
		return FOREVER;
	uint64_t min_wait_ns = (uint64_t)given.min_wait_us * NS_PER_US;

	if (!given.timespec)
		return min_wait_ns ?: FOREVER;
	uint64_t timeout_ns = read_timespec(thread, given.timespec, sizeof(uint64_t));

	return MAX(timeout_ns, min_wait_ns);
}

/* Two 64-bit fields hold any option that is asked for, in every ABI. */
struct socket_option {
	uint64_t first, second;
};

/*
 * The thread itself asks, because pidfd_getfd() is forbidden in most containers and would move the socket
 * into our network cgroups. An option that cannot be read is all zeros.
 */
static struct socket_option read_socket_option(struct thread *thread, uint64_t fd, int name)
{
	struct socket_option option = { 0 };
	const uint64_t request[] = { 0, 0, sizeof option };
	struct remote_syscalls remote;

	remote_begin(&remote, thread);
	address_t buffer = context_push_scratch(&remote.context, request, sizeof request);

	if (buffer &&
	    !REMOTE_SYSCALL(&remote, "getsockopt", fd, SOL_SOCKET, name, buffer, buffer + sizeof option))
		thread_read(thread, buffer, &option, sizeof option);
	remote_end(&remote);
	return option;
}

static uint64_t read_socket_timeout(struct thread *thread, uint64_t fd, int name)
{
	struct socket_option timeval = read_socket_option(thread, fd, name);

	return duration_ns(timeval.first, timeval.second * NS_PER_US) ?: FOREVER;
}

/* The second has been in several packages. */
static bool is_go_wrapper(const struct symbol *symbol)
{
	return symbol &&
	       (g_str_has_prefix(symbol->name, "runtime.epollwait") || strstr(symbol->name, ".Syscall6"));
}

/*
 * Nobody puts a register back if we detach or die during the call, and code may count on a syscall to keep
 * it. The wrappers of a shared C library and of Go have no more use for it, and the ABI lets their callers
 * expect nothing of it.
 */
static bool may_change_register(const struct space *space, address_t pc)
{
	const struct mapping *mapping = space_mapping_at(space, pc);

	return mapping &&
	       ((!mapping->is_main && module_lookup(mapping->image->module, "__libc_start_main")) ||
		is_go_wrapper(module_symbol_at(mapping->image->module, pc - mapping->bias)));
}

bool timeouts_need_module(const struct syscall_rule *syscall)
{
	const struct wait_rule *rule = wait_rule(syscall);

	return rule && (rule->form == TIMEOUT_MILLISECONDS || rule->form == TIMEOUT_TIMESPEC ||
			rule->form == TIMEOUT_TIMESPEC64);
}

/* Whether a call that returns to pc gets the rest of its timeout in a register, and so needs no deadline. */
static bool takes_rest(const struct thread *thread, const struct syscall_rule *syscall, address_t pc)
{
	const struct wait_rule *rule = wait_rule(syscall);

	return rule && rule->form == TIMEOUT_MILLISECONDS && may_change_register(thread_space(thread), pc);
}

static uint64_t read_timeout(struct thread *thread, const struct wait_rule *rule)
{
	const struct syscall_call *call = &thread->syscall;
	const uint64_t *argument = &call->arguments[rule->argument];

	switch (rule->form) {
	case TIMEOUT_MILLISECONDS:
		return (int)*argument < 0 || takes_rest(thread, call->rule, call->pc)
			       ? FOREVER
			       : (uint64_t)(int)*argument * NS_PER_MS;
	case TIMEOUT_TIMESPEC:
		return read_timespec(thread, *argument, call->rule->arch->abi->model.word_size);
	case TIMEOUT_TIMESPEC64:
		return read_timespec(thread, *argument, sizeof(uint64_t));
	case TIMEOUT_IO_URING:
		return read_uring_timeout(thread, *argument);
	case TIMEOUT_RECEIVE:
		return read_socket_timeout(thread, *argument, SO_RCVTIMEO_NEW);
	case TIMEOUT_SEND:
	case TIMEOUT_CONNECT:
		return read_socket_timeout(thread, *argument, SO_SNDTIMEO_NEW);
	case TIMEOUT_SPLICE: {
		uint64_t timeout_ns = read_socket_timeout(thread, argument[0], SO_RCVTIMEO_NEW);

		return timeout_ns != FOREVER ? timeout_ns
					     : read_socket_timeout(thread, argument[2], SO_SNDTIMEO_NEW);
	}
	default:
		return FOREVER;
	}
}

void timeouts_find_deadline(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;
	const struct wait_rule *rule = thread_is_suspended(thread) ? wait_rule(call->rule) : NULL;

	/* The kernel asks for RESTART_SYS on a socket that has no timeout, and on any other file. */
	if (!rule || call->deadline_ns || call->interruption == -RESTART_SYS ||
	    thread->stop.kind != STOP_INTERRUPT || space_is_released(thread_space(thread)))
		return;
	uint64_t timeout_ns = read_timeout(thread, rule);
	bool is_local_connect = rule->form == TIMEOUT_CONNECT &&
				read_socket_option(thread, call->arguments[0], SO_DOMAIN).first == AF_UNIX;

	call->deadline_ns = timeout_ns == FOREVER
				    ? FOREVER
				    : call->start_ns + timeout_ns - MIN(call->waited_ns, timeout_ns);
	call->timeout_result = is_local_connect ? -EAGAIN : rule->result;
}

bool timeouts_has_deadline(const struct syscall_call *call)
{
	return call->deadline_ns && call->deadline_ns != FOREVER;
}

static unsigned register_of(const struct syscall_rule *syscall)
{
	return syscall->arch->registers.syscall_arguments[wait_rule(syscall)->argument];
}

/* For a call that takes_rest(), and whose register holds what the program gave. Returns whether that was a
 * timeout. */
static bool shorten_register(struct thread *thread, const struct syscall_rule *rule, int64_t start_ns)
{
	int timeout_ms = (int)thread_get(thread, register_of(rule));
	uint64_t waited_ms = (session_now(thread->session) - start_ns) / NS_PER_MS;

	if (timeout_ms > 0)
		thread_set(thread, register_of(rule), timeout_ms - MIN(waited_ms, (uint64_t)timeout_ms));
	return timeout_ms > 0;
}

static int64_t start_of_wait(const struct syscall_call *call)
{
	return (int64_t)(call->start_ns - call->waited_ns);
}

void timeouts_shorten(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;

	call->shortened = takes_rest(thread, call->rule, call->pc) &&
			  shorten_register(thread, call->rule, start_of_wait(call));
	if (!timeouts_has_deadline(call))
		return;
	call->is_overdue = thread->stopped_ns >= call->deadline_ns;
	thread_wake_at(thread, call->deadline_ns);
}

void timeouts_restore_argument(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;

	if (call->shortened)
		thread_set(thread, register_of(call->rule), call->arguments[wait_rule(call->rule)->argument]);
}

void timeouts_note_attach(struct thread *thread, const struct syscall_rule *rule, address_t pc)
{
	address_t sp = thread_get(thread, thread_arch(thread)->registers.sp);
	uint64_t waited_ns = sleepers_take(thread);

	if (waited_ns)
		thread->old_wait =
			(struct old_wait){ rule, pc, sp, (int64_t)(thread->stopped_ns - waited_ns) };
}

void timeouts_note_entry(struct thread *thread, address_t sp)
{
	struct syscall_call *call = &thread->syscall;
	struct old_wait old = thread->old_wait;

	thread->old_wait.rule = NULL;
	if (old.rule != call->rule || old.pc != call->pc || old.sp != sp)
		return;
	call->waited_ns = call->start_ns - old.start_ns;
	if (takes_rest(thread, call->rule, call->pc))
		timeouts_shorten(thread);
	else
		thread_wake_at(thread, call->start_ns);
}

/*
 * The program's own timespec is not ours to change, so the call gets a copy below the stack. A signal's frame
 * would overwrite that in the microsecond before the kernel reads it, so this is only for a wait that has
 * long had no signal.
 */
static void shorten_timespec(struct thread *thread, const struct old_wait *wait)
{
	enum { QUIET_NS = 100 * NS_PER_MS };
	unsigned index = register_of(wait->rule);
	uint64_t timeout_ns = read_timespec(thread, thread_get(thread, index), sizeof(uint64_t));
	uint64_t waited_ns = session_now(thread->session) - wait->start_ns,
		 rest_ns = timeout_ns - MIN(waited_ns, timeout_ns);
	uint64_t rest[] = { rest_ns / NS_PER_S, rest_ns % NS_PER_S }, old[G_N_ELEMENTS(rest)];
	address_t copy = (wait->sp - thread_arch(thread)->red_zone - sizeof rest) & -sizeof rest;

	if (timeout_ns != FOREVER && waited_ns >= QUIET_NS && thread_read(thread, copy, old, sizeof old) &&
	    memory_poke(&thread_space(thread)->memory, copy, rest, sizeof rest))
		thread_set(thread, index, copy);
}

void timeouts_prepare_detach(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;
	address_t sp = thread_get(thread, thread_arch(thread)->registers.sp);
	struct old_wait wait = thread_is_suspended(thread)
				       ? (struct old_wait){ call->rule, call->pc, sp, start_of_wait(call) }
				       : thread->old_wait;
	const struct wait_rule *rule = wait.rule && wait.sp == sp ? wait_rule(wait.rule) : NULL;

	if (!rule || wait.rule->arch != arch_native() || !may_change_register(thread_space(thread), wait.pc))
		return;
	if (rule->form == TIMEOUT_MILLISECONDS)
		shorten_register(thread, wait.rule, wait.start_ns);
	else if (rule->form == TIMEOUT_TIMESPEC || rule->form == TIMEOUT_TIMESPEC64)
		shorten_timespec(thread, &wait);
}
