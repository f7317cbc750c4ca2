/* Plans patches in a large module that has neither symbols nor unwind tables, as a browser is. */
#include <string.h>

#include "linux-gnu/isa.h"
#include "linux-gnu/patch.h"
#include "linux-gnu/x86_64/move.h"
#include "linux-gnu/x86_64/survey.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "unit.h"

enum { FUNCTION_SIZE = 32, FUNCTIONS = 1 << 19, BASE = 0x1000, RETURN_AT = 16, TAKEN_AT = 7, CALLED_AT = 12 };

/* Each function takes the address of one common callback, and calls one common helper. */
static const uint8_t function[] = {
	0x55, 0x48, 0x89, 0xe5,		 /* push %rbp; mov %rsp, %rbp */
	0x48, 0x8d, 0x3d, 0,	0, 0, 0, /* lea CALLBACK(%rip), %rdi */
	0xe8, 0,    0,	  0,	0,	 /* call HELPER */
	0x48, 0x89, 0xc7,		 /* mov %rax, %rdi */
	0x31, 0xc0, 0x5d, 0xc3,		 /* xor %eax, %eax; pop %rbp; ret */
};

enum { HELPER = 1000, CALLBACK = 2001, TAKERS = 200000 };

struct subject {
	uint8_t *bytes;
	struct code code;
	address_t *starts; /* of every other function, as if a table pointed to those */
	struct survey *survey;
	size_t lookups;
};

static address_t start_of(size_t index)
{
	return BASE + index * FUNCTION_SIZE;
}

static void point(struct subject *subject, address_t field, address_t target)
{
	int32_t offset = (int32_t)(target - field - sizeof offset);

	memcpy(subject->bytes + (field - BASE), &offset, sizeof offset);
}

static bool function_range(void *subject, address_t address, struct range *range)
{
	((struct subject *)subject)->lookups++;
	return false;
}

static void subject_fill(struct subject *subject)
{
	size_t size = (size_t)FUNCTIONS * FUNCTION_SIZE;

	*subject = (struct subject){ memset(g_malloc(size), 0xcc, size),
				     .starts = g_new(address_t, FUNCTIONS / 2) };
	subject->code = (struct code){ BASE, subject->bytes, size };
	for (size_t i = 0; i < FUNCTIONS; i++) {
		memcpy(subject->bytes + i * FUNCTION_SIZE, function, sizeof function);
		point(subject, start_of(i) + TAKEN_AT, i < TAKERS ? start_of(CALLBACK) : 0);
		point(subject, start_of(i) + CALLED_AT, start_of(HELPER));
		subject->starts[i / 2] = start_of(i - i % 2);
	}
}

static void subject_survey(struct subject *subject)
{
	subject->survey = x86_64_isa.patcher->survey_new(
		&(struct survey_input){ &subject->code, 1, .indirect_targets = subject->starts, FUNCTIONS / 2,
					function_range, subject });
	x86_64_isa.patcher->survey_prepare(subject->survey);
	ck_assert_uint_eq(subject->lookups, 0);
}

static void subject_clear(struct subject *subject)
{
	x86_64_isa.patcher->survey_free(subject->survey);
	g_free(subject->starts);
	g_free(subject->bytes);
}

static bool is_entered(void *context, address_t address)
{
	return false;
}

static bool is_taken(void *context, struct range range)
{
	return false;
}

/* The size of the site's window, or 0 if it stays a trap. */
static size_t plan_size(struct subject *subject, address_t site)
{
	struct patch_request request = { subject->survey, .site = site, .is_entered = is_entered,
					 .is_taken = is_taken };
	struct patch_plan plan;

	subject->lookups = 0;
	return x86_64_isa.patcher->plan(&request, &plan)
		       ? 0
		       : plan.windows[0].claim.end - plan.windows[0].claim.start;
}

START_TEST(each_plan_looks_only_at_what_is_near)
{
	static const size_t chosen[] = { 0, HELPER, CALLBACK, FUNCTIONS / 2, FUNCTIONS - 1 };
	struct subject subject;

	subject_fill(&subject);
	subject_survey(&subject);
	for (size_t i = 0; i < G_N_ELEMENTS(chosen); i++) {
		ck_assert_uint_eq(plan_size(&subject, start_of(chosen[i]) + RETURN_AT), 5);
		ck_assert_uint_lt(subject.lookups, FUNCTIONS / 100);
	}
	subject_clear(&subject);
}

/* The jumps come from more functions than one plan may sweep. */
START_TEST(branches_beyond_the_budget_still_end_a_window)
{
	address_t site = start_of(FUNCTIONS - 1) + RETURN_AT;
	struct subject subject;

	subject_fill(&subject);
	for (size_t i = 0; i < TAKERS; i++) {
		subject.bytes[i * FUNCTION_SIZE + CALLED_AT - 1] = 0xe9;
		point(&subject, start_of(i) + CALLED_AT, i ? site + 5 : site + 3);
	}
	subject_survey(&subject);
	ck_assert_uint_le(plan_size(&subject, site), 3);
	ck_assert_uint_lt(subject.lookups, TAKERS);
	subject_clear(&subject);
}

/* Near branches have no place in the index. Each site here has one from a few bytes further away. */
START_TEST(a_branch_ends_a_window_whether_it_is_near_or_far)
{
	enum { SPREAD = 8, SPACING = 2048, INSIDE = 3 };
	struct subject subject;
	address_t sites[2][2 * SPREAD];

	subject_fill(&subject);
	for (size_t is_back = 0; is_back < 2; is_back++) {
		for (size_t i = 0; i < G_N_ELEMENTS(*sites); i++) {
			address_t site = sites[is_back][i] =
				start_of((2 * i + is_back + 2) * SPACING) + RETURN_AT;
			address_t source = site + INSIDE + (NEAR_REACH - SPREAD + i) * (is_back ? 1 : -1);
			uint8_t *maker = subject.bytes + (source - BASE) / FUNCTION_SIZE * FUNCTION_SIZE;

			memset(maker, 0x90 /* nop */, FUNCTION_SIZE);
			subject.bytes[source - BASE] = OPCODE_JUMP;
			point(&subject, source + 1, site + INSIDE);
		}
	}
	subject_survey(&subject);
	for (size_t i = 0; i < 2 * G_N_ELEMENTS(*sites); i++) {
		address_t entered = sites[i % 2][i / 2] + INSIDE;

		ck_assert_uint_eq(references_map(survey_references(subject.survey),
						 (struct range){ entered - 1, entered + 2 }),
				  2);
		ck_assert(region_marks(survey_region(subject.survey, entered), entered) &
			  (MARK_BRANCHED | MARK_ENTRY));
		survey_begin_plan(subject.survey);
	}
	subject_clear(&subject);
}

UNIT_SUITE("patch_scale", a_branch_ends_a_window_whether_it_is_near_or_far,
	   each_plan_looks_only_at_what_is_near, branches_beyond_the_budget_still_end_a_window)
