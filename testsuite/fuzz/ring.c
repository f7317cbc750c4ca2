/*
 * The input is what a program has left in its threads' rings, after one byte that picks the view. The
 * supervisor drains them, in a session that has no process behind it.
 */
#include <time.h>

#include "cli/settings.h"
#include "fuzz.h"
#include "supervisor/agent/buffers.h"
#include "supervisor/events/locations.h"
#include "supervisor/hits/drain.h"
#include "supervisor/objects/leftovers.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/stops/task_table.h"
#include "symbols/labels.h"

enum { THREADS = 2, RING_SIZE = 1 << 10, SITE_SPACING = 0x10, NOW = 1 << 30 };

enum { NO_SUCH_PID = 1 << 23 }; /* past the kernel's limit, so that /proc has nothing to say */

static const char *const prototypes[] = {
	"copy@out buffer(retval) data, string name, array(struct(int a, string b), arg4)* list, int n -> "
	"long "
	"fails(-1)",
	"print@format -> int",
};

/* A record's site is an index here. Its address is SITE_SPACING times one more than that. */
static const struct {
	enum site_kind kind;
	enum role_kind role;
	const char *name;
} sites[] = {
	{ SITE_ENTER, ROLE_IMPORT, "plain" },  { SITE_RETURN, ROLE_RETURN, NULL },
	{ SITE_ENTER, ROLE_IMPORT, "copy" },   { SITE_RETURN, ROLE_RETURN, NULL },
	{ SITE_ENTER, ROLE_IMPORT, "print" },  { SITE_ENTER, ROLE_IMPORT, "swapcontext" },
	{ SITE_ENTER, ROLE_POINTER, "plain" }, { SITE_MARK, ROLE_LANDING, "setjmp" },
	{ SITE_MARK, ROLE_RECOVERED, NULL },   { SITE_TRACEPOINT, ROLE_TRACEPOINT, "print" },
	{ SITE_SYSCALL, ROLE_RETURN, NULL },   { SITE_WATCH_BACK, ROLE_SETJMP, NULL },
	{ SITE_SUPERVISED, ROLE_THROW, NULL },
};

/* Both clocks stand still, so that an input always takes the same path. The linker puts these two in. */
int still_clock(clockid_t clock, struct timespec *now) __asm__("__wrap_clock_gettime");
const struct arch *still_arch(void) __asm__("__wrap_arch_native");
const struct arch *real_arch(void) __asm__("__real_arch_native");

int still_clock(clockid_t clock, struct timespec *now)
{
	*now = (struct timespec){ 0, NOW / 2 };
	return 0;
}

static uint64_t still_ticks(void)
{
	return NOW;
}

const struct arch *still_arch(void)
{
	static const struct agent_arch agent = { .ticks = still_ticks };
	static struct arch arch;

	arch = *real_arch();
	arch.agent = &agent;
	return &arch;
}

static void add_sites(struct session *session, struct agent *agent, struct tracepoint *tracepoint)
{
	for (size_t i = 0; i < G_N_ELEMENTS(sites); i++) {
		struct known_hook_site *site = g_new0(struct known_hook_site, 1);
		struct function function = { .layer = i % 4 ? LAYER_LIB : LAYER_PYTHON,
					     .symbol = sites[i].name };

		site->kind = sites[i].kind;
		site->address = (i + 1) * SITE_SPACING;
		site->role = (struct role){ .kind = sites[i].role, .tracepoint = tracepoint };
		g_ptr_array_add(agent->contents->sites, site);
		if (!function.symbol)
			continue;
		function.signature = catalog_import(session->options->catalog, arch_native()->abi,
						    fuzz_specimen(), NULL, function.symbol);
		site->role.callee = callee_of_source(session, &function, NULL, 0);
		if (site->role.kind == ROLE_IMPORT && !site->role.callee->has_values &&
		    !site->role.callee->switches)
			site->plain = site->role.callee;
		if (site->role.kind == ROLE_TRACEPOINT) {
			*tracepoint = (struct tracepoint){ TRACEPOINT_HIT, .function = function,
							   .callee = site->role.callee };
			tracepoint->shown = &tracepoint->callee->function;
		}
	}
}

static struct agent *make_agent(void)
{
	static struct control control;
	struct agent *agent = agent_new();

	agent->control = &control;
	return agent;
}

/* The buffer ends where a real one does, so that a read past it is reported. */
static struct thread *add_thread(struct session *session, struct process *process, pid_t tid)
{
	struct thread *thread = task_table_add_thread(session, process, tid);
	struct ring *ring = g_new0(struct ring, 1);

	ring->size = RING_SIZE;
	ring->buffer = g_aligned_alloc0(1, sizeof(struct thread_buffer) + RING_SIZE + RECORD_MAX, CACHE_LINE);
	g_ptr_array_add(process->space->agent->rings, ring);
	g_ptr_array_add(process->space->agent->active, ring);
	buffers_assign(thread);
	return thread;
}

/* Each turn of the input is a count of words for each thread, and then those words. */
static void feed(struct thread *threads[THREADS], const uint8_t *data, size_t size)
{
	while (size > THREADS) {
		const uint8_t *counts = data;

		data += THREADS;
		size -= THREADS;
		for (size_t i = 0; i < THREADS; i++) {
			struct thread_buffer *buffer = threads[i]->ring->buffer;
			size_t part = MIN(counts[i] * sizeof(uint64_t), size);

			memcpy(&buffer->ring[buffer->head % RING_SIZE], data, part);
			buffer->head += part;
			data += part;
			size -= part;
		}
		drain_space(thread_space(threads[0]));
	}
}

static void run(struct session *session, const uint8_t *data, size_t size)
{
	struct space *space = task_table_add_space(session, 0);
	struct process *process = task_table_add_process(session, NO_SUCH_PID, space, NULL);
	struct thread *threads[THREADS];
	struct tracepoint tracepoint;

	space->agent = make_agent();
	add_sites(session, space->agent, &tracepoint);
	for (int i = 0; i < THREADS; i++)
		threads[i] = add_thread(session, process, NO_SUCH_PID + i);
	for (size_t number = 0; number < 2; number++)
		syscall_rule(session->syscall_rules, space->arch, number)->callee =
			callee_of_syscall(session, space->arch, NULL, number);
	feed(threads, data, size);
	for (int i = 0; i < THREADS; i++) {
		g_aligned_free(threads[i]->ring->buffer);
		task_table_remove_thread(threads[i], NULL);
	}
	while (session->leftovers.length)
		leftovers_free_some(session);
}

/* What no input changes is made once. */
static const struct session *blank_session(void)
{
	static struct settings settings;
	static struct session session;

	if (session.options)
		return &session;
	settings_init(&settings);
	settings.trace.catalog = catalog_new(NULL, NULL);
	settings.trace.limits = (struct capture_limits){ .string_size = 32, .array_elements = 6 };
	for (size_t i = 0; i < G_N_ELEMENTS(prototypes); i++)
		g_assert_true(catalog_add_arguments(settings.trace.catalog, prototypes[i], NULL));
	session.options = &settings.trace;
	session.undo_log = undo_log_new();
	session.threads = g_hash_table_new(NULL, NULL);
	session.unread_feeds = g_ptr_array_new();
	session.notices.early = g_array_new(false, false, sizeof(struct event));
	session.scope = scope_new(&settings.trace.selection);
	session.syscall_rules = syscall_rules_new(session.scope);
	return &session;
}

static void ignore(const char *warning)
{
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct view_options show = VIEW_OPTIONS_DEFAULT;
	struct session session = *blank_session();

	if (!size)
		return 0;
	show.format = data[0] & 1 ? FORMAT_JSON : FORMAT_TEXT;
	show.warn = ignore;

	struct output *output = output_open(fuzz_file(FUZZ_OUTPUT, "", 0), NULL, NULL);
	struct sink *sink = view_new(data[0] / 2 % VIEW_LEAKS, output, &show);

	session.caches.callees = callees_new();
	session.caches.locations = locations_new();
	session.caches.counted = g_ptr_array_new();
	session.notices.given = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	stream_init(&session.stream, sink);
	session_start(&session);
	run(&session, data + 1, size - 1);
	stream_emit(&session.stream, &(struct event){ .kind = EVENT_END, .time_ns = NOW });
	sink->ops->close(sink, NULL);
	stream_clear(&session.stream);
	g_hash_table_unref(session.notices.given);
	g_ptr_array_unref(session.caches.counted);
	g_clear_pointer(&session.caches.labels, labels_free);
	g_hash_table_unref(session.caches.locations);
	g_hash_table_unref(session.caches.callees);
	return 0;
}
