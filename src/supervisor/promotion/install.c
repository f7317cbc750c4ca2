#include "supervisor/promotion/install.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/open_calls.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"
#include "supervisor/control/wait_queue.h"

/*
 * A ring must hold what a thread writes while the supervisor sleeps. Only the first few threads get one that
 * large, which keeps a thousand threads within 100 MB.
 */
enum { LARGE_RING = 1 << 20, LARGE_BUFFERS = 8, SMALL_RING = 64 << 10, SMALL_BUFFERS = 64 };

/* Sealed, so that the program cannot shrink it under us. */
static void *map_their_file(pid_t tid, int their_fd, size_t size)
{
	g_autofree char *name = g_strdup_printf("fd/%d", their_fd);
	int fd = proc_open(tid, name, O_RDWR);
	void *local = MAP_FAILED;

	if (fd < 0)
		return NULL;
	if (ftruncate(fd, (off_t)size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
		local = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	close(fd);
	return local == MAP_FAILED ? NULL : local;
}

/* An address of 0 is any. */
static bool share(struct remote_syscalls *remote, struct agent *agent, address_t address, size_t size,
		  struct segment *segment)
{
	struct thread *thread = remote->context.thread;

	/* The process has a descriptor of ours for a moment. No thread may see it, and we must be able to
	 * close it. */
	wait_queue_halt(thread->session, thread_space(thread));
	if (!thread->process->is_unconfined && REMOTE_SYSCALL(remote, "close", -1) != -EBADF)
		return false;
	int64_t fd = remote_open_memfd(remote, agent->code.end);

	if (remote_failed(fd))
		return false;
	*segment = (struct segment){ .size = memory_page_up(size) };
	segment->local = map_their_file(thread->tid, (int)fd, segment->size);
	if (!segment->local) {
		remote_close_memfd(remote);
		return false;
	}
	segment->address = arena_share_memfd(remote, address, segment->size);
	g_ptr_array_add(agent->segments, g_memdup2(segment, sizeof *segment));
	return segment->address;
}

static size_t buffer_size(uint64_t ring_size)
{
	return sizeof(struct thread_buffer) + ring_size + RECORD_MAX;
}

static void add_rings(struct agent *agent, const struct segment *segment, size_t offset, uint64_t ring_size)
{
	for (; offset + buffer_size(ring_size) <= segment->size; offset += buffer_size(ring_size)) {
		struct ring *ring = g_new0(struct ring, 1);

		ring->buffer = (struct thread_buffer *)((char *)segment->local + offset);
		ring->address = segment->address + offset;
		ring->size = ring_size;
		ring->index = agent->rings->len;
		g_ptr_array_add(agent->rings, ring);
	}
}

static bool add_small_buffers(struct remote_syscalls *remote, struct agent *agent, unsigned count)
{
	struct segment segment;

	if (!share(remote, agent, 0, MAX(count, SMALL_BUFFERS) * buffer_size(SMALL_RING), &segment))
		return false;
	add_rings(agent, &segment, 0, SMALL_RING);
	return true;
}

/* The large buffers follow the control block. A forked child's stubs expect that where its parent has it. */
static bool map_control(struct remote_syscalls *remote, struct agent *agent)
{
	unsigned threads = thread_space(remote->context.thread)->threads.length;
	size_t control_size = memory_page_up(sizeof *agent->control);
	struct segment segment;

	if (!share(remote, agent, agent->control_address,
		   control_size + LARGE_BUFFERS * buffer_size(LARGE_RING), &segment))
		return false;
	agent->control = segment.local;
	agent->control_address = segment.address;
	agent->control->slow_trap = agent->code.start + agent->header.slow_trap;
	agent->control->syscall = agent->code.start + agent->header.syscall;
	add_rings(agent, &segment, control_size, LARGE_RING);
	return threads <= LARGE_BUFFERS || add_small_buffers(remote, agent, threads - LARGE_BUFFERS);
}

/* The code is followed by the name of the shared memory, and then by the tables. */
static bool map_code(struct remote_syscalls *remote, struct agent *agent)
{
	static const char name[] = REMOTE_MEMFD_NAME;
	const struct memory *memory = &thread_space(remote->context.thread)->memory;
	size_t size = agent_image_end - agent_image, code_size = memory_page_up(size + sizeof name);
	address_t code = arena_map(remote, 0, code_size + memory_page_up(sizeof(struct tables)));

	agent->code = (struct range){ code, code + size };
	agent->tables_address = code + code_size;
	memcpy(&agent->header, agent_image, sizeof agent->header);
	if (!code || !memory_poke(memory, code, agent_image, size) ||
	    !memory_poke(memory, code + size, name, sizeof name))
		return false;
	remote->agent = agent;
	return true;
}

static void unmap_agent(struct remote_syscalls *remote, const struct agent *agent)
{
	arena_unmap(remote, agent->code.start);
	for (unsigned i = 0; i < agent->segments->len; i++)
		arena_unmap(remote, ((struct segment *)agent->segments->pdata[i])->address);
}

static void note_open(void *space, struct stack *stack, struct call_frame *frame)
{
	agent_note_open(space, stack, frame);
}

static void put_to_work(struct space *space)
{
	struct session *session = space->session;

	space->descriptors = &space->agent->control->descriptors;
	space->unwind_cache = &space->agent->control->unwind_cache;
	space->undo->agent_code = space->agent->code.start;
	space->undo->agent_tables = space->agent->tables_address;
	space->undo->agent_control = space->agent->control_address;
	session->agent_spaces = g_list_prepend(session->agent_spaces, space);
	tables_update(space);
	for (GList *link = space->threads.head; link; link = link->next)
		buffers_assign(link->data);
	threads_each_frame(space, note_open, space);
}

bool install_agent(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct agent *agent = agent_new();
	struct remote_syscalls remote;

	remote_begin(&remote, thread);
	bool installed = map_code(&remote, agent) && map_control(&remote, agent);

	if (!installed)
		unmap_agent(&remote, agent);
	remote_end(&remote);
	if (!installed) {
		agent_free(agent);
		return false;
	}
	space->agent = agent;
	put_to_work(space);
	return true;
}

static bool install_in_child(struct thread *thread)
{
	struct remote_syscalls remote;

	remote_begin(&remote, thread);
	bool installed = map_control(&remote, thread_space(thread)->agent);

	remote_end(&remote);
	if (installed)
		put_to_work(thread_space(thread));
	return installed;
}

bool install_buffer(struct thread *thread)
{
	struct agent *agent = thread_space(thread)->agent;
	struct remote_syscalls remote;

	if (buffers_assign(thread))
		return true;
	if (!context_can_be_saved(thread))
		return false;
	if (!agent->control)
		return install_in_child(thread);
	remote_begin(&remote, thread);

	/* Each segment is as large as all before it, so that halting every thread for one stays linear. */
	bool reserved = add_small_buffers(&remote, agent, agent->rings->len);

	remote_end(&remote);
	return reserved && buffers_assign(thread);
}

void install_undo(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct remote_syscalls remote;

	remote_begin(&remote, thread);
	unmap_agent(&remote, space->agent);
	arenas_unmap_stubs(&remote);
	remote_end(&remote);
	space->descriptors = NULL;
	space->unwind_cache = NULL;
	space->undo->agent_code = space->undo->agent_control = 0;
	space->session->agent_spaces = g_list_remove(space->session->agent_spaces, space);
	g_clear_pointer(&space->agent, agent_free);
}
