/*
 * The changes that we make to a process's code, page by page. Each changed byte is kept in the
 * undo log, so whatever was written, and in whatever state we are, it can all be put back.
 *
 * The program may change its code too. What it writes becomes part of the original bytes, unless it is a
 * stale copy: code that the program has read earlier, with our changes in it, and is now putting back.
 */
#pragma once

#include <glib.h>

#include "base/address_map.h"
#include "supervisor/objects/staging.h"
#include "supervisor/objects/undo_log.h"

enum { OVERWRITE_SIZE_MIN = 5, OVERWRITE_SIZE_MAX = 32 };

/* Code that held a change of ours when the program wrote over it. The program may have saved it first. */
struct overwrite {
	uint8_t size;
	bool is_short; /* the program wrote fewer bytes than size */
	uint8_t shown[OVERWRITE_SIZE_MAX], original[OVERWRITE_SIZE_MAX];
};

/* What a text needs of its address space. */
struct text_owner {
	/* Fills buffer with what the modules' files have for these addresses. It leaves any other bytes
	 * alone. */
	void (*read_file)(void *context, address_t address, uint8_t *buffer, size_t size);
	/* The bytes that a file has for the whole page at address, which last as long as the text; or NULL.
	 */
	const uint8_t *(*find_file_page)(void *context, address_t address);
	void (*before_change)(void *context);
};

struct text {
	const struct memory *memory;
	struct undo_space *undo;
	const struct text_owner *owner;
	void *context;
	struct address_map *pages;
	GPtrArray *unflushed;
	GPtrArray *dropped;    /* struct undo_page: see text_drop() */
	struct staging staged; /* stubs and their tables, which a flush writes before the jumps to them */

	/* What reviews have found. Whoever acts on these clears them. */
	struct range altered; /* spans the original bytes that have changed */
	GArray *overwrites;   /* struct overwrite */
};

void text_init(struct text *text, const struct memory *memory, struct undo_space *undo,
	       const struct text_owner *owner, void *context);
void text_clear(struct text *text);

static inline bool text_is_changed(const struct text *text)
{
	return text->pages->count;
}

/* For a forked child, whose memory is a copy. The next flush takes every change out of it. */
void text_copy(struct text *text, const struct text *parent);

/*
 * Gives a flushed text the very pages of another, and its code record in the undo log. Before either changes
 * them, the other must have got a duplicate.
 */
void text_share(struct text *text, const struct text *other);
void text_duplicate(struct text *text);

/* Reads code as it is without our changes. Returns how many bytes it could read. */
size_t text_read(const struct text *text, address_t address, void *buffer, size_t size);

/* These take effect at the next flush, which writes each page once. False if the memory cannot be read. */
bool text_write(struct text *text, address_t address, const void *bytes, size_t size);
void text_revert(struct text *text, struct range range);

/* Reverts every change in range, and remembers how the code looked with them. */
void text_revert_pages(struct text *text, struct range range);

/*
 * Finds out what has become of the pages in range. The next flush mends stale copies, and renews changes that
 * have vanished.
 */
void text_review(struct text *text, struct range range);

/* False if the kernel refused a write. */
bool text_flush(struct text *text);

/* Also forgets the pages that this leaves as they were, so that a detach has no need to look at them. */
void text_flush_and_forget(struct text *text);

/*
 * Forgets the pages in range, without writing to them. A fork that is under way may have copied them, so with
 * is_forking their edits are kept for text_copy(), until text_forget_dropped().
 */
void text_drop(struct text *text, struct range range, bool is_forking);
void text_forget_dropped(struct text *text);
