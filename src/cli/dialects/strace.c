/* Stands in for strace: settles what its options leave open, and traces into its view. */
#include "cli/dialects/strace.h"

#include <errno.h>
#include <linux/sched.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/commands/live.h"
#include "cli/overwrite.h"
#include "cli/pipeline.h"
#include "linux-gnu/arch.h"
#include "linux-gnu/descriptor.h"
#include "linux-gnu/kvm.h"
#include "linux-gnu/pid_namespace.h"
#include "linux-gnu/proc.h"
#include "linux-gnu/selinux.h"
#include "values/bounds.h"
#include "views/clock.h"
#include "views/strace/dump.h"
#include "views/strace/strace.h"

enum { RESULT_COLUMN = 40, STRING_SIZE = 32 };

static bool covers(const struct syscall_set *set, const struct syscall_table *table, uint64_t number)
{
	return !set || syscall_set_contains(set, table, number);
}

static uint64_t number_of(const struct syscall_table *table, const char *name)
{
	uint64_t number = syscall_number(table, name);

	if (number < table->count)
		return number;
	return g_str_has_prefix(name, "syscall_0") ? g_ascii_strtoull(name + strlen("syscall_"), NULL, 0)
						   : UINT64_MAX;
}

static struct strace_manner manner_of(const void *context, const char *syscall, bool is_narrow)
{
	const struct strace_settings *own = &((const struct settings *)context)->strace;
	const struct syscall_table *table = (is_narrow ? arch_native()->compat : arch_native())->syscalls;
	uint64_t number = number_of(table, syscall);

	return (struct strace_manner){ number, covers(own->abbreviated, table, number),
				       !covers(own->verbose, table, number) };
}

static char *read_process_name(int caller, int pid)
{
	return proc_read(pid_namespace_translate(caller, pid), "comm");
}

/* Takes the context, and returns its third part. */
static char *type_of_context(char *context)
{
	g_auto(GStrv) parts = context ? g_strsplit(context, ":", 0) : NULL;

	g_free(context);
	return parts ? g_strdup(parts[2]) : NULL;
}

static char *read_thread_type(pid_t tid)
{
	return type_of_context(selinux_thread_context(tid));
}

static char *read_file_type(int caller, int directory, const char *path)
{
	return type_of_context(selinux_file_context(caller, directory, path));
}

/* Takes both, and returns the first, followed by !! and the second if that is another. */
static char *join_mismatch(char *actual, char *expected)
{
	g_autofree char *first = actual, *second = expected;

	return first && second && strcmp(first, second) != 0 ? g_strconcat(first, "!!", second, NULL)
							     : g_steal_pointer(&first);
}

static char *check_file_context(int caller, int directory, const char *path)
{
	return join_mismatch(selinux_file_context(caller, directory, path),
			     selinux_expected_context(caller, directory, path));
}

static char *check_file_type(int caller, int directory, const char *path)
{
	return join_mismatch(read_file_type(caller, directory, path),
			     type_of_context(selinux_expected_context(caller, directory, path)));
}

static char *list_namespaces(pid_t tid, pid_t child, uint64_t flags)
{
	static const struct {
		uint64_t flag;
		const char *link;
	} kinds[] = { { CLONE_NEWCGROUP, "ns/cgroup" }, { CLONE_NEWIPC, "ns/ipc" },
		      { CLONE_NEWNS, "ns/mnt" },	{ CLONE_NEWNET, "ns/net" },
		      { CLONE_NEWPID, "ns/pid" },	{ CLONE_NEWTIME, "ns/time" },
		      { CLONE_NEWUTS, "ns/uts" },	{ CLONE_NEWUSER, "ns/user" } };
	GString *list = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
		g_autofree char *name =
			flags & kinds[i].flag
				? proc_read_link(child ? pid_namespace_translate(tid, child) : tid,
						 kinds[i].link)
				: NULL;

		if (name)
			g_string_append_printf(list, "%s%s", list->len ? ", " : "", name);
	}
	return g_string_free(list, false);
}

static struct output *reserve_file(const struct settings *settings, const char *path, GError **error)
{
	enum output_mode mode = settings->strace.append ? OUTPUT_APPENDED_BY_UMASK : OUTPUT_BY_UMASK;

	return overwrite_check(settings, path, error)
		       ? output_reserve(path, mode, settings->trace.hurry, error)
		       : NULL;
}

static struct output *open_thread_output(const void *context, pid_t tid, GError **error)
{
	const struct settings *settings = context;
	g_autofree char *path = g_strdup_printf("%s.%d", settings->output, tid);
	struct output *output = reserve_file(settings, path, error);

	if (output)
		output_begin(output);
	return output;
}

static struct output *open_output(struct settings *settings, GError **error)
{
	struct strace_settings *own = &settings->strace;
	const volatile sig_atomic_t *hurry = settings->trace.hurry;

	if (!settings->output || own->view.informant.open_output)
		return output_stderr(hurry);
	if (!strace_is_command(settings->output))
		return reserve_file(settings, settings->output, error);
	own->pipe = popen(settings->output + 1, "we"); /* NOLINT(cert-env33-c): the user asked for a shell */
	if (own->pipe)
		return output_borrow(fileno(own->pipe), settings->output, hurry);
	fail(error, ERROR_FAILED, "cannot run %s: %s; check ulimit", settings->output + 1, g_strerror(errno));
	return NULL;
}

static void report_resolved_paths(const struct settings *settings)
{
	struct output *messages = output_stderr(NULL);

	for (unsigned i = 0; i < settings->filters.paths->len; i++) {
		const char *path = settings->filters.paths->pdata[i];
		g_autofree char *real = realpath(path, NULL);

		if (!real || strcmp(path, real) == 0)
			continue;
		text_append(messages->text, "strace: Requested path ");
		text_quoted(messages->text, path, strlen(path));
		text_append(messages->text, " resolved into ");
		text_quoted(messages->text, real, strlen(real));
		text_append(messages->text, "\n");
	}
	output_close(messages, NULL);
}

/* More is captured than is shown, where some calls are dumped or unabbreviated and others are not. */
static struct sink *open_view(struct settings *settings, GError **error)
{
	struct strace_settings *own = &settings->strace;
	struct capture_limits *limits = &settings->trace.limits;
	struct output *output = open_output(settings, error);

	if (!output)
		return NULL;
	limits->verbose = own->abbreviated != NULL;
	if (strace_dumps_anything(&own->view)) {
		limits->string_size = STRING_SIZE_MAX;
		limits->array_elements = MAX(limits->array_elements, VERBOSE_SYSCALL_ELEMENTS);
	}
	if (!(own->view.hidden_messages & 1 << MESSAGE_PATH))
		report_resolved_paths(settings);
	return pipeline_feed_view(settings, strace_new(output, &settings->show, &own->view), output, error);
}

/* Gives each repeated letter its meaning. */
static void expand_letters(struct settings *settings)
{
	static const uint64_t quiet[] = { 0, 1 << MESSAGE_ATTACH | 1 << MESSAGE_PERSONALITY,
					  1 << MESSAGE_ATTACH | 1 << MESSAGE_PERSONALITY | 1 << MESSAGE_EXIT,
					  UINT64_MAX };
	struct strace_settings *own = &settings->strace;

	own->view.hidden_messages |= quiet[own->quiet_count];
	own->follow_count = own->follow_count ?: own->old_follow;
	own->separate |= own->follow_count > 1;
	own->view.shows_source = own->stack_count > 1;
	if (own->stack_count)
		settings->show.frames = MIN(own->frame_limit ?: FRAMES_MAX, FRAMES_MAX);
	if (own->clock_count) {
		own->view.clock = (struct strace_time){ true, own->clock_count > 1 ? CLOCK_MICROSECONDS : 0 };
		own->view.since_epoch = own->clock_count > 2;
	}
	if (own->hex_count)
		settings->show.style.hex = own->hex_count > 1 ? HEX_ALWAYS : HEX_BINARY;
	if (own->daemon_count)
		settings->trace.daemon = own->daemon_count;
}

static void settle_tracing(struct settings *settings)
{
	struct strace_settings *own = &settings->strace;
	struct supervisor_options *trace = &settings->trace;
	struct capture_limits *limits = &settings->show.style.limits;
	bool in_background = settings->output && settings->operands[0];
	uint32_t interruptible = own->interruptible ?: in_background && !trace->daemon ? 3 : 2;

	if (!trace->selection.syscalls)
		option_add_syscalls(settings, NULL, "all", NULL);
	trace->selection.removed[LAYER_URING] = true;
	trace->follow_children = own->follow_count;
	trace->ignores_durations = !own->view.duration.shown && !own->view.summary && !own->counts_only;
	trace->ignores_identities = true;
	trace->spares_threads = !own->follow_count;
	trace->deafness = interruptible > 3   ? DEAF_TO_ENDINGS_AND_STOPS
			  : interruptible > 2 ? DEAF_TO_ENDINGS
					      : HEARS_ALL;
	limits->string_size = MIN(limits->string_size, STRING_SIZE_MAX);
	limits->array_elements = MIN(limits->string_size, ARRAY_ELEMENTS_MAX);
	limits->descriptors = own->descriptor_details ? 2 : own->descriptor_count;
	if (own->descriptor_details)
		trace->undescribed =
			~(own->descriptor_details | (settings->filters.paths->len ? DESCRIBE_PATH : 0));
	if (in_background && !own->quiet_given)
		own->view.hidden_messages |= 1 << MESSAGE_ATTACH | 1 << MESSAGE_PERSONALITY;
}

static void settle_view(struct settings *settings)
{
	struct strace_settings *own = &settings->strace;
	struct strace_options *view = &own->view;
	bool separate = own->separate && settings->output;
	bool several = own->follow_count || settings->pids->len + (settings->operands[0] != NULL) > 1;

	view->follows = own->follow_count;
	view->named = settings->pids;
	view->no_lines = own->counts_only;
	view->summary |= own->counts_only;
	view->counts_waits = own->wall_clock;
	view->informant = (struct strace_informant){
		.context = settings,
		.manner = manner_of,
		.namespaces = own->namespaces ? list_namespaces : NULL,
		.kvm_exit = own->kvm ? kvm_exit_reason : NULL,
		.kvm_state = own->kvm & KVM_STATE ? kvm_describe_state : NULL,
		.open_output = separate ? open_thread_output : NULL,
	};
	if (!settings->output)
		view->pids = own->always_pid ? PIDS_BRACKETED : PIDS_WHILE_SEVERAL;
	else
		view->pids = own->always_pid || (several && !separate) ? PIDS_BARE : PIDS_NEVER;
	if (own->contexts) {
		bool is_full = own->contexts & CONTEXT_FULL;

		view->informant.thread_context = is_full ? selinux_thread_context : read_thread_type;
		settings->show.style.file_context = is_full ? selinux_file_context : read_file_type;
		if (own->contexts & CONTEXT_MISMATCH)
			settings->show.style.file_context = is_full ? check_file_context : check_file_type;
	}
	if (own->pid_details & PID_NAME)
		settings->show.style.process_name = read_process_name;
	if (own->pid_details & PID_TRANSLATED)
		settings->show.style.translate_pid = pid_namespace_translate;
	if (own->color == COLOR_FORCED || (own->color == COLOR_IF_TERMINAL && !settings->output &&
					   isatty(STDERR_FILENO) && !g_getenv("NO_COLOR")))
		view->palette = g_getenv("STRACE_COLORS") ?: "";
}

static void show_tip(void)
{
	static const char *const tips[] = {
		"-Z shows only the calls that failed, and -P PATH only those on one file.",
		"-yy says what each descriptor is, with both ends of a socket.",
		"-e inject=openat:error=ENOENT:when=3 makes the third openat fail.",
		"tracer record keeps a trace, and tracer report sums it up later.",
	};
	struct output *messages = output_stderr(NULL);

	g_string_append_printf(messages->text, "Tip: %s\n", tips[g_random_int_range(0, G_N_ELEMENTS(tips))]);
	output_close(messages, NULL);
}

static int run(struct settings *settings, GError **error)
{
	if (!strace_check_options(settings, error))
		return 0;
	strace_warn_of_options(settings);
	expand_letters(settings);
	if (settings->strace.contexts & CONTEXT_MISMATCH && !selinux_load_policy())
		pipeline_warner(settings)(
			"cannot open the SELinux policy's file contexts, so no mismatch is shown");
	settle_tracing(settings);
	settle_view(settings);

	int status = live_trace(settings, open_view, error);

	if (settings->strace.pipe)
		pclose(g_steal_pointer(&settings->strace.pipe));
	if (settings->strace.shows_tip)
		show_tip();
	return status;
}

static void prepare(struct settings *settings)
{
	settings->show.style.notation = NOTATION_STRACE;
	settings->show.style.limits.string_size = STRING_SIZE;
	settings->show.style.interface_name = if_indextoname;
	settings->show.tree.align = RESULT_COLUMN;
	settings->show.quiet = 1; /* the view has its own words for attaching and detaching */
	settings->trace.may_see_nothing = true;
	settings->trace.ends_as_strace = true;
	settings->trace.selection.unnamed_syscalls = true;
	settings->strace.view = (struct strace_options){
		.order = STRACE_TOTAL,
		.column_count = 6,
		.columns = { STRACE_SHARE, STRACE_TOTAL, STRACE_AVERAGE, STRACE_CALLS, STRACE_ERRORS,
			     STRACE_NAME },
	};
}

static const struct command command = {
	NULL,	   FOR_LIVE, "PROGRAM [ARG...] | -p PID",
	0,	   UINT_MAX, "Trace syscalls and signals, with the options and the output of strace.",
	.run = run
};

const struct dialect strace_dialect = { "strace", strace_option_rows, &command, prepare };
