#include "supervisor/timing/thread_clock.h"

#include <errno.h>
#include <time.h>

#include "supervisor/objects/sandbox.h"

static bool is_allowed(struct thread *thread)
{
	const struct agent *agent = thread_space(thread)->agent;

	if (!thread->session->clock.period_ticks || thread->process->has_asked_for_filter)
		return false;
	if (thread->clock_use == CLOCK_UNTRIED && !thread->session->is_rescuing) {
		uint64_t arguments[SYSCALL_ARGUMENTS] = { CLOCK_THREAD_CPUTIME_ID, thread->ring->address };

		thread->clock_use =
			sandbox_allows(thread, syscall_number(thread_arch(thread)->syscalls, "clock_gettime"),
				       arguments, agent->code.start + agent->header.after_own_syscall)
				? CLOCK_ALLOWED
				: CLOCK_FORBIDDEN;
	}
	return thread->clock_use == CLOCK_ALLOWED;
}

void thread_clock_prepare(struct thread *thread)
{
	if (!thread->ring)
		return;

	struct thread_buffer *buffer = thread->ring->buffer;

	buffer->clock.is_allowed = buffer->dispatches && is_allowed(thread);
	buffer->may_nap = buffer->dispatches && process_may_nap(thread->process);
	buffer->clock.period = thread->session->clock.period_ticks;
	buffer->clock.due = buffer->clock.is_allowed ? 0 : UINT64_MAX;
}

/*
 * The kernel must not take the detour for the place where the program is. It would, in restarting a syscall,
 * and in deciding whether to abort a restartable sequence. None of those has a syscall, or lies in an arena.
 */
static bool may_make_detour(struct thread *thread, bool is_in_arena)
{
	const struct syscall_call *call = &thread->syscall;
	const struct arch *arch = thread_arch(thread);

	if (thread->syscall_phase != SYSCALL_NONE ||
	    (thread_get(thread, arch->registers.flags) & arch->isa->step_flag))
		return false;
	if (thread->stop.kind == STOP_SYSCALL)
		return call->rule && call->rule->arch == arch && call->rule->effect != EFFECT_SIGRETURN &&
		       thread_pc(thread) == call->pc && !call->restart_code && call->result != -EINTR;
	if (thread->stop.kind == STOP_INTERRUPT)
		return thread->bill.is_newborn;
	return thread->stop.kind == STOP_SIGNAL && thread->cause != CAUSE_SIGNAL && is_in_arena;
}

bool thread_clock_can_mark(struct thread *thread)
{
	return thread->ring && thread->dispatch == DISPATCH_OURS && is_allowed(thread);
}

void thread_clock_mark_resume(struct thread *thread, bool is_in_arena)
{
	if (!thread_clock_can_mark(thread) || !may_make_detour(thread, is_in_arena))
		return;

	const struct agent *agent = thread_space(thread)->agent;

	thread->before_detour = *thread_registers(thread);
	thread->detour = DETOUR_TAKEN;
	thread->ring->buffer->clock.resumed_ticks = 0;
	thread->ring->buffer->clock.onward = thread_pc(thread);
	thread_set_pc(thread, agent->code.start + agent->header.resume);
}

bool thread_clock_take_mark(struct thread *thread, uint64_t *ticks, uint64_t *cpu_ns)
{
	if (!thread->ring || thread->detour != DETOUR_TAKEN)
		return false;

	const struct thread_clock *clock = &thread->ring->buffer->clock;

	*ticks = clock->resumed_ticks;
	*cpu_ns = clock->resumed_cpu.seconds * 1000000000 + clock->resumed_cpu.nanoseconds;
	return *ticks && *cpu_ns;
}

uint32_t thread_clock_take_counted(struct thread *thread)
{
	unsigned counters = thread->session->caches.counted->len;

	if (!counters || !thread->ring || thread->state != THREAD_STOPPED)
		return 0;
	return buffer_take_counted(thread->ring->buffer, counters);
}

void thread_clock_note_stop(struct thread *thread)
{
	enum stop_kind kind = thread->stop.kind;

	if (!thread->ring || (kind != STOP_SIGNAL && kind != STOP_INTERRUPT && kind != STOP_GROUP))
		return;

	const struct agent *agent = thread_space(thread)->agent;
	uint64_t offset = thread_pc(thread) - agent->code.start;

	if (range_contains((struct range){ agent->header.own_syscall, agent->header.after_own_syscall },
			   offset)) {
		thread_set_pc(thread, agent->code.start + agent->header.own_syscall);
	} else if (offset == agent->header.after_own_syscall) {
		/* A nap is not worth restarting, and must not pass for a syscall of the program's. */
		thread_set(thread, thread_arch(thread)->registers.syscall_pending, -1);
	} else if (thread->detour == DETOUR_TAKEN &&
		   range_contains((struct range){ agent->header.resume, agent->header.resume_end }, offset)) {
		thread_set_all(thread, &thread->before_detour);
		thread->detour = DETOUR_CUT_SHORT;
	}
}

void thread_clock_forbid(struct process *process)
{
	process->has_asked_for_filter = true;
	for (GList *link = process->space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		if (!thread->ring || thread->process != process)
			continue;
		thread->ring->buffer->may_nap = false;
		__atomic_store_n(&thread->ring->buffer->clock.is_allowed, false, __ATOMIC_SEQ_CST);
	}
}
