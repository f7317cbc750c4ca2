#include "supervisor/control/resume.h"

#include "supervisor/agent/buffers.h"
#include "supervisor/control/failsafe.h"
#include "supervisor/control/reaper.h"
#include "supervisor/timing/thread_clock.h"

static const char *const manners[] = {
	[RESUME_RUN] = "run",	    [RESUME_SYSCALL] = "run to a syscall",
	[RESUME_STEP] = "step",	    [RESUME_LISTEN] = "listen",
	[RESUME_DETACH] = "detach",
};

static bool is_secured(struct thread *thread)
{
	return thread->secured_pc && thread->registers_changed == 1ULL << thread_arch(thread)->registers.pc &&
	       thread_pc(thread) == thread->secured_pc;
}

bool resume_thread(struct thread *thread, enum resume how, int signal)
{
	if (thread->state != THREAD_STOPPED)
		return false;
	DEBUG_LOG(thread->session, thread->tid, "resume: %s, with signal %d", manners[how], signal);
	if (!thread->session->is_rescuing)
		text_flush(&thread_space(thread)->text);
	buffers_prepare(thread, how);
	thread_clock_prepare(thread);
	failsafe_note_thread(thread);
	if (thread->registers_changed && !is_secured(thread))
		thread_arch(thread)->write_registers(thread->tid, &thread->registers,
						     thread->registers_changed);
	thread->registers_fetched = false;
	thread->registers_changed = thread->secured_pc = 0;
	thread->resumed_as = how;
	thread->bill.was_borrowed |= thread->context != NULL;
	thread->bill.schedule.slices += thread->context && thread->bill.is_newborn;
	thread->has_left_trap = thread->context;

	if (!thread->session->is_rescuing)
		reaper_expect(thread->session->reaper, thread->tid);

	bool resumed = tracee_resume(thread->tid, how, signal);

	/* If that failed it has been killed, and will run no more code either. */
	thread->state = resumed && how != RESUME_LISTEN ? THREAD_RUNNING : THREAD_IN_KERNEL;
	return resumed;
}
