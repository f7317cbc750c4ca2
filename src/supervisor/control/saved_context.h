/*
 * Saves a stopped thread's context, so that the supervisor can borrow the thread for a step or a remote
 * syscall. No signal is delivered meanwhile. Restoring the context gives the thread back its signal mask, its
 * stack and the signal that it was about to get.
 */
#pragma once

#include "supervisor/objects/thread.h"

enum { SCRATCH_MAX = 64 };

struct saved_context {
	struct thread *thread;
	struct saved_context *outer;	       /* the one that was saved before this, or NULL */
	const struct registers *own_registers; /* while it is set up to make a syscall of ours; else NULL */
	struct stop stop;
	siginfo_t info;
	signal_mask_t blocked;
	bool has_run;
	bool is_in_syscall;
	unsigned overruns; /* how often a run has been RUN_OVERDUE */
	GBytes *fragile;   /* see context_save_fragile() */
	int fragile_set;
	address_t scratch; /* where context_push_scratch() has written, or 0 */
	uint8_t under_scratch[SCRATCH_MAX];
	struct {
		address_t syscall; /* an instruction that can close it; 0 if there is none to close */
		int64_t fd;	   /* negative while it is being made */
	} memfd;		   /* see remote_open_memfd() */
};

enum run_result {
	RUN_STEPPED,
	RUN_RAISED,	/* an instruction raised the signal that is in thread->stop */
	RUN_IN_SYSCALL, /* the thread is at a syscall stop */
	RUN_OVERDUE,	/* it came to no stop of its own in time, and was interrupted */
	RUN_GONE,
};

/* A thread that is stopped in the middle of a syscall cannot be borrowed. */
bool context_can_be_saved(const struct thread *thread);

void context_save(struct saved_context *context, struct thread *thread);
void context_restore(struct saved_context *context);

/* Restores the context but leaves the thread at the stop that it has come to, which is then queued. */
void context_restore_at_new_stop(struct saved_context *context, enum pending_resume pending);

/*
 * After a crash: gives the thread its registers and its stack back. If it was borrowed, info and blocked
 * become the signal that it had stopped for, or none, and its mask. Async-signal-safe.
 */
void contexts_abandon(struct thread *thread, siginfo_t *info, signal_mask_t *blocked);

/*
 * Resumes the thread and waits for it. Its registers stay as that leaves them. It is overdue if it falls
 * asleep outside a syscall, as it does when it is frozen, or wants a page from a thread that we have halted.
 */
enum run_result context_run(struct saved_context *context, enum resume how);

/* Runs a thread that should trap at once. There is a time limit, since the program can redirect it. */
enum run_result context_run_to_trap(struct saved_context *context);

/* Copies an argument of at most SCRATCH_MAX bytes into the process. Returns its address, or 0. */
address_t context_push_scratch(struct saved_context *context, const void *bytes, size_t size);

/* The address of a syscall instruction that no probe can be at, or 0. */
address_t find_syscall_instruction(struct thread *thread);

/* Notes the registers that a syscall would lose, for context_restore() to put back. */
void context_save_fragile(struct saved_context *context);
