/* Runs the start of an AArch64 function for origins.h: one path, with no branch taken, as far as a call. */
#include "linux-gnu/aarch64/conventions.h"
#include "linux-gnu/aarch64/operands.h"
#include "linux-gnu/origins.h"

enum { WORD = 8, STEPS_MAX = 256, FIRST_PRESERVED = 19 };

static const struct frame_shape shape = {
	.word_size = WORD, .stack_pointer = A64_SP, .frame_pointer = A64_FP, .first_vector = A64_V0
};

/* A large frame's size is put in a register first, and so is the mask of a bool in unoptimised code. */
struct constant {
	unsigned reg; /* A64_ZR if there is none */
	uint64_t value;
};

/* Saving a caller's register does not give a variable its first value. */
static bool is_callers(const struct origins *origins, unsigned reg)
{
	struct origin origin = origins->registers[reg].at[0];

	return reg >= FIRST_PRESERVED && reg <= A64_LR && origin.kind == FROM_REGISTER &&
	       origin.number == reg;
}

static void run_access(struct origins *origins, const struct a64_access *access)
{
	struct origin addresses[2];

	for (unsigned i = 0; i < access->count; i++)
		addresses[i] =
			origins_address(origins, access->base, access->offset + (int64_t)i * access->size);
	if (access->step)
		origins_add(origins, access->base, access->base, access->step);
	for (unsigned i = 0; i < access->count; i++) {
		unsigned reg = access->regs[i];

		if (access->is_load && reg != A64_ZR)
			origins->registers[reg] = origins_load(origins, addresses[i], access->size);
		else if (!access->is_load && !is_callers(origins, reg))
			origins_store(origins, addresses[i], access->size,
				      reg == A64_ZR ? ORIGIN_NO_REGISTER : reg);
	}
}

static void run_copy(struct origins *origins, const struct a64_copy *copy)
{
	if (!copy->addend)
		origins->registers[copy->to] = origins_low_bytes(origins, copy->from, copy->size);
	else if (copy->size == WORD)
		origins_add(origins, copy->to, copy->from, copy->addend);
	else
		origins_forget(origins, a64_bit(copy->to));
}

static bool subtracts_register_from_sp(uint32_t word)
{
	return (word & 0xffe0ffff) == 0xcb2063ff;
}

static bool masks_bool(const struct a64_instruction *instruction, const struct constant *constant)
{
	return (instruction->word & 0xffe0fc00) == 0x0a000000 && instruction->reg != A64_ZR &&
	       constant->reg != A64_ZR && a64_bits(instruction->word, 16, 5) == constant->reg &&
	       constant->value == 1;
}

static void run(struct origins *origins, const struct a64_instruction *instruction, struct constant *constant)
{
	uint32_t word = instruction->word;
	uint64_t writes = a64_effect_of(instruction).writes;
	struct a64_access access;
	struct a64_copy copy;

	if (a64_decode_access(word, &access))
		run_access(origins, &access);
	else if (a64_decode_copy(word, &copy))
		run_copy(origins, &copy);
	else if (subtracts_register_from_sp(word) && a64_bits(word, 16, 5) == constant->reg)
		origins_add(origins, A64_SP, A64_SP, (int64_t)-constant->value);
	else if (masks_bool(instruction, constant))
		origins->registers[instruction->reg] = origins_low_bytes(origins, a64_bits(word, 5, 5), 1);
	else if ((word & 0xff80001f) == 0x9200001f) /* and, into sp */
		origins_realign(origins);
	else
		origins_forget(origins, subtracts_register_from_sp(word) ? a64_bit(A64_SP) : writes);

	if (a64_apply_constant(word, &constant->value))
		constant->reg = instruction->reg;
	else if (writes & a64_bit(constant->reg))
		constant->reg = A64_ZR;
}

/* How far an instruction moves the stack pointer, or at least which way. */
static int64_t stack_step(uint32_t word)
{
	struct a64_access access;
	struct a64_copy copy;

	if (a64_decode_access(word, &access))
		return access.base == A64_SP ? access.step : 0;
	if (a64_decode_copy(word, &copy))
		return copy.to == A64_SP && copy.from == A64_SP ? copy.addend : 0;
	return subtracts_register_from_sp(word) ? -1 : 0;
}

static bool grows_frame(struct code function, address_t address)
{
	struct a64_instruction at;

	for (int i = 0; i < STEPS_MAX && a64_decode_at(function, address, &at); i++, address += A64_SIZE) {
		if (stack_step(at.word) < 0)
			return true;
	}
	return false;
}

/* Returns where it stopped. */
static address_t run_until(struct origins *origins, struct code function, address_t point)
{
	address_t address = function.address;
	struct constant constant = { .reg = A64_ZR };
	struct a64_instruction at;

	for (int i = 0; i < STEPS_MAX && address != point && a64_decode_at(function, address, &at); i++) {
		bool goes_on = at.flow == FLOW_NEXT || at.flow == FLOW_BRANCH ||
			       (at.flow == FLOW_JUMP && at.operand == address + A64_SIZE);

		if (!goes_on || stack_step(at.word) > 0)
			break;
		run(origins, &at, &constant);
		address += A64_SIZE;
	}
	return address;
}

/* LLVM may put off making the frame until its first store, yet counts from the finished one all along. */
static bool is_in_unmade_frame(struct code function, address_t point, const struct location *location)
{
	return location->pieces[0].kind == PIECE_MEMORY && location->pieces[0].number == A64_SP &&
	       grows_frame(function, point);
}

struct location aarch64_trace_back(struct code function, address_t point, const struct location *location)
{
	if (is_in_unmade_frame(function, point, location))
		point = AT_FIRST_STORE;

	g_autoptr(Origins) origins = origins_new(&shape);
	address_t stop = run_until(origins, function, point);

	if (point == AT_FIRST_STORE)
		return origins_at_first_store(origins, location, grows_frame(function, stop));
	return stop == point ? origins_now(origins, location)
			     : (struct location){ .indirect = location->indirect };
}
