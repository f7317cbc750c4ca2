#include "views/tui/tui.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "views/info.h"
#include "views/tui/browser.h"

enum { CALLS_SIZE_MAX = 16 << 20 };

struct tui {
	struct view view;
	struct digest digest;
	struct screen *screen;
	struct sink *info; /* writes to info_fd */
	int info_fd;
	struct sink *tree;    /* writes to calls; NULL once that is full */
	struct output *calls; /* whose text is never flushed */
	struct output *tree_output;
};

static void close_tree(struct tui *tui)
{
	struct sink *tree = g_steal_pointer(&tui->tree);

	if (tree)
		tree->ops->close(tree, NULL);
}

static void add_to_calls(struct tui *tui, const struct event *event)
{
	tui->tree->ops->event(tui->tree, event);
	if (tui->tree_output->text->len < CALLS_SIZE_MAX)
		return;
	close_tree(tui);
	g_string_append_printf(tui->calls->text,
			       "The page is full. For later calls, start again with --time-range %.6fs~\n",
			       (double)event->time_ns / 1e9);
}

static unsigned tui_wants(struct sink *sink, const struct function *function)
{
	return digest_wants(sink, function) | view_wants_calls(sink, function);
}

/* The tree without its heading, which the page has. */
static const char *calls_text(const struct tui *tui)
{
	const char *text = tui->calls->text->str;

	return g_str_has_prefix(text, "DURATION") ? strchr(text, '\n') + 1 : text;
}

static enum verdict tui_event(struct sink *sink, const struct event *event)
{
	struct tui *tui = (struct tui *)sink;

	digest_add(&tui->digest, event);
	if (tui->tree)
		add_to_calls(tui, event);
	return tui->info->ops->event(tui->info, event);
}

/* What the info command prints, after the warnings, which the screen would otherwise cover. */
static char *read_info(const struct tui *tui)
{
	g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(tui->info_fd, false, NULL);
	const GPtrArray *warnings = tui->digest.warnings;
	GString *text = g_string_new(NULL);

	for (unsigned i = 0; i < warnings->len; i++)
		g_string_append_printf(text, "warning    %s\n", (char *)warnings->pdata[i]);
	if (file)
		g_string_append_len(text, g_mapped_file_get_contents(file),
				    (gssize)g_mapped_file_get_length(file));
	return g_string_free(text, false);
}

static bool tui_close(struct sink *sink, GError **error)
{
	struct tui *tui = (struct tui *)sink;
	bool fine = tui->info->ops->close(tui->info, error);

	close_tree(tui);
	if (fine && tui->digest.command) {
		digest_finish(&tui->digest, &tui->view.options);

		g_autofree char *info = read_info(tui);

		browser_run(tui->screen, &tui->digest, info, calls_text(tui));
	}
	g_string_truncate(tui->calls->text, 0);
	output_close(tui->calls, NULL);
	screen_close(tui->screen);
	close(tui->info_fd);
	digest_clear(&tui->digest);
	return view_close(sink, fine ? error : NULL) && fine;
}

struct sink *tui_new(struct output *output, const struct view_options *options,
		     const struct recording_facts *facts, GError **error)
{
	static const struct sink_ops ops = { tui_wants, tui_event, view_flush, .close = tui_close };
	struct screen *screen = screen_open(options->color, error);
	int info_fd = screen ? memfd_create("info", MFD_CLOEXEC) : -1;

	if (info_fd < 0) {
		if (screen)
			fail(error, ERROR_FAILED, "cannot make a file in memory: %s", g_strerror(errno));
		g_clear_pointer(&screen, screen_close);
		output_close(output, NULL);
		return NULL;
	}

	struct tui *tui = view_alloc(sizeof(*tui), &ops, output, options);

	digest_init(&tui->digest, true);
	tui->calls = output_open_part(output);
	tui->tree_output = output_open_part(tui->calls);
	tui->tree = view_new(VIEW_TREE, tui->tree_output, options);
	tui->screen = screen;
	tui->info_fd = info_fd;
	tui->info = info_new(output_borrow(info_fd, "a file in memory", NULL), options, facts);
	return &tui->view.sink;
}
