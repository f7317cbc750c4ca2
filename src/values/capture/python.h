/*
 * Captures a call of a Python function, at the entry and the return of CPython's frame evaluator. It reads
 * the interpreter's objects and runs none of its code. Freestanding: see capture.h.
 *
 * The capture of an entry is a struct python_entry, the function's names, and then an ordinary capture for
 * the signature that values/python.h makes. The capture of a return is an ordinary one.
 */
#pragma once

#include "values/capture/capture.h"

enum { PYTHON_PARAMETERS_MAX = 32, PYTHON_NAME_MAX = 4095 };
enum { PYTHON_LINKS_MAX = 1 << 16 }; /* in a list of the program's, which may be a cycle */

/* The offsets that differ between versions of CPython for 64-bit processors. 0 if a version has no such
 * field. */
struct python_layout {
	uint16_t minor;	    /* as in 3.11 */
	uint16_t evaluator; /* in PyInterpreterState; 0 if every call enters the evaluator anyway */
	uint16_t ascii_text, wide_text, tuple_items;
	struct {
		uint16_t id, frame, cframe, status, exception, recursion_left;
	} thread;
	struct {
		uint16_t previous, code, globals, instruction, owner, locals;
	} frame;
	struct {
		uint16_t flags, argument_count, first_line, local_names, file, name, lines, bytecode;
	} code;
};

/* Those that are the same in all. */
enum {
	PYTHON_THREAD_NEXT = 8,
	PYTHON_THREAD_INTERPRETER = 16,
	PYTHON_OBJECT_SIZE = 16,
	PYTHON_BYTES_TEXT = 32
};

/* Takes the place of a STEP_PYTHON's children. */
struct __attribute__((may_alias)) python_step {
	struct python_layout layout;
	bool at_exit, has_values;
	uint32_t string_size, elements;
};

struct python_entry {
	address_t thread_state, frame; /* the evaluator's arguments */
	uint32_t names_size;	       /* a multiple of 8 */
	int32_t recursion_left;	       /* of the budget for recursion in C, in the versions that count one */
	uint8_t is_call;	       /* else the frame only makes a generator */
	uint8_t enters_always;	       /* the interpreter's frame evaluator is set, or need not be */
	uint8_t unused[6];
};

/* Terminated UTF-8 strings follow: the function's name, its module's, its file, and its parameters' names. */
struct python_names {
	uint32_t first_line;
	uint16_t parameter_count;
	uint16_t has_more_parameters;
};

enum { PYTHON_NAMES_MAX = sizeof(struct python_names) + 3 * (PYTHON_NAME_MAX + 1) }; /* with the parameters */

enum python_kind {
	PYTHON_UNBOUND,
	PYTHON_NONE,
	PYTHON_BOOL,
	PYTHON_INT,
	PYTHON_FLOAT,
	PYTHON_STR, /* up to PYTHON_RAISED, word is an address, and a block has what is shown of the object */
	PYTHON_BYTES,
	PYTHON_LIST, /* its elements */
	PYTHON_TUPLE,
	PYTHON_OBJECT,	   /* the name of its type */
	PYTHON_COLLECTION, /* the same, and length is set */
	PYTHON_RAISED,	   /* two values: the name of the exception's type, and its arguments */
	PYTHON_UNSIGNED,   /* an int from 2^63 on */
};

struct __attribute__((packed, may_alias)) python_value {
	uint64_t word;
	uint32_t length;
	uint32_t kind; /* enum python_kind */
};

/* What the agent needs to find a thread's Python frames. All zero until a stop has found them. */
struct python_thread {
	address_t state;
	struct python_layout layout;
};

/* When a thread's entries need the supervisor: see runtimes/python_calls.c. */
struct python_guard {
	struct range deep_stack;
	int32_t recursion_floor;
	bool is_known, is_paused;
};

static inline bool python_is_deep(const struct python_guard *guard, const struct python_entry *entry,
				  address_t sp)
{
	return range_contains(guard->deep_stack, sp) || entry->recursion_left < guard->recursion_floor;
}

static inline bool python_guard_allows(const struct python_guard *guard, const struct python_entry *entry,
				       address_t sp)
{
	if (!guard->is_known || entry->enters_always == guard->is_paused)
		return false;
	return guard->is_paused || !entry->is_call || !python_is_deep(guard, entry, sp);
}

/* The word at an address, as a reference to an object: without the tag bits that 3.14 adds. 0 if unreadable.
 */
address_t python_reference(const struct memory_reader *memory, address_t address);

/*
 * Writes the names of the function that a frame runs, without its parameters, to a buffer of PYTHON_NAMES_MAX
 * bytes.
 */
void python_name_frame(const struct memory_reader *memory, const struct python_layout *layout,
		       address_t frame, uint8_t *names);

/* How many bytes into its code a frame is. Negative before the first instruction. */
int64_t python_frame_offset(const struct memory_reader *memory, const struct python_layout *layout,
			    address_t frame);

/*
 * A hash of all that a frame's name and line are made from. It is not made from addresses, which other code
 * may have next. It has the top bit set, unlike any address of code. 0 if the frame's code is huge.
 */
uint64_t python_frame_key(const struct memory_reader *memory, const struct python_layout *layout,
			  address_t frame);
