/*
 * Chooses functions by name and module. A selector is ltrace's filter language ("malloc+free-@libc.so*"),
 * or one "[MODULE:]PATTERN". A pattern is a glob or /regex/, tried on the readable and the mangled name.
 */
#pragma once

#include "symbols/module.h"

struct selector;

struct selector *selector_parse_filter(const char *text, GError **error);   /* -e and -x */
struct selector *selector_parse_library(const char *text, GError **error);  /* -l: all of a module */
struct selector *selector_parse_function(const char *text, GError **error); /* --func */

/* The same, but a wildcard with no module looks in all of them. */
struct selector *selector_parse_anywhere(const char *text, GError **error);
void selector_free(struct selector *selector);

/* A filter whose regular expressions are all basic ones, as ltrace reads it. */
struct selector *selector_parse_basic_filter(const char *text, GError **error);

/* As it was written. */
const char *selector_text(const struct selector *selector);

/* False if it can match in the executable alone. */
bool selector_reaches_libraries(const struct selector *selector);

/* False if nothing in the module can match, so that its symbols need not be read. */
bool selector_covers(struct selector *selector, const struct module *module, bool is_main);

/* Whether it picks this mangled name in this module. The selector remembers near misses. */
bool selector_matches(struct selector *selector, const struct module *module, bool is_main,
		      const char *symbol);

/* Whether any of an array of them does. It asks them all, so that each knows whether it has matched. */
bool selectors_match(const GPtrArray *selectors, const struct module *module, bool is_main,
		     const char *symbol);

/*
 * Like selector_matches() for a call that has been traced, of whose module only the name is known. A pattern
 * with no module then looks in all of them, and MAIN is whatever is not named like a library.
 */
bool selector_matches_name(struct selector *selector, const char *module, const char *symbol);

/* NULL if it has matched. Otherwise a line that says so, with the nearest names. Free it with g_free. */
char *selector_complaint(const struct selector *selector);

/* For a selector whose text the user has not written. The string is not copied. */
void selector_set_complaint(struct selector *selector, const char *complaint);
