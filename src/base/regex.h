/* Regular expressions: those that users write, and our own. */
#pragma once

#include <regex.h>

/*
 * Compiles a user's POSIX one, unless the C library could run out of memory or stack over it. flags are
 * regcomp()'s. Returns NULL, or what is wrong, to be freed with g_free.
 */
char *regex_compile(regex_t *regex, const char *source, int flags);

/*
 * Takes text apart by one of our own, in GLib's syntax. Returns its groups by number, with "" for each that
 * took no part, to be freed with g_strfreev; or NULL if text does not match.
 */
char **regex_groups(const char *syntax, const char *text);
