#include "cli/process_names.h"

#include <unistd.h>

#include "base/error.h"
#include "cli/pipeline.h"
#include "linux-gnu/proc.h"

enum { LISTED_MAX = 10, LISTED_WIDTH = 60 };

/* A process nearly always makes its exec soon after its birth, so an older one is looked at only now and
 * then. */
enum { POLL_US = 10000, YOUNG_POLLS = 100, OLD_EVERY = 25 };

/* The kernel cuts a name to 15 bytes, so a longer one is also looked for in the command. */
static bool has_name(pid_t pid, const char *name)
{
	char own[PROC_NAME_SIZE] = "";
	struct proc_status status;

	proc_name(pid, own);
	if (pid == getpid() || !*own)
		return false;
	if (!g_str_equal(own, name)) {
		g_auto(GStrv) command = proc_command(proc_live_thread(pid));
		bool is_cut = strlen(own) == PROC_NAME_SIZE - 1 && g_str_has_prefix(name, own);
		bool is_script =
			is_cut && command[0] && command[1] && g_str_equal(basename(command[1]), name);

		if (!is_script && !(command[0] && (g_str_equal(command[0], name) ||
						   g_str_equal(basename(command[0]), name))))
			return false;
	}
	return proc_status(proc_live_thread(pid), &status) && status.state != 'Z' && !status.has_no_memory;
}

static GArray *find_all(const char *name)
{
	GArray *pids = proc_processes();
	unsigned count = 0;

	for (unsigned i = 0; i < pids->len; i++) {
		if (has_name(g_array_index(pids, pid_t, i), name))
			g_array_index(pids, pid_t, count++) = g_array_index(pids, pid_t, i);
	}
	return g_array_set_size(pids, count);
}

static bool contains(const GArray *pids, pid_t pid)
{
	for (unsigned i = 0; i < pids->len; i++) {
		if (g_array_index(pids, pid_t, i) == pid)
			return true;
	}
	return false;
}

/* The one process that all the others descend from, as a server's workers do; or 0. */
static pid_t find_root(const GArray *pids)
{
	pid_t root = 0;

	for (unsigned i = 0; i < pids->len; i++) {
		struct proc_status status = { .parent = g_array_index(pids, pid_t, i) };

		while (proc_status(status.parent, &status) && status.parent && !contains(pids, status.parent))
			continue;
		if (status.parent)
			continue;
		if (root)
			return 0;
		root = g_array_index(pids, pid_t, i);
	}
	return root;
}

static bool refuse_several(const char *name, const GArray *pids, pid_t root, GError **error)
{
	g_autoptr(GString) list = g_string_new(NULL);

	for (unsigned i = 0; i < MIN(pids->len, LISTED_MAX); i++) {
		g_auto(GStrv) command = proc_command(proc_live_thread(g_array_index(pids, pid_t, i)));
		g_autofree char *line = g_strjoinv(" ", command);

		g_string_append_printf(list, "%s%d (%.*s)", i ? ", " : "", g_array_index(pids, pid_t, i),
				       LISTED_WIDTH, g_strchomp(line));
	}
	return fail(error, ERROR_USAGE, "%u processes are named %s: %s%s; give one's ID%s", pids->len, name,
		    list->str, pids->len > LISTED_MAX ? ", ..." : "",
		    root ? ", or add -f to take them all" : "");
}

static pid_t find_one(const struct settings *settings, const char *name, GError **error)
{
	g_autoptr(GArray) pids = find_all(name);
	pid_t root = find_root(pids);

	if (!pids->len)
		return fail(error, ERROR_USAGE, "no process is named %s; check with ps, or use --wait-for",
			    name);
	if (pids->len > 1 && !(root && settings->trace.follow_children))
		return refuse_several(name, pids, root, error);
	return root ?: g_array_index(pids, pid_t, 0);
}

/*
 * Takes the ages, in polls, of the processes that the last poll saw, and replaces them. Those that had the
 * name from the start are left out of account. Returns one that has the name now, or 0.
 */
static pid_t poll_for(const char *name, const GArray *namesakes, GHashTable **ages)
{
	g_autoptr(GHashTable) before = *ages;
	g_autoptr(GArray) pids = proc_processes();

	*ages = g_hash_table_new(NULL, NULL);
	for (unsigned i = 0; i < pids->len; i++) {
		pid_t pid = g_array_index(pids, pid_t, i);
		unsigned age = before ? GPOINTER_TO_UINT(g_hash_table_lookup(before, GINT_TO_POINTER(pid)))
				      : YOUNG_POLLS + i;

		g_hash_table_insert(*ages, GINT_TO_POINTER(pid), GUINT_TO_POINTER(age + 1));
		if ((age < YOUNG_POLLS || age % OLD_EVERY == 0) && !contains(namesakes, pid) &&
		    has_name(pid, name))
			return pid;
	}
	return 0;
}

static pid_t await_new(const struct settings *settings, const char *name)
{
	g_autoptr(GArray) namesakes = find_all(name);
	g_autoptr(GHashTable) ages = NULL;
	g_autofree char *message = g_strdup_printf("waiting for a new process named %s", name);
	pid_t pid = poll_for(name, namesakes, &ages);

	if (!settings->show.quiet)
		pipeline_warner(settings)(message);
	for (; !pid; pid = poll_for(name, namesakes, &ages))
		g_usleep(POLL_US);
	return pid;
}

static void add(GArray *pids, pid_t pid)
{
	if (!contains(pids, pid))
		g_array_append_val(pids, pid);
}

bool process_names_resolve(struct settings *settings, GError **error)
{
	for (unsigned i = 0; i < settings->process_names->len; i++) {
		pid_t pid = find_one(settings, settings->process_names->pdata[i], error);

		if (!pid)
			return false;
		add(settings->pids, pid);
	}
	return true;
}

void process_names_await(struct settings *settings)
{
	add(settings->pids, await_new(settings, settings->awaited_name));
}
