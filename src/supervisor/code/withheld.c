#include "supervisor/code/withheld.h"

#include <sys/mman.h>

#include "supervisor/agent/tables.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/remote_syscall.h"

static struct range pages_of(struct range range)
{
	return (struct range){ memory_page_down(range.start), memory_page_up(range.end) };
}

static void note_if_unwatched(void *space, struct stack *stack, struct call_frame *frame)
{
	const struct probe *probe = probe_find(space, frame->return_address);

	frame->may_return_unseen |= probe && probe->is_dormant;
}

/* Arms each probe in range that may be armed, and leaves the others dormant. */
static void refit(struct space *space, struct range range)
{
	g_autoptr(GPtrArray) probes = probes_in(space, range);

	for (unsigned i = 0; i < probes->len; i++) {
		struct probe *probe = probes->pdata[i];

		if (!patch_at(space, probe->address))
			probe_arm(space, probe);
	}
	tables_unwatch(space, range);
	if (probes->len)
		threads_each_frame(space, note_if_unwatched, space);
}

static void withhold(struct space *space, struct range range)
{
	text_revert_pages(&space->text, range);
	patches_remove_in(space, range);
	refit(space, range);
}

void withheld_add(struct space *space, struct range range)
{
	for (unsigned i = 0; i < space->mappings->len; i++) {
		struct range code = pages_of(space_mapping(space, i)->range);
		struct withheld withheld = { range_overlap(code, pages_of(range)), false };

		if (!withheld.range.end)
			continue;
		g_array_append_val(space->withheld, withheld);
		withhold(space, withheld.range);
	}
	text_flush(&space->text);
}

void withheld_add_all(struct space *space)
{
	space->is_all_withheld = true;
	withheld_add(space, WITHHELD_EVERYWHERE);
}

void withheld_follow_changes(struct space *space)
{
	struct range altered = space->text.altered;

	if (!altered.end || space_is_released(space))
		return;
	space->text.altered = (struct range){ 0 };
	patches_remove_in(space, altered);

	/* A changed byte may belong to the instruction of a probe before it, or hide one after it. */
	struct range near = { altered.start - INSTRUCTION_MAX, altered.end + INSTRUCTION_MAX };
	g_autoptr(GPtrArray) probes = probes_in(space, near);

	for (unsigned i = 0; i < probes->len; i++) {
		struct probe *probe = probes->pdata[i];

		if (!patch_at(space, probe->address))
			probe->copy = 0;
	}
	refit(space, near);
	text_flush(&space->text);
}

static void warn(const struct space *space, struct range range)
{
	g_autoptr(GPtrArray) probes = probes_in(space, range);

	if (probes->len && !space->is_all_withheld)
		session_warn(space->session,
			     "the program has made some code of %s writable or shared; calls there are not "
			     "traced while it stays so",
			     module_name(space_mapping_at(space, ((struct probe *)probes->pdata[0])->address)
						 ->image->module));
}

void withheld_report(const struct space *space)
{
	for (unsigned i = 0; i < space->withheld->len; i++) {
		if (space_withheld(space, i)->is_executable)
			warn(space, space_withheld(space, i)->range);
	}
}

/* The kernel lets no tracer write to a shared area that is read-only, so a stale copy needs it writable. */
static void mend_shared(struct thread *thread, struct range range)
{
	struct text *text = &thread_space(thread)->text;
	struct remote_syscalls remote;

	text_review(text, range);
	if (!text->unflushed->len || !context_can_be_saved(thread))
		return;
	remote_begin(&remote, thread);

	/* Every resume flushes the text, and this one would do so too soon. */
	GPtrArray *stale = text->unflushed;

	text->unflushed = g_ptr_array_new();
	REMOTE_SYSCALL(&remote, "mprotect", range.start, range.end - range.start,
		       PROT_READ | PROT_WRITE | PROT_EXEC);
	g_ptr_array_extend_and_steal(text->unflushed, stale);
	text_flush(text);
	REMOTE_SYSCALL(&remote, "mprotect", range.start, range.end - range.start, PROT_READ | PROT_EXEC);
	remote_end(&remote);
}

static void add_gap(GArray *found, struct range range, bool is_executable)
{
	struct withheld withheld = { range, is_executable };

	if (range.start < range.end)
		g_array_append_val(found, withheld);
}

/* The loader makes code writable too, for text relocations, but none of that code has run yet. */
static void note_exposure(struct thread *thread, const struct mapping *mapping,
			  const struct proc_mapping *area, struct range range)
{
	struct space *space = thread_space(thread);

	if (area->shared && !area->writable)
		mend_shared(thread, range);
	if (mapping->is_bound && !space_is_loader(space, thread->syscall.caller))
		warn(space, range);
}

static void find_withheld(struct thread *thread, const struct mapping *mapping, const GArray *areas,
			  GArray *found)
{
	struct range rest = pages_of(mapping->range);

	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);
		struct range range = range_overlap(area->range, rest);

		if (!range.end || !area->executable)
			continue;
		bool holds_code = space_area_holds(thread_space(thread), mapping, area);

		add_gap(found, (struct range){ rest.start, range.start }, false);
		rest.start = range.end;
		if (holds_code && !area->writable && !area->shared)
			continue;
		add_gap(found, range, true);
		if (holds_code)
			note_exposure(thread, mapping, area, range);
	}
	add_gap(found, rest, false);
}

/* The areas do not yet show what other threads' syscalls are about to do. */
static void find_unsettled(const struct space *space, GArray *found)
{
	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;
		const struct syscall_call *call = &thread->syscall;

		for (size_t i = 0; thread_is_in_syscall(thread) && i < G_N_ELEMENTS(call->remaps); i++)
			add_gap(found, pages_of(call->remaps[i]), false);
	}
}

static bool has_range(const GArray *list, struct range range)
{
	for (unsigned i = 0; i < list->len; i++) {
		struct range known = g_array_index(list, struct withheld, i).range;

		if (known.start == range.start && known.end == range.end)
			return true;
	}
	return false;
}

void withheld_refresh(struct thread *thread, const GArray *areas)
{
	struct space *space = thread_space(thread);
	GArray *now = g_array_new(false, false, sizeof(struct withheld));
	g_autoptr(GArray) before = space->withheld;

	for (unsigned i = 0; i < space->mappings->len; i++)
		find_withheld(thread, space_mapping(space, i), areas, now);
	find_unsettled(space, now);
	space->withheld = now;
	for (unsigned i = 0; i < now->len; i++) {
		if (!has_range(before, space_withheld(space, i)->range))
			withhold(space, space_withheld(space, i)->range);
	}
	for (unsigned i = 0; i < before->len; i++) {
		struct range range = g_array_index(before, struct withheld, i).range;

		text_review(&space->text, range);
		if (!has_range(now, range))
			refit(space, range);
	}
	withheld_follow_changes(space);
}
