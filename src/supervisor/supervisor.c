#include "supervisor/supervisor.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "base/worker.h"
#include "linux-gnu/pid_namespace.h"
#include "linux-gnu/proc.h"
#include "supervisor/control/passengers.h"
#include "supervisor/control/reaper.h"
#include "supervisor/control/spin.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/callee.h"
#include "supervisor/events/hidden_calls.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/stats.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/objects/image.h"
#include "supervisor/observers/observer.h"
#include "supervisor/observers/sampler.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/rescue/guardian.h"
#include "supervisor/run/attach.h"
#include "supervisor/run/heap.h"
#include "supervisor/run/launch.h"
#include "supervisor/run/loop.h"
#include "supervisor/run/preload.h"
#include "supervisor/run/snapshot.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/syscall_rules.h"
#include "supervisor/selection/vdso.h"
#include "supervisor/stops/detach.h"
#include "symbols/downloads.h"

static void session_init(struct session *session, const struct supervisor_options *options, struct sink *sink,
			 struct front *front)
{
	struct proc_status own;

	proc_status(getpid(), &own);
	*session = (struct session){
		.options = options,
		.front = front,
		.output = sink,
		/* Samples are of no use without symbols, and inlined functions come with the source. */
		.wants = sink->ops->wants(sink, NULL) | (options->selection.samples ? WANT_SOURCE : 0),
		.threads = g_hash_table_new(NULL, NULL),
		.unread_feeds = g_ptr_array_new(),
		.statistics.trap_counts = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.downloads = downloads_new(),
		.wait_queue = wait_queue_new(),
		.reaper = reaper_new(),
		.spin = spin_new(),
		.scope = scope_new(&options->selection),
		.tracepoints = tracepoints_new(&options->selection),
		.caches.images = images_new(),
		.caches.sightings = image_sightings_new(),
		.caches.callees = callees_new(),
		.caches.locations = locations_new(),
		.caches.keyed_frames = g_hash_table_new(NULL, NULL),
		.caches.shown_tracepoints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		.caches.counted = g_ptr_array_new(),
		.notices.early = g_array_new(false, false, sizeof(struct event)),
		.sleepers = g_hash_table_new_full(NULL, NULL, NULL, g_free),
		.cpu_count = schedule_count_cpus(),
		.own_filters = own.seccomp_filters,
		.notices.given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
	};
	session->shows_modules = session->wants & (WANTS_LOCATIONS | WANT_SOME_CALLERS);
	session->syscall_rules = syscall_rules_new(session->scope);
	stream_init(&session->stream, sink);
	stream_init(&session->muted, NULL);
	clock_start(&session->clock, !options->ignores_durations);
}

/* Lets go of what a failed start had already seized, without a word to the sink. */
static void retreat(struct session *session, const GError *error)
{
	if (error)
		front_note_failure(session->front, error);
	session->stream.sink = session->muted.sink;
	attach_survey(session);
	detach_all(session, false);
	loop_run(session);
}

/* No event is emitted unless it succeeds. */
static bool start(struct session *session, struct host *host, struct ftrace *ftrace, GError **error)
{
	const struct supervisor_options *options = session->options;
	g_autoptr(GBytes) exec_arguments = NULL;
	g_autoptr(GArray) ended = g_array_new(false, false, sizeof(pid_t));
	struct thread *program = NULL;

	if (options->pid_count || options->selection.samples || ftrace)
		front_begin_hiding(session->front);
	if (options->selection.samples)
		session->sampling = sampling_new(session, mappings_refresh);

	bool started = observers_open(session, ftrace, error);

	if (started)
		preload_processes(session);
	started = started && attach_seize(session, ended, error);
	if (started && options->command)
		started = (program = launch_program(session, host, &exec_arguments, error));
	launch_close_host(host);
	if (!started)
		return false;
	session->clock.tells_waits = session->clock.reads_schedules && !ftrace;
	session_start(session);
	for (unsigned i = 0; i < ended->len; i++)
		session_warn(session, "there is no live process %d, so only the others are traced",
			     g_array_index(ended, pid_t, i));
	if (program) {
		size_t size;
		const uint8_t *bytes = g_bytes_get_data(exec_arguments, &size);

		syscall_report_entry(program, (struct capture){ bytes, size });
	}
	if (!options->takes_snapshot)
		attach_survey(session);
	return true;
}

static void finish(struct session *session)
{
	g_autoptr(GPtrArray) complaints = scope_complaints(session->scope);

	tracepoints_complain(session->tracepoints, complaints);
	if (!session->options->may_see_nothing)
		vdso_complain(session->scope->selection, session->syscall_rules, complaints);
	catalog_list_unused(session->options->catalog, complaints);
	observers_report(session);
	if (session->options->stats)
		stats_report(session);
	for (unsigned i = 0; i < complaints->len; i++)
		session_warn(session, "%s", (char *)complaints->pdata[i]);
	if (!complaints->len && !session->caches.function_count && !session->options->may_see_nothing)
		session_warn(session,
			     "none of the selected calls was made; select more, or trace for longer");
	session_give_conclusion(session);

	struct event event = { .kind = EVENT_END,
			       .time_ns = session_now(session),
			       .end = { session->stream.overhead_ns, session->clock.hook_ns / 3 } };

	stream_emit(&session->stream, &event);
}

/* Ends the trace of the threads that were rescued from a stall, with what they had recorded until then. */
static void forget_rescued(struct session *session)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);

	session_warn(session, "the tracer was stalled, so it made an emergency detach; the code is restored, "
			      "but the tracer's memory stays mapped");
	for (GList *link = threads; link; link = link->next)
		detach_forget(link->data);
}

static void trace(struct session *session, struct host *host, struct ftrace *ftrace)
{
	g_autoptr(GError) error = NULL;

	if (!start(session, host, ftrace, &error))
		retreat(session, error);
	else if (session->options->takes_snapshot)
		snapshot_take(session);
	else
		loop_run(session);
	schedule_reader_clear(&session->clock.schedules);
	observers_release(session);
	front_note_release(session->front);
}

/* Returns false if the trace ended in a stall. Nothing is traced any more, either way. */
static bool trace_with_alarms(struct session *session, struct host *host, struct ftrace *ftrace)
{
	bool has_front = front_leave(session->front);
	sigjmp_buf after_stall;

	if (sigsetjmp(after_stall, false)) {
		alarms_disarm();
		return false;
	}
	alarms_arm(session, &after_stall);
	if (!has_front)
		alarms_hurry();
	trace(session, host, ftrace);
	alarms_disarm();
	return true;
}

static void close_output(void *data)
{
	struct session *session = data;
	GError *error = NULL;

	if (session->has_started)
		finish(session);
	session->output->ops->close(session->output, session->has_started ? &error : NULL);
	if (error)
		front_note_failure(session->front, error);
}

static void close_and_leave_behind(void *data)
{
	struct session *session = data;

	close_output(session);
	front_leave_behind(session->front, session->program_status);
}

/* The output may block, and passengers must not wait for that. */
static void linger(struct session *session)
{
	wait_queue_resume_early(session);
	struct worker *closer = worker_start(close_and_leave_behind, session);

	passengers_serve();
	worker_join(closer);
}

/* The process ends here, which frees the session sooner than we could. */
G_GNUC_NORETURN static void supervise(const struct supervisor_options *options, struct sink *sink,
				      struct front *front, struct guardian *guardian, struct host *host,
				      struct ftrace *ftrace)
{
	struct session session;

	heap_tune();
	session_init(&session, options, sink, front);
	session.undo_log = guardian_enlist(guardian);

	bool has_stalled = !trace_with_alarms(&session, host, ftrace);

	downloads_free(session.downloads);
	if (has_stalled && session.has_started)
		forget_rescued(&session);
	if (session.is_filtered && wait_queue_has_tracees())
		linger(&session);
	else
		close_output(&session);
	if (!has_stalled)
		observers_close(&session);
	front_exit(front, session.program_status);
}

static bool check_proc(GError **error)
{
	return !pid_namespace_has_foreign_proc() ||
	       fail(error, ERROR_FAILED,
		    "/proc belongs to another PID namespace; mount this one's, as unshare --mount-proc does");
}

/* Starts the host, if there is a program to launch, and then the supervisor. */
static struct front *fork_processes(const struct supervisor_options *options, struct host *host,
				    struct guardian **guardian, bool *is_supervisor, GError **error)
{
	bool is_parent = options->command && !options->daemon;
	struct inheritance inheritance;

	if (options->daemon && !launch_daemonize(options, host, error))
		return NULL;
	inheritance_take(&inheritance);
	bool is_ready = !is_parent || launch_fork_host(options, &inheritance, host, error);

	inheritance_clear(&inheritance);
	*guardian = is_ready ? guardian_new(options, error) : NULL;
	return *guardian ? front_fork(options, is_parent ? host->pid : 0, is_supervisor, error) : NULL;
}

int supervisor_run(const struct supervisor_options *options, struct sink *sink, GError **error)
{
	struct host host = { 0 };
	struct guardian *guardian;
	bool is_supervisor;
	bool needs_ftrace = options->selection.kernel_depth || options->selection.kernel_functions->len;
	struct ftrace *ftrace = needs_ftrace ? ftrace_new(error) : NULL;
	bool is_ready = (ftrace || !needs_ftrace) && check_proc(error);
	struct front *front =
		is_ready ? fork_processes(options, &host, &guardian, &is_supervisor, error) : NULL;

	if (!front) {
		launch_close_host(&host);
		ftrace_free(ftrace);
		sink->ops->close(sink, NULL);
		return W_EXITCODE(ERROR_FAILED, 0);
	}
	if (is_supervisor)
		supervise(options, hidden_calls_wrap(&options->selection, sink), front, guardian, &host,
			  ftrace);
	launch_close_host(&host);
	guardian_watch(guardian);
	int status = front_wait(front, guardian_rescue, guardian, error);

	/* A supervisor that was killed has left that to us. */
	ftrace_free(ftrace);
	return status;
}
