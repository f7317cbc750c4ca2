/* The interpreter of plans. Freestanding: see capture.h. */
#include "base/inlining.h"
#include "values/capture/capture_run.h"

enum { CURRENT_DIRECTORY = -100 }; /* AT_FDCWD */

static void run_steps(struct run *run, const struct step *step, const struct step *end,
		      const struct capture_frame *frame);

static void move_from_memory(struct run *run, const struct move *move, address_t base)
{
	uint8_t *to = run->out + move->offset;

	if (run_read(run, base + (address_t)move->operand, to, move->size) < move->size) {
		__builtin_memset(to, 0, move->size);
		run_open_block(run, move->offset, BLOCK_LOST);
	}
}

static void move_from_entry(struct run *run, const struct move *move)
{
	uint64_t number = 0;

	if (!frame_load_word(&run->arguments, 0, sizeof(number), &number))
		run_open_block(run, move->offset, BLOCK_LOST);
	capture_store(run->out + move->offset, number, move->size);
}

static void run_move(struct run *run, const struct move *move)
{
	const struct register_values *registers = run->source->registers;
	uint8_t *to = run->out + move->offset;
	uint64_t operand = (uint64_t)move->operand;

	if (move->kind == PIECE_VECTOR)
		__builtin_memcpy(to, registers->vector[move->number] + operand, move->size);
	else if (move->kind == PIECE_EXTENDED)
		__builtin_memcpy(to, registers->extended[move->number], move->size);
	else if (move->kind == PIECE_STATIC)
		move_from_memory(run, move, run->source->bias);
	else if (move->kind == PIECE_ADDRESS)
		capture_store(to, run->source->bias + operand, move->size);
	else if (move->kind == PIECE_CONSTANT)
		capture_store(to, operand, move->size);
	else if (move->kind == PIECE_AT_ENTRY)
		move_from_entry(run, move);
	else if (move->number == BASE_STACK_POINTER)
		move_from_memory(run, move, registers->sp);
	else
		move_from_memory(run, move, registers->general[move->number]);
}

/* Looks among the kept bytes of the entry's capture for what a parameter pointed to then. */
static bool load_old_target(const struct run *run, const struct operation *operation, uint64_t *number)
{
	const struct capture_frame *entry = &run->arguments;

	for (uint64_t at = run->entry_size; at + sizeof(struct block) <= entry->size;) {
		const struct block *block = (const struct block *)(entry->bytes + at);

		at += sizeof(*block);
		if (block->owner == operation->value && block->kind == BLOCK_TARGET)
			return block->size >= operation->target.size &&
			       frame_load(entry, at, operation->target, number);
		at += block->size;
	}
	return false;
}

static int look_up(const struct run *run, enum lookup what, int number)
{
	const struct capture_source *source = run->source;

	return source->look_up && number >= 0 ? source->look_up(source->memory.context, what, number) : -1;
}

static bool load(const struct run *run, const struct operation *operation, const struct capture_frame *frame,
		 uint64_t *number)
{
	uint8_t bytes[INTEGER_EXTENT_MAX];

	if (operation->frame == FRAME_ARGUMENTS)
		frame = &run->arguments;
	else if (operation->frame == FRAME_RESULT)
		frame = &run->result;
	else
		for (unsigned level = 0; level < operation->frame; level++)
			frame = frame->outer;

	if (!frame_load(frame, (uint64_t)operation->value, operation->shape, number))
		return false;
	if (operation->access == ACCESS_VALUE)
		return true;
	if (operation->access >= ACCESS_NETLINK) {
		*number = look_up(run,
				  operation->access == ACCESS_NETLINK ? LOOKUP_NETLINK
				  : operation->access == ACCESS_BPF   ? LOOKUP_BPF
								      : LOOKUP_READ_ONLY,
				  (int)*number);
		return true;
	}
	if (operation->access == ACCESS_OLD_TARGET && load_old_target(run, operation, number))
		return true;
	if (run_read(run, *number + operation->target_offset, bytes, operation->target.size) <
	    operation->target.size)
		return false;
	*number = integer_load(bytes, operation->target);
	return true;
}

/* Not inlined, to keep its stack out of the recursion. */
static OUT_OF_LINE bool evaluate(const struct run *run, const struct step *step,
				 const struct capture_frame *frame, int64_t *result)
{
	const struct operation *operation = step_operations(step);
	int64_t stack[EXPRESSION_TERMS_MAX];
	unsigned top = 0;

	for (unsigned i = 0; i < step->operation_count; i++, operation++) {
		uint64_t number = (uint64_t)operation->value;

		if (!term_is_operator(operation->kind)) {
			if (operation->kind == TERM_STACK)
				number = run->source->registers->sp;
			else if (operation->kind == TERM_FIELD && !load(run, operation, frame, &number))
				return false;
			stack[top++] = (int64_t)number;
		} else if (top >= 2) {
			top--;
			stack[top - 1] = term_apply(operation->kind, stack[top - 1], stack[top]);
		}
	}
	if (top == 1)
		*result = stack[0];
	return top == 1;
}

/*
 * Leaves *length alone if the step has no expression. False if it is negative, and not merely a huge size_t.
 */
static bool evaluate_length(const struct run *run, const struct step *step, const struct capture_frame *frame,
			    uint64_t *length)
{
	int64_t number;

	if (!step->operation_count)
		return true;
	if (!evaluate(run, step, frame, &number))
		return false;
	const struct operation *first = step_operations(step);

	*length = (uint64_t)number;
	return number >= 0 || (step->operation_count == 1 && !first->shape.is_signed);
}

/* Runs the step's children on each of the elements that fill all of the frame. */
static IN_LINE void run_elements(struct run *run, const struct step *step, struct capture_frame all)
{
	const struct step *first = step_children(step), *end = step_next(step);

	for (uint32_t at = 0; first < end && at < all.size; at += step->size) {
		struct capture_frame element = { all.bytes + at, least(all.size - at, step->size),
						 all.owner + at, all.address ? all.address + at : 0,
						 all.outer };

		run_steps(run, first, end, &element);
	}
}

static void describe_as(struct run *run, uint32_t owner, int fd, uint32_t room)
{
	const struct capture_source *source = run->source;
	struct block *block = NULL;

	if (source->describe_descriptor && (fd >= 0 || fd == CURRENT_DIRECTORY) &&
	    run_has_room(run, sizeof(*block) + room))
		block = run_open_block(run, owner, BLOCK_DESCRIPTION);
	if (block) {
		size_t size =
			source->describe_descriptor(source->memory.context, fd, (char *)(block + 1), room);

		run_close_block(run, block, least(size, room));
	}
}

static OUT_OF_LINE void describe_bits(struct run *run, const struct block *set)
{
	enum { ROOM = 4096 };
	const uint8_t *bytes = (const uint8_t *)(set + 1);

	for (uint32_t fd = 0; fd / 8 < set->size; fd++)
		if (bytes[fd / 8] >> fd % 8 & 1)
			describe_as(run, OWNER_DESCRIPTOR | fd, (int)fd, ROOM);
}

static bool is_being_captured(const struct capture_frame *frame, address_t address, uint32_t size)
{
	for (; frame; frame = frame->outer)
		if (frame->address == address && frame->size == size)
			return true;
	return false;
}

/* Turns a STEP_TARGET or STEP_ARRAY into what it reads. Not inlined, as evaluate(). */
static OUT_OF_LINE struct block *capture_target(struct run *run, const struct step *step,
						const struct capture_frame *frame, address_t address)
{
	struct array_request request = { address, UINT64_MAX, step->size, step->limit,
					 .terminated = step->flags & STEP_TERMINATED };
	uint32_t owner = frame->owner + step->offset;

	request.looks_ahead = step->flags & STEP_LOOKS_AHEAD;
	if (step->kind == STEP_TARGET)
		request = (struct array_request){ address, step->size + !!(step->flags & STEP_PARTIAL), 1,
						  .limit = step->size };
	uint64_t length = request.length;

	if (!evaluate_length(run, step, frame, &length))
		return NULL;
	request.length = least(request.length, length);

	if (step->flags & STEP_RECURSIVE && is_being_captured(frame, address, step->size))
		return run_open_block(run, owner, BLOCK_CYCLE);
	if (step->flags & STEP_WALKED)
		return run_walk(run, step, frame, &request);
	if (step->flags & STEP_COUNTED) {
		run_count_array(run, owner, &request);
		return NULL;
	}
	if (step->flags & STEP_TEXT && !request.terminated && run->total != UINT64_MAX) {
		request.length = least(request.length, run->total);
		run->total -= request.length;
	}
	return run_capture_array(run, owner, &request);
}

static void follow(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	address_t address = 0;

	if (!(step->flags & STEP_IN_PLACE))
		frame_load_word(frame, step->offset, step->word_size, &address);
	else if (frame->address)
		address = frame->address + step->offset;
	if (!address)
		return;
	const struct block *block = capture_target(run, step, frame, address);

	if (block && step->flags & STEP_DESCRIBE_BITS)
		describe_bits(run, block);
	if (block && step_children(step) < step_next(step)) {
		const uint8_t *bytes = (const uint8_t *)(block + 1);

		if (step->flags & STEP_WALKED) /* the elements have no one address */
			address = 0;
		run_elements(run, step,
			     (struct capture_frame){ bytes, block->size, bytes - run->out, address, frame });
	}
}

static void describe(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	uint64_t number;

	if (frame_load_word(frame, step->offset, step->size, &number))
		describe_as(run, frame->owner + step->offset, (int)number, step->limit);
}

static void translate_pid(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	uint64_t theirs = 0;

	frame_load_word(frame, step->offset, step->size, &theirs);
	/* A negative ID is that of a process group, except for -1, which stands for every process. */
	int id = (int)((int)theirs < -1 ? -theirs : theirs);
	int ours = id > 0 ? look_up(run, LOOKUP_PID, id) : -1;

	if (ours < 0 || !run_has_room(run, sizeof(struct block) + sizeof(ours)))
		return;
	struct block *block = run_open_block(run, frame->owner + step->offset, BLOCK_DESCRIPTION);

	capture_store((uint8_t *)(block + 1), ours, sizeof(ours));
	run_close_block(run, block, sizeof(ours));
}

static void note_address(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	address_t address = 0;

	frame_load_word(frame, step->offset, step->size, &address);
	if (!address || !run_has_room(run, sizeof(struct block) + sizeof(address)))
		return;
	struct block *block = run_open_block(run, frame->owner + step->offset, step->limit);

	capture_store((uint8_t *)(block + 1), address, sizeof(address));
	run_close_block(run, block, sizeof(address));
}

static void trim(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	uint32_t at = step->offset, end = least((uint64_t)step->offset + step->size, frame->size);

	while (at < end && frame->bytes[at])
		at++;
	if (at < end)
		__builtin_memset(run->out + frame->owner + at, 0, end - at);
}

static void run_each(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	if (step->offset < frame->size)
		run_elements(run, step,
			     (struct capture_frame){
				     frame->bytes + step->offset,
				     least(frame->size - step->offset, (uint64_t)step->size * step->limit),
				     frame->owner + step->offset,
				     frame->address ? frame->address + step->offset : 0, frame });
}

static void run_switch(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	int64_t selector;

	if (!evaluate(run, step, frame, &selector))
		return;
	for (const struct step *one = step_children(step); one < step_next(step); one = step_next(one)) {
		if (selector >= one->low && selector <= one->high) {
			while (one->flags & STEP_FALLS_THROUGH && step_next(one) < step_next(step))
				one = step_next(one);
			run_steps(run, step_children(one), step_next(one), frame);
			return;
		}
	}
}

static void run_total(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	uint64_t outer = run->total;

	if (evaluate_length(run, step, frame, &run->total))
		run_steps(run, step_children(step), step_next(step), frame);
	run->total = outer;
}

static void run_step(struct run *run, const struct step *step, const struct capture_frame *frame)
{
	int64_t number;

	switch (step->kind) {
	case STEP_ARGUMENTS:
		run_steps(run, step_children(step), step_next(step), &run->arguments);
		break;
	case STEP_COMPUTE:
		if (evaluate(run, step, frame, &number))
			capture_store(run->out + step->offset, (uint64_t)number, step->size);
		else
			run_open_block(run, step->offset, BLOCK_LOST);
		break;
	case STEP_DESCRIBE:
		describe(run, step, frame);
		break;
	case STEP_TRANSLATE:
		translate_pid(run, step, frame);
		break;
	case STEP_TRIM:
		trim(run, step, frame);
		break;
	case STEP_NOTE:
		note_address(run, step, frame);
		break;
	case STEP_EACH:
		run_each(run, step, frame);
		break;
	case STEP_SWITCH:
		run_switch(run, step, frame);
		break;
	case STEP_TOTAL:
		run_total(run, step, frame);
		break;
	case STEP_FORMAT:
		run_format(run, step);
		break;
	case STEP_PYTHON:
		run_python(run, step);
		break;
	case STEP_DEFERRED:
		if (run->source->note_deferral)
			run->source->note_deferral(run->source->memory.context);
		break;
	case STEP_SCANNED:
		if (evaluate(run, step, frame, &number))
			run_scanned(run, step, number);
		break;
	default:
		follow(run, step, frame);
	}
}

static void run_steps(struct run *run, const struct step *step, const struct step *end,
		      const struct capture_frame *frame)
{
	for (; step < end; step = step_next(step))
		if (!(run->failed && step->flags & STEP_ON_SUCCESS))
			run_step(run, step, frame);
}

/* Goes on from the first piece that is not a word. */
static OUT_OF_LINE uint32_t run_rest(const struct plan *plan, const struct move *move,
				     const struct capture_source *source, struct capture entry, uint8_t *out,
				     uint32_t room)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct move *moves_end = (const struct move *)(head + 1) + head->piece_count;
	struct run run = { .source = source,
			   .entry_size = head->entry_size,
			   .out = out,
			   .used = head->fixed_size,
			   .room = least(room, plan->capture_max),
			   .total = UINT64_MAX };

	/* Field by field: the CPU stalls on a copy of a struct whose small fields have just been written. */
	run.arguments.bytes = run.result.bytes = out;
	run.arguments.size = run.result.size = head->fixed_size;
	if (head->at_exit) {
		run.arguments.bytes = entry.bytes;
		run.arguments.size = least(entry.size, plan->kept);
		run.arguments.owner = OWNER_AT_ENTRY;
		run.failed = plan_has_failed(head, source->registers);
	}
	for (; move < moves_end; move++)
		run_move(&run, move);
	run_steps(&run, plan_first_step(plan), plan_end(plan), &run.result);
	return run.full && room < plan->capture_max ? room : run.used;
}

uint32_t capture_run(const struct plan *plan, const struct capture_source *source, struct capture entry,
		     uint8_t *out, uint32_t room)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct move *move = (const struct move *)(head + 1) + head->word_count;

	if (room < head->fixed_size)
		return room;
	capture_registers(plan, source->registers, out);
	if ((const void *)move == plan_end(plan))
		return head->fixed_size;
	return run_rest(plan, move, source, entry, out, room);
}
