#include "supervisor/events/identity.h"

static void report_name(struct thread *thread, const char *name)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_NAME);

	if (!*name || g_str_equal(name, thread->name))
		return;
	g_strlcpy(thread->name, name, sizeof thread->name);
	event.name = name;
	thread_emit(thread, &event);
}

void identity_check_name(struct thread *thread)
{
	char name[PROC_NAME_SIZE] = "";

	proc_name(thread->tid, name);
	report_name(thread, name);
}

void identity_report_exec(struct thread *thread, bool is_launch)
{
	bool is_wanted = !thread->session->options->ignores_identities;

	if (is_wanted)
		proc_name(thread->tid, thread->name);
	if (is_launch)
		return;

	g_autofree char *path = is_wanted ? proc_read_link(thread->tid, "exe") : NULL;
	g_auto(GStrv) command = is_wanted && !thread->process->muted ? proc_command(thread->tid) : NULL;
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_EXEC);

	event.path = path ?: "";
	event.command = (const char *const *)command;
	thread_emit(thread, &event);
}

void identity_note_end(struct thread *thread)
{
	struct process *process = thread->process;

	if (process->muted || thread->session->options->ignores_identities)
		return;
	process->cpu_ns = proc_cpu_ns(process->pid) ?: process->cpu_ns;
	proc_name(thread->tid, thread->last_name);
}

void identity_report_end(struct thread *thread, struct event *farewell)
{
	const struct process *process = thread->process;

	report_name(thread, thread->last_name);
	farewell->process_cpu_ns = process->cpu_ns - MIN(process->untraced_cpu_ns, process->cpu_ns);
}

char **identity_introduce(struct thread *thread, struct attach_event *attach)
{
	struct process *process = thread->process;
	char **command = NULL;
	struct proc_status status;

	proc_name(thread->tid, thread->name);
	attach->name = thread->name;
	if (!process->untraced_cpu_ns && proc_status(thread->tid, &status)) {
		process->untraced_cpu_ns = proc_cpu_ns(process->pid);
		attach->parent = status.parent;
		attach->command = (const char *const *)(command = proc_command(thread->tid));
	}
	return command;
}

void identity_report_directory(struct thread *thread)
{
	g_autofree char *path = thread->session->options->selection.follows_directory
					? proc_read_link(thread->tid, "cwd")
					: NULL;
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_DIRECTORY);

	event.path = path;
	if (path)
		thread_emit(thread, &event);
}
