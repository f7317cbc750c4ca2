#include "supervisor/control/signal_shadow.h"

#include <linux/sched.h>

#include "linux-gnu/proc.h"
#include "supervisor/agent/agent.h"
#include "supervisor/control/remote_syscall.h"
#include "supervisor/objects/sandbox.h"
#include "supervisor/objects/space.h"
#include "supervisor/selection/syscall_rules.h"

static const int shadowed[SHADOWED_SIGNALS] = { SIGTRAP, SIGSEGV, SIGBUS, SIGSYS };

struct signal_action *signal_shadow_action(struct process *process, int signal)
{
	for (size_t i = 0; i < SHADOWED_SIGNALS; i++) {
		if (shadowed[i] == signal)
			return &process->actions[i];
	}
	return NULL;
}

/* The same action for a 32-bit program. */
struct narrow_action {
	uint32_t handler, flags, restorer;
	uint64_t mask;
} __attribute__((packed));

static bool is_narrow(const struct arch *arch)
{
	return arch->abi->model.word_size == sizeof(uint32_t);
}

static bool read_action(struct thread *thread, const struct arch *arch, address_t address,
			struct signal_action *action)
{
	struct narrow_action narrow;

	if (!is_narrow(arch))
		return thread_read(thread, address, action, sizeof *action);
	if (!thread_read(thread, address, &narrow, sizeof narrow))
		return false;
	*action = (struct signal_action){ narrow.handler, narrow.flags, narrow.restorer, narrow.mask };
	return true;
}

bool signal_shadow_read_new_action(struct thread *thread, struct signal_action *action)
{
	const struct syscall_call *call = &thread->syscall;
	struct {
		uint32_t handler, mask, flags, restorer;
	} old;

	if (!signal_shadow_action(thread->process, (int)call->arguments[0]))
		return false;
	if (call->rule->effect == EFFECT_SIGNAL) {
		*action = (struct signal_action){ call->arguments[1], .flags = SA_RESETHAND | SA_NODEFER };
		return true;
	}
	if (call->rule->effect == EFFECT_SIGACTION)
		return call->arguments[1] &&
		       read_action(thread, call->rule->arch, call->arguments[1], action);
	if (!call->arguments[1] || !thread_read(thread, call->arguments[1], &old, sizeof old))
		return false;
	*action = (struct signal_action){ old.handler, old.flags, old.restorer, old.mask };
	return true;
}

/* Sets the action, or with is_query fetches it. */
static bool exchange(struct thread *thread, int signal, struct signal_action *action, bool is_query)
{
	const struct arch *arch = thread_arch(thread);
	struct narrow_action narrow = { action->handler, action->flags, action->restorer, action->mask };
	struct remote_syscalls remote;

	if (!context_can_be_saved(thread))
		return false;
	remote_begin(&remote, thread);
	address_t buffer = is_narrow(arch) ? context_push_scratch(&remote.context, &narrow, sizeof narrow)
					   : context_push_scratch(&remote.context, action, sizeof *action);
	bool done = buffer && REMOTE_SYSCALL(&remote, "rt_sigaction", signal, is_query ? 0 : buffer,
					     is_query ? buffer : 0, sizeof(signal_mask_t)) == 0;

	if (done && is_query)
		done = read_action(thread, arch, buffer, action);
	remote_end(&remote);
	return done;
}

bool signal_shadow_query(struct thread *thread, int signal, struct signal_action *action)
{
	return exchange(thread, signal, action, true);
}

void signal_shadow_learn(struct thread *thread)
{
	struct process *process = thread->process;
	struct proc_status status;

	proc_status(thread->tid, &status);
	process->is_sandboxed = status.seccomp_mode && (!status.seccomp_filters ||
							status.seccomp_filters > process->trusted_filters);
	process->is_unconfined = !process->is_sandboxed && process->thread_count == 1;
	for (size_t i = 0; i < SHADOWED_SIGNALS; i++) {
		struct signal_action *action = &process->actions[i];
		signal_mask_t bit = signal_bit(shadowed[i]);

		*action = (struct signal_action){ .handler = status.ignored & bit ? HANDLER_IGNORE
										  : HANDLER_DEFAULT };
		if ((status.caught & bit) && !signal_shadow_query(thread, shadowed[i], action))
			action->handler = HANDLER_UNKNOWN;
	}
}

void signal_shadow_note_clone(struct process *child, const struct process *parent, uint64_t flags)
{
	if (flags & CLONE_SIGHAND) {
		g_rc_box_release(child->actions);
		child->actions = g_rc_box_acquire(parent->actions);
	}
	for (size_t i = 0; (flags & CLONE_CLEAR_SIGHAND) && i < SHADOWED_SIGNALS; i++) {
		if (child->actions[i].handler != HANDLER_IGNORE)
			child->actions[i] = (struct signal_action){ .handler = HANDLER_DEFAULT };
	}
}

bool signal_shadow_is_current(const struct thread *thread)
{
	return thread->process->is_unconfined && !thread_runs_free(thread) &&
	       thread_space(thread)->life == SPACE_TRACED;
}

signal_mask_t signal_shadow_ignored(const struct thread *thread)
{
	signal_mask_t ignored = 0;

	for (size_t i = 0; i < SHADOWED_SIGNALS && !thread_runs_free(thread); i++) {
		if (thread->process->actions[i].handler == HANDLER_IGNORE)
			ignored |= signal_bit(shadowed[i]);
	}
	return ignored;
}

void signal_shadow_note_exec(struct thread *thread, signal_mask_t ignored)
{
	thread->inherits_actions = ignored & ~signal_shadow_ignored(thread);
	for (size_t i = 0; i < SHADOWED_SIGNALS; i++) {
		if (ignored & signal_bit(shadowed[i]))
			thread->process->actions[i].handler = HANDLER_IGNORE;
	}
}

void signal_shadow_note_mask(struct thread *thread)
{
	tracee_get_blocked(thread->tid, &thread->blocked);
}

/* A hold may also catch a thread on its way into a syscall, when in_kernel is already set. */
static bool is_held(struct thread *thread)
{
	const struct agent *agent = thread_space(thread)->agent;

	return thread_pc(thread) - agent->code.start - agent->header.held <=
	       thread_arch(thread)->isa->trap_advance;
}

/* The kernel has unblocked a signal that an instruction has raised, so for that one the agent's word counts.
 */
void signal_shadow_hear_agent(struct thread *thread)
{
	const struct thread_buffer *buffer = thread->ring ? thread->ring->buffer : NULL;
	signal_mask_t raised = thread->stop.kind == STOP_SIGNAL
				       ? signal_bit(thread->stop.signal) & instruction_signals()
				       : 0;

	if (!buffer || !buffer->passes_masks || thread->has_other_mask)
		return;
	signal_mask_t noted = buffer->blocked;

	/* Every resume clears in_kernel, even if the agent is about to make its call, so that is no guide
	 * here. */
	if (noted == thread->blocked && buffer->syscall_check != CHECK_MASK)
		return;
	signal_shadow_note_mask(thread);
	if (!buffer->in_kernel || ((noted & raised) && is_held(thread)))
		thread->blocked |= noted & raised;
}

void signal_shadow_brief_agent(struct thread *thread)
{
	struct thread_buffer *buffer = thread->ring ? thread->ring->buffer : NULL;

	if (!buffer)
		return;
	buffer->blocked = thread->blocked;
	buffer->passes_masks = !thread->process->is_sandboxed;
	buffer->guarded_signals = signal_shadow_action(thread->process, SIGSYS)->handler == HANDLER_DEFAULT
					  ? 0
					  : signal_bit(SIGSYS);
}

/* A sigaction whose exit we have yet to see may have been made already, and a repair would undo it. */
static void note_crossings(const struct thread *thread)
{
	for (GList *link = thread_space(thread)->threads.head; link; link = link->next) {
		struct thread *other = link->data;

		other->syscall.crosses_repair |= thread_is_in_syscall(other) && other->syscall.sets_action;
	}
}

static bool restore_action(struct thread *thread, int signal)
{
	struct signal_action *action = signal_shadow_action(thread->process, signal);

	if (action->handler == HANDLER_DEFAULT)
		return false;
	note_crossings(thread);
	if (action->handler != HANDLER_UNKNOWN && exchange(thread, signal, action, false))
		return true;
	if (!thread_is_alive(thread))
		return false;
	session_warn(thread->session,
		     "a probe reset the SIG%s action of process %d, and its seccomp filter forbids "
		     "the repair; "
		     "trace only syscalls to avoid that",
		     sigabbrev_np(signal), thread->process->pid);
	action->handler = HANDLER_DEFAULT;
	return false;
}

bool signal_shadow_is_harmless(struct thread *thread, int signal)
{
	uint64_t handler = signal_shadow_action(thread->process, signal)->handler;
	bool is_blocked =
		(thread->blocked & signal_bit(signal)) && !(signal == SIGTRAP && thread->unblocks_trap);

	return handler == HANDLER_DEFAULT || (handler != HANDLER_IGNORE && !is_blocked);
}

bool signal_shadow_can_repair(struct thread *thread, int signal)
{
	const struct arch *arch = thread_arch(thread);
	address_t instruction = find_syscall_instruction(thread);
	const uint64_t arguments[SYSCALL_ARGUMENTS] = { signal, thread_get(thread, arch->registers.sp), 0,
							sizeof(signal_mask_t) };

	return signal_shadow_action(thread->process, signal)->handler != HANDLER_UNKNOWN && instruction &&
	       sandbox_allows(thread, syscall_number(arch->syscalls, "rt_sigaction"), arguments,
			      instruction + arch->isa->syscall_size);
}

void signal_shadow_repair(struct thread *thread, int signal)
{
	if (thread->blocked & signal_bit(signal))
		tracee_set_blocked(thread->tid, thread->blocked);
	if (!signal_shadow_is_harmless(thread, signal))
		restore_action(thread, signal);
}

void signal_shadow_repair_inherited(struct thread *thread)
{
	struct proc_status status;
	signal_mask_t wanted = 0;

	thread->inherits_actions = false;
	for (size_t i = 0; i < SHADOWED_SIGNALS; i++) {
		if (thread->process->actions[i].handler != HANDLER_DEFAULT)
			wanted |= signal_bit(shadowed[i]);
	}
	if (!wanted || thread_runs_free(thread) || !proc_status(thread->tid, &status))
		return;
	for (size_t i = 0; i < SHADOWED_SIGNALS; i++) {
		if (wanted & ~(status.caught | status.ignored) & signal_bit(shadowed[i]))
			restore_action(thread, shadowed[i]);
	}
}

void signal_shadow_mend_old_action(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;
	const struct signal_action *action = signal_shadow_action(thread->process, (int)call->arguments[0]);
	size_t word_size = call->rule->arch->abi->model.word_size;
	uint64_t handler = HANDLER_DEFAULT;

	if (!action || action->handler == HANDLER_DEFAULT || action->handler == HANDLER_UNKNOWN ||
	    thread_space(thread)->threads.length == 1 || thread_runs_free(thread))
		return;

	/* The handler is the first field in every form, and the only one that the kernel resets. */
	if (call->arguments[2] && thread_read(thread, call->arguments[2], &handler, word_size) &&
	    handler == HANDLER_DEFAULT)
		memory_poke(&thread_space(thread)->memory, call->arguments[2], &action->handler, word_size);
}

void signal_shadow_note_new_action(struct thread *thread)
{
	int signal = (int)thread->syscall.arguments[0];
	struct signal_action *action = signal_shadow_action(thread->process, signal);

	*action = thread->syscall.action;
	if (thread->syscall.crosses_repair)
		exchange(thread, signal, action, false);
}

bool signal_shadow_ignores(struct thread *thread, int signal)
{
	const struct signal_action *action = signal_shadow_action(thread->process, signal);

	return action && action->handler == HANDLER_IGNORE && thread_space(thread)->threads.length > 1 &&
	       !thread_runs_free(thread);
}

void signal_shadow_before_delivery(struct thread *thread, int signal, bool *is_caught)
{
	struct signal_action *action = signal_shadow_action(thread->process, signal);

	if (!action)
		return;

	/* If the program had it blocked, the reset is the program's own doing, and fatal. */
	if (!*is_caught && action->handler > HANDLER_UNKNOWN && !(thread->blocked & signal_bit(signal)))
		*is_caught = restore_action(thread, signal);
	if (*is_caught && (action->flags & SA_RESETHAND))
		action->handler = HANDLER_DEFAULT;
}
