#include "supervisor/events/calls.h"

#include "supervisor/events/locations.h"
#include "supervisor/events/named_values.h"
#include "supervisor/events/tamper.h"
#include "supervisor/events/thread_capture.h"

enum relation { RELATION_NEW, RELATION_TAIL, RELATION_LOOP };

static bool is_called_by_name(const struct space *space, const struct call_frame *frame)
{
	const struct mapping *caller = space_mapping_at(space, frame->return_address);
	struct instruction call;

	return caller && space_call_before(space, caller, frame->return_address, &call) && call.target &&
	       probe_entry_address(space, call.target + caller->bias) - caller->bias ==
		       callee_of_frame(frame)->address;
}

/* Whether the callee has a call among the innermost ones, which share a slot. */
static bool shares_top_slot(const struct stack *stack, const struct callee *callee)
{
	address_t slot = stack->frames[stack->depth - 1].address;

	for (uint32_t i = stack->depth; i-- && stack->frames[i].address == slot;) {
		if (stack->frames[i].function == &callee->function)
			return true;
	}
	return false;
}

/*
 * A call is being made with the very slot and return address of the innermost open one. Either that one has
 * jumped here, or it was unwound unseen and the call instruction has run again.
 */
static enum relation relate(const struct thread *thread, const struct call_frame *top,
			    const struct callee *callee)
{
	const struct stack *stack = thread->shadow_stack.active;
	struct callee *open = callee_of_frame(top);

	if (callee->function.layer == LAYER_SYS)
		return open == callee ? RELATION_LOOP : RELATION_NEW;
	if (callee->function.layer == LAYER_LIB && shares_top_slot(stack, callee))
		return RELATION_NEW;

	/* A probe may open a call of its own, after any other of the same function. */
	bool is_same = open == callee ||
		       (open->address && open->address == callee->address && open->image == callee->image);

	if (is_same && callee->hidden && !shares_top_slot(stack, callee))
		return RELATION_TAIL;
	unsigned exits = callee_exits(open, thread_arch(thread)->isa);

	/* Go jumps back to a function's entry after growing the stack, and a loop may start there. */
	if (is_same && (exits & JUMPS_TO_ENTRY))
		return RELATION_LOOP;
	/* An interpreter's handlers jump to each other, but then the first was not called by name either. */
	if (is_same && exits == JUMPS_INDIRECTLY)
		return is_called_by_name(thread_space(thread), top) ? RELATION_NEW : RELATION_TAIL;
	return exits & (JUMPS_OUT | JUMPS_INDIRECTLY) ? RELATION_TAIL : RELATION_NEW;
}

bool calls_open(struct thread *thread, const struct opening *opening)
{
	static const struct outcome untimed = { .how = LEAVE_RETURN, .untimed = true };
	struct shadow_stack *shadow_stack = &thread->shadow_stack;
	const struct callee *callee = opening->callee;
	bool is_untimed = opening->untimed || callee->is_untimed;

	shadow_stack_arrive(shadow_stack, opening->position);
	const struct call_frame *top = shadow_stack_top(shadow_stack);

	if (G_UNLIKELY(top && top->address == opening->position.address)) {
		enum relation relation = top->return_address == opening->return_address
						 ? relate(thread, top, callee)
						 : RELATION_NEW;

		if (relation == RELATION_LOOP)
			return false;
		if (relation == RELATION_NEW)
			shadow_stack_replace(shadow_stack, opening->position);
	}
	struct call_frame *frame = shadow_stack_next_frame(shadow_stack);

	*frame = (struct call_frame){
		.address = opening->position.address,
		.return_address = opening->return_address,
		.function = &callee->function,
		.has_values = callee->has_values,
		.switches = callee->switches,
		.manners = callee->manners,
		.tampered = opening->tampered,
		.ticket = is_untimed ? 0 : opening->ticket,
	};
	if (callee->wants & WANT_CALLER)
		frame->caller = location_of_return(thread_space(thread), opening->return_address);
	shadow_stack_enter(shadow_stack,
			   named_values(thread_space(thread), callee, PLAN_ENTRY, opening->capture),
			   opening->backtrace);
	if (G_UNLIKELY(is_untimed))
		shadow_stack_leave(shadow_stack, &untimed);
	return !is_untimed;
}

void calls_tally(struct thread *thread, const struct callee *callee, uint64_t calls)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_TALLY);

	event.tally.function = &callee->function;
	event.tally.calls = calls;
	thread_emit(thread, &event);
}

static void close_top(struct thread *thread, const struct call_frame *frame, const struct closing *closing)
{
	const struct failure_rule *rule = &callee_of_frame(frame)->failure;
	struct outcome outcome = {
		.how = LEAVE_RETURN,
		.result = closing->result,
		.failed = !closing->has_no_result && failure_rule_holds(rule, closing->result),
	};

	if (G_UNLIKELY(frame->tampered))
		tamper_leave_call(thread, frame);
	if (outcome.failed && rule->kind == FAILS_WITH_RESULT)
		outcome.error = (int)closing->result;
	else if (outcome.failed && rule->kind == FAILS_WITH_NEGATED_RESULT)
		outcome.error = (int)-closing->result;
	if (frame->has_values && !closing->has_no_result)
		closing->capture(closing, thread, frame, &outcome,
				 outcome.failed && rule->kind == FAILS_WITH_ERRNO);
	outcome.exit = named_values(thread_space(thread), callee_of_frame(frame), PLAN_EXIT, outcome.exit);
	shadow_stack_leave(&thread->shadow_stack, &outcome);
}

bool calls_close(struct thread *thread, const struct closing *closing)
{
	const struct call_frame *frame =
		shadow_stack_find(&thread->shadow_stack, closing->position, closing->address);

	if (!frame)
		return false;
	do {
		close_top(thread, frame, closing);
		frame = shadow_stack_top(&thread->shadow_stack);
	} while (frame && frame->address == closing->position.address);
	return true;
}

bool calls_exit(struct thread *thread, struct closing *closing, bool is_cold)
{
	const struct stack *stack = thread->shadow_stack.active;

	for (uint32_t i = stack->depth; i-- && stack->frames[i].address <= closing->position.address;) {
		if (stack->frames[i].address != closing->position.address)
			continue;
		closing->address = stack->frames[i].return_address;

		const struct probe *probe = probe_find(thread_space(thread), closing->address);

		return (is_cold || !probe || probe->is_dormant) && calls_close(thread, closing);
	}
	return false;
}

static void land(struct thread *thread, const struct role *role, const struct closing *closing)
{
	struct shadow_stack *shadow_stack = &thread->shadow_stack;
	struct stack_position position = closing->position;

	/* A call with fewer arguments than setjmp's was made further up the stack, but within this frame. */
	if (G_UNLIKELY(thread_arch(thread)->pushes_arguments) && !position.goroutine &&
	    role->kind == ROLE_LANDING)
		position.address = MAX(position.address + 1, frame_address_of(thread)) - 1;
	if (role->ends_goroutine && position.goroutine)
		position.address = GOROUTINE_STACK_END;
	shadow_stack_arrive(shadow_stack, position);
	shadow_stack_replace(shadow_stack, position);
	if (!role->callee)
		return;
	struct event event = shadow_stack_event(shadow_stack, EVENT_RETURN_AGAIN);

	event.call = (struct call_event){ .function = &role->callee->function, .result = closing->result };
	if (role->callee->wants & WANT_CALLER)
		event.call.caller = location_of_return(thread_space(thread), closing->address);
	thread_emit(thread, &event);
}

bool calls_return(struct thread *thread, const struct role *role, const struct closing *closing)
{
	const struct role *landing = probe_next_role(role) != role->next ? role->next : NULL;

	/* A landing pad may follow a call that never returns. */
	if (role->kind == ROLE_RETURN && !(landing && landing->is_pad) && calls_close(thread, closing))
		return true;
	if (role->kind != ROLE_RETURN || landing)
		land(thread, landing ?: role, closing);
	return false;
}

/* Whether the call that returns to return_address went to an import, which then jumped to our function. */
static bool called_another_import(const struct space *space, const struct role *role,
				  address_t return_address)
{
	const struct isa *isa = space->arch->isa;
	const struct mapping *importer = &role->owner;
	struct instruction call;

	if (!space_call_before(space, importer, return_address, &call))
		return false;
	if (slot_is_based(call.slot)) { /* such a call has no probe of its own */
		const struct import *import = image_import_at(importer->image, call.slot);

		return import && import_is_pointer(import) &&
		       space_read_slot(space, importer, import) !=
			       space_read_slot(space, importer, role->import);
	}
	if (!call.target)
		return image_import_at(importer->image, call.slot) != NULL;

	address_t first = probe_entry_address(space, call.target + importer->bias) - importer->bias;
	struct code stub = image_code(importer->image, (struct range){ first, first + STUB_SIZE_MAX });

	return image_import_at(importer->image, isa->stub_slot(stub)) != NULL;
}

bool calls_is_through_pointer(struct thread *thread, const struct role *role, const struct opening *opening)
{
	const struct call_frame *top = shadow_stack_top(&thread->shadow_stack);

	if (!role_counts_caller(role, opening->return_address))
		return false;
	if (top && top->address == opening->position.address &&
	    top->return_address == opening->return_address)
		return top->function->layer != LAYER_LIB;
	return role->symbol || !called_another_import(thread_space(thread), role, opening->return_address);
}

struct range calls_ignored_callers(const struct space *space, const struct role *role)
{
	static const char operator_new[] = "_Znwm";

	if (!space->session->options->selection.skips_malloc_of_new || role->kind != ROLE_ENTRY ||
	    !g_str_equal(role->symbol->name, "malloc"))
		return (struct range){ 0 };

	/* That library is never unloaded, so the range stays true. */
	const struct mapping *library = space_provider(space, operator_new);
	const struct symbol *symbol =
		library && g_str_has_prefix(module_name(library->image->module), "libstdc++")
			? module_lookup(library->image->module, operator_new)
			: NULL;
	address_t start = symbol ? library->bias + symbol->address : 0;

	return symbol && probe_find(space, probe_entry_address(space, start))
		       ? (struct range){ start, start + symbol->size }
		       : (struct range){ 0 };
}

static void capture_now(const struct closing *closing, struct thread *thread, const struct call_frame *frame,
			struct outcome *outcome, bool wants_errno)
{
	const struct space *space = thread_space(thread);
	const struct register_layout *layout = &thread_arch(thread)->registers;
	const struct plan *plan = callee_of_frame(frame)->plans[PLAN_EXIT];

	if (wants_errno && space->has_errno)
		thread_read(thread, thread_get(thread, layout->thread_pointer) + space->errno_offset,
			    &outcome->error, sizeof outcome->error);
	if (!plan)
		return;

	/* The result may be one that we know better than the register does, as at an exec. */
	uint64_t held = thread_get(thread, layout->result);
	struct register_values values;

	thread->registers.words[layout->result] = closing->result;
	struct capture_source source = thread_capture_source(thread, plan, &values);

	thread->registers.words[layout->result] = held;
	outcome->exit =
		thread_capture(thread, plan, &source, stack_capture(thread->shadow_stack.active, frame));
}

struct closing calls_closing_now(struct stack_position position, address_t address, uint64_t result)
{
	return (struct closing){ position, address, result, .capture = capture_now };
}
