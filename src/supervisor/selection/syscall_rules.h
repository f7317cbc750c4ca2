/* What each syscall means to the supervisor, apart from being shown. */
#pragma once

#include "agent/layout.h"
#include "linux-gnu/arch.h"
#include "supervisor/selection/scope.h"

enum { ADVICE_DONTNEED_LOCKED = 24, ADVICE_GUARD_INSTALL = 102 }; /* of madvise, since Linux 5.18 and 6.13 */

/* A syscall with an effect must always be seen, whether or not it is selected. */
enum syscall_effect {
	EFFECT_NONE,
	EFFECT_MAP,
	EFFECT_UNMAP,
	EFFECT_REMAP,
	EFFECT_PROTECT,
	EFFECT_ADVISE,
	EFFECT_ADVISE_MANY,
	EFFECT_BREAK,
	EFFECT_SHARE,
	EFFECT_LOCK_ALL,
	EFFECT_SIGACTION,
	EFFECT_OLD_SIGACTION,
	EFFECT_SIGNAL,
	EFFECT_SIGALTSTACK,
	EFFECT_SIGMASK,
	EFFECT_SIGRETURN,
	EFFECT_FORK,
	EFFECT_VFORK,
	EFFECT_CLONE,
	EFFECT_CLONE3,
	EFFECT_EXEC,
	EFFECT_EXIT,
	EFFECT_SECCOMP,
	EFFECT_PRCTL,
	EFFECT_ARCH_PRCTL,
	EFFECT_PTRACE,
	EFFECT_KILL,
	EFFECT_SETPGID,
	EFFECT_CHDIR, /* only if the selection follows directories */
	EFFECT_COUNT,
};

/* A syscall with a role must always be seen. None has one unless some of io_uring's operations are selected.
 */
enum uring_role { URING_NONE, URING_SETS_UP, URING_ENTERS, URING_REGISTERS };

/* How the result of a syscall may be a netlink socket. */
enum netlink_source { GIVES_NO_NETLINK, GIVES_COPY, GIVES_SOCKET };

static inline bool effect_is_clone(enum syscall_effect effect)
{
	return effect == EFFECT_FORK || effect == EFFECT_VFORK || effect == EFFECT_CLONE ||
	       effect == EFFECT_CLONE3;
}

struct syscall_rule {
	const char *name; /* NULL if the number is not known */
	enum syscall_effect effect;
	enum descriptor_change changes;
	enum uring_role uring;
	enum netlink_source gives;
	bool selected;
	uint8_t popped; /* EFFECT_SIGRETURN: how much has been popped since the handler returned */
	const struct arch *arch;
	struct injection *injection; /* NULL unless it is selected and one names it */
	struct callee *callee;	     /* once it has been shown */
};

/* The rules of each architecture. */
struct syscall_rules;

struct syscall_rules *syscall_rules_new(const struct scope *scope);

/* For a trace with no probes: drops the effects that only matter to those, and perhaps to the list of
 * modules. */
void syscall_rules_drop_effects(struct syscall_rules *rules, bool keeps_modules);

bool syscall_rules_select_all(const struct syscall_rules *rules);
bool syscall_rules_watch_urings(const struct syscall_rules *rules);
bool syscall_rules_select_operation(struct syscall_rules *rules, uint8_t opcode);
void syscall_rules_free(struct syscall_rules *rules);

/* All the numbers that an architecture does not have share one rule. */
struct syscall_rule *syscall_rule(struct syscall_rules *rules, const struct arch *arch, uint64_t number);
