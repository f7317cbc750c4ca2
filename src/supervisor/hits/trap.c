#include "supervisor/hits/trap.h"

#include <inttypes.h>

#include "supervisor/agent/open_calls.h"
#include "supervisor/agent/tables.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/returns.h"
#include "supervisor/code/roles.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/events/calls.h"
#include "supervisor/events/exceptions.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/runtime_calls.h"
#include "supervisor/events/tamper.h"
#include "supervisor/events/thread_capture.h"
#include "supervisor/hits/displace.h"
#include "supervisor/hits/stray_returns.h"
#include "supervisor/placement/arming.h"
#include "supervisor/placement/binding.h"
#include "supervisor/placement/tracepoints.h"
#include "supervisor/promotion/ahead.h"
#include "supervisor/promotion/cold_exits.h"
#include "supervisor/promotion/history.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/promotion/thread_pointer.h"

static address_t stack_pointer(struct thread *thread)
{
	return thread_get(thread, thread_arch(thread)->registers.sp);
}

static struct capture capture_entry(struct thread *thread, const struct role *role, const struct plan *plan)
{
	const struct arch *arch = thread_arch(thread);
	struct register_values values;
	struct capture_source source = thread_capture_source(thread, plan, &values);

	if (role->call_size)
		values.sp -= arch->call_pushes;
	source.bias = role->owner.bias;
	return thread_capture(thread, plan, &source, (struct capture){ 0 });
}

static struct role *watch_landing(struct space *space, address_t address, bool is_pad)
{
	history_add(space, (struct met_site){ address, is_pad ? MET_PAD : MET_LANDING, 0 });
	return returns_watch_landing(space, address, is_pad);
}

static void enter(struct thread *thread, address_t address, struct role *role)
{
	struct space *space = thread_space(thread);
	unsigned pushed = role->call_size ? 0 : thread_arch(thread)->call_pushes;
	struct opening opening = {
		.position = thread_position(thread, stack_pointer(thread) + pushed),
		.return_address = role->call_size ? address + role->call_size : thread_return_address(thread),
	};
	const struct code_location *locations[BACKTRACE_MAX];

	if (role->is_counted) {
		calls_tally(thread, role->callee, 1);
		return;
	}

	/*
	 * The agent cannot tell which of an importer's calls count, so it needs an answer for each of
	 * them.
	 */
	if (role->kind == ROLE_POINTER && !calls_is_through_pointer(thread, role, &opening)) {
		if (space->agent && role_counts_caller(role, opening.return_address))
			returns_watch(space, opening.return_address);
		return;
	}
	/* A jump that is older than the caller's module does not know to ignore it, and needs an answer. */
	if (range_contains(calls_ignored_callers(space, role), opening.return_address) &&
	    space_mapping_at(space, opening.return_address)->has_run)
		return;
	/* ltrace does not see the libraries' resolvers that the loader runs before the program starts. */
	if (role_enters_resolver(role, address) && !role->owner.is_main &&
	    space_is_loader(space, opening.return_address) &&
	    !space_mapping_at(space, opening.return_address)->has_run)
		return;
	struct callee *callee = role->kind == ROLE_POINTER
					? callee_of_pointer(space, role, address, opening.return_address)
					: callee_of_role(space, role, address);
	struct role *landing =
		callee->returns_twice ? watch_landing(space, opening.return_address, false) : NULL;

	if (landing && !landing->callee)
		landing->callee = callee;
	opening.callee = callee;
	opening.untimed =
		!returns_watch(space, opening.return_address) && !returns_watch_exits(space, address, role);
	thread->new_return = opening.return_address;
	thread->new_entry = address;
	do {
		if (callee->plans[PLAN_ENTRY])
			opening.capture = capture_entry(thread, role, callee->plans[PLAN_ENTRY]);
	} while (callee_load_deferred(thread->session, callee, opening.capture));
	tables_renew_plans(space, callee);

	bool awaits_return = callee->runtime && runtime_calls_enter(thread, &opening);

	if (callee->runtime && !runtime_calls_name(thread, &opening))
		return;
	if (opening.callee->wants & WANT_BACKTRACE)
		opening.backtrace = backtrace_of_call(thread, opening.return_address,
						      stack_pointer(thread) + pushed, locations);
	if (role->injection &&
	    tamper_enter_call(thread, role->injection, &opening, stack_pointer(thread) + pushed) &&
	    callee->plans[PLAN_ENTRY])
		opening.capture = capture_entry(thread, role, callee->plans[PLAN_ENTRY]);
	if (calls_open(thread, &opening))
		(awaits_return ? agent_supervise_return : agent_note_open)(
			space, thread->shadow_stack.active, shadow_stack_top(&thread->shadow_stack));
}

static void pass_exit(struct thread *thread)
{
	address_t sp = stack_pointer(thread) + thread_arch(thread)->call_pushes;
	struct closing closing = calls_closing_now(thread_position(thread, sp), 0, thread_result(thread));

	if (calls_exit(thread, &closing, false))
		agent_note_close(thread_space(thread), closing.position);
}

static void leave(struct thread *thread, address_t address, const struct role *role)
{
	const struct arch *arch = thread_arch(thread);
	address_t sp = stack_pointer(thread) + (role->kind == ROLE_RECOVERED ? arch->call_pushes : 0);
	struct closing closing =
		calls_closing_now(thread_position(thread, sp), address, thread_result(thread));

	if (arch->pushes_arguments && role->kind == ROLE_RETURN)
		closing.position = shadow_stack_before_pop(&thread->shadow_stack, closing.position, address);
	agent_note_close(thread_space(thread), closing.position);
	if (!calls_return(thread, role, &closing) && role->is_guess && thread_space(thread)->agent)
		g_hash_table_add(thread_space(thread)->agent->stray_returns, GSIZE_TO_POINTER(address));
	runtime_calls_leave(thread, closing.position);
}

static void pass_tracepoint(struct thread *thread, address_t address, struct role *role)
{
	const struct callee *callee = callee_of_role(thread_space(thread), role, address);
	const struct plan *plan = callee->plans[PLAN_ENTRY];
	const struct code_location *locations[BACKTRACE_MAX];

	tracepoint_hit(thread, role->tracepoint, thread_position(thread, stack_pointer(thread)),
		       plan ? capture_entry(thread, role, plan) : (struct capture){ 0 },
		       callee->wants & WANT_BACKTRACE ? backtrace_of_thread(thread, locations)
						      : (struct backtrace){ 0 });
}

static void watch_resolver(struct thread *thread, const struct role *role)
{
	struct role resolved = { .kind = ROLE_RESOLVED, .owner = role->owner, .symbol = role->symbol };
	struct role *placed = roles_add(thread_space(thread), thread_return_address(thread), &resolved);

	/* The loader calls every resolver from the same few places. */
	if (placed) {
		space_own_code(thread_space(thread));
		placed->owner = role->owner;
		placed->symbol = role->symbol;
	}
}

static void note_resolved(struct thread *thread, struct role *role)
{
	if (role->symbol)
		binding_add_resolved(thread_space(thread), &role->owner, role->symbol,
				     thread_get(thread, thread_arch(thread)->registers.result));
	space_own_code(thread_space(thread));
	role->symbol = NULL;
}

void trap_play(struct thread *thread, address_t address, struct role *role)
{
	struct space *space = thread_space(thread);

	DEBUG_LOG(thread->session, thread->tid, "probe at %#" PRIx64 ": %s", address,
		  probe_role_name(role->kind));
	switch (role->kind) {
	case ROLE_RETURN:
	case ROLE_LANDING:
	case ROLE_RECOVERED:
		leave(thread, address, role);
		break;
	case ROLE_EXIT:
		pass_exit(thread);
		break;
	case ROLE_COLD_EXIT: /* the stop has given any cold call a probe for its return */
		break;
	case ROLE_POINTER:
	case ROLE_ENTRY:
	case ROLE_IMPORT:
		enter(thread, address, role);
		break;
	case ROLE_TRACEPOINT:
		pass_tracepoint(thread, address, role);
		break;
	case ROLE_RESOLVER:
		watch_resolver(thread, role);
		break;
	case ROLE_RESOLVED:
		note_resolved(thread, role);
		break;
	case ROLE_SETJMP:
		watch_landing(space, thread_return_address(thread), false);
		break;
	case ROLE_SET_IP:
		watch_landing(space, thread_entry_argument(thread, 1), true);
		break;
	case ROLE_RESUME:
		patches_add_resume_point(space, thread_return_address(thread));
		break;
	case ROLE_THROW:
		exceptions_throw(thread, thread_return_address(thread));
		break;
	case ROLE_CATCH:
		exceptions_catch(thread, thread_return_address(thread));
		break;
	case ROLE_THREAD_POINTER:
		thread_pointer_note_write(thread, address);
		break;
	case ROLE_START:
		binding_note_start(space);
		binding_update(space, false);
		break;
	}
}

/* Taking such a probe out spares the copy of its instruction, and often the memory for copies. */
static bool is_spent(const struct space *space, const struct probe *probe)
{
	return (!probe->roles || probe_is_only_start(probe)) && !patch_at(space, probe->address);
}

static void hit(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);
	bool is_replay = thread->replay == probe->address;

	thread->replay = 0;
	if (space->has_unbound)
		binding_update(space, false);
	for (struct role *role = probe->roles; role && !is_replay && !tamper_skips_call(thread);
	     role = probe_next_role(role)) {
		if (!space_is_partly_armed(space) || !role_opens_call(role))
			trap_play(thread, probe->address, role);
	}
	if (space_is_partly_armed(space) && arming_lift(space, probe))
		return;
	cold_exits_note_trap(thread, probe);
	stray_returns_note_trap(space, probe);
	if (is_spent(space, probe)) {
		space_own_code(space);
		roles_retire(space, probe);
		space_flush_soon(space);
	} else {
		space_flush_soon(space);
		if (!is_replay)
			policy_note_trap(thread, probe);
		if (!tamper_skip_call(thread))
			displace_past(thread, probe);
	}
	ahead_promote(thread);
}

/* A SIGTRAP that was sent to the thread just as it ran into a trap swallows the trap's own. The only sign of
 * the trap is then a program counter in the middle of the probed instruction. */
static bool was_swallowed(const struct space *space, address_t address)
{
	const struct isa *isa = space->arch->isa;
	uint8_t bytes[INSTRUCTION_MAX];
	struct instruction instruction;

	return isa->decode(space_instruction(space, address, bytes, sizeof bytes), &instruction) &&
	       instruction.size > isa->trap_advance;
}

static bool has_trap(const struct space *space, address_t address)
{
	const struct isa *isa = space->arch->isa;
	uint8_t bytes[TRAP_MAX];

	return memory_peek(&space->memory, address, bytes, isa->trap_size) &&
	       !memcmp(bytes, isa->trap, isa->trap_size);
}

/*
 * Whether a trap that is no probe's was ours. It has been taken out since the thread ran into it, or it is
 * taken out now: the program has put back a stale copy of its code.
 */
static bool was_ours(struct space *space, address_t address)
{
	bool was_probe = probe_find(space, address) ||
			 g_hash_table_contains(space->retired, GSIZE_TO_POINTER(address));

	if (!has_trap(space, address))
		return was_probe;
	text_review(&space->text, (struct range){ address, address + 1 });
	text_flush(&space->text);
	return !has_trap(space, address);
}

bool trap_handle(struct thread *thread, const siginfo_t *info)
{
	struct space *space = thread_space(thread);
	address_t address = thread_pc(thread) - thread_arch(thread)->isa->trap_advance;
	struct probe *probe = probe_find(space, address);
	bool is_armed = probe && !probe->is_dormant;

	if (info->si_code <= 0 && is_armed && was_swallowed(space, address))
		thread_set_pc(thread, address);
	if (info->si_code != thread_arch(thread)->trap_code || !(is_armed || was_ours(space, address)))
		return false;
	thread_set_pc(thread, address);
	thread->has_left_trap = true;
	thread_count_stop_as(thread, CAUSE_TRAP);
	signal_shadow_repair(thread, SIGTRAP);
	if (is_armed && !space_is_released(space))
		hit(thread, probe);
	return true;
}
