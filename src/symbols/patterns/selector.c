#include "symbols/patterns/selector.h"

#include <string.h>

#include "base/error.h"
#include "symbols/patterns/nearest.h"
#include "symbols/patterns/rules.h"

struct selector {
	const char *complaint; /* NULL for the usual one */
	char *text;
	GArray *rules;
	GArray *separated; /* the rules if every hyphen starts one, or NULL */
	bool has_matched, has_covered, looks_everywhere;
	struct nearest *symbols, *modules; /* what it was offered before it matched */
};

/* A module, as far as a rule cares. */
struct module_pattern {
	const char *name, *path;
	bool is_main;
	bool is_default; /* a pattern that names no module looks here */
};

static struct module_pattern place_of(const struct module *module, bool is_main)
{
	return (struct module_pattern){ module_name(module), module_path(module), is_main, is_main };
}

static struct selector *selector_new(const char *text, GArray *rules)
{
	if (!rules)
		return NULL;

	struct selector *selector = g_new0(struct selector, 1);

	selector->text = g_strdup(text);
	selector->rules = rules;
	selector->symbols = nearest_new();
	selector->modules = nearest_new();
	return selector;
}

static struct selector *parse_filter(const char *text, enum regex_kind regex_kind, GError **error)
{
	struct selector *selector =
		selector_new(text, rules_parse_filter(text, HYPHENS_IN_NAMES, regex_kind, error));

	if (selector && strchr(text, '-'))
		selector->separated = rules_parse_filter(text, HYPHENS_SEPARATE, regex_kind, NULL);
	return selector;
}

struct selector *selector_parse_filter(const char *text, GError **error)
{
	return parse_filter(text, REGEX_WHOLE_NAME, error);
}

struct selector *selector_parse_basic_filter(const char *text, GError **error)
{
	return parse_filter(text, REGEX_BASIC, error);
}

struct selector *selector_parse_library(const char *text, GError **error)
{
	g_autofree char *filter = g_strconcat("@", text, NULL);

	if (!*text) {
		fail(error, ERROR_USAGE,
		     "the library's name is empty; write one such as libc or 'libssl.so*'");
		return NULL;
	}
	return selector_new(text, rules_parse_filter(filter, HYPHENS_IN_NAMES, REGEX_WHOLE_NAME, error));
}

struct selector *selector_parse_function(const char *text, GError **error)
{
	return selector_new(text, rules_parse_function(text, error));
}

struct selector *selector_parse_anywhere(const char *text, GError **error)
{
	struct selector *selector = selector_parse_function(text, error);
	struct rule *rule = selector ? &g_array_index(selector->rules, struct rule, 0) : NULL;

	if (rule && rule->scope == SCOPE_DEFAULT)
		rule->scope = SCOPE_PATTERN;
	return selector;
}

void selector_free(struct selector *selector)
{
	if (!selector)
		return;
	g_array_unref(selector->rules);
	g_clear_pointer(&selector->separated, g_array_unref);
	nearest_free(selector->symbols);
	nearest_free(selector->modules);
	g_free(selector->text);
	g_free(selector);
}

/* "@demo-main" is ltrace's "all of demo but main" to a module named demo, and one name to any other. */
static GArray *rules_for(const struct selector *selector, const char *name)
{
	for (const char *at = selector->text; selector->separated && (at = strchr(at, '@')); at++)
		if (g_str_has_prefix(at + 1, name) && at[1 + strlen(name)] == '-')
			return selector->separated;
	return selector->rules;
}

static bool rule_covers(const struct rule *rule, const struct module_pattern *place)
{
	if (rule->scope != SCOPE_PATTERN)
		return rule->scope == SCOPE_MAIN ? place->is_main : place->is_default;
	return pattern_matches_all(rule->module) ||
	       pattern_matches_module(rule->module, place->name, place->path);
}

const char *selector_text(const struct selector *selector)
{
	return selector->text;
}

static bool rules_reach_libraries(const GArray *rules)
{
	for (size_t i = 0; rules && i < rules->len; i++) {
		const struct rule *rule = &g_array_index(rules, struct rule, i);

		if (rule->selects && rule->scope == SCOPE_PATTERN)
			return true;
	}
	return false;
}

bool selector_reaches_libraries(const struct selector *selector)
{
	return rules_reach_libraries(selector->rules) || rules_reach_libraries(selector->separated);
}

bool selector_covers(struct selector *selector, const struct module *module, bool is_main)
{
	struct module_pattern place = place_of(module, is_main);
	GArray *rules = rules_for(selector, place.name);

	if (!selector->has_covered)
		nearest_offer(selector->modules, place.name);
	for (size_t i = rules->len; i-- > 0;) {
		const struct rule *rule = &g_array_index(rules, struct rule, i);

		if ((rule->selects || pattern_matches_all(rule->symbol)) && rule_covers(rule, &place)) {
			selector->has_covered |= rule->selects;
			return rule->selects;
		}
	}
	return false;
}

static bool matches_in(struct selector *selector, const struct module_pattern *place, const char *symbol)
{
	GArray *rules = rules_for(selector, place->name);
	bool is_covered = false;

	for (size_t i = rules->len; i-- > 0;) {
		const struct rule *rule = &g_array_index(rules, struct rule, i);

		if (!rule_covers(rule, place))
			continue;
		if (pattern_matches_function(rule->symbol, symbol)) {
			selector->has_matched |= rule->selects;
			return rule->selects;
		}
		is_covered |= rule->selects;
	}
	selector->has_covered |= is_covered;
	if (is_covered && !selector->has_matched)
		nearest_offer(selector->symbols, symbol);
	return false;
}

bool selector_matches(struct selector *selector, const struct module *module, bool is_main,
		      const char *symbol)
{
	struct module_pattern place = place_of(module, is_main);

	return matches_in(selector, &place, symbol);
}

bool selectors_match(const GPtrArray *selectors, const struct module *module, bool is_main,
		     const char *symbol)
{
	bool matched = false;

	for (unsigned i = 0; i < selectors->len; i++)
		matched |= selector_matches(selectors->pdata[i], module, is_main, symbol);
	return matched;
}

bool selector_matches_name(struct selector *selector, const char *module, const char *symbol)
{
	struct module_pattern place = { module, module, .is_main = *module && !strstr(module, ".so"),
					.is_default = true };

	selector->looks_everywhere = true;
	if (!selector->has_covered)
		nearest_offer(selector->modules, module);
	return matches_in(selector, &place, symbol);
}

/* The names nearest to what a pattern spells, wildcards aside. */
static char *suggest(const struct nearest *nearest, const struct pattern *pattern)
{
	g_auto(GStrv) pieces = g_strsplit_set(pattern_text(pattern), "*?^$\\/", -1);
	g_autofree char *wanted = g_strjoinv("", pieces);

	return nearest_suggest(nearest, wanted);
}

void selector_set_complaint(struct selector *selector, const char *complaint)
{
	selector->complaint = complaint;
}

char *selector_complaint(const struct selector *selector)
{
	if (selector->has_matched || selector->complaint)
		return selector->has_matched ? NULL : g_strdup(selector->complaint);

	const struct rule *rule = &g_array_index(selector->rules, struct rule, 0);
	bool lacks_module =
		!selector->has_covered && rule->scope == SCOPE_PATTERN && !pattern_matches_all(rule->module);
	g_autofree char *names = lacks_module ? suggest(selector->modules, rule->module)
					      : suggest(selector->symbols, rule->symbol);
	const char *what = lacks_module ? "module that was loaded" : "function";

	if (names)
		return g_strdup_printf("'%s' matched no %s; did you mean %s?", selector->text, what, names);
	if (rule->scope == SCOPE_DEFAULT && !selector->looks_everywhere)
		return g_strdup_printf(
			"'%s' matched no function of the executable; name a module to look in libraries",
			selector->text);
	return g_strdup_printf("'%s' matched no %s", selector->text, what);
}
