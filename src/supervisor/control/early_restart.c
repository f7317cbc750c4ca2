#include "supervisor/control/early_restart.h"

#include <errno.h>
#include <string.h>

#include "supervisor/objects/sandbox.h"
#include "supervisor/objects/space.h"
#include "supervisor/selection/wait_rules.h"

static bool is_syscall_at(struct thread *thread, address_t address)
{
	const struct isa *isa = thread_arch(thread)->isa;
	uint8_t bytes[TRAP_MAX];

	return memory_peek(&thread_space(thread)->memory, address, bytes, isa->syscall_size) &&
	       !memcmp(bytes, isa->syscall, isa->syscall_size);
}

static const struct syscall_rule *rule_of(struct thread *thread, uint64_t number)
{
	return syscall_rule(thread->session->syscall_rules, thread_arch(thread), number);
}

/* What a call that waits returns when it is interrupted. Any other is as well started afresh. */
static int64_t usual_code(const struct syscall_rule *rule)
{
	static const char *const until_handler[] = { "ppoll",  "pselect6",	  "rt_sigsuspend", "msgrcv",
						     "msgsnd", "clock_nanosleep", "io_pgetevents", NULL };
	static const char *const restartable[] = { "wait4", "waitid",	       "futex",	       "flock",
						   "fcntl", "mq_timedreceive", "mq_timedsend", NULL };

	if (!rule->name)
		return 0;
	if (g_strv_contains(until_handler, rule->name))
		return -RESTART_NOHAND;
	return wait_rule(rule) || g_strv_contains(restartable, rule->name) ? -RESTART_SYS : 0;
}

/*
 * Runs the thread through a syscall instruction, with a harmless call in place of its own, and gives back its
 * registers. Returns the number that it entered with, or -1.
 */
static uint64_t rehearse(struct saved_context *context, address_t instruction)
{
	struct thread *thread = context->thread;
	const struct arch *arch = thread_arch(thread);
	struct registers saved = *thread_registers(thread);
	uint64_t arguments[SYSCALL_ARGUMENTS], harmless, number = -1;

	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		arguments[i] = saved.words[arch->registers.syscall_arguments[i]];
	if (!instruction ||
	    !sandbox_find_harmless(thread, arguments, instruction + arch->isa->syscall_size, &harmless))
		return -1;
	context->own_registers = &saved;
	thread_set_pc(thread, instruction);
	if (context_run(context, RESUME_SYSCALL) == RUN_IN_SYSCALL) {
		number = thread_get(thread, arch->registers.syscall_pending);
		thread_set(thread, arch->registers.syscall_pending, harmless);
		context_run(context, RESUME_SYSCALL);
	}
	thread_set_all(thread, &saved);
	thread_set(thread, arch->registers.syscall_pending, -1);
	context->own_registers = NULL;
	return number;
}

int64_t restart_find(struct saved_context *context)
{
	struct thread *thread = context->thread;
	const struct arch *arch = thread_arch(thread);
	const struct syscall_call *call = &thread->syscall;

	if (!arch->restarts_early || thread->stop.kind == STOP_SYSCALL)
		return 0;
	if (call->pc)
		return call->pc == thread_pc(thread) + arch->isa->syscall_size ? call->restart_code : 0;

	/* An attach has found it, with no exit stop. */
	if (!is_syscall_at(thread, thread_pc(thread)))
		return 0;
	uint64_t number = rehearse(context, thread_pc(thread));

	return number == syscall_number(arch->syscalls, "restart_syscall")
		       ? -RESTART_BLOCK
		       : usual_code(rule_of(thread, number));
}

static void note_restart(struct thread *thread, address_t pc, int64_t code)
{
	thread->syscall.pc = pc;
	thread->syscall.restart_code = code;
	if (thread->syscall_phase == SYSCALL_NONE)
		thread_set_syscall_phase(thread, SYSCALL_RESTARTING);
}

void restart_renew(struct saved_context *context, int64_t code)
{
	struct thread *thread = context->thread;
	const struct arch *arch = thread_arch(thread);
	const struct register_layout *layout = &arch->registers;
	address_t pc = thread_pc(thread);

	/* The kernel takes the first argument from the last entry. A probe may stand at the thread's own. */
	if (rehearse(context, find_syscall_instruction(thread)) == (uint64_t)-1)
		return;
	note_restart(thread, pc + arch->isa->syscall_size, code);
	thread_set_pc(thread, thread->syscall.pc);
	thread_set(thread, layout->syscall_pending, thread_get(thread, layout->syscall_number));
	thread_set(thread, layout->result, code);
}

/* False if the EINTR may be a signal handler's doing. None can have run since the thread was seized. */
static bool recall_first_argument(struct thread *thread, uint64_t *argument)
{
	const struct arch *arch = thread_arch(thread);
	struct memory_reader memory = thread_memory(thread);

	if (thread->is_new && thread->seized_asleep.pc == thread_pc(thread) &&
	    thread->seized_asleep.sp == thread_get(thread, arch->registers.sp))
		return tracee_get_last_argument(thread->tid, argument);
	return arch->recall_first_argument(thread->tid, thread_registers(thread), &memory, argument);
}

uint64_t restart_adopt(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	uint64_t number = thread_get(thread, arch->registers.syscall_number), first;
	address_t pc = thread_pc(thread);

	if (!is_syscall_at(thread, pc - arch->isa->syscall_size))
		return is_syscall_at(thread, pc) ? number : (uint64_t)-1;
	if (wait_rule(rule_of(thread, number)) &&
	    (int64_t)thread_get(thread, arch->registers.result) == -EINTR &&
	    recall_first_argument(thread, &first)) {
		thread_set(thread, arch->registers.syscall_arguments[0], first);
		thread_set_pc(thread, pc - arch->isa->syscall_size);
		note_restart(thread, pc, -RESTART_NOHAND);
	}
	return number;
}
