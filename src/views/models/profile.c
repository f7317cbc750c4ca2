#include "views/models/profile.h"

#include "trace/sample.h"

static guint hash_row(const void *key)
{
	const struct profile_row *row = key;

	return row->function->id * 65599 + (guint)row->tid;
}

static gboolean equal_rows(const void *a, const void *b)
{
	const struct profile_row *first = a, *second = b;

	return first->function == second->function && first->tid == second->tid;
}

void profile_init(struct profile *profile, bool by_thread)
{
	*profile = (struct profile){
		.rows = g_ptr_array_new_with_free_func(g_free),
		.threads = g_ptr_array_new_with_free_func(g_free),
		.by_function = g_ptr_array_new(),
		.by_thread = by_thread ? g_hash_table_new(hash_row, equal_rows) : NULL,
	};
}

void profile_clear(struct profile *profile)
{
	g_clear_pointer(&profile->by_thread, g_hash_table_unref);
	g_ptr_array_unref(profile->by_function);
	g_ptr_array_unref(profile->rows);
	g_ptr_array_unref(profile->threads);
	frames_clear(&profile->frames);
}

static struct profile_row *add_row(struct profile *profile, const struct function *function,
				   const struct event *enter)
{
	struct profile_row *row = g_new0(struct profile_row, 1);

	row->function = function;
	row->min_ns = row->self_min_ns = UINT64_MAX;
	g_ptr_array_add(profile->rows, row);
	if (profile->by_thread) {
		row->pid = enter->pid;
		row->tid = enter->tid;
		g_hash_table_add(profile->by_thread, row);
	}
	return row;
}

static struct profile_row *find_row(struct profile *profile, const struct function *function,
				    const struct event *enter)
{
	uint32_t id = function->id;
	struct profile_row key, *row;

	if (id >= profile->by_function->len)
		g_ptr_array_set_size(profile->by_function, (int)id + 1);
	key.function = function;
	key.tid = enter->tid;
	row = profile->by_thread ? g_hash_table_lookup(profile->by_thread, &key)
				 : profile->by_function->pdata[id];
	return profile->by_function->pdata[id] = row ?: add_row(profile, function, enter);
}

/* The hash chains hold just the outermost call of each function that is open. */
static void add_absence(struct profile *profile, const struct event *event)
{
	const struct frames *frames = &profile->frames;
	const struct frame_stack *stack = event->stack < frames->count ? frames->stacks[event->stack] : NULL;
	struct absence *absence = event->sched.preempted ? &profile->preempted : &profile->blocked;

	absence->count++;
	absence->ns += event->sched.off_ns;
	for (size_t i = 0; stack && i < FRAME_CHAINS; i++)
		for (const struct view_frame *frame = stack->chains[i]; frame; frame = frame->next)
			((struct profile_row *)frame->data)->off_cpu_ns += event->sched.off_ns;
}

static void add_doubt(struct profile *profile, const struct event *pause)
{
	const struct frames *frames = &profile->frames;
	const struct frame_stack *stack = pause->stack < frames->count ? frames->stacks[pause->stack] : NULL;

	if (stack && stack->top != stack->bottom)
		((struct profile_row *)stack->top->data)->doubt_ns += pause->pause.doubt_ns;
}

static void add_work(struct profile *profile, const struct event *pause)
{
	profile->worked_ns += pause->pause.worked_ns;
	if (!profile->by_thread || !pause->pause.worked_ns)
		return;
	struct profile_row *row = g_new0(struct profile_row, 1);

	row->pid = pause->pid;
	row->tid = pause->tid;
	row->self_ns = pause->pause.worked_ns;
	g_ptr_array_add(profile->threads, row);
}

static void add_tally(struct profile *profile, const struct event *tally)
{
	struct profile_row *row = find_row(profile, tally->tally.function, tally);

	row->calls += tally->tally.calls;
	row->untimed_calls += tally->tally.calls;
}

/* As in perf, self time goes to the function that has the code, and an inlined one has only a total. */
static void add_sample(struct profile *profile, const struct event *event)
{
	struct backtrace frames = sample_frames(event);
	struct profile_row *call = frames_innermost(&profile->frames, event);
	uint32_t real = sample_real_frame(frames);
	uint64_t cpu_ns = event->sample.cpu_ns;

	profile->samples++;
	if (call && real == frames.count)
		call->samples++;
	else if (call)
		call->sampled_callees_ns += cpu_ns;
	for (uint32_t i = 0; i < frames.count; i++) {
		struct profile_row *row = find_row(profile, frames.locations[i]->sampled, event);
		bool is_self = i == real || (!call && real == frames.count && i + 1 == real);

		row->total_ns += row->latest_sample == profile->samples ? 0 : cpu_ns;
		row->latest_sample = profile->samples;
		row->self_ns += is_self ? cpu_ns : 0;
		row->samples += is_self;
	}
}

/* A sample stands for more time than a short call has, so it is taken out of the sum of the calls. */
static void settle_samples(struct profile *profile)
{
	for (unsigned i = 0; i < profile->rows->len; i++) {
		struct profile_row *row = profile->rows->pdata[i];

		row->self_ns -= MIN(row->self_ns - row->self_wait_ns, row->sampled_callees_ns);
	}
}

void profile_add_slowly(struct profile *profile, const struct event *event)
{
	if (event->kind == EVENT_ENTER) {
		profile_enter(find_row(profile, event->call.function, event),
			      frames_grow(&profile->frames, event), event);
	} else if (event->kind == EVENT_SCHED) {
		add_absence(profile, event);
	} else if (event->kind == EVENT_TALLY) {
		add_tally(profile, event);
	} else if (event->kind == EVENT_PAUSE) {
		add_doubt(profile, event);
		add_work(profile, event);
	} else if (event->kind == EVENT_SAMPLE) {
		add_sample(profile, event);
	} else if (event->kind == EVENT_START) {
		profile->started = true;
		profile->tells_waits = event->start.tells_waits;
	} else if (event->kind == EVENT_END) {
		settle_samples(profile);
		profile->wall_ns = event->time_ns;
		profile->overhead_ns = event->end.overhead_ns;
		profile->doubt_ns = event->end.doubt_ns;
	}
}

size_t profile_add_leaves(struct profile *profile, const struct event *where, const struct leaf_call *calls,
			  size_t count)
{
	struct frame_stack *stack = frames_ready(&profile->frames, where);
	size_t done = 0;

	while (stack && done < count) {
		const struct function *function = calls[done].function;
		struct profile_row *row = profile_known_row(profile, function, where->tid);
		size_t first = done;
		uint64_t sum_ns = 0, min_ns = UINT64_MAX, max_ns = 0;

		if (!row)
			break;
		for (; done < count && calls[done].function == function; done++) {
			uint64_t duration_ns = calls[done].duration_ns;

			sum_ns += duration_ns;
			min_ns = MIN(min_ns, duration_ns);
			max_ns = MAX(max_ns, duration_ns);
			histogram_add(&row->durations, duration_ns);
		}
		row->calls += done - first;
		row->self_ns += sum_ns;
		row->total_ns += frames_find(stack, function->id) ? 0 : sum_ns;
		row->min_ns = MIN(row->min_ns, min_ns);
		row->max_ns = MAX(row->max_ns, max_ns);
		row->self_min_ns = MIN(row->self_min_ns, min_ns);
		row->self_max_ns = MAX(row->self_max_ns, max_ns);
		stack->top->children_ns += sum_ns;
		if (stack->top->data)
			((struct profile_row *)stack->top->data)->callee_calls += done - first;
	}
	return done;
}

uint64_t profile_percentile(const struct profile_row *row, unsigned percent)
{
	uint64_t estimate = histogram_percentile(&row->durations, percent);

	return row->min_ns > row->max_ns ? 0 : CLAMP(estimate, row->min_ns, row->max_ns);
}

uint64_t profile_doubt(const struct profile *profile, const struct profile_row *row)
{
	return row->doubt_ns + (row->calls + row->callee_calls) * profile->doubt_ns;
}

bool profile_is_uncertain(const struct profile *profile, const struct profile_row *row)
{
	if (row->untimed_calls)
		return true;
	return row->function->layer != LAYER_PROBE && profile_doubt(profile, row) > row->self_ns / 2;
}

bool profile_has_only_samples(const struct profile *profile)
{
	for (unsigned i = 0; i < profile->rows->len; i++) {
		if (((const struct profile_row *)profile->rows->pdata[i])->calls)
			return false;
	}
	return profile->samples;
}
