/*
 * Takes a thread's stack with no stop. The agent cannot read DWARF, so it looks each frame up in a cache of
 * rules. If one is missing, the hit goes to the supervisor, which adds the rules that it uses as it walks
 * that stack. So a program stops once for each stack that has a new frame in it.
 */
#pragma once

#include "agent/python_frames.h"
#include "base/inlining.h"

/* The callee of the struct record_capture that holds a backtrace's addresses, innermost first. */
#define BACKTRACE_CAPTURE UINT32_MAX

struct backtrace_start {
	address_t pc;
	bool is_return; /* pc is a return address */
	address_t bases[UNWIND_BASES];
	struct range home; /* see unwind_may_guess() */
};

/* What a walk needs of the CPU and of memory. The functions are constants, so that they are inlined. */
struct backtrace_access {
	bool (*read)(address_t address, address_t *word);
	address_t (*strip_signature)(address_t return_address);
};

static IN_LINE bool backtrace_evaluate(struct backtrace_access access, const address_t *bases,
				       struct unwind_value value, address_t *result)
{
	*result = bases[value.base] + value.offset;
	return !value.is_loaded || access.read(*result, result);
}

/* Returns how many addresses it has written, or 0 if the supervisor must take this stack. */
static IN_LINE uint32_t backtrace_walk(const struct unwind_cache *cache, struct backtrace_access access,
				       struct backtrace_start frame, struct python_frames *python,
				       address_t addresses[AGENT_FRAMES_MAX])
{
	address_t *bases = frame.bases, pc, frame_pointer;
	uint32_t count = 0;

	for (struct unwind_rule rule; count < AGENT_FRAMES_MAX;) {
		addresses[count++] = frame.pc;
		if (!unwind_cache_find(cache, frame.pc - frame.is_return, &rule) ||
		    (rule.return_address.base == UNWIND_LINK && count > 1))
			return count == AGENT_FRAMES_MAX && !python->has_failed ? count : 0;
		if (rule.kind == UNWIND_OUTERMOST ||
		    (rule.kind == UNWIND_FRAME_POINTER &&
		     !unwind_may_guess(bases[UNWIND_FP], bases[UNWIND_SP], frame.home, sizeof(address_t))) ||
		    !backtrace_evaluate(access, bases, rule.cfa, &bases[UNWIND_CFA]) ||
		    !backtrace_evaluate(access, bases, rule.return_address, &pc))
			break;
		pc = access.strip_signature(pc);
		if (!pc || (pc == frame.pc && bases[UNWIND_CFA] == bases[UNWIND_SP]))
			break;
		if (rule.code != CODE_PLAIN)
			count = python_frames_pass(python, cache,
						   (struct range){ bases[UNWIND_SP], bases[UNWIND_CFA] },
						   rule.code == CODE_EVALUATOR, addresses, count);
		if (backtrace_evaluate(access, bases, rule.frame_pointer, &frame_pointer))
			bases[UNWIND_FP] = frame_pointer;
		bases[UNWIND_SP] = bases[UNWIND_CFA];
		frame.pc = pc;
		frame.is_return = rule.kind != UNWIND_SIGNAL;
	}
	return python_frames_finish(python, cache, addresses, count);
}
