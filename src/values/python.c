#include "values/python.h"

#include "values/capture/step.h"
#include "values/format/display.h"

enum { ELEMENTS_MAX = 1024 };

/* The plan that copies the evaluator's first two arguments, or its result. */
static struct plan *plan_registers(const struct abi *abi, enum plan_phase phase)
{
	g_autoptr(TypePool) pool = type_pool_new();
	struct signature *signature = signature_new(pool, ORIGIN_PROTOTYPE, 2);

	signature->result.type = signature->parameters[0].type = signature->parameters[1].type =
		type_pointer(pool, abi, NULL);
	signature_place(signature, abi);
	signature_finish(signature, pool, abi);
	return plan_compile(signature, phase, &(struct capture_limits){ 0 });
}

struct plan *python_plan(const struct python_layout *layout, const struct abi *abi, enum plan_phase phase,
			 const struct capture_limits *limits)
{
	struct {
		struct step step;
		struct python_step details;
	} last;

	if (phase == PLAN_EXIT && !limits)
		return NULL;
	memset(&last, 0, sizeof last);
	last.step.kind = STEP_PYTHON;
	last.step.length = sizeof last;
	last.details.layout = *layout;
	last.details.at_exit = phase == PLAN_EXIT;
	last.details.has_values = limits;
	last.details.string_size = limits ? MIN(limits->string_size, CAPTURE_SIZE_MAX / 4) : 0;
	last.details.elements = limits ? MIN(limits->array_elements, ELEMENTS_MAX) : 0;

	struct plan *plan = plan_registers(abi, phase);

	plan = g_realloc(plan, plan->size + sizeof last);
	memcpy((uint8_t *)plan + plan->size, &last, sizeof last);
	plan->size += sizeof last;
	plan->capture_max = CAPTURE_SIZE_MAX;
	plan->is_light = false;
	plan->kept = phase == PLAN_EXIT ? sizeof(address_t) : 0;
	return plan;
}

static struct type *record_of(struct type_pool *pool, uint32_t size, const struct field *fields,
			      uint32_t count)
{
	struct type *record = type_new(pool, TYPE_STRUCT, size);

	type_set_fields(pool, record, fields, count);
	return record;
}

static struct type *text_pointer(struct type_pool *pool, const struct abi *abi, enum type_display display)
{
	struct type *text = type_array(pool, type_integer(pool, 1, false), 0);

	text->display = display;
	return type_pointer(pool, abi, text);
}

static void set_cases(struct type_pool *pool, const struct abi *abi, struct type *variant,
		      const struct type *value)
{
	struct type *null = type_pointer(pool, abi, NULL),
		    *whole_text = text_pointer(pool, abi, DISPLAY_PATH);
	struct type *elements = type_pointer(pool, abi, type_array(pool, value, 0));
	const struct field named[] = { { "type", .type = whole_text },
				       { "length", type_integer(pool, sizeof(uint32_t), false),
					 .offset = offsetof(struct python_value, length) } };
	const struct field raised[] = { { "raised", .type = whole_text },
					{ "arguments", value, .offset = sizeof(struct python_value) } };
	const struct type *types[] = {
		[PYTHON_UNBOUND] = null,
		[PYTHON_NONE] = null,
		[PYTHON_BOOL] = type_integer(pool, sizeof(int64_t), true),
		[PYTHON_INT] = type_integer(pool, sizeof(int64_t), true),
		[PYTHON_FLOAT] = type_new(pool, TYPE_FLOAT, sizeof(double)),
		[PYTHON_STR] = text_pointer(pool, abi, DISPLAY_STRING),
		[PYTHON_BYTES] = text_pointer(pool, abi, DISPLAY_STRING),
		[PYTHON_LIST] = elements,
		[PYTHON_TUPLE] = elements,
		[PYTHON_OBJECT] = record_of(pool, sizeof(address_t), named, 1),
		[PYTHON_COLLECTION] = record_of(pool, offsetof(struct python_value, kind), named, 2),
		[PYTHON_RAISED] = type_pointer(pool, abi, record_of(pool, 2 * value->size, raised, 2)),
		[PYTHON_UNSIGNED] = type_integer(pool, sizeof(uint64_t), false),
	};
	struct field cases[G_N_ELEMENTS(types)];

	null->flags |= TYPE_IMPLICIT;
	for (int64_t kind = 0; kind < (int64_t)G_N_ELEMENTS(types); kind++)
		cases[kind] = (struct field){ .type = types[kind], .low = kind, .high = kind };
	type_set_cases(pool, variant, cases, G_N_ELEMENTS(cases));
}

/* JSON and conditions go by the type, and the text by the hook. */
const struct type *python_value_type(struct type_pool *pool, const struct abi *abi)
{
	static const struct term selector = { .kind = TERM_FIELD, .value = 0 };
	struct type *value = type_new(pool, TYPE_STRUCT, sizeof(struct python_value));
	struct type *kind = type_integer(pool, sizeof(uint32_t), false),
		    *content = type_new(pool, TYPE_VARIANT, 0);
	const struct field fields[] = { { "kind", kind, .offset = offsetof(struct python_value, kind) },
					{ .type = content } };

	kind->flags |= TYPE_HIDDEN;
	content->expression = (struct expression){ &selector, 1 };
	set_cases(pool, abi, content, value);
	type_set_fields(pool, value, fields, G_N_ELEMENTS(fields));
	value->display = DISPLAY_TRANSPARENT;
	value->hook = display_hook_find("python_value");
	return value;
}

const struct signature *python_signature(struct type_pool *pool, const struct abi *abi,
					 const struct type *value_type, const char *const *names,
					 uint32_t count, bool has_more)
{
	static const struct type arguments = { TYPE_INTEGER, .flags = TYPE_HIDDEN,
					       .size = 2 * sizeof(address_t), .alignment = 1 };
	/* No plan is compiled from it, so a location only says that all the bytes are there. */
	static const struct location whole = { .count = 2,
					       .pieces = { { PIECE_CONSTANT, .offset = 0, .size = 8 },
							   { PIECE_CONSTANT, .offset = 8, .size = 8 } } };
	struct signature *signature = signature_new(pool, ORIGIN_COMMAND, count + 1);

	signature->variadic = has_more;
	signature->failure = (struct failure_rule)PYTHON_FAILURE;
	signature->result = (struct parameter){ .type = value_type, .location = whole };
	signature->parameters[0] = (struct parameter){ .type = &arguments, .location = whole };
	for (uint32_t i = 0; i < count; i++)
		signature->parameters[i + 1] = (struct parameter){ names[i], value_type, .location = whole };
	signature_finish(signature, pool, abi);
	return signature;
}
