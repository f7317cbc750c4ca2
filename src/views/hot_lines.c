/* --by line: the samples of each function, by the line of source that they found running. */
#include <inttypes.h>

#include "base/compare.h"
#include "trace/sample.h"
#include "views/json.h"
#include "views/words.h"

enum { SAMPLES_WIDTH = 7 };

/* A line as it is within one function that has code of its own; or, with no location, all of that function.
 */
struct hot_spot {
	const struct function *function;
	const struct code_location *location; /* the first that was sampled */
	uint64_t cpu_ns, samples;
	struct hot_spot *whole; /* its function's */
};

struct hot_lines {
	struct view view;
	GHashTable *spots;
	struct hot_spot all;
	bool started;
};

/* Without source, each instruction is a spot of its own. A function's whole comes before its lines. */
static int compare_places(const struct code_location *a, const struct code_location *b)
{
	if (!a || !b)
		return !!a - !!b;
	return g_strcmp0(a->file, b->file)
		       ?: compare_numbers(a->file ? a->line : a->offset, b->file ? b->line : b->offset)
		       ?: compare_numbers(a->sampled->id, b->sampled->id);
}

static guint hash_spot(const void *key)
{
	const struct hot_spot *spot = key;
	const struct code_location *location = spot->location;

	return spot->function->id * 65599 + (!location	      ? 0
					     : location->file ? location->line
							      : location->offset);
}

static gboolean equal_spots(const void *left, const void *right)
{
	const struct hot_spot *a = left, *b = right;

	return a->function == b->function && !compare_places(a->location, b->location);
}

static void count_sample(struct hot_spot *spot, const struct event *sample)
{
	spot->cpu_ns += sample->sample.cpu_ns;
	spot->samples++;
}

static struct hot_spot *find_spot(struct hot_lines *self, struct hot_spot key)
{
	struct hot_spot *spot = g_hash_table_lookup(self->spots, &key);

	if (!spot) {
		g_hash_table_add(self->spots, spot = g_memdup2(&key, sizeof key));
		spot->whole = key.whole ?: spot;
	}
	return spot;
}

static void add_sample(struct hot_lines *self, const struct event *sample)
{
	struct backtrace frames = sample->backtrace;

	if (!frames.count)
		return;
	const struct function *function =
		frames.locations[MIN(sample_real_frame(frames), frames.count - 1)]->sampled;

	if (!function || !frames.locations[0]->sampled)
		return;
	struct hot_spot *whole = find_spot(self, (struct hot_spot){ .function = function });

	count_sample(&self->all, sample);
	count_sample(whole, sample);
	/* The kernel's code, and generated code, have no places that would mean anything. */
	if (frames.locations[0]->file || frames.locations[0]->offset)
		count_sample(
			find_spot(self, (struct hot_spot){ function, frames.locations[0], .whole = whole }),
			sample);
}

static int compare_spots(const void *left, const void *right)
{
	const struct hot_spot *a = left, *b = right;

	return compare_numbers(b->whole->cpu_ns, a->whole->cpu_ns) ?: compare_numbers(a->function->id, b->function->id) ?: compare_numbers(b->cpu_ns, a->cpu_ns) ?: compare_places(a->location, b->location);
}

static void write_cells(const struct hot_lines *self, GString *out, const struct hot_spot *spot)
{
	size_t start = out->len;

	words_share(out, spot->cpu_ns, self->all.cpu_ns);
	words_align_right(out, start, WORDS_SHARE_WIDTH);
	text_append(out, "  ");
	words_duration_column(out, spot->cpu_ns);
	g_string_append_printf(out, "  %*" PRIu64 "  ", SAMPLES_WIDTH, spot->samples);
}

static void write_text(const struct hot_lines *self, GString *out, const struct hot_spot *spot)
{
	const struct view_options *options = &self->view.options;

	if (!spot->location) {
		text_append(out, "\n");
		write_cells(self, out, spot);
		words_function(out, options, spot->function, PAINT_NONE);
		text_append(out, "\n");
		return;
	}
	struct code_location line = *spot->location;

	line.column = 0;
	write_cells(self, out, spot);
	text_append(out, "  ");
	words_source_line(out, &line);
	if (line.sampled != spot->function) {
		text_append(out, ", in ");
		text_name(out, view_label(options, line.sampled));
	}
	text_append(out, "\n");
}

static void write_json_amounts(const struct hot_lines *self, GString *out, const struct hot_spot *spot)
{
	json_key(out, "share");
	g_string_append_printf(out, "%.6f", (double)spot->cpu_ns / (double)MAX(self->all.cpu_ns, 1));
	json_number(out, "cpu_ns", spot->cpu_ns);
	json_number(out, "samples", spot->samples);
	json_end(out);
}

static void write_json(const struct hot_lines *self, GString *out, const struct hot_spot *spot)
{
	const struct view_options *options = &self->view.options;
	const struct code_location *location = spot->location;

	json_begin(out, location ? "line" : "subtotal");
	json_function(out, options, spot->function);
	if (location && location->file) {
		json_string(out, "file", location->file);
		json_number(out, "line", location->line);
	} else if (location) {
		json_number(out, "offset", location->offset);
	}
	if (location && location->sampled != spot->function)
		json_string(out, "inlined", view_name(options, location->sampled));
	write_json_amounts(self, out, spot);
}

static void print_report(const struct hot_lines *self)
{
	const struct view_options *options = &self->view.options;
	g_autoptr(GList) spots = g_list_sort(g_hash_table_get_keys(self->spots), compare_spots);
	GString *out = self->view.output->text;
	bool is_json = options->format == FORMAT_JSON;

	if (!is_json) {
		words_paint(out, options, PAINT_BOLD);
		text_append(out, " SHARE       CPU  SAMPLES  FUNCTION AND LINE");
		words_paint(out, options, PAINT_NONE);
		text_append(out, "\n");
	}
	for (const GList *link = spots; link; link = link->next) {
		const struct hot_spot *spot = link->data;

		if (spot->samples >= options->min_calls)
			(is_json ? write_json : write_text)(self, out, spot);
		output_commit(self->view.output);
	}
	if (is_json) {
		json_begin(out, "total");
		write_json_amounts(self, out, &self->all);
	} else {
		text_append(out, "\n");
		write_cells(self, out, &self->all);
		text_append(out, "total\n");
	}
}

static enum verdict hot_lines_event(struct sink *sink, const struct event *event)
{
	struct hot_lines *self = (struct hot_lines *)sink;

	view_note(sink, event);
	self->started = true;
	if (event->kind == EVENT_SAMPLE)
		add_sample(self, event);
	return VERDICT_CONTINUE;
}

static bool hot_lines_close(struct sink *sink, GError **error)
{
	struct hot_lines *self = (struct hot_lines *)sink;

	if (self->all.samples)
		print_report(self);
	else if (self->started && !self->view.options.interval_ns)
		view_warn(&self->view, "--by line needs samples, and there are none; record with --sample");
	g_hash_table_unref(self->spots);
	return view_close(sink, error);
}

struct sink *hot_lines_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { sink_wants_nothing, hot_lines_event, view_flush,
					     .close = hot_lines_close };
	struct hot_lines *self = view_alloc(sizeof *self, &ops, output, options);

	self->spots = g_hash_table_new_full(hash_spot, equal_spots, g_free, NULL);
	return &self->view.sink;
}
