/*
 * A calling convention: how large C's types are, and where a call's values lie. Each architecture has one
 * constant descriptor, whose functions are pure. Every supported architecture is little-endian.
 */
#pragma once

#include "base/registers.h"

enum { LOCATION_PIECES_MAX = 8, ABI_LEAVES_MAX = 32, ABI_GENERAL_ARGUMENTS_MAX = 8 };

enum { X87_SIZE = 10 }; /* the bytes of an 80-bit float that are not padding */

/* A base register that stands for the stack pointer, whatever its DWARF number. */
enum { BASE_STACK_POINTER = 0xff };

enum piece_kind {
	PIECE_GENERAL,	/* the low bytes of general[number] + operand */
	PIECE_VECTOR,	/* the bytes of vector[number], from byte operand on */
	PIECE_EXTENDED, /* the bytes of extended[number] */
	PIECE_MEMORY,	/* in memory, at general[number] + operand; number may be BASE_STACK_POINTER */
	PIECE_STATIC,	/* in memory, at the module's bias + operand */
	PIECE_ADDRESS,	/* the number bias + operand itself */
	PIECE_CONSTANT, /* the low bytes of operand */
	PIECE_AT_ENTRY, /* for a result: general[number] as it was at the function's entry */
	PIECE_KINDS
};

/* Where the bytes from offset to offset + size of a value are. Registers are those of register_values. */
struct piece {
	uint8_t kind; /* enum piece_kind */
	uint8_t number;
	uint16_t offset;
	uint32_t size;
	int64_t operand;
};

/* Whether a capture can fail to get it. */
static inline bool piece_may_be_lost(const struct piece *piece)
{
	return piece->kind == PIECE_MEMORY || piece->kind == PIECE_STATIC || piece->kind == PIECE_AT_ENTRY;
}

/* Pieces go by offset. Bytes that no piece covers are optimized out; with no pieces, the whole value is. */
struct location {
	bool indirect; /* the pieces make up the address of the value, not the value */
	uint8_t count;
	struct piece pieces[LOCATION_PIECES_MAX];
};

enum va_list_form { VA_LIST_NONE, VA_LIST_SYSTEM_V, VA_LIST_AAPCS, VA_LIST_POINTER };

/* Where the arguments after the last named one go. */
struct variadic_area {
	uint8_t general[ABI_GENERAL_ARGUMENTS_MAX]; /* the free registers, in order of use */
	uint8_t general_count;
	uint8_t vector_first, vector_count;
	uint32_t stack_offset; /* of the first free slot, from the stack pointer at entry */
	uint8_t list_form;     /* enum va_list_form */
	/* In a System V va_list, the offsets at which the saved general and vector registers end. */
	uint8_t saved_general_end, saved_vector_end;
};

enum leaf_class { LEAF_INTEGER, LEAF_FLOAT, LEAF_X87, LEAF_VECTOR };

/* A scalar inside a value. */
struct abi_leaf {
	uint8_t kind; /* enum leaf_class */
	uint8_t size;
	uint16_t offset;
};

/* All that a convention needs to know of a type. A void or empty value has no leaves. */
struct abi_value {
	uint32_t size, alignment;
	uint32_t natural_alignment; /* leaving out an attribute on the type as a whole */
	bool nontrivial;	    /* a C++ class that may not be copied bit by bit */
	bool aggregate;		    /* a struct, union or array, even of one scalar or of none */
	bool complex;
	bool open_ended; /* it holds an array of no elements */
	bool irregular;	 /* it has a misaligned member, or more leaves than fit here */
	uint8_t leaf_count;
	struct abi_leaf leaves[ABI_LEAVES_MAX];
	struct location location; /* the answer */
};

struct abi_call {
	struct abi_value result;
	struct abi_value *parameters;
	size_t count;
	struct variadic_area variadic; /* the answer */
};

/* The sizes of the C types that differ between ABIs. */
struct data_model {
	uint8_t word_size;	 /* long and pointers */
	uint8_t int64_alignment; /* long long and double, inside a struct */
	uint8_t long_double_size, long_double_alignment;
	bool long_double_is_x87; /* else it is IEEE binary128 */
	bool char_is_unsigned;	 /* and wchar_t too */
};

struct abi {
	const char *name; /* also the folder, among the shipped prototypes, of those that are its own */
	struct data_model model;
	/* These fill in each location: parameters as at the first instruction, the result as after return. */
	void (*place_function)(struct abi_call *call);
	void (*place_syscall)(struct abi_call *call);
	const struct conventions *conventions;
};
