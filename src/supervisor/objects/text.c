#include <stdatomic.h>

#include "supervisor/objects/restore.h"
#include "supervisor/objects/text_page.h"

static void page_free(void *data)
{
	struct page *page = data;

	undo_remove(page->logged);
	g_free(page->copy);
	g_free(page->shown);
	g_free(page);
}

void text_init(struct text *text, const struct memory *memory, struct undo_space *undo,
	       const struct text_owner *owner, void *context)
{
	*text = (struct text){
		.memory = memory,
		.undo = undo,
		.owner = owner,
		.context = context,
		.pages = address_map_new(page_free),
		.unflushed = g_ptr_array_new(),
		.dropped = g_ptr_array_new_with_free_func(g_free),
		.overwrites = g_array_new(false, false, sizeof(struct overwrite)),
	};
}

void text_clear(struct text *text)
{
	address_map_unref(text->pages);
	g_ptr_array_unref(text->unflushed);
	g_ptr_array_unref(text->dropped);
	staging_clear(&text->staged);
	g_array_unref(text->overwrites);
}

static struct page *find(const struct text *text, address_t address)
{
	return address_map_find(text->pages, address - address % MEMORY_PAGE);
}

static void *page_duplicate(const void *data, void *code)
{
	const struct page *page = data;
	struct page *twin = g_new(struct page, 1);
	uint8_t *copy = g_memdup2(page->copy, MEMORY_PAGE);

	*twin = (struct page){
		.address = page->address,
		.logged = undo_add_page(code, page->address, page->logged->edits, page->logged->count),
		.original = copy ?: page->original,
		.copy = copy,
		.shown = g_memdup2(page->shown, MEMORY_PAGE),
	};
	return twin;
}

static void replace_pages(struct text *text, struct address_map *pages, struct undo_code *code)
{
	address_map_unref(text->pages);
	text->pages = pages;
	undo_set_code(text->undo, code);
}

void text_share(struct text *text, const struct text *other)
{
	replace_pages(text, address_map_ref(other->pages), undo_code_of(other->undo));
}

void text_duplicate(struct text *text)
{
	struct undo_code *code = undo_add_code(text->undo->log);

	replace_pages(text, address_map_copy(text->pages, page_duplicate, code), code);
}

/* Nearly every page of a child is just as its parent's is, and then needs no review. */
static void revert_copied_page(struct text *text, struct page *page)
{
	struct range span = undo_edited_span(page->logged, EDIT_CURRENT);
	uint8_t parents[MEMORY_PAGE], own[MEMORY_PAGE];

	page_current(page, parents);
	FOR_EACH_EDIT (edit, page)
		edit->state = edit->state ? EDIT_WRITTEN : 0;
	if (span.end && memory_peek_page(text->memory, page->address, own, parents) &&
	    !memcmp(own, parents, sizeof own))
		page_mark_unflushed(text, page, span);
	else
		page_review(text, page);
}

void text_copy(struct text *text, const struct text *parent)
{
	struct page *page;

	for (unsigned i = 0; i < parent->dropped->len; i++)
		restore_stale_page(parent->dropped->pdata[i], text->memory);
	text_share(text, parent);
	text_duplicate(text);
	ADDRESS_MAP_FOR_EACH (page, text->pages)
		revert_copied_page(text, page);
}

/* The part of size bytes at address that lies in its first page. */
static struct range first_span(address_t address, size_t size)
{
	size_t start = address % MEMORY_PAGE;

	return (struct range){ start, MIN(start + size, MEMORY_PAGE) };
}

size_t text_read(const struct text *text, address_t address, void *buffer, size_t size)
{
	size_t done = 0;

	while (done < size) {
		const struct page *page = find(text, address + done);
		struct range span = first_span(address + done, size - done);

		if (page)
			memcpy((uint8_t *)buffer + done, page->original + span.start, span.end - span.start);
		else if (!memory_peek(text->memory, address + done, (uint8_t *)buffer + done,
				      span.end - span.start))
			break;
		done += span.end - span.start;
	}
	return done;
}

static struct page *page_add(struct text *text, address_t address)
{
	const uint8_t *file = text->owner->find_file_page(text->context, address);
	uint8_t bytes[MEMORY_PAGE];

	if (!memory_peek_page(text->memory, address, bytes, file))
		return NULL;
	struct page *page = g_new(struct page, 1);
	uint8_t *copy = file && !memcmp(file, bytes, sizeof bytes) ? NULL : g_memdup2(bytes, sizeof bytes);

	*page = (struct page){ address, undo_add_page(undo_code_of(text->undo), address, NULL, 0),
			       copy ?: file, .copy = copy };
	address_map_set(text->pages, address, page);
	return page;
}

static struct page *page_for_change(struct text *text, address_t address)
{
	struct page *page = find(text, address);

	if (!page)
		return page_add(text, address - address % MEMORY_PAGE);
	return page_review(text, page) ? page : NULL;
}

/* If the page has had very many edits, those that are only history are forgotten. */
static void make_room(struct text *text, struct page *page)
{
	struct undo_page *old = page->logged;
	g_autofree struct undo_edit *kept = g_new(struct undo_edit, old->count);
	uint32_t count = 0;

	FOR_EACH_EDIT (edit, page) {
		if (edit->state || old->count < UNDO_EDITS_MAX)
			kept[count++] = *edit;
	}
	page->logged = undo_add_page(undo_code_of(text->undo), page->address, kept, count);
	undo_remove(old);
}

static void add_edit(struct text *text, struct page *page, size_t offset, uint8_t value)
{
	if (page->logged->count == page->logged->capacity)
		make_room(text, page);
	page->logged->edits[page->logged->count] =
		(struct undo_edit){ offset, page->original[offset], value, EDIT_CURRENT };
	atomic_signal_fence(memory_order_seq_cst);
	page->logged->count++;
}

static void change_span(struct text *text, struct page *page, struct range span, const uint8_t *bytes)
{
	size_t size = span.end - span.start;
	bool is_done[MEMORY_PAGE];

	for (size_t i = 0; i < size; i++)
		is_done[i] = bytes[i] == page->original[span.start + i];
	FOR_EACH_EDIT (edit, page) {
		size_t i = edit->offset - span.start;

		if (i >= size)
			continue;
		bool is_wanted = !is_done[i] && edit->value == bytes[i];

		edit->state = (edit->state & ~EDIT_CURRENT) | (is_wanted ? EDIT_CURRENT : 0);
		is_done[i] |= is_wanted;
	}
	for (size_t i = 0; i < size; i++) {
		if (!is_done[i])
			add_edit(text, page, span.start + i, bytes[i]);
	}
	page_mark_unflushed(text, page, span);
}

/* With no bytes, it writes the original ones. */
static bool change_range(struct text *text, address_t address, const uint8_t *bytes, size_t size)
{
	text->owner->before_change(text->context);
	for (size_t done = 0; done < size;) {
		struct page *page = page_for_change(text, address + done);
		struct range span = first_span(address + done, size - done);

		if (!page)
			return false;
		change_span(text, page, span, bytes ? bytes + done : page->original + span.start);
		if (bytes)
			g_clear_pointer(&page->shown, g_free);
		done += span.end - span.start;
	}
	return true;
}

bool text_write(struct text *text, address_t address, const void *bytes, size_t size)
{
	return change_range(text, address, bytes, size);
}

void text_revert(struct text *text, struct range range)
{
	change_range(text, range.start, NULL, range.end - range.start);
}

static GPtrArray *pages_in(const struct text *text, struct range range)
{
	GPtrArray *found = g_ptr_array_new();
	struct page *page;

	range.start -= range.start % MEMORY_PAGE;
	if ((range.end - range.start) / MEMORY_PAGE < text->pages->count) {
		for (address_t address = range.start; address < range.end; address += MEMORY_PAGE) {
			if ((page = find(text, address)))
				g_ptr_array_add(found, page);
		}
		return found;
	}
	ADDRESS_MAP_FOR_EACH (page, text->pages) {
		if (range_contains(range, page->address))
			g_ptr_array_add(found, page);
	}
	return found;
}

static void revert_page(struct text *text, struct page *page)
{
	bool is_writable = page_review(text, page);
	struct range span = undo_edited_span(page->logged, EDIT_CURRENT | EDIT_WRITTEN);

	if (undo_edited_span(page->logged, EDIT_CURRENT).end) {
		page->shown = page->shown ?: g_malloc(MEMORY_PAGE);
		page_current(page, page->shown);
	}
	FOR_EACH_EDIT (edit, page)
		edit->state &= is_writable ? EDIT_WRITTEN : 0;
	if (is_writable && span.end)
		page_mark_unflushed(text, page, span);
}

void text_revert_pages(struct text *text, struct range range)
{
	g_autoptr(GPtrArray) pages = pages_in(text, range);

	if (pages->len)
		text->owner->before_change(text->context);
	for (unsigned i = 0; i < pages->len; i++)
		revert_page(text, pages->pdata[i]);
}

void text_review(struct text *text, struct range range)
{
	g_autoptr(GPtrArray) pages = pages_in(text, range);

	for (unsigned i = 0; i < pages->len; i++)
		page_review(text, pages->pdata[i]);
}

static bool flush_page(const struct text *text, struct page *page)
{
	struct range span = page->unflushed;
	uint8_t bytes[MEMORY_PAGE];

	memcpy(bytes + span.start, page->original + span.start, span.end - span.start);
	undo_apply_edits(page->logged, EDIT_CURRENT, bytes);
	bool is_written = memory_poke(text->memory, page->address + span.start, bytes + span.start,
				      span.end - span.start);

	FOR_EACH_EDIT (edit, page) {
		if (range_contains(span, edit->offset))
			edit->state = edit->state & EDIT_CURRENT ? EDIT_CURRENT | EDIT_WRITTEN : 0;
	}
	page->unflushed = (struct range){ 0 };
	return is_written;
}

bool text_flush(struct text *text)
{
	bool written = true;

	staging_flush(&text->staged, text->memory);
	for (unsigned i = 0; i < text->unflushed->len; i++)
		written &= flush_page(text, text->unflushed->pdata[i]);
	g_ptr_array_set_size(text->unflushed, 0);
	return written;
}

void text_flush_and_forget(struct text *text)
{
	g_autoptr(GPtrArray) pages = g_ptr_array_copy(text->unflushed, NULL, NULL);

	text_flush(text);
	for (unsigned i = 0; i < pages->len; i++) {
		struct page *page = pages->pdata[i];

		if (!undo_edited_span(page->logged, EDIT_CURRENT).end)
			address_map_remove(text->pages, page->address);
	}
}

void text_drop(struct text *text, struct range range, bool is_forking)
{
	g_autoptr(GPtrArray) pages = pages_in(text, range);

	if (pages->len)
		text->owner->before_change(text->context);
	for (unsigned i = 0; i < pages->len; i++) {
		struct page *page = pages->pdata[i];

		if (page->unflushed.end)
			g_ptr_array_remove_fast(text->unflushed, page);
		if (is_forking)
			g_ptr_array_add(text->dropped,
					g_memdup2(page->logged,
						  sizeof *page->logged +
							  page->logged->count * sizeof(struct undo_edit)));
		address_map_remove(text->pages, page->address);
	}
}

void text_forget_dropped(struct text *text)
{
	g_ptr_array_set_size(text->dropped, 0);
}
