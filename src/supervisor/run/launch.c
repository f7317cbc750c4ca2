#include "supervisor/run/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/binfmts.h>
#include <linux/filter.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/objects/space.h"
#include "supervisor/run/preload.h"
#include "supervisor/selection/syscall_filter.h"
#include "supervisor/stops/task_table.h"
#include "supervisor/timing/billing.h"

struct invocation {
	char *path;
	char **command, **environment;
	const struct passwd *user;
	struct passwd numbered; /* for UID:GID: a user with no name */
};

static char **make_environment(char **changes)
{
	char **environment = g_get_environ();

	for (; changes && *changes; changes++) {
		g_auto(GStrv) parts = g_strsplit(*changes, "=", 2);

		if (parts[0])
			environment = parts[1] ? g_environ_setenv(environment, parts[0], parts[1], true)
					       : g_environ_unsetenv(environment, parts[0]);
	}
	return environment;
}

/* As in the shell, a file that may not be run is the answer only if there is no better one. */
static char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return g_strdup(name);
	g_auto(GStrv) folders = g_strsplit(g_getenv("PATH") ? g_getenv("PATH") : "/bin:/usr/bin", ":", 0);
	g_autofree char *refused = NULL;

	for (char **folder = folders; *folder; folder++) {
		g_autofree char *path = g_build_filename(**folder ? *folder : ".", name, NULL);

		if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
			continue;
		if (access(path, X_OK) == 0)
			return g_steal_pointer(&path);
		if (!refused)
			refused = g_steal_pointer(&path);
	}
	return g_steal_pointer(&refused);
}

/* What a script's #! line names, or a program's loader. NULL if it has neither. */
static char *find_interpreter(const char *path)
{
	char head[BINPRM_BUF_SIZE] = "";
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	bool is_script = fd >= 0 && read(fd, head, sizeof head - 1) > 0 && g_str_has_prefix(head, "#!");
	const char *name = head + strlen("#!") + strspn(head + strlen("#!"), " \t");

	if (fd >= 0)
		close(fd);
	if (is_script)
		return g_strndup(name, strcspn(name, " \t\n"));

	g_autoptr(Module) module = module_open_path(path, NULL);

	return module ? module_interpreter(module) : NULL;
}

static bool explain_interpreter(const char *path, GError **error)
{
	g_autofree char *name = find_interpreter(path);

	if (!name || g_file_test(name, G_FILE_TEST_EXISTS))
		return fail(error, ERROR_NOT_FOUND,
			    "cannot run %s: its interpreter is missing; check its #! line, or the loader "
			    "that it was linked for",
			    path);
	return fail(error, ERROR_NOT_FOUND, "cannot run %s: its interpreter is missing: %s; %s", path, name,
		    g_str_has_suffix(name, "\r") ? "the file has CRLF line ends, so convert it with dos2unix"
						 : "install that");
}

static bool explain_exec(const char *path, int cause, GError **error)
{
	const char *remedy = "check the file and its arguments";

	if (cause == ENOENT && !g_file_test(path, G_FILE_TEST_EXISTS))
		return fail(error, ERROR_NOT_FOUND, "cannot run %s: %s; check the path", path,
			    g_strerror(cause));
	if (cause == ENOENT)
		return explain_interpreter(path, error);
	if (cause == ENOEXEC)
		return fail(error, ERROR_NOT_EXECUTABLE,
			    "cannot run %s: it is not an ELF program for this machine, or is damaged; "
			    "if it is a script, give it a #! line",
			    path);
	if (cause == EACCES && g_file_test(path, G_FILE_TEST_IS_DIR)) {
		cause = EISDIR;
		remedy = "name a program";
	} else if (cause == EACCES) {
		remedy = "make it executable with chmod +x";
	}
	return fail(error, ERROR_NOT_EXECUTABLE, "cannot run %s: %s; %s", path, g_strerror(cause), remedy);
}

/* The supervisor opens the gate by sending a seccomp filter, which may be empty. NULL if it has not. */
static GArray *receive_filter(int gate)
{
	g_autoptr(GArray) filter = g_array_new(false, false, sizeof(struct sock_filter));
	unsigned length;

	if (recv(gate, &length, sizeof length, MSG_WAITALL) != sizeof length)
		return NULL;
	g_array_set_size(filter, length);
	if (length && recv(gate, filter->data, length * sizeof(struct sock_filter), MSG_WAITALL) <= 0)
		return NULL;
	return g_steal_pointer(&filter);
}

static bool send_filter(int gate, const GArray *filter)
{
	unsigned length = filter ? filter->len : 0;
	struct iovec parts[] = { { &length, sizeof length },
				 { filter ? filter->data : NULL, length * sizeof(struct sock_filter) } };

	return writev(gate, parts, G_N_ELEMENTS(parts)) > 0;
}

/* A filter is of use only where nothing but syscalls is traced: elsewhere the agent lets the others pass. */
static GArray *choose_filter(struct session *session)
{
	const struct supervisor_options *options = session->options;

	if (!options->wants_filter || options->pid_count || session->scope->has_calls || session->observers ||
	    syscall_rules_select_all(session->syscall_rules))
		return NULL;
	session->is_filtered = true;
	session->ignores_modules = !session->shows_modules;
	session->own_filters++;
	syscall_rules_drop_effects(session->syscall_rules, session->shows_modules);
	return syscall_filter_new(session->syscall_rules);
}

/* Returns an errno if it fails. inheritance is NULL if the process is the one that the user started. */
static int become_program(const struct invocation *invocation, const struct inheritance *inheritance,
			  int gate)
{
	const struct passwd *user = invocation->user;
	g_autoptr(GArray) filter = receive_filter(gate);
	bool is_seized = filter;

	if (is_seized && filter->len && !syscall_filter_install(filter))
		return errno;

	if (is_seized && user &&
	    ((user->pw_name ? initgroups(user->pw_name, user->pw_gid) : setgroups(0, NULL)) < 0 ||
	     setgid(user->pw_gid) < 0 || setuid(user->pw_uid) < 0))
		return errno;

	/* Even if it is not to run: the signal that has called the trace off should be what ends it. */
	if (inheritance)
		inheritance_restore(inheritance);
	if (!is_seized)
		return ECANCELED;
	execve(invocation->path, invocation->command, invocation->environment);
	return errno;
}

static bool cannot_fork(GError **error)
{
	return fail(error, ERROR_FAILED, "cannot start a process: %s; check ulimit", g_strerror(errno));
}

/* Whether the exec is to be reported, or is not the only call of the host's that can fail. */
static bool must_see_exec(const struct session *session)
{
	const struct arch *arch = arch_native();

	return session->is_filtered || session->options->user || session->options->ends_as_strace ||
	       syscall_rule(session->syscall_rules, arch, syscall_number(arch->syscalls, "execve"))->selected;
}

/* The host is then on its way to a stop, or to its exec. */
static bool seize_host(struct session *session, const struct host *host, GError **error)
{
	g_autoptr(GArray) filter = choose_filter(session);
	/* Without us, a program with the filter would see its syscalls fail, and might act on that. */
	session->seize_options = filter				  ? SEIZE_SECCOMP | SEIZE_KILL_AT_EXIT
				 : session->options->kills_at_end ? SEIZE_KILL_AT_EXIT
								  : 0;
	char byte;

	/* A daemon has already heard from its host. */
	if ((session->options->daemon || TEMP_FAILURE_RETRY(read(host->gate, &byte, 1)) == 1) &&
	    tracee_seize(host->pid, session->seize_options) &&
	    (!must_see_exec(session) || tracee_interrupt(host->pid)) && send_filter(host->gate, filter))
		return true;
	g_autofree char *reason = proc_explain_refusal(host->pid);

	return fail(error, ERROR_FAILED, "cannot trace %s: %s", host->path, reason);
}

/* If the file exists, strace has lines for the exec and for the end of its child, whose status is then 1. */
static void report_failed_exec(struct thread *thread, GBytes *arguments, int cause)
{
	size_t size;
	const uint8_t *bytes = g_bytes_get_data(arguments, &size);
	struct event end = {
		.kind = EVENT_EXIT, .pid = thread->tid, .tid = thread->tid, .status = W_EXITCODE(1, 0)
	};

	thread->session->program = thread->tid;
	session_start(thread->session);
	syscall_report_entry(thread, (struct capture){ bytes, size });
	syscall_report_exit(thread, -cause);
	end.time_ns = session_now(thread->session);
	stream_emit(&thread->session->stream, &end);
	thread->session->program = 0;
}

static void work_during_exec(struct session *session)
{
	preload_syscalls(session);
	front_begin_hiding(session->front);
	preload_prototypes(session);
}

/* Leaves the thread's stop at its exec, or at its death. */
static void follow_to_exec(struct thread *thread, const char *path, GBytes **arguments)
{
	struct syscall_stop stop;
	int status;

	if (!must_see_exec(thread->session)) {
		*arguments = g_bytes_new(NULL, 0);
		work_during_exec(thread->session);
	}
	while (TEMP_FAILURE_RETRY(waitpid(thread->tid, &status, __WALL)) == thread->tid) {
		thread->stop = stop_classify(status);
		thread->state = THREAD_STOPPED;
		if (thread->stop.kind == STOP_EXEC || thread->stop.kind == STOP_DEAD)
			return;
		bool is_syscall = thread->stop.kind == STOP_SYSCALL && tracee_get_syscall(thread->tid, &stop);

		if (is_syscall && !stop.is_entry && thread_is_in_syscall(thread) && *arguments &&
		    thread->session->options->ends_as_strace && !thread->session->has_started &&
		    g_file_test(path, G_FILE_TEST_EXISTS))
			report_failed_exec(thread, *arguments, (int)-stop.result);
		const char *entered = is_syscall && stop.is_entry
					      ? syscall_name(thread_arch(thread)->syscalls, stop.number)
					      : NULL;
		bool is_exec = !*arguments && !g_strcmp0(entered, "execve");

		if (is_exec) {
			struct capture capture = syscall_note_entry(thread, &stop);

			*arguments = g_bytes_new(capture.bytes, capture.size);
			shadow_stack_advance(&thread->shadow_stack, session_now(thread->session), 0);
		}
		resume_thread(thread, thread->stop.kind == STOP_GROUP ? RESUME_LISTEN : RESUME_SYSCALL,
			      thread->stop.kind == STOP_SIGNAL ? thread->stop.signal : 0);
		/* Installing a filter takes the kernel about as long as an exec. */
		if (!g_strcmp0(entered, "seccomp"))
			preload_syscalls(thread->session);
		if (is_exec)
			work_during_exec(thread->session);
	}
}

static void explain_failure(const struct session *session, const struct host *host, int cause,
			    bool has_tried_exec, GError **error)
{
	if (has_tried_exec)
		explain_exec(host->path, cause, error);
	else
		fail(error, ERROR_FAILED, "cannot start %s: %s; %s", host->path, g_strerror(cause),
		     session->options->user ? "-u needs root" : "try it without --seccomp-bpf");
}

struct thread *launch_program(struct session *session, const struct host *host, GBytes **exec_arguments,
			      GError **error)
{
	pid_t pid = host->pid;

	if (!seize_host(session, host, error))
		return NULL;
	struct thread *thread = task_table_add_thread(
		session, task_table_add_process(session, pid, task_table_add_space(session, pid), NULL), pid);

	follow_to_exec(thread, host->path, exec_arguments);
	if (thread->stop.kind != STOP_EXEC) {
		if (!session->options->daemon && WIFEXITED(thread->stop.status))
			explain_failure(session, host, WEXITSTATUS(thread->stop.status), *exec_arguments,
					error);
		task_table_remove_thread(thread, NULL);
		return NULL;
	}
	session->program = pid;
	session->launched = session->options->daemon ? 0 : pid;
	thread->origin = ORIGIN_LAUNCH;
	thread->is_new = false;
	thread->stopped_ns = session_now(session);
	if (!thread_is_in_syscall(thread))
		shadow_stack_advance(&thread->shadow_stack, thread->stopped_ns, 0);
	billing_begin(thread);
	tracee_get_blocked(pid, &thread->blocked);
	wait_queue_requeue(thread);
	return thread;
}

static void invocation_clear(struct invocation *invocation)
{
	g_free(invocation->path);
	g_strfreev(invocation->command);
	g_strfreev(invocation->environment);
}

static const struct passwd *find_user(const char *text, struct passwd *numbered)
{
	g_auto(GStrv) parts = g_strsplit(text, ":", 2);
	guint64 user, group;

	if (g_strv_length(parts) < 2 ||
	    !g_ascii_string_to_unsigned(parts[0], 10, 0, UINT32_MAX - 1, &user, NULL) ||
	    !g_ascii_string_to_unsigned(parts[1], 10, 0, UINT32_MAX - 1, &group, NULL))
		return getpwnam(text);
	*numbered = (struct passwd){ .pw_uid = user, .pw_gid = group };
	return numbered;
}

/* The invocation must be cleared even after an error. */
static bool invocation_init(struct invocation *invocation, const struct supervisor_options *options,
			    GError **error)
{
	*invocation = (struct invocation){ find_program(options->command[0]), g_strdupv(options->command),
					   .environment = make_environment(options->environment) };
	if (options->user)
		invocation->user = find_user(options->user, &invocation->numbered);
	if (options->argv0) {
		g_free(invocation->command[0]);
		invocation->command[0] = g_strdup(options->argv0);
	}
	bool lacks_user = options->user && !invocation->user;

	if (lacks_user)
		fail(error, ERROR_USAGE, "there is no user %s; give -u a name from getent passwd, or UID:GID",
		     options->user);
	else if (!invocation->path)
		fail(error, ERROR_NOT_FOUND,
		     "cannot run %s: command not found; check the name, or give its path",
		     options->command[0]);
	return !lacks_user && invocation->path;
}

/* Yama lets only an ancestor trace the host, unless the host names the tracer or an ancestor of that. */
G_GNUC_NORETURN static void run_host(const struct invocation *invocation,
				     const struct inheritance *inheritance, int gate)
{
	char byte;

	prctl(PR_SET_PTRACER, getppid());
	send(gate, "", 1, MSG_NOSIGNAL);
	recv(gate, &byte, 1, MSG_PEEK);
	prctl(PR_SET_PTRACER, 0); /* or the program's own children could trace it */
	_exit(become_program(invocation, inheritance, gate));
}

bool launch_fork_host(const struct supervisor_options *options, const struct inheritance *inheritance,
		      struct host *host, GError **error)
{
	__attribute__((cleanup(invocation_clear))) struct invocation invocation;
	int gate[2];

	if (!invocation_init(&invocation, options, error))
		return false;
	pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0 ? -1 : fork();

	if (child < 0)
		return cannot_fork(error);
	close(gate[child > 0]);
	if (child == 0)
		run_host(&invocation, inheritance, gate[1]);
	*host = (struct host){ child, gate[0], g_steal_pointer(&invocation.path) };
	return true;
}

void launch_close_host(struct host *host)
{
	if (host->pid)
		close(host->gate);
	g_free(host->path);
	*host = (struct host){ 0 };
}

/* The host must name the daemon to Yama, and so has to learn its ID. */
static bool introduce_daemon(enum daemon_level level, int gate)
{
	pid_t self = getpid();
	char byte;

	if (level == DAEMON_GROUP)
		setpgid(0, 0);
	else if (level == DAEMON_SESSION)
		setsid();
	return write(gate, &self, sizeof self) == sizeof self && read(gate, &byte, 1) == 1;
}

static bool await_daemon(const struct invocation *invocation, pid_t parent, int gate, GError **error)
{
	pid_t daemon;

	waitpid(parent, NULL, 0);
	if (read(gate, &daemon, sizeof daemon) != sizeof daemon)
		return fail(error, ERROR_FAILED, "cannot start the tracer's process; check ulimit");
	prctl(PR_SET_PTRACER, daemon);
	if (write(gate, "", 1) != 1)
		return cannot_fork(error);

	int cause = become_program(invocation, NULL, gate);

	if (cause == ECANCELED)
		return fail(error, ERROR_FAILED, "%s was not run, since it cannot be traced",
			    invocation->path);
	return explain_exec(invocation->path, cause, error);
}

bool launch_daemonize(const struct supervisor_options *options, struct host *host, GError **error)
{
	__attribute__((cleanup(invocation_clear))) struct invocation invocation;
	int gate[2];

	if (!invocation_init(&invocation, options, error))
		return false;
	pid_t self = getpid();
	pid_t parent = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0 ? -1 : fork();

	if (parent < 0)
		return cannot_fork(error);
	close(gate[parent > 0]);
	if (parent > 0)
		return await_daemon(&invocation, parent, gate[0], error);
	if (fork() != 0 || !introduce_daemon(options->daemon, gate[1]))
		_exit(0);
	*host = (struct host){ self, gate[1], g_steal_pointer(&invocation.path) };
	return true;
}
