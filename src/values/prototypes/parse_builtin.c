/* The types that the language has names for. */
#include "values/prototypes/parser.h"

/* Sizes that depend on the ABI. */
enum { WORD = 0xff, LONG_DOUBLE = 0xfe };

static const struct builtin {
	const char *name;
	uint8_t kind, size; /* a pointer with a size is to a string of characters that large */
	uint8_t display;
	bool is_signed;
} builtins[] = {
	{ "void", TYPE_VOID, 0, DISPLAY_PLAIN, false },
	{ "char", TYPE_INTEGER, 1, DISPLAY_CHAR, true },
	{ "wchar_t", TYPE_INTEGER, 4, DISPLAY_CHAR, true },
	{ "bool", TYPE_INTEGER, 1, DISPLAY_BOOL, false },
	{ "octal", TYPE_INTEGER, 4, DISPLAY_OCTAL, false },
	{ "guess", TYPE_INTEGER, WORD, DISPLAY_GUESS, true },
	{ "fd", TYPE_INTEGER, 4, DISPLAY_DESCRIPTOR, true },
	{ "signal", TYPE_INTEGER, 4, DISPLAY_SIGNAL, true },
	{ "errno", TYPE_INTEGER, 4, DISPLAY_ERRNO, true },
	{ "float", TYPE_FLOAT, 4, DISPLAY_PLAIN, false },
	{ "double", TYPE_FLOAT, 8, DISPLAY_PLAIN, false },
	{ "ldouble", TYPE_FLOAT, LONG_DOUBLE, DISPLAY_PLAIN, false },
	{ "float128", TYPE_FLOAT, 16, DISPLAY_PLAIN, false },
	{ "addr", TYPE_POINTER, 0, DISPLAY_PLAIN, false },
	{ "file", TYPE_POINTER, 0, DISPLAY_PLAIN, false },
	{ "symbol", TYPE_POINTER, 0, DISPLAY_SYMBOL, false },
	{ "va_list", TYPE_POINTER, 0, DISPLAY_VA_LIST, false },
	{ "string", TYPE_POINTER, 1, DISPLAY_PLAIN, false },
	{ "wstring", TYPE_POINTER, 4, DISPLAY_PLAIN, false },
	{ "path", TYPE_POINTER, 1, DISPLAY_PATH, false },
	{ "format", TYPE_POINTER, 1, DISPLAY_PRINTF, false },
	{ "wformat", TYPE_POINTER, 4, DISPLAY_PRINTF, false },
	{ "scanformat", TYPE_POINTER, 1, DISPLAY_SCANF, false },
	{ "wscanformat", TYPE_POINTER, 4, DISPLAY_SCANF, false },
};

static const struct {
	const char *signed_name, *unsigned_name;
	uint8_t size;
} integers[] = {
	{ "schar", "uchar", 1 },	 { "short", "ushort", 2 },	{ "int", "uint", 4 },
	{ "long", "ulong", WORD },	 { "llong", "ullong", 8 },	{ "int8_t", "uint8_t", 1 },
	{ "int16_t", "uint16_t", 2 },	 { "int32_t", "uint32_t", 4 },	{ "int64_t", "uint64_t", 8 },
	{ "int128_t", "uint128_t", 16 }, { "ssize_t", "size_t", WORD }, { "intptr_t", "uintptr_t", WORD },
	{ "ptrdiff_t", "", WORD },
};

static struct type *make_pointer(struct parser *parser, const struct builtin *builtin)
{
	struct type *type = builtin->size ? type_string(parser->pool, parser->abi, builtin->size)
					  : type_pointer(parser->pool, parser->abi, NULL);

	if (builtin->display == DISPLAY_PATH) {
		struct type *characters = type_copy(parser->pool, type->target);

		characters->display = DISPLAY_PATH;
		type->target = characters;
	} else {
		type->display = builtin->display;
	}
	return type;
}

static struct type *make(struct parser *parser, const struct builtin *builtin)
{
	const struct data_model *model = &parser->abi->model;

	if (builtin->kind == TYPE_POINTER)
		return make_pointer(parser, builtin);
	struct type *type = type_new(parser->pool, builtin->kind,
				     builtin->size == WORD ? model->word_size : builtin->size);

	type->display = builtin->display;
	if (builtin->is_signed && !(builtin->display == DISPLAY_CHAR && model->char_is_unsigned))
		type->flags = TYPE_SIGNED;
	if (builtin->size == LONG_DOUBLE) {
		type->size = model->long_double_size;
		type->alignment = model->long_double_alignment;
		type->flags = model->long_double_is_x87 ? TYPE_X87 : 0;
	} else if (type->size == sizeof(int64_t)) {
		type->alignment = model->int64_alignment;
	}
	return type;
}

static bool is_named(const char *name, const char *known)
{
	return *name == *known && strcmp(name, known) == 0;
}

/* The result has no name if there is none. */
static struct builtin find(const char *name)
{
	for (size_t i = 0; i < G_N_ELEMENTS(integers); i++) {
		bool is_signed = is_named(name, integers[i].signed_name);

		if (is_signed || (*name && is_named(name, integers[i].unsigned_name)))
			return (struct builtin){ name, TYPE_INTEGER, integers[i].size, DISPLAY_PLAIN,
						 is_signed };
	}
	for (size_t i = 0; i < G_N_ELEMENTS(builtins); i++)
		if (is_named(name, builtins[i].name))
			return builtins[i];
	return (struct builtin){ 0 };
}

bool parse_is_builtin(const char *name)
{
	return find(name).name;
}

const struct type *parse_builtin(struct parser *parser, const char *name)
{
	struct builtin builtin = find(name);

	if (builtin.name)
		return make(parser, &builtin);
	return strcmp(name, "generic_family") == 0 ? parser_generic_family(parser) : NULL;
}

const struct type *parse_c_integer(struct parser *parser)
{
	enum { SIGNED, UNSIGNED, CHAR, SHORT, INT, LONG, DOUBLE, WORDS };
	static const char *const words[WORDS] = { "signed", "unsigned", "char",	 "short",
						  "int",    "long",	"double" };
	unsigned seen[WORDS] = { 0 }, count = 0;

	for (unsigned i = 0; i < WORDS;) {
		if (lexer_accept(&parser->lexer, words[i])) {
			seen[i]++;
			count++;
			i = 0;
		} else {
			i++;
		}
	}
	if (!count)
		return NULL;
	if (seen[DOUBLE])
		return parse_builtin(parser, seen[LONG] ? "ldouble" : "double");
	if (seen[CHAR] && count == 1)
		return parse_builtin(parser, "char");
	struct builtin integer = { .kind = TYPE_INTEGER,
				   .size = sizeof(int32_t),
				   .is_signed = !seen[UNSIGNED] };

	if (seen[CHAR] || seen[SHORT])
		integer.size = seen[CHAR] ? 1 : 2;
	else if (seen[LONG])
		integer.size = seen[LONG] == 1 ? WORD : sizeof(int64_t);
	return make(parser, &integer);
}
