#include "supervisor/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "supervisor/front.h"
#include "supervisor/reports.h"
#include "supervisor/resume.h"
#include "supervisor/roster.h"
#include "supervisor/space.h"
#include "supervisor/syscall.h"

struct recipe {
	char *path;
	char **command, **environment;
	const struct passwd *user;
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

static bool explain_exec(const char *path, int cause, GError **error)
{
	const char *remedy = "check the file and its arguments";

	if (cause == ENOENT && !g_file_test(path, G_FILE_TEST_EXISTS))
		return fail(error, ERROR_NOT_FOUND, "cannot run %s: %s; check the path", path,
			    g_strerror(cause));
	if (cause == ENOENT)
		return fail(error, ERROR_NOT_FOUND,
			    "cannot run %s: its interpreter is missing; check its #! line, or the loader "
			    "that it was linked for",
			    path);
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

/* Returns an errno if it fails. front is NULL if the process has changed nothing that it inherited. */
static int become_program(const struct recipe *recipe, const struct front *front, int gate)
{
	const struct passwd *user = recipe->user;
	char byte;

	if (read(gate, &byte, 1) != 1)
		return ECANCELED;
	if (user && (initgroups(user->pw_name, user->pw_gid) < 0 || setgid(user->pw_gid) < 0 ||
		     setuid(user->pw_uid) < 0))
		return errno;
	if (front)
		front_restore_inheritance(front);
	execve(recipe->path, recipe->command, recipe->environment);
	return errno;
}

static bool cannot_fork(GError **error)
{
	return fail(error, ERROR_FAILED, "cannot start a process: %s; check ulimit", g_strerror(errno));
}

/* Returns its pid, once it is seized and on its way to a stop, or 0. */
static pid_t seize_host(struct session *session, const struct recipe *recipe, struct host host,
			GError **error)
{
	bool seized = tracee_seize(host.pid, session->options->kills_at_end) && tracee_interrupt(host.pid) &&
		      write(host.gate, "", 1) == 1;
	g_autofree char *reason = seized ? NULL : proc_explain_refusal(host.pid);

	close(host.gate);
	return seized ? host.pid : fail(error, ERROR_FAILED, "cannot trace %s: %s", recipe->path, reason);
}

static pid_t start_child(struct session *session, const struct recipe *recipe, GError **error)
{
	int gate[2];
	pid_t child = pipe2(gate, O_CLOEXEC) < 0 ? -1 : fork();

	if (child < 0)
		return cannot_fork(error);
	if (child == 0) {
		close(gate[1]);
		_exit(become_program(recipe, session->front, gate[0]));
	}
	close(gate[0]);
	return seize_host(session, recipe, (struct host){ child, gate[1] }, error);
}

/* Returns 0 at the exec, or the errno that prevented it. */
static int follow_to_exec(struct thread *thread, GBytes **arguments)
{
	struct syscall_stop stop;
	int status;

	while (waitpid(thread->tid, &status, __WALL) == thread->tid) {
		thread->stop = stop_classify(status);
		thread->state = THREAD_STOPPED;
		if (thread->stop.kind == STOP_EXEC)
			return 0;
		if (thread->stop.kind == STOP_DEAD)
			return WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
		if (thread->stop.kind == STOP_SYSCALL && tracee_get_syscall(thread->tid, &stop) &&
		    stop.is_entry &&
		    !g_strcmp0(syscall_name(thread_arch(thread)->syscalls, stop.number), "execve")) {
			struct capture capture = syscall_note_entry(thread, &stop);

			*arguments = g_bytes_new(capture.bytes, capture.size);
			walker_advance(&thread->walker, session_now(thread->session), 0);
		}
		resume_thread(thread, RESUME_SYSCALL,
			      thread->stop.kind == STOP_SIGNAL ? thread->stop.signal : 0);
	}
	return errno;
}

static struct thread *launch(struct session *session, const struct recipe *recipe, struct host host,
			     GBytes **arguments, GError **error)
{
	pid_t child =
		host.pid ? seize_host(session, recipe, host, error) : start_child(session, recipe, error);

	if (!child)
		return NULL;
	struct thread *thread = roster_add_thread(
		session, roster_add_process(session, child, roster_add_space(session, child), NULL), child);
	int cause = follow_to_exec(thread, arguments);

	if (cause && host.pid) {
		/* The host has told the user why, and ended with the command's status. */
		roster_remove_thread(thread, NULL);
		return NULL;
	}
	if (cause) {
		if (*arguments)
			explain_exec(recipe->path, cause, error);
		else
			fail(error, ERROR_FAILED, "cannot start %s: %s; -u needs root", recipe->path,
			     g_strerror(cause));
		roster_remove_thread(thread, NULL);
		return NULL;
	}
	session->program = child;
	session->launched = host.pid ? 0 : child;
	thread->is_launching = true;
	thread->is_new = false;
	thread->stopped_ns = session_now(session);
	tracee_get_blocked(child, &thread->blocked);
	reports_requeue(thread);
	return thread;
}

static void recipe_clear(struct recipe *recipe)
{
	g_free(recipe->path);
	g_strfreev(recipe->environment);
}

/* The recipe must be cleared even after an error. */
static bool recipe_init(struct recipe *recipe, const struct supervisor_options *options, GError **error)
{
	*recipe = (struct recipe){ find_program(options->command[0]), options->command,
				   make_environment(options->environment),
				   options->user ? getpwnam(options->user) : NULL };
	bool lacks_user = options->user && !recipe->user;

	if (lacks_user)
		fail(error, ERROR_USAGE, "there is no user %s; give -u a name from getent passwd",
		     options->user);
	else if (!recipe->path)
		fail(error, ERROR_NOT_FOUND,
		     "cannot run %s: command not found; check the name, or give its path",
		     options->command[0]);
	return !lacks_user && recipe->path;
}

struct thread *launch_program(struct session *session, struct host host, GBytes **exec_arguments,
			      GError **error)
{
	__attribute__((cleanup(recipe_clear))) struct recipe recipe;

	return recipe_init(&recipe, session->options, error)
		       ? launch(session, &recipe, host, exec_arguments, error)
		       : NULL;
}

/* Yama lets only an ancestor trace the host, unless the host names its tracer first. */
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

static bool await_daemon(const struct recipe *recipe, pid_t parent, int gate, GError **error)
{
	pid_t daemon;

	waitpid(parent, NULL, 0);
	if (read(gate, &daemon, sizeof daemon) != sizeof daemon)
		return fail(error, ERROR_FAILED, "cannot start the tracer's process; check ulimit");
	prctl(PR_SET_PTRACER, daemon);
	if (write(gate, "", 1) != 1)
		return cannot_fork(error);

	int cause = become_program(recipe, NULL, gate);

	if (cause == ECANCELED)
		return fail(error, ERROR_FAILED, "%s was not run, since it cannot be traced", recipe->path);
	return explain_exec(recipe->path, cause, error);
}

bool launch_daemonize(const struct supervisor_options *options, struct host *host, GError **error)
{
	__attribute__((cleanup(recipe_clear))) struct recipe recipe;
	int gate[2];

	if (!recipe_init(&recipe, options, error))
		return false;
	host->pid = getpid();
	pid_t parent = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate) < 0 ? -1 : fork();

	if (parent < 0)
		return cannot_fork(error);
	close(gate[parent > 0]);
	if (parent > 0)
		return await_daemon(&recipe, parent, gate[0], error);
	if (fork() != 0 || !introduce_daemon(options->daemon, gate[1]))
		_exit(0);
	host->gate = gate[1];
	return true;
}
