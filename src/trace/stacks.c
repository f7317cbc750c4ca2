#include "trace/stacks.h"

#include <string.h>

#include "base/compare.h"
#include "trace/spare.h"

enum {
	POP_MAX = 1024,	      /* bytes of arguments that a callee is believed to pop */
	FRAMES_MAX_MIB = 512, /* for a thread's current stack and its process's parked ones */
};

static const struct outcome unwound = { .how = LEAVE_UNWOUND };
static const struct outcome untimed = { .how = LEAVE_RETURN, .untimed = true };
static const struct outcome never = { .how = LEAVE_NEVER };

static enum verdict drop(struct sink *sink, const struct event *event)
{
	return VERDICT_CONTINUE;
}

void stream_init(struct stream *stream, struct sink *sink)
{
	static const struct sink_ops dropping = { .wants = sink_wants_nothing,
						  .event = drop,
						  .flush = sink_flush_nothing };
	static struct sink nowhere = { &dropping };

	*stream = (struct stream){ .sink = sink ? sink : &nowhere,
				   .free_stack_ids = g_array_new(false, false, sizeof(uint32_t)) };
}

void stream_clear(struct stream *stream)
{
	g_array_unref(stream->free_stack_ids);
}

static struct stack *stack_new(struct stream *stream, uint64_t goroutine)
{
	struct stack *stack = g_new0(struct stack, 1);
	GArray *ids = stream->free_stack_ids;

	if (ids->len) {
		stack->id = g_array_index(ids, uint32_t, ids->len - 1);
		g_array_set_size(ids, ids->len - 1);
	} else {
		stack->id = stream->stack_count++;
	}
	stack->goroutine = goroutine;
	return stack;
}

static void stack_free(struct stream *stream, struct stack *stack)
{
	g_array_append_val(stream->free_stack_ids, stack->id);
	g_free(stack->captures);
	g_free(stack->frames);
	g_free(stack);
}

static int compare_positions(const void *left, const void *right)
{
	const struct stack_position *a = left, *b = right;

	return compare_numbers(a->goroutine, b->goroutine) ?: compare_numbers(a->address, b->address);
}

void stacks_init(struct stacks *stacks, struct stream *stream, pid_t pid)
{
	*stacks = (struct stacks){ .stream = stream, .pid = pid, .parked = g_tree_new(compare_positions) };
}

static size_t stack_size(const struct stack *stack)
{
	return sizeof(*stack) + stack->capacity * sizeof(struct call_frame);
}

static void count_absence(struct stack *stack, uint64_t away_ns)
{
	struct call_frame *top = &stack->frames[stack->depth - 1];

	stack->wait_ns += away_ns;
	if (top->manners & FRAME_PARKS) {
		top->start_ns += away_ns;
		top->start_wait_ns += away_ns;
	}
}

/* Puts the shadow stack on a stack that no thread is on. */
static void take(struct shadow_stack *shadow_stack, struct stack *stack)
{
	if (stack->depth) {
		g_tree_remove(shadow_stack->stacks->parked, &stack->parked_at);
		shadow_stack->stacks->parked_size -= stack_size(stack);
		if (stack->last_tid != shadow_stack->tid) {
			uint64_t away_ns =
				shadow_stack->time_ns - MIN(stack->parked_time_ns, shadow_stack->time_ns);

			stack->offset_ns = stack->parked_clock_ns + away_ns - shadow_stack->clock_ns;
		}
		count_absence(stack, shadow_stack->clock_ns + stack->offset_ns - stack->parked_clock_ns);
	}
	stack->user = shadow_stack;
	shadow_stack->active = stack;
}

/* Ends every call of a stack that no thread is on, in the name of the last thread that was. */
static void abandon(struct stacks *stacks, struct stack *stack, uint64_t time_ns,
		    const struct outcome *outcome)
{
	struct shadow_stack ghost = { .stacks = stacks, .time_ns = time_ns };

	take(&ghost, stack);
	ghost.tid = stack->last_tid;
	while (stack->depth)
		shadow_stack_leave(&ghost, outcome);
	stack->user = NULL;
	if (!stack->home_of)
		stack_free(stacks->stream, stack);
}

/* Closes the top frame, whose end has passed us by. */
static void leave_unseen(struct shadow_stack *shadow_stack)
{
	shadow_stack_leave(shadow_stack,
			   shadow_stack_top(shadow_stack)->may_return_unseen ? &untimed : &unwound);
}

/* Ends the calls that the thread will not come back to. The one that ends a stack switches by another. */
static void leave_for_good(struct shadow_stack *shadow_stack)
{
	const struct stack *stack = shadow_stack->active;
	bool ends_all = false;

	for (uint32_t i = stack->depth; i-- && i + 2 >= stack->depth;)
		ends_all |= stack->frames[i].manners & FRAME_ENDS_STACK;
	while (stack->depth && (ends_all || (shadow_stack_top(shadow_stack)->manners & FRAME_IS_LEFT)))
		shadow_stack_leave(shadow_stack, &never);
}

static void park(struct shadow_stack *shadow_stack)
{
	struct stacks *stacks = shadow_stack->stacks;
	struct stack *stack = shadow_stack->active;

	leave_for_good(shadow_stack);
	stack->user = NULL;
	if (!stack->depth) {
		if (!stack->home_of)
			stack_free(stacks->stream, stack);
		return;
	}
	stack->parked_at =
		(struct stack_position){ stack->goroutine, stack->frames[stack->depth - 1].address };
	stack->parked_clock_ns = shadow_stack->clock_ns + stack->offset_ns;
	stack->parked_time_ns = shadow_stack->time_ns;
	stack->last_tid = shadow_stack->tid;

	struct stack *stale = g_tree_lookup(stacks->parked, &stack->parked_at);

	if (stale)
		abandon(stacks, stale, shadow_stack->time_ns, &unwound);
	g_tree_insert(stacks->parked, &stack->parked_at, stack);
	stacks->parked_size += stack_size(stack);
}

/* The thread that was last seen on a stack may have left it unseen, for code that is not traced. */
static void move(struct shadow_stack *shadow_stack, struct stack *stack)
{
	struct shadow_stack *other = stack->user;

	if (other) {
		park(other);
		take(other, stack_new(shadow_stack->stacks->stream, 0));
	}
	struct stack *previous = shadow_stack->active;

	take(shadow_stack, stack);
	shadow_stack->active = previous;
	park(shadow_stack);
	shadow_stack->active = stack;
}

static void abandon_parked(struct stacks *stacks, uint64_t time_ns)
{
	for (GTreeNode *node; (node = g_tree_node_first(stacks->parked));)
		abandon(stacks, g_tree_node_value(node), time_ns, &never);
}

void stacks_clear(struct stacks *stacks, uint64_t time_ns)
{
	abandon_parked(stacks, time_ns);
	g_tree_unref(stacks->parked);
}

void shadow_stack_init(struct shadow_stack *shadow_stack, struct stacks *stacks, pid_t tid, uint64_t time_ns)
{
	*shadow_stack = (struct shadow_stack){ .stacks = stacks, .tid = tid, .time_ns = time_ns };
	shadow_stack->home = stack_new(stacks->stream, 0);
	shadow_stack->home->home_of = shadow_stack;
	take(shadow_stack, shadow_stack->home);
	stacks->shadow_stacks = g_list_prepend(stacks->shadow_stacks, shadow_stack);
	shadow_stack->link = stacks->shadow_stacks;
}

void shadow_stack_clear(struct shadow_stack *shadow_stack)
{
	struct stack *home = shadow_stack->home;

	if (shadow_stack->active != home)
		move(shadow_stack, home);
	while (home->depth)
		shadow_stack_leave(shadow_stack, &never);
	stack_free(shadow_stack->stacks->stream, home);
	shadow_stack->stacks->shadow_stacks =
		g_list_delete_link(shadow_stack->stacks->shadow_stacks, shadow_stack->link);
}

static void warn(struct shadow_stack *shadow_stack, const char *text)
{
	stream_emit(shadow_stack->stacks->stream,
		    &(struct event){ .kind = EVENT_NOTICE,
				     .time_ns = shadow_stack->time_ns,
				     .notice = { .warning = true, .text = text } });
}

/* Ends the calls of the thread's current stack, and of the process's parked ones, as never returning. */
static void shed(struct shadow_stack *shadow_stack)
{
	struct stacks *stacks = shadow_stack->stacks;
	g_autofree char *text =
		g_strdup_printf("the open calls of process %d take more than %d MiB, so they end here",
				stacks->pid, FRAMES_MAX_MIB);

	if (!stacks->has_shed)
		warn(shadow_stack, text);
	stacks->has_shed = true;
	while (shadow_stack->active->depth)
		shadow_stack_leave(shadow_stack, &never);
	abandon_parked(stacks, shadow_stack->time_ns);
}

/* The program's stacks bound most calls, but neither a chain of tail calls nor forged records. */
void shadow_stack_grow(struct shadow_stack *shadow_stack)
{
	struct stack *stack = shadow_stack->active;
	uint32_t capacity = MAX(stack->capacity * 2, 8);

	if (shadow_stack->stacks->parked_size + capacity * sizeof(struct call_frame) > (size_t)FRAMES_MAX_MIB
											       << 20)
		shed(shadow_stack);
	if (stack->depth == stack->capacity) {
		stack->capacity = capacity;
		stack->frames = g_renew(struct call_frame, stack->frames, capacity);
	}
}

/* Whether position is on this stack, given what the shadow stack knows of the stacks around. */
static inline bool holds(const struct shadow_stack *shadow_stack, const struct stack *stack,
			 struct stack_position position)
{
	address_t address = position.address;

	/* Since a stack was emptied, its goroutine may have opened calls in another thread. */
	if (position.goroutine || stack->goroutine)
		return position.goroutine == stack->goroutine && stack->depth;
	bool on_signal_stack = range_contains(shadow_stack->signal_range, address);
	bool at_home = !on_signal_stack && range_contains(shadow_stack->home_range, address);

	if (!stack->depth)
		return stack == shadow_stack->home && at_home;
	const struct call_frame *top = &stack->frames[stack->depth - 1];

	if (on_signal_stack || range_contains(shadow_stack->signal_range, top->address))
		return on_signal_stack && range_contains(shadow_stack->signal_range, top->address);
	if (top->switches)
		return address <= top->address && address + STACK_NEAR > top->address;
	if (stack == shadow_stack->home)
		return at_home;
	return address + STACK_NEAR > top->address && address < stack->frames[0].address + STACK_NEAR;
}

/* The parked stacks whose innermost frames are nearest to position: at or below it, and above it. */
static void parked_around(const struct stacks *stacks, struct stack_position position,
			  struct stack *around[2])
{
	GTreeNode *above = g_tree_upper_bound(stacks->parked, &position);
	GTreeNode *below = above ? g_tree_node_previous(above) : g_tree_node_last(stacks->parked);

	around[0] = below ? g_tree_node_value(below) : NULL;
	around[1] = above ? g_tree_node_value(above) : NULL;
}

/* Tries each stack that the thread may have moved to, likeliest first. */
static struct stack *
search(struct shadow_stack *shadow_stack, struct stack_position position, address_t return_address,
       bool (*fits)(const struct shadow_stack *, const struct stack *, struct stack_position, address_t))
{
	struct stack *candidates[3] = { shadow_stack->home };

	parked_around(shadow_stack->stacks, position, candidates + 1);
	for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
		if (candidates[i] && fits(shadow_stack, candidates[i], position, return_address))
			return candidates[i];
	}
	if (!position.goroutine && range_contains(shadow_stack->home_range, position.address))
		return NULL;
	for (GList *link = shadow_stack->stacks->shadow_stacks; link; link = link->next) {
		struct stack *stack = ((struct shadow_stack *)link->data)->active;

		if (stack->depth && fits(shadow_stack, stack, position, return_address))
			return stack;
	}
	return NULL;
}

static bool fits_arrival(const struct shadow_stack *shadow_stack, const struct stack *stack,
			 struct stack_position position, address_t unused)
{
	return (!stack->home_of || stack->home_of == shadow_stack) && holds(shadow_stack, stack, position);
}

void shadow_stack_arrive(struct shadow_stack *shadow_stack, struct stack_position position)
{
	if (G_UNLIKELY(!holds(shadow_stack, shadow_stack->active, position))) {
		struct stack *stack = search(shadow_stack, position, 0, fits_arrival);

		if (stack)
			move(shadow_stack, stack);
		else if (shadow_stack->active->depth || shadow_stack->active->home_of)
			move(shadow_stack, stack_new(shadow_stack->stacks->stream, position.goroutine));
		else
			shadow_stack->active->goroutine = position.goroutine;
	}
	for (struct call_frame *top;
	     (top = shadow_stack_top(shadow_stack)) && top->address < position.address;)
		leave_unseen(shadow_stack);
}

void shadow_stack_replace(struct shadow_stack *shadow_stack, struct stack_position position)
{
	for (struct call_frame *top;
	     (top = shadow_stack_top(shadow_stack)) && top->address == position.address;)
		leave_unseen(shadow_stack);
}

static bool fits_return(const struct shadow_stack *unused, const struct stack *stack,
			struct stack_position position, address_t return_address)
{
	if (stack->goroutine != position.goroutine || !stack->depth ||
	    position.address > stack->frames[0].address)
		return false;
	for (uint32_t i = stack->depth; i-- && stack->frames[i].address <= position.address;) {
		if (stack->frames[i].address == position.address)
			return stack->frames[i].return_address == return_address;
	}
	return false;
}

struct call_frame *shadow_stack_find(struct shadow_stack *shadow_stack, struct stack_position position,
				     address_t return_address)
{
	if (G_UNLIKELY(!fits_return(shadow_stack, shadow_stack->active, position, return_address))) {
		struct stack *stack = search(shadow_stack, position, return_address, fits_return);

		if (!stack)
			return NULL;
		move(shadow_stack, stack);
	}
	while (shadow_stack_top(shadow_stack)->address != position.address)
		leave_unseen(shadow_stack);
	return shadow_stack_top(shadow_stack);
}

/* The outermost call that returns there and is not above position: any inside it have been unwound. */
static const struct call_frame *find_popper(const struct stack *stack, struct stack_position position,
					    address_t return_address)
{
	const struct call_frame *found = NULL;

	if (stack->goroutine != position.goroutine)
		return NULL;
	for (uint32_t i = stack->depth; i-- && stack->frames[i].address <= position.address;) {
		if (stack->frames[i].return_address == return_address &&
		    position.address - stack->frames[i].address <= POP_MAX)
			found = &stack->frames[i];
	}
	return found;
}

static bool fits_pop(const struct shadow_stack *unused, const struct stack *stack,
		     struct stack_position position, address_t return_address)
{
	return find_popper(stack, position, return_address);
}

struct stack_position shadow_stack_before_pop(struct shadow_stack *shadow_stack,
					      struct stack_position position, address_t return_address)
{
	const struct stack *stack = shadow_stack->active;

	/* Coroutines that run the same code may have their stacks side by side. */
	if (!fits_return(shadow_stack, stack, position, return_address) &&
	    search(shadow_stack, position, return_address, fits_return))
		return position;
	if (!fits_pop(shadow_stack, stack, position, return_address))
		stack = search(shadow_stack, position, return_address, fits_pop);
	if (stack)
		position.address = find_popper(stack, position, return_address)->address;
	return position;
}

void stacks_each_frame(struct stacks *stacks,
		       void (*visit)(void *context, struct stack *, struct call_frame *), void *context)
{
	g_autoptr(GPtrArray) all = g_ptr_array_new();

	for (GList *link = stacks->shadow_stacks; link; link = link->next)
		g_ptr_array_add(all, ((struct shadow_stack *)link->data)->active);
	for (GTreeNode *node = g_tree_node_first(stacks->parked); node; node = g_tree_node_next(node))
		g_ptr_array_add(all, g_tree_node_value(node));
	for (unsigned i = 0; i < all->len; i++) {
		struct stack *stack = all->pdata[i];

		for (uint32_t depth = 0; depth < stack->depth; depth++)
			visit(context, stack, &stack->frames[depth]);
	}
}

struct event shadow_stack_event(const struct shadow_stack *shadow_stack, enum event_kind kind)
{
	return (struct event){
		.kind = kind,
		.pid = shadow_stack->stacks->pid,
		.tid = shadow_stack->tid,
		.stack = shadow_stack->active->id,
		.depth = shadow_stack->active->depth,
		.time_ns = shadow_stack->time_ns,
	};
}

/* Field by field: zeroing a whole event first would double the cost of a call. */
static inline void describe(struct event *event, enum event_kind kind,
			    const struct shadow_stack *shadow_stack, const struct call_frame *frame,
			    const struct outcome *outcome)
{
	event->kind = kind;
	event->pid = shadow_stack->stacks->pid;
	event->tid = shadow_stack->tid;
	event->stack = shadow_stack->active->id;
	event->depth = shadow_stack->active->depth;
	event->time_ns = shadow_stack->time_ns;
	event->values.signature = frame->has_values ? frame->function->signature : NULL;
	event->values.entry = stack_capture(shadow_stack->active, frame);
	event->values.exit = outcome->exit;
	event->backtrace = (struct backtrace){ 0 };
	event->call = (struct call_event){
		.function = frame->function,
		.caller = frame->caller,
		.inherited = frame->inherited,
		.how = outcome->how,
		.untimed = outcome->untimed,
		.failed = outcome->failed,
		.error = outcome->error,
		.result = outcome->result,
	};
}

static void resize_captures(struct stack *stack)
{
	stack->captures_room = 2 * stack->captures_used;
	stack->captures = g_realloc(stack->captures, stack->captures_room);
}

inline void shadow_stack_keep_details(struct shadow_stack *shadow_stack, struct call_frame *frame,
				      struct capture entry, struct backtrace backtrace)
{
	struct stack *stack = shadow_stack->active;

	shadow_stack->stacks->stream->retention.size += retention_size(entry.size, backtrace.count);
	frame->capture_offset = stack->captures_used;
	frame->capture_size = entry.size;
	frame->location_count = backtrace.count;
	stack->captures_used += entry.size;
	if (G_UNLIKELY(stack->captures_used > stack->captures_room))
		resize_captures(stack);
	if (entry.size)
		memcpy(stack->captures + frame->capture_offset, entry.bytes, entry.size);
}

/* Returns what is left of the backtrace. */
G_GNUC_NO_INLINE static struct backtrace keep_cut_details(struct shadow_stack *shadow_stack,
							  struct call_frame *frame, struct capture entry,
							  struct backtrace backtrace)
{
	struct call_values values = { frame->function->signature, .entry = entry };
	g_autofree uint8_t *buffer = g_malloc(entry.size);
	g_autofree char *warning =
		retention_cut(&shadow_stack->stacks->stream->retention, &values, &backtrace, buffer);

	if (warning)
		warn(shadow_stack, warning);
	shadow_stack_keep_details(shadow_stack, frame, values.entry, backtrace);
	return backtrace;
}

inline void shadow_stack_release_details(struct shadow_stack *shadow_stack, const struct call_frame *frame)
{
	struct stack *stack = shadow_stack->active;

	shadow_stack->stacks->stream->retention.size -=
		retention_size(frame->capture_size, frame->location_count);
	stack->captures_used = frame->capture_offset;
	if (G_UNLIKELY(spare_is_excessive(stack->captures_used, stack->captures_room)))
		resize_captures(stack);
}

void shadow_stack_enter(struct shadow_stack *shadow_stack, struct capture entry, struct backtrace backtrace)
{
	static const struct outcome open = { 0 };
	struct stack *stack = shadow_stack->active;
	struct call_frame *top = &stack->frames[stack->depth];
	struct event event;

	top->start_ns = shadow_stack->clock_ns + stack->offset_ns;
	top->start_wait_ns = stack->wait_ns;
	if (G_UNLIKELY(retention_is_full(&shadow_stack->stacks->stream->retention)))
		backtrace = keep_cut_details(shadow_stack, top, entry, backtrace);
	else
		shadow_stack_keep_details(shadow_stack, top, entry, backtrace);
	describe(&event, EVENT_ENTER, shadow_stack, top, &open);
	event.backtrace = backtrace;
	stack->depth++;
	stream_emit(shadow_stack->stacks->stream, &event);
}

void shadow_stack_leave(struct shadow_stack *shadow_stack, const struct outcome *outcome)
{
	struct stack *stack = shadow_stack->active;
	const struct call_frame *top = &stack->frames[--stack->depth];
	struct event event;

	describe(&event, EVENT_LEAVE, shadow_stack, top, outcome);
	event.call.tampered = top->tampered & TAMPERED_ALL;
	event.call.duration_ns = shadow_stack->clock_ns + stack->offset_ns - top->start_ns;
	event.call.wait_ns = MIN(stack->wait_ns - top->start_wait_ns, event.call.duration_ns);
	stream_emit(shadow_stack->stacks->stream, &event);
	if (top->capture_size || top->location_count)
		shadow_stack_release_details(shadow_stack, top);
	if (top->ticket)
		shadow_stack->stacks->return_ticket(shadow_stack->stacks->context, top->ticket);
}

void shadow_stack_inherit(struct shadow_stack *child, const struct shadow_stack *parent)
{
	const struct stack *stack = parent->active;

	child->home_range = parent->home_range;
	child->signal_range = parent->signal_range;
	if (stack != parent->home)
		move(child, stack_new(child->stacks->stream, stack->goroutine));
	for (uint32_t i = 0; i < stack->depth && stack->frames[i].function->layer != LAYER_KERNEL; i++) {
		struct call_frame *frame = shadow_stack_next_frame(child);

		*frame = stack->frames[i];
		frame->inherited = true;
		frame->ticket = 0;
		shadow_stack_enter(child, stack_capture(stack, frame), (struct backtrace){ 0 });
	}
}
