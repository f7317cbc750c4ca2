/* What /proc says about a thread. Its process may be gone at any moment, which is an ordinary result. */
#pragma once

#include <elf.h>
#include <glib.h>
#include <sys/stat.h>
#include <sys/types.h>

#include "base/address.h"
#include "linux-gnu/syscalls.h"

enum { PID_LEVELS_MAX = 33, PROC_NAME_SIZE = 16, PROC_COMMAND_MAX = 64 << 10 };

struct proc_status {
	pid_t pid, parent, tracer;
	pid_t pids[PID_LEVELS_MAX]; /* its process's ID in each PID namespace, from ours down to its own */
	unsigned depth;		    /* of its own */
	pid_t own_tid;		    /* the thread's ID there */
	uid_t uid;		    /* the effective one */
	char state;
	bool has_no_memory; /* it is a kernel thread, or is exiting */
	bool is_dumping_core;
	uint64_t pending, blocked, ignored, caught; /* signal sets; pending includes the whole process's */
	unsigned seccomp_mode, seccomp_filters;
};

/* A syscall that a thread is asleep in. */
struct proc_sleep {
	struct syscall_request request;
	address_t sp, pc;
};

struct proc_mapping {
	struct range range;
	uint64_t offset, device, inode;
	bool writable, executable, shared;
	char *path; /* "" if anonymous, or a name in brackets */
};

/* Whether it holds code, and not the kernel's: [vdso], [vsyscall] or [vectors]. */
static inline bool proc_mapping_is_user_code(const struct proc_mapping *area)
{
	return area->executable && !g_str_has_prefix(area->path, "[v");
}

/* Opens /proc/TID/NAME, close-on-exec. It allocates nothing. */
int proc_open(pid_t tid, const char *name, int flags);

/* Whether the link of that descriptor reads so. It allocates nothing. */
bool proc_descriptor_is(pid_t tid, int64_t fd, const char *target);

/* The text of /proc/TID/NAME without its last newline, or the target of that link. NULL on failure. */
char *proc_read(pid_t tid, const char *name);
char *proc_read_link(pid_t tid, const char *name);

/* Whether the environment that the program was started with has the variable, or cannot be read. */
bool proc_may_have_variable(pid_t tid, const char *name);

/* How a descriptor was opened: S_IRUSR, S_IWUSR, both or neither. */
mode_t proc_descriptor_access(pid_t tid, int fd);

/* name is that of the link, such as "ns/pid". */
bool proc_shares_our_namespace(pid_t tid, const char *name);

/* A path to the folder that is its root: "/" if that is ours too. Free it. */
char *proc_root(pid_t tid);

/*
 * Opens a regular file for reading, by a path as thread tid sees it. It never waits, and opens no device.
 * Negative on failure.
 */
int proc_open_regular(pid_t tid, const char *path, struct stat *status);

/* When a process began, in seconds since the epoch. 0 if it is gone. */
time_t proc_start_time(pid_t pid);

bool proc_status(pid_t tid, struct proc_status *status);

/* False if the thread is running, or is asleep outside any syscall. It takes the right to attach. */
bool proc_sleep(pid_t tid, struct proc_sleep *sleep);

/* The thread's name. It leaves name alone if the thread is gone. */
void proc_name(pid_t tid, char name[PROC_NAME_SIZE]);

/* The process's arguments, of which "..." stands for those past PROC_COMMAND_MAX. Free them with g_strfreev.
 */
char **proc_command(pid_t tid);

/* The CPU time of all of a process's threads, past and present. 0 if it is gone. */
uint64_t proc_cpu_ns(pid_t pid);

/* The kernel drops the signals for which a namespace's first process has no handler. */
static inline bool proc_is_init(const struct proc_status *status)
{
	return status->pids[status->depth] == 1;
}

/* Whether the kernel would drop the signal at once, were the process not traced. */
bool proc_ignores(const struct proc_status *status, int signal);

/* Whether the process has a finite soft limit on a resource, RLIMIT_AS or another. */
bool proc_is_limited(pid_t tid, int resource);

/* The pid_t of each thread that runs the program's code. Empty if the process is gone. */
GArray *proc_threads(pid_t pid);

/* A thread by which to look at the process: its main thread, or another if the main thread is a zombie. */
pid_t proc_live_thread(pid_t pid);

/* The pid_t of each child of any of its threads. */
GArray *proc_children(pid_t pid);

/* Each open descriptor but 0, as an int. */
GArray *proc_descriptors(pid_t tid);

/* The pid_t of each process, and of each that we trace. They read all of /proc. */
GArray *proc_processes(void);
GArray *proc_tracees(void);

/* Each struct proc_mapping, by address. Empty if the process is gone. */
GArray *proc_mappings(pid_t tid);
GArray *proc_parse_mappings(const char *text);

static inline bool proc_mappings_share_file(const struct proc_mapping *a, const struct proc_mapping *b)
{
	return a->device == b->device && a->inode == b->inode;
}

/* The auxiliary vector of the program that a thread runs. It is all zeros if it cannot be read. */
struct proc_auxv {
	unsigned word_size;
	uint64_t values[AT_SYSINFO_EHDR + 1]; /* by type */
};

struct proc_auxv proc_auxv(pid_t tid);

/* Says why the kernel refused to let us attach, and what to do about it. Free it with g_free. */
char *proc_explain_refusal(pid_t pid);

/*
 * Closes what this process was started with, but for standard error, so that a pipe ends when the program
 * closes it. Our own descriptors are close-on-exec, which is how they are told apart.
 */
void proc_close_inherited(void);
