#include "values/capture/python_stack.h"

#include "values/capture/python_objects.h"

enum {
	RUN_SEARCH_MAX = 256,
	OWNED_BY_C = 3, /* this owner and higher ones, from 3.12 */
	CFRAME_PREVIOUS_3_10 = 8,
	CFRAME_PREVIOUS_3_11 = 16,
};

/* From 3.12, each run starts with a frame that stands for its caller in C, and lies on the C stack. */
static bool is_c_frame(const struct python_walk *walk, address_t frame)
{
	return walk->layout->minor >= 12 &&
	       object_field(walk->memory, frame, walk->layout->frame.owner, 1) >= OWNED_BY_C;
}

static bool starts_run(const struct python_walk *walk, address_t frame)
{
	if (walk->layout->minor == 11) /* is_entry comes just before the owner */
		return object_field(walk->memory, frame, walk->layout->frame.owner - 1, 1);
	return walk->layout->minor < 11 || is_c_frame(walk, frame);
}

/* The interpreter's own shims have no line. */
static bool is_shim(const struct python_walk *walk, address_t frame)
{
	return is_c_frame(walk, frame) ||
	       !object_field(walk->memory, python_reference(walk->memory, frame + walk->layout->frame.code),
			     walk->layout->code.first_line, sizeof(uint32_t));
}

static address_t previous_frame(const struct python_walk *walk, address_t frame)
{
	return object_word(walk->memory, frame, walk->layout->frame.previous);
}

static address_t find_anchor(struct python_walk *walk)
{
	address_t anchor = walk->cframe;

	if (walk->layout->minor < 12) {
		walk->cframe =
			object_word(walk->memory, anchor,
				    walk->layout->minor == 10 ? CFRAME_PREVIOUS_3_10 : CFRAME_PREVIOUS_3_11);
		return anchor;
	}
	anchor = walk->frame;
	for (unsigned count = 0; anchor && count < RUN_SEARCH_MAX; count++) {
		if (is_c_frame(walk, anchor))
			return anchor;
		anchor = previous_frame(walk, anchor);
	}
	return 0;
}

struct python_walk python_walk_start(const struct memory_reader *memory, const struct python_layout *layout,
				     address_t state)
{
	struct python_walk walk = { .memory = memory, .layout = layout };
	/* 3.11 and 3.12 keep the current frame in a record on the C stack. */
	bool is_indirect = layout->minor == 11 || layout->minor == 12;

	if (layout->thread.cframe)
		walk.cframe = object_word(memory, state, layout->thread.cframe);
	walk.frame = object_word(memory, is_indirect ? walk.cframe : state, layout->thread.frame);
	walk.anchor = walk.frame ? find_anchor(&walk) : 0;
	return walk;
}

address_t python_walk_next(struct python_walk *walk)
{
	while (walk->frame && !walk->run_has_ended) {
		address_t frame = walk->frame;

		walk->run_has_ended = starts_run(walk, frame);
		walk->frame = ++walk->links < PYTHON_LINKS_MAX ? previous_frame(walk, frame) : 0;
		if (!is_shim(walk, frame))
			return frame;
	}
	walk->run_has_ended = false;
	walk->anchor = walk->frame ? find_anchor(walk) : 0;
	return 0;
}
