/* Functions: their parameters, how they fail, and whether the names in their expressions mean anything. */
#include "values/prototypes/parser.h"

#include "values/names.h"

enum { CHECK_VISITS_MAX = 100000, CHECK_DEPTH_MAX = 64 };

struct parameters {
	struct parameter of[SIGNATURE_PARAMETERS_MAX];
	uint32_t count;
	bool variadic;
	bool delayed; /* one was marked with + */
};

static bool is_format(const struct type *type)
{
	return type->display == DISPLAY_PRINTF || type->display == DISPLAY_SCANF;
}

/* Only here does "stack" mean the stack pointer; elsewhere it is free to be a field's name. */
static struct expression parse_computed(struct parser *parser)
{
	struct expression expression = parse_expression(parser);
	struct term *terms =
		type_pool_copy(parser->pool, expression.terms, expression.count * sizeof(*terms));

	for (uint32_t i = 0; i < expression.count; i++)
		if (terms[i].kind == TERM_NAME && terms[i].access == ACCESS_VALUE &&
		    strcmp(terms[i].name, "stack") == 0)
			terms[i].kind = TERM_STACK;
	return (struct expression){ terms, expression.count };
}

static void parse_parameter(struct parser *parser, struct parameters *parameters)
{
	struct lexer *lexer = &parser->lexer;
	bool output = lexer_accept(lexer, "+");
	const char *at = lexer->token.text;
	const struct type *type = parser_require_finished(parser, parse_type(parser), at);

	parameters->delayed |= output;
	/* A format is always read at entry, since it says which arguments follow. */
	if (parameters->delayed)
		type = type_delayed(parser, type, output && !is_format(type) ? TYPE_OUT : TYPE_UPDATED);
	else
		type = type_directed(parser, type, 0) ?: type;
	struct parameter parameter = { .name = parse_optional_name(parser), .type = type };

	parameters->variadic |= is_format(type);
	if (lexer_accept(lexer, "=")) {
		parameter.computed = parse_computed(parser);
		if (parameter.type->size > sizeof(uint64_t) || expression_uses_result(parameter.computed))
			lexer_fail(lexer, at,
				   "expected an integer or pointer that is computed from the arguments");
	}
	if (parameters->count == SIGNATURE_PARAMETERS_MAX)
		lexer_fail(lexer, at, "expected at most %d parameters", SIGNATURE_PARAMETERS_MAX);
	else
		parameters->of[parameters->count++] = parameter;
}

static struct signature *make_signature(struct parser *parser, enum signature_origin origin,
					struct parameters *parameters)
{
	struct signature *signature = signature_new(parser->pool, origin, parameters->count);

	signature->variadic = parameters->variadic;
	for (uint32_t i = 0; i < parameters->count; i++) {
		signature->parameters[i] = parameters->of[i];
		if (parameters->of[i].type->kind != TYPE_VOID)
			continue;
		/* Alone, a void means no parameters. Among others it skips an argument, as in ltrace. */
		struct type *skipped = type_integer(parser->pool, sizeof(int32_t), true);

		skipped->flags |= TYPE_HIDDEN;
		signature->parameters[i].type = skipped;
		if (parameters->count == 1)
			signature->count = 0;
	}
	return signature;
}

static void skip_parameters(struct lexer *lexer)
{
	for (int depth = 0; lexer->token.kind != TOKEN_END && (depth || !token_is(lexer->token, ")"));
	     lexer_advance(lexer))
		depth += token_is(lexer->token, "(") - token_is(lexer->token, ")");
}

/* Stops before the token that ends them. */
static struct signature *parse_parameters(struct parser *parser, enum signature_origin origin)
{
	struct lexer *lexer = &parser->lexer;
	g_autofree struct parameters *parameters = g_new0(struct parameters, 1);

	while (lexer->token.kind != TOKEN_END && !token_is(lexer->token, ")") &&
	       !token_is(lexer->token, "->")) {
		if (lexer_accept(lexer, "...")) {
			parameters->variadic = true;
			break;
		}
		parse_parameter(parser, parameters);
		if (!lexer_accept(lexer, ","))
			break;
	}
	return make_signature(parser, origin, parameters);
}

/* Sets the range of failing results. It may wrap around, since the rule's arithmetic does. */
static void parse_failure_test(struct parser *parser, struct failure_rule *rule)
{
	struct lexer *lexer = &parser->lexer;
	uint64_t largest = rule->mask >> 1, low = largest + 1, high;

	if (lexer_accept(lexer, "!=")) {
		high = ((uint64_t)parse_constant(parser) & rule->mask) - 1;
		low = high + 2;
	} else if (lexer_accept(lexer, "<")) {
		high = ((uint64_t)parse_constant(parser) - 1) & rule->mask;
	} else if (lexer_accept(lexer, "<=")) {
		high = (uint64_t)parse_constant(parser) & rule->mask;
	} else if (lexer_accept(lexer, ">")) {
		low = ((uint64_t)parse_constant(parser) + 1) & rule->mask;
		high = largest;
	} else {
		low = (uint64_t)parse_constant(parser) & rule->mask;
		high = lexer_accept(lexer, "..") ? (uint64_t)parse_constant(parser) & rule->mask : low;
	}
	rule->low = low;
	rule->span = high - low;
}

static void parse_failure(struct parser *parser, struct signature *signature)
{
	static const char *const causes[] = {
		[FAILS_WITH_ERRNO] = "errno",
		[FAILS_WITH_RESULT] = "result",
		[FAILS_WITH_NEGATED_RESULT] = "negated",
		[FAILS_SILENTLY] = "silent",
	};
	struct lexer *lexer = &parser->lexer;
	const struct type *result = signature->result.type;
	const struct lender lender = { result, NULL };
	struct failure_rule *rule = &signature->failure;

	lexer_expect(lexer, "(");
	*rule = (struct failure_rule){ .kind = FAILS_NEVER };
	if (!lexer_accept(lexer, "never")) {
		if (result->kind == TYPE_FLOAT || !result->size || result->size > sizeof(uint64_t))
			lexer_fail(lexer, lexer->token.text,
				   "expected 'never', since the result is not an integer or pointer");
		*rule = (struct failure_rule){ FAILS_WITH_ERRNO, type_mask(result), 0, 0 };
		parser->lender = &lender;
		parse_failure_test(parser, rule);
		parser->lender = NULL;
	}
	if (rule->kind != FAILS_NEVER && lexer_accept(lexer, ",")) {
		while (rule->kind < G_N_ELEMENTS(causes) && !lexer_accept(lexer, causes[rule->kind]))
			rule->kind++;
		if (rule->kind == G_N_ELEMENTS(causes))
			lexer_expected(lexer, "'errno', 'result', 'negated' or 'silent'");
	}
	lexer_expect(lexer, ")");
}

static struct failure_rule kernel_failure(struct parser *parser)
{
	uint64_t mask = type_mask(parse_builtin(parser, "long"));

	return (struct failure_rule){ FAILS_WITH_NEGATED_RESULT, mask, -ERROR_NUMBER_MAX & mask,
				      ERROR_NUMBER_MAX - 1 };
}

struct check {
	struct parser *parser;
	const struct signature *signature;
	const char *start; /* of the declaration */
	unsigned visits;
};

/* The types on the way to the one being checked. */
struct trail {
	const struct type *type;
	const struct trail *outer;
};

static const struct type *find_named(const struct check *check, const struct term *term,
				     const struct trail *trail)
{
	for (; trail && (term->kind == TERM_NAME || term->kind == TERM_FIELD); trail = trail->outer) {
		if (trail->type->kind != TYPE_STRUCT)
			continue;
		int64_t index =
			term->kind == TERM_NAME ? type_field_index(trail->type, term->name) : term->value;

		if (index >= 0)
			return index < trail->type->field_count ? trail->type->fields[index].type : NULL;
	}
	const struct parameter *parameter = signature_resolve(check->signature, term);

	return parameter ? parameter->type : NULL;
}

/* Where the declaration has the word, or its start if the word came from a typedef. */
static const char *find_word(const struct check *check, const char *word)
{
	struct lexer lexer;

	for (lexer_begin(&lexer, check->start, check->parser->lexer.end); lexer.token.kind != TOKEN_END;
	     lexer_advance(&lexer))
		if (token_is(lexer.token, word))
			return lexer.token.text;
	return check->start;
}

static void check_expression(const struct check *check, struct expression expression,
			     const struct trail *trail)
{
	for (const struct term *term = expression.terms; term < expression.terms + expression.count; term++) {
		if (!term_is_reference(term->kind))
			continue;
		const struct type *type = find_named(check, term, trail);
		const char *wanted = NULL;

		if (!type && g_strcmp0(term->name, TERM_AVAILABLE) == 0)
			continue;
		if (!type)
			wanted = "a parameter or field";
		else if (term_follows_pointer(term) && (type->kind != TYPE_POINTER || !type->target))
			wanted = "a pointer to an integer";
		else if (type->kind == TYPE_FLOAT || type->kind == TYPE_VOID)
			wanted = "an integer";
		if (wanted)
			lexer_fail(&check->parser->lexer, find_word(check, term->name),
				   "expected %s, found '%s'", wanted, term->name);
	}
}

static void check_type(struct check *check, const struct type *type, const struct trail *outer)
{
	const struct trail trail = { type, outer };
	unsigned depth = 0;

	for (const struct trail *step = outer; step; step = step->outer)
		if (step->type == type || ++depth > CHECK_DEPTH_MAX)
			return;
	if (!type || check->visits++ > CHECK_VISITS_MAX)
		return;
	check_expression(check, type->expression, outer);
	check_expression(check, type->total, outer);
	check_type(check, type->target, &trail);
	for (uint32_t i = 0; i < type->field_count; i++)
		check_type(check, type->fields[i].type, &trail);
}

/* What follows the parameters and the result, in either form of declaration. */
static bool parse_ending(struct parser *parser, struct signature *signature, const char *start)
{
	struct check check = { parser, signature, start, 0 };
	bool says_failure = lexer_accept(&parser->lexer, "fails");

	if (says_failure)
		parse_failure(parser, signature);
	else if (signature->origin == ORIGIN_SYSCALL)
		signature->failure = kernel_failure(parser);
	if (parser->lexer.token.kind != TOKEN_END)
		lexer_expected(&parser->lexer, says_failure ? "';'" : "'fails' or ';'");

	if (!parser->omits_parameters)
		check_type(&check, signature->result.type, NULL);
	for (uint32_t i = 0; i < signature->count; i++) {
		check_type(&check, signature->parameters[i].type, NULL);
		check_expression(&check, signature->parameters[i].computed, NULL);
	}
	return says_failure;
}

static const struct type *parse_result(struct parser *parser)
{
	const char *at = parser->lexer.token.text;
	const struct type *type = parser_require_finished(parser, parse_type(parser), at);

	return type->kind == TYPE_ARRAY ? parser_pointer(parser, type) : type;
}

struct signature *parse_function(struct parser *parser, enum signature_origin origin, bool *says_failure)
{
	const char *start = parser->lexer.token.text;

	lexer_skip_function_keyword(&parser->lexer);
	const struct type *result = parse_result(parser);

	parse_name(parser, "the function's name");
	lexer_expect(&parser->lexer, "(");
	if (parser->omits_parameters)
		skip_parameters(&parser->lexer);

	struct signature *signature = parse_parameters(parser, origin);

	if (!lexer_accept(&parser->lexer, ")"))
		lexer_expected(&parser->lexer, "',' or ')'");
	signature->result.type = result;
	*says_failure = parse_ending(parser, signature, start);
	return signature;
}

struct signature *parse_specification(struct parser *parser)
{
	struct lexer *lexer = &parser->lexer;
	const char *start = lexer->token.text;
	bool bracketed = lexer_accept(lexer, "(");
	struct signature *signature = parse_parameters(parser, ORIGIN_COMMAND);

	if (bracketed)
		lexer_expect(lexer, ")");
	if (lexer_accept(lexer, "->"))
		signature->result.type = parse_result(parser);
	else if (lexer->token.kind != TOKEN_END)
		lexer_expected(lexer, "',' or '->'");
	parse_ending(parser, signature, start);
	return signature;
}
