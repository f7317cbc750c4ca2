/*
 * Makes syscalls in the name of a stopped thread. An errand is a loan after which the thread also has its
 * registers, and any syscall that it was about to restart.
 */
#pragma once

#include "supervisor/loan.h"

struct errand {
	struct loan loan;
	bool is_prepared; /* what a syscall would lose has been noted */
	int64_t restart;  /* see restart.h */
};

/* A loan must be possible. */
void errand_begin(struct errand *errand, struct thread *thread);
void errand_end(struct errand *errand);

/* Returns the syscall's result or a negated errno, which is EPERM if a seccomp filter might object. */
int64_t errand_syscall(struct errand *errand, const char *name, const uint64_t arguments[SYSCALL_ARGUMENTS]);
#define ERRAND_SYSCALL(errand, name, ...)                                                                    \
	errand_syscall(errand, name, (const uint64_t[SYSCALL_ARGUMENTS]){ __VA_ARGS__ })

static inline bool errand_failed(int64_t result)
{
	return result < 0 && result > -4096;
}

/* After restart_adopt(): an errand with no syscall, whose end sees to it that a handler still ends the call.
 */
void errand_renew_restart(struct thread *thread);
