#include "views/models/flow.h"

#include "base/compare.h"
#include "base/scatter.h"
#include "base/slots.h"
#include "symbols/demangle.h"
#include "values/names.h"
#include "views/words.h"

enum {
	BLOCK = 256,	     /* calls to a hash */
	CANDIDATES_MAX = 64, /* threads whose calls the second reading keeps */
	PATH_SHOWN = 8,	     /* innermost open calls */
};

enum role {
	ROLE_UNKNOWN,
	ROLE_PLAIN,
	ROLE_TIMING,	  /* whether it is made depends on other threads, or on addresses */
	ROLE_TRANSFER,	  /* how many are made in a row depends on another process */
	ROLE_HANDLER_END, /* the calls since the signal were the handler's */
};

/* clang-format off */
static const struct {
	enum role role;
	const char *const *names;
} roles[] = {
	{ ROLE_TIMING, (const char *const[]){
		"brk", "futex", "futex_waitv", "madvise", "mmap", "mprotect", "mremap", "munmap",
		"pthread_cond_timedwait", "pthread_cond_wait", "restart_syscall", "sched_yield",
		"__errno_location", NULL } },
	{ ROLE_TRANSFER, (const char *const[]){
		"epoll_pwait", "epoll_wait", "poll", "ppoll", "pselect6", "read", "readv", "recv", "recvfrom",
		"recvmsg", "select", "wait3", "wait4", "waitid", "waitpid", NULL } },
	{ ROLE_HANDLER_END, (const char *const[]){ "rt_sigreturn", "sigreturn", NULL } },
};
/* clang-format on */

struct function_facts {
	enum role role;
	uint64_t hash;
};

/* How far a thread's flow has come. */
struct flow_position {
	uint64_t count, hash;
	bool transferring;
};

struct checkpoint {
	uint64_t hash, time_ns; /* after a block */
};

struct step {
	uint64_t hash; /* of the flow up to and with it */
	struct flow_side side;
};

struct thread_flow {
	uint64_t descent; /* a hash of which child of which child it is; first, as its key in a table */
	uint32_t children;
	pid_t tid;
	uint64_t start_ns;
	struct flow_position at, before_call, before_signal;
	bool signalled;
	GArray *checkpoints;

	/* For the second reading, in a thread that differs: the steps from first_kept on. */
	GArray *steps;
	uint64_t first_kept;
};

struct flow {
	const struct view_options *options;
	GPtrArray *threads;  /* in order of appearance, which both readings share */
	guint appeared;	     /* in this reading */
	GHashTable *running; /* by tid */
	struct thread_flow *current;
	uint32_t roots;
	GArray *functions; /* by id */
	GArray *stacks;	   /* the open calls' functions, by stack and depth */
	GStringChunk *texts;
	GArray *pairs; /* in the first flow of two */
};

/* Threads that differ. Either may be NULL. */
struct pair {
	struct thread_flow *threads[2];
	uint64_t block;	  /* the first that differs */
	uint64_t time_ns; /* at which it begins */
};

static uint64_t mix(uint64_t hash, uint64_t value)
{
	hash = (hash ^ value) * GOLDEN_RATIO + 1;
	return hash ^ hash >> 29;
}

static void thread_free(void *data)
{
	struct thread_flow *thread = data;

	g_array_unref(thread->checkpoints);
	g_clear_pointer(&thread->steps, g_array_unref);
	g_free(thread);
}

struct flow *flow_new(const struct view_options *options)
{
	struct flow *flow = g_new(struct flow, 1);

	*flow = (struct flow){ .options = options,
			       .threads = g_ptr_array_new_with_free_func(thread_free),
			       .running = g_hash_table_new(NULL, NULL),
			       .functions = slots_new(struct function_facts),
			       .stacks = slots_table_new(),
			       .texts = g_string_chunk_new(4096),
			       .pairs = slots_new(struct pair) };
	return flow;
}

void flow_free(struct flow *flow)
{
	g_ptr_array_unref(flow->threads);
	g_hash_table_unref(flow->running);
	g_array_unref(flow->functions);
	g_array_unref(flow->stacks);
	g_string_chunk_free(flow->texts);
	g_array_unref(flow->pairs);
	g_free(flow);
}

static struct thread_flow *add_thread(struct flow *flow, pid_t tid, uint64_t descent, uint64_t time_ns)
{
	if (flow->appeared == flow->threads->len)
		g_ptr_array_add(flow->threads, g_new0(struct thread_flow, 1));

	struct thread_flow *thread = flow->threads->pdata[flow->appeared++];

	*thread = (struct thread_flow){ .descent = descent,
					.tid = tid,
					.start_ns = time_ns,
					.checkpoints = thread->checkpoints ?: slots_new(struct checkpoint),
					.steps = thread->steps,
					.first_kept = thread->first_kept };
	g_hash_table_insert(flow->running, GINT_TO_POINTER(tid), thread);
	return thread;
}

static struct thread_flow *find_thread(struct flow *flow, const struct event *event)
{
	if (!flow->current || flow->current->tid != event->tid)
		flow->current =
			g_hash_table_lookup(flow->running, GINT_TO_POINTER(event->tid))
				?: add_thread(flow, event->tid, mix(0, ++flow->roots), event->time_ns);
	return flow->current;
}

static const struct function_facts *facts_of(struct flow *flow, const struct function *function)
{
	struct function_facts *facts = slots_at(flow->functions, struct function_facts, function->id);

	if (facts->role)
		return facts;
	*facts = (struct function_facts){ ROLE_PLAIN, function->layer };
	for (const char *at = function->name, *end = at + name_length_without_clone(at); at < end; at++)
		facts->hash = mix(facts->hash, (uint8_t)*at);
	for (size_t i = 0; function->layer != LAYER_FUNC && i < G_N_ELEMENTS(roles); i++)
		if (g_strv_contains(roles[i].names, function->name))
			facts->role = roles[i].role;
	return facts;
}

/* Notes the call, and returns the functions that are open, with it last. */
static const struct function **push_call(struct flow *flow, const struct event *enter)
{
	const struct function **own =
		slots_table_at(flow->stacks, const struct function *, enter->stack, enter->depth);

	*own = enter->call.function;
	return own - enter->depth;
}

static const char *keep_text(struct flow *flow, GString *text)
{
	const char *kept = g_string_chunk_insert_const(flow->texts, text->str);

	g_string_truncate(text, 0);
	return kept;
}

static struct flow_side describe(struct flow *flow, const struct event *enter, const struct function **open)
{
	struct flow_side side = { enter->tid, enter->time_ns, .location = NULL };
	uint32_t outermost = enter->depth - MIN(enter->depth, PATH_SHOWN);
	g_autoptr(GString) text = g_string_new(outermost ? "..." : "");
	struct view_options plain = { .mangled = flow->options->mangled };

	for (uint32_t depth = outermost; depth < enter->depth; depth++) {
		text_append(text, text->len ? " > " : "");
		words_function(text, &plain, open[depth], PAINT_NONE);
	}
	side.path = keep_text(flow, text);
	words_function(text, &plain, enter->call.function, PAINT_NONE);
	side.call = keep_text(flow, text);
	if (enter->call.caller) {
		words_location(text, enter->call.caller);
		side.location = keep_text(flow, text);
	}
	return side;
}

static void add_step(struct flow *flow, struct thread_flow *thread, const struct event *enter,
		     const struct function **open, uint64_t hash)
{
	uint64_t index = thread->at.count++;

	thread->at.hash = mix(mix(thread->at.hash, hash), enter->depth);
	if (thread->at.count % BLOCK == 0)
		*slots_at(thread->checkpoints, struct checkpoint, index / BLOCK) =
			(struct checkpoint){ thread->at.hash, enter->time_ns };
	if (thread->steps && index >= thread->first_kept && index - thread->first_kept <= BLOCK)
		*slots_at(thread->steps, struct step, index - thread->first_kept) =
			(struct step){ thread->at.hash, describe(flow, enter, open) };
}

static void add_call(struct flow *flow, struct thread_flow *thread, const struct event *enter)
{
	const struct function **open = push_call(flow, enter);
	const struct function_facts *facts = facts_of(flow, enter->call.function);
	bool transfers = facts->role == ROLE_TRANSFER;

	if (facts->role == ROLE_HANDLER_END && thread->signalled) {
		thread->at = thread->before_signal;
		thread->signalled = false;
	}
	thread->before_call = thread->at;
	/* How a library serves a call, from its buffer or from the kernel, is not the program's flow. */
	if (enter->call.function->layer == LAYER_SYS && enter->depth &&
	    open[enter->depth - 1]->layer == LAYER_LIB)
		return;
	if (facts->role == ROLE_PLAIN || (transfers && !thread->at.transferring)) {
		add_step(flow, thread, enter, open, transfers ? ROLE_TRANSFER : facts->hash);
		thread->at.transferring = transfers;
	}
}

void flow_add(struct flow *flow, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ENTER:
		add_call(flow, find_thread(flow, event), event);
		break;
	case EVENT_LEAVE:
		/* The call will be made again. */
		if (event->call.failed && errno_is_restart(event->call.error))
			find_thread(flow, event)->at = find_thread(flow, event)->before_call;
		break;
	case EVENT_SIGNAL:
		find_thread(flow, event)->before_signal = find_thread(flow, event)->at;
		flow->current->signalled = true;
		break;
	case EVENT_THREAD:
	case EVENT_FORK:
		find_thread(flow, event)->children++;
		add_thread(flow, event->child, mix(flow->current->descent, flow->current->children),
			   event->time_ns);
		flow->current = NULL;
		break;
	default:
		break;
	}
}

uint64_t flow_length(const struct flow *flow)
{
	uint64_t count = 0;

	for (guint i = 0; i < flow->threads->len; i++)
		count += ((struct thread_flow *)flow->threads->pdata[i])->at.count;
	return count;
}

static void add_pair(GArray *pairs, struct thread_flow *a, struct thread_flow *b, uint64_t start_ns)
{
	struct flow_position none = { 0 }, first = a ? a->at : none, second = b ? b->at : none;
	struct pair pair = { { a, b }, .time_ns = start_ns };

	if (first.count == second.count && first.hash == second.hash)
		return;
	for (; pair.block < MIN(first.count, second.count) / BLOCK; pair.block++) {
		const struct checkpoint *point =
			&g_array_index(a->checkpoints, struct checkpoint, pair.block);

		if (point->hash != g_array_index(b->checkpoints, struct checkpoint, pair.block).hash)
			break;
		pair.time_ns = point->time_ns;
	}
	g_array_append_val(pairs, pair);
}

/* A thread that one run lacks is the result of another's difference, and comes after any such. */
static int compare_pairs(const void *a, const void *b)
{
	const struct pair *first = a, *second = b;
	int lacking =
		(!first->threads[0] || !first->threads[1]) - (!second->threads[0] || !second->threads[1]);

	return lacking ?: compare_numbers(first->time_ns, second->time_ns);
}

static void find_pairs(struct flow *const flows[2], GArray *pairs)
{
	g_autoptr(GHashTable) unpaired = g_hash_table_new(g_int64_hash, g_int64_equal);

	for (guint i = 0; i < flows[1]->threads->len; i++)
		g_hash_table_add(unpaired, flows[1]->threads->pdata[i]);
	for (guint i = 0; i < flows[0]->threads->len; i++) {
		struct thread_flow *thread = flows[0]->threads->pdata[i];

		add_pair(pairs, thread, g_hash_table_lookup(unpaired, thread), thread->start_ns);
		g_hash_table_remove(unpaired, thread);
	}
	for (guint i = 0; i < flows[1]->threads->len; i++) {
		struct thread_flow *thread = flows[1]->threads->pdata[i];

		if (g_hash_table_contains(unpaired, thread))
			add_pair(pairs, NULL, thread, thread->start_ns);
	}
	g_array_sort(pairs, compare_pairs);
	g_array_set_size(pairs, MIN(pairs->len, CANDIDATES_MAX));
}

bool flows_differ(struct flow *const flows[2])
{
	GArray *pairs = flows[0]->pairs;

	find_pairs(flows, pairs);
	for (int side = 0; side < 2; side++) {
		struct flow *flow = flows[side];

		for (guint i = 0; i < pairs->len; i++) {
			const struct pair *pair = &g_array_index(pairs, struct pair, i);
			struct thread_flow *thread = pair->threads[side];

			if (!thread)
				continue;
			thread->steps = slots_new(struct step);
			/* With the step before the block, which may be the last that is shared. */
			thread->first_kept = pair->block * BLOCK - (pair->block > 0);
		}
		flow->appeared = flow->roots = 0;
		flow->current = NULL;
		g_hash_table_remove_all(flow->running);
	}
	return pairs->len;
}

static const struct step *step_at(const struct thread_flow *thread, uint64_t index)
{
	if (!thread || index >= thread->at.count || index - thread->first_kept >= thread->steps->len)
		return NULL;
	return &g_array_index(thread->steps, struct step, index - thread->first_kept);
}

/* Returns the time of the parting, as the first run has it if it can. */
static uint64_t part_pair(const struct pair *pair, struct flow_parting *parting)
{
	struct thread_flow *const *threads = pair->threads;
	const struct step *steps[2];
	uint64_t time_ns = pair->time_ns;

	*parting = (struct flow_parting){ .shared = (threads[0] ?: threads[1])->first_kept };
	for (;; parting->shared++) {
		steps[0] = step_at(threads[0], parting->shared);
		steps[1] = step_at(threads[1], parting->shared);
		time_ns = steps[0] ? steps[0]->side.time_ns : time_ns;
		if (!steps[0] || !steps[1] || steps[0]->hash != steps[1]->hash)
			break;
		parting->previous = steps[0]->side.call;
	}
	for (int side = 0; side < 2; side++)
		parting->sides[side] =
			steps[side] ? steps[side]->side
				    : (struct flow_side){ .tid = threads[side] ? threads[side]->tid : 0 };
	return time_ns;
}

struct flow_parting flows_parting(struct flow *const flows[2])
{
	const GArray *pairs = flows[0]->pairs;
	struct flow_parting first = { 0 }, parting;
	uint64_t first_ns = 0;

	for (guint i = 0; i < pairs->len; i++) {
		const struct pair *pair = &g_array_index(pairs, struct pair, i);
		uint64_t time_ns = part_pair(pair, &parting);

		if (i == 0 || (time_ns < first_ns && pair->threads[0] && pair->threads[1])) {
			first = parting;
			first_ns = time_ns;
		}
	}
	return first;
}
