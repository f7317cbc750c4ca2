#include "supervisor/hits/drain.h"

#include "agent/backtrace.h"
#include "supervisor/agent/buffers.h"
#include "supervisor/agent/open_calls.h"
#include "supervisor/agent/ticks.h"
#include "supervisor/events/calls.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/runtime_calls.h"
#include "supervisor/hits/fast_drain.h"
#include "supervisor/hits/ring_cursor.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/observers/observer.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/timing/billing.h"
#include "supervisor/timing/hook_cost.h"

enum {
	BRIEF_RECORDS = 4096,
	AHEAD_RECORDS = 128,
	AHEAD_LOOKS = 8,       /* at rings and at spaces */
	SAMPLE_MIN = 32 << 10, /* a reading of fewer bytes is not timed */
};

/* A record, in our own memory, where the program cannot change it while we read. */
struct reading {
	struct closing closing; /* first, so that its capture function finds the rest */
	struct record record;
	struct record_detail detail;
	const uint8_t *captures;
	size_t captures_size;
	const struct code_location **locations; /* room for its backtrace */
};

static struct capture find_capture(const struct reading *reading, uint32_t callee)
{
	struct record_capture header;

	for (size_t at = 0; at + sizeof header <= reading->captures_size; at += record_padded(header.size)) {
		memcpy(&header, reading->captures + at, sizeof header);
		at += sizeof header;
		if (header.callee == callee && header.size <= reading->captures_size - at)
			return (struct capture){ reading->captures + at, header.size };
	}
	return (struct capture){ 0 };
}

static struct backtrace find_backtrace(struct thread *thread, const struct reading *reading,
				       const struct callee *callee, bool is_call)
{
	if (!(callee->wants & WANT_BACKTRACE))
		return (struct backtrace){ 0 };
	struct capture addresses = find_capture(reading, BACKTRACE_CAPTURE);

	return backtrace_of_addresses(thread_space(thread), (const address_t *)addresses.bytes,
				      addresses.size / sizeof(address_t), is_call, reading->locations);
}

static struct capture find_exit(const struct reading *reading, const struct callee *callee)
{
	return callee->result_size
		       ? (struct capture){ (const uint8_t *)&reading->record.word, callee->result_size }
		       : find_capture(reading, callee->function.id);
}

static void capture_recorded(const struct closing *closing, struct thread *thread,
			     const struct call_frame *frame, struct outcome *outcome, bool wants_errno)
{
	const struct reading *reading = (const struct reading *)closing;

	const struct callee *twin = callee_of_frame(frame)->twin;

	outcome->exit = find_exit(reading, callee_of_frame(frame));
	if (twin && !outcome->exit.size)
		outcome->exit = find_capture(reading, twin->function.id);
	if (wants_errno)
		outcome->error = reading->detail.error;
}

static inline void open_call(struct thread *thread, struct known_hook_site *site,
			     const struct reading *reading)
{
	struct role *role = &site->role;
	struct opening opening = {
		.callee = role->callee,
		.position = reading->closing.position,
		.return_address = reading->record.word,
		.untimed = reading->record.flags & RECORD_UNTIMED,
		.ticket = reading->detail.ticket,
	};

	if (reading->captures_size) {
		opening.capture = find_capture(reading, role->callee->function.id);
		opening.backtrace = find_backtrace(thread, reading, role->callee, true);
	}

	if (role->has_aliases)
		opening.callee =
			callee_of_pointer(thread_space(thread), role, site->address, opening.return_address);

	bool is_open = (role->kind != ROLE_POINTER || calls_is_through_pointer(thread, role, &opening)) &&
		       (!opening.callee->runtime || runtime_calls_name(thread, &opening)) &&
		       calls_open(thread, &opening);

	if (G_UNLIKELY(!is_open && opening.ticket))
		agent_return_ticket(thread->process, opening.ticket);
}

static void read_syscall(struct thread *thread, const struct known_hook_site *site, struct reading *reading)
{
	struct session *session = thread->session;
	struct closing *closing = &reading->closing;

	closing->position = syscall_position(closing->position);
	closing->address = site->address + thread_arch(thread)->isa->syscall_size;
	if (reading->record.flags & RECORD_EXIT) {
		calls_close(thread, closing);
		return;
	}
	struct callee *callee =
		syscall_rule(session->syscall_rules, thread_arch(thread), reading->record.word)->callee;

	if (callee) {
		struct opening opening = { callee, closing->position, closing->address,
					   .capture = find_capture(reading, callee->function.id),
					   .backtrace = find_backtrace(thread, reading, callee, false) };

		calls_open(thread, &opening);
	}
}

static inline void read_return(const struct drain *drain, struct thread *thread, struct known_hook_site *site,
			       const struct reading *reading)
{
	enum { STRAY_HITS = 512 }; /* they cost about as much as taking the probe out */

	if (!calls_return(thread, &site->role, &reading->closing) && site->role.is_guess &&
	    ++site->stray_hits == STRAY_HITS)
		g_hash_table_add(drain->agent->stray_returns, GSIZE_TO_POINTER(site->address));
}

static inline void interpret(const struct drain *drain, struct thread *thread, struct known_hook_site *site,
			     struct reading *reading)
{
	uint64_t time_ns = ticks_time(&drain->anchor, reading->record.ticks);

	if (G_UNLIKELY(reading->record.ticks >= thread->bill.doubt_ticks))
		billing_reach(thread, &drain->anchor, reading->record.ticks);
	else
		shadow_stack_advance(&thread->shadow_stack, time_ns,
				     hook_cost_due(&site->credit_ns, time_ns - thread->shadow_stack.time_ns,
						   thread->bill.cost_ns));
	thread->bill.cost_ns =
		drain->session->clock.hook_ns + ticks_to_ns(&drain->anchor, reading->detail.cost_ticks);
	reading->closing.position =
		(struct stack_position){ reading->detail.goroutine, reading->record.position };
	reading->closing.address = site->address;
	reading->closing.result = reading->record.word;
	if (G_UNLIKELY(site->role.is_counted))
		calls_tally(thread, site->role.callee, 1);
	else if (site->kind == SITE_ENTER)
		open_call(thread, site, reading);
	else if (site->kind == SITE_RETURN || site->kind == SITE_MARK)
		read_return(drain, thread, site, reading);
	else if (site->kind == SITE_EXIT || site->kind == SITE_COLD_EXIT)
		calls_exit(thread, &reading->closing, site->kind == SITE_COLD_EXIT);
	else if (site->kind == SITE_SYSCALL)
		read_syscall(thread, site, reading);
	else if (site->kind == SITE_TRACEPOINT)
		tracepoint_hit(thread, site->role.tracepoint, reading->closing.position,
			       find_capture(reading, site->role.callee->function.id),
			       find_backtrace(thread, reading, site->role.callee, false));
}

static const uint8_t *next_record(const struct ring *ring)
{
	return &ring->buffer->ring[ring->tail & (ring->size - 1)];
}

static bool read_details(const struct ring *ring, struct reading *reading, uint8_t *buffer)
{
	const size_t fixed = sizeof reading->record + sizeof reading->detail;
	size_t size = reading->record.size;

	if (size < fixed || size > RECORD_MAX || size % sizeof(uint64_t))
		return false;
	memcpy(&reading->detail, next_record(ring) + sizeof reading->record, sizeof reading->detail);
	reading->captures_size = size - fixed;
	memcpy(buffer, next_record(ring) + fixed, reading->captures_size);
	return true;
}

static void give_up(struct ring *ring)
{
	session_warn(ring->thread->session,
		     "process %d has overwritten the tracer's memory, so some of its calls are lost",
		     ring->thread->process->pid);
	ring->tail = ring->head;
}

/* Ticks from the future come from a damaged ring or a stray clock. They must not hold the ring up. */
static inline uint64_t sane_ticks(const struct drain *drain, uint64_t ticks)
{
	return ticks > drain->anchor.ticks ? drain->horizon : ticks;
}

/* Reads records until one is later than until. Returns whether one is left that is within the horizon. */
static bool read_ring(struct drain *drain, struct ring *ring, uint64_t until)
{
	_Alignas(uint64_t) uint8_t buffer[RECORD_MAX];
	const struct code_location *locations[BACKTRACE_MAX];
	struct reading reading = { .closing.capture = capture_recorded,
				   .captures = buffer,
				   .locations = locations };

	while (ring->tail < ring->head && drain->budget) {
		__builtin_prefetch(next_record(ring) + PREFETCH_DISTANCE);
		memcpy(&reading.record, next_record(ring), sizeof reading.record);
		ring->feed.next_ticks = sane_ticks(drain, reading.record.ticks);
		if (ring->feed.next_ticks > until)
			return ring->feed.next_ticks <= drain->horizon;

		if (reading.record.site == SITE_OF_CLOCK &&
		    ring->head - ring->tail >= sizeof reading.record) {
			ring->tail += sizeof reading.record;
			billing_read_clock(ring->thread, &drain->anchor, &reading.record);
			continue;
		}

		struct known_hook_site *site = agent_site(drain->agent, reading.record.site);

		reading.detail = (struct record_detail){ 0 };
		reading.captures_size = 0;
		if (!site || reading.record.size > ring->head - ring->tail ||
		    (reading.record.size != sizeof reading.record && !read_details(ring, &reading, buffer))) {
			give_up(ring);
			break;
		}
		ring->tail += reading.record.size;
		drain->budget--;
		interpret(drain, ring->thread, site, &reading);
		if (reading.record.size == sizeof reading.record || site->kind == SITE_RETURN)
			fast_drain(drain, ring, MIN(until, ring->thread->bill.doubt_ticks));
	}
	return false;
}

/*
 * A line that both cores hold is slow to write: where they share no cache, a hook would take three times as
 * long. So we write to each line that we have finished with, and the thread's next write finds no copy to
 * call in.
 */
static void claim_lines(const struct ring *ring, uint64_t start)
{
	for (uint64_t last = start | (CACHE_LINE - 1); last < ring->tail; last += CACHE_LINE)
		*(volatile uint8_t *)&ring->buffer->ring[last & (ring->size - 1)] = 0;
}

static bool read_and_free(struct drain *drain, struct feed *feed, uint64_t until)
{
	struct ring *ring = (struct ring *)feed;
	uint64_t start = ring->tail;
	bool has_more = read_ring(drain, ring, until);
	uint64_t withheld =
		backlog_withheld(&drain->agent->backlog, ring->size - RING_SPARE, drain->anchor.time_ns);

	claim_lines(ring, start);
	__atomic_store_n(&ring->buffer->tail, ring->tail - withheld, __ATOMIC_RELEASE);
	return has_more;
}

static void sift_down(struct feed **heap, size_t count, size_t at)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		struct feed *parent = heap[at];

		child += child + 1 < count && heap[child + 1]->next_ticks < heap[child]->next_ticks;
		if (parent->next_ticks <= heap[child]->next_ticks)
			return;
		heap[at] = heap[child];
		heap[child] = parent;
	}
}

/* Each feed starts at ticks 0, so that its first turn only finds its place in the order. */
static void merge(struct drain *drain, struct feed **heap, size_t count)
{
	while (count && drain->budget) {
		uint64_t until = drain->horizon;

		for (size_t child = 1; child <= 2 && child < count; child++)
			until = MIN(until, heap[child]->next_ticks);
		if (!heap[0]->read(drain, heap[0], until))
			heap[0] = heap[--count];
		sift_down(heap, count, 0);
	}
}

/* Returns how many bytes they hold. */
static uint64_t gather_rings(struct agent *agent, GPtrArray *feeds)
{
	const GPtrArray *rings = agent ? buffers_active(agent) : NULL;
	uint64_t bytes = 0;

	for (unsigned i = 0; rings && i < rings->len; i++) {
		struct ring *ring = rings->pdata[i];

		if (!ring->thread)
			continue;
		ring->head = __atomic_load_n(&ring->buffer->head, __ATOMIC_ACQUIRE);
		ring->feed = (struct feed){ .read = read_and_free };
		if (ring->head - ring->tail > ring->size || (ring->head | ring->tail) % sizeof(uint64_t))
			give_up(ring);
		if (ring->head != ring->tail)
			g_ptr_array_add(feeds, ring);
		bytes += ring->head - ring->tail;
	}
	return bytes;
}

static enum drained drain_up_to(struct space *space, uint64_t budget)
{
	struct session *session = space->session;
	struct drain drain = { session, space->agent, arch_native()->agent->ticks(), .budget = budget };
	GPtrArray *heap = session->unread_feeds;

	g_ptr_array_set_size(heap, 0);
	uint64_t bytes = gather_rings(space->agent, heap);
	unsigned rings = heap->len;

	observers_gather(space, heap);
	if (!heap->len)
		return DRAINED_NOTHING;
	bool is_timed = bytes >= SAMPLE_MIN && space->threads.length > 1;
	uint64_t start_ns = is_timed ? clock_cpu_time() : 0;

	drain.anchor = ticks_anchor(session);
	if (rings)
		hook_cost_sample(&drain, heap->pdata[0]);
	session->is_draining = true;
	merge(&drain, (struct feed **)heap->pdata, heap->len);
	session->is_draining = false;
	session->statistics.jump_hits += budget - drain.budget;
	if (is_timed && drain.budget)
		backlog_note_reading(&space->agent->backlog, bytes, rings, clock_cpu_time() - start_ns);
	return drain.budget ? DRAINED_ALL : DRAINED_SOME;
}

void drain_space(struct space *space)
{
	if (space->agent || space->session->observers)
		drain_up_to(space, UINT64_MAX);
}

void drain_for_stop(struct thread *thread)
{
	struct space *space = thread_space(thread);

	if (space->agent)
		backlog_note_stop(&space->agent->backlog, thread->tid, buffers_is_full(thread),
				  thread->stopped_ns);
	drain_space(space);
}

/* An observed space has something to drain even if it has no agent. */
static GList *list_spaces(const struct session *session)
{
	g_autoptr(GList) threads = g_hash_table_get_values(session->threads);
	GList *spaces = NULL;

	for (GList *link = threads; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread->link == thread_space(thread)->threads.head)
			spaces = g_list_prepend(spaces, thread_space(thread));
	}
	return spaces;
}

void drain_all(struct session *session)
{
	g_autoptr(GList) spaces = list_spaces(session);

	for (GList *link = spaces; link; link = link->next)
		drain_space(link->data);
}

enum drained drain_briefly(struct session *session)
{
	g_autoptr(GList) observed = session->observers ? list_spaces(session) : NULL;
	enum drained most = DRAINED_NOTHING;

	for (GList *link = observed ?: session->agent_spaces; link; link = link->next) {
		enum drained drained = drain_up_to(link->data, BRIEF_RECORDS);

		most = MAX(most, drained);
		/* A process with more to read goes to the back, and any stop is handled before the next one's
		 * turn. */
		if (drained == DRAINED_SOME && !observed) {
			session->agent_spaces =
				g_list_concat(g_list_remove_link(session->agent_spaces, link), link);
			break;
		}
	}
	return most;
}

/* One who is in a syscall has no use for the ring's last lines. */
static bool is_behind_writer(const struct ring *ring)
{
	uint64_t bytes = __atomic_load_n(&ring->buffer->head, __ATOMIC_RELAXED) - ring->tail;

	return ring->thread && bytes &&
	       (bytes > sizeof(struct record) * 2 * AHEAD_RECORDS || ring->buffer->in_kernel);
}

bool drain_ahead(struct session *session)
{
	int looks = session->observers ? 0 : AHEAD_LOOKS;

	for (GList *link = session->agent_spaces; link && looks > 0; link = link->next, looks--) {
		struct space *space = link->data;
		const GPtrArray *rings = space->agent->active;

		for (unsigned i = 0; i < rings->len && looks > 0; i++, looks--) {
			if (is_behind_writer(rings->pdata[i]))
				return drain_up_to(space, AHEAD_RECORDS) != DRAINED_NOTHING;
		}
	}
	return false;
}
