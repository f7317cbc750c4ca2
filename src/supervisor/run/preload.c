#include "supervisor/run/preload.h"

#include <elf.h>

#include "supervisor/placement/debug_files.h"
#include "supervisor/placement/placement.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/run/attach.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/syscall_rules.h"
#include "symbols/debuginfo.h"

static size_t read_memory(void *memory, address_t address, void *buffer, size_t size)
{
	return memory_peek(memory, address, buffer, size) ? size : 0;
}

/* Any module may be on a thread's stack, and the first hot probe would otherwise wait for the rest. */
static void preload_for_attach(struct session *session, const struct mapping *mapping)
{
	struct image *image = mapping->image;
	size_t count;

	debug_files_fetch(session, mapping);
	placement_preload(session, mapping);
	module_symbols(image->module, &count);
	module_function_range(image->module, module_entry(image->module), &(struct range){ 0 });
	module_lookup(image->module, "main");
	if ((session->wants & WANT_SOURCE) && !session->options->takes_snapshot &&
	    !image_leaves_lines(image, session))
		debuginfo_unit_at(image->module, 0, &(Dwarf_Die){ 0 });
	if (session->options->probes == PROBES_TRAP || !image->arch->agent)
		return;
	image_writes_buffer_register(image, image->arch->isa);
	if (module_lookup(image->module, "__libc_start_main") ||
	    (mapping->is_main && session->scope->has_calls))
		image_begin_survey(image);
}

static void preload_process(struct session *session, pid_t tid, struct memory *memory)
{
	g_autoptr(GArray) areas = proc_mappings(tid);
	struct memory_reader reader = { read_memory, memory };
	address_t entry = proc_auxv(tid).values[AT_ENTRY];

	for (unsigned i = areas->len; i-- && !*session->options->hurry;) {
		const struct proc_mapping *area = &g_array_index(areas, struct proc_mapping, i);
		struct mapping mapping = { 0 };

		if (!area->executable || area->writable || area->shared || area->path[0] != '/' ||
		    !(mapping.image = image_open(session, tid, &reader, areas, area)) ||
		    !module_bias(mapping.image->module, area->range, area->offset, &mapping.bias))
			continue;
		mapping.is_main = mapping.bias + module_entry(mapping.image->module) == entry;
		preload_for_attach(session, &mapping);
		alarms_note_progress();
	}
}

static void preload_pid(struct session *session, pid_t pid)
{
	g_autoptr(GArray) tids = proc_threads(pid);
	struct memory memory;

	/* The leader may have ended. The memory opens only for someone who may attach. */
	pid_t tid = tids->len ? g_array_index(tids, pid_t, tids->len - 1) : 0;

	if (!tid || !memory_open(&memory, tid))
		return;
	preload_process(session, tid, &memory);
	memory_close(&memory);
}

void preload_processes(struct session *session)
{
	const struct supervisor_options *options = session->options;

	for (size_t i = 0; i < options->pid_count; i++) {
		g_autoptr(GArray) others = options->minds_children && options->follow_children
						   ? attach_descendants(session, options->pids[i])
						   : NULL;

		preload_pid(session, options->pids[i]);
		for (unsigned j = 0; others && j < others->len; j++)
			preload_pid(session, g_array_index(others, pid_t, j));
	}
}

void preload_syscalls(struct session *session)
{
	enum { PRELOADED_MAX = 4 };
	const struct arch *arch = arch_native();

	for (size_t number = 0, count = 0; number < arch->syscalls->count && count < PRELOADED_MAX;
	     number++) {
		const struct syscall_rule *rule = syscall_rule(session->syscall_rules, arch, number);

		if (rule->selected && rule->name) {
			(session->wants & WANT_VALUES ? catalog_syscall : catalog_syscall_failure)(
				session->options->catalog, arch->abi, rule->name);
			count++;
		}
	}
}

void preload_prototypes(const struct session *session)
{
	if (session->scope->has_calls && session_may_work_ahead())
		catalog_read_ahead(session->options->catalog, arch_native()->abi);
}
