#include "supervisor/code/failures.h"

#include <sys/wait.h>

#include "supervisor/code/patches.h"

/* Code that runs where no file has it, in a process that has room for such code, may be a copy. */
static bool may_be_in_copy(struct thread *thread)
{
	const struct space *space = thread_space(thread);

	if (space_mapping_at(space, thread_pc(thread)) || thread_pc(thread) < MEMORY_PAGE)
		return false;
	g_autoptr(GArray) areas = proc_mappings(thread->tid);

	return space_has_foreign_code(space, areas);
}

static bool has_visible_probes(const struct space *space)
{
	return space->session->options->explains_crashes && space->probes->count &&
	       text_is_changed(&space->text);
}

/* A program can read its code without our knowing, but it must first find that code. */
static bool may_read_code(const struct space *space)
{
	return space->touches_code || (space->program && module_names_its_bounds(space->program->module));
}

void failures_note_crash(struct thread *thread, const siginfo_t *info)
{
	const struct space *space = thread_space(thread);
	int signal = info->si_signo;

	if (signal == SIGTRAP && patch_at(space, thread_pc(thread) - space->arch->isa->trap_advance))
		session_conclude(
			thread->session,
			"process %d has jumped into the middle of a jump probe; --probes=trap avoids that",
			thread->process->pid);
	if (info->si_code > 0 && signal != SIGFPE && signal != SIGSYS && text_is_changed(&space->text) &&
	    (space->touches_code || may_be_in_copy(thread)))
		session_conclude(thread->session,
				 "process %d got SIG%s, and it changes or generates code, so it may have "
				 "copied a probe; " FAILURES_ADVICE,
				 thread->process->pid, sigabbrev_np(signal));

	/* These three are how a program ends on purpose. */
	if (has_visible_probes(space) &&
	    (signal == SIGABRT || signal == SIGILL || signal == SIGTRAP || may_read_code(space)))
		session_conclude(
			thread->session,
			"if process %d gets no SIG%s untraced, it may check its own code; " FAILURES_ADVICE,
			thread->process->pid, sigabbrev_np(signal));
}

void failures_note_exit(struct thread *thread, int status)
{
	const struct space *space = thread_space(thread);

	if (thread->tid == thread->process->pid && WIFEXITED(status) && WEXITSTATUS(status) &&
	    has_visible_probes(space) && may_read_code(space))
		session_conclude(thread->session,
				 "if process %d does not exit with %d untraced, it may check its own "
				 "code; " FAILURES_ADVICE,
				 thread->process->pid, WEXITSTATUS(status));
}
