/* What the user's selectors add up to, defaults included: which entries, imports and syscalls are traced. */
#pragma once

#include "linux-gnu/syscalls.h"
#include "supervisor/options.h"
#include "supervisor/selection/injection.h"

struct scope {
	const struct selection *selection;
	bool main_functions, main_imports, other_imports, all_syscalls;
	bool is_default;	/* the user has selected nothing */
	bool has_calls;		/* something other than syscalls is selected */
	bool reaches_libraries; /* something is selected but syscalls and the executable's functions and
				   imports */
	bool is_within_program; /* neither that, nor a syscall */
};

struct scope *scope_new(const struct selection *selection);
void scope_free(struct scope *scope);

/* Whether no call, syscall or kernel function is traced or tampered with. */
bool scope_is_empty(const struct scope *scope);

/* The first of each pair is false if nothing of the module's can be selected. */
bool scope_covers_entries(const struct scope *scope, const struct module *module, bool is_main);
bool scope_has_entry(const struct scope *scope, const struct module *module, bool is_main,
		     const struct symbol *symbol);

bool scope_covers_imports(const struct scope *scope, const struct module *importer, bool is_main);
bool scope_has_import(const struct scope *scope, const struct module *importer, bool is_main,
		      const char *name);

/* Whether it is left out whatever selects it. */
bool scope_shuns_import(const struct scope *scope, const struct module *importer, const char *name);

/* -l: calls into a library, from any module. */
bool scope_covers_library(const struct scope *scope, const struct module *library, bool is_main);
bool scope_has_export(const struct scope *scope, struct module *library, bool is_main, const char *name);

bool scope_has_syscall(const struct scope *scope, const struct syscall_table *table, uint64_t number);

/* A line for each selector that has matched nothing. */
GPtrArray *scope_complaints(const struct scope *scope);
