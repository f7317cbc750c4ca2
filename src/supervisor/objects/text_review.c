/* Tells what the program has written in its code from a stale copy of our own changes. */
#include "supervisor/objects/text_page.h"

/* A few bytes of what the program writes may happen to equal those that were there. */
enum { RUN_GAP_MAX = 3 };

/* A page as the review has found it. */
struct finding {
	uint8_t now[MEMORY_PAGE], file[MEMORY_PAGE];
	uint8_t current[MEMORY_PAGE];  /* what we meant it to hold */
	bool is_familiar[MEMORY_PAGE]; /* the byte is the file's, or one that we have written there */
};

static bool is_familiar(const struct finding *finding, struct range run)
{
	for (size_t i = run.start; i < run.end; i++) {
		if (finding->now[i] != finding->current[i] && !finding->is_familiar[i])
			return false;
	}
	return true;
}

static void note_altered(struct text *text, const struct page *page, struct range run)
{
	text->altered = range_cover(text->altered,
				    (struct range){ page->address + run.start, page->address + run.end });
}

static void take_stale_copy(struct text *text, struct page *page, struct finding *finding, struct range run)
{
	/* The copy may replace a hook that starts or ends with the same bytes, as two jumps do. */
	run = (struct range){ run.start - MIN(run.start, RUN_GAP_MAX),
			      MIN(run.end + RUN_GAP_MAX, MEMORY_PAGE) };
	for (size_t i = run.start; i < run.end; i++) {
		if (!finding->is_familiar[i])
			continue;
		if (page->original[i] != finding->file[i]) {
			page->copy[i] = finding->current[i] = finding->file[i];
			note_altered(text, page, (struct range){ i, i + 1 });
		}
		if (finding->now[i] != finding->current[i])
			page_mark_unflushed(text, page, (struct range){ i, i + 1 });
	}
}

static void note_overwrite(struct text *text, const struct page *page, const struct finding *finding,
			   struct range run)
{
	const uint8_t *shown = page->shown ?: finding->current;
	size_t size = CLAMP(run.end - run.start, OVERWRITE_SIZE_MIN, OVERWRITE_SIZE_MAX);
	struct overwrite overwrite = { .size = size, .is_short = run.end - run.start < size };

	if (run.start + size > MEMORY_PAGE || !memcmp(shown + run.start, page->original + run.start, size))
		return;
	memcpy(overwrite.shown, shown + run.start, size);
	memcpy(overwrite.original, page->original + run.start, size);
	for (unsigned i = 0; i < text->overwrites->len; i++) {
		if (!memcmp(&g_array_index(text->overwrites, struct overwrite, i), &overwrite,
			    sizeof overwrite))
			return;
	}
	g_array_append_val(text->overwrites, overwrite);
}

static void take_new_code(struct text *text, struct page *page, struct finding *finding, struct range run)
{
	memcpy(page->copy + run.start, finding->now + run.start, run.end - run.start);
	memcpy(finding->current + run.start, finding->now + run.start, run.end - run.start);
	note_altered(text, page, run);
}

/* A hook that was written over a jump of ours may start with the same bytes. */
static size_t start_of_change(const struct page *page, const struct finding *finding, size_t offset)
{
	size_t start = offset;

	if (finding->current[offset] == page->original[offset])
		return offset;
	while (start && finding->current[start - 1] != page->original[start - 1])
		start--;
	return offset - start <= RUN_GAP_MAX ? start : offset;
}

/* The next run of bytes that differ, from start on. It is empty if there is none. */
static struct range next_run(const uint8_t *a, const uint8_t *b, size_t start)
{
	while (start < MEMORY_PAGE && a[start] == b[start])
		start++;
	struct range run = { start, start };

	for (size_t i = start; i < MEMORY_PAGE && i <= run.end + RUN_GAP_MAX; i++) {
		if (a[i] != b[i])
			run.end = i + 1;
	}
	return run;
}

/* Returns whether the page still holds its module's code, which is taken to be so if half of it does. */
static bool recognise(const struct text *text, const struct page *page, struct finding *finding)
{
	size_t count = 0;

	memcpy(finding->file, page->original, MEMORY_PAGE);
	text->owner->read_file(text->context, page->address, finding->file, MEMORY_PAGE);
	for (size_t i = 0; i < MEMORY_PAGE; i++)
		finding->is_familiar[i] = finding->now[i] == finding->file[i];
	FOR_EACH_EDIT (edit, page)
		finding->is_familiar[edit->offset] |= finding->now[edit->offset] == edit->value;
	for (size_t i = 0; i < MEMORY_PAGE; i++)
		count += finding->is_familiar[i];
	return count >= MEMORY_PAGE / 2;
}

static void update_edits(const struct page *page, const struct finding *finding)
{
	FOR_EACH_EDIT (edit, page) {
		size_t at = edit->offset;

		edit->original = page->original[at];
		edit->state = edit->value == edit->original
				      ? 0
				      : (finding->current[at] == edit->value ? EDIT_CURRENT : 0) |
						(finding->now[at] == edit->value ? EDIT_WRITTEN : 0);
	}
}

bool page_review(struct text *text, struct page *page)
{
	struct finding finding;

	if (page->unflushed.end)
		return true;
	page_current(page, finding.current);
	if (!memory_peek_page(text->memory, page->address, finding.now, finding.current))
		return false;
	if (!memcmp(finding.now, finding.current, MEMORY_PAGE))
		return true;
	if (!recognise(text, page, &finding))
		return false;
	text->owner->before_change(text->context);
	if (!page->copy)
		page->original = page->copy = g_memdup2(page->original, MEMORY_PAGE);
	for (struct range run = next_run(finding.now, finding.current, 0); run.start < run.end;
	     run = next_run(finding.now, finding.current, run.end)) {
		if (is_familiar(&finding, run)) {
			take_stale_copy(text, page, &finding, run);
		} else {
			run.start = start_of_change(page, &finding, run.start);
			note_overwrite(text, page, &finding, run);
			take_new_code(text, page, &finding, run);
		}
	}
	update_edits(page, &finding);
	return true;
}
