/* The summary: a profile, sorted and grouped, as a table, CSV or JSON. */
#include "base/compare.h"
#include "views/bars.h"
#include "views/columns.h"
#include "views/csv.h"
#include "views/json.h"
#include "views/models/thread_names.h"
#include "views/namesakes.h"
#include "views/words.h"

enum { OUTSIDE_MIN_NS = 10000000, OUTSIDE_SHARE = 10 }; /* see outside_cpu() */

struct summary {
	struct view view;
	struct profile profile;
};

/* A function's row; or the sum of some rows, of which this is the first. */
struct entry {
	const struct profile_row *row;
	uint64_t values[COLUMN_COUNT];
	bool is_uncertain;
	GArray *members;    /* of a sum: struct entry */
	uint64_t worked_ns; /* of a thread or of the whole: its CPU time, in calls or not */
};

/* What is printed. */
struct report {
	const struct view_options *options;
	GString *out;
	GArray *groups; /* struct entry; there is one unless the user asked for more */
	GHashTable *namesakes;
	GHashTable *thread_names;
	struct entry whole;
	uint32_t known, shown; /* the columns, as bits */
	size_t widths[COLUMN_COUNT];
	bool has_uncertain;
};

static void add_up(struct entry *sum, const struct entry *entry)
{
	for (int key = 0; key < COLUMN_COUNT; key++)
		if (columns[key].adds_up)
			sum->values[key] += entry->values[key];
}

/* The CPU time that no row has, as that of generated code. 0 if that is too little to tell from noise. */
static uint64_t outside_cpu(const struct entry *sum)
{
	uint64_t outside_ns = sum->worked_ns - MIN(sum->values[COLUMN_CPU], sum->worked_ns);

	return outside_ns >= MAX(OUTSIDE_MIN_NS, sum->worked_ns / OUTSIDE_SHARE) ? outside_ns : 0;
}

static uint64_t all_cpu(const struct entry *sum)
{
	return sum->values[COLUMN_CPU] + outside_cpu(sum);
}

/* Large values come first, and names in alphabetical order. */
static int compare_by(const struct view_options *options, int key, const struct entry *a,
		      const struct entry *b)
{
	if (key == COLUMN_NAME)
		return strcmp(view_label(options, a->row->function), view_label(options, b->row->function));
	return compare_numbers(b->values[key], a->values[key]);
}

static int compare_entries(const void *a, const void *b, void *context)
{
	const struct view_options *options = context;
	const struct column_order *order = &options->summary.order;
	int result = 0;

	for (int i = 0; !result && i < order->count; i++)
		result = compare_by(options, order->keys[i], a, b);
	result = result ?: compare_by(options, COLUMN_SELF, a, b);
	/* Most sampled functions have no self time at all. */
	if (!result && !((const struct entry *)a)->values[COLUMN_SELF])
		result = compare_by(options, COLUMN_TOTAL, a, b);
	return result ?: compare_by(options, COLUMN_NAME, a, b);
}

static int compare_groups(const void *a, const void *b, void *context)
{
	const struct view_options *options = context;
	const struct profile_row *first = ((const struct entry *)a)->row,
				 *second = ((const struct entry *)b)->row;
	int key = options->summary.order.count ? options->summary.order.keys[0] : COLUMN_SELF;

	if (key == COLUMN_NAME)
		return first->tid - second->tid ?: strcmp(first->function->module, second->function->module);
	if (key == COLUMN_CPU)
		return compare_numbers(all_cpu(b), all_cpu(a));
	return compare_by(options, columns[key].adds_up ? key : COLUMN_SELF, a, b);
}

static struct entry *find_group(struct report *report, GHashTable *positions, const struct profile_row *row)
{
	bool by_module = report->options->summary.grouping == GROUP_MODULE;
	char *name = by_module ? g_strdup(row->function->module) : g_strdup_printf("%d", row->tid);
	unsigned position = GPOINTER_TO_UINT(g_hash_table_lookup(positions, name));

	if (!position) {
		struct entry group = { .row = row,
				       .members = g_array_new(false, false, sizeof(struct entry)) };

		position = g_array_append_val(report->groups, group)->len;
	}
	g_hash_table_insert(positions, name, GUINT_TO_POINTER(position));
	return &g_array_index(report->groups, struct entry, position - 1);
}

/* A thread that has made no call gets a group only if it has been busy. */
static void add_work(struct report *report, GHashTable *positions, const struct profile *profile)
{
	if (!profile->tells_waits || profile->samples)
		return;
	report->whole.worked_ns = profile->worked_ns;
	for (unsigned i = 0; i < profile->threads->len; i++) {
		const struct profile_row *thread = profile->threads->pdata[i];

		if (thread->self_ns >= OUTSIDE_MIN_NS)
			find_group(report, positions, thread)->worked_ns += thread->self_ns;
	}
}

static void gather(struct report *report, const struct profile *profile)
{
	g_autoptr(GHashTable) positions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (unsigned i = 0; i < profile->rows->len; i++) {
		struct entry entry = { .row = profile->rows->pdata[i] };
		struct entry *group = find_group(report, positions, entry.row);

		namesakes_add(report->namesakes, entry.row->function);
		columns_measure(entry.row, entry.values);
		entry.is_uncertain = profile_is_uncertain(profile, entry.row);
		report->has_uncertain |= entry.is_uncertain && entry.row->calls >= report->options->min_calls;
		add_up(group, &entry);
		add_up(&report->whole, &entry);
		if (MAX(entry.row->calls, entry.row->samples) >= report->options->min_calls)
			g_array_append_val(group->members, entry);
	}
	add_work(report, positions, profile);
	g_array_sort_with_data(report->groups, compare_groups, (void *)report->options);
	for (unsigned i = 0; i < report->groups->len; i++)
		g_array_sort_with_data(g_array_index(report->groups, struct entry, i).members,
				       compare_entries, (void *)report->options);
}

static bool has_absences(const struct profile *profile)
{
	return profile->blocked.count || profile->preempted.count;
}

static uint32_t default_columns(const struct profile *profile)
{
	const uint32_t of_calls =
		1U << COLUMN_CPU | 1U << COLUMN_AVERAGE | 1U << COLUMN_CALLS | 1U << COLUMN_ERRORS;
	uint32_t shown = COLUMNS_DEFAULT | 1U << COLUMN_OFF_CPU | 1U << COLUMN_SAMPLES;

	return profile_has_only_samples(profile) ? shown & ~of_calls : shown;
}

static uint32_t known_columns(const struct profile *profile)
{
	return COLUMNS_ALL & ~(has_absences(profile) ? 0 : 1U << COLUMN_OFF_CPU) &
	       ~(profile->tells_waits || profile->samples ? 0 : 1U << COLUMN_CPU) &
	       ~(profile->samples ? 0 : 1U << COLUMN_SAMPLES);
}

/*
 * A table shows the columns that it is sorted by. Other formats are for programs, and default to all. In CSV
 * the intervals share one heading, so each has even the columns that it has no figures for.
 */
static uint32_t choose_columns(const struct view_options *options, const struct profile *profile)
{
	const struct summary_options *summary = &options->summary;
	bool all = options->style.limits.verbose || options->format != FORMAT_TEXT;
	uint32_t known =
		options->format == FORMAT_CSV && options->interval_ns ? COLUMNS_ALL : known_columns(profile);
	uint32_t shown = summary->columns ?: all ? COLUMNS_ALL : default_columns(profile);

	for (int i = 0; i < summary->order.count; i++)
		shown |= 1U << summary->order.keys[i];
	return options->format == FORMAT_JSON ? known : shown & known;
}

static int key_at(const struct report *report, int position)
{
	return report->options->format == FORMAT_TEXT ? (int)columns_in_table(position) : position;
}

#define FOR_EACH_SHOWN(key, report)                                                                          \
	for (int position = 0, key; (key) = key_at(report, position), position < COLUMN_COUNT; position++)   \
		if ((report)->shown >> (key)&1)

static void write_raw_value(const struct report *report, const struct entry *entry, int key)
{
	uint64_t whole = report->whole.values[key];

	if (columns[key].unit == UNIT_SHARE)
		g_string_append_printf(report->out, "%.6f",
				       whole ? (double)entry->values[key] / (double)whole : 0);
	else
		text_unsigned(report->out, entry->values[key]);
}

static void table_cells(const struct report *report, const struct entry *entry, bool is_sum)
{
	GString *out = report->out;

	FOR_EACH_SHOWN (key, report) {
		size_t start = out->len;

		if (!is_sum || columns[key].adds_up)
			columns_write(out, key, entry->values[key], report->whole.values[key]);
		words_align_right(out, start, report->widths[key]);
		text_append(out, key == COLUMN_SELF && entry->is_uncertain ? "? " : "  ");
	}
}

static void table_heading(struct report *report)
{
	static const size_t least[] = {
		[UNIT_SHARE] = WORDS_SHARE_WIDTH, [UNIT_COUNT] = 0, [UNIT_TIME] = WORDS_DURATION_WIDTH
	};

	words_paint(report->out, report->options, PAINT_BOLD);
	FOR_EACH_SHOWN (key, report) {
		size_t width = least[columns[key].unit] ?: words_digits(report->whole.values[key]);

		report->widths[key] = MAX(width, strlen(columns[key].heading));
		g_string_append_printf(report->out, "%*s  ", (int)report->widths[key], columns[key].heading);
	}
	text_append(report->out, "FUNCTION");
	words_paint(report->out, report->options, PAINT_NONE);
	text_append(report->out, "\n");
}

static void table_group(const struct report *report, const struct entry *group)
{
	const struct profile_row *row = group->row;

	text_append(report->out, "\n");
	words_paint(report->out, report->options, PAINT_BOLD);
	table_cells(report, group, true);
	if (report->options->summary.grouping == GROUP_THREAD) {
		const char *name = thread_names_find(report->thread_names, row->tid);

		g_string_append_printf(report->out, "thread %d of process %d%s", row->tid, row->pid,
				       name ? ": " : "");
		text_name(report->out, name ?: "");
		if (outside_cpu(group)) {
			text_append(report->out, " (and ");
			words_duration(report->out, outside_cpu(group));
			text_append(report->out, " of CPU outside these calls)");
		}
	} else {
		text_name(report->out, *row->function->module ? row->function->module : "(unknown module)");
	}
	words_paint(report->out, report->options, PAINT_NONE);
	text_append(report->out, "\n");
}

static void table_row(const struct report *report, const struct entry *entry)
{
	const struct function *function = entry->row->function;
	enum grouping grouping = report->options->summary.grouping;

	table_cells(report, entry, false);
	if (grouping != GROUP_NONE)
		text_append(report->out, "  ");
	namesakes_write(report->out, report->options, function,
			function->layer == LAYER_LIB ? grouping != GROUP_MODULE
						     : namesakes_confuse(report->namesakes, function));
	text_append(report->out, "\n");
	if (report->options->summary.histograms && entry->row->min_ns <= entry->row->max_ns) {
		bars_write(report->out, &entry->row->durations);
		text_append(report->out, "\n");
	}
}

static void table_absence(GString *out, const char *before, struct absence absence)
{
	text_append(out, before);
	words_count(out, absence.count, "time");
	text_append(out, " for ");
	words_duration(out, absence.ns);
}

static void table_footer(const struct report *report, const struct profile *profile)
{
	GString *out = report->out;

	if (report->options->summary.grouping != GROUP_NONE)
		text_append(out, "\n");
	words_paint(out, report->options, PAINT_BOLD);
	table_cells(report, &report->whole, true);
	text_append(out, "total");
	words_paint(out, report->options, PAINT_NONE);
	if (report->options->interval_ns) {
		text_append(out, "\n");
		return;
	}
	text_append(out,
		    profile->rows->len ? "\n\nThe trace took " : "\n\nNo calls were traced. The trace took ");
	words_duration(out, profile->wall_ns);
	if (profile_has_only_samples(profile)) {
		text_append(out, ". The times above are CPU times, estimated from samples.\n");
	} else {
		text_append(out, ". The tracer's own cost, ");
		words_duration(out, profile->overhead_ns);
		text_append(out, ", has been taken out of the times above.\n");
	}
	if (report->has_uncertain && (report->shown & 1U << COLUMN_SELF))
		text_append(out,
			    "A time with ? is too short, beside the cost of measuring it, to be trusted.\n");
	if (outside_cpu(&report->whole)) {
		text_append(out, "Another ");
		words_duration(out, outside_cpu(&report->whole));
		text_append(out, " of CPU time was outside these calls; --sample shows where.\n");
	}
	if (has_absences(profile)) {
		table_absence(out, "Threads blocked ", profile->blocked);
		table_absence(out, ", and were pre-empted ", profile->preempted);
		text_append(out, ".\n");
	}
}

/* It comes last, and not among columns that the user has listed. */
static bool csv_names_threads(const struct report *report)
{
	return report->options->summary.grouping == GROUP_THREAD && !report->options->summary.columns;
}

static void csv_heading(struct report *report)
{
	if (report->options->summary.grouping == GROUP_THREAD)
		text_append(report->out, "pid,tid,");
	text_append(report->out, "layer,module,name");
	FOR_EACH_SHOWN (key, report)
		g_string_append_printf(report->out, ",%s", columns[key].field);
	text_append(report->out, csv_names_threads(report) ? ",thread_name\n" : "\n");
}

static void csv_row(const struct report *report, const struct entry *entry)
{
	const struct profile_row *row = entry->row;

	if (report->options->summary.grouping == GROUP_THREAD)
		g_string_append_printf(report->out, "%d,%d,", row->pid, row->tid);
	text_append(report->out, words_layer(row->function->layer));
	csv_field(report->out, row->function->module);
	csv_field(report->out, (row->function->label.is_qualified ? view_label : view_name)(report->options,
											    row->function));
	FOR_EACH_SHOWN (key, report) {
		text_append(report->out, ",");
		if (report->known >> key & 1)
			write_raw_value(report, entry, key);
	}
	if (csv_names_threads(report))
		csv_field(report->out, thread_names_find(report->thread_names, row->tid) ?: "");
	text_append(report->out, "\n");
}

static void json_values(const struct report *report, const struct entry *entry, bool is_sum)
{
	if (entry->row && report->options->summary.grouping == GROUP_THREAD) {
		json_number(report->out, "pid", (uint32_t)entry->row->pid);
		json_number(report->out, "tid", (uint32_t)entry->row->tid);
		json_string(report->out, "thread_name",
			    thread_names_find(report->thread_names, entry->row->tid));
	}
	FOR_EACH_SHOWN (key, report) {
		if (is_sum && !columns[key].adds_up)
			continue;
		json_key(report->out, columns[key].field);
		write_raw_value(report, entry, key);
	}
	if (outside_cpu(entry))
		json_number(report->out, "outside_cpu_ns", outside_cpu(entry));
	json_end(report->out);
}

static void json_group(const struct report *report, const struct entry *group)
{
	json_begin(report->out, "subtotal");
	if (report->options->summary.grouping == GROUP_MODULE)
		json_string(report->out, "module", group->row->function->module);
	json_values(report, group, true);
}

static void json_row(const struct report *report, const struct entry *entry)
{
	json_begin(report->out, "summary");
	json_function(report->out, report->options, entry->row->function);
	if (report->options->summary.histograms)
		bars_write_json(report->out, &entry->row->durations);
	if (entry->row->untimed_calls)
		json_number(report->out, "untimed_calls", entry->row->untimed_calls);
	if (entry->is_uncertain)
		json_bool(report->out, "uncertain", true);
	json_values(report, entry, false);
}

static void json_footer(const struct report *report, const struct profile *profile)
{
	json_begin(report->out, "total");
	json_number(report->out, "wall_ns", profile->wall_ns);
	json_number(report->out, "overhead_ns", profile->overhead_ns);
	if (has_absences(profile)) {
		json_number(report->out, "blocked_ns", profile->blocked.ns);
		json_number(report->out, "preempted_ns", profile->preempted.ns);
	}
	json_values(report, &report->whole, true);
}

/* Any part but the row may be missing. */
static const struct layout {
	void (*heading)(struct report *report);
	void (*group)(const struct report *report, const struct entry *group);
	void (*row)(const struct report *report, const struct entry *entry);
	void (*footer)(const struct report *report, const struct profile *profile);
} layouts[] = {
	[FORMAT_TEXT] = { table_heading, table_group, table_row, table_footer },
	[FORMAT_JSON] = { NULL, json_group, json_row, json_footer },
	[FORMAT_CSV] = { csv_heading, NULL, csv_row, NULL },
};

static void print_summary(const struct summary *summary)
{
	const struct view_options *options = &summary->view.options;
	const struct layout *layout = &layouts[options->format];
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct entry));
	g_autoptr(GHashTable) namesakes = namesakes_new();
	struct report report = { options,
				 summary->view.output->text,
				 groups,
				 namesakes,
				 summary->view.thread_names,
				 .known = known_columns(&summary->profile),
				 .shown = choose_columns(options, &summary->profile) };

	gather(&report, &summary->profile);
	if (layout->heading)
		layout->heading(&report);
	for (unsigned i = 0; i < groups->len; i++) {
		const struct entry *group = &g_array_index(groups, struct entry, i);
		g_autoptr(GArray) members = group->members;

		if (layout->group && options->summary.grouping != GROUP_NONE)
			layout->group(&report, group);
		for (unsigned j = 0; j < members->len; j++)
			layout->row(&report, &g_array_index(members, struct entry, j));
		output_commit(summary->view.output);
	}
	if (layout->footer)
		layout->footer(&report, &summary->profile);
}

G_GNUC_NO_INLINE static enum verdict add_slowly(struct sink *sink, const struct event *event)
{
	view_note(sink, event);
	profile_add_slowly(&((struct summary *)sink)->profile, event);
	return VERDICT_CONTINUE;
}

static enum verdict summary_event(struct sink *sink, const struct event *event)
{
	if (G_UNLIKELY(!profile_add_quickly(&((struct summary *)sink)->profile, event)))
		return add_slowly(sink, event);
	return VERDICT_CONTINUE;
}

static enum verdict summary_leaves(struct sink *sink, const struct event *where,
				   const struct leaf_call *calls, size_t count)
{
	struct profile *profile = &((struct summary *)sink)->profile;

	for (size_t done = 0;
	     (done += profile_add_leaves(profile, where, calls + done, count - done)) < count; done++)
		sink_spell_out(sink, where, calls + done, 1);
	return VERDICT_CONTINUE;
}

static unsigned summary_wants(struct sink *sink, const struct function *function)
{
	if (!function)
		return WANT_PAUSES;
	return view_wants_functions(sink, function) |
	       (((struct view *)sink)->options.summary.histograms ? 0 : WANT_TALLIES);
}

static bool summary_close(struct sink *sink, GError **error)
{
	struct summary *summary = (struct summary *)sink;

	if (summary->profile.started)
		print_summary(summary);
	profile_clear(&summary->profile);
	return view_close(sink, error);
}

struct sink *summary_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { summary_wants, summary_event, view_flush, summary_close,
					     .leaves = summary_leaves };
	struct summary *summary = view_alloc(sizeof(*summary), &ops, output, options);

	profile_init(&summary->profile, options->summary.grouping == GROUP_THREAD);
	return &summary->view.sink;
}
