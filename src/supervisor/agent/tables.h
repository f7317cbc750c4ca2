/* Writes an agent's tables: its sites, plans, watched addresses, syscalls, and what is known of the program.
 */
#pragma once

#include "supervisor/agent/agent.h"

/* Why a callee's entries cannot be recorded, or NULL. */
const char *tables_refusal(const struct callee *callee);

/*
 * Appends the hook for a role at address to a stub, or with a NULL role the hook for a syscall. False if the
 * agent is full.
 */
bool tables_add_site(struct space *space, struct patch *patch, address_t address, struct role *role,
		     GByteArray *stub, address_t base);

/* Forgets the sites of a module that is unloaded. The rings must have been drained. */
void tables_drop_sites(struct space *space, struct range range);

/* Lets the agent make a syscall of this number, if it may. */
void tables_learn_syscall(struct space *space, const struct syscall_rule *rule, uint64_t number);

/* entry is as in agent/watched.h. Where space_flush_soon() would wait, so does this, for the next flush. */
void tables_watch(struct space *space, uint64_t entry);
void tables_flush_watched(const struct space *space);
void tables_unwatch(struct space *space, struct range range);
void tables_unwatch_return(struct space *space, address_t address);

/* Whether the agent can make some or all uses of a syscall. */
bool tables_may_pass(const struct syscall_rule *rule);

/* Whether the end of a callee's call needs more than its result. */
bool tables_has_exit_work(const struct callee *callee);

/* The address of the recipe for that work, or 0 if only the supervisor can do it. */
address_t tables_exit_recipe(struct space *space, const struct callee *callee);

/* Before a resume: brings the facts, the ranges of code and the watched addresses up to date. */
void tables_update(struct space *space);

/* Gives the agent the plans that a callee has got by loading deferred types, if it still has older ones. */
void tables_renew_plans(struct space *space, const struct callee *callee);

/* Whether less than half of them is in use. */
bool tables_have_much_room(const struct space *space);
