/* The leak report: for each program, what it still held at its end, its peak, and who allocated the most. */
#include <inttypes.h>

#include "base/text.h"
#include "views/leaks/statement.h"

struct leaks {
	struct view view;
	struct live_allocations live;
};

static void print_account(const struct view *view, const struct account *account)
{
	struct statement statement;

	statement_init(&statement, account, view->options.frames);
	if (view->options.format == FORMAT_JSON)
		statement_write_json(view->output->text, &view->options, &statement);
	else
		statement_write_text(view->output->text, &view->options, &statement);
	statement_clear(&statement);
	output_commit(view->output);
}

static void print_report(const struct leaks *leaks)
{
	const struct view *view = &leaks->view;
	unsigned printed = 0;

	for (unsigned i = 0; i < leaks->live.accounts->len; i++) {
		const struct account *account = leaks->live.accounts->pdata[i];

		if (!account->allocated.blocks && !g_tree_nnodes(account->descriptors))
			continue;
		if (printed++ && view->options.format == FORMAT_TEXT)
			text_append(view->output->text, "\n");
		print_account(view, account);
	}
	if (!printed && view->options.format == FORMAT_TEXT)
		text_append(view->output->text, "No allocation was seen, and no descriptor was left open.\n");
	if (leaks->live.unread)
		view_warn(view, "the values of %" PRIu64 " calls are unknown, so the report leaves them out",
			  leaks->live.unread);
}

static unsigned leaks_wants(struct sink *sink, const struct function *function)
{
	return live_allocations_wants(function);
}

static enum verdict leaks_event(struct sink *sink, const struct event *event)
{
	view_note(sink, event);
	live_allocations_add(&((struct leaks *)sink)->live, event);
	return VERDICT_CONTINUE;
}

static bool leaks_close(struct sink *sink, GError **error)
{
	struct leaks *leaks = (struct leaks *)sink;

	if (leaks->live.started)
		print_report(leaks);
	live_allocations_clear(&leaks->live);
	return view_close(sink, error);
}

struct sink *leaks_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { leaks_wants, leaks_event, view_flush, .close = leaks_close };
	struct leaks *leaks = view_alloc(sizeof(*leaks), &ops, output, options);

	live_allocations_init(&leaks->live);
	return &leaks->view.sink;
}
