#include "values/capture/plan.h"

#include "values/capture/compiler.h"

static uint64_t compile_parameter(struct compiler *compiler, const struct parameter *parameter,
				  struct value_position at)
{
	compiler->size_end = compiler->code->len + PARAMETER_PLAN_SIZE_MAX;
	compiler->visits = compiler->fields = 0;
	at.offset = parameter->offset;
	return parameter->location.count || parameter->computed.count
		       ? compile_value(compiler, parameter->type, at)
		       : 0;
}

/* It comes before any other block, so that scanf's pointers are among the bytes kept for the exit. */
static uint64_t compile_format(struct compiler *compiler)
{
	const struct signature *signature = compiler->signature;
	const struct parameter *format = signature_format(signature), *list = signature_va_list(signature);
	const struct term result = { .kind = TERM_RESULT };
	struct value_position at = { 0 };
	uint32_t start;

	if (!format || !format->location.count)
		return 0;
	bool scanf = format->type->display == DISPLAY_SCANF;
	struct step step = { .kind = STEP_FORMAT,
			     .flags = (scanf ? STEP_SCANF : 0) | (list ? STEP_VA_LIST : 0),
			     .offset = format->offset,
			     .size = format->type->target->target->size,
			     .limit = bounded(compiler->limits->string_size),
			     .word_size = format->type->size };

	if (compiler->phase == PLAN_ENTRY) {
		struct format_step details = { list ? list->offset : 0, signature->model, signature->rest };

		step_open(compiler, step, (struct expression){ 0 }, &at, &start);
		g_byte_array_append(compiler->code, (const uint8_t *)&details, sizeof(details));
		step_close(compiler, start);
		compiler->plan->register_groups |= scanf || list ? 0 : REGISTERS_VECTOR;
	} else if (scanf) {
		step.kind = STEP_SCANNED;
		step.offset = signature->entry_size;
		step_add(compiler, step, (struct expression){ &result, 1 }, at);
		compiler_keep(compiler, CAPTURE_KEPT_MAX);
	} else {
		return 0;
	}
	uint64_t each = sizeof(struct variadic) + WIDE_REGISTER_SIZE + sizeof(struct block) +
			(step.limit + 1ULL) * sizeof(uint32_t);

	return bounded(sizeof(struct block) + FORMAT_ARGUMENTS_MAX * each);
}

static uint64_t compile_entry(struct compiler *compiler)
{
	const struct signature *signature = compiler->signature;
	struct value_position at = { .active = true };
	uint64_t size = compile_format(compiler);

	for (uint32_t i = 0; i < signature->count; i++) {
		const struct parameter *parameter = &signature->parameters[i];
		struct step step = { .kind = STEP_COMPUTE,
				     .offset = parameter->offset,
				     .size = parameter->size };

		if (parameter->computed.count) {
			step_add(compiler, step, parameter->computed, at);
			size += sizeof(struct block);
		}
	}
	for (uint32_t i = 0; i < signature->count; i++)
		size += compile_parameter(compiler, &signature->parameters[i], at);
	return size;
}

static uint64_t compile_exit(struct compiler *compiler)
{
	const struct signature *signature = compiler->signature;
	struct value_position at = { .kept = true };
	uint64_t size = compile_format(compiler);
	uint32_t start;

	step_open(compiler, (struct step){ .kind = STEP_ARGUMENTS }, (struct expression){ 0 }, &at, &start);
	for (uint32_t i = 0; i < signature->count; i++)
		size += compile_parameter(compiler, &signature->parameters[i], at);
	step_close_group(compiler, start);
	if (!size)
		compiler->plan->kept = 0;
	if (signature_piece_at_entry(signature))
		compiler_keep(compiler, sizeof(uint64_t));
	return size +
	       compile_parameter(compiler, &signature->result, (struct value_position){ .active = true });
}

/* Returns whether the move is now one of a word. A float or a double is the first word of its register. */
static bool make_word_move(struct move *move)
{
	if (move->kind == PIECE_VECTOR && !move->operand && move->size <= sizeof(uint64_t)) {
		move->kind = PIECE_GENERAL;
		move->number = offsetof(struct register_values, vector[move->number]) / sizeof(uint64_t);
	}
	return move->kind == PIECE_GENERAL;
}

/* Adds the pieces that are words, or the others. Returns how many bytes they fill. */
static uint32_t add_moves(struct compiler *compiler, const struct parameter *parameters, uint32_t count,
			  bool words)
{
	uint32_t filled = 0;

	for (const struct parameter *parameter = parameters; parameter < parameters + count; parameter++) {
		for (unsigned i = 0; i < parameter->location.count; i++) {
			const struct piece *piece = &parameter->location.pieces[i];
			struct move move = { piece->kind, piece->number, piece->size,
					     parameter->offset + piece->offset, piece->operand };

			if (make_word_move(&move) != words)
				continue;
			g_byte_array_append(compiler->code, (const uint8_t *)&move, sizeof(move));
			filled += move.size;
			if (piece->kind == PIECE_VECTOR || piece->kind == PIECE_EXTENDED)
				compiler->plan->register_groups |=
					piece->kind == PIECE_VECTOR ? REGISTERS_VECTOR : REGISTERS_EXTENDED;
			if (piece_may_be_lost(piece))
				compiler->plan->capture_max += sizeof(struct block);
		}
	}
	return filled;
}

/* Returns how many bytes it fills. */
static uint32_t add_move_for_result(struct compiler *compiler)
{
	const struct piece *piece = signature_piece_at_entry(compiler->signature);

	if (!piece || compiler->phase != PLAN_ENTRY)
		return 0;
	struct move move = { PIECE_GENERAL, piece->number, sizeof(uint64_t), 0, 0 };

	g_byte_array_append(compiler->code, (const uint8_t *)&move, sizeof(move));
	return move.size;
}

static void compile_head(struct compiler *compiler)
{
	const struct signature *signature = compiler->signature;
	const struct location *result = &signature->result.location;
	bool at_exit = compiler->phase == PLAN_EXIT;
	const struct parameter *values = at_exit ? &signature->result : signature->parameters;
	uint32_t count = at_exit ? 1 : signature->count,
		 moves = sizeof(struct plan) + sizeof(struct plan_head);
	struct plan_head head = { .fixed_size = at_exit ? values->size : signature->entry_size,
				  .entry_size = signature->entry_size,
				  .at_exit = at_exit,
				  .failure_mask = signature->failure.mask,
				  .failure_low = signature->failure.low,
				  .failure_span = signature->failure.span };

	if (signature->failure.kind != FAILS_NEVER && result->count &&
	    result->pieces[0].kind == PIECE_GENERAL) {
		head.can_fail = true;
		head.result_register = result->pieces[0].number;
	}
	g_byte_array_set_size(compiler->code, moves);
	uint32_t filled = add_move_for_result(compiler) + add_moves(compiler, values, count, true);

	head.word_count = (compiler->code->len - moves) / sizeof(struct move);
	filled += add_moves(compiler, values, count, false);
	head.piece_count = (compiler->code->len - moves) / sizeof(struct move);
	head.has_gaps = filled != head.fixed_size;
	memcpy(compiler->code->data + sizeof(struct plan), &head, sizeof(head));
	compiler->plan->capture_max += head.fixed_size;
}

/* A length that is one of the call's own values. A light run refuses a negative one, so its sign may be
 * masked. */
static bool has_light_length(const struct step *step)
{
	const struct operation *operations = step_operations(step);
	bool masks_sign = step->operation_count == 3 && operations[1].kind == TERM_CONSTANT &&
			  operations[1].value == INT64_MAX && operations[2].kind == TERM_AND;

	return !step->operation_count ||
	       ((step->operation_count == 1 || masks_sign) && step->kind == STEP_ARRAY &&
		operations->kind == TERM_FIELD && operations->access == ACCESS_VALUE &&
		operations->frame >= FRAME_ARGUMENTS);
}

static bool is_light_leaf(const struct step *step)
{
	unsigned flags = step->flags & ~STEP_ON_SUCCESS;

	if (step->word_size != sizeof(address_t) || !has_light_length(step))
		return false;
	return step->kind == STEP_TARGET ? !flags
					 : step->kind == STEP_ARRAY && step->size == 1 &&
						   (flags & ~STEP_TERMINATED) == STEP_TEXT;
}

/* depth is the number of pointers that may still be followed. */
static bool are_light(const struct step *step, const struct step *end, unsigned depth)
{
	for (; step < end; step = step_next(step)) {
		if (!depth || !is_light_leaf(step) ||
		    !are_light(step_children(step), step_next(step),
			       step->kind == STEP_TARGET ? depth - 1 : 0))
			return false;
	}
	return true;
}

static bool is_light(const struct plan *plan)
{
	enum { POINTERS_MAX = 2 };
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct step *step = plan_first_step(plan), *end = plan_end(plan);
	const struct move *moves = (const struct move *)(head + 1);

	if (plan->capture_max > LIGHT_CAPTURE_MAX)
		return false;
	for (unsigned i = head->word_count; i < head->piece_count; i++) {
		if (moves[i].kind != PIECE_ADDRESS)
			return false;
	}
	if (step < end && step->kind == STEP_ARGUMENTS)
		return are_light(step_children(step), step_next(step), POINTERS_MAX) &&
		       are_light(step_next(step), end, POINTERS_MAX);
	return are_light(step, end, POINTERS_MAX);
}

struct plan *plan_compile(const struct signature *signature, enum plan_phase phase,
			  const struct capture_limits *limits)
{
	if (!signature)
		return NULL;
	struct plan header;
	struct compiler compiler = { .signature = signature,
				     .plan = &header,
				     .limits = limits,
				     .phase = phase,
				     .abridged = signature->origin == ORIGIN_DEBUG && !limits->verbose &&
						 !limits->unabridged,
				     .code = g_byte_array_new() };

	memset(&header, 0, sizeof(header)); /* plans are compared as bytes */
	compile_head(&compiler);
	uint64_t size = phase == PLAN_ENTRY ? compile_entry(&compiler) : compile_exit(&compiler);

	header.capture_max = bounded(header.capture_max + size);
	header.size = compiler.code->len;
	memcpy(compiler.code->data, &header, sizeof(header));
	((struct plan *)compiler.code->data)->is_light = is_light((struct plan *)compiler.code->data);
	return (struct plan *)g_byte_array_free(compiler.code, header.capture_max == 0);
}

uint32_t plan_result_size(const struct plan *plan)
{
	const struct plan_head *head = (const struct plan_head *)plan->steps;
	const struct move *move = (const struct move *)(head + 1);

	if (head->word_count != 1 || (const void *)(move + 1) != plan_end(plan))
		return 0;
	return move->number == 0 && !move->operand && !move->offset && move->size == head->fixed_size
		       ? move->size
		       : 0;
}
