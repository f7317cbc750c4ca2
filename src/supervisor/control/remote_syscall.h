/*
 * Remote syscalls: those that the supervisor makes in a stopped thread, as to map memory there. The thread's
 * context is saved meanwhile. Afterwards it also has its registers back, and any syscall that it was about to
 * restart.
 */
#pragma once

#include "supervisor/control/saved_context.h"

struct remote_syscalls {
	struct saved_context context;
	bool is_prepared;	   /* what a syscall would lose has been noted */
	int64_t restart;	   /* see early_restart.h */
	const struct agent *agent; /* with whose code a call takes one stop in place of two; or NULL */
};

/* context_can_be_saved() must hold. */
void remote_begin(struct remote_syscalls *remote, struct thread *thread);
void remote_end(struct remote_syscalls *remote);

/* Returns the syscall's result or a negated errno, which is EPERM if a seccomp filter might object. */
int64_t remote_syscall(struct remote_syscalls *remote, const char *name,
		       const uint64_t arguments[SYSCALL_ARGUMENTS]);
#define REMOTE_SYSCALL(remote, name, ...)                                                                    \
	remote_syscall(remote, name, (const uint64_t[SYSCALL_ARGUMENTS]){ __VA_ARGS__ })

/*
 * Makes a sealable memfd in the process, whose name is at that address and reads REMOTE_MEMFD_NAME. A rescue
 * closes it if it comes before remote_close_memfd().
 */
#define REMOTE_MEMFD_NAME "tracer"
int64_t remote_open_memfd(struct remote_syscalls *remote, address_t name);
void remote_close_memfd(struct remote_syscalls *remote);

/* Maps that memfd where no child inherits it, and closes it. Returns the result of mmap. */
int64_t remote_share_memfd(struct remote_syscalls *remote, address_t address, size_t size, int flags);

static inline bool remote_failed(int64_t result)
{
	return result < 0 && result > -4096;
}

/* After restart_adopt(): renews the restart code, so that a signal handler still ends the adopted call. */
void remote_renew_restart(struct thread *thread);
