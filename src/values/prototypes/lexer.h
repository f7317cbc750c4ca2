/* Splits one declaration of the prototype language into tokens. After the first error, all are TOKEN_END. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_NUMBER, TOKEN_STRING, TOKEN_SYMBOL };

struct token {
	enum token_kind kind;
	const char *text; /* not terminated; a string's has its quotes */
	size_t size;
};

struct lexer {
	struct token token; /* the current one */
	const char *end;
	char *error; /* for the lexer's user to free */
	const char *error_at;
};

void lexer_begin(struct lexer *lexer, const char *start, const char *end);
void lexer_advance(struct lexer *lexer);
struct token lexer_peek(const struct lexer *lexer); /* the token after the current one */

static inline bool token_is(struct token token, const char *text)
{
	return token.size && *token.text == *text && token.size == strlen(text) &&
	       !memcmp(token.text, text, strlen(text));
}

/* These take a word or a symbol. lexer_expect() is an error if it is not there. */
static inline bool lexer_accept(struct lexer *lexer, const char *text)
{
	if (!token_is(lexer->token, text))
		return false;
	lexer_advance(lexer);
	return true;
}

void lexer_expect(struct lexer *lexer, const char *text);

/* Only the first error is kept. lexer_expected() says "expected WHAT, found ..." of the current token. */
void lexer_fail(struct lexer *lexer, const char *at, const char *format, ...) G_GNUC_PRINTF(3, 4);
void lexer_expected(struct lexer *lexer, const char *what);

/* Steps over the "function" that may start a prototype, unless that word is the type of its result. */
void lexer_skip_function_keyword(struct lexer *lexer);
