#include "supervisor/stops/syscall_stop.h"

#include <errno.h>

#include "supervisor/control/timeouts.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/objects/sandbox.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/promotion/ahead.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/stops/collisions.h"
#include "supervisor/stops/debuggers.h"
#include "supervisor/stops/effects.h"
#include "supervisor/stops/scan.h"
#include "supervisor/stops/uninstall.h"
#include "supervisor/uring/rings.h"

/*
 * An interruption that has crossed with the entry would cut the call short. So a harmless call takes the
 * interruption, and then the thread is sent back to make its own.
 */
static bool put_off(struct thread *thread, const struct syscall_stop *stop)
{
	const struct arch *arch = thread_arch(thread);
	uint64_t harmless;

	if ((!thread->was_halted && !space_is_released(thread_space(thread))) || stop->audit != arch->audit ||
	    !sandbox_find_harmless(thread, stop->arguments, stop->pc, &harmless))
		return false;
	thread_set(thread, arch->registers.syscall_pending, harmless);
	thread_set_syscall_phase(thread,
				 thread_is_suspended(thread) ? SYSCALL_PUT_OFF_SUSPENDED : SYSCALL_PUT_OFF);
	thread->put_off_number = stop->number;
	thread->put_off_argument = stop->arguments[0];
	return true;
}

static void take_up(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);

	thread_set_syscall_phase(thread, thread_is_suspended(thread) ? SYSCALL_SUSPENDED : SYSCALL_SENT_BACK);
	thread_set(thread, arch->registers.syscall_number, thread->put_off_number);
	thread_set(thread, arch->registers.syscall_arguments[0], thread->put_off_argument);
	thread_set_pc(thread, thread_pc(thread) - arch->isa->syscall_size);
}

void syscall_stop_enter(struct thread *thread, const struct syscall_stop *stop)
{
	const struct arch *arch = arch_of_audit(stop->audit) ?: thread_arch(thread);
	const struct syscall_rule *rule = syscall_rule(thread->session->syscall_rules, arch, stop->number);

	if (rule->effect == EFFECT_PTRACE && !rule->injection)
		debuggers_make_way(thread, stop);
	collisions_make_way(thread, stop);
	thread->syscall.restart_code = 0;
	if (put_off(thread, stop))
		return;
	if (thread_is_suspended(thread) && thread->syscall.pc == stop->pc) {
		syscall_carry_on(thread);
		return;
	}
	if (thread_space(thread)->unread_modules &&
	    (timeouts_need_module(rule) || policy_wants_agent(thread_space(thread))))
		mappings_refresh(thread);
	syscall_end_suspended(thread);
	effects_before_entry(thread, rule, stop);
	rings_look(thread);
	syscall_enter(thread, stop);
	timeouts_note_entry(thread, stop->sp);
	if (thread->syscall.tampered & TAMPERED_RESULT)
		return;
	scan_note_syscall(thread);
	rings_enter_syscall(thread);
	effects_at_entry(thread);
}

static void leave(struct thread *thread, int64_t result)
{
	if (!thread_is_in_syscall(thread) || uninstall_for_syscall(thread, result))
		return;
	rings_look(thread);
	effects_before_exit(thread, result);
	if (syscall_leave(thread, result)) {
		rings_leave_syscall(thread);
		effects_at_exit(thread);
	}
	/* Borrowing the thread would lose the mask that an interrupted ppoll or epoll_pwait has set. */
	if (!thread_is_suspended(thread) && !syscall_is_restart(result) && result != -EINTR) {
		policy_note_syscall(thread);
		ahead_promote(thread);
	}
}

void syscall_stop_handle(struct thread *thread)
{
	struct syscall_stop stop;

	if (!tracee_get_syscall(thread->tid, &stop))
		return;
	if (stop.is_entry)
		syscall_stop_enter(thread, &stop);
	else if (thread_is_put_off(thread))
		take_up(thread);
	else
		leave(thread, stop.result);
}

void syscall_stop_abandon(struct thread *thread)
{
	if (thread_is_put_off(thread))
		take_up(thread);
	else if (thread_is_in_syscall(thread))
		timeouts_restore_argument(thread);
	syscall_resume_interrupted(thread);
}
