#include "supervisor/placement/entries.h"

#include "supervisor/placement/narrowing.h"
#include "supervisor/selection/scope.h"
#include "supervisor/selection/vdso.h"

static void select_unnamed(const struct scope *scope, struct module *module, bool is_main,
			   GPtrArray *selected)
{
	size_t count;
	const struct symbol *symbols = module_unnamed_functions(module, &count);

	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		if (scope_has_entry(scope, module, is_main, symbol))
			g_ptr_array_add(selected, (void *)symbol);
	}
}

static const struct symbol *first_match(struct selector *selector, const struct module *module, bool is_main,
					const GPtrArray *symbols)
{
	for (unsigned i = 0; i < symbols->len; i++) {
		const struct symbol *symbol = symbols->pdata[i];

		if (selector_matches(selector, module, is_main, symbol->name))
			return symbol;
	}
	return NULL;
}

/* A wildcard passes over what is not an entry. A selector that has found nothing else deserves an answer. */
static void explain_refusals(struct session *session, const GPtrArray *selectors, const struct module *module,
			     bool is_main, const GPtrArray *selected, const GPtrArray *refused)
{
	for (unsigned i = 0; i < selectors->len; i++) {
		const struct symbol *symbol = first_match(selectors->pdata[i], module, is_main, refused);

		if (symbol && !first_match(selectors->pdata[i], module, is_main, selected))
			session_warn(
				session,
				"cannot probe %s in %s: it is jumped to, never called; choose its caller",
				symbol->name, module_name(module));
	}
}

static GPtrArray *select_entries(struct session *session, struct module *module, bool is_main)
{
	GPtrArray *selected = g_ptr_array_new();
	g_autoptr(GPtrArray) refused = g_ptr_array_new();
	size_t count;
	const struct symbol *symbols = module_symbols(module, &count);
	bool has_own = false;

	for (const struct symbol *symbol = symbols; symbol < symbols + count; symbol++) {
		has_own |= !(symbol->flags & SYMBOL_EXPORTED);
		if (scope_has_entry(session->scope, module, is_main, symbol) &&
		    !module_exclusion_at(module, symbol->address) && !vdso_is_stub(module, symbol))
			g_ptr_array_add(symbol->flags & SYMBOL_NOT_ENTRY ? refused : selected,
					(void *)symbol);
	}
	explain_refusals(session, session->scope->selection->entries, module, is_main, selected, refused);
	explain_refusals(session, session->scope->selection->functions, module, is_main, selected, refused);
	if (session->scope->selection->unnamed)
		select_unnamed(session->scope, module, is_main, selected);
	else if (is_main && session->scope->main_functions && !has_own)
		session_note(session, "%s is stripped, so %s; install its debug symbols, or add --stripped",
			     module_name(module),
			     selected->len ? "only its exported functions are shown"
					   : "its own functions are not shown");
	narrowing_apply(session->scope->selection, module, is_main, selected);
	narrowing_check_inlined(session, module, is_main);
	return selected;
}

const GPtrArray *entries_selected(struct session *session, const struct mapping *mapping)
{
	struct image *image = mapping->image;
	GPtrArray **entries = &image->entries[mapping->is_main];

	if (!*entries) {
		*entries =
			vdso_may_probe(session->scope->selection, image->module) &&
					scope_covers_entries(session->scope, image->module, mapping->is_main)
				? select_entries(session, image->module, mapping->is_main)
				: g_ptr_array_new();
	}
	return *entries;
}
