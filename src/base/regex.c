#include "base/regex.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>

enum { ATOMS_MAX = 4096, TOO_MANY, MESSAGE_SIZE = 128 };

struct scan {
	const char *at;
	bool is_basic; /* its operators are escaped */
	bool refers_back;
};

/* From just inside a bracket expression to just past it. */
static void skip_class(struct scan *scan)
{
	scan->at += *scan->at == '^';
	scan->at += *scan->at == ']';
	while (*scan->at && *scan->at++ != ']') {
		bool opens = scan->at[-1] == '[' && *scan->at && strchr(":.=", *scan->at);
		const char *end = opens ? strstr(scan->at + 1, (char[]){ *scan->at, ']', '\0' }) : NULL;

		if (end)
			scan->at = end + 2;
	}
}

/* From just inside the braces of a repeat to just past them. Returns how many copies it makes. */
static size_t read_repeat(struct scan *scan)
{
	char *end;
	size_t least = strtoul(scan->at, &end, 10), most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;

	scan->at += strspn(scan->at, G_CSET_DIGITS ",\\");
	scan->at += *scan->at == '}';
	return CLAMP(MAX(least, most), 1, TOO_MANY) + (*end == ',' && !most);
}

/* regcomp() writes out each repeat. Returns about how many atoms that makes, up to the end of the group. */
static size_t count_atoms(struct scan *scan, bool in_group)
{
	size_t total = 0, last = 0;

	while (*scan->at && total <= ATOMS_MAX) {
		bool is_escaped = *scan->at == '\\' && scan->at[1];
		int letter = (unsigned char)scan->at[is_escaped],
		    sign = is_escaped == scan->is_basic ? letter : 0;

		scan->at += 1 + is_escaped;
		scan->refers_back |= is_escaped && letter >= '1' && letter <= '9';
		if (sign == ')' && in_group)
			break;
		if (letter == '[' && !is_escaped)
			skip_class(scan);
		if (sign == '{' || sign == '+' || sign == '?' || (letter == '*' && !is_escaped)) {
			total -= last;
			last = 1 + last * (sign == '{' ? read_repeat(scan) : 1 + (sign == '+'));
		} else {
			last = 1 + (sign == '(' ? count_atoms(scan, true) : 0);
		}
		total += last;
	}
	return MIN(total, TOO_MANY);
}

char *regex_compile(regex_t *regex, const char *source, int flags)
{
	struct scan scan = { .at = source, .is_basic = !(flags & REG_EXTENDED) };
	char message[MESSAGE_SIZE];

	if (strlen(source) > ATOMS_MAX || count_atoms(&scan, false) > ATOMS_MAX)
		return g_strdup_printf("with its repeats written out, it has more than %d characters",
				       ATOMS_MAX);
	if (scan.refers_back)
		return g_strdup("a back reference is not supported");

	int status = regcomp(regex, source, flags);

	if (status == 0)
		return NULL;
	regerror(status, regex, message, sizeof message);
	return g_strdup(message);
}

char **regex_groups(const char *syntax, const char *text)
{
	g_autoptr(GRegex) regex = g_regex_new(syntax, G_REGEX_RAW, 0, NULL);
	g_autoptr(GMatchInfo) match = NULL;

	if (!g_regex_match(regex, text, 0, &match))
		return NULL;
	int last = g_regex_get_capture_count(regex);
	char **groups = g_new0(char *, last + 2);

	for (int i = 0; i <= last; i++)
		groups[i] = g_match_info_fetch(match, i) ?: g_strdup("");
	return groups;
}
