#include "values/capture/conversion.h"

#include "base/inlining.h"

enum { WINDOW_SIZE = 64, PAGE_SIZE_MIN = 4096, NUMBER_MAX = 1 << 24, WIDE_CHARACTER_SIZE = 4 };

enum length_modifier {
	LENGTH_NONE,
	LENGTH_CHAR,
	LENGTH_SHORT,
	LENGTH_LONG,
	LENGTH_LONG_LONG,
	LENGTH_WORD,
	LENGTH_MAX
};

struct parser {
	const struct run *run;
	const struct data_model *model;
	struct conversions *result;
	address_t address; /* of the window */
	uint32_t unit, at, size, characters;
	uint32_t current; /* 0 at the end */
	unsigned next_position, stored;
	uint64_t used; /* a bit for each position, from the first */
	uint8_t *window;
};

static OUT_OF_LINE void advance_slowly(struct parser *parser)
{
	if (parser->at + parser->unit > parser->size) {
		parser->address += parser->at;
		uint64_t size = least(WINDOW_SIZE, PAGE_SIZE_MIN - parser->address % PAGE_SIZE_MIN);

		parser->size = run_read(parser->run, parser->address, parser->window, size);
		parser->at = 0;
	}
	if (parser->at + parser->unit > parser->size || parser->characters++ == FORMAT_SIZE_MAX) {
		parser->result->cut = true;
		parser->current = 0;
		return;
	}
	const uint8_t *bytes = parser->window + parser->at;

	parser->current = parser->unit == 1
				  ? *bytes
				  : integer_load(bytes, (struct integer_shape){ .size = parser->unit });
	parser->at += parser->unit;
}

static inline void advance(struct parser *parser)
{
	if (parser->unit != 1 || parser->at == parser->size || parser->characters == FORMAT_SIZE_MAX) {
		advance_slowly(parser);
		return;
	}
	parser->characters++;
	parser->current = parser->window[parser->at++];
}

static inline bool accept(struct parser *parser, uint32_t character)
{
	if (parser->current != character)
		return false;
	advance(parser);
	return true;
}

static uint32_t parse_number(struct parser *parser)
{
	uint32_t number = 0;

	for (; parser->current >= '0' && parser->current <= '9'; advance(parser))
		number = least(number * 10 + parser->current - '0', NUMBER_MAX);
	return number;
}

/* "N$" gives N. Other digits are a width, which takes no argument, and give 0. */
static uint32_t parse_position(struct parser *parser)
{
	uint32_t number = parse_number(parser);

	return accept(parser, '$') ? number : 0;
}

static enum length_modifier parse_length(struct parser *parser)
{
	if (accept(parser, 'h'))
		return accept(parser, 'h') ? LENGTH_CHAR : LENGTH_SHORT;
	if (accept(parser, 'l'))
		return accept(parser, 'l') ? LENGTH_LONG_LONG : LENGTH_LONG;
	if (accept(parser, 'L') || accept(parser, 'q'))
		return LENGTH_LONG_LONG;
	if (accept(parser, 'z') || accept(parser, 'Z') || accept(parser, 't'))
		return LENGTH_WORD;
	return accept(parser, 'j') ? LENGTH_MAX : LENGTH_NONE;
}

static struct variadic integer(const struct parser *parser, enum variadic_form form,
			       enum length_modifier length)
{
	uint8_t size = sizeof(int64_t);

	if (length == LENGTH_NONE)
		size = sizeof(int32_t);
	else if (length == LENGTH_CHAR || length == LENGTH_SHORT)
		size = length == LENGTH_CHAR ? 1 : 2;
	else if (length == LENGTH_LONG || length == LENGTH_WORD)
		size = parser->model->word_size;
	return (struct variadic){ .form = form, .size = size };
}

static struct variadic real(const struct parser *parser, enum length_modifier length, bool scanf)
{
	const struct data_model *model = parser->model;

	if (length == LENGTH_LONG_LONG)
		return (struct variadic){ .form = model->long_double_is_x87 ? VARIADIC_X87 : VARIADIC_FLOAT,
					  .size = model->long_double_size };
	return (struct variadic){ .form = VARIADIC_FLOAT, .size = scanf && length != LENGTH_LONG ? 4 : 8 };
}

static bool is_one_of(uint32_t character, const char *set)
{
	while (*set && (uint32_t)*set != character)
		set++;
	return *set;
}

/* What the current conversion letter takes. The size is 0 if the letter is unknown. */
static struct variadic classify(const struct parser *parser, enum length_modifier length, bool scanf)
{
	uint32_t letter = parser->current;
	uint8_t unit = length == LENGTH_LONG || letter == 'C' || letter == 'S' ? WIDE_CHARACTER_SIZE : 1;

	switch (letter) {
	case 'n':
		return scanf ? integer(parser, VARIADIC_SIGNED, length)
			     : integer(parser, VARIADIC_ADDRESS, LENGTH_WORD);
	case 'd':
	case 'i':
		return integer(parser, VARIADIC_SIGNED, length);
	case 'u':
		return integer(parser, VARIADIC_UNSIGNED, length);
	case 'o':
		return integer(parser, VARIADIC_OCTAL, length);
	case 'x':
	case 'X':
		return integer(parser, VARIADIC_HEX, length);
	case 'b':
	case 'B':
		return integer(parser, VARIADIC_BINARY, length);
	case 'p':
		return integer(parser, VARIADIC_ADDRESS, LENGTH_WORD);
	case 'c':
	case 'C':
		return (struct variadic){ .form = VARIADIC_CHAR, .size = unit };
	case 's':
	case 'S':
	case '[':
		return (struct variadic){ .form = VARIADIC_STRING,
					  .size = letter != '[' || scanf ? unit : 0,
					  .indirect = true };
	default:
		return is_one_of(letter, "fFeEgGaA") ? real(parser, length, scanf) : (struct variadic){ 0 };
	}
}

/* A position of 0 is the next one. Returns the position that it took. */
static IN_LINE uint32_t add(struct parser *parser, uint32_t position, struct conversion conversion)
{
	if (position == 0)
		position = ++parser->next_position;
	if (position > FORMAT_ARGUMENTS_MAX) {
		parser->result->cut = true;
		return 0;
	}
	if (!(parser->used >> (position - 1) & 1))
		parser->result->of[position - 1] = conversion;
	parser->used |= 1ULL << (position - 1);
	return position;
}

static uint32_t add_star(struct parser *parser)
{
	return add(parser, parse_position(parser),
		   (struct conversion){ .variadic = integer(parser, VARIADIC_SIGNED, LENGTH_NONE) });
}

static bool is_flag(uint32_t character)
{
	return character == '-' || character == '+' || character == ' ' || character == '#' ||
	       character == '0' || character == '\'' || character == 'I';
}

/* Each of these two starts after the %, and stops at the conversion's last character. */
static bool parse_printf(struct parser *parser)
{
	struct conversion conversion = { .precision = UINT32_MAX };
	uint32_t position = parse_position(parser);

	while (is_flag(parser->current))
		advance(parser);
	if (accept(parser, '*'))
		add_star(parser);
	parse_number(parser);
	if (accept(parser, '.')) {
		if (accept(parser, '*'))
			conversion.precision_from = add_star(parser);
		else
			conversion.precision = parse_number(parser);
	}
	conversion.variadic = classify(parser, parse_length(parser), false);
	if (conversion.variadic.size)
		add(parser, position, conversion);
	return conversion.variadic.size || is_one_of(parser->current, "%m");
}

static bool parse_scanf(struct parser *parser)
{
	uint32_t position = parse_position(parser);
	bool suppressed = false;

	for (; is_one_of(parser->current, "*'I"); advance(parser))
		suppressed |= parser->current == '*';
	parse_number(parser);
	bool allocates = accept(parser, 'm');
	struct variadic variadic = classify(parser, parse_length(parser), true);

	if (!variadic.size)
		return parser->current == '%';
	if (allocates)
		variadic = integer(parser, VARIADIC_ADDRESS, LENGTH_WORD);
	if (!suppressed) {
		parser->stored += parser->current != 'n';
		variadic.indirect = true;
		variadic.rank = least(parser->stored, UINT8_MAX);
		add(parser, position, (struct conversion){ .variadic = variadic });
	}
	if (accept(parser, '[')) {
		accept(parser, '^');
		accept(parser, ']');
		while (parser->current && parser->current != ']')
			advance(parser);
	}
	return parser->current;
}

void conversions_parse(struct conversions *conversions, const struct run *run, const struct step *step,
		       address_t address)
{
	const struct format_step *format = (const struct format_step *)step_children(step);
	uint8_t window[WINDOW_SIZE];
	struct parser parser = { .window = window,
				 .run = run,
				 .model = &format->model,
				 .result = conversions,
				 .address = address,
				 .unit = step->size };

	conversions->cut = false;
	for (advance(&parser); parser.current; advance(&parser)) {
		if (!accept(&parser, '%'))
			continue;
		if (!(step->flags & STEP_SCANF ? parse_scanf(&parser) : parse_printf(&parser))) {
			conversions->cut = true;
			break;
		}
	}
	conversions->count = __builtin_ctzll(~parser.used);
	conversions->cut |= parser.used >> conversions->count != 0;
}
