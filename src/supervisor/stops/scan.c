#include "supervisor/stops/scan.h"

#include <stdlib.h>

#include "linux-gnu/pagemap.h"
#include "supervisor/agent/agent.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/locations.h"
#include "supervisor/hits/drain.h"
#include "trace/memory_scan.h"

enum {
	DETACH_PATIENCE_NS = 400000000, /* a detach must be over within a second */
	MARGIN_MAX = 128 << 10,		/* of a guard below a stack, and of thread-local variables above it */
};

struct scan {
	struct thread *thread;
	GArray *registers;
	GArray *stacks; /* struct stack_use */
	GArray *holes;	/* struct range, by address: the pages of writable memory that are not there */
	uint64_t deadline_ns;
	bool was_overdue;
};

/* What lies below sp is left over from calls that have returned. */
struct stack_use {
	struct range home;
	address_t sp;
	bool has_ended; /* the C library may be keeping the stack for another thread, or have unmapped it */
};

static void add_registers(struct scan *scan, const struct register_values *registers)
{
	g_array_append_vals(scan->registers, registers->general, G_N_ELEMENTS(registers->general));
	g_array_append_val(scan->registers, registers->thread_pointer);
}

static void add_stack(struct scan *scan, const struct thread *thread, address_t sp)
{
	struct stack_use use = { thread->shadow_stack.home_range, sp, false };

	if (range_contains(use.home, sp))
		g_array_append_val(scan->stacks, use);
}

/* A thread that is asleep in a syscall has the registers with which it entered that. */
static void add_thread(struct scan *scan, struct thread *thread)
{
	const struct space *space = thread_space(thread);
	const struct thread_buffer *buffer = thread->ring ? thread->ring->buffer : NULL;
	bool is_stopped = thread->state == THREAD_STOPPED;
	struct register_values registers;

	if (buffer && (is_stopped ? agent_holds(space, thread_pc(thread)) : buffer->in_kernel)) {
		registers = buffer->registers;
		add_registers(scan, &registers);
	}
	if (is_stopped || !buffer || !buffer->in_kernel) {
		space->arch->export_registers(is_stopped ? thread_registers(thread) : &thread->registers,
					      &registers);
		add_registers(scan, &registers);
	}
	add_stack(scan, thread, registers.sp - space->arch->red_zone);
}

/* The frames of exit() lie over those of earlier calls, and would keep their pointers alive. */
static void add_exiting_thread(struct scan *scan, struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	struct registers own = *thread_registers(thread);
	struct register_values registers;

	for (size_t i = 0; i < SYSCALL_ARGUMENTS && !arch->pushes_arguments; i++)
		own.words[arch->registers.syscall_arguments[i]] = 0;
	arch->export_registers(&own, &registers);
	registers_out_of(thread, &registers, "exit");
	add_registers(scan, &registers);
	add_stack(scan, thread, registers.sp);
}

static void add_ended_stack(void *key, void *use, void *stacks)
{
	g_array_append_vals(stacks, use, 1);
}

/* The stack that an area holds, or NULL. A live thread's comes first, since it may have had another user. */
static const struct stack_use *find_stack(const struct scan *scan, struct range area)
{
	for (unsigned i = 0; i < scan->stacks->len; i++) {
		const struct stack_use *use = &g_array_index(scan->stacks, struct stack_use, i);

		if (range_contains(area, use->sp) &&
		    (!use->has_ended || (area.start - use->home.start <= MARGIN_MAX &&
					 area.end + 1 - use->home.end <= MARGIN_MAX)))
			return use;
	}
	return NULL;
}

/* A static program takes the memory for its thread-local variables from the break. */
static enum area_kind classify(const struct space *space, const struct proc_mapping *area)
{
	if (g_str_equal(area->path, "[heap]"))
		return !space->program || module_is_static(space->program->module) ? AREA_VARIABLES
										   : AREA_BREAK;
	for (unsigned i = 0; i < space->mappings->len; i++) {
		const struct mapping *mapping = space_mapping(space, i);
		const struct module *module = mapping->image->module;
		struct range extent = module_extent(module);

		if (range_overlaps(area->range, (struct range){ extent.start + mapping->bias,
								extent.end + mapping->bias }))
			return *area->path && image_is_c_library(mapping->image) ? AREA_C_LIBRARY
										 : AREA_VARIABLES;
	}
	return AREA_MAPPED;
}

static void add_hole(struct scan *scan, address_t start, address_t end)
{
	struct range hole = { start, end };

	if (start < end)
		g_array_append_val(scan->holes, hole);
}

static void add_area(struct scan *scan, GArray *areas, struct scan_area area)
{
	g_autoptr(GArray) parts = pagemap_populated(scan->thread->tid, area.range);
	struct range rest = area.range;

	for (unsigned i = 0; i < parts->len; i++) {
		area.range = g_array_index(parts, struct range, i);
		g_array_append_val(areas, area);
		add_hole(scan, rest.start, area.range.start);
		rest.start = area.range.end;
	}
	add_hole(scan, rest.start, rest.end);
}

static bool is_overdue(void *context)
{
	struct scan *scan = context;
	const struct session *session = scan->thread->session;

	if (!scan->deadline_ns && *session->options->hurry)
		scan->deadline_ns = session_now(session) + DETACH_PATIENCE_NS;
	return scan->was_overdue = scan->deadline_ns && session_now(session) > scan->deadline_ns;
}

/* RELRO comes just before a file's variables. A static C library keeps pointers to its blocks there. */
static bool is_relro(const GArray *mappings, unsigned index)
{
	const struct proc_mapping *mapping = &g_array_index(mappings, struct proc_mapping, index),
				  *next = mapping + 1;

	return index + 1 < mappings->len && mapping->inode && !mapping->executable && !mapping->shared &&
	       next->writable && next->inode == mapping->inode && next->range.start == mapping->range.end;
}

static GArray *list_areas(void *context)
{
	struct scan *scan = context;
	const struct space *space = thread_space(scan->thread);
	g_autoptr(GArray) mappings = proc_mappings(scan->thread->tid);
	GArray *areas = g_array_new(false, false, sizeof(struct scan_area));

	for (unsigned i = 0; i < mappings->len && !is_overdue(scan); i++) {
		const struct proc_mapping *mapping = &g_array_index(mappings, struct proc_mapping, i);
		struct scan_area area = { mapping->range, AREA_VARIABLES };

		if (!(mapping->writable || is_relro(mappings, i)) || space_owns(space, area.range.start))
			continue;
		const struct stack_use *use = find_stack(scan, area.range);

		if (!use)
			area.kind = classify(space, mapping);
		else if (area.range.start >= use->home.start)
			area.range.start = use->sp;
		add_area(scan, areas, area);
	}
	return areas;
}

static int compare_with_hole(const void *address, const void *hole)
{
	const struct range *range = hole;

	return (*(const address_t *)address >= range->end) - (*(const address_t *)address < range->start);
}

/* A page that is not there has no pointers. Reading it could wait for a userfaultfd's handler, which is
 * halted. */
static size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	const struct scan *scan = context;
	struct memory_reader memory = thread_memory(scan->thread);

	if (scan->holes->len &&
	    bsearch(&address, scan->holes->data, scan->holes->len, sizeof(struct range), compare_with_hole))
		return 0;
	return memory.read(memory.context, address, buffer, size);
}

/* A socket has no address yet when it is made. */
static void name_sockets(struct thread *thread, struct scan *scan)
{
	g_autoptr(GArray) descriptors = proc_descriptors(thread->tid);
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_SOCKET);
	char text[DESCRIPTION_MAX + 1];

	for (unsigned i = 0; i < descriptors->len && !is_overdue(scan); i++) {
		int fd = g_array_index(descriptors, int, i);
		size_t size = descriptors_describe(thread, fd, text, sizeof text - 1);

		/* Such a description is an empty path, and then the details. */
		text[size] = '\0';
		event.socket.fd = fd;
		event.socket.name = text + 1;
		if (size && !*text)
			thread_emit(thread, &event);
	}
}

/* The processes that are let go together share the time. */
static uint64_t detach_deadline(const struct session *session)
{
	return (session_is_ending(session) ? session->shutdown.since_ns : session_now(session)) +
	       DETACH_PATIENCE_NS;
}

static void offer(struct thread *thread, bool is_exit)
{
	struct session *session = thread->session;
	struct space *space = thread_space(thread);
	g_autoptr(GArray) registers = g_array_new(false, false, sizeof(address_t));
	g_autoptr(GArray) stacks = g_array_new(false, false, sizeof(struct stack_use));
	g_autoptr(GArray) holes = g_array_new(false, false, sizeof(struct range));
	struct scan scan = {
		thread, registers, stacks, holes, is_exit ? 0 : detach_deadline(session), false
	};
	struct memory_scan memory = {
		{ read_memory, &scan }, space->arch->abi->model.word_size, list_areas, registers, is_overdue
	};
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_SCAN);

	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *member = link->data;

		if (is_exit && member == thread)
			add_exiting_thread(&scan, member);
		else if (member->state != THREAD_EXITING)
			add_thread(&scan, member);
	}
	if (space->ended_stacks)
		g_hash_table_foreach(space->ended_stacks, add_ended_stack, stacks);
	event.scan = (struct scan_event){ &memory, .sees_all = space->has_seen_start };
	thread_emit(thread, &event);
	if (scan.was_overdue)
		session_warn(
			session,
			"process %d has more memory than can be searched without delaying the detach, so "
			"lost blocks are not told from reachable ones",
			thread->process->pid);
	if (session->options->limits.descriptors > 1)
		name_sockets(thread, &scan);
}

static bool is_wanted(const struct thread *thread)
{
	return (thread->session->wants & WANT_SCAN) && !thread->process->muted &&
	       !thread->process->was_scanned;
}

static void note_ended_stack(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct stack_use use = { thread->shadow_stack.home_range,
				 thread_get(thread, space->arch->registers.sp), true };

	if (!space->ended_stacks)
		space->ended_stacks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	if (range_contains(use.home, use.sp))
		g_hash_table_insert(space->ended_stacks, GSIZE_TO_POINTER(use.home.end),
				    g_memdup2(&use, sizeof use));
}

void scan_note_syscall(struct thread *thread)
{
	const struct syscall_rule *rule = thread->syscall.rule;

	if (!is_wanted(thread) || space_is_released(thread_space(thread)))
		return;
	/* They cannot be fetched once it sleeps. */
	thread_registers(thread);
	if (rule->effect != EFFECT_EXIT)
		return;
	if (g_str_equal(rule->name, "exit") && thread->process->thread_count > 1) {
		note_ended_stack(thread);
		return;
	}
	thread->process->was_scanned = true;
	wait_queue_halt(thread->session, thread_space(thread));
	drain_space(thread_space(thread));
	if (thread_is_alive(thread))
		offer(thread, true);
}

void scan_before_detach(struct thread *thread)
{
	if (!is_wanted(thread))
		return;
	thread->process->was_scanned = true;
	offer(thread, false);
}
