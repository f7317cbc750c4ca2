#include "linux-gnu/process_name.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/mount.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "linux-gnu/proc.h"

/* The memory that /proc/PID/cmdline shows. */
static char *command_line;
static size_t command_line_size;

char **process_name_init(int argc, char **argv)
{
	static char **copy;

	if (argc > 0) {
		command_line = argv[0];
		command_line_size = strchr(argv[argc - 1], '\0') + 1 - command_line;
	}
	copy = g_strdupv(argv);
	return copy;
}

void process_name_set(const char *name)
{
	prctl(PR_SET_NAME, name);
	if (!command_line)
		return;
	memset(command_line, 0, command_line_size);
	g_strlcpy(command_line, name, command_line_size);
}

static int protection_of(const struct proc_mapping *area)
{
	return PROT_READ | (area->writable ? PROT_WRITE : 0) | (area->executable ? PROT_EXEC : 0);
}

/* Puts anonymous memory with the same contents in the place of a mapping, which may hold this very code. */
static bool replace_by_copy(const struct proc_mapping *area, int memory)
{
	size_t size = area->range.end - area->range.start;
	void *copy =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (copy == MAP_FAILED)
		return false;
	if (pread(memory, copy, size, (off_t)area->range.start) == (ssize_t)size &&
	    mprotect(copy, size, protection_of(area)) == 0 &&
	    mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, GSIZE_TO_POINTER(area->range.start)) !=
		    MAP_FAILED)
		return true;
	munmap(copy, size);
	return false;
}

/* Our executable by way of a mount of its own, which the kernel takes for another file; or -1. */
static int open_alias(void)
{
	int tree =
		(int)syscall(SYS_open_tree, AT_FDCWD, "/proc/self/exe", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	g_autofree char *name = g_strdup_printf("fd/%d", tree);
	int alias = proc_open(getpid(), name, O_RDONLY);

	close(tree);
	return alias;
}

/* Spares the copy of a mapping that still equals the file. The one with the dynamic section has been
 * relocated. */
static bool replace_by_alias(const struct proc_mapping *area, int alias)
{
	return alias >= 0 && !area->writable && !range_contains(area->range, (address_t)_DYNAMIC) &&
	       mmap(GSIZE_TO_POINTER(area->range.start), area->range.end - area->range.start,
		    protection_of(area), MAP_PRIVATE | MAP_FIXED, alias, (off_t)area->offset) != MAP_FAILED;
}

static void unmap_executable(bool is_data_only)
{
	g_autoptr(GArray) areas = proc_mappings(getpid());
	g_autofree char *path = proc_read_link(getpid(), "exe");
	int memory = proc_open(getpid(), "mem", O_RDONLY), alias = is_data_only ? -1 : open_alias();
	bool is_done = memory >= 0;

	for (unsigned i = 0; is_done && i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		is_done = g_strcmp0(area->path, path) != 0 || (is_data_only && !area->writable) ||
			  replace_by_alias(area, alias) || replace_by_copy(area, memory);
	}
	close(alias);
	close(memory);
}

/* The kernel takes the new executable only along with the bounds of our memory, which stay as they are. */
static bool set_executable(int fd)
{
	g_autofree char *text = proc_read(getpid(), "stat");
	g_auto(GStrv) words = g_strsplit(text ? strrchr(text, ')') : "", " ", 0);
	uint64_t fields[52] = {
		0
	}; /* by their numbers in proc(5); the name, which ends the first word, is 2 */

	for (size_t i = 2; i < G_N_ELEMENTS(fields) && words[i - 2]; i++)
		fields[i] = g_ascii_strtoull(words[i - 2], NULL, 10);
	struct prctl_mm_map map = {
		.start_code = fields[26],
		.end_code = fields[27],
		.start_stack = fields[28],
		.start_data = fields[45],
		.end_data = fields[46],
		.start_brk = fields[47],
		.arg_start = fields[48],
		.arg_end = fields[49],
		.env_start = fields[50],
		.env_end = fields[51],
		.brk = (uintptr_t)sbrk(0),
		.exe_fd = fd,
	};

	return prctl(PR_SET_MM, PR_SET_MM_MAP, &map, sizeof map, 0) == 0;
}

/*
 * An ordinary user cannot read the link of an undumpable process. Root can, but may also point the link at
 * another file, once nothing of the old one is mapped.
 */
void process_name_begin_hiding(void)
{
	if (geteuid() == 0)
		unmap_executable(true);
	prctl(PR_SET_DUMPABLE, 0);
}

void process_name_finish_hiding(const char *name)
{
	int empty = memfd_create(name, MFD_CLOEXEC);

	if (!set_executable(empty) && errno == EBUSY && geteuid() == 0) {
		unmap_executable(false);
		set_executable(empty);
	}
	close(empty);
}
