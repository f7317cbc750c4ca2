/*
 * The call tree. An enter is held back, so that a call with nothing inside it can be one line. Each stack
 * holds its own, which keeps one thread from splitting the calls of another. A call that is held too long,
 * because it blocks, is written as opened.
 *
 * An operation of io_uring has a stack to itself, but its line goes among those of the thread that has met
 * its end. One that is held too long gets an earlier line too, as submitted.
 */
#include "base/text.h"
#include "views/spare.h"
#include "views/tree/fold.h"
#include "views/tree/remarks.h"

enum {
	/* With a flush every 25 ms, a blocked call shows within 100. */
	HOLD_NS = 40 * 1000 * 1000,
	FOLD_HOLD_NS = 500 * 1000 * 1000,
	FOLD_DOUBLINGS_MAX = 7, /* of the time between the counts of a loop that goes on */
	SWEEP_NS = 10 * 1000 * 1000,
	/* A closing line further than this from its opener says whose it is. */
	NEAR_LINES = 12,
	FOLDED_MAX_MIB = 64, /* of the lines that all the folds hold back */
};

/* One stack's part of the tree. */
struct track {
	pid_t tid; /* the thread that last ran on it */
	uint32_t depth, room;
	uint64_t *openers; /* for each opened call, the number of its line */

	bool listed; /* in the tree's busy tracks */
	bool holding;
	struct event held; /* an enter, which points into the two buffers */
	GString *capture, *locations;

	struct fold *fold;	    /* NULL unless folding */
	bool folding;		    /* the fold may be holding lines */
	uint64_t folding_since_ns;  /* or since its latest count */
	uint8_t counts;		    /* that were written while it has been folding */
	uint64_t line_ns, pause_ns; /* the time of its latest line, and the longest wait for one of late */
	size_t folded_size;	    /* what it held after its latest line; it may have written some since */
};

struct tree {
	struct view view;
	struct lines lines;
	GPtrArray *tracks;    /* indexed by stack */
	GPtrArray *busy;      /* those that may be holding something; there can be very many others */
	GHashTable *threads;  /* from a tid to the track that it last ran on */
	struct track *latest; /* of the last call event */
	bool in_order;	      /* lines show their times, so only the latest track may hold a call */
	bool begun;
	uint64_t sweep_ns;
	GString *scratch;
	size_t folded_size; /* the sum of the tracks' */
	bool has_unfolded;  /* for lack of memory */

	uint64_t line_count;
	const struct track *writer; /* of the last line */
	uint64_t writer_since;	    /* the number of its first line after another's */
};

/* Counts a line, and returns where its text goes. */
static GString *begin_line(struct tree *tree, const struct track *track)
{
	tree->line_count++;
	if (track != tree->writer) {
		tree->writer = track;
		tree->writer_since = tree->line_count;
	}
	return track->fold ? g_string_truncate(tree->scratch, 0) : tree->view.output->text;
}

static void end_line(struct tree *tree, struct track *track, enum line_kind kind, const struct event *event)
{
	if (!track->fold)
		return;
	fold_add(track->fold, tree->scratch, kind, event, track->depth);
	if (!track->folding)
		track->folding_since_ns = event->time_ns;
	track->folding = true;
	if (track->line_ns && event->time_ns > track->line_ns)
		track->pause_ns =
			MAX(track->pause_ns - track->pause_ns / 64, event->time_ns - track->line_ns);
	track->line_ns = event->time_ns;
	tree->folded_size += fold_size(track->fold) - track->folded_size;
	track->folded_size = fold_size(track->fold);
}

/* As event_copy_set(), but quicker: an enter lends nothing else. */
static void hold(struct track *track, const struct event *enter)
{
	struct event *held = &track->held;

	track->holding = true;
	*held = *enter;
	if (enter->values.entry.size) {
		text_append_bytes(track->capture, enter->values.entry.bytes, enter->values.entry.size);
		held->values.entry.bytes = (const uint8_t *)track->capture->str;
	}
	if (enter->backtrace.count) {
		track->locations->len = 0;
		text_append_bytes(track->locations, enter->backtrace.locations,
				  enter->backtrace.count * sizeof(void *));
		held->backtrace.locations = (const void *)track->locations->str;
	}
}

static void drop_held(struct track *track)
{
	track->holding = false;
	track->capture->len = 0;
	spare_release(track->capture);
}

/* NULL if the thread has made no call, or its stack has passed to another. */
static struct track *track_of_thread(const struct tree *tree, pid_t tid)
{
	struct track *track = g_hash_table_lookup(tree->threads, GINT_TO_POINTER(tid));

	return track && track->tid == tid ? track : NULL;
}

static void mark_busy(struct tree *tree, struct track *track)
{
	if (!track->listed)
		g_ptr_array_add(tree->busy, track);
	track->listed = true;
}

/* Writes the held call, if there is one, as opened. */
static void release_call(struct tree *tree, struct track *track)
{
	if (!track->holding)
		return;
	lines_open(&tree->lines, begin_line(tree, track), &track->held, track->depth);
	end_line(tree, track, LINE_OPEN, &track->held);
	drop_held(track);
	if (track->depth == track->room) {
		track->room = MAX(8, 2 * track->room);
		track->openers = g_renew(uint64_t, track->openers, track->room);
	}
	track->openers[track->depth++] = tree->line_count;
}

/* Writes a line for the operation on a track: as submitted if leave is NULL. */
static void write_operation(struct tree *tree, struct track *track, const struct event *leave)
{
	const struct event *enter = track->holding ? &track->held : leave;
	struct track *host = track_of_thread(tree, (leave ?: enter)->tid) ?: track;

	if (host != track)
		release_call(tree, host);
	mark_busy(tree, host);
	if (leave)
		lines_leaf(&tree->lines, begin_line(tree, host), enter, leave, host->depth);
	else
		lines_submitted(&tree->lines, begin_line(tree, host), enter, host->depth);
	end_line(tree, host, LINE_LEAF, leave ?: enter);
	drop_held(track);
}

static void release(struct tree *tree, struct track *track)
{
	if (track->holding && track->held.call.function->layer == LAYER_URING)
		write_operation(tree, track, NULL);
	else
		release_call(tree, track);
}

static void unfold(struct track *track)
{
	if (track->folding)
		fold_flush(track->fold);
	track->folding = false;
	track->counts = 0;
}

static void release_all(struct tree *tree, struct track *track)
{
	release(tree, track);
	unfold(track);
}

/* NULL if the stack has had no call. */
static struct track *track_of_stack(const struct tree *tree, uint32_t stack)
{
	return stack < tree->tracks->len ? tree->tracks->pdata[stack] : NULL;
}

/*
 * A round of a slow loop looks like a call that blocks, until it has taken much longer than the rounds
 * before. A loop that goes on gets its counts at ever longer intervals.
 */
static void watch_fold(struct track *track, uint64_t time_ns)
{
	if (time_ns > track->line_ns + FOLD_HOLD_NS + 2 * track->pause_ns) {
		unfold(track);
	} else if (time_ns > track->folding_since_ns + ((uint64_t)FOLD_HOLD_NS << track->counts) +
				     2 * track->pause_ns) {
		fold_report(track->fold);
		track->folding_since_ns = time_ns;
		track->counts = MIN(track->counts + 1, FOLD_DOUBLINGS_MAX);
	}
}

/*
 * Writes the calls that have been held too long, except that of the track which is about to end it. Only
 * someone who is watching needs a loop cut short.
 */
static void sweep(struct tree *tree, uint64_t time_ns, const struct track *ending, bool watched)
{
	uint64_t before_ns = time_ns - MIN(time_ns, HOLD_NS);
	int kept = 0;

	tree->sweep_ns = time_ns + SWEEP_NS;
	for (unsigned i = 0; i < tree->busy->len; i++) {
		struct track *track = tree->busy->pdata[i];

		if (track->holding && track->held.time_ns < before_ns && track != ending)
			release(tree, track);
		if (watched && track->folding)
			watch_fold(track, time_ns);
		track->listed = track->holding || track->folding;
		if (track->listed)
			tree->busy->pdata[kept++] = track;
	}
	g_ptr_array_set_size(tree->busy, kept);
}

static struct track *track_new(struct tree *tree)
{
	struct track *track = g_new0(struct track, 1);

	track->capture = g_string_new(NULL);
	track->locations = g_string_new(NULL);
	if (tree->view.options.tree.fold)
		track->fold = fold_new(&tree->lines, tree->view.output->text);
	return track;
}

static void track_free(void *data)
{
	struct track *track = data;

	if (!track)
		return;
	g_clear_pointer(&track->fold, fold_free);
	g_string_free(track->capture, true);
	g_string_free(track->locations, true);
	g_free(track->openers);
	g_free(track);
}

static struct track *add_track(struct tree *tree, uint32_t stack)
{
	if (stack >= tree->tracks->len)
		g_ptr_array_set_size(tree->tracks, (int)stack + 1);
	if (!tree->tracks->pdata[stack])
		tree->tracks->pdata[stack] = track_new(tree);
	return tree->tracks->pdata[stack];
}

/*
 * Another thread, or another stack, than that of the last call. A thread's own lines always keep their order.
 */
static struct track *switch_track(struct tree *tree, const struct event *event)
{
	struct track *track = add_track(tree, event->stack);
	struct track *left = track_of_thread(tree, event->tid);

	if (tree->in_order && tree->latest)
		release_all(tree, tree->latest);
	if (left != track) {
		if (left)
			release_all(tree, left);
		release(tree, track);
		if (track->fold)
			fold_break(track->fold);
		/* Stack numbers are reused, so a move between two empty stacks means nothing. */
		if ((track->depth || (left && left->depth)) && tree->view.options.quiet < 2)
			lines_switch(&tree->lines, tree->view.output->text, event);
		track->tid = event->tid;
		g_hash_table_insert(tree->threads, GINT_TO_POINTER(event->tid), track);
	}
	return tree->latest = track;
}

static struct track *track_of_call(struct tree *tree, const struct event *event)
{
	struct track *track = track_of_stack(tree, event->stack);

	if (!track || track != tree->latest || track->tid != event->tid)
		track = switch_track(tree, event);
	mark_busy(tree, track);
	return track;
}

static void show_enter(struct tree *tree, const struct event *enter)
{
	struct track *track = track_of_call(tree, enter);

	release(tree, track);
	hold(track, enter);
}

static void show_leave(struct tree *tree, const struct event *leave)
{
	struct track *track = track_of_call(tree, leave);

	if (track->holding) {
		lines_leaf(&tree->lines, begin_line(tree, track), &track->held, leave, track->depth);
		end_line(tree, track, LINE_LEAF, leave);
		drop_held(track);
	} else if (track->depth) {
		GString *out = begin_line(tree, track);
		uint64_t opener = track->openers[--track->depth];

		lines_close(&tree->lines, out, leave, track->depth,
			    opener < tree->writer_since || tree->line_count - opener > NEAR_LINES);
		end_line(tree, track, LINE_CLOSE, leave);
	}
}

static void show_operation(struct tree *tree, const struct event *event)
{
	struct track *track = add_track(tree, event->stack);

	if (tree->in_order && tree->latest)
		release(tree, tree->latest);
	if (event->kind == EVENT_LEAVE) {
		write_operation(tree, track, event);
		return;
	}
	track->tid = 0;
	mark_busy(tree, track);
	hold(track, event);
	if (tree->in_order)
		write_operation(tree, track, NULL);
}

static void show_other(struct tree *tree, const struct event *event)
{
	struct track *track = track_of_thread(tree, event->tid);

	if (tree->in_order && tree->latest)
		release_all(tree, tree->latest);
	if (track) {
		release(tree, track);
		if (track->fold)
			fold_break(track->fold);
	}
	if (track != tree->writer)
		tree->writer = NULL;
	tree->line_count += 1 + event->backtrace.count;
	lines_event(&tree->lines, tree->view.output->text, event, track ? track->depth : 0);
}

/* No line is lost: what the folds hold is written in full, in place of a count. */
static void unfold_all(struct tree *tree)
{
	size_t size = 0;

	for (unsigned i = 0; i < tree->tracks->len; i++) {
		struct track *track = tree->tracks->pdata[i];

		if (track) {
			size += fold_size(track->fold);
			unfold(track);
			track->folded_size = 0;
		}
	}
	tree->has_unfolded |= size > (size_t)FOLDED_MAX_MIB << 20;
	tree->folded_size = 0;
}

static void show(struct tree *tree, const struct event *event)
{
	if (G_UNLIKELY(!tree->begun) && tree->view.options.quiet < 2)
		lines_heading(&tree->lines, tree->view.output->text, event->tid);
	tree->begun = true;
	if (event->time_ns >= tree->sweep_ns)
		sweep(tree, event->time_ns,
		      event->kind == EVENT_LEAVE ? track_of_stack(tree, event->stack) : NULL, false);
	if (event_is_operation(event))
		show_operation(tree, event);
	else if (event->kind == EVENT_ENTER)
		show_enter(tree, event);
	else if (event->kind == EVENT_LEAVE)
		show_leave(tree, event);
	else
		show_other(tree, event);
	if (G_UNLIKELY(tree->folded_size > (size_t)FOLDED_MAX_MIB << 20))
		unfold_all(tree);
}

static enum verdict tree_event(struct sink *sink, const struct event *event)
{
	struct tree *tree = (struct tree *)sink;

	if (event_is_call(event) || remark_is_shown(&tree->view.options, event))
		show(tree, event);
	view_note(sink, event);
	if (event->kind == EVENT_START)
		tree->lines.clock.realtime_ns = event->start.realtime_ns;
	else if (event->kind == EVENT_EXIT)
		g_hash_table_remove(tree->threads, GINT_TO_POINTER(event->tid));
	return output_commit_at(tree->view.output, event->time_ns);
}

static enum verdict tree_flush(struct sink *sink, uint64_t time_ns)
{
	sweep((struct tree *)sink, time_ns, NULL, true);
	return view_flush(sink, time_ns);
}

static bool tree_close(struct sink *sink, GError **error)
{
	struct tree *tree = (struct tree *)sink;

	for (unsigned i = 0; i < tree->busy->len; i++)
		release_all(tree, tree->busy->pdata[i]);
	if (tree->has_unfolded)
		view_warn(&tree->view,
			  "--fold reached its memory limit of %d MiB, so some repeats are written out; lower "
			  "-s",
			  FOLDED_MAX_MIB);
	g_ptr_array_unref(tree->busy);
	g_ptr_array_unref(tree->tracks);
	g_hash_table_unref(tree->threads);
	g_string_free(tree->scratch, true);
	return view_close(sink, error);
}

struct sink *tree_new(struct output *output, const struct view_options *options)
{
	static const struct sink_ops ops = { view_wants_calls, tree_event, tree_flush, .close = tree_close };
	struct tree *tree = view_alloc(sizeof(*tree), &ops, output, options);

	tree->view.shows_signals = true;
	tree->lines.options = &tree->view.options;
	tree->tracks = g_ptr_array_new_with_free_func(track_free);
	tree->busy = g_ptr_array_new();
	tree->threads = g_hash_table_new(NULL, NULL);
	tree->in_order = options->tree.clock || options->tree.relative;
	tree->scratch = g_string_new(NULL);
	return &tree->view.sink;
}
