#include "supervisor/runtimes/jit.h"

#include <sys/stat.h>

#include "symbols/jit_names.h"

enum {
	EAGER_SURVEYS = 32, /* after this many, the mappings are read at most once in each interval */
	SURVEY_INTERVAL_NS = 200000000,
	CLOCK_SLACK_SECONDS = 2,
};

/* What makes a runtime write its map. Any part of a module's name tells the runtime. */
static const struct {
	const char *module, *advice;
} makers[] = {
	{ "node", "run node with --perf-basic-prof --interpreted-frames-native-stack" },
	{ "libjvm", "run java with -XX:+PreserveFramePointer, and then 'jcmd PID Compiler.perfmap'" },
	{ "libcoreclr", "set DOTNET_PerfMapEnabled=1" },
	{ "beam", "run erl with +JPperf true" },
	{ "ruby", "run ruby with --yjit-perf" },
	{ "luajit", "build LuaJIT with LUAJIT_USE_PERFTOOLS" },
};

/* The generated code of one address space. */
struct jit {
	struct jit_names *names;
	GArray *areas; /* struct range: executable memory, as last surveyed */
	unsigned surveys;
	uint64_t survey_ns;
	bool has_file, has_advised;
};

static void jit_free(void *data)
{
	struct jit *jit = data;

	jit_names_free(jit->names);
	g_array_unref(jit->areas);
	g_free(jit);
}

static struct jit *jit_of(struct space *space)
{
	struct jit *jit = g_datalist_get_data(&space->runtime_data, "jit");

	if (!jit) {
		jit = g_new0(struct jit, 1);
		jit->names = jit_names_new();
		jit->areas = g_array_new(false, false, sizeof(struct range));
		g_datalist_set_data_full(&space->runtime_data, "jit", jit, jit_free);
	}
	return jit;
}

/* Anybody can make a file in /tmp, and one may be left from an earlier process with the same ID. */
static const char *why_untrusted(const struct stat *file, const struct proc_status *process)
{
	if (file->st_uid && file->st_uid != process->uid)
		return "it belongs to another user";
	if (file->st_mtime + CLOCK_SLACK_SECONDS < proc_start_time(process->pid))
		return "it is older than the process";
	return NULL;
}

static void open_file(struct jit *jit, const struct thread *thread, const struct proc_status *process,
		      enum jit_format format, const char *path)
{
	struct stat file;
	int fd = proc_open_regular(thread->tid, path, &file);
	const char *problem = fd < 0 ? NULL : why_untrusted(&file, process);

	if (problem) {
		session_warn(thread->session, "%s is not used to name generated code: %s", path, problem);
		close(fd);
	} else if (fd >= 0) {
		jit_names_use(jit->names, format, fd);
		jit->has_file = true;
	}
}

/* A program maps its jitdump file, so that perf can find it. */
static void survey(struct jit *jit, const struct thread *thread)
{
	g_autoptr(GArray) areas = proc_mappings(thread->tid);
	struct proc_status process;

	if (!proc_status(thread->tid, &process))
		return;
	g_autofree char *map = g_strdup_printf("/tmp/perf-%d.map", process.pids[process.depth]);
	g_autofree char *dump = g_strdup_printf("/jit-%d.dump", process.pids[process.depth]);

	open_file(jit, thread, &process, JIT_PERF_MAP, map);
	g_array_set_size(jit->areas, 0);
	for (unsigned i = 0; i < areas->len; i++) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);

		if (g_str_has_suffix(area->path, dump))
			open_file(jit, thread, &process, JIT_DUMP, area->path);
		else if (proc_mapping_is_user_code(area))
			g_array_append_val(jit->areas, area->range);
	}
}

static bool is_executable(const struct jit *jit, address_t address)
{
	for (unsigned i = 0; i < jit->areas->len; i++) {
		if (range_contains(g_array_index(jit->areas, struct range, i), address))
			return true;
	}
	return false;
}

static void update(struct jit *jit, struct space *space)
{
	if (!jit_names_update(jit->names))
		return;
	memset(space->locations, 0, sizeof space->locations);
	if (jit_names_are_full(jit->names))
		session_warn(space->session,
			     "the names of generated code take more than %d MiB, so new ones are left out",
			     JIT_NAMES_MAX_MIB);
}

static void advise(struct jit *jit, struct space *space, pid_t pid)
{
	const char *advice = "have its runtime write /tmp/perf-PID.map";

	for (unsigned i = 0; i < space->mappings->len; i++) {
		for (size_t j = 0; j < G_N_ELEMENTS(makers); j++) {
			if (strstr(module_name(space_mapping(space, i)->image->module), makers[j].module))
				advice = makers[j].advice;
		}
	}
	jit->has_advised = true;
	session_note(space->session, "process %d runs generated code that has no names; %s", pid, advice);
}

/* A leader that has ended shows no mappings, and the newest thread is the least likely to be that. */
static bool name_code(struct space *space, address_t address, bool in_stack, struct runtime_frame *frame)
{
	const struct thread *thread = space->threads.tail ? space->threads.tail->data : NULL;
	struct jit *jit = jit_of(space);
	uint64_t now_ns = session_now(space->session);

	*frame = (struct runtime_frame){ 0 };
	if (!thread || space_owns(space, address))
		return false;
	update(jit, space);
	if (!jit_names_find(jit->names, address) &&
	    (jit->surveys < EAGER_SURVEYS || now_ns - jit->survey_ns > SURVEY_INTERVAL_NS)) {
		jit->surveys++;
		jit->survey_ns = now_ns;
		survey(jit, thread);
		update(jit, space);
	}
	frame->function = jit_names_find(jit->names, address);
	if (!frame->function && !is_executable(jit, address))
		return false;
	/* Before its first exec, a launched process runs our code, of which no module is known. */
	if (in_stack && !jit->has_file && !jit->has_advised && space->mappings->len)
		advise(jit, space, thread->process->pid);
	return true;
}

const struct runtime jit_runtime = { .name_code = name_code };
