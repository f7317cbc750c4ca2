/*
 * Runs the fixtures one step at a time, as they are, moved and patched. Every run must pass through the same
 * original addresses with the same registers and flags.
 */
#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "linux-gnu/isa.h"
#include "linux-gnu/patch.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "patch_fixtures.h"
#include "unit.h"

enum { MAPPING_SIZE = 0x20000, STUB_OFFSET = 0x10000, STUB = FIXTURE_BASE + STUB_OFFSET };
enum { STEPS_MAX = 256, ARGUMENTS = 4, TRAP_FLAG = 0x100, RESUME_FLAG = 0x10000, NOP = 0x90 };

#define EACH_FIXTURE(fixture)                                                                                \
	for (const struct fixture *fixture = fixtures; fixture < fixtures_end; fixture++)

struct step {
	greg_t registers[REG_EFL + 1];
};

struct run {
	struct step steps[STEPS_MAX];
	size_t step_count;
	address_t hooked[STEPS_MAX]; /* what each hook that ran was emitted for */
	size_t hooked_count;
};

/* One fixture, made out to be a module. */
struct bench {
	const struct fixture *fixture;
	struct code code, segment;
	GArray *starts;
	struct patch_request request;
	struct range taken;
	struct patch_plan plan;
	struct patch_code patch;
	address_t hooks[1024]; /* by offset in the stub */
	bool moves_each_step;
	struct run *run;
};

static struct bench bench; /* the signal handler needs it */
static uint8_t *memory;

static const struct patcher *patcher(void)
{
	return x86_64_isa.patcher;
}

static struct code original_at(address_t address)
{
	return (struct code){ address, fixture_bytes + (address - FIXTURE_BASE),
			      FIXTURE_BASE + bench.fixture->end - address };
}

static bool is_in_window(address_t address)
{
	for (size_t i = 0; i < bench.plan.window_count; i++)
		if (range_contains(bench.plan.windows[i].claim, address))
			return true;
	return false;
}

/* Returns false if the step stands for no original address. */
static bool map_back(struct step *step)
{
	address_t pc = step->registers[REG_RIP];

	if (pc < STUB)
		return !is_in_window(pc) || (bench.request.is_syscall && pc == bench.request.site);
	for (size_t i = 0; i < bench.patch.points->len; i++) {
		const struct stub_safepoint *point =
			&g_array_index(bench.patch.points, struct stub_safepoint, i);

		if (pc == STUB + point->offset || pc == STUB + point->entry) {
			step->registers[REG_RIP] = (greg_t)point->original;
			step->registers[REG_RSP] += point->pushed;
			return true;
		}
	}
	return false;
}

static void record(struct run *run, const greg_t *registers)
{
	address_t pc = registers[REG_RIP];
	struct step step;

	if (pc >= STUB && bench.hooks[pc - STUB])
		run->hooked[run->hooked_count++] = bench.hooks[pc - STUB];
	memcpy(step.registers, registers, sizeof(step.registers));
	step.registers[REG_EFL] &= ~RESUME_FLAG;
	/* The CPU reports no step right after a syscall. */
	if (!map_back(&step) || memcmp(original_at(step.registers[REG_RIP] - 2).bytes, "\x0f\x05", 2) == 0)
		return;
	if (bench.fixture->flags & PAST_PREFIXES &&
	    step.registers[REG_RIP] == FIXTURE_BASE + bench.fixture->site)
		step.registers[REG_RIP] = run->steps[run->step_count - 1].registers[REG_RIP];
	if (!run->step_count || memcmp(&step, &run->steps[run->step_count - 1], sizeof(step)) != 0)
		run->steps[run->step_count++] = step;
	g_assert(run->step_count < STEPS_MAX && run->hooked_count < STEPS_MAX);
}

/*
 * The first trap comes from sigqueue(). It starts the fixture in a known state, and its return ends the run.
 */
static void on_trap(int signal, siginfo_t *info, void *context)
{
	static gregset_t caller;
	static greg_t stack[4096];
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	address_t pc = registers[REG_RIP];

	if (info->si_code == SI_QUEUE) {
		memcpy(caller, registers, sizeof(caller));
		memset(registers, 0, REG_RIP * sizeof(greg_t));
		registers[REG_RDI] = info->si_value.sival_int;
		registers[REG_RSP] = (greg_t)&stack[G_N_ELEMENTS(stack) - 1];
		stack[G_N_ELEMENTS(stack) - 1] = FIXTURE_BASE;
		registers[REG_EFL] = TRAP_FLAG | 0x202;
		pc = registers[REG_RIP] = FIXTURE_BASE + bench.fixture->start;
	} else if (pc == FIXTURE_BASE) {
		memcpy(bench.run->steps[bench.run->step_count++].registers, registers, sizeof(struct step));
		memcpy(registers, caller, sizeof(caller));
		return;
	} else {
		g_assert(info->si_code == TRAP_TRACE);
	}
	record(bench.run, registers);
	if (bench.moves_each_step && pc < STUB) {
		g_assert(x86_64_isa.move(original_at(pc), STUB, memory + STUB_OFFSET));
		registers[REG_RIP] = STUB;
	}
}

static void run_fixture(struct run *run, int argument)
{
	memset(run, 0, sizeof(*run));
	memcpy(memory, fixture_bytes, fixture_bytes_end - fixture_bytes);
	for (size_t i = 0; i < bench.plan.window_count; i++) {
		struct range window = bench.plan.windows[i].claim;

		memcpy(memory + (window.start - FIXTURE_BASE), bench.patch.windows[i],
		       window.end - window.start);
	}
	bench.run = run;
	sigqueue(getpid(), SIGTRAP, (union sigval){ .sival_int = argument });
}

static bool function_range(void *context, address_t address, struct range *range)
{
	for (const struct fixture_function *f = fixture_functions; f < fixture_functions_end; f++) {
		*range = (struct range){ bench.segment.address + f->start, bench.segment.address + f->end };
		if (range_contains(*range, address))
			return true;
	}
	return false;
}

static bool is_entered(void *context, address_t address)
{
	return bench.fixture->flags & ENTERED_AFTER_SITE && address == bench.request.site + 1;
}

static bool is_taken(void *context, struct range range)
{
	return range_overlaps(range, bench.taken);
}

static bool emit_hook(void *context, address_t original, GByteArray *stub, address_t base)
{
	bench.hooks[stub->len] = original;
	g_byte_array_append(stub, (const uint8_t[]){ NOP }, 1);
	return false;
}

static void map_memory(void)
{
	static uint8_t signal_stack[1 << 17];
	struct sigaction action = { .sa_sigaction = on_trap, .sa_flags = SA_SIGINFO | SA_ONSTACK };

	memory = mmap((void *)FIXTURE_BASE, MAPPING_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
	ck_assert_ptr_ne(memory, MAP_FAILED);
	sigaltstack(&(stack_t){ .ss_sp = signal_stack, .ss_size = sizeof(signal_stack) }, NULL);
	sigaction(SIGTRAP, &action, NULL);
}

static void bench_open(const struct fixture *fixture)
{
	address_t link_base = fixture->flags & FIXED_ADDRESS ? FIXTURE_BASE : 0;

	map_memory();
	bench = (struct bench){
		.fixture = fixture,
		.code = { link_base + fixture->start, fixture_bytes + fixture->start,
			  fixture->end - fixture->start },
		.segment = { link_base, fixture_bytes, fixture_bytes_end - fixture_bytes },
		.starts = g_array_new(false, false, sizeof(address_t)),
		.patch = { .stub = g_byte_array_new(),
			   .points = g_array_new(false, false, sizeof(struct stub_safepoint)) },
	};
	for (const struct fixture_function *f = fixture_functions; f < fixture_functions_end; f++)
		g_array_append_vals(bench.starts, &(address_t){ link_base + f->start }, 1);

	struct survey_input input = {
		&bench.code,	1,   &bench.segment, 1, (address_t *)bench.starts->data, bench.starts->len,
		function_range, NULL
	};

	bench.request = (struct patch_request){
		.survey = patcher()->survey_new(&input),
		.bias = FIXTURE_BASE - link_base,
		.site = FIXTURE_BASE + fixture->site,
		.is_syscall = fixture->flags & SYSCALL,
		.keep_calls = fixture->flags & KEEP_CALLS,
		.is_entered = is_entered,
		.is_taken = is_taken,
	};
}

static void bench_open_named(const char *name)
{
	const struct fixture *fixture = fixtures;

	while (strcmp(fixture->name, name) != 0)
		fixture++;
	bench_open(fixture);
}

static void bench_close(void)
{
	patcher()->survey_free(bench.request.survey);
	g_array_unref(bench.starts);
	g_byte_array_unref(bench.patch.stub);
	g_array_unref(bench.patch.points);
	munmap(memory, MAPPING_SIZE);
}

static void bench_unpatch(void)
{
	bench.plan.window_count = 0;
	memset(bench.hooks, 0, sizeof(bench.hooks));
	g_byte_array_set_size(bench.patch.stub, 0);
	g_array_set_size(bench.patch.points, 0);
}

/* Returns why it could not. */
static const char *bench_patch(void)
{
	bench_unpatch();

	const char *obstacle = patcher()->plan(&bench.request, &bench.plan);

	if (obstacle)
		return obstacle;
	ck_assert(patcher()->assemble(&bench.request, &bench.plan, STUB,
				      &(struct stub_hooks){ emit_hook, NULL }, &bench.patch));
	memcpy(memory + STUB_OFFSET, bench.patch.stub->data, bench.patch.stub->len);
	return NULL;
}

static unsigned outcome(void)
{
	const struct patch_plan *plan = &bench.plan;
	size_t size = plan->windows[0].claim.end - plan->windows[0].claim.start;

	if (!plan->window_count)
		return REFUSED;
	if (plan->windows[0].layout.relay)
		return plan->windows[1].layout.moved_end == plan->windows[1].claim.start ? BY_PADDING
											 : BY_RUN;
	if (plan->window_count > 1)
		return BY_REDIRECTION;
	return bench.patch.windows[0][size - 5] == 0xe8 ? BY_CALL : BY_JUMP;
}

static void assert_same_steps(const struct run *expected, const struct run *run)
{
	for (size_t i = 0; i < expected->step_count; i++)
		for (size_t j = 0; j <= REG_EFL; j++)
			if (run->steps[i].registers[j] != expected->steps[i].registers[j])
				ck_abort_msg("%s, site +%d: register %zu is %#llx, not %#llx, at step %zu",
					     bench.fixture->name,
					     (int)(bench.request.site - FIXTURE_BASE - bench.fixture->start),
					     j, run->steps[i].registers[j], expected->steps[i].registers[j],
					     i);
	ck_assert_uint_eq(run->step_count, expected->step_count);
}

/* Each instruction in a window that ran must have had its hook run once. */
static void assert_hooks_ran(const struct run *expected, const struct run *run)
{
	for (size_t i = 0; i < expected->step_count; i++) {
		address_t pc = expected->steps[i].registers[REG_RIP];
		int balance = 0;

		for (size_t j = 0; j < expected->step_count; j++)
			balance += expected->steps[j].registers[REG_RIP] == (greg_t)pc;
		for (size_t j = 0; j < run->hooked_count; j++)
			balance -= run->hooked[j] == pc;
		if (is_in_window(pc) && !(bench.request.is_syscall && pc == bench.request.site))
			ck_assert_msg(balance == 0, "%s: hook at %#" PRIx64, bench.fixture->name, pc);
	}
}

static void assert_patch_is_unnoticed(void)
{
	static struct run expected, run;

	for (int argument = 0; argument < ARGUMENTS; argument++) {
		bench_unpatch();
		run_fixture(&expected, argument);
		if (bench_patch())
			return;
		run_fixture(&run, argument);
		assert_same_steps(&expected, &run);
		assert_hooks_ran(&expected, &run);
	}
}

START_TEST(moved_instructions_do_the_same)
{
	static struct run expected, run;

	EACH_FIXTURE(fixture)
	{
		bench_open(fixture);
		for (int argument = 0; argument < ARGUMENTS; argument++) {
			bench.moves_each_step = false;
			run_fixture(&expected, argument);
			ck_assert_uint_ge(expected.step_count, 2);
			/* Each step of a repeated instruction would end in the copy. */
			bench.moves_each_step = strcmp(fixture->name, "repeated_store") != 0;
			run_fixture(&run, argument);
			assert_same_steps(&expected, &run);
		}
		bench_close();
	}
}

START_TEST(sites_are_patched_by_the_right_technique)
{
	EACH_FIXTURE(fixture)
	{
		bench_open(fixture);
		const char *obstacle = bench_patch();

		ck_assert_msg(outcome() == fixture->outcome, "%s: outcome %u (%s)", fixture->name, outcome(),
			      obstacle ? obstacle : "patched");
		assert_patch_is_unnoticed();
		bench_close();
	}
}

START_TEST(a_patch_anywhere_goes_unnoticed)
{
	static struct run run;

	EACH_FIXTURE(fixture)
	{
		bench_open(fixture);
		run_fixture(&run, ARGUMENTS - 2);
		for (size_t i = 0; i + 1 < run.step_count; i++) {
			struct instruction instruction;

			bench.request.site = run.steps[i].registers[REG_RIP];
			ck_assert(x86_64_isa.decode(original_at(bench.request.site), &instruction));
			bench.request.is_syscall = instruction.flow == FLOW_SYSCALL;
			assert_patch_is_unnoticed();
		}
		bench_close();
	}
}

START_TEST(endbr_and_syscall_stay_in_place)
{
	bench_open_named("return_to_endbr");
	ck_assert_ptr_null(bench_patch());
	ck_assert_mem_eq(bench.patch.windows[0], "\xf3\x0f\x1e\xfa\xe9", 5);
	bench_close();

	bench_open_named("plain_syscall");
	ck_assert_ptr_null(bench_patch());
	ck_assert_uint_eq(bench.plan.windows[0].claim.end, bench.request.site + 2);
	ck_assert_mem_eq(bench.patch.windows[0] + 5, "\x0f\x05", 2);
	bench_close();
}

START_TEST(a_prefixed_slot_call_is_hooked_past_its_prefixes)
{
	bench_open_named("prefixed_slot_call");
	address_t opcode = bench.request.site;

	bench.request.site -= 2;
	ck_assert_ptr_null(bench_patch());
	ck_assert_uint_eq(bench.hooks[5], opcode - 2);
	ck_assert_uint_eq(bench.hooks[6], opcode);
	bench_close();
}

START_TEST(taken_bytes_are_not_borrowed)
{
	static const char *const names[] = { "two_bytes_and_padding", "two_bytes_and_a_run",
					     "one_byte_and_a_branch" };

	for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
		bench_open_named(names[i]);
		ck_assert_ptr_null(bench_patch());
		bench.taken = bench.plan.windows[1].claim;
		bench_patch();
		for (size_t j = 0; j < bench.plan.window_count; j++)
			ck_assert(!range_overlaps(bench.plan.windows[j].claim, bench.taken));
		bench_close();
	}
}

static bool stand_in(void *context, address_t original, GByteArray *stub, address_t base)
{
	if (original == bench.request.site)
		g_byte_array_append(stub, (const uint8_t[]){ NOP }, 1);
	return original == bench.request.site;
}

START_TEST(a_hook_can_stand_in_for_a_syscall)
{
	struct stub_hooks hooks = { stand_in, NULL };
	struct instruction jump;

	bench_open_named("plain_syscall");
	ck_assert_ptr_null(patcher()->plan(&bench.request, &bench.plan));
	ck_assert(patcher()->assemble(&bench.request, &bench.plan, STUB, &hooks, &bench.patch));
	ck_assert_mem_eq(bench.patch.stub->data, "\xb8\x27\x00\x00\x00\x90", 6);
	ck_assert(x86_64_isa.decode((struct code){ STUB + 6, bench.patch.stub->data + 6, 5 }, &jump));
	ck_assert_uint_eq(jump.target, bench.request.site + 2);
	ck_assert(
		!patcher()->assemble(&bench.request, &bench.plan, STUB + (1ULL << 32), &hooks, &bench.patch));
	bench_close();
}

UNIT_SUITE("patch", moved_instructions_do_the_same, sites_are_patched_by_the_right_technique,
	   a_patch_anywhere_goes_unnoticed, endbr_and_syscall_stay_in_place,
	   a_prefixed_slot_call_is_hooked_past_its_prefixes, taken_bytes_are_not_borrowed,
	   a_hook_can_stand_in_for_a_syscall)
