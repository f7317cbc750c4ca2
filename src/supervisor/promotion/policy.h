/* Decides when a trap or a syscall instruction is hot enough to become a jump, and whether it may. */
#pragma once

#include "supervisor/objects/probe.h"
#include "supervisor/selection/syscall_rules.h"

/*
 * Counts a hit by a thread that is stopped at the probe. If that promotes it, probe->copy leads into its
 * stub.
 */
void policy_note_trap(struct thread *thread, struct probe *probe);

/* The same for thread->syscall, which has just ended. */
void policy_note_syscall(struct thread *thread);

/*
 * Tries to give a jump to a syscall that dispatch has caught. The thread must be back at the instruction.
 * Returns the hook at which it can go on to make the call with no more stops, or 0.
 */
address_t policy_note_dispatched(struct thread *thread, const struct syscall_rule *rule, uint64_t number);

/* A module has been loaded. If it is bound to need jumps, its survey starts at once. */
void policy_note_module(const struct space *space, const struct mapping *mapping);

/* Whether the space has the agent, or is to get it with its next jump. */
bool policy_wants_agent(const struct space *space);

/* Whether the thread's space can have jumps, and they can be written now with no other thread to interrupt.
 */
bool policy_may_promote_ahead(const struct thread *thread);

/* These promote a site that is not hot, if nothing forbids that. The first returns whether it has. */
bool policy_promote_probe(struct thread *thread, struct probe *probe);
void policy_promote_syscall(struct thread *thread, address_t site, uint64_t number);

/* The same as the first for a site that only a guess names. A failure is not held against it. */
bool policy_promote_unmet(struct thread *thread, struct probe *probe);

/* Borrows a stopped thread to map all that a module's jumps will need. False if they may not be made. */
bool policy_make_ready(struct thread *thread, const struct mapping *mapping, size_t stubs_size);
