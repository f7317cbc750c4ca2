/*
 * Makes jumps before their sites are hit, since a plan costs less than a stop: at the return of a call that
 * is being made, at the calls that follow it, and wherever the program's history says.
 */
#pragma once

#include "supervisor/code/call_sites.h"
#include "supervisor/objects/thread.h"

/* For a thread whose hit or syscall has been handled, and which stands where it will go on. */
void ahead_promote(struct thread *thread);

/* The same for the new return address of a call of entry, and no more, if policy_may_promote_ahead(). */
void ahead_promote_return(struct thread *thread, address_t entry, address_t return_address);

/* For a call that may never be made. The space must be held asleep. */
void ahead_promote_unmet(struct thread *thread, const struct call_site *site);
