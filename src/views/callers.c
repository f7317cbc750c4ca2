/* Calls counted by the place that made them, listed by the function called or by the one that calls. */

#include "base/compare.h"
#include "symbols/patterns/source_spec.h"
#include "views/json.h"
#include "views/namesakes.h"
#include "views/words.h"

/* The calls of one function from one place. */
struct call_site {
	const struct function *function;
	const struct code_location *location;
	uint64_t calls;
};

enum { RECENT_SITES = 1024 };

struct callers {
	struct view view;
	GHashTable *sites;
	struct call_site *recent[RECENT_SITES]; /* a cache in front of sites */
	GHashTable *namesakes;
	bool started;
};

/* A run of sorted sites that have the same function, or the same caller. */
struct group {
	struct call_site *sites;
	unsigned count;
	uint64_t calls;
};

static const struct code_location unknown_location = { .id = UINT32_MAX };

static guint hash_site(const void *key)
{
	const struct call_site *site = key;

	return site->location->id + site->function->id * 61;
}

static gboolean equal_sites(const void *a, const void *b)
{
	const struct call_site *first = a, *second = b;

	return first->function == second->function && first->location == second->location;
}

static void count_call(struct callers *callers, const struct call_event *call)
{
	struct call_site key = { call->function, call->caller ?: &unknown_location, 0 };
	struct call_site **site = &callers->recent[hash_site(&key) % RECENT_SITES];

	if (!*site || !equal_sites(*site, &key))
		*site = g_hash_table_lookup(callers->sites, &key);
	if (!*site) {
		*site = g_memdup2(&key, sizeof(key));
		g_hash_table_add(callers->sites, *site);
		namesakes_add(callers->namesakes, call->function);
	}
	(*site)->calls++;
}

static int compare_callees(const struct call_site *a, const struct call_site *b)
{
	return strcmp(a->function->name, b->function->name)
		       ?: compare_numbers(a->function->id, b->function->id);
}

static int compare_callers(const struct call_site *a, const struct call_site *b)
{
	return g_strcmp0(a->location->function, b->location->function)
		       ?: g_strcmp0(a->location->module, b->location->module);
}

/*
 * Places that read the same are the same: a compiler copies a call, and each process has its own addresses.
 */
static int compare_locations(const struct code_location *a, const struct code_location *b)
{
	if (a->file || b->file)
		return g_strcmp0(a->file, b->file)	    ?:
		       compare_numbers(a->line, b->line) ?:
							   compare_numbers(a->column, b->column);
	return a->module ? compare_numbers(a->offset, b->offset) : compare_numbers(a->address, b->address);
}

static int compare_sites(const void *a, const void *b)
{
	const struct call_site *first = a, *second = b;

	return compare_callees(a, b) ?: compare_callers(a, b) ?: compare_locations(first->location, second->location);
}

static bool is_wanted(const struct callers_options *options, const struct code_location *location)
{
	return (!options->caller ||
		selector_matches_name(options->caller, location->module ?: "", location->function ?: "")) &&
	       (!options->file || (location->file && source_file_matches(options->file, location->file)));
}

/* The sites that the user asked for, with those that read the same made one. */
static GArray *gather(const struct callers *callers)
{
	GArray *sites = g_array_new(false, false, sizeof(struct call_site));
	unsigned count = 0;
	GHashTableIter iterator;
	struct call_site *site;

	g_hash_table_iter_init(&iterator, callers->sites);
	while (g_hash_table_iter_next(&iterator, (void **)&site, NULL))
		if (is_wanted(&callers->view.options.callers, site->location))
			g_array_append_vals(sites, site, 1);
	g_array_sort(sites, compare_sites);
	site = (struct call_site *)sites->data;
	for (unsigned i = 0; i < sites->len; i++) {
		if (count && compare_sites(&site[count - 1], &site[i]) == 0)
			site[count - 1].calls += site[i].calls;
		else
			site[count++] = site[i];
	}
	return g_array_set_size(sites, count);
}

static void write_caller(GString *out, const struct code_location *location)
{
	text_name(out, location->function ?: location->module ?: "(unknown)");
}

static void write_callee(const struct callers *callers, const struct function *function)
{
	namesakes_write(callers->view.output->text, &callers->view.options, function,
			namesakes_confuse(callers->namesakes, function));
}

static void write_site(const struct callers *callers, const struct call_site *site, bool by_caller)
{
	const struct view *view = &callers->view;
	GString *out = view->output->text;

	words_spaces(out, view->options.indent);
	if (site->location == &unknown_location)
		text_append(out, "(unknown)");
	else
		words_source_line(out, site->location);
	text_append(out, ": ");
	words_count(out, site->calls, "call");
	text_append(out, by_caller ? " to " : " from ");
	if (by_caller)
		write_callee(callers, site->function);
	else
		write_caller(out, site->location);
	text_append(out, "\n");
}

static void write_site_json(const struct view *view, const struct call_site *site)
{
	GString *out = view->output->text;

	json_begin(out, "caller");
	json_function(out, &view->options, site->function);
	json_string(out, "caller", site->location->function);
	json_string(out, "caller_module", site->location->module);
	json_number(out, "offset", site->location->offset);
	json_string(out, "file", site->location->file);
	json_number(out, "line", site->location->line);
	json_number(out, "column", site->location->column);
	json_number(out, "calls", site->calls);
	json_end(out);
}

static void write_group(const struct callers *callers, const struct group *group, bool by_caller)
{
	const struct view *view = &callers->view;
	GString *out = view->output->text;

	if (by_caller) {
		words_paint(out, &view->options, PAINT_BOLD);
		write_caller(out, group->sites->location);
		words_paint(out, &view->options, PAINT_NONE);
	} else {
		write_callee(callers, group->sites->function);
	}
	text_append(out, ": ");
	words_count(out, group->calls, "call");
	text_append(out, by_caller ? " made\n" : "\n");
}

static int compare_membership(const struct call_site *a, const struct call_site *b, bool by_caller)
{
	return by_caller ? compare_callers(a, b) : compare_callees(a, b);
}

static int compare_in_groups(const void *a, const void *b, void *by_caller)
{
	const struct call_site *first = a, *second = b;

	return compare_membership(a, b, *(bool *)by_caller) ?: compare_numbers(second->calls, first->calls);
}

static int compare_groups(const void *a, const void *b)
{
	return compare_numbers(((const struct group *)b)->calls, ((const struct group *)a)->calls);
}

/* Both sorts are stable, so equal counts stay in order of name. */
static GArray *make_groups(GArray *sites, bool by_caller)
{
	GArray *groups = g_array_new(false, false, sizeof(struct group));
	struct group *group = NULL;

	g_array_sort_with_data(sites, compare_in_groups, &by_caller);
	for (unsigned i = 0; i < sites->len; i++) {
		struct call_site *site = &g_array_index(sites, struct call_site, i);

		if (!group || compare_membership(group->sites, site, by_caller) != 0) {
			g_array_append_vals(groups, &(struct group){ .sites = site }, 1);
			group = &g_array_index(groups, struct group, groups->len - 1);
		}
		group->count++;
		group->calls += site->calls;
	}
	g_array_sort(groups, compare_groups);
	return groups;
}

static void print_list(const struct callers *callers, GArray *sites, bool by_caller)
{
	const struct view *view = &callers->view;
	const struct view_options *options = &view->options;
	g_autoptr(GArray) groups = make_groups(sites, by_caller);

	for (unsigned i = 0; i < groups->len; i++) {
		const struct group *group = &g_array_index(groups, struct group, i);

		if (group->calls < options->min_calls)
			break;
		if (options->format != FORMAT_JSON)
			write_group(callers, group, by_caller);
		for (unsigned j = 0; j < group->count && group->sites[j].calls >= options->callers.min_site;
		     j++) {
			if (options->format == FORMAT_JSON)
				write_site_json(view, &group->sites[j]);
			else
				write_site(callers, &group->sites[j], by_caller);
		}
		output_commit(view->output);
	}
	if (groups->len && g_array_index(groups, struct group, 0).calls < options->min_calls)
		view_warn(view, "no function has %u calls; lower --min", options->min_calls);
}

static void print_callers(const struct callers *callers)
{
	const struct view *view = &callers->view;
	const struct callers_options *options = &view->options.callers;
	g_autoptr(GArray) sites = gather(callers);

	if (!g_hash_table_size(callers->sites)) {
		view_warn(view, "no calls were traced");
		return;
	}
	if (options->caller && !view_check(view, selector_complaint(options->caller)))
		return;
	if (!sites->len) {
		view_warn(view,
			  "no call came from a file that matches '%s'; files are known only from debug "
			  "information",
			  options->file);
		return;
	}
	print_list(callers, sites, options->mode == MODE_CALLEES);
	/* In JSON the second list would be the same rows again. */
	if (options->mode == MODE_BOTH && view->options.format != FORMAT_JSON) {
		text_append(view->output->text, "\n");
		print_list(callers, sites, true);
	}
}

static unsigned callers_wants(struct sink *sink, const struct function *function)
{
	return function ? WANT_CALLER | WANT_SOURCE : WANT_SOME_CALLERS;
}

static enum verdict callers_event(struct sink *sink, const struct event *event)
{
	struct callers *callers = (struct callers *)sink;

	view_note(sink, event);
	if (event->kind == EVENT_ENTER && !event->call.inherited)
		count_call(callers, &event->call);
	else if (event->kind == EVENT_START)
		callers->started = true;
	return VERDICT_CONTINUE;
}

static bool callers_close(struct sink *sink, GError **error)
{
	struct callers *callers = (struct callers *)sink;

	if (callers->started)
		print_callers(callers);
	g_hash_table_unref(callers->sites);
	g_hash_table_unref(callers->namesakes);
	return view_close(sink, error);
}

struct sink *callers_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { callers_wants, callers_event, view_flush,
					     .close = callers_close };
	struct callers *callers = view_alloc(sizeof(*callers), &ops, output, options);

	callers->sites = g_hash_table_new_full(hash_site, equal_sites, g_free, NULL);
	callers->namesakes = namesakes_new();
	return &callers->view.sink;
}
