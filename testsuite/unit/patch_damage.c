/* Plans patches in modules made of noise. Whatever is planned must lie within the code, and be assembled. */
#include "linux-gnu/isa.h"
#include "linux-gnu/patch.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "unit.h"

enum { MODULES = 400, CODE_SIZE = 300, FUNCTIONS = 12 };

/* Mostly short instructions and branches, since pure noise is refused at once. */
static void fill_with_noise(uint8_t *bytes, size_t size, GRand *random)
{
	static const uint8_t likely[] = { 0x90, 0x90, 0x50, 0x58, 0xfc, 0xfc, 0xc3, 0xcc, 0x74, 0xeb,
					  0xe8, 0x8d, 0x05, 0x0f, 0xff, 0x00, 0x00, 0x00, 0x48, 0x01 };

	for (size_t i = 0; i < size; i++)
		bytes[i] = g_rand_int_range(random, 0, 32) ? likely[g_rand_int(random) % sizeof(likely)]
							   : g_rand_int(random);
}

static bool function_range(void *functions, address_t address, struct range *range)
{
	for (size_t i = 0; i < FUNCTIONS; i++) {
		*range = ((const struct range *)functions)[i];
		if (range_contains(*range, address))
			return true;
	}
	return false;
}

static bool is_entered(void *context, address_t address)
{
	return address % 23 == 0;
}

static bool is_taken(void *context, struct range range)
{
	return range.start % 7 == 0;
}

static bool emit_nothing(void *context, address_t original, GByteArray *stub, address_t base)
{
	return false;
}

static bool is_sane(const struct patch_plan *plan, struct range code)
{
	for (size_t i = 0; i < plan->window_count; i++) {
		struct range window = plan->windows[i].claim;

		if (window.start < code.start || window.end > code.end ||
		    window.end - window.start > PATCH_WINDOW_SIZE_MAX)
			return false;
		for (size_t j = 0; j < i; j++)
			if (range_overlaps(window, plan->windows[j].claim))
				return false;
	}
	return true;
}

/* Returns how many plans had more than one window. */
static size_t patch_everywhere(const struct survey_input *input)
{
	const struct patcher *patcher = x86_64_isa.patcher;
	struct patch_request request = { patcher->survey_new(input), .is_entered = is_entered,
					 .is_taken = is_taken };
	struct range range = { input->code->address, input->code->address + input->code->size };
	size_t elaborate = 0;

	for (request.site = range.start - 1; request.site != range.end + 1; request.site++) {
		struct patch_plan plan;

		request.is_syscall = range_contains(range, request.site) &&
				     input->code->bytes[request.site - range.start] == 0x0f;
		if (patcher->plan(&request, &plan))
			continue;

		g_autoptr(GByteArray) stub = g_byte_array_new();
		g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct stub_safepoint));

		if (!is_sane(&plan, range))
			ck_abort_msg("a bad plan at +%d", (int)(request.site - range.start));
		patcher->assemble(&request, &plan, range.end, &(struct stub_hooks){ emit_nothing, NULL },
				  &(struct patch_code){ .stub = stub, .points = points });
		elaborate += plan.window_count > 1;
	}
	patcher->survey_free(request.survey);
	return elaborate;
}

START_TEST(noise_gives_sane_plans)
{
	static const address_t bases[] = { 0, 0x1000, 0x400001, UINT64_MAX - CODE_SIZE };
	g_autoptr(GRand) random = g_rand_new_with_seed(1);
	size_t elaborate = 0;

	for (size_t i = 0; i < MODULES; i++) {
		g_autofree uint8_t *bytes = g_malloc(CODE_SIZE);
		struct code code = { bases[i % G_N_ELEMENTS(bases)], bytes, CODE_SIZE };
		struct range functions[FUNCTIONS];
		address_t starts[FUNCTIONS];

		fill_with_noise(bytes, CODE_SIZE, random);
		/* They overlap, leave gaps, and run past the end. */
		for (size_t j = 0; j < FUNCTIONS; j++) {
			starts[j] = code.address + j * CODE_SIZE / FUNCTIONS;
			functions[j] =
				(struct range){ starts[j], starts[j] + g_rand_int_range(random, 0, 40) };
		}
		elaborate += patch_everywhere(&(struct survey_input){ &code, 1, &code, 1, starts, FUNCTIONS,
								      function_range, functions });
	}
	ck_assert_uint_gt(elaborate, 100);
}

UNIT_SUITE("patch_damage", noise_gives_sane_plans)
