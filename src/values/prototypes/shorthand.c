#include "values/prototypes/shorthand.h"

#include <glib.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "base/regex.h"

enum { POSITIONS_MAX = 24 };
enum { GROUP_WHAT = 1, GROUP_POSITION, GROUP_FORMAT, GROUP_BITS };

static const char item_pattern[] =
	"^\\s*(arg|fparg|retval)((?<=arg)[1-9][0-9]?|(?<=retval))(?:/([diuxoscfpS]?)(8|16|32|64|80|))?\\s*$";

static char *type_of(char format, const char *bits)
{
	g_autofree char *integer = *bits ? g_strdup_printf("int%s_t", bits) : g_strdup("long");

	switch (format) {
	case 'u':
		return g_strconcat("u", integer, NULL);
	case 'x':
	case 'o':
		return g_strdup_printf("%s(u%s)", format == 'x' ? "hex" : "oct", integer);
	case 's':
		return g_strdup("string");
	case 'S':
		return g_strdup("bare(struct(buffer(elt2), hide(size_t)))*");
	case 'c':
		return g_strdup("char");
	case 'p':
		return g_strdup("addr");
	case 'f':
		return g_strdup(strcmp(bits, "32") == 0	  ? "float"
				: strcmp(bits, "80") == 0 ? "ldouble"
							  : "double");
	default:
		return g_steal_pointer(&integer);
	}
}

/* types has those of the integer arguments, then those of the floating-point ones, then the result's. */
static bool read_item(const char *item, GPtrArray *types)
{
	g_auto(GStrv) groups = regex_groups(item_pattern, item);

	if (!groups)
		return false;
	unsigned long position = strtoul(groups[GROUP_POSITION], NULL, 10);
	bool real = *groups[GROUP_WHAT] == 'f';

	if (position > POSITIONS_MAX)
		return false;
	void **slot = &types->pdata[position ? real * POSITIONS_MAX + position - 1 : types->len - 1];

	g_free(*slot);
	*slot = type_of((char)(real ? 'f' : *groups[GROUP_FORMAT]), groups[GROUP_BITS]);
	return true;
}

/* The arguments that are not asked for still take their registers. */
static void append_arguments(GString *out, void *const *types, const char *prefix, const char *filler)
{
	unsigned count = POSITIONS_MAX;

	while (count && !types[count - 1])
		count--;
	for (unsigned i = 0; i < count; i++)
		g_string_append_printf(out, "%s %s%u, ", types[i] ? (const char *)types[i] : filler, prefix,
				       i + 1);
}

char *shorthand_expand(const char *text)
{
	g_autoptr(GPtrArray) types = g_ptr_array_new_with_free_func(g_free);
	g_auto(GStrv) items = g_strsplit(text, ",", -1);

	g_ptr_array_set_size(types, 2 * POSITIONS_MAX + 1);
	for (char **item = items; *item; item++)
		if (!read_item(*item, types))
			return NULL;
	GString *out = g_string_new(NULL);
	const char *result = types->pdata[types->len - 1];

	append_arguments(out, types->pdata, "arg", "hide(long)");
	append_arguments(out, types->pdata + POSITIONS_MAX, "fparg", "hide(double)");
	if (result)
		g_string_append_printf(out, "-> %s", result);
	return g_string_free(out, false);
}
