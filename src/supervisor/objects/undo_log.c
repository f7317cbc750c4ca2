/*
 * The log is one anonymous shared mapping. A memfd would not do, because `ulimit -f` limits its size. Such a
 * mapping cannot grow, so it is made large and all but its first chunk is unmapped at once. The memory behind
 * it stays that large, and costs nothing until mremap maps a further chunk of it.
 */
#include "supervisor/objects/undo_log.h"

#include <stdatomic.h>
#include <sys/mman.h>

enum { CHUNK = 512 << 10, ALIGNMENT = 32, SIZE_CLASSES = 20 };

#define CAPACITY_MAX (16ULL << 30)

/* At offset 0. */
struct header {
	undo_offset_t first_space, first_code;
	uint64_t used;
};

/* Precedes each record, so that it can be removed without being told where it is from. */
struct prefix {
	_Alignas(ALIGNMENT) struct undo_log *log;
};

/* Each process has its own copy. */
struct undo_log {
	uint64_t capacity;
	struct header *header;
	undo_offset_t unused[SIZE_CLASSES]; /* lists of removed records, by size */
	size_t chunk_count;
	uint8_t *chunks[CAPACITY_MAX / CHUNK];
};

/* A chunk's mapping takes in the first page of the next chunk, from which that one is mapped. */
static size_t mapped_size(void)
{
	return CHUNK + getpagesize();
}

/* Strict accounting charges for the whole capacity, which other processes may need. */
static uint64_t wanted_capacity(void)
{
	g_autofree char *policy = NULL;

	g_file_get_contents("/proc/sys/vm/overcommit_memory", &policy, NULL, NULL);
	return policy && *policy == '2' ? CAPACITY_MAX / 64 : CAPACITY_MAX;
}

struct undo_log *undo_log_new(void)
{
	/* Under `ulimit -v` it is as large as fits. */
	for (uint64_t capacity = wanted_capacity(); capacity > CHUNK; capacity /= 2) {
		uint8_t *start = mmap(NULL, capacity, PROT_READ | PROT_WRITE,
				      MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

		if (start == MAP_FAILED)
			continue;
		munmap(start + mapped_size(), capacity - mapped_size());
		struct undo_log *log = g_new0(struct undo_log, 1);

		log->capacity = capacity;
		log->chunks[log->chunk_count++] = start;
		log->header = (struct header *)start;
		log->header->used = ALIGNMENT;
		return log;
	}
	return NULL;
}

void undo_log_free(struct undo_log *log)
{
	for (size_t i = 0; i < log->chunk_count; i++)
		munmap(log->chunks[i], mapped_size());
	g_free(log);
}

static bool map_up_to(struct undo_log *log, uint64_t end)
{
	while (log->chunk_count * CHUNK < end) {
		/* With an old size of 0, mremap makes a second mapping of the same memory. */
		void *chunk =
			mremap(log->chunks[log->chunk_count - 1] + CHUNK, 0, mapped_size(), MREMAP_MAYMOVE);

		if (chunk == MAP_FAILED)
			return false;
		log->chunks[log->chunk_count++] = chunk;
	}
	return true;
}

bool undo_log_map_all(struct undo_log *log)
{
	return !log->header->first_space || map_up_to(log, log->header->used);
}

void undo_log_close(struct undo_log *log)
{
	log->header->first_space = 0;
}

void *undo_record_at(const struct undo_log *log, undo_offset_t offset)
{
	return offset ? log->chunks[offset / CHUNK] + offset % CHUNK : NULL;
}

const struct undo_space *undo_first_space(const struct undo_log *log)
{
	return undo_record_at(log, log->header->first_space);
}

/* Records come in powers of two, so that one that is removed fits the next of about its size. */
static unsigned size_class(size_t size)
{
	return g_bit_storage(size - 1);
}

static undo_offset_t *unused_list(struct undo_log *log, size_t size)
{
	return &log->unused[size_class(size)];
}

static undo_offset_t extend(struct undo_log *log, size_t size)
{
	size_t whole = sizeof(struct prefix) + ((size_t)1 << size_class(size));
	undo_offset_t start = log->header->used;

	if (start % CHUNK + whole > CHUNK)
		start += CHUNK - start % CHUNK;
	if (start + whole > log->capacity || !map_up_to(log, start + whole))
		g_error("there is no memory for the undo log; check ulimit -v, or select less");
	log->header->used = start + whole;
	((struct prefix *)undo_record_at(log, start))->log = log;
	return start + sizeof(struct prefix);
}

/* Only its start is filled in. */
static void *allocate(struct undo_log *log, size_t size)
{
	undo_offset_t *unused = unused_list(log, size), offset = *unused ?: extend(log, size);
	struct undo_record *record = undo_record_at(log, offset);

	if (*unused)
		*unused = record->next;
	*record = (struct undo_record){ .own = offset, .size = size };
	return record;
}

static void *publish(const struct undo_log *log, undo_offset_t *list, struct undo_record *record)
{
	struct undo_record *next = undo_record_at(log, *list);

	record->next = *list;
	record->link = list;
	if (next)
		next->link = &record->next;
	atomic_signal_fence(memory_order_seq_cst);
	*list = record->own;
	return record;
}

void undo_remove(void *data)
{
	struct undo_log *log = ((struct prefix *)data)[-1].log;
	struct undo_record *record = data, *next = undo_record_at(log, record->next);
	undo_offset_t *unused = unused_list(log, record->size);

	*record->link = record->next;
	atomic_signal_fence(memory_order_seq_cst);
	if (next)
		next->link = record->link;
	record->next = *unused;
	*unused = record->own;
}

static void remove_all(const struct undo_log *log, const undo_offset_t *list)
{
	while (*list)
		undo_remove(undo_record_at(log, *list));
}

struct undo_code *undo_add_code(struct undo_log *log)
{
	struct undo_code *code = allocate(log, sizeof *code);

	*code = (struct undo_code){ code->record, .log = log };
	return publish(log, &log->header->first_code, &code->record);
}

static void leave_code(struct undo_code *code)
{
	if (--code->users)
		return;
	remove_all(code->log, &code->pages);
	remove_all(code->log, &code->patches);
	undo_remove(code);
}

void undo_set_code(struct undo_space *space, struct undo_code *code)
{
	struct undo_code *old = undo_code_of(space);

	code->users++;
	atomic_signal_fence(memory_order_seq_cst);
	space->code = code->record.own;
	if (old)
		leave_code(old);
}

struct undo_space *undo_add_space(struct undo_log *log)
{
	struct undo_space *space = allocate(log, sizeof *space);

	*space = (struct undo_space){ space->record, .log = log };
	undo_set_code(space, undo_add_code(log));
	return publish(log, &log->header->first_space, &space->record);
}

void undo_remove_space(struct undo_space *space)
{
	struct undo_code *code = undo_code_of(space);

	for (size_t kind = 0; kind < UNDO_KINDS; kind++)
		remove_all(space->log, &space->first[kind]);
	undo_remove(space);
	leave_code(code);
}

struct undo_page *undo_add_page(struct undo_code *code, address_t address, const struct undo_edit *edits,
				uint32_t count)
{
	enum { SIZE_MIN = 128 };
	size_t size = (size_t)1 << size_class(
			      MAX(sizeof(struct undo_page) + (count + 1) * sizeof *edits, SIZE_MIN));
	struct undo_page *page = allocate(code->log, size);

	page->address = address;
	page->count = count;
	page->capacity = (size - sizeof *page) / sizeof *edits;
	for (uint32_t i = 0; i < count; i++)
		page->edits[i] = edits[i];
	return publish(code->log, &code->pages, &page->record);
}

struct range undo_edited_span(const struct undo_page *page, unsigned states)
{
	struct range span = { 0 };

	for (const struct undo_edit *edit = page->edits; edit < page->edits + page->count; edit++) {
		if (edit->state & states)
			span = range_cover(span, (struct range){ edit->offset, edit->offset + 1 });
	}
	return span;
}

void undo_apply_edits(const struct undo_page *page, unsigned states, uint8_t bytes[MEMORY_PAGE])
{
	for (const struct undo_edit *edit = page->edits; edit < page->edits + page->count; edit++) {
		if (edit->state & states)
			bytes[edit->offset] = edit->value;
	}
}

struct undo_patch *undo_add_patch(struct undo_code *code, const struct patch_window *windows, size_t count)
{
	struct undo_patch *patch = allocate(code->log, sizeof *patch + count * sizeof *patch->windows);

	patch->window_count = count;
	for (size_t i = 0; i < count; i++)
		patch->windows[i] =
			(struct undo_window){ windows[i].claim,
					      { windows[i].layout.relay, windows[i].layout.room.start } };
	return publish(code->log, &code->patches, &patch->record);
}

void undo_forget_patches(struct undo_code *code)
{
	remove_all(code->log, &code->patches);
}

struct undo_thread *undo_add_thread(struct undo_space *space, pid_t pid, pid_t tid)
{
	struct undo_thread *thread = allocate(space->log, sizeof *thread);

	*thread = (struct undo_thread){ thread->record, .pid = pid, .tid = tid };
	return publish(space->log, &space->first[UNDO_THREAD], &thread->record);
}

void undo_add_range(struct undo_space *space, enum undo_kind kind, struct range range)
{
	struct undo_range *item = allocate(space->log, sizeof *item);

	item->range = range;
	publish(space->log, &space->first[kind], &item->record);
}

void undo_add_override(struct undo_space *space, address_t address, uint64_t original, uint64_t value)
{
	struct undo_override *item = allocate(space->log, sizeof *item);

	item->address = address;
	item->original = original;
	item->value = value;
	publish(space->log, &space->first[UNDO_OVERRIDE], &item->record);
}

void undo_remove_range(struct undo_space *space, enum undo_kind kind, address_t address)
{
	UNDO_FOR_EACH (undo_range, item, space, kind) {
		if (item->range.start == address) {
			undo_remove(undo_record_at(space->log, item->record.own));
			return;
		}
	}
}
