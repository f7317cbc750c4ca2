/* Operands as compilers write them for AArch64: 5, x1, [sp, 12], [x0, x1, lsl 3], [x0, #:lo12:table+4]. */
#include <glib.h>
#include <string.h>

#include "base/regex.h"
#include "linux-gnu/aarch64/conventions.h"
#include "linux-gnu/aarch64/decode.h"

#define NUMBER "[-+]?(?:0x[[:xdigit:]]+|\\d+)"
#define SYMBOL "[A-Za-z_.][\\w.]*"

enum { GROUP_BASE = 1, GROUP_INDEX, GROUP_SHIFT, GROUP_SYMBOL, GROUP_NUMBER };

/* The inside of brackets has no index, no symbol and no number, or an index, or the other two. */
static const char syntax[] = "^(?|\\[(\\w+)(?:,\\s*(?:(x\\d+)(?:,\\s*lsl\\s*#?([0-4]))?|"
			     "#?(?::lo12:(" SYMBOL "))?(" NUMBER ")?))?\\]|"
			     "()()()#?(" SYMBOL ")?(" NUMBER ")?)$";

static bool parse_numbered(const char *name, const char *letters, unsigned last, uint8_t *number)
{
	guint64 parsed;

	if (!*name || !strchr(letters, *name) ||
	    !g_ascii_string_to_unsigned(name + 1, 10, 0, last, &parsed, NULL))
		return false;
	*number = parsed;
	return true;
}

static bool parse_general(const char *name, uint8_t *number)
{
	*number = A64_SP;
	return g_str_equal(name, "sp") || parse_numbered(name, "xw", A64_LR, number);
}

static bool parse_register(const char *name, struct piece *piece)
{
	piece->kind = PIECE_GENERAL;
	if (parse_general(name, &piece->number))
		return true;
	*piece = (struct piece){ .kind = PIECE_CONSTANT };
	if (g_str_equal(name, "xzr") || g_str_equal(name, "wzr"))
		return true;
	piece->kind = PIECE_VECTOR;
	return parse_numbered(name, "vqdsh", 31, &piece->number);
}

static bool parse_address(char *const *groups, struct assembly_operand *operand)
{
	/* The base holds the rest of a symbol's address. */
	operand->piece.kind = *operand->symbol ? PIECE_STATIC : PIECE_MEMORY;
	if (*groups[GROUP_INDEX]) {
		operand->scale = 1 << MAX(g_ascii_digit_value(*groups[GROUP_SHIFT]), 0);
		if (!parse_general(groups[GROUP_INDEX], &operand->index))
			return false;
	}
	return *operand->symbol || parse_general(groups[GROUP_BASE], &operand->piece.number);
}

bool aarch64_parse_operand(const char *text, struct assembly_operand *operand)
{
	*operand = (struct assembly_operand){ 0 };
	if (parse_register(text, &operand->piece))
		return true;

	g_auto(GStrv) groups = regex_groups(syntax, text);

	if (!groups || g_strlcpy(operand->symbol, groups[GROUP_SYMBOL], sizeof operand->symbol) >=
			       sizeof operand->symbol)
		return false;
	operand->piece =
		(struct piece){ .operand = (int64_t)g_ascii_strtoull(groups[GROUP_NUMBER], NULL, 0) };
	if (*groups[GROUP_BASE])
		return parse_address(groups, operand);
	operand->piece.kind = *operand->symbol ? PIECE_ADDRESS : PIECE_CONSTANT;
	return *operand->symbol || *groups[GROUP_NUMBER];
}
