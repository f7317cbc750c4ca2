#include "linux-gnu/proc.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

#include "base/rooted.h"

static char *path_of(pid_t tid, const char *name)
{
	return g_strdup_printf("/proc/%d/%s", tid, name);
}

int proc_open(pid_t tid, const char *name, int flags)
{
	char path[PATH_MAX];

	snprintf(path, sizeof path, "/proc/%d/%s", tid, name);
	return open(path, flags | O_CLOEXEC);
}

bool proc_descriptor_is(pid_t tid, int64_t fd, const char *target)
{
	char path[PATH_MAX], link[NAME_MAX] = "";

	snprintf(path, sizeof path, "/proc/%d/fd/%lld", tid, (long long)fd);
	return readlink(path, link, sizeof link - 1) > 0 && strcmp(link, target) == 0;
}

/* A descriptor's link has the permissions that it was opened with. */
mode_t proc_descriptor_access(pid_t tid, int fd)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", tid, fd);
	struct stat link;

	return lstat(path, &link) == 0 ? link.st_mode & (S_IRUSR | S_IWUSR) : 0;
}

bool proc_shares_our_namespace(pid_t tid, const char *name)
{
	g_autofree char *theirs = proc_read_link(tid, name), *ours = proc_read_link(getpid(), name);

	return g_strcmp0(theirs, ours) == 0;
}

char *proc_root(pid_t tid)
{
	g_autofree char *root = proc_read_link(tid, "root");

	return g_strcmp0(root, "/") == 0 && proc_shares_our_namespace(tid, "ns/mnt") ? g_steal_pointer(&root)
										     : path_of(tid, "root");
}

int proc_open_regular(pid_t tid, const char *path, struct stat *status)
{
	g_autofree char *folder = *path == '/' ? g_strdup("/") : proc_read_link(tid, "cwd");
	g_autofree char *root = g_strdup_printf("/proc/%d/root", tid);
	g_autofree char *whole = g_build_filename(folder ?: "/", path, NULL);
	int fd = rooted_open(root, whole);

	if (fd >= 0 && fstat(fd, status) < 0) {
		close(fd);
		return -1;
	}
	return fd;
}

time_t proc_start_time(pid_t pid)
{
	enum { START_FIELD = 20 }; /* counting from the end of the name */
	g_autofree char *text = proc_read(pid, "stat");
	g_auto(GStrv) fields = g_strsplit(text ? strrchr(text, ')') ?: "" : "", " ", 0);
	struct timespec since_boot;

	if (g_strv_length(fields) <= START_FIELD || clock_gettime(CLOCK_BOOTTIME, &since_boot) < 0)
		return 0;
	return time(NULL) - since_boot.tv_sec +
	       g_ascii_strtoll(fields[START_FIELD], NULL, 10) / sysconf(_SC_CLK_TCK);
}

char *proc_read(pid_t tid, const char *name)
{
	g_autofree char *path = path_of(tid, name);
	char *text;

	return g_file_get_contents(path, &text, NULL, NULL) ? g_strchomp(text) : NULL;
}

bool proc_may_have_variable(pid_t tid, const char *name)
{
	g_autofree char *path = path_of(tid, "environ"), *entries = NULL;
	size_t size;

	if (!g_file_get_contents(path, &entries, &size, NULL))
		return true;
	for (const char *entry = entries; entry < entries + size; entry += strlen(entry) + 1) {
		if (g_str_has_prefix(entry, name) && entry[strlen(name)] == '=')
			return true;
	}
	return false;
}

char *proc_read_link(pid_t tid, const char *name)
{
	g_autofree char *path = path_of(tid, name);

	return g_file_read_link(path, NULL);
}

static const char *field(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? found + strlen(label) : "";
}

static uint64_t number(const char *text, const char *label, int base)
{
	return strtoull(field(text, label), NULL, base);
}

static void read_pids(const char *list, struct proc_status *status)
{
	char *end;

	for (unsigned depth = 0; depth < PID_LEVELS_MAX && *list == '\t'; depth++, list = end) {
		status->pids[depth] = (pid_t)strtol(list, &end, 10);
		status->depth = depth;
	}
}

static pid_t last_pid(const char *list)
{
	pid_t pid = 0;

	for (char *end; *list == '\t'; list = end) {
		pid = (pid_t)strtol(list, &end, 10);
		if (end == list)
			break;
	}
	return pid;
}

bool proc_status(pid_t tid, struct proc_status *status)
{
	g_autofree char *text = proc_read(tid, "status");

	*status = (struct proc_status){ 0 };
	if (!text)
		return false;
	status->pid = (pid_t)number(text, "\nTgid:", 10);
	read_pids(field(text, "\nNStgid:"), status);
	status->own_tid = last_pid(field(text, "\nNSpid:")) ?: tid;
	status->parent = (pid_t)number(text, "\nPPid:", 10);
	status->tracer = (pid_t)number(text, "\nTracerPid:", 10);
	status->uid = number(field(text, "\nUid:\t"), "\t", 10);
	status->state = *field(text, "\nState:\t");
	status->has_no_memory = status->state != 'Z' && !*field(text, "\nVmSize:");
	status->is_dumping_core = number(text, "\nCoreDumping:", 10);
	status->pending = number(text, "\nSigPnd:", 16) | number(text, "\nShdPnd:", 16);
	status->blocked = number(text, "\nSigBlk:", 16);
	status->ignored = number(text, "\nSigIgn:", 16);
	status->caught = number(text, "\nSigCgt:", 16);
	status->seccomp_mode = number(text, "\nSeccomp:", 10);
	/* Before Linux 5.9 the filters are not counted. */
	status->seccomp_filters = MAX(number(text, "\nSeccomp_filters:", 10), status->seccomp_mode != 0);
	return true;
}

/* The line has the call's number, its arguments, the stack pointer and the program counter. */
bool proc_sleep(pid_t tid, struct proc_sleep *sleep)
{
	g_autofree char *text = proc_read(tid, "syscall");
	g_auto(GStrv) words = g_strsplit(text ?: "", " ", -1);

	if (g_strv_length(words) != SYSCALL_ARGUMENTS + 3)
		return false;
	*sleep = (struct proc_sleep){ .request.number = strtoull(words[0], NULL, 0),
				      .sp = strtoull(words[SYSCALL_ARGUMENTS + 1], NULL, 0),
				      .pc = strtoull(words[SYSCALL_ARGUMENTS + 2], NULL, 0) };
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		sleep->request.arguments[i] = strtoull(words[i + 1], NULL, 0);
	return true;
}

static ssize_t read_start(pid_t tid, const char *name, char *buffer, size_t size)
{
	int fd = proc_open(tid, name, O_RDONLY);
	ssize_t length = fd < 0 ? -1 : read(fd, buffer, size);

	if (fd >= 0)
		close(fd);
	return length;
}

void proc_name(pid_t tid, char name[PROC_NAME_SIZE])
{
	ssize_t length = read_start(tid, "comm", name, PROC_NAME_SIZE);

	if (length > 0)
		name[length - 1] = '\0';
}

char **proc_command(pid_t tid)
{
	enum { EMPTY_ARGUMENTS_MAX = 2 }; /* that a real command is taken to end with */
	g_autofree char *text = g_malloc(PROC_COMMAND_MAX);
	ssize_t length = read_start(tid, "cmdline", text, PROC_COMMAND_MAX), end = length;
	GPtrArray *words = g_ptr_array_new();

	/* A server that has set its title leaves the rest of its arguments' room as zeros. */
	while (end > 0 && !text[end - 1])
		end--;
	if (length - end <= EMPTY_ARGUMENTS_MAX + 1)
		end = length;
	for (ssize_t at = 0; at < end; at += (ssize_t)strnlen(text + at, end - at) + 1)
		g_ptr_array_add(words, g_strndup(text + at, strnlen(text + at, end - at)));
	if (length == PROC_COMMAND_MAX)
		g_ptr_array_add(words, g_strdup("..."));
	g_ptr_array_add(words, NULL);
	return (char **)g_ptr_array_free(words, false);
}

uint64_t proc_cpu_ns(pid_t pid)
{
	struct timespec time;
	clockid_t clock;

	if (clock_getcpuclockid(pid, &clock) != 0 || clock_gettime(clock, &time) != 0)
		return 0;
	return (uint64_t)time.tv_sec * 1000000000 + time.tv_nsec;
}

bool proc_ignores(const struct proc_status *status, int signal)
{
	uint64_t bit = 1ULL << (signal - 1);
	bool by_default = signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH ||
			  (proc_is_init(status) && signal != SIGSTOP);

	return (status->ignored & bit) || (by_default && !(status->caught & bit));
}

static GArray *list_numbers(const char *path)
{
	g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
	GArray *numbers = g_array_new(false, false, sizeof(pid_t));

	for (const char *name; directory && (name = g_dir_read_name(directory));) {
		pid_t number = (pid_t)strtol(name, NULL, 10);

		if (number > 0)
			g_array_append_val(numbers, number);
	}
	return numbers;
}

bool proc_is_limited(pid_t tid, int resource)
{
	g_autofree char *text = proc_read(tid, "limits");
	g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);

	/* After the heading there is a line for each resource. Its soft limit is the first number or word
	 * there. */
	const char *line = g_strv_length(lines) > resource + 1U ? lines[resource + 1] : "";
	const char *digit = strpbrk(line, "0123456789"), *unlimited = strstr(line, "unlimited");

	return digit && (!unlimited || digit < unlimited);
}

/* io_uring and vhost start threads in a process that never leave the kernel. */
static bool is_kernel_worker(pid_t tid)
{
	enum { PF_IO_WORKER = 0x10, PF_USER_WORKER = 0x4000, FLAGS_FIELD = 7 /* after the name */ };
	/* /proc/TID/stat would have the kernel add up the times of all the threads. */
	g_autofree char *name = g_strdup_printf("task/%d/stat", tid), *text = proc_read(tid, name);
	g_auto(GStrv) fields = g_strsplit(text ? strrchr(text, ')') : "", " ", FLAGS_FIELD + 2);

	return g_strv_length(fields) > FLAGS_FIELD &&
	       strtoul(fields[FLAGS_FIELD], NULL, 10) & (PF_IO_WORKER | PF_USER_WORKER);
}

GArray *proc_threads(pid_t pid)
{
	g_autofree char *path = path_of(pid, "task");
	GArray *tids = list_numbers(path);

	for (unsigned i = tids->len; i--;) {
		pid_t tid = g_array_index(tids, pid_t, i);

		if (tid != pid && is_kernel_worker(tid))
			g_array_remove_index(tids, i);
	}
	return tids;
}

pid_t proc_live_thread(pid_t pid)
{
	struct proc_status status;

	if (!proc_status(pid, &status) || status.state != 'Z')
		return pid;

	g_autoptr(GArray) tids = proc_threads(pid);

	for (unsigned i = 0; i < tids->len; i++) {
		if (g_array_index(tids, pid_t, i) != pid)
			return g_array_index(tids, pid_t, i);
	}
	return pid;
}

GArray *proc_children(pid_t pid)
{
	g_autoptr(GArray) tids = proc_threads(pid);
	GArray *children = g_array_new(false, false, sizeof(pid_t));

	for (unsigned i = 0; i < tids->len; i++) {
		g_autofree char *name = g_strdup_printf("task/%d/children", g_array_index(tids, pid_t, i));
		g_autofree char *list = proc_read(pid, name);
		pid_t child;

		for (char *at = list; at && (child = (pid_t)strtol(at, &at, 10));)
			g_array_append_val(children, child);
	}
	return children;
}

GArray *proc_descriptors(pid_t tid)
{
	g_autofree char *path = path_of(tid, "fd");

	return list_numbers(path);
}

GArray *proc_processes(void)
{
	return list_numbers("/proc");
}

GArray *proc_tracees(void)
{
	GArray *pids = proc_processes();
	struct proc_status status;

	for (unsigned i = pids->len; i--;) {
		if (!proc_status(g_array_index(pids, pid_t, i), &status) || status.tracer != getpid())
			g_array_remove_index_fast(pids, i);
	}
	return pids;
}

void proc_close_inherited(void)
{
	g_autoptr(GArray) fds = list_numbers("/proc/self/fd");
	int null = open("/dev/null", O_RDWR | O_CLOEXEC);

	for (int fd = STDIN_FILENO; fd <= STDOUT_FILENO; fd++) {
		if (fcntl(fd, F_GETFD) == 0)
			dup2(null, fd);
	}
	for (unsigned i = 0; i < fds->len; i++) {
		int fd = g_array_index(fds, pid_t, i);

		if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
			close(fd);
	}
	if (null > STDERR_FILENO)
		close(null);
}

static void mapping_clear(void *mapping)
{
	g_free(((struct proc_mapping *)mapping)->path);
}

/* A line is "START-END rwxp OFFSET MAJOR:MINOR INODE PATH". */
static struct proc_mapping parse_mapping(const char *line, const char *end)
{
	struct proc_mapping mapping;
	char *at;

	mapping.range.start = strtoull(line, &at, 16);
	mapping.range.end = strtoull(at + 1, &at, 16);
	mapping.writable = at[2] == 'w';
	mapping.executable = at[3] == 'x';
	mapping.shared = at[4] == 's';
	mapping.offset = strtoull(at + 5, &at, 16);
	unsigned major = strtoul(at, &at, 16);
	unsigned minor = strtoul(at + 1, &at, 16);

	mapping.device = makedev(major, minor);
	mapping.inode = strtoull(at, &at, 10);
	mapping.path = g_strchug(g_strndup(at, end - at));
	return mapping;
}

GArray *proc_parse_mappings(const char *text)
{
	GArray *mappings = g_array_new(false, false, sizeof(struct proc_mapping));

	g_array_set_clear_func(mappings, mapping_clear);
	while (*text) {
		const char *end = strchrnul(text, '\n');
		struct proc_mapping mapping = parse_mapping(text, end);

		g_array_append_val(mappings, mapping);
		text = *end ? end + 1 : end;
	}
	return mappings;
}

GArray *proc_mappings(pid_t tid)
{
	g_autofree char *text = proc_read(tid, "maps");

	return proc_parse_mappings(text ? text : "");
}

/* The vector has words of the program's size. Its first entry has a small type, and a value that is not 0. */
struct proc_auxv proc_auxv(pid_t tid)
{
	uint32_t vector[512];
	ssize_t size = read_start(tid, "auxv", (char *)vector, sizeof vector);
	struct proc_auxv auxv = { 0 };

	if (size < (ssize_t)sizeof(uint64_t))
		return auxv;
	size_t word = auxv.word_size = vector[1] ? sizeof(uint32_t) : sizeof(uint64_t);

	for (size_t at = 0; at + 2 * word <= (size_t)size; at += 2 * word) {
		uint64_t type = 0;

		memcpy(&type, (char *)vector + at, word);
		if (type < G_N_ELEMENTS(auxv.values))
			memcpy(&auxv.values[type], (char *)vector + at + word, word);
	}
	return auxv;
}

static unsigned yama_scope(void)
{
	g_autofree char *text = NULL;

	g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &text, NULL, NULL);
	return text ? strtoul(text, NULL, 10) : 0;
}

/* The kernel gives the files of a process that is not dumpable to root. */
static bool files_belong_to(pid_t pid, uid_t uid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/mem", pid);
	struct stat file;

	return stat(path, &file) == 0 && file.st_uid == uid;
}

char *proc_explain_refusal(pid_t pid)
{
	enum { KTHREADD = 2 }; /* the parent of all other kernel threads */
	struct proc_status status;
	unsigned scope = yama_scope();

	proc_status(pid, &status);
	if (status.tracer) {
		g_autofree char *name = proc_read(status.tracer, "comm");

		return g_strdup_printf("it is already traced by %s (pid %d); detach that first",
				       name ? name : "a process", status.tracer);
	}
	if (status.state == 'Z')
		return g_strdup("it has exited and is a zombie; choose a running process");
	if (status.has_no_memory)
		return g_strdup(pid == KTHREADD || status.parent == KTHREADD
					? "it is a kernel thread; choose a user process"
					: "it is exiting; choose a running process");
	if (scope == 3)
		return g_strdup("Yama forbids all tracing until the next boot; lower "
				"kernel.yama.ptrace_scope from 3");
	if (geteuid() != 0 && status.uid != geteuid())
		return g_strdup(
			"it belongs to another user; run as that user, as root, or with CAP_SYS_PTRACE");
	if (geteuid() != 0 && !files_belong_to(pid, status.uid))
		return g_strdup("it is not dumpable; run as root, or with CAP_SYS_PTRACE");
	if (geteuid() != 0 && scope)
		return g_strdup("Yama restricts tracing; run as root, or set kernel.yama.ptrace_scope to 0");
	return g_strdup(
		"Operation not permitted; run with CAP_SYS_PTRACE, which a container may have to grant");
}
