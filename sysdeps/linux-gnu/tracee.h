/*
 * The ptrace requests that the supervisor makes. Any of them fails if the thread has just been killed; its
 * death is then reported by wait, so callers need only give up quietly. All are async-signal-safe but the
 * last.
 */
#pragma once

#include <signal.h>
#include <sys/types.h>

#include "linux-gnu/syscalls.h"

/* A set of signals as the kernel has it. */
typedef uint64_t signal_mask_t;

static inline signal_mask_t signal_bit(int signal)
{
	return 1ULL << (signal - 1);
}

/* The signals that an instruction can raise. */
static inline signal_mask_t instruction_signals(void)
{
	return signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS) |
	       signal_bit(SIGILL) | signal_bit(SIGFPE);
}

enum resume {
	RESUME_RUN,
	RESUME_SYSCALL, /* stop again at the next syscall entry or exit */
	RESUME_STEP,
	RESUME_LISTEN, /* stay stopped by job control */
	RESUME_DETACH,
};

/* What the kernel leaves in the result register, negated, when it may restart a syscall. */
enum restart_code {
	RESTART_SYS = 512,
	RESTART_NOINTR = 513,
	RESTART_NOHAND = 514, /* restart, unless a handler runs; then fail with EINTR */
	RESTART_BLOCK = 516,  /* likewise, through restart_syscall */
};

struct syscall_stop {
	bool is_entry;
	uint32_t audit; /* the ABI that the call was made in */
	address_t pc, sp;
	uint64_t number, arguments[SYSCALL_ARGUMENTS]; /* at an entry */
	int64_t result;				       /* at an exit */
};

/* Which thread a ptrace request of the program's own would give a tracer. */
enum tracee_claim { CLAIM_NONE, CLAIM_SELF, CLAIM_OTHER };

enum tracee_claim tracee_claim_of(uint64_t request);

/* Attaches without stopping the thread. Its new threads and children are attached as they appear. */
enum seize_option { SEIZE_KILL_AT_EXIT = 1, SEIZE_SECCOMP = 2, SEIZE_NO_EXIT_STOP = 4 };
bool tracee_seize(pid_t tid, unsigned options);

/* Replaces those options. A new thread or child has its maker's. */
bool tracee_set_options(pid_t tid, unsigned options);
bool tracee_interrupt(pid_t tid);
bool tracee_resume(pid_t tid, enum resume how, int signal);

/* Returns the size that the kernel gave, or 0. */
size_t tracee_get_regset(pid_t tid, int set, void *buffer, size_t size);
bool tracee_set_regset(pid_t tid, int set, const void *buffer, size_t size);

/* Sets one word of the user area, on the architectures that have one. */
bool tracee_poke_user(pid_t tid, size_t offset, uint64_t value);

bool tracee_peek(pid_t tid, address_t address, long *word);

bool tracee_get_siginfo(pid_t tid, siginfo_t *info);
bool tracee_set_siginfo(pid_t tid, const siginfo_t *info);
bool tracee_get_blocked(pid_t tid, signal_mask_t *mask);
bool tracee_set_blocked(pid_t tid, signal_mask_t mask);
bool tracee_get_syscall(pid_t tid, struct syscall_stop *stop);

/* At a stop of any kind: the first argument of the thread's last syscall, where the kernel keeps a copy. */
bool tracee_get_last_argument(pid_t tid, uint64_t *argument);

/* At STOP_SECCOMP, the data that the filter has returned. */
uint16_t tracee_filter_data(pid_t tid);

/* At STOP_CLONE, the new thread. At STOP_EXEC, the id that the thread had before. 0 on failure. */
pid_t tracee_event_tid(pid_t tid);

/* Whether the thread's last instruction raised a signal, such as a trap, that it has yet to report. */
bool tracee_has_queued_fault(pid_t tid);

/*
 * Makes each syscall outside exempt raise SIGSYS while the byte at selector is nonzero; a selector of 0 turns
 * that off. It needs Linux 6.4, and outlasts a detach.
 */
bool tracee_set_dispatch(pid_t tid, struct range exempt, address_t selector);

/* The BPF code of one of the thread's seccomp filters, or NULL. It needs CAP_SYS_ADMIN. */
GBytes *tracee_get_filter(pid_t tid, unsigned index);
