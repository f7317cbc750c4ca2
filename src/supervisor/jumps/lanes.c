#include "supervisor/jumps/lanes.h"

#include "supervisor/jumps/listing.h"

bool lanes_assign(struct thread *thread)
{
	const struct recorder *recorder = thread_space(thread)->recorder;

	for (unsigned i = 0; !thread->ring && i < recorder->rings->len; i++) {
		struct ring *ring = recorder->rings->pdata[i];
		struct lane *lane = ring->lane;

		if (ring->thread)
			continue;
		ring->thread = thread;
		ring->tail = 0;
		thread->ring = ring;
		memset(lane, 0, offsetof(struct lane, stack));
		lane->entry = recorder->code.start + recorder->header.entry;
		lane->self = ring->address;
		lane->stack_top = ring->address + offsetof(struct lane, stack) + sizeof lane->stack;
		lane->control = recorder->control_address;
		lane->ring_size = ring->size;
	}
	return thread->ring;
}

void lanes_release(struct thread *thread)
{
	if (!thread->ring)
		return;
	listing_remove(thread->ring);
	thread->ring->thread = NULL;
	thread->ring = NULL;
}

bool lanes_hold_in_kernel(struct thread *thread)
{
	const struct recorder *recorder = thread_space(thread)->recorder;

	if (!thread->ring)
		return false;
	__atomic_store_n(&thread->ring->lane->hold, recorder->code.start + recorder->header.held,
			 __ATOMIC_SEQ_CST);
	return __atomic_load_n(&thread->ring->lane->in_kernel, __ATOMIC_SEQ_CST);
}

void lanes_lift_hold(struct thread *thread)
{
	if (thread->ring)
		thread->ring->lane->hold = 0;
}

bool lanes_register_is_taken(struct thread *thread)
{
	return !listing_is_used(thread_space(thread)) &&
	       thread_get(thread, thread_arch(thread)->registers.lane);
}

void lanes_note_thread_pointer(struct thread *thread)
{
	if (thread->ring)
		thread->ring->lane->registers.thread_pointer =
			thread_get(thread, thread_arch(thread)->registers.thread_pointer);
}

bool lanes_enable_dispatch(struct thread *thread)
{
	if (thread->ring && thread->dispatch == DISPATCH_UNSET) {
		bool enabled = tracee_set_dispatch(thread->tid, thread_space(thread)->recorder->code,
						   thread->ring->address + offsetof(struct lane, dispatches));

		thread->dispatch = enabled ? DISPATCH_OURS : DISPATCH_UNAVAILABLE;
	}
	return thread->dispatch == DISPATCH_OURS;
}

static void set_lane_register(struct thread *thread, address_t wanted)
{
	if (thread->lane_register != wanted) {
		thread_set(thread, thread_arch(thread)->registers.lane, wanted);
		thread->lane_register = wanted;
		lanes_note_thread_pointer(thread);
	}
}

void lanes_prepare(struct thread *thread, enum resume how)
{
	bool keeps_lane = thread->ring && how != RESUME_DETACH;

	if (!listing_is_used(thread_space(thread)))
		set_lane_register(thread, keeps_lane ? thread->ring->address : 0);
	else if (keeps_lane)
		listing_update(thread);
	else
		listing_take_back(thread);
	if (thread->ring) {
		thread->ring->lane->dispatches = how == RESUME_RUN && thread->dispatch == DISPATCH_OURS;
		thread->ring->lane->in_kernel = false;
	}

	/* Dispatch would outlast us, and kill the program once its selector was gone. */
	if (!keeps_lane && thread->dispatch == DISPATCH_OURS) {
		tracee_set_dispatch(thread->tid, (struct range){ 0 }, 0);
		thread->dispatch = DISPATCH_UNSET;
	}
}
