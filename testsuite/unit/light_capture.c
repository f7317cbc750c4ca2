/* The agent's quick way to run a plan, against the interpreter, on the shipped prototypes and random memory.
 */
#include "agent/light_capture.h"

#include "linux-gnu/arch.h"
#include "linux-gnu/syscalls.h"
#include "unit.h"
#include "values/capture/plan.h"
#include "values/catalog.h"

enum { MEMORY_START = 0x10000, MEMORY_SIZE = 2 * AGENT_PAGE, ROUNDS = 400 };

static uint8_t memory[MEMORY_SIZE];

static size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	address_t offset = address - MEMORY_START;

	if (offset >= sizeof memory)
		return 0;
	size = MIN(size, sizeof memory - offset);
	memcpy(buffer, memory + offset, size);
	return size;
}

bool agent_copy(void *to, address_t from, size_t size)
{
	return read_memory(NULL, from, to, size) == size;
}

#ifdef __aarch64__
/* Both ways then read the same registers, which is all that the comparison needs. */
void agent_save_vectors(uint8_t to[VECTOR_REGISTERS][WIDE_REGISTER_SIZE])
{
}
#endif

/* Null, a length, a failure or a pointer, which is often near the end of the memory. */
static uint64_t random_word(GRand *random)
{
	switch (g_rand_int_range(random, 0, 5)) {
	case 0:
		return g_rand_int_range(random, -2, 3);
	case 1:
		return g_rand_int_range(random, 0, 70);
	case 2:
		return MEMORY_START + MEMORY_SIZE - g_rand_int_range(random, 0, 70);
	default:
		return MEMORY_START + g_rand_int_range(random, 0, MEMORY_SIZE);
	}
}

/* The first page holds words, and the second strings of any length. */
static void fill_memory(GRand *random)
{
	for (size_t at = 0; at < AGENT_PAGE; at += sizeof(uint64_t))
		capture_store(memory + at, random_word(random), sizeof(uint64_t));
	for (size_t at = AGENT_PAGE; at < MEMORY_SIZE; at++)
		memory[at] = g_rand_int_range(random, 0, 30);
}

/* Leaves the interpreter's capture in *capture. Returns whether the quick way has made one too. */
static bool compare(const char *name, const struct plan *plan, GRand *random, struct capture *capture,
		    uint8_t out[RECORD_MAX])
{
	struct register_values registers = { 0 };
	const struct capture_source source = { .registers = &registers,
					       .bias = g_rand_int(random),
					       .memory = { read_memory, NULL } };
	struct capture entry = *capture;
	uint8_t quick[2 * LIGHT_CAPTURE_MAX];

	for (size_t i = 0; i < GENERAL_REGISTERS; i++)
		registers.general[i] = random_word(random) & (g_rand_boolean(random) ? ~7ULL : ~0ULL);

	uint32_t size =
		plan && plan->is_light ? light_capture(plan, &registers, source.bias, entry, quick) : 0;

	*capture = (struct capture){ out, plan ? capture_run(plan, &source, entry, out, RECORD_MAX) : 0 };
	if (size && (size != capture->size || memcmp(quick, out, size) != 0))
		ck_abort_msg("the captures of %s differ", name);
	return size;
}

/* Returns how many of the signature's two plans have ever been run the quick way. */
static int check(const char *name, const struct signature *signature, GRand *random)
{
	const struct capture_limits limits = { .string_size = 32, .array_elements = 32 };
	g_autofree struct plan *entry = plan_compile(signature, PLAN_ENTRY, &limits);
	g_autofree struct plan *exit = plan_compile(signature, PLAN_EXIT, &limits);
	uint8_t entry_room[RECORD_MAX], exit_room[RECORD_MAX];
	bool has_quick_entry = false, has_quick_exit = false;

	fill_memory(random);
	for (int round = 0; round < ROUNDS; round++) {
		struct capture capture = { 0 };

		has_quick_entry |= compare(name, entry, random, &capture, entry_room);
		has_quick_exit |= compare(name, exit, random, &capture, exit_room);
	}
	return has_quick_entry + has_quick_exit;
}

START_TEST(common_functions_are_light_and_agree)
{
	static const char *const names[] = { "memcpy", "memcmp", "strncmp", "strchr",
					     "strtol", "read",	 "write" };
	const struct arch *arch = arch_native();
	struct catalog *catalog = catalog_new(SOURCE_DIR "/etc", NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(1);

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
		ck_assert_msg(check(names[i], catalog_import(catalog, arch->abi, NULL, NULL, names[i]),
				    random) == 2,
			      "%s is not light", names[i]);
	catalog_free(catalog);
}
END_TEST

START_TEST(light_syscalls_agree)
{
	const struct arch *arch = arch_native();
	struct catalog *catalog = catalog_new(SOURCE_DIR "/etc", NULL);
	g_autoptr(GRand) random = g_rand_new_with_seed(2);
	int light = 0, named = 0;

	for (size_t number = 0; number < arch->syscalls->count; number++) {
		const char *name = syscall_name(arch->syscalls, number);

		if (!name)
			continue;
		light += check(name, catalog_syscall(catalog, arch->abi, name), random);
		named++;
	}
	ck_assert_int_gt(light, named);
	catalog_free(catalog);
}
END_TEST

UNIT_SUITE("light_capture", common_functions_are_light_and_agree, light_syscalls_agree)
