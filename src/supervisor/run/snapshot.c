#include "supervisor/run/snapshot.h"

#include "base/compare.h"
#include "supervisor/control/reaper.h"
#include "supervisor/control/remote_syscall.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/blockers.h"
#include "supervisor/events/identity.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/waits.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/run/loop.h"
#include "supervisor/runtimes/runtimes.h"
#include "supervisor/stops/detach.h"
#include "trace/event_copy.h"

enum { POLL_NS = 5000000, STUCK_NS = 20000000, PATIENCE_NS = 1000000000 };

/* What was seen of one thread, or of one of a runtime's tasks. */
struct sighting {
	struct event_copy attach; /* with a bare backtrace */
	GArray *waits;		  /* NULL if it was not asleep */
};

static void sighting_clear(void *data)
{
	struct sighting *sighting = data;

	event_copy_clear(&sighting->attach);
	g_clear_pointer(&sighting->waits, g_array_unref);
}

/* A thread in an uninterruptible sleep may never stop, and may well be what the user is looking for. */
static bool is_worth_awaiting(const GList *threads, uint64_t waited_ns)
{
	for (; threads; threads = threads->next) {
		const struct thread *thread = threads->data;
		struct proc_status status;

		if (thread->state == THREAD_IN_KERNEL &&
		    (waited_ns < STUCK_NS || (proc_status(thread->tid, &status) && status.state != 'D')))
			return waited_ns < PATIENCE_NS;
	}
	return false;
}

static void await_stops(struct session *session, const GList *threads)
{
	uint64_t start_ns = session_now(session);

	for (wait_queue_collect(session); is_worth_awaiting(threads, session_now(session) - start_ns);
	     wait_queue_collect(session))
		reaper_sleep(session, POLL_NS);
}

static void learn_modules(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (space->life != SPACE_SEIZED)
		return;
	if (thread->state == THREAD_STOPPED)
		space->arch = arch_of_thread(thread->tid, proc_auxv(thread->tid).word_size) ?: space->arch;
	else if (proc_auxv(thread->tid).word_size != space->arch->abi->model.word_size)
		space->arch = space->arch->compat ?: space->arch;
	space_set_life(space, SPACE_ARMING);
	mappings_refresh(thread);
}

/* Of a thread that has not stopped, /proc gives two registers. They are enough for most frames. */
static struct backtrace walk(struct thread *thread, const struct code_location *locations[BACKTRACE_MAX])
{
	const struct register_layout *layout = &thread_arch(thread)->registers;
	struct registers registers = { 0 };

	if (thread->state == THREAD_STOPPED)
		return backtrace_bare(thread, NULL, locations);
	proc_sleep(thread->tid, &thread->seized_asleep);
	registers.words[layout->pc] = thread->seized_asleep.pc;
	registers.words[layout->sp] = thread->seized_asleep.sp;
	return thread->seized_asleep.pc ? backtrace_bare(thread, &registers, locations)
					: (struct backtrace){ 0 };
}

/* Our interruption may have ended the call that the thread slept in, so /proc was asked before that. */
static bool find_sleep(struct thread *thread, struct syscall_request *request)
{
	const struct arch *arch = thread_arch(thread);
	struct memory_reader memory = thread_memory(thread);

	if (!thread->seized_asleep.pc || (thread->state == THREAD_STOPPED &&
					  thread_get(thread, arch->registers.sp) != thread->seized_asleep.sp))
		return false;
	*request = thread->seized_asleep.request;
	if (arch->syscalls->unpack)
		arch->syscalls->unpack(request, &memory);
	return true;
}

static struct sighting look_at(struct thread *thread)
{
	const struct code_location *locations[BACKTRACE_MAX];
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_ATTACH);
	G_GNUC_UNUSED g_auto(GStrv) command = identity_introduce(thread, &event.attach);
	struct sighting sighting = { 0 };
	struct syscall_request request;

	learn_modules(thread);
	if (thread->state == THREAD_STOPPED)
		event.attach.syscall = syscall_resume_seized(thread);
	if (thread->state == THREAD_STOPPED)
		event.attach.remark = runtimes_describe_thread(thread);
	event.backtrace = walk(thread, locations);
	if (thread->state == THREAD_STOPPED && thread->stop.kind == STOP_GROUP) {
		sighting.waits = g_array_new(false, false, sizeof(struct wait));
		g_array_append_vals(sighting.waits, &(struct wait){ .form = WAIT_FOR_SIGCONT }, 1);
	} else if (find_sleep(thread, &request)) {
		event.attach.syscall = syscall_name(thread_arch(thread)->syscalls, request.number);
		if (g_strcmp0(event.attach.syscall, "restart_syscall") == 0)
			event.attach.syscall = waits_name_restarted(event.backtrace) ?: event.attach.syscall;
		sighting.waits =
			waits_read(thread, event.attach.syscall ?: "", request.arguments, event.backtrace);
	}
	if (thread->state == THREAD_STOPPED)
		remote_renew_restart(thread);
	event_copy_set(&sighting.attach, &event);
	return sighting;
}

struct task_search {
	struct thread *thread;
	GArray *sightings;
};

static void look_at_task(void *context, const struct runtime_task *task)
{
	const struct task_search *search = context;
	struct space *space = thread_space(search->thread);
	const struct code_location *locations[BACKTRACE_MAX];
	struct event event = shadow_stack_event(&search->thread->shadow_stack, EVENT_TASK);
	struct sighting sighting = { 0 };

	event.tid = task->tid ?: event.pid;
	event.task =
		(struct task_event){ task->kind, task->id, task->state, task->tid,
				     task->created_at ? location_of_return(space, task->created_at) : NULL };
	event.backtrace = backtrace_of_task(space, task, locations);
	event_copy_set(&sighting.attach, &event);
	g_array_append_val(search->sightings, sighting);
}

/* The kernel lets go of a thread that has not stopped when we end. Nothing of its process has been changed.
 */
static void release(struct session *session, const GList *threads)
{
	for (; threads; threads = threads->next) {
		struct thread *thread = threads->data;

		process_mute(session, thread->process);
		if (thread->state == THREAD_IN_KERNEL)
			detach_forget(thread);
	}
	detach_all(session, false);
	loop_run(session);
}

static void report(struct session *session, const struct sighting *sighting, struct holders *holders)
{
	const struct code_location *locations[BACKTRACE_MAX];
	struct event event = sighting->attach.event;

	event.backtrace = backtrace_add_sources(session, event.backtrace, locations);
	stream_emit(&session->stream, &event);
	for (unsigned i = 0; sighting->waits && i < sighting->waits->len; i++)
		blockers_report(session, &event, &g_array_index(sighting->waits, struct wait, i), holders);
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left, *b = right;

	return compare_numbers(a->process->pid, b->process->pid)
		       ?: compare_numbers(b->tid == b->process->pid, a->tid == a->process->pid)
		       ?: compare_numbers(a->tid, b->tid);
}

void snapshot_take(struct session *session)
{
	g_autoptr(GList) threads = g_list_sort(g_hash_table_get_values(session->threads), compare_threads);
	g_autoptr(GArray) sightings = g_array_new(false, false, sizeof(struct sighting));
	struct holders *holders = holders_new();

	g_array_set_clear_func(sightings, sighting_clear);
	await_stops(session, threads);
	for (GList *link = threads; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->state != THREAD_EXITING)
			g_array_append_vals(sightings, (struct sighting[]){ look_at(thread) }, 1);
		if (!link->next || ((struct thread *)link->next->data)->process != thread->process)
			runtimes_each_task(thread_space(thread), look_at_task,
					   &(struct task_search){ thread, sightings });
	}
	release(session, threads);
	for (unsigned i = 0; i < sightings->len && !*session->options->hurry; i++) {
		report(session, &g_array_index(sightings, struct sighting, i), holders);
		alarms_note_progress();
	}
	holders_free(holders);
}
