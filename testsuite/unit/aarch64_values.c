#include "aarch64_code.h"
#include "base/conventions.h"
#include "unit.h"

static void describe(GString *text, const struct location *location)
{
	g_string_append(text, location->indirect ? "*" : "");
	for (unsigned i = 0; i < location->count; i++) {
		const struct piece *piece = &location->pieces[i];
		static const char *const kinds[PIECE_KINDS] = {
			[PIECE_GENERAL] = "x", [PIECE_VECTOR] = "v", [PIECE_AT_ENTRY] = "old x"
		};

		g_string_append(text, i ? "+" : "");
		if (piece->kind == PIECE_MEMORY)
			g_string_append_printf(text, "[%d]", (int)piece->operand);
		else
			g_string_append_printf(text, "%s%d", kinds[piece->kind], piece->number);
	}
}

static struct abi_value made_of(enum leaf_class kind, uint8_t size, uint8_t count)
{
	struct abi_value value = {
		.size = size * count, .alignment = size, .natural_alignment = size, .leaf_count = count
	};

	for (unsigned i = 0; i < count; i++)
		value.leaves[i] = (struct abi_leaf){ kind, size, i * size };
	return value;
}

/* A type is a count of members, if more than one, and a letter for theirs. */
static struct abi_value parse_type(const char *name)
{
	static const char letters[] = "ilwfdqv";
	static const struct abi_leaf leaves[] = { { LEAF_INTEGER, 4, 0 },  { LEAF_INTEGER, 8, 0 },
						  { LEAF_INTEGER, 16, 0 }, { LEAF_FLOAT, 4, 0 },
						  { LEAF_FLOAT, 8, 0 },	   { LEAF_FLOAT, 16, 0 },
						  { LEAF_VECTOR, 16, 0 } };
	bool is_counted = g_ascii_isdigit(*name);
	const struct abi_leaf *leaf = &leaves[strchr(letters, name[is_counted]) - letters];
	struct abi_value value = made_of(leaf->kind, leaf->size, is_counted ? *name - '0' : 1);

	value.nontrivial = strchr(name, '!');
	value.open_ended = strchr(name, '[');
	if (strchr(name, '^')) /* by an attribute */
		value.alignment = 16;
	if (strchr(name, '~')) /* the last member is an integer instead */
		value.leaves[value.leaf_count - 1].kind = LEAF_INTEGER;
	return value;
}

START_TEST(places_by_the_procedure_call_standard)
{
	/* The result comes first. */
	static const char *const cases[][2] = {
		{ "i i d l f", "x0 x0 v0 x1 v1" },
		{ "4d 3f 2q", "v0+v1+v2+v3 v0+v1+v2 v3+v4" },
		{ "4v 2v", "v0+v1+v2+v3 v0+v1" },
		{ "3i 3i 2d~", "x0+x1 x0+x1 x2+x3" },
		{ "3l i 3l 5f", "*old x8 x0 *x1 *x2" },
		{ "i! d! i", "*old x8 *x0 x1" },
		{ "w i w i", "x0+x1 x0 x2+x3 x4" },
		{ "i i 2l^ i", "x0 x0 x1+x2 x3" },
		{ "i 4d 4d d 2d^", "x0 v0+v1+v2+v3 v4+v5+v6+v7 [0] [8]" },
		{ "2f[ f[ f", "x0 x0 v0" },
		{ "i 3d 3d 3d d i", "x0 v0+v1+v2 v3+v4+v5 [0] [24] x0" },
		{ "i 2l 2l 2l l 2l i 3l", "x0 x0+x1 x2+x3 x4+x5 x6 [0] [16] *[24]" },
		{ "q 4d 4d f q", "v0 v0+v1+v2+v3 v4+v5+v6+v7 [0] [16]" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(GStrv) names = g_strsplit(cases[i][0], " ", 0);
		g_autoptr(GString) text = g_string_new("");
		struct abi_value parameters[8];
		struct abi_call call = { parse_type(names[0]), .parameters = parameters };

		for (; names[call.count + 1]; call.count++)
			parameters[call.count] = parse_type(names[call.count + 1]);
		aarch64_abi.place_function(&call);
		describe(text, &call.result.location);
		for (size_t j = 0; j < call.count; j++)
			describe(g_string_append_c(text, ' '), &parameters[j].location);
		ck_assert_str_eq(text->str, cases[i][1]);
	}
}
END_TEST

static void assert_first_stored(struct code code, uint8_t base, int64_t offset, uint32_t size,
				const char *expected)
{
	struct location home = { .count = 1, .pieces = { { PIECE_MEMORY, base, 0, size, offset } } };
	struct location traced = aarch64_conventions.trace_back(code, AT_FIRST_STORE, &home);
	g_autoptr(GString) text = g_string_new("");

	describe(text, &traced);
	ck_assert_str_eq(text->str, expected);
}

START_TEST(traces_spills_to_their_registers)
{
	static const uint32_t small[] = {
		0xd503233f, /* paciasp */
		0xa9bc7bfd, /* stp x29, x30, [sp, -64]! */
		0x910003fd, /* mov x29, sp */
		0x12001c49, /* and w9, w2, 0xff */
		0xa90107e0, /* stp x0, x1, [sp, 16] */
		0x390083a9, /* strb w9, [x29, 32] */
		0xfd0017e1, /* str d1, [sp, 40] */
		0xf94027a8, /* ldr x8, [x29, 72] */
		0xf9001be8, /* str x8, [sp, 48] */
		0x94000010, /* bl .+64 */
		0xf9001fe3, /* str x3, [sp, 56] */
	};
	static const uint32_t large[] = {
		0xd284020c, /* mov x12, 0x2010 */
		0xcb2c63ff, /* sub sp, sp, x12 */
		0xb9000fe4, /* str w4, [sp, 12] */
	};

	assert_first_stored(CODE(small), BASE_STACK_POINTER, -48, 16, "x0+x1");
	assert_first_stored(CODE(small), A64_FP, 32, 1, "x2");
	assert_first_stored(CODE(small), A64_SP, 40, 8, "v1");
	assert_first_stored(CODE(small), A64_SP, 48, 8, "[8]");
	assert_first_stored(CODE(small), A64_SP, 56, 8, "");
	assert_first_stored(CODE(small), A64_SP, 0, 8, "");
	assert_first_stored(CODE(large), BASE_STACK_POINTER, 12 - 0x2010, 4, "x4");
}
END_TEST

START_TEST(counts_from_a_frame_that_is_yet_to_be_made)
{
	static const uint32_t code[] = {
		0xb9400009, /* ldr w9, [x0] */
		0xb81f0fe9, /* str w9, [sp, -16]! */
		0x910043ff, /* add sp, sp, 16 */
		0xd65f03c0, /* ret */
	};
	struct location stated = { .count = 1, .pieces = { { PIECE_MEMORY, A64_SP, 0, 8, 48 } } };

	for (address_t point = START; point <= START + 8; point += 4) {
		struct location traced = aarch64_conventions.trace_back(CODE(code), point, &stated);
		g_autoptr(GString) text = g_string_new("");

		describe(text, &traced);
		ck_assert_str_eq(text->str, "[32]");
	}
}
END_TEST

static unsigned fate_of(struct code code, uint8_t number)
{
	return aarch64_conventions.register_fate(code, START,
						 &(struct piece){ PIECE_GENERAL, .number = number });
}

START_TEST(follows_a_register)
{
	static const uint32_t code[] = {
		0xa9be7bfd, /* stp x29, x30, [sp, -32]! */
		0xd2800002, /* mov x2, 0 */
		0xb4000061, /* cbz x1, .+12 */
		0xf94017e3, /* ldr x3, [sp, 40] */
		0x94000010, /* bl .+64 */
		0x91000480, /* add x0, x4, 1 */
		0xa8c27bfd, /* ldp x29, x30, [sp], 32 */
		0xd65f03c0, /* ret */
	};
	const struct conventions *conventions = &aarch64_conventions;

	ck_assert_uint_eq(fate_of(CODE(code), 1), FATE_READ);
	ck_assert_uint_eq(fate_of(CODE(code), 2), 0);
	ck_assert_uint_eq(fate_of(CODE(code), 3), FATE_RETURNED);
	ck_assert_uint_eq(fate_of(CODE(code), 5), FATE_RETURNED | FATE_UNKNOWN);
	ck_assert(conventions->reads_argument(CODE(code), &(struct piece){ PIECE_MEMORY, .operand = 8 }));
	ck_assert(!conventions->reads_argument(CODE(code), &(struct piece){ PIECE_MEMORY, .operand = 0 }));
	ck_assert(conventions->computes_result(CODE(code), &(struct piece){ PIECE_GENERAL, .number = 0 }));
	ck_assert(!conventions->computes_result(CODE(code), &(struct piece){ PIECE_GENERAL, .number = 3 }));
}
END_TEST

START_TEST(parses_operands_of_markers)
{
	static const struct {
		const char *text;
		struct assembly_operand operand;
	} cases[] = {
		{ "x19", { .piece = { PIECE_GENERAL, .number = 19 } } },
		{ "w0", { .piece = { PIECE_GENERAL, .number = 0 } } },
		{ "sp", { .piece = { PIECE_GENERAL, .number = A64_SP } } },
		{ "v3", { .piece = { PIECE_VECTOR, .number = 3 } } },
		{ "xzr", { .piece = { .kind = PIECE_CONSTANT } } },
		{ "-5", { .piece = { PIECE_CONSTANT, .operand = -5 } } },
		{ "#0x10", { .piece = { PIECE_CONSTANT, .operand = 16 } } },
		{ "[x1]", { .piece = { PIECE_MEMORY, .number = 1 } } },
		{ "[sp, 44]", { .piece = { PIECE_MEMORY, A64_SP, .operand = 44 } } },
		{ "[x29, #-8]", { .piece = { PIECE_MEMORY, A64_FP, .operand = -8 } } },
		{ "[x0, x2, lsl 3]", { .piece = { PIECE_MEMORY, .number = 0 }, .index = 2, .scale = 8 } },
		{ "[x0, x2]", { .piece = { PIECE_MEMORY, .number = 0 }, .index = 2, .scale = 1 } },
		{ "[x0, #:lo12:table+4]", { .piece = { PIECE_STATIC, .operand = 4 }, .symbol = "table" } },
	};
	static const char *const refused[] = { "", "[x31]", "[x0", "[x0, w1, sxtw 2]", "[v0]", "%rax" };
	struct assembly_operand operand;

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const struct assembly_operand *expected = &cases[i].operand;

		ck_assert_msg(aarch64_conventions.parse_operand(cases[i].text, &operand) &&
				      !memcmp(&operand.piece, &expected->piece, sizeof operand.piece) &&
				      operand.index == expected->index && operand.scale == expected->scale,
			      "%s", cases[i].text);
		ck_assert_str_eq(operand.symbol, expected->symbol);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		ck_assert_msg(!aarch64_conventions.parse_operand(refused[i], &operand), "%s", refused[i]);
}
END_TEST

static size_t read_code(void *context, address_t address, void *buffer, size_t size)
{
	const struct code *code = context;

	if (address - code->address > code->size - size)
		return 0;
	memcpy(buffer, code->bytes + (address - code->address), size);
	return size;
}

/* What the code returns, or -1. Its object is the code itself. */
static int64_t evaluate(struct code code)
{
	address_t result;

	return aarch64_evaluate_getter(&(struct program_view){ .memory = { read_code, &code } }, START, START,
				       &result)
		       ? (int64_t)result
		       : -1;
}

START_TEST(evaluates_getters)
{
	static const uint32_t nested[] = {
		0xd503233f, /* paciasp */
		0xa9be7bfd, /* stp x29, x30, [sp, -32]! */
		0xf9000fe0, /* str x0, [sp, 24] */
		0xd2800000, /* mov x0, 0 */
		0x94000004, /* bl .+16 */
		0xa8c27bfd, /* ldp x29, x30, [sp], 32 */
		0xd50323bf, /* autiasp */
		0xd65f03c0, /* ret */
		0xf9400fe1, /* ldr x1, [sp, 24] */
		0x39400c20, /* ldrb w0, [x1, 3] */
		0xd65f03c0, /* ret */
	};
	static const uint32_t short_string[] = {
		0x39c00c08, /* ldrsb w8, [x0, 3] */
		0x91000409, /* add x9, x0, 1 */
		0x7100011f, /* cmp w8, 0 */
		0x9a80b120, /* csel x0, x9, x0, lt */
		0xd65f03c0, /* ret */
	};
	static const uint32_t bits[] = {
		0x52824681, /* mov w1, 0x1234 */
		0x53047c21, /* lsr w1, w1, 4 */
		0x1204cc21, /* and w1, w1, 0xf0f0f0f0 */
		0x36280041, /* tbz w1, 5, .+8 */
		0xd378dc20, /* lsl x0, x1, 8 */
		0xd65f03c0, /* ret */
	};
	static const uint32_t stores[] = {
		0xf900001f, /* str xzr, [x0] */
		0xd65f03c0, /* ret */
	};
	static const uint32_t spins[] = {
		0x14000000, /* b . */
	};

	ck_assert_int_eq(evaluate(CODE(nested)), 0xd5);
	ck_assert_int_eq(evaluate(CODE(short_string)), START);
	ck_assert_int_eq(evaluate(CODE(bits)), 0x2000);
	ck_assert_int_eq(evaluate(CODE(stores)), -1);
	ck_assert_int_eq(evaluate(CODE(spins)), -1);
}
END_TEST

/* 0 if it is not found. */
static int64_t errno_offset(struct code code)
{
	int64_t offset;

	return aarch64_isa.errno_offset(code, &(struct memory_reader){ read_code, &code }, &offset) ? offset
												    : 0;
}

START_TEST(finds_errno)
{
	static const uint32_t glibc[] = {
		0x90000001, /* adrp x1, 0 pages */
		0xf9408c21, /* ldr x1, [x1, 0x118] */
		0xd53bd040, /* mrs x0, tpidr_el0 */
		0x8b010000, /* add x0, x0, x1 */
		0xd65f03c0, /* ret */
		0xd503201f, /* nop */
		0x00000020, /* .word 0x20 */
		0x00000000, /* .word 0 */
	};
	static const uint32_t musl[] = {
		0xd53bd040, /* mrs x0, tpidr_el0 */
		0xd1029000, /* sub x0, x0, 0xa4 */
		0xd65f03c0, /* ret */
	};
	static const uint32_t global[] = {
		0xb0000000, /* adrp x0, 1 page */
		0xd65f03c0, /* ret */
	};

	ck_assert_int_eq(errno_offset(CODE(glibc)), 0x20);
	ck_assert_int_eq(errno_offset(CODE(musl)), -0xa4);
	ck_assert_int_eq(errno_offset(CODE(global)), 0);
}
END_TEST

UNIT_SUITE("aarch64_values", places_by_the_procedure_call_standard, traces_spills_to_their_registers,
	   counts_from_a_frame_that_is_yet_to_be_made, follows_a_register, parses_operands_of_markers,
	   evaluates_getters, finds_errno)
