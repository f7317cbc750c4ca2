#include "supervisor/hits/slow_path.h"

#include <inttypes.h>

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/listing.h"
#include "supervisor/agent/ticks.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/events/stats.h"
#include "supervisor/events/tamper.h"
#include "supervisor/hits/drain.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/hits/trap.h"
#include "supervisor/promotion/ahead.h"
#include "supervisor/promotion/policy.h"
#include "supervisor/promotion/promote.h"
#include "supervisor/timing/billing.h"

enum { OVERRUNS_MAX = 9 }; /* about a minute, after which the agent is taken to run in a circle */

#define NO_CLOCK "it cannot read the CPU's clock, or has overwritten the tracer's memory"

/* In the agent's image, or beyond it if the thread is elsewhere. */
static uint64_t offset_of(struct thread *thread)
{
	return thread->ring ? thread_pc(thread) - thread_space(thread)->agent->code.start : UINT64_MAX;
}

static const struct agent_header *header_of(const struct thread *thread)
{
	return &thread_space(thread)->agent->header;
}

static bool is_at_trap(struct thread *thread, uint32_t trap)
{
	return offset_of(thread) - trap <= thread_arch(thread)->isa->trap_advance;
}

/* The program can change the answer at any time, so it is asked for once. */
static struct known_hook_site *site_of(const struct thread *thread)
{
	return thread->ring ? agent_site(thread_space(thread)->agent,
					 __atomic_load_n(&thread->ring->buffer->site, __ATOMIC_RELAXED))
			    : NULL;
}

static uint64_t time_at(const struct thread *thread, uint64_t ticks)
{
	struct tick_anchor anchor = ticks_anchor(thread->session);

	return ticks_time(&anchor, ticks);
}

uint64_t slow_path_ticks(struct thread *thread)
{
	return thread->ring && thread->state == THREAD_STOPPED && thread->stop.kind == STOP_SIGNAL &&
			       is_at_trap(thread, header_of(thread)->slow_trap)
		       ? thread->ring->buffer->ticks
		       : 0;
}

/* Puts the thread where it would be if the site's own instruction had made the agent's syscall. */
static void adopt_syscall(struct thread *thread, const struct known_hook_site *site, int signal)
{
	const struct thread_buffer *buffer = thread->ring->buffer;

	billing_stop(thread, 0);
	thread_set_after_syscall(thread, site->address + thread_arch(thread)->isa->syscall_size);
	syscall_adopt(thread, syscall_from_registers(thread, buffer->syscall_number),
		      time_at(thread, buffer->syscall_ticks), signal);
}

/* Of the effects of the syscalls that return in the agent, only those on the signal mask and the thread
 * pointer need following. */
static void end_syscall(struct thread *thread, const struct known_hook_site *site, int signal)
{
	buffers_note_thread_pointer(thread);
	adopt_syscall(thread, site, signal);
	syscall_leave(thread, (int64_t)thread_get(thread, thread_arch(thread)->registers.result));
}

bool slow_path_adopt_clone(struct thread *thread)
{
	const struct known_hook_site *site = site_of(thread);

	if (!site || offset_of(thread) != header_of(thread)->after_syscall)
		return false;
	adopt_syscall(thread, site, 0);
	return true;
}

/* The registers are the new program's by now. */
void slow_path_adopt_exec(struct thread *thread)
{
	const struct known_hook_site *site = site_of(thread);

	if (!site || site->kind != SITE_SYSCALL || thread_is_in_syscall(thread))
		return;

	const struct thread_buffer *buffer = thread->ring->buffer;
	const struct arch *arch = thread_arch(thread);
	struct syscall_stop entry = { .audit = arch->audit,
				      .pc = site->address + arch->isa->syscall_size,
				      .sp = buffer->registers.sp,
				      .number = buffer->syscall_number };

	syscall_adopt(thread, entry, time_at(thread, buffer->syscall_ticks), 0);
}

static void play_site(struct thread *thread, struct known_hook_site *site)
{
	struct space *space = thread_space(thread);

	thread_set_pc(thread, site->address);
	if (!space_is_released(space) && site->patch)
		trap_play(thread, site->address, &site->role);
	space_flush_soon(space);
	if (!tamper_skip_call(thread))
		thread_set_pc(thread, site->resume);
}

static void play(struct thread *thread)
{
	struct space *space = thread_space(thread);
	struct known_hook_site *site = site_of(thread);

	if (!site)
		return;
	bool was_full = buffers_is_full(thread);

	drain_space(space);
	billing_stop(thread, 0);
	thread_count_stop_as(thread, was_full ? CAUSE_FULL_RING : CAUSE_SLOW_PATH);
	if (!was_full)
		stats_count_trap(space, site->address, "its jump met a new caller, or a large value");
	if (site->kind == SITE_SYSCALL)
		end_syscall(thread, site, 0);
	else
		play_site(thread, site);
}

/* The site whose hook the thread stands in, if the slow path may start from there. Async-signal-safe. */
static struct known_hook_site *site_of_hook(struct thread *thread)
{
	const struct space *space = thread_space(thread);
	uint64_t exits = thread->ring ? space->arch->agent->hook_exits : 0;
	const struct safepoint *point = exits ? arena_safepoint_before(space, thread_pc(thread)) : NULL;

	for (uint32_t i = 0; point && point->patch && i < point->patch->site_count; i++) {
		struct known_hook_site *site = agent_site(space->agent, point->patch->first_site + i);
		uint64_t offset = thread_pc(thread) - site->hook;

		if (offset < sizeof exits * CHAR_BIT && exits >> offset & 1)
			return site;
	}
	return NULL;
}

bool slow_path_from_hook(struct thread *thread, const char *reason)
{
	struct space *space = thread_space(thread);
	struct known_hook_site *site = site_of_hook(thread);

	if (!site)
		return false;
	drain_space(space);
	billing_stop(thread, 0);
	stats_count_trap(space, site->address, reason);
	if (!listing_review(thread))
		promote_never(space, thread->process->pid, "its threads change their thread pointers");
	play_site(thread, site);
	return true;
}

static bool take_copy_fault(struct thread *thread)
{
	const struct agent_header *header = header_of(thread);

	if (offset_of(thread) < header->copy || offset_of(thread) >= header->copy_failed)
		return false;
	thread_set_pc(thread, thread_space(thread)->agent->code.start + header->copy_failed);
	return true;
}

/*
 * A fault that the agent's C code did not expect, as in reading a clock that the program has disabled, ends
 * its use.
 */
static bool take_fault(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct agent_header *header = header_of(thread);
	const struct known_hook_site *site = site_of(thread);
	struct thread_buffer *buffer = thread->ring->buffer;

	if (take_copy_fault(thread))
		return true;
	if (offset_of(thread) < header->committed) {
		thread_set_pc(thread, space->agent->code.start + header->in_c);
		return true;
	}
	if (!site || offset_of(thread) < header->copy || !agent_holds(space, thread_pc(thread)))
		return false;
	DEBUG_LOG(thread->session, thread->tid, "the agent faults at its offset %#" PRIx64,
		  offset_of(thread));
	buffer->ticks = UINT64_MAX;
	buffer->onward = site->kind == SITE_SYSCALL && !buffer->in_syscall
				 ? site->address
				 : space->agent->code.start + header->slow_trap;
	thread_set_pc(thread, space->agent->code.start + header->abandon);
	if (!buffer->may_fault)
		promote_never(space, thread->process->pid, NO_CLOCK);
	buffer->may_fault = false;
	return true;
}

static address_t find_way_through_agent(struct thread *thread, const siginfo_t *info)
{
	const struct arch *arch = thread_arch(thread);
	unsigned number = info->si_syscall;
	struct syscall_rule *rule = syscall_rule(thread->session->syscall_rules, arch, number);

	if (info->si_arch != arch->audit || !rule->name || thread->syscall_phase != SYSCALL_NONE ||
	    thread->syscall.awaits_restart)
		return 0;
	if (rule->selected)
		syscall_callee(thread->session, rule, number);
	return policy_note_dispatched(thread, rule, number);
}

/* The syscall was not made. The thread makes it again: in the agent, or else with syscall stops. */
static void take_dispatched(struct thread *thread, const siginfo_t *info)
{
	thread_count_stop_as(thread, CAUSE_DISPATCH);
	thread_set_pc(thread, thread_pc(thread) - thread_arch(thread)->isa->syscall_size);

	address_t hook = find_way_through_agent(thread, info);

	if (hook)
		thread_set_pc(thread, hook);
	else
		thread_set_syscall_phase(thread, SYSCALL_SENT_BACK);
}

static bool take_raised(struct thread *thread, const siginfo_t *info)
{
	if (thread->detour == DETOUR_CUT_SHORT && info->si_signo == SIGSEGV) {
		promote_never(thread_space(thread), thread->process->pid, NO_CLOCK);
		return true;
	}
	if (info->si_signo == SIGTRAP)
		return info->si_code == thread_arch(thread)->trap_code &&
		       slow_path_from_hook(thread,
					   "its thread had a new or shared thread pointer, or another stack");
	return (info->si_signo == SIGSEGV || info->si_signo == SIGBUS) &&
	       (slow_path_from_hook(thread, "there was no room below the stack pointer") ||
		take_fault(thread));
}

static bool is_dispatched(const struct thread *thread, const siginfo_t *info)
{
	return info->si_signo == SIGSYS && info->si_code == SI_USER_DISPATCH &&
	       thread->dispatch == DISPATCH_OURS;
}

bool slow_path_handle(struct thread *thread, const siginfo_t *info)
{
	int signal = info->si_signo;

	if (!thread->ring || info->si_code <= 0)
		return false;
	thread_count_stop_as(thread, CAUSE_SLOW_PATH);
	bool was_dispatched = is_dispatched(thread, info);

	if (was_dispatched)
		take_dispatched(thread, info);
	else if (signal == SIGTRAP && is_at_trap(thread, header_of(thread)->slow_trap))
		play(thread);
	else if (signal == SIGTRAP && is_at_trap(thread, header_of(thread)->held))
		thread_set_pc(thread, thread->ring->buffer->onward);
	else if (!take_raised(thread, info))
		return false;
	signal_shadow_repair(thread, signal);
	if (thread->new_return || was_dispatched)
		ahead_promote(thread);
	return true;
}

bool slow_path_from_syscall(struct thread *thread)
{
	const struct known_hook_site *site = site_of(thread);

	if (!site)
		return false;
	if (offset_of(thread) == header_of(thread)->syscall)
		thread_set_pc(thread, site->address);
	else if (offset_of(thread) == header_of(thread)->after_syscall)
		end_syscall(thread, site, thread->stop.signal);
	else
		return false;
	return true;
}

/*
 * Stepping through a capture would take milliseconds, so the agent is let run, and asked to trap as it
 * leaves.
 */
static enum run_result run_to_end(struct saved_context *context)
{
	struct thread *thread = context->thread;
	struct thread_buffer *buffer = thread->ring->buffer;

	buffer->hold = thread_space(thread)->agent->code.start + header_of(thread)->held;
	enum run_result result = context_run_to_trap(context);

	buffer->hold = 0;
	return result;
}

bool slow_path_advance(struct saved_context *context)
{
	struct thread *thread = context->thread;
	const struct agent_header *header = header_of(thread);
	uint64_t offset = offset_of(thread);

	if (!site_of(thread))
		return false;
	if (slow_path_from_syscall(thread))
		return true;
	if (is_at_trap(thread, header->held)) {
		thread_set_pc(thread, thread->ring->buffer->onward);
		return true;
	}
	if (is_at_trap(thread, header->slow_trap)) {
		play(thread);
		return true;
	}
	if (agent_is_entering(thread_space(thread)->agent, thread_pc(thread)) ||
	    (offset >= header->committed && offset < header->slow_trap))
		return context_run(context, RESUME_STEP) == RUN_STEPPED;
	enum run_result result = run_to_end(context);

	if (result != RUN_RAISED)
		return result == RUN_OVERDUE && context->overruns < OVERRUNS_MAX;
	if (thread->stop.signal != SIGTRAP)
		return take_fault(thread);
	return is_at_trap(thread, header->held) || is_at_trap(thread, header->slow_trap);
}

address_t slow_path_skip_hook(struct thread *thread)
{
	const struct known_hook_site *site = site_of_hook(thread);

	return site ? site->resume : 0;
}
