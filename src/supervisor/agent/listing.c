#include "supervisor/agent/listing.h"

#include "agent/directory.h"

static unsigned pointer_register(const struct thread *thread)
{
	return thread_arch(thread)->registers.thread_pointer;
}

void listing_take_back(struct thread *thread)
{
	if (thread->buffer_register &&
	    thread_get(thread, pointer_register(thread)) == thread->buffer_register)
		thread_set(thread, pointer_register(thread), 0);
	thread->buffer_register = 0;
}

static void set_key(const struct ring *ring, address_t key)
{
	__atomic_store_n(&ring->buffer->key, key, __ATOMIC_RELEASE);
}

/* A pointer that is lent leads to no memory, so no other thread has a use for it. */
static void set_stack(const struct thread *thread)
{
	const struct space *space = thread_space(thread);
	struct range home = thread->shadow_stack.home_range;
	bool is_confined = space->generates_code && space->threads.length > 1 && !thread->buffer_register;

	thread->ring->buffer->key_stack =
		is_confined ? (struct range){ home.start, CLAMP(home.end, 1, INT64_MAX) }
			    : (struct range){ 0 };
}

void listing_confine(struct space *space)
{
	space->generates_code = true;
	for (GList *link = space->threads.head; link; link = link->next) {
		if (((struct thread *)link->data)->ring)
			set_stack(link->data);
	}
}

static void add(struct thread *thread)
{
	struct ring *ring = thread->ring;

	listing_take_back(thread);
	if (!thread_get(thread, pointer_register(thread))) {
		thread->buffer_register = ~ring->address;
		thread_set(thread, pointer_register(thread), thread->buffer_register);
	}
	ring->key = thread_get(thread, pointer_register(thread));
	set_key(ring, DIRECTORY_NO_KEY);
	ring->entry = directory_add(thread_space(thread)->agent->control, ring->key, ring->address);
}

void listing_update(struct thread *thread)
{
	const GPtrArray *rings = thread_space(thread)->agent->rings;
	struct ring *ring = thread->ring;
	bool is_alone = true;

	if (!ring->key)
		add(thread);
	set_stack(thread);
	ring->may_run = !thread_is_in_syscall(thread);
	for (unsigned i = 0; ring->may_run && i < rings->len; i++) {
		const struct ring *other = rings->pdata[i];

		if (other != ring && other->may_run && other->key == ring->key) {
			set_key(other, DIRECTORY_NO_KEY);
			is_alone = false;
		}
	}
	set_key(ring, ring->may_run && is_alone ? ring->key : DIRECTORY_NO_KEY);
}

void listing_remove(struct ring *ring)
{
	if (ring->entry)
		__atomic_store_n(ring->entry, 0, __ATOMIC_RELEASE);
	ring->entry = NULL;
	ring->key = 0;
	ring->may_run = false;
}

bool listing_review(struct thread *thread)
{
	struct ring *ring = thread->ring;
	bool was_lent = ring->key == thread->buffer_register;

	if (!ring->key || ring->key == thread_get(thread, pointer_register(thread)))
		return true;
	listing_remove(ring);
	return was_lent || thread_space(thread)->threads.length == 1;
}
