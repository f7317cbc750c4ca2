#include "cli/overwrite.h"

#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/command.h"
#include "linux-gnu/proc.h"

/* The kernel reads this much of a "#!" line, and follows this many interpreters that are scripts too. */
enum { SHEBANG_SIZE_MAX = 256, INTERPRETERS_MAX = 5 };

static bool is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* A relative path starts at the descriptor directory. */
static bool leads_from(int directory, const char *path, const struct stat *output)
{
	struct stat file;

	return path && fstatat(directory, path, &file, 0) == 0 && is_same(&file, output);
}

static bool leads_to(const char *path, const struct stat *output)
{
	return leads_from(AT_FDCWD, path, output);
}

/* A bare word is more likely a subcommand than a file, as in "-o log git log", unless that file can be run.
 */
static bool argument_names(int directory, const char *argument, const struct stat *output)
{
	return (strpbrk(argument, "./") || output->st_mode & S_IXUSR) &&
	       leads_from(directory, argument, output);
}

static bool is_standard_input(const struct stat *output)
{
	struct stat input;

	return fstat(STDIN_FILENO, &input) == 0 && is_same(&input, output) &&
	       (fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY;
}

/* Leaves start as it is unless path is a regular file that can be read. */
static void read_start(const char *path, void *start, size_t size)
{
	int fd = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? open(path, O_RDONLY | O_CLOEXEC) : -1;

	if (fd < 0)
		return;
	if (pread(fd, start, size, 0) < 0)
		memset(start, 0, size);
	close(fd);
}

/* Every word of a "#!" line is tried as a program, since env runs the ones that follow it. */
static bool interprets(const char *script, const struct stat *output, unsigned depth)
{
	char line[SHEBANG_SIZE_MAX + 1] = "";

	read_start(script, line, SHEBANG_SIZE_MAX);
	if (!g_str_has_prefix(line, "#!") || depth == INTERPRETERS_MAX)
		return false;
	line[strcspn(line, "\n")] = '\0';
	g_auto(GStrv) words = g_strsplit_set(line + strlen("#!"), " \t", -1);

	for (char **word = words; *word; word++) {
		g_autofree char *program = **word ? g_find_program_in_path(*word) : NULL;

		if (leads_to(program ?: *word, output) || (program && interprets(program, output, depth + 1)))
			return true;
	}
	return false;
}

/* A position-independent executable is ET_DYN too, but has an entry point and no library's name. */
static bool is_shared_library(const char *path)
{
	Elf32_Ehdr header = { 0 }; /* as far as the low half of e_entry, both classes are laid out alike */
	g_autofree char *real = realpath(path, NULL);

	read_start(path, &header, sizeof header);
	return memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_type == ET_DYN &&
	       (!header.e_entry || (real && strstr(basename(real), ".so")));
}

/* Each of the functions named role_in_* says what the output is to the command, or returns NULL. */

static const char *role_in_launch(char **command, const char *path, const struct stat *output)
{
	g_autofree char *program = g_find_program_in_path(command[0]);

	if (leads_to(strchr(command[0], '/') ? command[0] : program, output))
		return "the program";
	if (program && interprets(program, output, 0))
		return "the program's interpreter";
	for (char **argument = command + 1; *argument; argument++)
		if (argument_names(AT_FDCWD, *argument, output))
			return "named in the program's arguments";
	if (is_standard_input(output))
		return "the program's standard input";
	/* Which libraries a program will load is not known before it runs. */
	return is_shared_library(path) ? "a shared library that the program may load" : NULL;
}

/* On overlayfs and btrfs a mapping has another device than stat() gives, so its path is tried as well. */
static bool is_mapped_by(pid_t pid, const struct stat *output)
{
	g_autoptr(GArray) mappings = proc_mappings(pid);

	for (unsigned i = 0; i < mappings->len; i++) {
		const struct proc_mapping *mapping = &g_array_index(mappings, struct proc_mapping, i);

		if (mapping->inode == output->st_ino &&
		    (mapping->device == output->st_dev || leads_to(mapping->path, output)))
			return true;
	}
	return false;
}

/* A descriptor's link in /proc has the permissions that the file was opened with. */
static bool is_read_by(pid_t pid, const struct stat *output)
{
	g_autoptr(GArray) descriptors = proc_descriptors(pid);

	g_array_append_vals(descriptors, &(int){ STDIN_FILENO }, 1);
	for (unsigned i = 0; i < descriptors->len; i++) {
		int fd = g_array_index(descriptors, int, i);
		g_autofree char *path = g_strdup_printf("/proc/%d/fd/%d", pid, fd);

		if (leads_to(path, output) && proc_descriptor_access(pid, fd) & S_IRUSR)
			return true;
	}
	return false;
}

/* An interpreter may have closed its script, but still has the name among its arguments. */
static bool is_named_by(pid_t pid, const struct stat *output)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/cmdline", pid), *words = NULL;
	int directory = proc_open(pid, "cwd", O_PATH);
	bool is_named = false;
	gsize size = 0;

	g_file_get_contents(path, &words, &size, NULL);
	for (gsize at = 0; at < size && !is_named; at += strlen(words + at) + 1)
		is_named = argument_names(directory, words + at, output);
	if (directory >= 0)
		close(directory);
	return is_named;
}

static const char *role_in_process(pid_t pid, const struct stat *output)
{
	if (is_mapped_by(pid, output))
		return "mapped by a process to trace";
	if (is_read_by(pid, output))
		return "being read by a process to trace";
	return is_named_by(pid, output) ? "named in the arguments of a process to trace" : NULL;
}

static const char *role_in_trace(const struct settings *settings, const char *path, const struct stat *output)
{
	g_autofree char *real = realpath(path, NULL);
	/* The shipped files are many, and none is a link to a file with another kind of name. */
	bool may_be_shipped = !real || g_str_has_suffix(real, ".conf") || output->st_nlink > 1;
	g_autoptr(GPtrArray) prototypes = catalog_list_files(settings->trace.catalog, may_be_shipped);
	const char *role = settings->operands[0] ? role_in_launch(settings->operands, path, output) : NULL;

	for (unsigned i = 0; !role && i < settings->pids->len; i++)
		role = role_in_process(g_array_index(settings->pids, pid_t, i), output);
	for (unsigned i = 0; !role && i < prototypes->len; i++)
		role = leads_to(prototypes->pdata[i], output) ? "a prototype file" : NULL;
	return role;
}

static const char *role_in_listing(const char *operand, const struct stat *output)
{
	g_autofree char *found =
		g_file_test(operand, G_FILE_TEST_EXISTS) ? NULL : g_find_program_in_path(operand);

	return leads_to(found ?: operand, output) ? "the file to read" : NULL;
}

static const char *role_in_playback(char **operands, const struct stat *output)
{
	bool is_read = !operands[0] && leads_to(RECORDING_DEFAULT_PATH, output);

	for (char **path = operands; *path; path++)
		is_read |= strcmp(*path, "-") == 0 ? is_standard_input(output) : leads_to(*path, output);
	return is_read ? "the recording to read" : NULL;
}

static const char *role_in_command(const struct settings *settings, const char *path,
				   const struct stat *output)
{
	if (leads_to(settings->script_path, output))
		return "the script";
	if (command_traces(settings->command))
		return path ? role_in_trace(settings, path, output) : NULL;
	if (settings->command->bit & (FOR_LIST | FOR_PROTOTYPES))
		return role_in_listing(settings->operands[0], output);
	return role_in_playback(settings->operands, output);
}

bool overwrite_check(const struct settings *settings, const char *path, GError **error)
{
	struct stat output;
	bool exists = (path ? stat(path, &output) : fstat(STDOUT_FILENO, &output)) == 0;
	bool has_contents = exists && S_ISREG(output.st_mode) && output.st_size;
	const char *role = has_contents ? role_in_command(settings, path, &output) : NULL;

	return !role || fail(error, ERROR_USAGE,
			     "the output would overwrite %s, which is %s; choose another file with -o",
			     path ?: "the file behind standard output", role);
}
