#include "views/info.h"

#include <inttypes.h>
#include <sys/wait.h>
#include <time.h>

#include "base/slots.h"
#include "trace/stage.h"
#include "values/names.h"
#include "views/clock.h"
#include "views/json.h"
#include "views/words.h"

struct thread_info {
	pid_t pid, tid;
	const char *name; /* of its program, or its own if that is known */
	uint64_t calls, first_ns, last_ns;
	enum { STILL_RUNNING, ENDED, DETACHED } fate;
	int status;
};

struct module_info {
	const char *name, *path;
	uint64_t calls;
};

struct function_info {
	const struct function *function;
	uint64_t calls;
};

struct info {
	struct view view;
	const struct recording_facts *facts;
	char **command;
	uint64_t realtime_ns, elapsed_ns, overhead_ns;
	uint64_t events, failures, signals, calls[LAYER_COUNT], called;
	unsigned processes;

	GStringChunk *names;
	GArray *functions;	      /* by id */
	GPtrArray *threads, *modules; /* in order of appearance */
	GHashTable *running;	      /* threads, by tid */
	GHashTable *mapped;	      /* modules, by name */
	struct thread_info *current;
};

static struct thread_info *find_thread(struct info *info, pid_t pid, pid_t tid, uint64_t time_ns)
{
	struct thread_info *thread = g_hash_table_lookup(info->running, GINT_TO_POINTER(tid));

	if (thread)
		return thread;
	thread = g_new(struct thread_info, 1);
	*thread = (struct thread_info){ pid, tid, .name = "", .first_ns = time_ns, .last_ns = time_ns };
	if (!info->threads->len && info->command[0])
		thread->name = info->command[0];
	info->processes += pid == tid;
	g_ptr_array_add(info->threads, thread);
	g_hash_table_insert(info->running, GINT_TO_POINTER(tid), thread);
	return thread;
}

static struct module_info *find_module(struct info *info, const char *name)
{
	struct module_info *module = g_hash_table_lookup(info->mapped, name);

	if (module)
		return module;
	module = g_new0(struct module_info, 1);
	module->name = g_string_chunk_insert_const(info->names, name);
	g_ptr_array_add(info->modules, module);
	g_hash_table_insert(info->mapped, (char *)module->name, module);
	return module;
}

static void note_detach(void *tid, void *data, void *event)
{
	struct thread_info *thread = data;

	if (thread->pid == ((const struct event *)event)->pid)
		thread->fate = DETACHED;
}

static void note_rare_event(struct info *info, struct thread_info *thread, const struct event *event)
{
	if (event->kind == EVENT_THREAD || event->kind == EVENT_FORK) {
		pid_t pid = event->kind == EVENT_FORK ? event->child : event->pid;

		find_thread(info, pid, event->child, event->time_ns)->name = thread->name;
	} else if (event->kind == EVENT_EXEC || event->kind == EVENT_ATTACH) {
		thread->name = g_string_chunk_insert_const(
			info->names, event->kind == EVENT_EXEC ? event->path : event->attach.name);
	} else if (event->kind == EVENT_NAME) {
		thread->name = g_string_chunk_insert_const(info->names, event->name);
	} else if (event->kind == EVENT_EXIT) {
		thread->fate = ENDED;
		thread->status = event->status;
		g_hash_table_remove(info->running, GINT_TO_POINTER(thread->tid));
		info->current = NULL;
	} else if (event->kind == EVENT_DETACH) {
		g_hash_table_foreach(info->running, note_detach, (void *)event);
	} else if (event->kind == EVENT_SIGNAL) {
		info->signals++;
	}
}

static void note_thread_event(struct info *info, const struct event *event)
{
	if (!info->current || info->current->tid != event->tid)
		info->current = find_thread(info, event->pid, event->tid, event->time_ns);
	info->current->last_ns = MAX(info->current->last_ns, event->time_ns);
	info->events += event->kind != EVENT_PAUSE;
	if (event->kind == EVENT_ENTER) {
		struct function_info *function =
			slots_at(info->functions, struct function_info, event->call.function->id);

		function->function = event->call.function;
		function->calls += !event->call.inherited;
		info->current->calls += !event->call.inherited;
	} else if (event->kind == EVENT_LEAVE) {
		info->failures += event->call.failed;
	} else {
		note_rare_event(info, info->current, event);
	}
}

static enum verdict info_event(struct sink *sink, const struct event *event)
{
	struct info *info = (struct info *)sink;

	if (event->kind == EVENT_START) {
		info->command = g_strdupv((char **)event->start.command);
		info->realtime_ns = event->start.realtime_ns;
	} else if (event->kind == EVENT_END) {
		info->elapsed_ns = event->time_ns;
		info->overhead_ns = event->end.overhead_ns;
	} else if (event->kind == EVENT_MODULE) {
		find_module(info, event->module.name)->path =
			g_string_chunk_insert_const(info->names, event->module.path);
	} else if (!event_is_global(event)) {
		note_thread_event(info, event);
	}
	return VERDICT_CONTINUE;
}

static void add_up(struct info *info)
{
	for (guint i = 0; i < info->functions->len; i++) {
		const struct function_info *one = &g_array_index(info->functions, struct function_info, i);

		if (!one->calls)
			continue;
		info->called++;
		info->calls[one->function->layer] += one->calls;
		find_module(info, one->function->module)->calls += one->calls;
	}
}

static uint64_t all_calls(const struct info *info)
{
	uint64_t sum = 0;

	for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
		sum += info->calls[layer];
	return sum;
}

static void text_run(GString *out, const struct info *info)
{
	time_t seconds = info->realtime_ns / NS_PER_SECOND;
	char date[64];

	strftime(date, sizeof(date), "%F %T %z", localtime_r(&seconds, &(struct tm){ 0 }));
	text_append(out, "command    ");
	words_command(out, info->command);
	g_string_append_printf(out, "\nstarted    %s\nelapsed    ", date);
	words_duration(out, info->elapsed_ns);
	text_append(out, ", with ");
	words_duration(out, info->overhead_ns);
	g_string_append_printf(out, " of the tracer's own cost\ncalls      %" PRIu64 " (", all_calls(info));
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++)
		if (layer <= LAYER_SYS || info->calls[layer])
			g_string_append_printf(out, "%s%" PRIu64 " %s", layer ? ", " : "", info->calls[layer],
					       words_layer(layer));
	text_append(out, ") of ");
	words_count(out, info->called, "function");
	g_string_append_printf(out, "; %" PRIu64 " failed\nevents     %" PRIu64 ", with ", info->failures,
			       info->events);
	words_count(out, info->signals, "signal");
	g_string_append_printf(out, "\nthreads    %u, in %u process%s\n", info->threads->len, info->processes,
			       info->processes == 1 ? "" : "es");
}

static void text_origin(GString *out, const struct recording_facts *facts)
{
	g_autofree char *system = g_strdup_printf("Linux %s %s", facts->kernel, facts->machine);
	g_autofree char *size = facts->size ? g_strdup_printf("%" PRIu64 " bytes, ", facts->size) : NULL;
	g_autofree char *file = g_strdup_printf("%s (%sformat %u, by %s)", facts->path, size ?: "",
						facts->version, facts->writer);

	text_append(out, "system     ");
	text_name(out, system);
	text_append(out, "\nrecording  ");
	text_name(out, file);
	text_append(out, "\n");
}

static char *describe_fate(const struct thread_info *thread)
{
	if (thread->fate != ENDED)
		return g_strdup(thread->fate == DETACHED ? "detached" : "running");
	if (WIFSIGNALED(thread->status))
		return g_strdup(signal_name(WTERMSIG(thread->status)) ?: "killed");
	return g_strdup_printf("exit %d", WEXITSTATUS(thread->status));
}

static void write_text(const struct info *info, GString *out)
{
	text_run(out, info);
	text_origin(out, info->facts);
	text_append(out, "\n    PID      TID       CALLS     FIRST      LAST  END        PROGRAM\n");
	for (guint i = 0; i < info->threads->len; i++) {
		const struct thread_info *thread = info->threads->pdata[i];
		g_autofree char *fate = describe_fate(thread);

		g_string_append_printf(out, "%7d  %7d  %10" PRIu64 "  ", thread->pid, thread->tid,
				       thread->calls);
		words_duration_column(out, thread->first_ns);
		text_append(out, "  ");
		words_duration_column(out, thread->last_ns);
		g_string_append_printf(out, "  %-9s  ", fate);
		text_name(out, thread->name);
		text_append(out, "\n");
	}
	text_append(out, "\n     CALLS  MODULE\n");
	for (guint i = 0; i < info->modules->len; i++) {
		const struct module_info *module = info->modules->pdata[i];

		g_string_append_printf(out, "%10" PRIu64 "  ", module->calls);
		text_name(out, module->path ?: *module->name ? module->name : "(unknown)");
		text_append(out, "\n");
	}
}

static void json_run(GString *out, const struct info *info)
{
	json_begin(out, "info");
	json_strings(out, "command", (const char *const *)info->command);
	json_number(out, "realtime_ns", info->realtime_ns);
	json_number(out, "wall_ns", info->elapsed_ns);
	json_number(out, "overhead_ns", info->overhead_ns);
	json_number(out, "calls", all_calls(info));
	for (enum layer layer = 0; layer < LAYER_COUNT; layer++) {
		g_autofree char *key = g_strconcat(words_layer(layer), "_calls", NULL);

		json_number(out, key, info->calls[layer]);
	}
	json_number(out, "errors", info->failures);
	json_number(out, "functions", info->called);
	json_number(out, "events", info->events);
	json_number(out, "signals", info->signals);
	json_number(out, "threads", info->threads->len);
	json_number(out, "processes", info->processes);
	json_number(out, "format", info->facts->version);
	json_number(out, "bytes", info->facts->size);
	json_string(out, "writer", info->facts->writer);
	json_string(out, "kernel", info->facts->kernel);
	json_string(out, "machine", info->facts->machine);
	json_end(out);
}

static void write_json(const struct info *info, GString *out)
{
	json_run(out, info);
	for (guint i = 0; i < info->threads->len; i++) {
		const struct thread_info *thread = info->threads->pdata[i];
		g_autofree char *fate = describe_fate(thread);

		json_begin(out, "thread_info");
		json_number(out, "pid", (uint32_t)thread->pid);
		json_number(out, "tid", (uint32_t)thread->tid);
		json_string(out, "program", thread->name);
		json_number(out, "calls", thread->calls);
		json_number(out, "first_ns", thread->first_ns);
		json_number(out, "last_ns", thread->last_ns);
		json_string(out, "end", fate);
		json_end(out);
	}
	for (guint i = 0; i < info->modules->len; i++) {
		const struct module_info *module = info->modules->pdata[i];

		json_begin(out, "module_info");
		json_string(out, "module", module->name);
		json_string(out, "path", module->path);
		json_number(out, "calls", module->calls);
		json_end(out);
	}
}

static bool info_close(struct sink *sink, GError **error)
{
	struct info *info = (struct info *)sink;

	add_up(info);
	if (info->command)
		(info->view.options.format == FORMAT_JSON ? write_json : write_text)(info,
										     info->view.output->text);
	g_strfreev(info->command);
	g_string_chunk_free(info->names);
	g_array_unref(info->functions);
	g_ptr_array_unref(info->threads);
	g_ptr_array_unref(info->modules);
	g_hash_table_unref(info->running);
	g_hash_table_unref(info->mapped);
	return view_close(sink, error);
}

struct sink *info_new(struct output *output, const struct view_options *options,
		      const struct recording_facts *facts)
{
	static const struct sink_ops ops = { sink_wants_nothing, info_event, view_flush,
					     .close = info_close };
	struct info *info = view_alloc(sizeof(*info), &ops, output, options);

	info->facts = facts;
	info->names = g_string_chunk_new(4096);
	info->functions = slots_new(struct function_info);
	info->threads = g_ptr_array_new_with_free_func(g_free);
	info->modules = g_ptr_array_new_with_free_func(g_free);
	info->running = g_hash_table_new(NULL, NULL);
	info->mapped = g_hash_table_new(g_str_hash, g_str_equal);
	return &info->view.sink;
}
