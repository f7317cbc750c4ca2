/* Operands as the GNU assembler writes them: $5, %eax, -8(%rbp), 4+table(%rip), (%rdi,%rax,8). */
#include <glib.h>
#include <string.h>

#include "base/regex.h"
#include "linux-gnu/x86_64/conventions.h"

#define NUMBER "[-+]?(?:0x[[:xdigit:]]+|\\d+)"

enum { GROUP_IMMEDIATE = 1, GROUP_BEFORE, GROUP_SYMBOL, GROUP_AFTER, GROUP_BASE, GROUP_INDEX, GROUP_SCALE };

static const char syntax[] = "^(\\$)?(" NUMBER ")?\\+?([A-Za-z_.][\\w.]*)?(" NUMBER ")?"
			     "(?:\\((%[re]\\w+)?(?:,(%[re]\\w+)(?:,([1248]))?)?\\))?$";

/* By DWARF number. Each row has the names of a register's low 8, 4, 2 and 1 bytes. */
static const char *const general_names[][5] = {
	{ "%rax", "%eax", "%ax", "%al" },      { "%rdx", "%edx", "%dx", "%dl" },
	{ "%rcx", "%ecx", "%cx", "%cl" },      { "%rbx", "%ebx", "%bx", "%bl" },
	{ "%rsi", "%esi", "%si", "%sil" },     { "%rdi", "%edi", "%di", "%dil" },
	{ "%rbp", "%ebp", "%bp", "%bpl" },     { "%rsp", "%esp", "%sp", "%spl" },
	{ "%r8", "%r8d", "%r8w", "%r8b" },     { "%r9", "%r9d", "%r9w", "%r9b" },
	{ "%r10", "%r10d", "%r10w", "%r10b" }, { "%r11", "%r11d", "%r11w", "%r11b" },
	{ "%r12", "%r12d", "%r12w", "%r12b" }, { "%r13", "%r13d", "%r13w", "%r13b" },
	{ "%r14", "%r14d", "%r14w", "%r14b" }, { "%r15", "%r15d", "%r15w", "%r15b" },
};

static bool find_general(const char *name, uint8_t *number)
{
	for (*number = 0; *number < G_N_ELEMENTS(general_names); ++*number) {
		if (g_strv_contains(general_names[*number], name))
			return true;
	}
	return false;
}

static bool parse_register(const char *name, struct piece *piece)
{
	guint64 number;

	if (!g_str_has_prefix(name, "%xmm"))
		return find_general(name, &piece->number);
	if (!g_ascii_string_to_unsigned(name + strlen("%xmm"), 10, 0, VECTOR_REGISTERS - 1, &number, NULL))
		return false;
	*piece = (struct piece){ .kind = PIECE_VECTOR, .number = number };
	return true;
}

static bool parse_address(char *const *groups, struct assembly_operand *operand)
{
	const char *base = groups[GROUP_BASE];

	if (*groups[GROUP_INDEX]) {
		operand->scale = *groups[GROUP_SCALE] ? g_ascii_digit_value(*groups[GROUP_SCALE]) : 1;
		if (!find_general(groups[GROUP_INDEX], &operand->index))
			return false;
	}
	if (!*base || strcmp(base, "%rip") == 0) {
		operand->piece.kind = PIECE_STATIC;
		return *operand->symbol;
	}
	operand->piece.kind = PIECE_MEMORY;
	return find_general(base, &operand->piece.number);
}

bool x86_parse_operand(const char *text, struct assembly_operand *operand)
{
	*operand = (struct assembly_operand){ .piece.kind = PIECE_GENERAL };
	if (*text == '%')
		return parse_register(text, &operand->piece);

	g_auto(GStrv) groups = regex_groups(syntax, text);

	if (!groups || g_strlcpy(operand->symbol, groups[GROUP_SYMBOL], sizeof(operand->symbol)) >=
			       sizeof(operand->symbol))
		return false;
	operand->piece.operand = (int64_t)(g_ascii_strtoull(groups[GROUP_BEFORE], NULL, 0) +
					   g_ascii_strtoull(groups[GROUP_AFTER], NULL, 0));
	if (!*groups[GROUP_IMMEDIATE])
		return parse_address(groups, operand);
	operand->piece.kind = *operand->symbol ? PIECE_ADDRESS : PIECE_CONSTANT;
	return true;
}
