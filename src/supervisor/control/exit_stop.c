#include "supervisor/control/exit_stop.h"

/* The observers and the way to an undumpable process's memory need the thread while it is whole. */
static bool is_needed(const struct thread *thread)
{
	const struct session *session = thread->session;
	const struct process *process = thread->process;

	return thread->origin != ORIGIN_CLONE || thread_is_forking(thread) ||
	       (thread->tid == process->pid && (process->thread_count > 1 || process->rings)) ||
	       session->observers || session->is_filtered || thread_space(thread)->memory.reopen;
}

void exit_stop_review(struct thread *thread)
{
	bool skips = !is_needed(thread);

	if (skips != thread->skips_exit_stop &&
	    tracee_set_options(thread->tid,
			       thread->session->seize_options | (skips ? SEIZE_NO_EXIT_STOP : 0)))
		thread->skips_exit_stop = skips;
}
