/*
 * Patches for AArch64. Every instruction has room for a jump, so a window is the site's instruction alone,
 * and nothing can enter it midway. Only a bti, which must stay where it is, needs the next one too.
 */
#include "base/sorted.h"
#include "linux-gnu/aarch64/aarch64.h"
#include "linux-gnu/aarch64/exclusive.h"
#include "linux-gnu/aarch64/move.h"
#include "linux-gnu/patch.h"

struct survey {
	struct survey_input input;
	GArray *branched; /* address_t, sorted: where direct branches lead just past a bti */
};

static struct survey *survey_new(const struct survey_input *input)
{
	return g_memdup2(&(struct survey){ .input = *input }, sizeof(struct survey));
}

static void survey_free(struct survey *survey)
{
	g_clear_pointer(&survey->branched, g_array_unref);
	g_free(survey);
}

/* A run of the module's code, at the process's addresses. */
static struct code code_of(const struct patch_request *request, size_t index)
{
	struct code code = request->survey->input.code[index];

	code.address += request->bias;
	return code;
}

/* Empty if the site is not in the module's code. */
static struct code code_around_site(const struct patch_request *request)
{
	for (size_t i = 0; i < request->survey->input.code_count; i++) {
		struct code code = code_of(request, i);

		if (request->site - code.address < code.size)
			return code;
	}
	return (struct code){ 0 };
}

static bool is_bti(uint32_t word)
{
	return (word & 0xffffff3f) == 0xd503241f;
}

static bool follows_bti(const struct survey_input *input, address_t address)
{
	struct a64_instruction before;

	for (size_t i = 0; i < input->code_count; i++) {
		if (a64_decode_at(input->code[i], address - A64_SIZE, &before))
			return is_bti(before.word);
	}
	return false;
}

/* Code with landing pads has one wherever an indirect branch leads, so only direct ones need looking for. */
static void survey_prepare(struct survey *survey)
{
	const struct survey_input *input = &survey->input;
	struct a64_instruction branch;

	if (survey->branched)
		return;
	survey->branched = g_array_new(false, false, sizeof(address_t));
	for (const struct code *code = input->code; code < input->code + input->code_count; code++) {
		for (address_t at = code->address; a64_decode_at(*code, at, &branch); at += A64_SIZE) {
			if (branch.operand && branch.form != A64_ADDRESS &&
			    follows_bti(input, branch.operand))
				g_array_append_vals(survey->branched, &(address_t){ branch.operand }, 1);
		}
	}
	array_sort_unique(survey->branched, address_compare);
}

static bool is_branched_to(const struct patch_request *request, address_t target)
{
	survey_prepare(request->survey);
	return g_array_binary_search(request->survey->branched, &(address_t){ target - request->bias },
				     address_compare, NULL);
}

/* A paciasp is one too, unless it follows the bti that a function starts with. */
static bool is_needed_as_landing(struct code code, const struct a64_instruction *instruction)
{
	struct a64_instruction before;

	if (is_bti(instruction->word) || !a64_is_landing(instruction->word))
		return is_bti(instruction->word);
	return !a64_decode_at(code, instruction->address - A64_SIZE, &before) || !is_bti(before.word) ||
	       !a64_is_call_landing(before.word);
}

static const char *why_it_must_stay(const struct patch_request *request, struct code code, address_t address)
{
	size_t offset = address - code.address;
	struct a64_instruction instruction, before;
	struct range sequence;

	if (!a64_decode_at(code, address, &instruction))
		return "it is not at an instruction";
	if (instruction.flow == FLOW_SYSCALL || instruction.flow == FLOW_TRAP || !a64_can_move(&instruction))
		return "its instruction cannot be moved";
	if (a64_decode_at(code, address - A64_SIZE, &before) && a64_is_prefix(before.word))
		return "a jump cannot follow the prefix before it";
	if (instruction.flow == FLOW_CALL && request->keep_calls)
		return "a call cannot be moved under a shadow stack";
	if (is_needed_as_landing(code, &instruction))
		return "indirect branches must land on its instruction";
	if (a64_find_exclusive(code, address, &sequence))
		return "it is in an exclusive sequence";
	if (aarch64_isa.is_sigreturn((struct code){ address, code.bytes + offset, code.size - offset }))
		return "unwinders know the signal-return trampoline by its bytes";
	return NULL;
}

static const char *plan(const struct patch_request *request, struct patch_plan *plan)
{
	struct code code = code_around_site(request);
	struct a64_instruction first;

	if (request->is_syscall)
		return "AArch64 cannot leave syscalls to jumps";
	bool keeps_first = a64_decode_at(code, request->site, &first) && is_bti(first.word);
	address_t jump = request->site + (keeps_first ? A64_SIZE : 0);
	struct range room = { jump, jump + A64_SIZE };
	const char *refusal = why_it_must_stay(request, code, jump);

	if (refusal)
		return refusal;
	if (keeps_first && (request->is_entered(request->context, jump) || is_branched_to(request, jump)))
		return "its landing pad must stay, and control enters right after that";
	*plan = (struct patch_plan){
		.windows = { { { request->site, room.end }, { .moved_end = room.end, .room = room } } },
		.window_count = 1,
	};
	return NULL;
}

/* Appends the point for original, with the hooks that it has if there are hooks to ask. */
static void emit_point(struct patch_code *code, address_t base, address_t original,
		       const struct stub_hooks *hooks)
{
	struct stub_safepoint point = { .entry = code->stub->len, .original = original };

	if (hooks)
		hooks->emit(hooks->context, original, code->stub, base);
	point.offset = code->stub->len;
	g_array_append_val(code->points, point);
}

static bool assemble(const struct patch_request *request, const struct patch_plan *plan, address_t base,
		     const struct stub_hooks *hooks, struct patch_code *code)
{
	struct range window = plan->windows[0].claim;
	g_autoptr(GByteArray) bytes = g_byte_array_new();
	struct a64_assembly stub = { code->stub, .base = base }, patched = { bytes, .base = window.start };
	struct a64_instruction instruction;
	bool runs_on = true;

	for (address_t address = window.start; address < window.end; address += A64_SIZE) {
		a64_decode_at(code_around_site(request), address, &instruction);
		emit_point(code, base, address, hooks);
		runs_on = a64_emit_moved(&stub, &instruction);
		if (address < plan->windows[0].layout.room.start)
			a64_emit(&patched, instruction.word);
	}
	if (runs_on) {
		emit_point(code, base, window.end, NULL);
		a64_emit_jump(&stub, window.end);
	}
	a64_emit_jump(&patched, base);
	memcpy(code->windows[0], bytes->data, bytes->len);
	return !stub.out_of_reach && !patched.out_of_reach;
}

const struct patcher aarch64_patcher = {
	.survey_new = survey_new,
	.survey_prepare = survey_prepare,
	.survey_free = survey_free,
	.plan = plan,
	.assemble = assemble,
};
