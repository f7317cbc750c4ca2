#include "story.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/slots.h"
#include "linux-gnu/arch.h"
#include "unit.h"

enum { STACKS = 8 };

struct teller {
	struct sink *sink;
	GHashTable *asked;
	GArray *open[STACKS]; /* enters */
	struct event now;
};

static const struct signature *fallible_signature(void)
{
	static struct type_pool *pool;

	pool = pool ?: type_pool_new();
	struct signature *signature = signature_new(pool, ORIGIN_SYSCALL, 0);

	signature->failure.kind = FAILS_WITH_NEGATED_RESULT;
	signature_place(signature, arch_native()->abi);
	signature_finish(signature, pool, arch_native()->abi);
	return signature;
}

static const struct function *function_named(const char *name)
{
	static GHashTable *functions;

	functions = functions ?: g_hash_table_new(g_str_hash, g_str_equal);
	struct function *function = g_hash_table_lookup(functions, name);
	bool is_syscall = g_str_has_prefix(name, "sys");

	if (function)
		return function;
	name = g_intern_string(name);
	function = g_new(struct function, 1);
	*function = (struct function){ g_hash_table_size(functions),
				       is_syscall ? LAYER_SYS : LAYER_FUNC,
				       name,
				       name,
				       "story",
				       .signature = is_syscall ? fallible_signature() : NULL };
	g_hash_table_insert(functions, (char *)name, function);
	return function;
}

static void make_enter(struct teller *teller, const char *word, struct event *event)
{
	static const struct code_location caller = { .address = 0x1000, .offset = 0x1000 };
	g_autofree char *name = g_strndup(word, strlen(word) - 1);

	event->kind = EVENT_ENTER;
	event->call.function = function_named(name);
	event->call.caller = &caller;
	if (g_hash_table_add(teller->asked, (void *)event->call.function))
		teller->sink->ops->wants(teller->sink, event->call.function);
	g_array_append_val(teller->open[event->stack], *event);
}

static void make_leave(struct teller *teller, const char *word, struct event *event)
{
	GArray *open = teller->open[event->stack];
	const struct event *enter = &g_array_index(open, struct event, --event->depth);

	event->kind = EVENT_LEAVE;
	event->call = (struct call_event){ .function = enter->call.function,
					   .caller = enter->call.caller,
					   .how = word[1] == 'x' ? LEAVE_NEVER : LEAVE_RETURN,
					   .failed = word[1] == '!',
					   .error = word[1] == '!' ? 2 : 0,
					   .duration_ns = event->time_ns - enter->time_ns };
	g_array_set_size(open, event->depth);
}

static enum verdict tell_word(struct teller *teller, const char *word)
{
	if (word[0] == '@')
		teller->now.stack = teller->now.tid = strtol(word + 1, NULL, 10);
	if (word[0] == '+')
		teller->now.time_ns += strtoull(word + 1, NULL, 10);
	if (word[0] == '@' || word[0] == '+' || !word[0])
		return VERDICT_CONTINUE;
	if (word[0] == '|')
		return teller->sink->ops->flush(teller->sink, teller->now.time_ns);
	teller->now.time_ns++;

	struct event event = teller->now;

	event.depth = teller->open[event.stack]->len;
	if (word[0] == ')') {
		make_leave(teller, word, &event);
	} else if (word[0] == '*') {
		event.kind = EVENT_SIGNAL;
		event.signal = SIGUSR1;
	} else if (word[0] == '^') {
		event.kind = EVENT_THROW;
		event.exception.type = memcpy(alloca(sizeof("int")), "int", sizeof("int"));
	} else {
		make_enter(teller, word, &event);
	}
	return teller->sink->ops->event(teller->sink, &event);
}

enum verdict story_tell(const char *story, struct sink *sink)
{
	struct teller teller = { sink, g_hash_table_new(NULL, NULL),
				 .now = { .pid = 1, .tid = 1, .stack = 1 } };
	const char *const command[] = { "story", "a b", NULL };
	enum verdict strongest = VERDICT_CONTINUE;

	for (int i = 0; i < STACKS; i++)
		teller.open[i] = slots_new(struct event);
	sink->ops->wants(sink, NULL);
	sink->ops->event(sink, &(struct event){ .kind = EVENT_START, .start = { 77, .command = command } });
	for (const char *at = story; *at; at += *at == ' ') {
		g_autofree char *word = g_strndup(at, strchrnul(at, ' ') - at);
		enum verdict verdict = tell_word(&teller, word);

		strongest = MAX(strongest, verdict);
		at += strlen(word);
	}
	sink->ops->event(sink, &(struct event){ .kind = EVENT_END, .time_ns = teller.now.time_ns + 1 });
	for (int i = 0; i < STACKS; i++)
		g_array_unref(teller.open[i]);
	g_hash_table_unref(teller.asked);
	return strongest;
}

char *story_random(uint32_t seed, unsigned events)
{
	static const char *const others[] = { "a(",   "b(", "c(", "d(", "e(",  "sys(",
					      "sys(", "*",  "^",  "+7", "+300" };
	static const char *const leaves[] = { ")", ")", ")", ")!" };
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	GString *story = g_string_new(NULL);
	int depths[4] = { 0 }, thread = 1;

	while (events--) {
		const char *word = others[g_rand_int(random) % G_N_ELEMENTS(others)];

		if (g_rand_int(random) % 10 == 0) {
			thread = g_rand_int_range(random, 1, G_N_ELEMENTS(depths));
			g_string_append_printf(story, "@%d ", thread);
		}
		if (g_rand_int_range(random, 0, 12) < depths[thread])
			word = leaves[g_rand_int(random) % G_N_ELEMENTS(leaves)];
		depths[thread] += g_str_has_suffix(word, "(") - (word[0] == ')');
		g_string_append_printf(story, "%s ", word);
	}
	for (thread = 1; thread < (int)G_N_ELEMENTS(depths); thread++)
		while (depths[thread]--)
			g_string_append_printf(story, "@%d )x ", thread);
	return g_string_free(story, FALSE);
}

struct listener {
	struct sink sink;
	struct hearing hearing;
	GHashTable *open; /* by stack: arrays of functions */
	bool started, ended;
	pid_t tid;
};

static unsigned listener_wants(struct sink *sink, const struct function *function)
{
	return ((struct listener *)sink)->hearing.wants;
}

/* Unlike ck_assert, it costs nothing when it holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : ck_abort_msg("malformed stream: not %s", #condition))

static void check_event(struct listener *listener, const struct event *event)
{
	GPtrArray *open = g_hash_table_lookup(listener->open, GUINT_TO_POINTER(event->stack));

	if (!open)
		g_hash_table_insert(listener->open, GUINT_TO_POINTER(event->stack), open = g_ptr_array_new());
	REQUIRE(listener->started == (event->kind != EVENT_START) && !listener->ended);
	listener->started = true;
	listener->ended = event->kind == EVENT_END;
	if (event->kind == EVENT_LEAVE)
		REQUIRE(open->len && g_ptr_array_steal_index(open, open->len - 1) == event->call.function);
	REQUIRE(event->kind <= EVENT_LEAVE ? event->depth == open->len : event->depth <= open->len);
	if (event->kind == EVENT_ENTER)
		g_ptr_array_add(open, (void *)event->call.function);
}

static void write_word(struct listener *listener, const struct event *event)
{
	GString *story = listener->hearing.story;

	if (event->tid != listener->tid)
		g_string_append_printf(story, "@%d ", listener->tid = event->tid);
	if (event->kind == EVENT_ENTER)
		g_string_append_printf(story, "%s( ", event->call.function->name);
	else if (event->kind == EVENT_LEAVE)
		g_string_append(story, event->call.failed		? ")! "
				       : event->call.how == LEAVE_NEVER ? ")x "
									: ") ");
	else
		g_string_append(story, event->kind == EVENT_SIGNAL ? "* " : "^ ");
}

static void write_details(GString *details, const struct event *event)
{
	const struct call_event *call = &event->call;

	g_string_append_printf(details, "%" PRIu64 " @%d/%u depth %u", event->time_ns, event->tid,
			       event->stack, event->depth);
	if (event->kind <= EVENT_LEAVE)
		g_string_append_printf(details, " %s colour %d", call->function->name, call->color);
	if (event->kind == EVENT_LEAVE)
		g_string_append_printf(details, " how %d error %d took %" PRIu64, call->how, call->error,
				       call->duration_ns);
	if (event->kind == EVENT_THROW)
		g_string_append_printf(details, " throws %s", event->exception.type);
	g_string_append_c(details, '\n');
}

static enum verdict listener_event(struct sink *sink, const struct event *event)
{
	struct listener *listener = (struct listener *)sink;

	check_event(listener, event);
	if (event->kind == EVENT_NOTICE && listener->hearing.notices)
		g_string_append_printf(listener->hearing.notices, "%s\n", event->notice.text);
	if (event->kind == EVENT_START || event->kind == EVENT_END || event->kind == EVENT_NOTICE)
		return VERDICT_CONTINUE;
	if (listener->hearing.story)
		write_word(listener, event);
	if (listener->hearing.details)
		write_details(listener->hearing.details, event);
	return VERDICT_CONTINUE;
}

static enum verdict listener_flush(struct sink *sink, uint64_t time_ns)
{
	struct listener *listener = (struct listener *)sink;

	if (listener->hearing.story)
		g_string_append(listener->hearing.story, "| ");
	return VERDICT_CONTINUE;
}

static bool listener_close(struct sink *sink, GError **error)
{
	g_autofree struct listener *listener = (struct listener *)sink;
	g_autoptr(GList) stacks = g_hash_table_get_values(listener->open);

	REQUIRE(listener->started == listener->ended);
	for (GList *stack = stacks; stack; stack = stack->next)
		REQUIRE(((GPtrArray *)stack->data)->len == 0);
	if (listener->hearing.story && listener->hearing.story->len)
		g_string_truncate(listener->hearing.story, listener->hearing.story->len - 1);
	g_hash_table_unref(listener->open);
	return true;
}

struct sink *story_listener(const struct hearing *hearing)
{
	static const struct sink_ops ops = { listener_wants, listener_event, listener_flush,
					     .close = listener_close };
	struct listener *listener = g_new(struct listener, 1);

	*listener =
		(struct listener){ { &ops },
				   *hearing,
				   g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref),
				   .tid = 1 };
	return &listener->sink;
}
