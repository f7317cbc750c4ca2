#include "supervisor/control/saved_context.h"

#include <elf.h>
#include <string.h>
#include <unistd.h>

#include "supervisor/control/failsafe.h"
#include "supervisor/control/owed_signals.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/objects/space.h"

/* A busy machine is no reason to give up, so each overrun doubles this. */
enum { PATIENCE_NS = 100000000 };
enum { VDSO_PAGES_MAX = 4 };

bool context_can_be_saved(const struct thread *thread)
{
	enum stop_kind kind = thread->stop.kind;

	return thread->state == THREAD_STOPPED && kind != STOP_CLONE && kind != STOP_EXEC &&
	       !(kind == STOP_SYSCALL && thread_is_in_syscall(thread));
}

void context_save(struct saved_context *context, struct thread *thread)
{
	*context = (struct saved_context){ .thread = thread, .outer = thread->context, .stop = thread->stop };
	if (thread->stop.kind == STOP_SIGNAL)
		tracee_get_siginfo(thread->tid, &context->info);
	thread->rejoins_stop |= thread->stop.kind == STOP_GROUP;

	/* The kernel would reset the handler of a blocked signal that an instruction raises. */
	tracee_get_blocked(thread->tid, &context->blocked);
	thread->context = context;
	if (!context->outer)
		failsafe_note_borrowing(thread, &context->blocked);
	thread->has_left_trap = true;
	tracee_set_blocked(thread->tid, ~instruction_signals());
}

static void restore_saved(const struct saved_context *context)
{
	if (context->fragile)
		tracee_set_regset(context->thread->tid, context->fragile_set,
				  g_bytes_get_data(context->fragile, NULL),
				  g_bytes_get_size(context->fragile));
	if (context->scratch)
		memory_poke(&thread_space(context->thread)->memory, context->scratch, context->under_scratch,
			    SCRATCH_MAX);
}

void contexts_abandon(struct thread *thread, siginfo_t *info, signal_mask_t *blocked)
{
	for (const struct saved_context *context = thread->context; context; context = context->outer) {
		if (context->own_registers)
			thread_set_all(thread, context->own_registers);
		restore_saved(context);
		*info = context->info;
		*blocked = context->blocked;
	}
}

static void give_back(struct saved_context *context)
{
	struct thread *thread = context->thread;

	restore_saved(context);
	tracee_set_blocked(thread->tid, context->blocked);
	thread->context = context->outer;
	if (!context->outer) {
		failsafe_note_borrowing(thread, NULL);
		owed_signals_send(thread);
	}
}

void context_restore_at_new_stop(struct saved_context *context, enum pending_resume pending)
{
	give_back(context);
	g_clear_pointer(&context->fragile, g_bytes_unref);
	thread_set_pending(context->thread, pending);
	wait_queue_requeue(context->thread);
}

/* A patience_ns of 0 is for what cannot be broken off. */
static enum run_result run(struct saved_context *context, enum resume how, int signal, uint64_t patience_ns)
{
	struct thread *thread = context->thread;
	siginfo_t info;

	context->has_run = true;
	while (resume_thread(thread, how, signal)) {
		bool is_overdue = patience_ns && wait_queue_hasten(thread, patience_ns, how != RESUME_RUN);

		if (!wait_queue_await(thread))
			break;
		signal = 0;
		if (thread->stop.kind == STOP_SYSCALL) {
			context->is_in_syscall = !context->is_in_syscall;
			return RUN_IN_SYSCALL;
		}
		thread->rejoins_stop |= thread->stop.kind == STOP_GROUP;
		if (is_overdue && thread->stop.kind != STOP_SIGNAL) {
			context->overruns++;
			return RUN_OVERDUE;
		}
		if (thread->stop.kind != STOP_SIGNAL || !tracee_get_siginfo(thread->tid, &info))
			continue;
		if (info.si_signo == SIGSTOP)
			signal = SIGSTOP;
		else if (info.si_code <= 0)
			owed_signals_add(thread, &info);
		else
			return info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE ? RUN_STEPPED
										      : RUN_RAISED;
	}
	thread->context = NULL;
	return RUN_GONE;
}

enum run_result context_run(struct saved_context *context, enum resume how)
{
	return run(context, how, 0, context->is_in_syscall ? 0 : PATIENCE_NS);
}

enum run_result context_run_to_trap(struct saved_context *context)
{
	return run(context, RESUME_RUN, 0, (uint64_t)PATIENCE_NS << context->overruns);
}

void context_restore(struct saved_context *context)
{
	struct thread *thread = context->thread;
	G_GNUC_UNUSED g_autoptr(GBytes) fragile = context->fragile;

	/*
	 * Only from a signal's stop can a signal be delivered, and only after one does the kernel restart a
	 * syscall. A signal that is given at a syscall stop is queued, which leads to such a stop.
	 */
	if (thread->state == THREAD_STOPPED && thread->stop.kind == STOP_SYSCALL && context->has_run)
		run(context, RESUME_RUN, SIGTRAP, 0);
	if (thread->state != THREAD_STOPPED) {
		thread->context = NULL;
		return;
	}
	if (thread->signal && context->overruns && thread->stop.kind != STOP_SIGNAL) {
		context->info.si_signo = thread->signal;
		owed_signals_add(thread, &context->info);
	} else if (context->stop.kind == STOP_SIGNAL) {
		tracee_set_siginfo(thread->tid, &context->info);
	}
	thread->stop = context->stop;
	give_back(context);
}

/* The vDSO has one, and we never change it. */
address_t find_syscall_instruction(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct isa *isa = thread_arch(thread)->isa;
	uint8_t page[MEMORY_PAGE];

	for (size_t i = 0; i < VDSO_PAGES_MAX && !space->syscall_instruction; i++) {
		address_t start = thread_auxv(thread)->values[AT_SYSINFO_EHDR] + i * sizeof page;
		size_t size = text_read(&space->text, start, page, sizeof page);
		const uint8_t *found = memmem(page, size, isa->syscall, isa->syscall_size);

		if (!size)
			break;
		space->syscall_instruction = found ? start + (found - page) : 0;
	}
	return space->syscall_instruction;
}

address_t context_push_scratch(struct saved_context *context, const void *bytes, size_t size)
{
	struct thread *thread = context->thread;
	const struct arch *arch = thread_arch(thread);
	const struct memory *memory = &thread_space(thread)->memory;
	address_t address = (thread_get(thread, arch->registers.sp) - arch->red_zone - SCRATCH_MAX) & ~15ULL;

	if (!context->scratch && memory_peek(memory, address, context->under_scratch, SCRATCH_MAX))
		context->scratch = address;
	return context->scratch && memory_poke(memory, context->scratch, bytes, size) ? context->scratch : 0;
}

void context_save_fragile(struct saved_context *context)
{
	const struct arch *arch = thread_arch(context->thread);

	if (arch->save_fragile_registers)
		context->fragile = arch->save_fragile_registers(context->thread->tid, &context->fragile_set);
}
