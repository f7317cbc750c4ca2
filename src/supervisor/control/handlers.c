#include "supervisor/control/handlers.h"

#include "supervisor/agent/agent.h"
#include "supervisor/control/signal_mask.h"
#include "supervisor/control/signal_shadow.h"

enum { QUERIES_MAX = 8 }; /* a program may change the action for each signal */

/* Whether only the thread itself can change the action, and nothing needs the place of the signal's frame. */
static bool is_simple(const struct thread *thread)
{
	return thread_space(thread)->threads.length == 1 && !thread->replay &&
	       !g_hash_table_size(thread->process->replays) && !signal_mask_may_override(thread);
}

static bool is_known(const struct thread *thread, int signal)
{
	return thread->known_handler.has_action && thread->known_handler.signal == signal &&
	       is_simple(thread);
}

void handlers_read_status(struct thread *thread, const siginfo_t *info, struct proc_status *status)
{
	*status = (struct proc_status){ .caught = signal_bit(info->si_signo) };
	if (!is_known(thread, info->si_signo) || info->si_code <= 0 ||
	    (status->caught & instruction_signals()) || signal_mask_may_be_temporary(thread) ||
	    !tracee_get_blocked(thread->tid, &status->blocked))
		proc_status(thread->tid, status);
}

void handlers_prepare(struct thread *thread, int signal, const struct proc_status *status)
{
	const struct arch *arch = thread_arch(thread);
	struct known_handler *known = &thread->known_handler;

	if (is_known(thread, signal)) {
		thread->blocked = status->blocked | known->action.mask |
				  (known->action.flags & SA_NODEFER ? 0 : signal_bit(signal));
		return;
	}
	*known = (struct known_handler){ signal, known->signal == signal, .queries = known->queries };
	thread->handler_step = thread_get(thread, arch->registers.flags) & arch->isa->step_flag
				       ? HANDLER_STEP_SHARED
				       : HANDLER_STEP_OURS;
}

static void learn_action(struct thread *thread)
{
	struct known_handler *known = &thread->known_handler;

	if (!known->is_repeated || known->queries == QUERIES_MAX || thread->shadow_stack.signal_range.end ||
	    !is_simple(thread))
		return;
	known->queries++;
	known->has_action = signal_shadow_query(thread, known->signal, &known->action) &&
			    !(known->action.flags & SA_RESETHAND);
	if (thread->ring) {
		thread->ring->buffer->known_signal = known->signal;
		thread->ring->buffer->known_action = known->action;
	}
}

void handlers_enter(struct thread *thread, enum handler_step step)
{
	const struct arch *arch = thread_arch(thread);
	struct memory_reader memory = thread_memory(thread);
	void *frame = GSIZE_TO_POINTER(thread_get(thread, arch->registers.sp) + arch->call_pushes);

	/* If the signal came at a popf, the kernel has taken our step's flag for the program's, and saved it.
	 */
	if (arch->saved_flags && step == HANDLER_STEP_OURS)
		thread_clear_step_flag(thread, arch->saved_flags(thread_registers(thread)));
	signal_shadow_note_mask(thread);
	thread->shadow_stack.signal_range = arch->signal_stack(thread_registers(thread), &memory);
	if (!thread->shadow_stack.signal_range.end)
		thread->shadow_stack.signal_range = thread->alternate_stack;

	/* A handler that leaves by longjmp never takes its replay back, so the frame's next use clears it. */
	if (thread->replay)
		g_hash_table_insert(thread->process->replays, frame, GSIZE_TO_POINTER(thread->replay));
	else
		g_hash_table_remove(thread->process->replays, frame);
	thread->replay = 0;
	learn_action(thread);
}

void handlers_hear_agent(struct thread *thread)
{
	if (thread->ring && thread->ring->buffer->known_signal != (uint64_t)thread->known_handler.signal)
		handlers_forget(thread);
}
