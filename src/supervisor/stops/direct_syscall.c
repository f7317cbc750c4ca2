#include "supervisor/stops/direct_syscall.h"

#include <linux/sched.h>

#include "supervisor/agent/agent.h"
#include "supervisor/control/signal_mask.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/stops/effects.h"
#include "supervisor/stops/syscall_stop.h"

/* Another thread might change the way on, and a filter might mind where the call is made. */
static bool is_undisturbed(const struct thread *thread)
{
	const struct space *space = thread_space(thread);

	return space->threads.length == 1 && space->life == SPACE_TRACED && !space->jump_refusal &&
	       !space->agent->is_leaving && process_may_nap(thread->process) && !thread->signal &&
	       !thread->was_halted && !thread->rejoins_stop && !thread->session->observers &&
	       !thread->process->rings && !signal_mask_may_override(thread);
}

/* A child that is not followed has no copy of the agent's code. */
static bool may_fork(struct thread *thread)
{
	uint64_t flags = effects_read_clone(thread).flags;

	return !(flags & (CLONE_THREAD | CLONE_UNTRACED)) &&
	       ((flags & CLONE_VM) || thread->session->options->follow_children);
}

static bool may_return(struct thread *thread, const struct syscall_rule *rule,
		       const struct syscall_stop *entry)
{
	struct memory_reader memory = thread_memory(thread);

	return !rule->selected && !g_hash_table_size(thread->process->replays) &&
	       rule->arch->read_signal_frame(entry->sp, &memory, &(address_t){ 0 }, &(signal_mask_t){ 0 });
}

/* Returns where the routine starts, or 0. */
static address_t prepare_routine(struct space *space, enum direct_kind kind, address_t way_on)
{
	struct agent *agent = space->agent;
	address_t start = agent->code.start + agent->header.direct_syscalls[kind];

	if (agent->ways_on[kind] != way_on &&
	    !memory_poke(&space->memory, start + DIRECT_SYSCALL_SIZE, &way_on, sizeof way_on))
		return 0;
	agent->ways_on[kind] = way_on;
	return start;
}

/* The kernel does the same to a fork that finds a signal pending. */
static void have_restarted(struct thread *thread)
{
	const struct register_layout *layout = &thread_arch(thread)->registers;

	thread_set(thread, layout->result, -RESTART_NOINTR);
	thread_set(thread, layout->syscall_pending, thread->syscall.number);
	thread_set_after_syscall(thread, thread->syscall.pc);
	syscall_leave(thread, -RESTART_NOINTR);
}

void direct_syscall_begin(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	siginfo_t info;

	if (thread->syscall_phase != SYSCALL_SENT_BACK || thread->cause != CAUSE_DISPATCH ||
	    !is_undisturbed(thread) || !tracee_get_siginfo(thread->tid, &info) || info.si_arch != arch->audit)
		return;

	struct syscall_stop entry = syscall_from_registers(thread, info.si_syscall);
	const struct syscall_rule *rule = syscall_rule(thread->session->syscall_rules, arch, entry.number);
	bool is_fork = effect_is_clone(rule->effect);

	entry.pc += arch->isa->syscall_size;
	if (rule->injection ||
	    !(is_fork ? may_fork(thread)
		      : rule->effect == EFFECT_SIGRETURN && may_return(thread, rule, &entry)))
		return;

	address_t start =
		prepare_routine(thread_space(thread), is_fork ? DIRECT_FORK : DIRECT_SIGRETURN, entry.pc);

	if (!start)
		return;
	thread_set_after_syscall(thread, entry.pc);
	syscall_stop_enter(thread, &entry);
	thread->syscall.routine = start;
}

bool direct_syscall_send(struct thread *thread)
{
	if (!thread->syscall.routine || !thread_is_in_syscall(thread) || thread->stop.kind != STOP_SIGNAL)
		return false;
	if (space_is_released(thread_space(thread))) {
		have_restarted(thread);
		return false;
	}
	thread_set_pc(thread, thread->syscall.routine);
	return true;
}

bool direct_syscall_note_stop(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	address_t start = thread->syscall.routine, end = thread->syscall.pc;
	siginfo_t info;

	if (!start || thread->is_new || thread_pc(thread) - start >= DIRECT_SYSCALL_SIZE)
		return false;

	bool has_begun = thread_pc(thread) != start;
	bool is_own_trap = has_begun && thread->stop.kind == STOP_SIGNAL && thread->stop.signal == SIGTRAP &&
			   tracee_get_siginfo(thread->tid, &info) && info.si_code == arch->trap_code;

	if (has_begun)
		thread_set_after_syscall(thread, end);
	else
		thread_set_pc(thread, end - arch->isa->syscall_size);
	if (!thread_is_in_syscall(thread)) /* the handler has not returned after all */
		signal_shadow_note_mask(thread);
	else if (!has_begun)
		have_restarted(thread);
	else if (thread->stop.kind != STOP_CLONE)
		syscall_leave(thread, (int64_t)thread_get(thread, arch->registers.result));
	if (is_own_trap)
		signal_shadow_repair(thread, SIGTRAP);
	return is_own_trap;
}
