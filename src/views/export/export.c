#include "views/export/export.h"

#include <unistd.h>

#include "base/error.h"
#include "views/export/formats.h"
#include "views/words.h"

static const struct export_format formats[] = {
	{ "html", .write = html_write, .stacks = true, .timeline = true, .heap = true },
	{ "flamegraph", .write = flamegraph_write, .stacks = true },
	{ "chrome", .stream = chrome_new },
	{ "pprof", .write = pprof_write, .stacks = true, .heap = true, .binary = true },
	{ "callgrind", .write = callgrind_write },
	{ "dot", .write = dot_write },
	{ "folded", .write = folded_write, .stacks = true },
	{ "raw", .stream = raw_new },
	{ "recording", .stream = copy_new, .binary = true },
};

char *export_format_names(void)
{
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		g_string_append_printf(names, "%s%s", i ? "|" : "", formats[i].name);
	return g_string_free(names, false);
}

const struct export_format *export_format_find(const char *name, GError **error)
{
	g_autofree char *names = export_format_names();

	for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
		if (strcmp(formats[i].name, name) == 0)
			return &formats[i];
	fail(error, ERROR_USAGE, "cannot use '%s'; choose one of %s", name, names);
	return NULL;
}

bool export_check(const struct export_format *format, const struct view_options *options, GError **error)
{
	g_autofree char *names = export_format_names();

	if (!format)
		return fail(error, ERROR_USAGE, "export needs a format; add --format=%s", names);
	if (options->nodes && format->write != dot_write)
		return fail(error, ERROR_USAGE, "--nodes shapes --format=dot alone; drop it");
	return true;
}

/* No channel is over 0xff less the widest shading. */
uint32_t export_layer_color(enum layer layer)
{
	static const uint32_t colors[] = { 0xe0a060, 0x68b0d0, 0xb898d8, 0x80b878,
					   0xd88080, 0xc0b858, 0x98a0a8 };

	return colors[layer % G_N_ELEMENTS(colors)];
}

uint32_t export_color(const struct function *function)
{
	uint32_t hash = g_str_hash(function->name) * 2654435761U;

	return export_layer_color(function->layer) + (hash >> 28) * 0x010101 + (hash >> 4 & 0x0f0f0f);
}

/* Stacks are not asked for, since a recording that has none would then make some up from its callers. */
static unsigned export_wants(struct sink *sink, const struct function *function)
{
	bool shows_heap = ((struct exporter *)sink)->format->heap && function && function->layer != LAYER_SYS;

	return digest_wants(sink, function) |
	       (shows_heap ? live_allocations_wants(function) & WANT_VALUES : 0);
}

static enum verdict export_event(struct sink *sink, const struct event *event)
{
	struct exporter *exporter = (struct exporter *)sink;

	digest_add(&exporter->digest, event);
	if (exporter->format->heap)
		live_allocations_add(&exporter->heap, event);
	if (exporter->timeline) {
		timeline_add(exporter->timeline, event);
		processes_add(&exporter->processes, event);
	}
	return VERDICT_CONTINUE;
}

static void limit_depth(struct exporter *exporter)
{
	struct paths *paths = &exporter->digest.paths;
	uint32_t deepest = 0;

	for (unsigned id = 0; id < paths->all->len; id++)
		deepest = MAX(deepest, ((struct path *)paths->all->pdata[id])->depth);
	if (deepest <= EXPORT_DEPTH_MAX)
		return;
	paths_limit_depth(paths, EXPORT_DEPTH_MAX);

	char *warning = g_strdup_printf(
		"calls nest %u deep; those below level %d are shown side by side at that level", deepest,
		EXPORT_DEPTH_MAX);

	view_warn(&exporter->view, "%s", warning);
	g_ptr_array_add(exporter->digest.warnings, warning);
}

static void write_digest(struct exporter *exporter)
{
	view_check(&exporter->view, paths_complaint(&exporter->digest.paths));
	if (!exporter->digest.profile.rows->len && exporter->processes.all->len < 2)
		view_warn(&exporter->view,
			  "there are no calls to export; check the filters, and 'tracer info'");
	digest_finish(&exporter->digest, &exporter->view.options);
	if (exporter->format->stacks)
		limit_depth(exporter);
	paths_sort(&exporter->digest.paths);
	exporter->format->write(exporter, exporter->view.output->text);
}

static bool export_close(struct sink *sink, GError **error)
{
	struct exporter *exporter = (struct exporter *)sink;

	if (exporter->digest.command)
		write_digest(exporter);
	digest_clear(&exporter->digest);
	processes_clear(&exporter->processes);
	live_allocations_clear(&exporter->heap);
	g_clear_pointer(&exporter->timeline, timeline_free);
	return view_close(sink, error);
}

struct sink *export_new(const struct export_format *format, struct output *output,
			const struct view_options *options, GError **error)
{
	static const struct sink_ops ops = { export_wants, export_event, view_flush, .close = export_close };

	if (format->binary && isatty(output->fd)) {
		output_close(output, NULL);
		fail(error, ERROR_USAGE, "%s is binary, and the output is a terminal; name a file with -o",
		     format->name);
		return NULL;
	}
	if (format->stream)
		return format->stream(output, options);

	struct exporter *exporter = view_alloc(sizeof(*exporter), &ops, output, options);

	exporter->format = format;
	digest_init(&exporter->digest, false);
	processes_init(&exporter->processes);
	live_allocations_init(&exporter->heap);
	if (format->timeline)
		exporter->timeline = timeline_new();
	return &exporter->view.sink;
}
