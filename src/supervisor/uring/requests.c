#include "supervisor/uring/requests.h"

#include "supervisor/events/callee.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/thread_capture.h"
#include "supervisor/selection/uring_operations.h"

enum { REQUESTS_MAX = 1 << 17, QUIET_REQUESTS_MAX = 1 << 10 };

/* An operation in flight. One that is not selected is kept too, so that its completion ends no other. */
struct ring_request {
	struct uring_sqe sqe;
	struct callee *callee;		  /* NULL if it is not selected */
	struct shadow_stack shadow_stack; /* if it is selected */
	uint64_t start_ns, start_clock_ns;
	pid_t tid;
	uint64_t syscall_ns; /* the start of the syscall that has submitted it, or 0 */
	GList link, user_data_link;
};

/* The requests that have one user_data, in order of submission. */
struct user_data_queue {
	uint64_t user_data;
	GQueue requests;
};

/* What a capture reads. If is_stale, the program may have reused the memory and the descriptors. */
struct capture_context {
	struct watched_ring *ring;
	struct thread *thread;
	const struct uring_sqe *sqe; /* NULL for a result, which is never a registered file */
	bool is_stale;
};

static const struct outcome untimed = { .how = LEAVE_RETURN, .untimed = true };

static size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	const struct capture_context *reading = context;
	struct memory_reader memory = thread_memory(reading->thread);

	return reading->is_stale ? 0 : memory.read(memory.context, address, buffer, size);
}

static size_t describe_descriptor(void *context, int fd, char *text, size_t room)
{
	const struct capture_context *reading = context;
	struct watched_ring *ring = reading->ring;

	if (!reading->sqe || !uring_operation_has_fixed(reading->sqe, fd))
		return reading->is_stale && !reading->sqe
			       ? 0
			       : descriptors_describe(reading->thread, fd, text, room);
	ring->files = ring->files ?: uring_registered_files(reading->thread->tid, ring->fd);

	const char *path = g_hash_table_lookup(ring->files, GINT_TO_POINTER(fd)) ?: "";
	size_t size = strnlen(path, room);

	memcpy(text, path, size);
	return size;
}

static struct capture capture(struct capture_context *reading, const struct plan *plan,
			      const struct register_values *registers, struct capture entry)
{
	struct capture_source source = { .registers = registers,
					 .memory = { read_memory, reading },
					 .describe_descriptor = describe_descriptor };

	return plan ? thread_capture(reading->thread, plan, &source, entry) : (struct capture){ 0 };
}

static void enter(struct ring_request *request, const struct inspection *inspection, struct capture entry,
		  struct backtrace backtrace, const struct code_location *caller)
{
	struct thread *thread = inspection->thread;

	request->start_ns = inspection->now_ns;
	request->start_clock_ns = thread->shadow_stack.clock_ns;
	request->tid = thread->tid;
	request->syscall_ns =
		inspection->is_stopped && thread_is_in_syscall(thread) ? thread->syscall.start_ns : 0;
	*shadow_stack_next_frame(&request->shadow_stack) =
		(struct call_frame){ .function = &request->callee->function,
				     .caller = caller,
				     .has_values = request->callee->has_values };
	shadow_stack_enter(&request->shadow_stack, entry, backtrace);
}

static void report_submission(struct watched_ring *ring, const struct inspection *inspection,
			      struct ring_request *request, bool is_stale)
{
	struct thread *thread = inspection->thread;
	struct capture_context reading = { ring, thread, &request->sqe, is_stale };
	bool is_submitter = !(ring->queues.parameters.flags & URING_SQPOLL);
	unsigned wants = is_submitter ? request->callee->wants : 0;
	const struct code_location *locations[BACKTRACE_MAX];
	struct backtrace backtrace = { 0 };
	uint64_t arguments[URING_ARGUMENTS_MAX];
	struct register_values registers;

	if (wants & WANT_BACKTRACE)
		backtrace = backtrace_of_thread(thread, locations);
	uring_operation_arguments(&request->sqe, arguments);
	signature_load_words(&registers, arguments, URING_ARGUMENTS_MAX);
	shadow_stack_init(&request->shadow_stack, &ring->stacks, thread->tid, inspection->event_ns);
	enter(request, inspection,
	      capture(&reading, request->callee->plans[PLAN_ENTRY], &registers, (struct capture){ 0 }),
	      backtrace,
	      wants & WANT_CALLER ? location_of_return(thread_space(thread), thread->syscall.caller) : NULL);
}

/* The kernel works on through the tracer's stops, so their time counts, but for those of one syscall. */
static void leave(struct ring_request *request, const struct inspection *inspection,
		  const struct outcome *outcome)
{
	const struct thread *thread = inspection->thread;
	struct shadow_stack *shadow_stack = &request->shadow_stack;
	uint64_t duration_ns = MAX(inspection->now_ns, request->start_ns) - request->start_ns;

	if (inspection->is_stopped && thread->tid == request->tid &&
	    thread->syscall.start_ns == request->syscall_ns && thread_is_in_syscall(thread))
		duration_ns = thread->shadow_stack.clock_ns - request->start_clock_ns;
	if (outcome->untimed)
		duration_ns = 0;
	shadow_stack->tid = thread->tid;
	shadow_stack->time_ns = inspection->event_ns;
	shadow_stack->clock_ns += duration_ns;
	shadow_stack->active->wait_ns += duration_ns;
	shadow_stack_leave(shadow_stack, outcome);
}

static bool is_quiet(const struct ring_request *request)
{
	return request->sqe.flags & SQE_SKIP_SUCCESS;
}

static GQueue *queue_of(struct watched_ring *ring, const struct ring_request *request)
{
	return is_quiet(request) ? &ring->quiet_requests : &ring->requests;
}

static void remove_request(struct watched_ring *ring, struct ring_request *request)
{
	struct user_data_queue *queue = g_hash_table_lookup(ring->by_user_data, &request->sqe.user_data);

	g_queue_unlink(queue_of(ring, request), &request->link);
	g_queue_unlink(&queue->requests, &request->user_data_link);
	if (!queue->requests.length)
		g_hash_table_remove(ring->by_user_data, queue);
	if (request->callee)
		shadow_stack_clear(&request->shadow_stack);
	g_free(request);
}

/* Ends a request whose result will not be known. */
static void give_up(struct watched_ring *ring, const struct inspection *inspection,
		    struct ring_request *request)
{
	if (request->callee)
		leave(request, inspection, &untimed);
	remove_request(ring, request);
}

/* Quiet requests of earlier batches have most likely succeeded by the time that their user_data is reused. */
static void make_room(struct watched_ring *ring, const struct inspection *inspection, uint64_t user_data)
{
	for (struct user_data_queue *queue; (queue = g_hash_table_lookup(ring->by_user_data, &user_data));) {
		struct ring_request *oldest = g_queue_peek_head(&queue->requests);

		if (!is_quiet(oldest) || oldest->start_ns == inspection->now_ns)
			break;
		give_up(ring, inspection, oldest);
	}
	if (ring->quiet_requests.length == QUIET_REQUESTS_MAX)
		give_up(ring, inspection, g_queue_peek_head(&ring->quiet_requests));
	if (ring->requests.length == REQUESTS_MAX) {
		session_warn(
			inspection->thread->session,
			"an io_uring has more than %d operations in flight, so the oldest have no result",
			REQUESTS_MAX);
		give_up(ring, inspection, g_queue_peek_head(&ring->requests));
	}
}

static void add_request(struct watched_ring *ring, const struct inspection *inspection,
			const struct uring_sqe *sqe, bool is_stale)
{
	struct thread *thread = inspection->thread;
	struct ring_request *request = g_new(struct ring_request, 1);

	make_room(ring, inspection, sqe->user_data);
	*request = (struct ring_request){ *sqe, callee_of_uring(thread->session, thread_arch(thread), sqe),
					  .start_ns = inspection->now_ns, .link.data = request,
					  .user_data_link.data = request };

	struct user_data_queue *queue = g_hash_table_lookup(ring->by_user_data, &sqe->user_data);

	if (!queue) {
		queue = g_memdup2(&(struct user_data_queue){ sqe->user_data, G_QUEUE_INIT }, sizeof *queue);
		g_hash_table_add(ring->by_user_data, queue);
	} else if (!is_stale && !ring->is_in_chain && !is_quiet(request) &&
		   !is_quiet(queue->requests.tail->data)) {
		session_warn(thread->session,
			     "process %d gives io_uring operations in flight the same user_data, so they get "
			     "their "
			     "results in order of submission, which may swap them",
			     thread->process->pid);
	}
	g_queue_push_tail_link(&queue->requests, &request->user_data_link);
	g_queue_push_tail_link(queue_of(ring, request), &request->link);
	ring->is_in_chain = sqe->flags & SQE_LINKS;
	ring->submitted_ns = inspection->now_ns;
	if (request->callee)
		report_submission(ring, inspection, request, is_stale);
}

static bool is_before(uint32_t position, uint32_t other)
{
	return (int32_t)(position - other) < 0;
}

static void read_submissions(struct watched_ring *ring, const struct inspection *inspection, uint32_t end,
			     bool is_stale)
{
	struct uring_sqe sqe;

	while (is_before(ring->sq_read, end)) {
		unsigned places = uring_read_submission(&ring->queues, ring->sq_read, &sqe);

		ring->sq_read += MAX(places, 1);
		if (places)
			add_request(ring, inspection, &sqe, is_stale);
	}
}

/* What an earlier io_uring_enter has left in the queue has been reported already. */
void requests_submit(struct watched_ring *ring, const struct inspection *inspection, uint32_t count)
{
	const struct uring_parameters *parameters = &ring->queues.parameters;
	struct uring_indexes at;

	if ((parameters->flags & URING_SQPOLL) || !uring_read_indexes(&ring->queues, &at))
		return;
	if (parameters->flags & URING_SQ_REWIND) {
		ring->sq_read = at.sq_head = 0;
		at.sq_tail = count;
	}
	if (ring->sq_read - at.sq_head > parameters->sq_entries)
		ring->sq_read = at.sq_head;
	count = MIN(MIN(count, at.sq_tail - at.sq_head), parameters->sq_entries);
	read_submissions(ring, inspection, at.sq_head + count, false);
	ring->has_unstarted = count;
}

void requests_start(struct watched_ring *ring, uint64_t now_ns)
{
	if (!ring->has_unstarted)
		return;
	for (GList *link = ring->requests.tail; link; link = link->prev) {
		struct ring_request *request = link->data;

		if (request->start_ns != ring->submitted_ns)
			break;
		request->start_ns = now_ns;
	}
	ring->submitted_ns = now_ns;
	ring->has_unstarted = false;
}

/* Whether the program has taken the completion at position, and so may have reused what it refers to. */
static bool is_taken(const struct watched_ring *ring, uint32_t position)
{
	struct uring_indexes at;

	return !uring_read_indexes(&ring->queues, &at) || is_before(position, at.cq_head);
}

/* A multishot operation is one call for each result. */
static void report_completion(struct watched_ring *ring, const struct inspection *inspection,
			      struct ring_request *request, const struct uring_cqe *cqe, bool goes_on)
{
	const struct callee *callee = request->callee;
	const struct call_frame *frame = shadow_stack_top(&request->shadow_stack);
	const struct code_location *caller = frame->caller;
	struct capture entry = stack_capture(request->shadow_stack.active, frame);
	g_autofree uint8_t *kept = goes_on ? g_memdup2(entry.bytes, entry.size) : NULL;
	/* Data in a buffer that the kernel has chosen is not where the submission points. */
	struct capture_context reading = { ring, inspection->thread, NULL, cqe->flags & CQE_BUFFER };
	struct outcome outcome = { .how = LEAVE_RETURN, .result = (int64_t)cqe->result };
	struct register_values registers;

	outcome.failed = failure_rule_holds(&callee->failure, outcome.result);
	outcome.error = outcome.failed ? -cqe->result : 0;
	signature_load_words(&registers, &outcome.result, 1);
	outcome.exit = capture(&reading, callee->plans[PLAN_EXIT], &registers, entry);
	if (!reading.is_stale && (reading.is_stale = is_taken(ring, ring->cq_read)))
		outcome.exit = capture(&reading, callee->plans[PLAN_EXIT], &registers, entry);
	leave(request, inspection, &outcome);
	if (goes_on)
		enter(request, inspection, (struct capture){ kept, entry.size }, (struct backtrace){ 0 },
		      caller);
}

static struct ring_request *find_request(const struct watched_ring *ring, const struct uring_cqe *cqe)
{
	struct user_data_queue *queue = g_hash_table_lookup(ring->by_user_data, &cqe->user_data);

	for (GList *link = queue ? queue->requests.head : NULL; link; link = link->next) {
		if (cqe->result < 0 || !is_quiet(link->data))
			return link->data;
	}
	/* A short read or write breaks a chain, and is then reported like a failure. */
	return queue ? g_queue_peek_head(&queue->requests) : NULL;
}

static void complete(struct watched_ring *ring, const struct inspection *inspection,
		     const struct uring_cqe *cqe)
{
	struct ring_request *request = find_request(ring, cqe);

	if (!request) {
		session_note(
			inspection->thread->session,
			"process %d has io_uring completions whose submissions were not seen, as those from "
			"before an attach are not; they are left out",
			inspection->thread->process->pid);
		return;
	}
	bool goes_on = (cqe->flags & CQE_MORE) && !uring_operation_has(request->sqe.opcode, URING_NOTIFIES);

	if (uring_operation_is_direct(&request->sqe) ||
	    uring_operation_has(request->sqe.opcode, URING_CHANGES_FILES))
		requests_forget_files(ring);
	if (request->callee)
		report_completion(ring, inspection, request, cqe, goes_on);
	if (!goes_on)
		remove_request(ring, request);
}

/* It is not known which requests the lost entries were about, so none can be trusted to get its own result.
 */
static void skip_lost(struct watched_ring *ring, const struct inspection *inspection,
		      const struct uring_indexes *at)
{
	session_warn(
		inspection->thread->session,
		"process %d has reused entries of an io_uring before they were read, so some operations are "
		"missing or have no result",
		inspection->thread->process->pid);
	while (ring->requests.length)
		give_up(ring, inspection, g_queue_peek_head(&ring->requests));
	ring->cq_read = at->cq_tail;
	if (ring->queues.parameters.flags & URING_SQPOLL)
		ring->sq_read = at->sq_tail;
}

void requests_update(struct watched_ring *ring, const struct inspection *inspection)
{
	const struct uring_parameters *parameters = &ring->queues.parameters;
	bool is_polled = parameters->flags & URING_SQPOLL;
	struct uring_indexes at, later;
	struct uring_cqe cqe;

	if (!uring_read_indexes(&ring->queues, &at))
		return;
	if (is_polled && at.sq_tail - ring->sq_read > parameters->sq_entries)
		skip_lost(ring, inspection, &at);
	if (is_polled)
		read_submissions(ring, inspection, at.sq_tail, is_before(ring->cq_read, at.cq_head));
	while (ring->cq_read != at.cq_tail) {
		unsigned places = uring_read_completion(&ring->queues, ring->cq_read, &cqe);

		if (!places || !uring_read_indexes(&ring->queues, &later))
			return;
		if (later.cq_tail - ring->cq_read > parameters->cq_entries ||
		    at.cq_tail - ring->cq_read < places) {
			skip_lost(ring, inspection, &later);
			return;
		}
		if (!(cqe.flags & (CQE_SKIP | CQE_NOTIFICATION)))
			complete(ring, inspection, &cqe);
		ring->cq_read += places;
	}
}

void requests_forget_files(struct watched_ring *ring)
{
	g_clear_pointer(&ring->files, g_hash_table_unref);
}

void requests_begin(struct watched_ring *ring, struct process *process)
{
	struct uring_indexes at = { 0 };

	uring_read_indexes(&ring->queues, &at);
	ring->sq_read = at.sq_head;
	ring->cq_read = at.cq_tail;
	ring->by_user_data = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	stacks_init(&ring->stacks, process->stacks.stream, process->pid);
}

void requests_end(struct watched_ring *ring, uint64_t time_ns)
{
	for (struct ring_request *request;
	     (request = g_queue_peek_head(&ring->quiet_requests) ?: g_queue_peek_head(&ring->requests));) {
		struct shadow_stack *shadow_stack = &request->shadow_stack;

		if (request->callee) {
			uint64_t waited_ns =
				is_quiet(request) ? 0 : MAX(time_ns, request->start_ns) - request->start_ns;

			shadow_stack->time_ns = MAX(shadow_stack->time_ns, time_ns);
			shadow_stack->clock_ns += waited_ns;
			shadow_stack->active->wait_ns += waited_ns;
			if (is_quiet(request))
				shadow_stack_leave(shadow_stack, &untimed);
		}
		remove_request(ring, request);
	}
	stacks_clear(&ring->stacks, time_ns);
	g_hash_table_unref(ring->by_user_data);
	requests_forget_files(ring);
}
