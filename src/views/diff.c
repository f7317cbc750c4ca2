#include "views/diff.h"

#include <inttypes.h>

#include "base/compare.h"
#include "symbols/demangle.h"
#include "symbols/labels.h"
#include "views/columns.h"
#include "views/json.h"
#include "views/models/flow.h"
#include "views/words.h"

enum { CHANGE_WIDTH = WORDS_DURATION_WIDTH + 1, PERCENT_WIDTH = 7 };

/* Two runs of one program differ by this much: in each function, in all of them, and in any case. */
enum {
	CPU_NOISE_PERCENT = 30,
	STOPPED_NOISE_PERCENT = 90, /* if the run is mostly stops, after each of which the caches are cold */
	WAIT_NOISE_PERCENT = 60,
	RUN_NOISE_PERCENT = 2,
	CPU_NOISE_NS = 1000000,
	WAIT_NOISE_NS = 20000000,
	SAMPLE_NOISE_DEVIATIONS = 4, /* among hundreds of functions, some are off by three */
};

static const enum column_key shown[] = { COLUMN_CALLS, COLUMN_ERRORS, COLUMN_TOTAL, COLUMN_SELF };

/*
 * A function is the same in both runs if its layer and name are, since a new build may have a new file name.
 * The compiler's copies of a function count as that function, since another build makes others.
 * Overloads are kept apart, but a lone function whose parameters have changed is still the same.
 */
struct change {
	struct function function; /* its own copy of the names */
	const char *declaration;  /* its name with its parameters */
	bool is_overloaded;
	struct change *namesake; /* the next with its name */
	uint64_t values[2][COLUMN_COUNT];
	uint64_t samples[2];
	uint64_t doubt_ns;
	bool is_sampled;   /* its times are estimated from samples */
	bool has_new_time; /* its self time has changed by more than noise */
};

struct diff {
	const struct view_options *options;
	const struct diff_source *source;
	GString *out;
	GHashTable *by_name;
	GPtrArray *changes;
	GStringChunk *names;
	struct labels *labels;
	struct flow *flows[2];
	uint64_t whole_cpu_ns[2];
	uint64_t stops_doubt_ns;
	uint64_t samples, sampled_ns; /* of both runs */
	bool has_new_times;
};

/* One reading of one run. */
struct reading {
	struct sink sink;
	struct diff *diff;
	int side;
	bool again;
	struct profile profile;
};

static struct change *add_change(struct diff *diff, const struct function *function, const char *name,
				 const char *symbol)
{
	struct change *change = g_new0(struct change, 1);

	change->function =
		(struct function){ .layer = function->layer,
				   .name = g_string_chunk_insert(diff->names, name),
				   .symbol = g_string_chunk_insert(diff->names, symbol),
				   .module = g_string_chunk_insert_const(diff->names, function->module) };
	change->is_overloaded = function->label.is_qualified;
	labels_add(diff->labels, symbol, name, NULL, &change->function.label);
	g_ptr_array_add(diff->changes, change);
	return change;
}

static struct change *find_change(struct diff *diff, const struct function *function)
{
	const char *full = view_name(diff->options, function);
	g_autofree char *plain = g_strndup(full, name_length_without_clone(full));
	g_autofree char *symbol = g_strndup(function->symbol, name_length_without_clone(function->symbol));
	g_autofree char *declaration = demangle_with_parameters(symbol);
	g_autofree char *key = g_strconcat(words_layer(function->layer), ":", plain, NULL);
	struct change *first = g_hash_table_lookup(diff->by_name, key), *change = first;

	if (first && !first->namesake && !first->is_overloaded && !function->label.is_qualified)
		return first;
	while (change && strcmp(change->declaration, declaration) != 0)
		change = change->namesake;
	if (change)
		return change;
	change = add_change(diff, function, plain, symbol);
	change->declaration = g_string_chunk_insert(diff->names, declaration);
	change->namesake = first;
	g_hash_table_insert(diff->by_name, g_steal_pointer(&key), change);
	return change;
}

static unsigned reading_wants(struct sink *sink, const struct function *function)
{
	return WANT_CALLER | WANT_SOURCE | WANT_PAUSES;
}

static enum verdict reading_event(struct sink *sink, const struct event *event)
{
	struct reading *reading = (struct reading *)sink;

	if (!reading->again)
		profile_add(&reading->profile, event);
	flow_add(reading->diff->flows[reading->side], event);
	return VERDICT_CONTINUE;
}

/* A function may have several rows. Of a measure that does not add up, the one with more calls decides. */
static void add_values(uint64_t sums[COLUMN_COUNT], const uint64_t values[COLUMN_COUNT])
{
	bool is_main_row = values[COLUMN_CALLS] >= sums[COLUMN_CALLS];

	for (int key = 0; key < COLUMN_COUNT; key++) {
		if (columns[key].adds_up || key == COLUMN_TOTAL || key == COLUMN_OFF_CPU)
			sums[key] += values[key];
		else if (is_main_row)
			sums[key] = values[key];
	}
}

static bool reading_close(struct sink *sink, GError **error)
{
	struct reading *reading = (struct reading *)sink;

	for (guint i = 0; i < reading->profile.rows->len; i++) {
		const struct profile_row *row = reading->profile.rows->pdata[i];
		struct change *change = find_change(reading->diff, row->function);
		uint64_t values[COLUMN_COUNT];

		columns_measure(row, values);
		add_values(change->values[reading->side], values);
		change->samples[reading->side] += row->samples;
		change->is_sampled |= row->latest_sample || row->sampled_callees_ns;
		if (row->latest_sample) {
			reading->diff->samples += row->samples;
			reading->diff->sampled_ns += row->self_ns;
		}
		reading->diff->stops_doubt_ns += row->doubt_ns;
		change->doubt_ns += profile_doubt(&reading->profile, row);
		reading->diff->whole_cpu_ns[reading->side] += values[COLUMN_CPU];
	}
	profile_clear(&reading->profile);
	return true;
}

static bool read_both(struct diff *diff, bool again, GError **error)
{
	static const struct sink_ops ops = { reading_wants, reading_event, sink_flush_nothing,
					     .close = reading_close };

	for (int side = 0; side < 2; side++) {
		struct reading reading = { { &ops }, diff, side, .again = again };

		profile_init(&reading.profile, false);
		if (!diff->source->play(diff->source->context, diff->source->paths[side], again,
					&reading.sink, error))
			return false;
	}
	return true;
}

static uint64_t distance(const struct change *change, int key)
{
	uint64_t before = change->values[0][key], after = change->values[1][key];

	return MAX(before, after) - MIN(before, after);
}

static bool exceeds_noise(uint64_t before_ns, uint64_t after_ns, unsigned percent, uint64_t least_ns)
{
	uint64_t larger_ns = MAX(before_ns, after_ns);

	return larger_ns - MIN(before_ns, after_ns) > MAX(larger_ns / 100 * percent, least_ns);
}

/* Two counts of samples differ by chance, with a variance that is their sum. */
static bool may_be_chance(const struct diff *diff, const struct change *change, int key)
{
	if (!change->is_sampled || !diff->sampled_ns)
		return false;

	double per_ns = (double)diff->samples / (double)diff->sampled_ns;
	double deviation = (double)distance(change, key) * per_ns / SAMPLE_NOISE_DEVIATIONS;

	return deviation * deviation <= (double)(change->values[0][key] + change->values[1][key]) * per_ns;
}

/* Waits vary more than work does, since they hold the time that other programs had the CPU. */
static void judge(void *data, void *context)
{
	struct change *change = data;
	struct diff *diff = context;
	const uint64_t *before = change->values[0], *after = change->values[1];
	uint64_t whole_ns = MAX(diff->whole_cpu_ns[0], diff->whole_cpu_ns[1]),
		 run_ns = whole_ns / 100 * RUN_NOISE_PERCENT;
	unsigned percent = diff->stops_doubt_ns / 2 > whole_ns ? STOPPED_NOISE_PERCENT : CPU_NOISE_PERCENT;
	bool has_new_work = exceeds_noise(before[COLUMN_CPU], after[COLUMN_CPU], percent,
					  MAX(MAX(run_ns, CPU_NOISE_NS), change->doubt_ns)) &&
			    !may_be_chance(diff, change, COLUMN_CPU);

	change->has_new_time =
		has_new_work || exceeds_noise(before[COLUMN_SELF] - before[COLUMN_CPU],
					      after[COLUMN_SELF] - after[COLUMN_CPU], WAIT_NOISE_PERCENT,
					      WAIT_NOISE_NS + 2 * MAX(before[COLUMN_CPU], after[COLUMN_CPU]));
	diff->has_new_times |= change->has_new_time;
}

/* A total is made of self times. */
static bool is_worth_showing(const struct diff *diff, const struct change *change, int key)
{
	if (key == COLUMN_TOTAL)
		return change->has_new_time || (diff->has_new_times && !may_be_chance(diff, change, key) &&
						exceeds_noise(change->values[0][key], change->values[1][key],
							      CPU_NOISE_PERCENT, CPU_NOISE_NS));
	return key == COLUMN_SELF ? change->has_new_time : distance(change, key) != 0;
}

static int rank(const struct change *change)
{
	return change->has_new_time						   ? 0
	       : distance(change, COLUMN_CALLS) || distance(change, COLUMN_ERRORS) ? 1
										   : 2;
}

/* The largest change comes first, in either direction. */
static int compare_by(int key, const struct change *a, const struct change *b)
{
	if (key == COLUMN_NAME)
		return strcmp(a->function.name, b->function.name);
	return compare_numbers(distance(b, key), distance(a, key));
}

static int compare_changes(const void *a, const void *b, void *context)
{
	const struct change *first = *(struct change *const *)a, *second = *(struct change *const *)b;
	const struct column_order *order = context;
	int result = 0;

	for (int i = 0; !result && i < order->count; i++)
		result = compare_by(order->keys[i], first, second);
	result = result ?: rank(first) - rank(second);
	if (!result && rank(first) == 2)
		result = compare_numbers(second->values[1][COLUMN_SELF], first->values[1][COLUMN_SELF]);
	return result ?: compare_by(rank(first) ? COLUMN_CALLS : COLUMN_SELF, first, second) ?: compare_by(COLUMN_NAME, first, second);
}

static void text_value(GString *out, int key, uint64_t value)
{
	(columns[key].unit == UNIT_TIME ? words_duration : text_unsigned)(out, value);
}

static void text_percent(GString *out, uint64_t before, uint64_t after)
{
	enum { TIMES_MIN = 10, TIMES_MAX = 99999 };
	double ratio = (double)after / (double)before;

	if (ratio < TIMES_MIN)
		g_string_append_printf(out, "%+.0f%%", 100 * (ratio - 1));
	else
		g_string_append_printf(out, "x%.0f", MIN(ratio, TIMES_MAX));
}

static void text_change(const struct diff *diff, const struct change *change)
{
	GString *out = diff->out;

	for (size_t k = 0; k < G_N_ELEMENTS(shown); k++) {
		uint64_t before = change->values[0][shown[k]], after = change->values[1][shown[k]];
		bool has_changed = is_worth_showing(diff, change, shown[k]);
		size_t start = out->len;

		if (after || shown[k] != COLUMN_ERRORS)
			text_value(out, shown[k], after);
		words_align_right(out, start, CHANGE_WIDTH);
		words_paint(out, diff->options, after > before ? PAINT_RED : PAINT_GREEN);
		start = out->len;
		if (has_changed) {
			text_append(out, after > before ? " +" : " -");
			text_value(out, shown[k], distance(change, shown[k]));
		}
		words_align_right(out, start, CHANGE_WIDTH + 1);
		start = out->len;
		if (has_changed && before && shown[k] != COLUMN_ERRORS)
			text_percent(out, before, after);
		words_align_right(out, start, shown[k] == COLUMN_ERRORS ? 0 : PERCENT_WIDTH);
		words_paint(out, diff->options, PAINT_NONE);
		text_append(out, "  ");
	}
	words_function(out, diff->options, &change->function, PAINT_NONE);
	if (!change->values[0][COLUMN_CALLS] != !change->values[1][COLUMN_CALLS])
		text_append(out, change->values[0][COLUMN_CALLS] ? " (gone)" : " (new)");
	text_append(out, "\n");
}

static void text_heading(const struct diff *diff)
{
	text_append(diff->out, "Each figure is that of ");
	text_name(diff->out, diff->source->paths[1]);
	text_append(diff->out, ", with its change from ");
	text_name(diff->out, diff->source->paths[0]);
	text_append(diff->out, diff->has_new_times ? ". A change of time that may be noise is left out.\n\n"
						   : ". No time has changed by more than noise.\n\n");
	words_paint(diff->out, diff->options, PAINT_BOLD);
	for (size_t k = 0; k < G_N_ELEMENTS(shown); k++)
		g_string_append_printf(diff->out, "%*s %*s%*s  ", CHANGE_WIDTH, columns[shown[k]].heading,
				       CHANGE_WIDTH, "CHANGE", shown[k] == COLUMN_ERRORS ? 0 : PERCENT_WIDTH,
				       "");
	text_append(diff->out, "FUNCTION");
	words_paint(diff->out, diff->options, PAINT_NONE);
	text_append(diff->out, "\n");
}

static void text_side(GString *out, const char *path, const struct flow_side *side)
{
	text_append(out, "  ");
	text_name(out, path);
	if (!side->tid) {
		text_append(out, " has no such thread\n");
	} else if (!side->call) {
		g_string_append_printf(out, ": thread %d makes no more calls\n", side->tid);
	} else {
		g_string_append_printf(out, ": thread %d calls %s at %.6f s\n", side->tid, side->call,
				       side->time_ns / 1e9);
		if (*side->path)
			g_string_append_printf(out, "    under %s\n", side->path);
		if (side->location)
			g_string_append_printf(out, "    from %s\n", side->location);
	}
}

static void text_flow(const struct diff *diff, const struct flow_parting *parting)
{
	GString *out = diff->out;

	if (!parting && diff->samples && !flow_length(diff->flows[0]))
		return;
	text_append(out, parting ? "\nThe call flow parts after " : "\nThe call flow is the same, over ");
	words_count(out, parting ? parting->shared : flow_length(diff->flows[0]), "call");
	if (parting && parting->previous)
		g_string_append_printf(out, ", of which the last is %s", parting->previous);
	text_append(out, parting ? ":\n" : ".\n");
	for (int side = 0; parting && side < 2; side++)
		text_side(out, diff->source->paths[side], &parting->sides[side]);
}

static void json_change(const struct diff *diff, const struct change *change)
{
	json_begin(diff->out, "diff");
	json_function(diff->out, diff->options, &change->function);
	for (size_t k = 0; k < G_N_ELEMENTS(shown); k++) {
		json_key(diff->out, columns[shown[k]].field);
		g_string_append_printf(diff->out, "[%" PRIu64 ",%" PRIu64 "]", change->values[0][shown[k]],
				       change->values[1][shown[k]]);
	}
	json_key(diff->out, "cpu_ns");
	g_string_append_printf(diff->out, "[%" PRIu64 ",%" PRIu64 "]", change->values[0][COLUMN_CPU],
			       change->values[1][COLUMN_CPU]);
	json_bool(diff->out, "time_changed", change->has_new_time);
	json_end(diff->out);
}

static void json_side(GString *out, const char *key, const struct flow_side *side)
{
	json_key(out, key);
	if (!side->tid) {
		text_append(out, "null");
		return;
	}
	text_append(out, "{");
	json_number(out, "tid", (uint32_t)side->tid);
	json_string(out, "call", side->call);
	if (side->call) {
		json_number(out, "time_ns", side->time_ns);
		json_string(out, "under", side->path);
		json_string(out, "from", side->location);
	}
	text_append(out, "}");
}

static void json_flow(const struct diff *diff, const struct flow_parting *parting)
{
	json_begin(diff->out, "flow");
	json_bool(diff->out, "same", !parting);
	json_number(diff->out, "shared_calls", parting ? parting->shared : flow_length(diff->flows[0]));
	if (parting) {
		json_string(diff->out, "previous", parting->previous);
		json_side(diff->out, "before", &parting->sides[0]);
		json_side(diff->out, "after", &parting->sides[1]);
	}
	json_end(diff->out);
}

static void write_diff(struct diff *diff, const struct flow_parting *parting)
{
	bool json = diff->options->format == FORMAT_JSON;

	g_ptr_array_foreach(diff->changes, judge, diff);
	g_ptr_array_sort_with_data(diff->changes, compare_changes, (void *)&diff->options->summary.order);
	if (!json)
		text_heading(diff);
	for (guint i = 0; i < diff->changes->len; i++) {
		const struct change *change = diff->changes->pdata[i];
		uint64_t calls = MAX(change->values[0][COLUMN_CALLS], change->values[1][COLUMN_CALLS]);
		uint64_t samples = MAX(change->samples[0], change->samples[1]);

		if (MAX(calls, samples) >= diff->options->min_calls)
			(json ? json_change : text_change)(diff, change);
	}
	(json ? json_flow : text_flow)(diff, parting);
}

static bool compare(struct diff *diff, GError **error)
{
	if (!read_both(diff, false, error))
		return false;
	if (!flows_differ(diff->flows)) {
		write_diff(diff, NULL);
		return true;
	}
	if (!read_both(diff, true, error))
		return false;

	struct flow_parting parting = flows_parting(diff->flows);

	write_diff(diff, &parting);
	return true;
}

bool diff_write(struct output *output, const struct view_options *options, const struct diff_source *source,
		GError **error)
{
	struct diff diff = { options,
			     source,
			     output->text,
			     g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
			     g_ptr_array_new_with_free_func(g_free),
			     g_string_chunk_new(4096),
			     labels_new(options->style.limits.verbose),
			     .flows = { flow_new(options), flow_new(options) } };
	bool compared = compare(&diff, error);

	labels_free(diff.labels);
	g_hash_table_unref(diff.by_name);
	g_ptr_array_unref(diff.changes);
	g_string_chunk_free(diff.names);
	flow_free(diff.flows[0]);
	flow_free(diff.flows[1]);
	return compared;
}
