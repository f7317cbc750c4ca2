/*
 * The Procedure Call Standard for the Arm 64-bit Architecture (AAPCS64, "Parameter passing"), and the
 * kernel's.
 */
#include "base/abi.h"

#include <glib.h>

#include "base/align.h"
#include "base/conventions.h"
#include "linux-gnu/aarch64/aarch64.h"

enum { WORD = 8, PAIR = 2 * WORD, ARGUMENT_REGISTERS = 8, SYSCALL_REGISTERS = 6, MEMBERS_MAX = 4 };

/* The next free register of each kind, and the next free byte of the stack. */
struct supply {
	unsigned general, vector;
	uint64_t stack;
};

/* How many floats or short vectors a value is, if it is up to four of one kind and nothing else; else 0. */
static unsigned homogeneous_members(const struct abi_value *value)
{
	const struct abi_leaf *first = &value->leaves[0];
	bool is_short_vector = first->kind == LEAF_VECTOR && (first->size == WORD || first->size == PAIR);

	if (value->nontrivial || value->open_ended || !value->leaf_count || value->leaf_count > MEMBERS_MAX ||
	    (first->kind != LEAF_FLOAT && !is_short_vector) || value->size != value->leaf_count * first->size)
		return 0;
	for (unsigned i = 0; i < value->leaf_count; i++) {
		if (value->leaves[i].kind != first->kind || value->leaves[i].size != first->size)
			return 0;
	}
	return value->leaf_count;
}

static bool is_by_reference(const struct abi_value *value)
{
	return value->nontrivial || (value->size > PAIR && !homogeneous_members(value));
}

/* Gives each part a register, from *next on. A value that does not fit uses them all up nevertheless. */
static bool take_registers(struct location *location, enum piece_kind kind, uint32_t size, uint32_t part,
			   unsigned *next)
{
	if (*next + align_up(size, part) / part > ARGUMENT_REGISTERS) {
		*next = ARGUMENT_REGISTERS;
		return false;
	}
	for (uint32_t offset = 0; offset < size; offset += part)
		location->pieces[location->count++] =
			(struct piece){ kind, (*next)++, offset, MIN(part, size - offset), 0 };
	return true;
}

static void place_argument(struct abi_value *value, struct supply *supply)
{
	struct location *location = &value->location;
	unsigned members = homogeneous_members(value);

	*location = (struct location){ .indirect = is_by_reference(value) };
	uint32_t size = location->indirect ? WORD : value->size;
	uint32_t alignment = !location->indirect && value->natural_alignment >= PAIR ? PAIR : WORD;

	if (!members)
		supply->general = align_up(supply->general, alignment / WORD);
	if (members ? take_registers(location, PIECE_VECTOR, size, size / members, &supply->vector)
		    : take_registers(location, PIECE_GENERAL, size, WORD, &supply->general))
		return;
	supply->stack = align_up(supply->stack, alignment);
	location->pieces[location->count++] =
		(struct piece){ PIECE_MEMORY, BASE_STACK_POINTER, 0, size, (int64_t)supply->stack };
	supply->stack += align_up(size, WORD);
}

static void place_function(struct abi_call *call)
{
	struct supply supply = { 0 };

	if (is_by_reference(&call->result))
		call->result.location = (struct location){ true, 1, { aarch64_conventions.result_pointer } };
	else
		place_argument(&call->result, &(struct supply){ 0 });
	for (size_t i = 0; i < call->count; i++)
		place_argument(&call->parameters[i], &supply);

	call->variadic = (struct variadic_area){
		.general_count = ARGUMENT_REGISTERS - supply.general,
		.vector_first = supply.vector,
		.vector_count = ARGUMENT_REGISTERS - supply.vector,
		.stack_offset = supply.stack,
		.list_form = VA_LIST_AAPCS,
	};
	for (unsigned i = 0; i < call->variadic.general_count; i++)
		call->variadic.general[i] = supply.general + i;
}

static struct location in_word(const struct abi_value *value, uint8_t number)
{
	return (struct location){ .count = 1,
				  .pieces = { { PIECE_GENERAL, number, 0, MIN(value->size, WORD), 0 } } };
}

static void place_syscall(struct abi_call *call)
{
	call->result.location = in_word(&call->result, 0);
	for (size_t i = 0; i < call->count; i++)
		call->parameters[i].location =
			i < SYSCALL_REGISTERS ? in_word(&call->parameters[i], i) : (struct location){ 0 };
	call->variadic = (struct variadic_area){ 0 };
}

const struct abi aarch64_abi = {
	.name = "aarch64",
	.model = { .word_size = 8,
		   .int64_alignment = 8,
		   .long_double_size = 16,
		   .long_double_alignment = 16,
		   .char_is_unsigned = true },
	.place_function = place_function,
	.place_syscall = place_syscall,
	.conventions = &aarch64_conventions,
};
