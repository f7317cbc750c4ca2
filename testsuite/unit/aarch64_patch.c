/* The AArch64 patcher, on any host. The system tests run its stubs. */
#include "aarch64_code.h"
#include "linux-gnu/aarch64/move.h"
#include "linux-gnu/patch.h"
#include "unit.h"

enum { BIAS = 0x400000, FILE_START = START - BIAS, STUB = START - 0x100000 };

#define ADD 0x91000400U /* add x0, x0, #1 */
#define BTI_C 0xd503245fU
#define BTI_J 0xd503249fU
#define PACIASP 0xd503233fU
#define LDXR 0xc85f7c01U    /* ldxr x1, [x0] */
#define STXR 0xc8027c01U    /* stxr w2, x1, [x0] */
#define BL_NEXT 0x94000001U /* bl .+4 */
#define BLR_X30 0xd63f03c0U
#define CBZ_AFTER_NEXT 0xb4000040U /* cbz x0, .+8 */
#define MOV_SIGRETURN 0xd2801168U  /* mov x8, #139 */
#define MOVPRFX 0x0420bc20U	   /* movprfx z0, z1 */
#define ADD_VECTORS 0x04800040U	   /* add z0.s, p0/m, z0.s, z2.s */
#define HOOK 0x0000cafeU

struct bench {
	uint32_t words[4];
	unsigned site; /* an index of words */
	bool is_syscall, keep_calls;
	address_t resume_point;
	const char *refusal; /* part of it */
};

static bool is_entered(void *bench, address_t address)
{
	return address == ((const struct bench *)bench)->resume_point;
}

static bool emit_hook(void *site, address_t original, GByteArray *stub, address_t base)
{
	if (original == *(address_t *)site)
		g_byte_array_append(stub, (const uint8_t *)&(uint32_t){ HOOK }, A64_SIZE);
	return false;
}

/* Returns why there is no patch, or NULL. */
static const char *patch(const struct bench *bench, address_t base, struct patch_plan *plan,
			 struct patch_code *code)
{
	struct code text = { FILE_START, (const uint8_t *)bench->words, sizeof bench->words };
	struct patch_request request = {
		.survey = aarch64_patcher.survey_new(&(struct survey_input){ &text, .code_count = 1 }),
		.bias = BIAS,
		.site = AT(bench->site),
		.is_syscall = bench->is_syscall,
		.keep_calls = bench->keep_calls,
		.is_entered = is_entered,
		.context = (void *)bench,
	};
	const char *refusal = aarch64_patcher.plan(&request, plan);

	if (!refusal && !aarch64_patcher.assemble(&request, plan, base,
						  &(struct stub_hooks){ emit_hook, &request.site }, code))
		refusal = "out of reach";
	aarch64_patcher.survey_free(request.survey);
	return refusal;
}

#define PATCH_CODE(name)                                                                                     \
	g_autoptr(GByteArray) stub = g_byte_array_new();                                                     \
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct stub_safepoint));                 \
	struct patch_code name = { .stub = stub, .points = points }

static struct a64_instruction instruction_at(const uint8_t *bytes, address_t start, unsigned index)
{
	uint32_t word;

	memcpy(&word, bytes + (size_t)index * A64_SIZE, sizeof word);
	return a64_decode(start + (size_t)index * A64_SIZE, word);
}

static void expect_jump(struct a64_instruction instruction, address_t target)
{
	ck_assert(instruction.form == A64_DIRECT && instruction.flow == FLOW_JUMP);
	ck_assert_uint_eq(instruction.operand, target);
}

static void expect_point(const struct patch_code *code, unsigned index, struct stub_safepoint expected)
{
	const struct stub_safepoint *point = &g_array_index(code->points, struct stub_safepoint, index);

	ck_assert_uint_eq(point->entry, expected.entry);
	ck_assert_uint_eq(point->offset, expected.offset);
	ck_assert_uint_eq(point->original, expected.original);
}

START_TEST(a_site_needs_only_its_own_instruction)
{
	struct patch_plan plan;
	PATCH_CODE(code);

	ck_assert_pstr_eq(
		patch(&(struct bench){ { CBZ_AFTER_NEXT, ADD, A64_RET }, .site = 1 }, STUB, &plan, &code),
		NULL);
	ck_assert(plan.window_count == 1 && plan.windows[0].claim.start == START + 4 &&
		  plan.windows[0].claim.end == START + 8);
	expect_jump(instruction_at(code.windows[0], START + 4, 0), STUB);
	ck_assert_uint_eq(stub->len, 12);
	ck_assert(!memcmp(stub->data, (uint32_t[]){ HOOK, ADD }, 8));
	expect_jump(instruction_at(stub->data, STUB, 2), START + 8);
	ck_assert_uint_eq(points->len, 2);
	expect_point(&code, 0, (struct stub_safepoint){ 0, 4, .original = START + 4 });
	expect_point(&code, 1, (struct stub_safepoint){ 8, 8, .original = START + 8 });
}

START_TEST(a_return_needs_no_way_back)
{
	struct patch_plan plan;
	PATCH_CODE(code);

	ck_assert_pstr_eq(patch(&(struct bench){ .words = { A64_RET } }, STUB, &plan, &code), NULL);
	ck_assert(stub->len == 8 && points->len == 1);
	ck_assert(!memcmp(stub->data, (uint32_t[]){ HOOK, A64_RET }, 8));
}

START_TEST(a_landing_pad_stays_and_the_jump_follows_it)
{
	struct patch_plan plan;
	PATCH_CODE(code);

	ck_assert_pstr_eq(patch(&(struct bench){ .words = { BTI_J, ADD, A64_RET } }, STUB, &plan, &code),
			  NULL);
	ck_assert(plan.windows[0].claim.end == START + 8 && plan.windows[0].layout.room.start == START + 4);
	ck_assert_uint_eq(instruction_at(code.windows[0], START, 0).word, BTI_J);
	expect_jump(instruction_at(code.windows[0], START, 1), STUB);
	ck_assert(!memcmp(stub->data, (uint32_t[]){ HOOK, BTI_J, ADD }, 12));
	expect_jump(instruction_at(stub->data, STUB, 3), START + 8);
	expect_point(&code, 1, (struct stub_safepoint){ 8, 8, .original = START + 4 });
}

START_TEST(each_doubt_leaves_a_trap)
{
	static const struct bench benches[] = {
		{ { PACIASP, ADD }, .refusal = "must land" },
		{ { BTI_J, PACIASP }, .refusal = "must land" },
		{ { BTI_C, PACIASP }, 1, .refusal = NULL },
		{ { CBZ_AFTER_NEXT, BTI_J, ADD }, 1, .refusal = "control enters" },
		{ { BTI_J, ADD }, .resume_point = START + 4, .refusal = "control enters" },
		{ { ADD, ADD, ADD, BTI_J }, 3, .refusal = "not at an instruction" },
		{ { ADD }, 4, .refusal = "not at an instruction" },
		{ { LDXR, ADD, STXR, ADD }, 0, .refusal = "exclusive" },
		{ { LDXR, ADD, STXR, ADD }, 1, .refusal = "exclusive" },
		{ { LDXR, ADD, STXR, ADD }, 2, .refusal = "exclusive" },
		{ { LDXR, ADD, STXR, ADD }, 3, .refusal = NULL },
		{ { A64_SVC }, .refusal = "cannot be moved" },
		{ { A64_BRK }, .refusal = "cannot be moved" },
		{ { BLR_X30 }, .refusal = "cannot be moved" },
		{ { MOVPRFX, ADD_VECTORS, ADD_VECTORS }, 0, .refusal = "cannot be moved" },
		{ { MOVPRFX, ADD_VECTORS, ADD_VECTORS }, 1, .refusal = "prefix" },
		{ { MOVPRFX, ADD_VECTORS, ADD_VECTORS }, 2, .refusal = NULL },
		{ { BL_NEXT }, .refusal = NULL },
		{ { BL_NEXT }, .keep_calls = true, .refusal = "shadow stack" },
		{ { MOV_SIGRETURN, A64_SVC }, .refusal = "trampoline" },
		{ { ADD, A64_SVC }, 1, .is_syscall = true, .refusal = "syscalls" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(benches); i++) {
		struct patch_plan plan;
		PATCH_CODE(code);
		const char *refusal = patch(&benches[i], STUB, &plan, &code), *expected = benches[i].refusal;

		ck_assert_msg(expected ? refusal && strstr(refusal, expected) : !refusal, "row %zu: %s", i,
			      refusal ?: "patched");
	}
}

static bool reaches(uint32_t word, int64_t distance)
{
	struct patch_plan plan;
	PATCH_CODE(code);

	return !patch(&(struct bench){ .words = { word } }, START + distance, &plan, &code);
}

START_TEST(a_stub_must_be_within_reach_both_ways)
{
	ck_assert(reaches(A64_RET, A64_JUMP_REACH - 4) && !reaches(A64_RET, A64_JUMP_REACH));
	ck_assert(reaches(A64_RET, -A64_JUMP_REACH) && !reaches(A64_RET, -A64_JUMP_REACH - 4));
	ck_assert(reaches(ADD, A64_JUMP_REACH - 4) && !reaches(BL_NEXT, A64_JUMP_REACH - 4));
}

UNIT_SUITE("aarch64_patch", a_site_needs_only_its_own_instruction, a_return_needs_no_way_back,
	   a_landing_pad_stays_and_the_jump_follows_it, each_doubt_leaves_a_trap,
	   a_stub_must_be_within_reach_both_ways)
