#include "cli/commands/record.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/commands/live.h"
#include "cli/overwrite.h"
#include "cli/pipeline.h"
#include "trace/recording/recording.h"
#include "trace/segments.h"
#include "views/leaks/scan_stage.h"

/* A regular file is made at the first write, so that a program that fails to start costs no recording. */
struct destination {
	char *path;
	const volatile sig_atomic_t *hurry;
	struct output *output;
	uint64_t *written; /* counts its bytes; may be NULL */
	GError *error;
};

/* What an earlier file of the same name becomes. */
static char *old_path(const struct destination *destination)
{
	return g_strconcat(destination->path, ".old", NULL);
}

/* A rename over a file makes ext4 write the renamed one out, which holds up the program. An exchange does
 * not. */
static bool replace(const char *path, const char *old)
{
	if (g_file_test(old, G_FILE_TEST_IS_REGULAR) &&
	    renameat2(AT_FDCWD, path, AT_FDCWD, old, RENAME_EXCHANGE) == 0)
		return unlink(path) == 0;
	return rename(path, old) == 0 || errno == ENOENT;
}

static bool create_file(struct destination *destination, GError **error)
{
	g_autofree char *old = old_path(destination);

	if (!replace(destination->path, old))
		return fail(error, ERROR_FAILED, "cannot keep %s as %s: %s; choose another file with -o",
			    destination->path, old, g_strerror(errno));

	/* It holds the program's data, so it is for its owner alone. */
	int fd = open(destination->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);

	if (fd < 0)
		return output_fail(destination->path, errno, error);
	destination->output = output_adopt(fd, destination->path, destination->hurry);
	return true;
}

static bool destination_write(void *context, const void *bytes, size_t size)
{
	struct destination *destination = context;

	if (!destination->output && !create_file(destination, &destination->error))
		return false;
	if (destination->written)
		*destination->written += size;
	text_append_bytes(destination->output->text, bytes, size);
	return output_flush(destination->output) == VERDICT_CONTINUE;
}

static bool destination_close(void *context, GError **error)
{
	g_autofree struct destination *destination = context;

	g_free(destination->path);
	if (!destination->error)
		return !destination->output || output_close(destination->output, error);
	g_propagate_error(error, destination->error);
	return false;
}

/* The program's own output would damage the recording, so it goes to standard error instead. */
static bool take_stdout(struct destination *destination, GError **error)
{
	if (isatty(STDOUT_FILENO))
		return fail(error, ERROR_USAGE,
			    "a recording is not text; redirect standard output, or name a file with -o");

	destination->output = output_open(NULL, destination->hurry, error);
	if (destination->output)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	return destination->output;
}

static bool destination_prepare(struct destination *destination, const char *path, GError **error)
{
	struct stat status;

	if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
		return take_stdout(destination, error);
	if (stat(path, &status) == 0 ? !S_ISREG(status.st_mode) : errno != ENOENT || !*path) {
		destination->output = output_open(path, destination->hurry, error);
		return destination->output;
	}
	/* It is the file behind a symbolic link that is replaced. */
	destination->path = g_file_test(path, G_FILE_TEST_IS_SYMLINK) ? realpath(path, NULL) : NULL;
	destination->path = destination->path ?: g_strdup(path);
	g_autofree char *directory = g_path_get_dirname(destination->path);

	return access(directory, W_OK | X_OK) == 0 || output_fail(path, errno, error);
}

static bool check_replacement(const struct settings *settings, const struct destination *destination,
			      GError **error)
{
	if (!destination->path ||
	    (!settings->size_max && !g_file_test(destination->path, G_FILE_TEST_EXISTS)))
		return true;
	g_autofree char *old = old_path(destination);

	return overwrite_check(settings, destination->path, error) && overwrite_check(settings, old, error);
}

static struct sink *new_writer(const struct settings *settings, struct destination *destination)
{
	struct byte_sink bytes = { destination_write, destination_close, destination };
	unsigned wants = WANT_CALLER | WANT_SOURCE | (settings->show.no_values ? 0 : WANT_VALUES) |
			 (settings->show.frames || settings->view == VIEW_LEAKS ? WANT_BACKTRACE : 0) |
			 (settings->show.frames ? WANT_SIGNAL_STACK : 0);

	if (!(wants & WANT_BACKTRACE) && !settings->trace.selection.samples)
		wants |= WANT_LINES_LATER;
	destination->hurry = settings->trace.hurry;
	return recording_writer_new(bytes, wants, settings->show.style.limits);
}

static struct sink *feed_writer(struct settings *settings, struct sink *writer, GError **error)
{
	return pipeline_feed(settings, settings->view == VIEW_LEAKS ? scan_stage_new(writer) : writer, error);
}

/* --max-size: a recording that has half the size is ended, and becomes the old one as the next begins. */
struct pieces {
	const struct settings *settings;
	char *path;
	uint64_t written;
	uint64_t full; /* what is written by the time that the piece must end; 0 before its first event */
};

static uint64_t piece_lag(const struct pieces *pieces)
{
	return MIN(pieces->settings->size_max / 8, RECORDING_LAG_MAX);
}

/* A piece begins with the open calls. Even if those fill it, it must take as much again of new events. */
static uint64_t piece_end(void *context, uint64_t time_ns, bool is_flush)
{
	struct pieces *pieces = context;

	if (!pieces->full)
		pieces->full = MAX(pieces->settings->size_max / 2 - piece_lag(pieces), 2 * pieces->written);
	return pieces->written >= pieces->full ? time_ns : 0;
}

static struct sink *open_piece(void *context, GError **error)
{
	struct pieces *pieces = context;
	struct destination *destination = g_new(struct destination, 1);

	*destination = (struct destination){ g_strdup(pieces->path), .written = &pieces->written };
	pieces->written = pieces->full = 0;

	struct sink *writer = new_writer(pieces->settings, destination);

	recording_writer_limit_lag(writer, piece_lag(pieces));
	return writer;
}

static bool close_pieces(void *context, GError **error)
{
	g_free(((struct pieces *)context)->path);
	g_free(context);
	return true;
}

static struct sink *new_pieces(const struct settings *settings, const char *path)
{
	static const struct segment_ops ops = { piece_end, open_piece, .close = close_pieces };
	struct pieces *pieces = g_new(struct pieces, 1);

	*pieces = (struct pieces){ settings, .path = g_strdup(path) };
	return segments_new(open_piece(pieces, NULL), &ops, pieces);
}

static struct sink *open_writer(struct settings *settings, GError **error)
{
	struct destination *destination = g_new0(struct destination, 1);
	struct sink *writer = NULL;

	destination->hurry = settings->trace.hurry;
	if (destination_prepare(destination, settings->output ?: RECORDING_DEFAULT_PATH, error) &&
	    check_replacement(settings, destination, error)) {
		if (!settings->size_max)
			return feed_writer(settings, new_writer(settings, destination), error);
		if (destination->path)
			writer = new_pieces(settings, destination->path);
		else
			fail(error, ERROR_USAGE, "--max-size needs a regular file; name one with -o");
	}
	destination_close(destination, NULL);
	return writer ? feed_writer(settings, writer, error) : NULL;
}

int record_run(struct settings *settings, GError **error)
{
	return live_trace(settings, open_writer, error);
}
