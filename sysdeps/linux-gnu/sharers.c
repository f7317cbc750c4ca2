#include "linux-gnu/sharers.h"

#include <elf.h>
#include <errno.h>
#include <linux/kcmp.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "linux-gnu/memory.h"
#include "linux-gnu/proc.h"

/* A fork takes its child's ID a moment before /proc shows it. So many of the latest IDs are looked at again.
 */
enum { RECENT_IDS = 1024 };

struct sharers {
	pid_t last_id;	    /* as it was before the processes were listed; 0 if nothing was ruled out */
	GArray *found;	    /* the pid_t of each that was not ruled out */
	GHashTable *listed; /* the IDs of all */
};

static long compare_memory(pid_t a, pid_t b)
{
	return syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0);
}

/* A kernel thread has none, nor has a zombie. */
static bool has_memory(pid_t tid)
{
	char path[32], target;

	g_snprintf(path, sizeof path, "/proc/%d/exe", tid);
	return readlink(path, &target, sizeof target) >= 0 || errno != ENOENT;
}

/* A process's first thread may have exited. 0 if none has memory. */
static pid_t live_thread(pid_t pid)
{
	if (has_memory(pid))
		return pid;
	g_autoptr(GArray) tids = proc_threads(pid);

	for (unsigned i = 0; i < tids->len; i++) {
		if (has_memory(g_array_index(tids, pid_t, i)))
			return g_array_index(tids, pid_t, i);
	}
	return 0;
}

/* An exec leaves the top 8 bytes of the stack unused, just above the program's name. 0 if that is gone. */
static address_t find_spare_byte(const struct memory *memory, address_t name)
{
	char bytes[PATH_MAX];
	size_t size = memory_read(memory, memory->tid, name, bytes, sizeof bytes);

	return size ? name + strnlen(bytes, size) + 1 : 0;
}

/* Changes a spare byte in one for a moment, and looks for the change in the other. False if it cannot. */
static bool try_write(const struct memory *a, const struct memory *b, address_t name, bool *is_shared)
{
	address_t spare = find_spare_byte(a, name);
	uint8_t own, before, after;

	if (!spare || !memory_peek(a, spare, &own, 1) || !memory_peek(b, spare, &before, 1) ||
	    !memory_poke(a, spare, &(uint8_t){ ~own }, 1))
		return false;
	*is_shared = memory_peek(b, spare, &after, 1) && after != before;
	memory_poke(a, spare, &own, 1);
	return true;
}

/*
 * For a process whose memory is closed to us, as by Yama. It cannot be traced either, so a wrong yes only
 * keeps probes from being placed. The counts of pages in one address space agree whenever they hold still.
 */
static bool have_same_counts(pid_t a, pid_t b)
{
	enum { TRIES = 100 };

	for (unsigned i = 0; i < TRIES; i++) {
		g_autofree char *before = proc_read(a, "statm");
		g_autofree char *theirs = proc_read(b, "statm");
		g_autofree char *after = proc_read(a, "statm");

		if (g_strcmp0(before, after) == 0)
			return theirs && g_strcmp0(before, theirs) == 0;
	}
	return true;
}

/* Only the copies of one address space have the same auxiliary vector. A write tells them from the original.
 */
static bool match_without_kcmp(pid_t a, pid_t b, address_t name)
{
	struct memory first, second;
	bool is_shared;

	if (!name || proc_auxv(b).values[AT_EXECFN] != name)
		return false;
	memory_open(&first, a);
	memory_open(&second, b);
	if (!try_write(&first, &second, name, &is_shared))
		is_shared = have_same_counts(a, b);
	memory_close(&first);
	memory_close(&second);
	return is_shared;
}

/* The address space that others are compared with. */
struct reference {
	pid_t tid;
	bool has_kcmp;
	address_t name; /* its AT_EXECFN, if there is no kcmp */
};

static struct reference make_reference(pid_t pid)
{
	struct reference reference = { live_thread(pid), compare_memory(getpid(), getpid()) == 0, 0 };

	if (!reference.has_kcmp)
		reference.name = proc_auxv(reference.tid).values[AT_EXECFN];
	return reference;
}

static bool matches(const struct reference *reference, pid_t tid)
{
	if (!reference->tid || !tid)
		return false;
	return reference->has_kcmp ? compare_memory(reference->tid, tid) == 0
				   : match_without_kcmp(reference->tid, tid, reference->name);
}

bool sharers_match(pid_t a, pid_t b)
{
	struct reference reference = make_reference(a);

	return matches(&reference, live_thread(b));
}

bool sharers_differ_in_files(pid_t a, pid_t b)
{
	return syscall(SYS_kcmp, a, b, KCMP_FILES, 0, 0) > 0 || syscall(SYS_kcmp, a, b, KCMP_FS, 0, 0) > 0;
}

/* The ID that the kernel has given out last; or 0, as where a container has put another file in the place. */
static pid_t read_last_id(void)
{
	static const char path[] = "/proc/loadavg";
	g_autofree char *text = NULL;
	struct statfs system;

	if (statfs(path, &system) || system.f_type != PROC_SUPER_MAGIC ||
	    !g_file_get_contents(path, &text, NULL, NULL) || !strrchr(text, ' '))
		return 0;
	return (pid_t)strtol(strrchr(text, ' '), NULL, 10);
}

/* A thread that has ended in the midst of a comparison proves nothing, so both are looked at afterwards. */
static bool is_stranger(const struct reference *references, size_t count, pid_t pid)
{
	pid_t tid = live_thread(pid);

	for (size_t i = 0; i < count; i++) {
		if (matches(&references[i], tid))
			return false;
	}
	return !tid || has_memory(tid);
}

struct sharers *sharers_new(const pid_t *pids, size_t count)
{
	struct sharers *sharers = g_new(struct sharers, 1);
	g_autofree struct reference *references = g_new(struct reference, count);

	sharers->last_id = read_last_id();
	sharers->found = g_array_new(false, false, sizeof(pid_t));
	sharers->listed = g_hash_table_new(NULL, NULL);
	for (size_t i = 0; i < count; i++)
		references[i] = make_reference(pids[i]);

	g_autoptr(GArray) processes = proc_processes();

	for (unsigned i = 0; sharers->last_id && i < processes->len; i++) {
		pid_t pid = g_array_index(processes, pid_t, i);

		g_hash_table_add(sharers->listed, GINT_TO_POINTER(pid));
		if (!is_stranger(references, count, pid))
			g_array_append_val(sharers->found, pid);
	}
	for (size_t i = 0; i < count; i++) {
		if (references[i].tid && !has_memory(references[i].tid))
			sharers->last_id = 0;
	}
	return sharers;
}

void sharers_free(struct sharers *sharers)
{
	g_hash_table_unref(sharers->listed);
	g_array_unref(sharers->found);
	g_free(sharers);
}

/* Signal 0 is not sent. This is many times quicker than a look in /proc, which also shows mere threads. */
static bool is_process(pid_t id)
{
	return tgkill(id, id, 0) == 0 || errno != ESRCH;
}

/* IDs are given out in rising order, until they wrap round. */
GArray *sharers_candidates(const struct sharers *sharers)
{
	pid_t last_id = read_last_id();

	if (!sharers->last_id || last_id < sharers->last_id)
		return proc_processes();
	GArray *pids = g_array_copy(sharers->found);

	for (pid_t id = MAX(sharers->last_id - RECENT_IDS, 1); id <= last_id; id++) {
		if ((id > sharers->last_id || !g_hash_table_contains(sharers->listed, GINT_TO_POINTER(id))) &&
		    is_process(id))
			g_array_append_val(pids, id);
	}
	return pids;
}
