/*
 * Parses one declaration of the prototype language, which docs/reference/prototypes.md describes.
 *
 * An error is left in the lexer. Whatever is being parsed then ends early and returns a harmless stand-in, so
 * only the caller of the outermost function need look.
 */
#pragma once

#include "values/deferral.h"
#include "values/prototypes/circumstances.h"
#include "values/prototypes/lexer.h"

/* A type whose constants are in scope. */
struct lender {
	const struct type *type;
	const struct lender *outer;
};

struct parser {
	struct lexer lexer;
	struct type_pool *pool;
	const struct abi *abi;
	const char *path;	      /* of its file; NULL if it is in none */
	family_lister *list_families; /* may be NULL */
	struct circumstances circumstances;
	bool omits_parameters; /* of a function, which then has none */
	unsigned depth, steps;
	unsigned *file_steps; /* those of all declarations in its file; NULL if it is in none */
	const struct lender *lender;

	/*
	 * Finds a typedef, or returns NULL. If it is only pointed to, or is being parsed, the type may not be
	 * filled in yet: it is then one that type_is_unfinished(). An error that it reports needs no
	 * position.
	 */
	const struct type *(*find_type)(struct parser *parser, const char *name, bool pointed_to);
	void *context;
};

static inline bool type_is_unfinished(const struct type *type)
{
	return type->alignment == 0;
}

/* "TYPE NAME(PARAMETERS) [fails(...)]". Sets *says_failure if the clause is there. It is not yet placed. */
struct signature *parse_function(struct parser *parser, enum signature_origin origin, bool *says_failure);

/* "PARAMETERS [-> TYPE] [fails(...)]", as --args has it. */
struct signature *parse_specification(struct parser *parser);

/* "typedef NAME = TYPE" */
const struct type *parse_typedef(struct parser *parser);

/* The rest is what the parse_*.c files share. */

const struct type *parse_type(struct parser *parser);
bool parse_is_builtin(const char *name);
const struct type *parse_builtin(struct parser *parser,
				 const char *name);	   /* NULL if there is none so named */
const struct type *parse_c_integer(struct parser *parser); /* NULL if none starts here */

/* These start after the word that introduces them. */
const struct type *parse_enum(struct parser *parser);
const struct type *parse_flags(struct parser *parser);
const struct type *parse_struct(struct parser *parser);
const struct type *parse_packed(struct parser *parser);
const struct type *parse_union(struct parser *parser);
const struct type *parse_switch(struct parser *parser);
const struct type *parse_when(struct parser *parser);
const struct type *parse_pick(struct parser *parser);
const struct type *parse_records(struct parser *parser);
const struct type *parse_headed(struct parser *parser);
const struct type *parse_attributes(struct parser *parser);
const struct type *parse_exchange(struct parser *parser);
const struct type *parse_tail(struct parser *parser);
const struct type *parse_computed_type(struct parser *parser);
const struct type *parse_deferred(struct parser *parser);

/* "LABEL, ...: TYPE, ...)", as a variant that has yet to be given its selector. */
struct type *parse_cases_of(struct parser *parser, const struct type *names);

const struct type *parser_generic_family(struct parser *parser);

/* A lens that is applied here, or NULL with nothing consumed. */
const struct type *parse_lens(struct parser *parser);

/* Gives the pointers that type is, or chooses between, a direction. Arrays become pointers. */
const struct type *type_directed(struct parser *parser, const struct type *type, uint32_t flags);

/* The type of a parameter that has ltrace's + or follows one that has. direction is for a pointer. */
const struct type *type_delayed(struct parser *parser, const struct type *type, uint32_t direction);

/* A pointer, which is an output if its target depends on the result. */
struct type *parser_pointer(struct parser *parser, const struct type *target);
struct type *parser_array(struct parser *parser, const struct type *element, struct expression length);

/* A type that has a size, or else an error. at is where it starts. */
const struct type *parser_require_finished(struct parser *parser, const struct type *type, const char *at);

struct expression parse_expression(struct parser *parser);
int64_t parse_constant(struct parser *parser);

/* These return text that lives in the pool. parse_optional_name() returns NULL if no word is next. */
const char *parse_name(struct parser *parser, const char *what);
const char *parse_optional_name(struct parser *parser);
const char *parse_string(struct parser *parser);

/* Steps over what follows an item in a list. False at its closing parenthesis, which a comma may precede. */
bool parse_list_goes_on(struct parser *parser);

/* Bounds memory: counts that many more parts, and is true unless that is an error. */
bool parser_spend(struct parser *parser, unsigned parts);

/* Bounds recursion: true, until parser_leave(), unless that is an error. */
bool parser_enter(struct parser *parser);
void parser_leave(struct parser *parser);
