/*
 * What the supervisor has done to each address space, in memory that the front process shares, so that either
 * can undo it: see restore.h. Only the supervisor writes here, and it may be killed between any two
 * instructions, so a record is linked only once it is valid.
 */
#pragma once

#include "linux-gnu/memory.h"
#include "linux-gnu/patch.h"
#include "linux-gnu/tracee.h"

struct undo_log;

/* Where a record is in the log, since the two processes map it at different addresses. 0 is none. */
typedef uint64_t undo_offset_t;

/* The start of every record. */
struct undo_record {
	undo_offset_t next, own;
	undo_offset_t *link; /* what leads here, as the supervisor has it mapped */
	size_t size;
};

enum undo_kind {
	UNDO_THREAD,	/* struct undo_thread */
	UNDO_SEMAPHORE, /* struct undo_range: one that is raised */
	UNDO_MAPPING,	/* struct undo_range: memory that we have mapped */
	UNDO_OVERRIDE,	/* struct undo_override */
	UNDO_KINDS,
};

enum { UNDO_HOT_PAGES = 2048 };

/* The changes to a space's code. A forked child shares its parent's for as long as the two are alike. */
struct undo_code {
	struct undo_record record;
	struct undo_log *log;
	undo_offset_t pages, patches; /* the first of each */
	unsigned users;
	uint8_t hot_pages[UNDO_HOT_PAGES]; /* see undo_hot_index() */
};

struct undo_space {
	struct undo_record record;
	struct undo_log *log; /* made before the fork, so both processes have it at this address */
	undo_offset_t first[UNDO_KINDS];
	undo_offset_t code;
	address_t agent_code, agent_tables, agent_control; /* 0 until there is an agent */
};

/* Where hot_pages tells whether a thread has met a trap in this address's page. Pages may share a place. */
static inline size_t undo_hot_index(address_t address)
{
	return address / MEMORY_PAGE % UNDO_HOT_PAGES;
}

enum edit_state {
	EDIT_CURRENT = 1, /* memory is to hold the value */
	EDIT_WRITTEN = 2, /* memory has held it since the last flush */
};

/* A value that we have given a byte of code at some time. */
struct undo_edit {
	uint16_t offset;
	uint8_t original, value;
	uint8_t state; /* enum edit_state; 0 if the edit is only history */
};

struct undo_page {
	struct undo_record record;
	address_t address;
	uint32_t count, capacity;
	struct undo_edit edits[];
};

enum { UNDO_EDITS_MAX = 4 * MEMORY_PAGE };

struct undo_window {
	struct range range;
	address_t relays[2]; /* the jumps on the way to the stub, which stand for range.start */
};

struct undo_patch {
	struct undo_record record;
	size_t window_count;
	struct undo_window windows[];
};

struct undo_thread {
	struct undo_record record;
	pid_t pid, tid;
	address_t buffer; /* 0 if it has none */
	int signal;	  /* one of the program's that we have collected, and have yet to pass on; or 0 */
	bool has_dispatch, is_borrowed, has_other_mask;
	signal_mask_t blocked; /* with either of the last two: the program's own mask */
	bool is_in_clone; /* as the maker, or as a child that has yet to be given its own part of the agent */
	int64_t forked_us;    /* when it last made a process, on the monotonic clock; or 0 */
	unsigned fork_streak; /* how many it has made with no pause of UNDO_FORK_PAUSE_US */
};

enum { UNDO_FORK_PAUSE_US = 250000 };

static inline bool undo_has_just_forked(const struct undo_thread *thread)
{
	return g_get_monotonic_time() - thread->forked_us < UNDO_FORK_PAUSE_US;
}

struct undo_range {
	struct undo_record record;
	struct range range;
};

/* See overrides.h. */
struct undo_override {
	struct undo_record record;
	address_t address;
	uint64_t original, value;
};

/* To be made before the fork. NULL, with errno set, if there is no memory. */
struct undo_log *undo_log_new(void);
void undo_log_free(struct undo_log *log);

/* The front process must map what the supervisor has added, before it reads. False if there is no room. */
bool undo_log_map_all(struct undo_log *log);

/* Everything has been undone, so the log counts as empty from now on. Async-signal-safe. */
void undo_log_close(struct undo_log *log);

/* Like g_malloc(), the functions that add a record abort if there is no memory. */
struct undo_space *undo_add_space(struct undo_log *log);
void undo_remove_space(struct undo_space *space); /* with all of its records */

/* A space starts with a code record of its own. The last space to leave one frees it, with its records. */
struct undo_code *undo_add_code(struct undo_log *log);
void undo_set_code(struct undo_space *space, struct undo_code *code);

/* The page starts with those edits, and has room for at least one more. */
struct undo_page *undo_add_page(struct undo_code *code, address_t address, const struct undo_edit *edits,
				uint32_t count);
struct undo_patch *undo_add_patch(struct undo_code *code, const struct patch_window *windows, size_t count);
void undo_forget_patches(struct undo_code *code);
struct undo_thread *undo_add_thread(struct undo_space *space, pid_t pid, pid_t tid);
void undo_add_range(struct undo_space *space, enum undo_kind kind, struct range range);
void undo_add_override(struct undo_space *space, address_t address, uint64_t original, uint64_t value);

/* Takes any of those records, so it serves as a GDestroyNotify. */
void undo_remove(void *data);

/* Removes the range that starts at address, if there is one. */
void undo_remove_range(struct undo_space *space, enum undo_kind kind, address_t address);

/* The rest is async-signal-safe. */
const struct undo_space *undo_first_space(const struct undo_log *log);
void *undo_record_at(const struct undo_log *log, undo_offset_t offset);

static inline struct undo_code *undo_code_of(const struct undo_space *space)
{
	return undo_record_at(space->log, space->code);
}

/* The offsets that span the edits which have any of these states. */
struct range undo_edited_span(const struct undo_page *page, unsigned states);

/* Writes the values of those edits into a page's bytes. */
void undo_apply_edits(const struct undo_page *page, unsigned states, uint8_t bytes[MEMORY_PAGE]);

/* list is pages or patches. */
#define UNDO_FOR_EACH_IN_CODE(type, item, space, list)                                                       \
	for (const struct type *item = undo_record_at((space)->log, undo_code_of(space)->list); item;        \
	     item = undo_record_at((space)->log, item->record.next))

#define UNDO_FOR_EACH_SPACE(space, log)                                                                      \
	for (const struct undo_space *space = undo_first_space(log); space;                                  \
	     space = undo_record_at(log, space->record.next))

#define UNDO_FOR_EACH(type, item, space, kind)                                                               \
	for (const struct type *item = undo_record_at((space)->log, (space)->first[kind]); item;             \
	     item = undo_record_at((space)->log, item->record.next))
