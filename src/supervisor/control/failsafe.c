#include "supervisor/control/failsafe.h"

#include "supervisor/agent/agent.h"
#include "supervisor/objects/probe.h"

void failsafe_note_thread(const struct thread *thread)
{
	if (!thread->undo)
		return;
	thread->undo->buffer = thread->ring ? thread->ring->address : 0;
	thread->undo->has_dispatch = thread->dispatch == DISPATCH_OURS;
	if (thread->context)
		return;
	thread->undo->is_in_clone &= thread_is_in_syscall(thread);
	thread->undo->signal = 0;
	thread->undo->blocked = thread->blocked;
	thread->undo->has_other_mask = thread->has_other_mask;
}

void failsafe_note_borrowing(const struct thread *thread, const signal_mask_t *blocked)
{
	if (blocked)
		thread->undo->blocked = *blocked;
	__atomic_store_n(&thread->undo->is_borrowed, blocked != NULL, __ATOMIC_RELEASE);
}

/* 0 if the trap is not one of ours. */
static address_t way_on_from_trap(struct thread *thread)
{
	const struct space *space = thread_space(thread);
	address_t trap = thread_pc(thread) - thread_arch(thread)->isa->trap_advance;

	if (!thread->ring || !agent_holds(space, trap))
		return probe_find(space, trap) ? trap : 0;
	const struct agent *agent = space->agent;
	const struct known_hook_site *site = agent_site(agent, thread->ring->buffer->site);

	if (trap == agent->code.start + agent->header.held)
		return thread->ring->buffer->onward;
	return site && trap == agent->code.start + agent->header.slow_trap ? site->resume : 0;
}

static address_t way_on(struct thread *thread)
{
	if (thread->stop.kind != STOP_SIGNAL || thread->context || thread->resumed_as == RESUME_STEP)
		return 0;
	if (thread->stop.signal == SIGSYS && thread->dispatch == DISPATCH_OURS &&
	    thread->resumed_as == RESUME_RUN)
		return thread_pc(thread) - thread_arch(thread)->isa->syscall_size;
	return thread->stop.signal == SIGTRAP ? way_on_from_trap(thread) : 0;
}

/* The thread is likely to be resumed there, which then takes no second write. A jump could make it stale. */
static address_t copy_at(const struct space *space, address_t address)
{
	const struct probe *probe = space->agent ? NULL : probe_find(space, address);

	return probe && !probe->is_dormant ? probe->copy : 0;
}

void failsafe_secure_stop(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	address_t pc = way_on(thread);

	thread->secured_pc = 0;
	if (thread->stop.kind == STOP_SIGNAL && !(instruction_signals() & signal_bit(thread->stop.signal)))
		thread->undo->signal = thread->stop.signal;
	if (pc)
		undo_code_of(thread_space(thread)->undo)->hot_pages[undo_hot_index(pc)] = true;
	if (!pc || pc == thread_pc(thread))
		return;
	if (thread->stop.signal == SIGTRAP)
		pc = copy_at(thread_space(thread), pc) ?: pc;
	thread->secured_pc = pc;
	struct registers registers = *thread_registers(thread);

	registers.words[arch->registers.pc] = pc;
	thread->registers_changed |= 1ULL << arch->registers.pc;
	arch->write_registers(thread->tid, &registers, 1ULL << arch->registers.pc);
}
