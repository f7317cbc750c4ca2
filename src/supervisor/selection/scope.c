#include "supervisor/selection/scope.h"

static bool any_reaches_libraries(const GPtrArray *selectors)
{
	for (unsigned i = 0; i < selectors->len; i++) {
		if (selector_reaches_libraries(selectors->pdata[i]))
			return true;
	}
	return false;
}

static bool reaches_libraries(const struct scope *scope)
{
	const struct selection *selection = scope->selection;

	return scope->other_imports || selection->libraries->len ||
	       any_reaches_libraries(selection->imports) || any_reaches_libraries(selection->entries) ||
	       any_reaches_libraries(selection->functions) || selection->injections->len ||
	       selection->probes->len || selection->markers->len || selection->python || selection->samples ||
	       selection->kernel_depth || selection->kernel_functions->len;
}

static bool has_syscalls(const struct scope *scope)
{
	const struct selection *selection = scope->selection;

	return !selection->removed[LAYER_SYS] &&
	       (scope->all_syscalls || selection->syscalls || selection->unnamed_syscalls);
}

struct scope *scope_new(const struct selection *selection)
{
	struct scope *scope = g_new0(struct scope, 1);
	const bool *removed = selection->removed;
	bool picks_imports = selection->imports->len || selection->libraries->len;
	bool adds_to_imports =
		selection->entries->len || selection->all_syscalls; /* as -x and -S do in ltrace */
	bool picks_tracepoints = selection->probes->len || selection->markers->len;
	bool everything = !picks_imports && !adds_to_imports && !selection->functions->len &&
			  !selection->kernel_functions->len && !selection->syscalls && !picks_tracepoints &&
			  !selection->samples;
	bool default_imports = !picks_imports && !removed[LAYER_LIB];

	scope->selection = selection;
	scope->is_default = everything;
	/* An interpreter's own functions would bury those of the program that it runs. */
	scope->main_functions = everything && !removed[LAYER_FUNC] && !selection->python;
	scope->main_imports =
		default_imports && (everything || adds_to_imports) && !selection->no_default_imports;
	scope->other_imports = default_imports && selection->nested_imports;
	scope->all_syscalls = everything || selection->all_syscalls;
	scope->has_calls = scope->main_functions || scope->main_imports || scope->other_imports ||
			   picks_imports || selection->entries->len || selection->functions->len ||
			   picks_tracepoints || selection->python;
	scope->has_calls |= injections_select_import(selection->injections, NULL, true, NULL);
	scope->reaches_libraries = reaches_libraries(scope);
	scope->is_within_program = !scope->reaches_libraries && !has_syscalls(scope);
	return scope;
}

void scope_free(struct scope *scope)
{
	g_free(scope);
}

bool scope_is_empty(const struct scope *scope)
{
	const struct selection *selection = scope->selection;

	return !scope->has_calls && !scope->all_syscalls && !selection->syscalls &&
	       !selection->kernel_depth && !selection->kernel_functions->len && !selection->injections->len;
}

static bool any_covers(const GPtrArray *selectors, const struct module *module, bool is_main)
{
	for (unsigned i = 0; i < selectors->len; i++) {
		if (selector_covers(selectors->pdata[i], module, is_main))
			return true;
	}
	return false;
}

bool scope_covers_entries(const struct scope *scope, const struct module *module, bool is_main)
{
	const struct selection *selection = scope->selection;

	return !selection->removed[LAYER_FUNC] &&
	       ((is_main && scope->main_functions) || any_covers(selection->entries, module, is_main) ||
		any_covers(selection->functions, module, is_main));
}

/* What -pg and -finstrument-functions have each function call, and what starts and ends the profile of -pg.
 */
static bool is_profiling_hook(const char *name)
{
	static const char *const hooks[] = { "mcount",
					     "_mcount",
					     "__fentry__",
					     "__gnu_mcount_nc",
					     "__mcount_internal",
					     "__cyg_profile_func_enter",
					     "__cyg_profile_func_enter_bare",
					     "__cyg_profile_func_exit",
					     "monstartup",
					     "__monstartup",
					     "_mcleanup",
					     NULL };

	return g_strv_contains(hooks, name);
}

bool scope_has_entry(const struct scope *scope, const struct module *module, bool is_main,
		     const struct symbol *symbol)
{
	bool by_filter = selectors_match(scope->selection->entries, module, is_main, symbol->name);
	bool by_name = selectors_match(scope->selection->functions, module, is_main, symbol->name);

	return by_filter || by_name ||
	       (is_main && scope->main_functions && !(symbol->flags & (SYMBOL_STARTUP | SYMBOL_NOT_ENTRY)) &&
		!is_profiling_hook(symbol->name));
}

bool scope_covers_imports(const struct scope *scope, const struct module *importer, bool is_main)
{
	return (is_main ? scope->main_imports : scope->other_imports) ||
	       (!scope->selection->removed[LAYER_LIB] &&
		(any_covers(scope->selection->imports, importer, is_main) ||
		 injections_select_import(scope->selection->injections, importer, is_main, NULL)));
}

/* The toolchain's own glue would put every tree one level down, and says nothing about the program. */
static bool is_startup(const char *name)
{
	static const char *const startup[] = { "__libc_start_main",
					       "__cxa_finalize",
					       "__gmon_start__",
					       "_ITM_registerTMCloneTable",
					       "_ITM_deregisterTMCloneTable",
					       NULL };

	return g_strv_contains(startup, name);
}

bool scope_shuns_import(const struct scope *scope, const struct module *importer, const char *name)
{
	return scope->selection->no_startup_imports &&
	       (is_startup(name) || g_str_has_prefix(module_name(importer), "ld-"));
}

bool scope_has_import(const struct scope *scope, const struct module *importer, bool is_main,
		      const char *name)
{
	return ((is_main ? scope->main_imports : scope->other_imports) && !is_startup(name) &&
		(!scope->is_default || !is_profiling_hook(name))) ||
	       selectors_match(scope->selection->imports, importer, is_main, name) ||
	       injections_select_import(scope->selection->injections, importer, is_main, name);
}

bool scope_covers_library(const struct scope *scope, const struct module *library, bool is_main)
{
	return !scope->selection->removed[LAYER_LIB] &&
	       any_covers(scope->selection->libraries, library, is_main);
}

bool scope_has_export(const struct scope *scope, struct module *library, bool is_main, const char *name)
{
	return module_lookup(library, name) &&
	       selectors_match(scope->selection->libraries, library, is_main, name);
}

bool scope_has_syscall(const struct scope *scope, const struct syscall_table *table, uint64_t number)
{
	const struct selection *selection = scope->selection;
	const struct injection *injection = injections_for_syscall(selection->injections, table, number);

	if (selection->removed[LAYER_SYS])
		return false;
	if (selection->unnamed_syscalls && !syscall_name(table, number))
		return true;
	return scope->all_syscalls || (injection && injection->selects) ||
	       (selection->syscalls && syscall_set_contains(selection->syscalls, table, number));
}

GPtrArray *scope_complaints(const struct scope *scope)
{
	const struct selection *selection = scope->selection;
	const GPtrArray *lists[] = { selection->imports,   selection->libraries,	selection->entries,
				     selection->functions, selection->kernel_functions, selection->excluded };
	GPtrArray *complaints = g_ptr_array_new_with_free_func(g_free);

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		for (unsigned j = 0; j < lists[i]->len; j++) {
			char *complaint = selector_complaint(lists[i]->pdata[j]);

			if (complaint)
				g_ptr_array_add(complaints, complaint);
		}
	}
	injections_list_unused(selection->injections, complaints);
	return complaints;
}
