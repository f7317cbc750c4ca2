#include "supervisor/control/remote_syscall.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "supervisor/agent/agent.h"
#include "supervisor/control/early_restart.h"
#include "supervisor/objects/sandbox.h"

void remote_begin(struct remote_syscalls *remote, struct thread *thread)
{
	const struct agent *agent = thread_space(thread)->agent;

	*remote = (struct remote_syscalls){
		.agent = agent && space_owns(thread_space(thread), agent->code.start) ? agent : NULL
	};
	context_save(&remote->context, thread);
}

void remote_end(struct remote_syscalls *remote)
{
	if (remote->restart && remote->context.thread->state == THREAD_STOPPED)
		restart_renew(&remote->context, remote->restart);
	context_restore(&remote->context);
}

static void prepare(struct remote_syscalls *remote)
{
	if (remote->is_prepared)
		return;
	remote->is_prepared = true;
	context_save_fragile(&remote->context);
	remote->restart = restart_find(&remote->context);
}

/* A trap would reset an ignored SIGTRAP, and only the way through syscall stops leads to a syscall's restart.
 */
static bool may_trap(struct remote_syscalls *remote)
{
	struct thread *thread = remote->context.thread;
	int64_t result = (int64_t)thread_get(thread, thread_arch(thread)->registers.result);

	return remote->agent && !remote->restart && (result >= 0 || result < -RESTART_BLOCK) &&
	       (thread->syscall_phase == SYSCALL_NONE || remote->context.stop.kind == STOP_INTERRUPT) &&
	       thread->process->actions[SHADOWED_SIGTRAP].handler != HANDLER_IGNORE;
}

/* Returns whether the thread has made the call that its registers are set up for. */
static bool make_call(struct saved_context *context, bool traps)
{
	if (traps)
		return context_run_to_trap(context) == RUN_RAISED && context->thread->stop.signal == SIGTRAP;
	if (context_run(context, RESUME_SYSCALL) != RUN_IN_SYSCALL)
		return false;
	return context_run(context, RESUME_SYSCALL) == RUN_IN_SYSCALL;
}

/* 0 if there is no agent. */
static address_t trapping_syscall(const struct remote_syscalls *remote)
{
	return remote->agent ? remote->agent->code.start + remote->agent->header.remote_syscall : 0;
}

/* routine is the code in the agent that makes the call, if the thread may trap. */
static int64_t call(struct remote_syscalls *remote, address_t routine, const char *name,
		    const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	struct saved_context *context = &remote->context;
	struct thread *thread = context->thread;
	const struct arch *arch = thread_arch(thread);
	const struct register_layout *layout = &arch->registers;
	uint64_t number = syscall_number(arch->syscalls, name);
	int64_t result = -ESRCH;

	if (context->overruns)
		return -EAGAIN;

	uint64_t pending = thread_get(thread, layout->syscall_pending);

	prepare(remote);

	bool traps = may_trap(remote);
	address_t instruction = traps ? routine : find_syscall_instruction(thread);

	if (!instruction || !sandbox_allows(thread, number, arguments, instruction + arch->isa->syscall_size))
		return -EPERM;

	struct registers saved = *thread_registers(thread);

	context->own_registers = &saved;
	thread_set_pc(thread, instruction);
	thread_set(thread, layout->syscall_pending, -1);
	thread_set(thread, layout->syscall_number, number);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		thread_set(thread, layout->syscall_arguments[i], arguments[i]);

	if (make_call(context, traps))
		result = (int64_t)thread_get(thread, layout->result);
	if (thread->state == THREAD_STOPPED) {
		thread_set_all(thread, &saved);
		thread_set(thread, layout->syscall_pending, pending);
	}
	context->own_registers = NULL;
	DEBUG_LOG(thread->session, thread->tid, "remote syscall %s = %" PRId64, name, result);
	return result;
}

int64_t remote_syscall(struct remote_syscalls *remote, const char *name,
		       const uint64_t arguments[SYSCALL_ARGUMENTS])
{
	return call(remote, trapping_syscall(remote), name, arguments);
}

int64_t remote_open_memfd(struct remote_syscalls *remote, address_t name)
{
	struct saved_context *context = &remote->context;

	context->memfd.fd = -1;
	context->memfd.syscall = trapping_syscall(remote);
	context->memfd.fd = REMOTE_SYSCALL(remote, "memfd_create", name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (remote_failed(context->memfd.fd))
		context->memfd.syscall = 0;
	return context->memfd.fd;
}

void remote_close_memfd(struct remote_syscalls *remote)
{
	REMOTE_SYSCALL(remote, "close", remote->context.memfd.fd);
	remote->context.memfd.syscall = 0;
}

int64_t remote_share_memfd(struct remote_syscalls *remote, address_t address, size_t size, int flags)
{
	const uint64_t arguments[SYSCALL_ARGUMENTS] = { address, size, PROT_READ | PROT_WRITE,
							MAP_SHARED | flags, remote->context.memfd.fd };
	int64_t start;

	/* A filter must be asked about each call. */
	if (may_trap(remote) && remote->context.thread->process->is_unconfined) {
		start = call(remote, remote->agent->code.start + remote->agent->header.remote_share, "mmap",
			     arguments);
		remote->context.memfd.syscall = 0;
		return start;
	}
	start = remote_syscall(remote, "mmap", arguments);
	if (!remote_failed(start))
		REMOTE_SYSCALL(remote, "madvise", start, size, MADV_DONTFORK);
	remote_close_memfd(remote);
	return start;
}

void remote_renew_restart(struct thread *thread)
{
	struct remote_syscalls remote;

	if (thread->syscall_phase != SYSCALL_RESTARTING || !context_can_be_saved(thread))
		return;
	remote_begin(&remote, thread);
	prepare(&remote);
	remote_end(&remote);
}
