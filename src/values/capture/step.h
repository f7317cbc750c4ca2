/*
 * The inside of a plan, which plan.c writes and capture.c runs.
 *
 * A plan is a head, the pieces to copy, and a tree of steps. A step is followed by its expression's
 * operations and then by its children. Types are unrolled to a bounded depth, so the tree has no cycles. A
 * step's offset counts from the start of the current frame: the fixed bytes of the capture, or the last
 * target followed.
 */
#pragma once

#include "base/abi.h"
#include "values/capture/capture.h"
#include "values/capture/walk.h"
#include "values/expression.h"

#define PLAN_PART __attribute__((packed, aligned(4), may_alias))

enum {
	STEP_DEPTH_MAX = 20, /* bounds the stack */
	FORMAT_SIZE_MAX = 4096,
	FORMAT_ARGUMENTS_MAX = 32,
	COUNTED_ELEMENTS_MAX = 1 << 18,
};

struct PLAN_PART plan_head {
	uint32_t fixed_size, entry_size; /* of the fixed bytes of this capture, and of the entry's */
	uint16_t piece_count;
	uint16_t word_count; /* the pieces that are one word of the registers, which come first */
	bool at_exit;
	bool has_gaps; /* the pieces do not fill the fixed bytes */
	bool can_fail;
	uint8_t result_register;
	uint64_t failure_mask, failure_low, failure_span;
};

/* A piece of a location, with its offset in the capture. A word's number is its index in struct
 * register_values. */
struct PLAN_PART move {
	uint8_t kind, number;
	uint16_t size;
	uint32_t offset;
	int64_t operand;
};

enum step_kind {
	STEP_ARGUMENTS, /* at exit: the children's frame is the entry's capture */
	STEP_COMPUTE,	/* stores the expression's value in size bytes */
	STEP_DESCRIBE,	/* a descriptor of size bytes */
	STEP_TRIM,	/* clears what follows the NUL in a string of size bytes */
	STEP_NOTE,	/* copies an address of size bytes into a block whose kind is limit */
	STEP_EACH,	/* the children's frames are limit elements of size bytes, in place */
	STEP_SWITCH,	/* runs the first child, a STEP_CASE, whose range holds the expression's value */
	STEP_CASE,
	STEP_TOTAL,  /* the children's strings share the expression's number of bytes */
	STEP_TARGET, /* follows a pointer to size bytes, or to as few as the expression says */
	STEP_ARRAY,  /* follows one to at most limit elements of size bytes; the expression is their number */
	STEP_FORMAT, /* at entry, captures the arguments of a format whose characters have size bytes */
	STEP_PYTHON, /* captures a Python call: see python.h */
	STEP_SCANNED,	/* at exit, captures what scanf stored; offset is that of the BLOCK_ARGUMENTS */
	STEP_TRANSLATE, /* the value is a process ID, which may be of another namespace */
	STEP_DEFERRED	/* the value has a deferred type */
};

enum step_flag {
	STEP_ON_SUCCESS = 1 << 0,
	STEP_IN_PLACE = 1 << 1, /* there is no pointer: the array lies at offset in the frame's own memory */
	STEP_TERMINATED = 1 << 2,
	STEP_TEXT = 1 << 3,
	STEP_COUNTED = 1 << 4,
	STEP_RECURSIVE = 1 << 5, /* its target may be one that an outer frame holds */
	STEP_SCANF = 1 << 6,
	STEP_VA_LIST = 1 << 7,
	STEP_PARTIAL = 1 << 8,	      /* the target is larger than size */
	STEP_DESCRIBE_BITS = 1 << 9,  /* each set bit of the array is a descriptor */
	STEP_FALLS_THROUGH = 1 << 10, /* a case that has the children of the next one */
	STEP_LOOKS_AHEAD =
		1 << 11,       /* an array that is cut at limit is broken if the next element is unreadable */
	STEP_WALKED = 1 << 15, /* a struct walk comes between its operations and its children */
};

struct PLAN_PART step {
	uint8_t kind; /* enum step_kind */
	uint8_t operation_count;
	uint16_t flags;	 /* enum step_flag */
	uint32_t length; /* in bytes, with its operations and children */
	union PLAN_PART {
		struct PLAN_PART {
			uint32_t offset, size, limit;
			uint32_t word_size;
		};
		struct PLAN_PART {
			int64_t low, high;
		};
	};
};

/* The frames that an operation can read: one of these two, or the one that many levels out. */
enum { FRAME_ARGUMENTS = 0xfe, FRAME_RESULT = 0xff };

/* A term whose names have been resolved: all that read a value are TERM_FIELD. */
struct PLAN_PART operation {
	uint8_t kind, access;
	uint8_t frame;
	struct integer_shape shape;  /* of the value */
	struct integer_shape target; /* of what it points to, unless ACCESS_VALUE */
	uint8_t target_offset;	     /* of that integer, from the address */
	int64_t value;		     /* the constant, or the offset in the frame */
};

/* Takes the place of a STEP_FORMAT's children. */
struct __attribute__((may_alias)) format_step {
	uint32_t list_offset; /* of the va_list, if STEP_VA_LIST */
	struct data_model model;
	struct variadic_area area;
};

static inline const struct step *plan_first_step(const struct plan *plan)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;

	return (const struct step *)((const struct move *)(head + 1) + head->piece_count);
}

static inline const struct step *plan_end(const struct plan *plan)
{
	return (const struct step *)((const uint8_t *)plan + plan->size);
}

static inline const struct operation *step_operations(const struct step *step)
{
	return (const struct operation *)(step + 1);
}

static inline const struct walk *step_walk(const struct step *step)
{
	return (const struct walk *)(step_operations(step) + step->operation_count);
}

static inline const struct step *step_children(const struct step *step)
{
	return (const struct step *)(step_walk(step) + !!(step->flags & STEP_WALKED));
}

static inline const struct step *step_next(const struct step *step)
{
	return (const struct step *)((const uint8_t *)step + step->length);
}

static inline void capture_store(uint8_t *to, uint64_t number, uint32_t size)
{
	uint32_t half = (uint32_t)number;

	if (size == sizeof(number)) {
		__builtin_memcpy(to, &number, sizeof(number));
	} else if (size == sizeof(half)) {
		__builtin_memcpy(to, &half, sizeof(half));
	} else {
		for (uint32_t i = 0; i < size; i++, number >>= 8)
			to[i] = (uint8_t)number;
	}
}

static inline bool plan_has_failed(const struct plan_head *head, const struct register_values *registers)
{
	uint64_t result = registers->general[head->result_register];

	return head->can_fail && (result & head->failure_mask) - head->failure_low <= head->failure_span;
}

/* The first part of any run: copies the pieces that are words. Returns the size of the fixed bytes. */
static inline uint32_t capture_registers(const struct plan *plan, const struct register_values *registers,
					 uint8_t *out)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct move *move = (const struct move *)(head + 1), *end = move + head->word_count;

	if (head->has_gaps)
		__builtin_memset(out, 0, head->fixed_size);
	for (uint64_t word; move < end; move++) {
		__builtin_memcpy(&word, (const uint8_t *)registers + move->number * sizeof word, sizeof word);
		capture_store(out + move->offset, word + (uint64_t)move->operand, move->size);
	}
	return head->fixed_size;
}
