#include "supervisor/agent/buffers.h"

#include "supervisor/agent/listing.h"
#include "supervisor/events/calls.h"
#include "supervisor/objects/sandbox.h"

static void activate(struct agent *agent, struct ring *ring)
{
	if (ring->is_active)
		return;
	ring->is_active = true;
	ring->buffer->is_parked = false;
	g_ptr_array_add(agent->active, ring);
}

static void activate_woken(struct agent *agent)
{
	uint8_t *woken = agent->control->woken, *end = woken + MIN(agent->rings->len, WAKE_SLOTS);

	for (uint8_t *slot = woken; (slot = memchr(slot, true, end - slot)); slot++) {
		__atomic_store_n(slot, false, __ATOMIC_SEQ_CST);
		for (size_t i = slot - woken; i < agent->rings->len; i += WAKE_SLOTS)
			activate(agent, agent->rings->pdata[i]);
	}
}

static bool is_empty(const struct ring *ring)
{
	return __atomic_load_n(&ring->buffer->head, __ATOMIC_ACQUIRE) == ring->tail;
}

static bool try_to_park(const struct ring *ring)
{
	struct thread_buffer *buffer = ring->buffer;

	if (!ring->thread || ring->thread->state == THREAD_STOPPED || thread_is_in_syscall(ring->thread))
		return !ring->thread || is_empty(ring);
	if (!buffer->in_kernel || !is_empty(ring))
		return false;
	__atomic_store_n(&buffer->is_parked, true, __ATOMIC_SEQ_CST);
	buffer->is_parked = __atomic_load_n(&buffer->in_kernel, __ATOMIC_SEQ_CST) && is_empty(ring);
	return buffer->is_parked;
}

const GPtrArray *buffers_active(struct agent *agent)
{
	enum { PARKING_MIN = 16 }; /* fewer are read sooner than they are parked */

	if (agent->has_parked)
		activate_woken(agent);
	for (unsigned i = agent->active->len; i-- && agent->active->len > PARKING_MIN;) {
		struct ring *ring = agent->active->pdata[i];

		if (try_to_park(ring)) {
			ring->is_active = false;
			agent->has_parked = true;
			g_ptr_array_remove_index_fast(agent->active, i);
		}
	}
	return agent->active;
}

/* So many cold calls cost about as much as the survey that a probe for their returns would need. */
static uint32_t cold_credit(const struct image *program)
{
	enum { SURVEY_BYTES_A_CALL = 100 };
	struct range extent =
		program && program->defers_survey ? module_extent(program->module) : (struct range){ 0 };

	return (extent.end - extent.start) / SURVEY_BYTES_A_CALL;
}

bool buffers_assign(struct thread *thread)
{
	struct agent *agent = thread_space(thread)->agent;

	for (; !thread->ring && agent->first_free < agent->rings->len; agent->first_free++) {
		struct ring *ring = agent->rings->pdata[agent->first_free];
		struct thread_buffer *buffer = ring->buffer;

		if (ring->thread)
			continue;
		ring->thread = thread;
		ring->tail = 0;
		thread->ring = ring;
		memset(buffer, 0, offsetof(struct thread_buffer, stack));
		buffer->entry = agent->code.start + agent->header.entry;
		buffer->self = ring->address;
		buffer->stack_top =
			ring->address + offsetof(struct thread_buffer, stack) + sizeof buffer->stack;
		buffer->control = agent->control_address;
		buffer->tables = agent->tables_address;
		buffer->ring_size = ring->size;
		buffer->wake_index = ring->index % WAKE_SLOTS;
		buffer->has_other_descriptors = thread->has_other_descriptors;
		buffer->cold.credit = cold_credit(thread_space(thread)->program);
		activate(agent, ring);
	}
	return thread->ring;
}

void buffers_tally(struct ring *ring)
{
	const GPtrArray *counted = ring->thread->session->caches.counted;

	for (unsigned i = 0; i < counted->len; i++) {
		uint64_t count = __atomic_load_n(&ring->buffer->counts[i], __ATOMIC_RELAXED);

		if (count && !ring->tallied)
			ring->tallied = g_new0(uint64_t, COUNTERS_MAX);
		if (count && count > ring->tallied[i]) {
			calls_tally(ring->thread, counted->pdata[i], count - ring->tallied[i]);
			ring->tallied[i] = count;
		}
	}
}

void buffers_release(struct thread *thread)
{
	if (!thread->ring)
		return;

	struct agent *agent = thread_space(thread)->agent;

	agent->first_free = MIN(agent->first_free, thread->ring->index);
	buffers_tally(thread->ring);
	g_clear_pointer(&thread->ring->tallied, g_free);
	listing_remove(thread->ring);
	thread->ring->thread = NULL;
	thread->ring = NULL;
}

bool buffers_is_making(const struct thread *thread, enum syscall_check check)
{
	const struct thread_buffer *buffer = thread->ring ? thread->ring->buffer : NULL;

	return buffer && buffer->in_kernel && buffer->syscall_check == check;
}

bool buffers_hold_in_kernel(struct thread *thread)
{
	const struct agent *agent = thread_space(thread)->agent;

	if (!thread->ring)
		return false;
	__atomic_store_n(&thread->ring->buffer->hold, agent->code.start + agent->header.held,
			 __ATOMIC_SEQ_CST);
	return __atomic_load_n(&thread->ring->buffer->in_kernel, __ATOMIC_SEQ_CST);
}

void buffers_lift_hold(struct thread *thread)
{
	if (thread->ring)
		thread->ring->buffer->hold = 0;
}

bool buffers_register_is_taken(struct thread *thread)
{
	return !listing_is_used(thread_space(thread)) &&
	       thread_get(thread, thread_arch(thread)->registers.buffer);
}

void buffers_note_thread_pointer(struct thread *thread)
{
	if (thread->ring)
		thread->ring->buffer->registers.thread_pointer =
			thread_get(thread, thread_arch(thread)->registers.thread_pointer);
}

bool buffers_enable_dispatch(struct thread *thread)
{
	if (thread->ring && thread->dispatch == DISPATCH_UNSET) {
		bool enabled = !sandbox_reads_address(thread) &&
			       tracee_set_dispatch(thread->tid, thread_space(thread)->agent->code,
						   thread->ring->address +
							   offsetof(struct thread_buffer, dispatches));

		thread->dispatch = enabled ? DISPATCH_OURS : DISPATCH_UNAVAILABLE;
	}
	return thread->dispatch == DISPATCH_OURS;
}

void buffers_disable_dispatch(struct thread *thread)
{
	if (thread->dispatch == DISPATCH_OURS)
		tracee_set_dispatch(thread->tid, (struct range){ 0 }, 0);
	thread->dispatch = DISPATCH_UNSET;
}

static void set_buffer_register(struct thread *thread, address_t wanted)
{
	if (thread->buffer_register != wanted) {
		thread_set(thread, thread_arch(thread)->registers.buffer, wanted);
		thread->buffer_register = wanted;
		buffers_note_thread_pointer(thread);
	}
}

void buffers_rewind(struct thread *thread)
{
	enum { WORTHWHILE = 32 << 10 };
	struct ring *ring = thread->ring;

	if (!ring || ring->tail < WORTHWHILE || ring->buffer->head != ring->tail ||
	    agent_holds(thread_space(thread), thread_pc(thread)))
		return;
	ring->head = ring->tail = 0;
	ring->buffer->head = ring->buffer->tail = ring->buffer->limit = 0;
}

void buffers_prepare(struct thread *thread, enum resume how)
{
	bool keeps_buffer = thread->ring && how != RESUME_DETACH;

	if (!listing_is_used(thread_space(thread)))
		set_buffer_register(thread, keeps_buffer ? thread->ring->address : 0);
	else if (keeps_buffer)
		listing_update(thread);
	else
		listing_take_back(thread);
	if (thread->ring) {
		thread->ring->buffer->dispatches = how == RESUME_RUN && thread->dispatch == DISPATCH_OURS;
		thread->ring->buffer->in_kernel = thread->ring->buffer->is_full = false;
		thread->ring->buffer->is_alone = thread->process->thread_count == 1;
		thread->ring->buffer->python_guard = thread->python_guard;
		thread->ring->buffer->python_thread = thread->python_thread;
		thread->ring->buffer->home_stack = thread->shadow_stack.home_range;
		activate(thread_space(thread)->agent, thread->ring);
	}

	/* Dispatch would outlast us, and kill the program once its selector was gone. */
	if (!keeps_buffer && thread->dispatch == DISPATCH_OURS)
		buffers_disable_dispatch(thread);
}
