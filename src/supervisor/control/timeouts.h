/*
 * Ends a wait on time although tracing has interrupted and restarted it:
 *
 *   1. The call is interrupted, and suspended. Its deadline is worked out from its first entry.
 *   2. It is entered again. A timeout in a register is shortened, where that is safe. Any other
 *      is not ours to change, so the thread is to be interrupted at the deadline.
 *   3. Once the deadline has passed, the call is made a last time, and interrupted at once. It thus takes
 *      whatever came while the thread was stopped. If nothing did, it is given the result of a timeout.
 *
 * A wait that began before the attach is interrupted once more after its first entry, to bring it to 1.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* At a seized thread's first stop, if its call of that rule is to be restarted. It will return to pc. */
void timeouts_note_attach(struct thread *thread, const struct syscall_rule *rule, address_t pc);

/* At the entry of any call but one that is suspended. */
void timeouts_note_entry(struct thread *thread, address_t sp);

/* At a stop for an interruption, between 1 and 2. It may borrow the thread. */
void timeouts_find_deadline(struct thread *thread);
bool timeouts_has_deadline(const struct syscall_call *call);

/* At 2. The second puts back an argument that the first has shortened, and is async-signal-safe. */
void timeouts_shorten(struct thread *thread);
void timeouts_restore_argument(struct thread *thread);

/* Just before a detach: leaves an interrupted call only the rest of its timeout, where that is safe. */
void timeouts_prepare_detach(struct thread *thread);

/* Whether the way to shorten this syscall's timeout depends on the module that makes the call. */
bool timeouts_need_module(const struct syscall_rule *syscall);
