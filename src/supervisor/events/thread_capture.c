#include "supervisor/events/thread_capture.h"

#include <sys/stat.h>

#include "linux-gnu/pid_namespace.h"
#include "supervisor/events/descriptors.h"

static size_t describe_descriptor(void *context, int fd, char *text, size_t room)
{
	return descriptors_describe(context, fd, text, room);
}

int thread_capture_look_up(void *context, enum lookup what, int number)
{
	const struct thread *thread = context;

	if (what == LOOKUP_NETLINK)
		return descriptors_netlink_protocol(thread, number);
	if (what == LOOKUP_BPF)
		return descriptors_bpf_kind(thread, number);
	if (what == LOOKUP_READ_ONLY)
		return proc_descriptor_access(thread->tid, number) == S_IRUSR;
	pid_t ours = pid_namespace_translate(thread->tid, number);

	return ours && ours != number ? ours : -1;
}

struct capture_source thread_capture_source_of(struct thread *thread, const struct register_values *values)
{
	return (struct capture_source){
		.registers = values,
		.memory = thread_memory(thread),
		.describe_descriptor = describe_descriptor,
		.look_up = thread_capture_look_up,
	};
}

struct capture_source thread_capture_source(struct thread *thread, const struct plan *plan,
					    struct register_values *values)
{
	const struct arch *arch = thread_arch(thread);

	arch->export_registers(thread_registers(thread), values);
	if (plan->register_groups)
		arch->fetch_wide_registers(thread->tid, plan->register_groups, values);
	return thread_capture_source_of(thread, values);
}

struct capture thread_capture(struct thread *thread, const struct plan *plan,
			      const struct capture_source *source, struct capture entry)
{
	struct session *session = thread->session;

	if (session->caches.capture_room < plan->capture_max) {
		session->caches.capture_room = plan->capture_max;
		session->caches.capture = g_realloc(session->caches.capture, session->caches.capture_room);
	}
	return (struct capture){ session->caches.capture,
				 capture_run(plan, source, entry, session->caches.capture,
					     plan->capture_max) };
}
