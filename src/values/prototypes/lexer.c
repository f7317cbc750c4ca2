#include "values/prototypes/lexer.h"

#include <string.h>

#include "base/text.h"

enum { QUOTED_TOKEN_MAX = 40 };

static const char *skip_blanks(const char *at, const char *end)
{
	for (bool comment = false; at < end; at++) {
		comment = *at == '#' || (comment && *at != '\n');
		if (!comment && !g_ascii_isspace(*at))
			break;
	}
	return at;
}

/* Symbols may have dots and dollars in them, but two dots are a range. */
static const char *skip_word(const char *at, const char *end)
{
	while (at < end && (g_ascii_isalnum(*at) || *at == '_' || *at == '$' || (guchar)*at >= 0x80 ||
			    (*at == '.' && at + 1 < end && at[1] != '.')))
		at++;
	return at;
}

static size_t symbol_size(const char *at, const char *end)
{
	static const char *const long_symbols[] = { "...", "..", "<<", ">>", "<=", "==", "!=", "->" };

	for (size_t i = 0; i < G_N_ELEMENTS(long_symbols); i++) {
		const char *symbol = long_symbols[i];

		if (*at == *symbol && strlen(symbol) <= (size_t)(end - at) &&
		    strncmp(at, symbol, strlen(symbol)) == 0)
			return strlen(symbol);
	}
	return 1;
}

static struct token scan(const char *at, const char *end)
{
	const char *start = skip_blanks(at, end);

	if (start == end)
		return (struct token){ TOKEN_END, at, 0 };
	at = *start == '.' ? start : skip_word(start, end);
	if (at > start)
		return (struct token){ g_ascii_isdigit(*start) ? TOKEN_NUMBER : TOKEN_WORD, start,
				       at - start };
	if (*start == '\'' && end - start >= 3 && start[2] == '\'')
		return (struct token){ TOKEN_NUMBER, start, 3 };
	if (*start == '"') {
		for (at++; at < end && *at != '\n'; at++)
			if (*at == '"')
				return (struct token){ TOKEN_STRING, start, at + 1 - start };
	}
	return (struct token){ TOKEN_SYMBOL, start, symbol_size(start, end) };
}

void lexer_begin(struct lexer *lexer, const char *start, const char *end)
{
	*lexer = (struct lexer){ .token = scan(start, end), .end = end };
}

struct token lexer_peek(const struct lexer *lexer)
{
	return lexer->error ? lexer->token : scan(lexer->token.text + lexer->token.size, lexer->end);
}

void lexer_advance(struct lexer *lexer)
{
	lexer->token = lexer_peek(lexer);
}

void lexer_expect(struct lexer *lexer, const char *text)
{
	if (!lexer_accept(lexer, text)) {
		g_autofree char *quoted = g_strdup_printf("'%s'", text);

		lexer_expected(lexer, quoted);
	}
}

void lexer_fail(struct lexer *lexer, const char *at, const char *format, ...)
{
	va_list arguments;

	if (lexer->error)
		return;
	va_start(arguments, format);
	g_autofree char *message = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	GString *safe = g_string_new(NULL);

	text_name(safe, message);
	lexer->error = g_string_free(safe, false);
	lexer->error_at = at;
	lexer->token = (struct token){ TOKEN_END, lexer->end, 0 };
}

void lexer_expected(struct lexer *lexer, const char *what)
{
	struct token token = lexer->token;

	if (token.kind == TOKEN_END)
		lexer_fail(lexer, token.text, "expected %s, found the end of the declaration", what);
	else
		lexer_fail(lexer, token.text, "expected %s, found '%.*s'", what,
			   (int)MIN(token.size, QUOTED_TOKEN_MAX), token.text);
}

/* After a type named so come a name and one pair of parentheses. After the keyword, a whole type comes first.
 */
void lexer_skip_function_keyword(struct lexer *lexer)
{
	struct lexer ahead = *lexer;
	unsigned depth = 0, words = 0;

	if (!lexer_accept(&ahead, "function") || ahead.token.kind != TOKEN_WORD)
		return;
	for (struct lexer rest = ahead; rest.token.kind != TOKEN_END && !token_is(rest.token, "fails");
	     lexer_advance(&rest)) {
		words += !depth && rest.token.kind == TOKEN_WORD;
		depth += token_is(rest.token, "(") - token_is(rest.token, ")");
	}
	if (words > 1)
		*lexer = ahead;
}
