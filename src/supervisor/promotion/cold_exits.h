/*
 * Most places from which a short run calls a library, call one of a few functions such as free and strlen,
 * and do so only a few times. So an import that has had many new callers gets jumps at its function's own
 * return instructions, which end the calls from all the later ones. Such a cold call needs nothing of the
 * supervisor. A place that makes many gets a probe for its return after all.
 *
 * A large program whose survey is deferred can have no jumps at its return addresses, so each of its imports
 * is served in this way from the second call on.
 *
 * A jump there costs the function's other calls a few instructions. The agent makes cold calls only in a lone
 * thread, and any stop gives the one that is open a probe for its return. So forks, signals and detaches need
 * to know nothing of them.
 */
#pragma once

#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

/* These two need policy_may_promote_ahead(), and do nothing unless entry is an import's probe. */

/* A new place has called it. entry may be NULL. */
void cold_exits_note_caller(struct thread *thread, struct probe *entry);

/* Gives its function the jumps, however few callers it has had. */
void cold_exits_place(struct thread *thread, struct probe *entry);

/* Whether calls of it from new places are cold. */
bool cold_exits_serve(const struct space *space, const struct probe *entry);

/* Notes the entry whose call has needed a probe for its return. */
void cold_exits_note_return(const struct space *space, address_t entry, address_t return_address);

/* For a thread that has stopped, or is asking. Returns the return address of the call that is no longer cold,
 * or 0. */
address_t cold_exits_watch_return(struct thread *thread);

/*
 * After the roles of a trap have been played. A trap at a return instruction would stop every call of its
 * function, so it becomes a jump again or loses its role. A return address may lose its role too.
 */
void cold_exits_note_trap(struct thread *thread, struct probe *probe);
