#include "supervisor/hits/displace.h"

#include "supervisor/code/arena.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/promotion/promote.h"

/* A thread that blocks in a syscall must stand in the program's own code. A moved call is no real call. */
static bool may_move(struct thread *thread, enum flow flow)
{
	return flow != FLOW_SYSCALL && !(flow == FLOW_CALL && thread_has_hardware_shadow_stack(thread));
}

static address_t make_copy(struct thread *thread, struct code original, bool sees_step)
{
	struct space *space = thread_space(thread);
	address_t copy =
		arena_find_room(thread, space_mapping_at(space, original.address), MOVED_MAX, ARENA_ANY);
	uint8_t moved[MOVED_MAX];

	if (!copy) {
		if (thread_is_alive(thread) && !space->agent)
			promote_never(space, thread->process->pid, SPACE_NO_MEMORY);
		return 0;
	}
	struct code code = { copy, moved, thread_arch(thread)->isa->move(original, copy, moved) };
	struct safepoint tracepoint = { copy, original.address, .has_hit = true, .sees_step = sees_step };

	return code.size && arena_fill(space, code, &tracepoint, 1) ? copy : 0;
}

/*
 * A step would make the store fail. So the steps only show whether the thread comes to the store, and if it
 * does, it starts again and runs to a trap behind it. The other threads are halted, so it goes the same way.
 */
static enum run_result run_exclusive(struct saved_context *context, struct range sequence)
{
	struct thread *thread = context->thread;
	const struct isa *isa = thread_arch(thread)->isa;
	const struct memory *memory = &thread_space(thread)->memory;
	struct registers saved = *thread_registers(thread);
	address_t store = sequence.end - isa->trap_size, before;
	uint8_t under[TRAP_MAX];
	enum run_result result;

	do {
		before = thread_pc(thread);
		result = context_run(context, RESUME_STEP);
	} while (result == RUN_STEPPED && thread_pc(thread) > before && thread_pc(thread) < store);
	if (result != RUN_STEPPED || thread_pc(thread) != store ||
	    !memory_peek(memory, sequence.end, under, isa->trap_size))
		return result;
	thread_set_all(thread, &saved);
	memory_poke(memory, sequence.end, isa->trap, isa->trap_size);
	result = context_run(context, RESUME_SYSCALL);
	memory_poke(memory, sequence.end, under, isa->trap_size);
	return result == RUN_RAISED && thread_pc(thread) == sequence.end ? RUN_STEPPED : result;
}

/* A syscall is followed only as far as its entry, since it may wait for one of the halted threads. */
static enum run_result run_instruction(struct saved_context *context, address_t address, enum flow flow)
{
	struct thread *thread = context->thread;
	const struct isa *isa = thread_arch(thread)->isa;
	uint8_t bytes[EXCLUSIVE_SIZE_MAX];
	struct range sequence;
	enum run_result result;

	if (isa->find_exclusive &&
	    isa->find_exclusive(space_instruction(thread_space(thread), address, bytes, sizeof bytes),
				address, &sequence))
		return run_exclusive(context, sequence);
	do /* a repeated string instruction takes a step for each round */
		result = context_run(context, flow == FLOW_SYSCALL ? RESUME_SYSCALL : RESUME_STEP);
	while (result == RUN_STEPPED && flow == FLOW_NEXT && thread_pc(thread) == address);
	return result;
}

static void step_in_place(struct thread *thread, struct probe *probe, const struct instruction *instruction)
{
	struct space *space = thread_space(thread);
	struct saved_context context;

	wait_queue_halt(thread->session, space);
	probe_disarm(space, probe);
	text_flush(&space->text);
	context_save(&context, thread);
	enum run_result result = run_instruction(&context, probe->address, instruction->flow);

	probe_arm(space, probe);
	text_flush(&space->text);

	if (result == RUN_STEPPED) {
		context_restore(&context);
		if (instruction->sees_step)
			thread_clear_step_flag(thread, thread_get(thread, thread_arch(thread)->registers.sp));
		signal_shadow_repair(thread, SIGTRAP);
	} else if (result != RUN_GONE) {
		thread->replay =
			result != RUN_IN_SYSCALL && thread_pc(thread) == probe->address ? probe->address : 0;
		context_restore_at_new_stop(&context,
					    result == RUN_RAISED ? PENDING_OWN_TRAP : PENDING_NEXT_STOP);
	}
}

static void note_frame(void *has_frames, struct stack *stack, struct call_frame *frame)
{
	*(bool *)has_frames = true;
}

/*
 * Whether a probe has nothing to tell before the thread's next stop. setjmp goes straight on to the trap at
 * its landing. A landing only ends open calls, and until there is an agent it takes a stop to open one.
 */
static bool is_idle_until_stop(struct thread *thread, const struct probe *probe)
{
	struct space *space = thread_space(thread);
	const struct role *role = probe->roles;
	bool has_frames = false;

	if (space->agent || policy_wants_agent(space) || space->threads.length > 1 ||
	    space->life != SPACE_TRACED || !role || role->next)
		return false;
	if (role->kind == ROLE_SETJMP) {
		const struct probe *landing = probe_find(space, thread_return_address(thread));

		return landing && !landing->is_dormant;
	}
	if (role->kind != ROLE_LANDING || role->callee)
		return false;
	threads_each_frame(space, note_frame, &has_frames);
	return !has_frames;
}

static bool lift_until_stop(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);

	if (!is_idle_until_stop(thread, probe))
		return false;
	probe_disarm(space, probe);
	space->lifted_probe = probe->address;
	return true;
}

void displace_note_stop(struct space *space)
{
	struct probe *probe = space->lifted_probe ? probe_find(space, space->lifted_probe) : NULL;

	space->lifted_probe = 0;
	if (probe && !probe->is_dormant && !space_is_released(space))
		probe_arm(space, probe);
}

void displace_past(struct thread *thread, struct probe *probe)
{
	if (!probe->copy) {
		uint8_t bytes[INSTRUCTION_MAX];
		struct code code =
			space_instruction(thread_space(thread), probe->address, bytes, sizeof bytes);
		struct instruction instruction;

		if (!thread_arch(thread)->isa->decode(code, &instruction))
			instruction = (struct instruction){ .flow = FLOW_NEXT };

		/* Many processes meet no other probes than these, and so need no memory for copies. */
		if (lift_until_stop(thread, probe))
			return;
		if (!probe->must_step && may_move(thread, instruction.flow))
			probe->copy = make_copy(thread, code, instruction.sees_step);
		probe->must_step = !probe->copy;
		if (!probe->copy) {
			step_in_place(thread, probe, &instruction);
			return;
		}
	}
	thread_set_pc(thread, probe->copy);
}
