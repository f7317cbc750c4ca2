/* The graph: merged call paths with their counts and times, for the whole run or around some functions. */
#include "views/function_pattern.h"
#include "views/json.h"
#include "views/models/paths.h"
#include "views/namesakes.h"
#include "views/words.h"

enum { GUIDE_WIDTH = 3 };

struct graph {
	struct view view;
	struct paths paths;
};

/* One set of paths, as it is printed. */
struct section {
	const struct view *view;
	const char *direction; /* in JSON */
	const char *heading;
	uint64_t whole_ns;
	int calls_width;
	GHashTable *namesakes;
	GString *guides; /* the vertical lines that pass the current path, one for each level */
};

/* Unlinks the paths on which no function has enough calls. */
static void prune(struct paths *paths, uint64_t min_calls)
{
	g_autofree bool *kept = g_new0(bool, paths->all->len);

	for (unsigned id = paths->all->len - 1; id > 0; id--) {
		const struct path *path = paths->all->pdata[id];

		if (kept[id] || path_count(path) >= min_calls)
			kept[id] = kept[path->parent->id] = true;
	}
	for (unsigned id = 0; id < paths->all->len; id++) {
		struct path *path = paths->all->pdata[id];

		for (struct path **link = &path->child; *link;) {
			if (kept[(*link)->id])
				link = &(*link)->sibling;
			else
				*link = (*link)->sibling;
		}
	}
}

static void write_guides(struct section *section, GString *out, const struct path *path)
{
	uint32_t level = path->depth - 1, wrapped = words_wrapped_depth(level);

	if (!level)
		return;
	g_string_truncate(section->guides, (size_t)(level - 1) * GUIDE_WIDTH);
	words_paint(out, &section->view->options, PAINT_FAINT);
	if (wrapped)
		g_string_append_printf(out, "+%u ", wrapped);
	text_append(out, section->guides->str + (size_t)(wrapped ? wrapped - 1 : 0) * GUIDE_WIDTH);
	text_append(out, path->sibling ? "|- " : "`- ");
	words_paint(out, &section->view->options, PAINT_NONE);
	text_append(section->guides, path->sibling ? "|  " : "   ");
}

static void write_text(struct section *section, GString *out, const struct path *path)
{
	size_t start = out->len;

	words_share(out, path->total_ns, section->whole_ns);
	words_align_right(out, start, WORDS_SHARE_WIDTH);
	text_append(out, "  ");
	words_duration_column(out, path->total_ns);
	text_append(out, "  ");
	words_duration_column(out, path->self_ns);
	g_string_append_printf(out, "  %*" G_GUINT64_FORMAT "  ", section->calls_width, path_count(path));
	write_guides(section, out, path);
	namesakes_write(out, &section->view->options, path->function,
			namesakes_confuse(section->namesakes, path->function));
	text_append(out, path->recursive ? " (recursive)\n" : "\n");
}

static void write_json(const struct section *section, GString *out, const struct path *path)
{
	json_begin(out, "path");
	json_string(out, "direction", section->direction);
	json_number(out, "id", path->id);
	json_number(out, "parent", path->parent->id);
	json_number(out, "depth", path->depth - 1);
	json_function(out, &section->view->options, path->function);
	json_number(out, "calls", path->calls);
	json_number(out, "errors", path->errors);
	if (path->samples)
		json_number(out, "samples", path->samples);
	json_number(out, "total_ns", path->total_ns);
	json_number(out, "self_ns", path->self_ns);
	json_end(out);
}

static void write_heading(struct section *section, GString *out, const struct paths *paths)
{
	uint64_t most = 0;
	bool has_calls = false, has_samples = false;

	for (unsigned id = 1; id < paths->all->len; id++) {
		const struct path *path = paths->all->pdata[id];

		most = MAX(most, path_count(path));
		has_calls |= path->calls;
		has_samples |= path->samples;
		namesakes_add(section->namesakes, path->function);
	}
	const char *counted = !has_samples ? "CALLS" : has_calls ? "CALLS/SAMPLES" : "SAMPLES";

	section->calls_width = (int)MAX(words_digits(most), strlen(counted));
	words_paint(out, &section->view->options, PAINT_BOLD);
	g_string_append_printf(out, " SHARE     TOTAL      SELF  %*s  %s", section->calls_width, counted,
			       section->heading);
	words_paint(out, &section->view->options, PAINT_NONE);
	text_append(out, paths->root->child ? "\n" : "\nNo calls were traced.\n");
}

static void print_section(const struct graph *graph, struct paths *paths, const char *direction,
			  const char *heading)
{
	const struct view *view = &graph->view;
	bool json = view->options.format == FORMAT_JSON;
	g_autoptr(GString) guides = g_string_new(NULL);
	g_autoptr(GHashTable) namesakes = namesakes_new();
	struct section section = { view,
				   direction,
				   heading,
				   graph->paths.root->total_ns,
				   .namesakes = namesakes,
				   .guides = guides };
	const struct path *path = paths->root;

	paths_sort(paths);
	if (!json)
		write_heading(&section, view->output->text, paths);
	prune(paths, view->options.min_calls);
	if (paths->all->len > 1 && !paths->root->child)
		view_warn(view, "no path has %u calls; lower --min", view->options.min_calls);
	while ((path = path_next(path, paths->root, true)) &&
	       output_commit(view->output) == VERDICT_CONTINUE) {
		if (json)
			write_json(&section, view->output->text, path);
		else
			write_text(&section, view->output->text, path);
	}
}

static void print_around(const struct graph *graph, struct function_pattern *around)
{
	const struct view *view = &graph->view;
	g_autoptr(GHashTable) chosen = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) asked = g_hash_table_new(NULL, NULL);
	struct paths callers, callees;

	paths_init(&callers, false);
	paths_init(&callees, false);
	for (unsigned id = 1; id < graph->paths.all->len; id++) {
		const struct path *path = graph->paths.all->pdata[id];
		void *function = (void *)path->function;

		if (g_hash_table_add(asked, function) && function_pattern_matches(around, path->function))
			g_hash_table_add(chosen, function);
		if (path->outermost && g_hash_table_contains(chosen, function))
			paths_add_around(path, &callers, &callees);
	}
	if (callers.root->child) {
		print_section(graph, &callers, "callers", "FUNCTION, AND WHO CALLED IT");
		text_append(view->output->text, view->options.format == FORMAT_JSON ? "" : "\n");
		print_section(graph, &callees, "callees", "FUNCTION, AND WHAT IT CALLED");
	}
	paths_clear(&callers);
	paths_clear(&callees);
	view_check(view, function_pattern_complaint(around));
}

static void print_graph(struct graph *graph)
{
	if (graph->view.options.around)
		print_around(graph, graph->view.options.around);
	else
		print_section(graph, &graph->paths, "callees", "CALL PATH");

	view_check(&graph->view, paths_complaint(&graph->paths));
}

static enum verdict graph_event(struct sink *sink, const struct event *event)
{
	view_note(sink, event);
	paths_add(&((struct graph *)sink)->paths, event);
	return VERDICT_CONTINUE;
}

static bool graph_close(struct sink *sink, GError **error)
{
	struct graph *graph = (struct graph *)sink;

	if (graph->paths.started)
		print_graph(graph);
	paths_clear(&graph->paths);
	return view_close(sink, error);
}

struct sink *graph_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { view_wants_functions, graph_event, view_flush,
					     .close = graph_close };
	struct graph *graph = view_alloc(sizeof(*graph), &ops, output, options);

	paths_init(&graph->paths, true);
	return &graph->view.sink;
}
