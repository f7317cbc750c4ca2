#include "linux-gnu/tracee.h"

#include <linux/filter.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

enum { SET_SYSCALL_USER_DISPATCH_CONFIG = 0x4210, GET_SYSCALL_USER_DISPATCH_CONFIG };

static long request(int what, pid_t tid, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, what, tid, address, data);
}

enum tracee_claim tracee_claim_of(uint64_t request)
{
	if (request == PTRACE_TRACEME)
		return CLAIM_SELF;
	return request == PTRACE_ATTACH || request == PTRACE_SEIZE ? CLAIM_OTHER : CLAIM_NONE;
}

static unsigned long ptrace_options(unsigned options)
{
	return PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK |
	       PTRACE_O_TRACEEXEC | (options & SEIZE_NO_EXIT_STOP ? 0 : PTRACE_O_TRACEEXIT) |
	       (options & SEIZE_KILL_AT_EXIT ? PTRACE_O_EXITKILL : 0) |
	       (options & SEIZE_SECCOMP ? PTRACE_O_TRACESECCOMP : 0);
}

bool tracee_seize(pid_t tid, unsigned options)
{
	return request(PTRACE_SEIZE, tid, 0, ptrace_options(options)) == 0;
}

bool tracee_set_options(pid_t tid, unsigned options)
{
	return request(PTRACE_SETOPTIONS, tid, 0, ptrace_options(options)) == 0;
}

bool tracee_interrupt(pid_t tid)
{
	return request(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

bool tracee_resume(pid_t tid, enum resume how, int signal)
{
	static const int requests[] = {
		[RESUME_RUN] = PTRACE_CONT,	   [RESUME_SYSCALL] = PTRACE_SYSCALL,
		[RESUME_STEP] = PTRACE_SINGLESTEP, [RESUME_LISTEN] = PTRACE_LISTEN,
		[RESUME_DETACH] = PTRACE_DETACH,
	};

	return request(requests[how], tid, 0, signal) == 0;
}

size_t tracee_get_regset(pid_t tid, int set, void *buffer, size_t size)
{
	struct iovec vector = { buffer, size };

	return request(PTRACE_GETREGSET, tid, set, (uintptr_t)&vector) == 0 ? vector.iov_len : 0;
}

bool tracee_set_regset(pid_t tid, int set, const void *buffer, size_t size)
{
	struct iovec vector = { (void *)buffer, size };

	return request(PTRACE_SETREGSET, tid, set, (uintptr_t)&vector) == 0;
}

bool tracee_peek(pid_t tid, address_t address, long *word)
{
	return request(PTRACE_PEEKDATA, tid, address, (uintptr_t)word) == 0;
}

bool tracee_poke_user(pid_t tid, size_t offset, uint64_t value)
{
	return request(PTRACE_POKEUSER, tid, offset, value) == 0;
}

bool tracee_get_siginfo(pid_t tid, siginfo_t *info)
{
	/*
	 * A thread that has been killed since its stop moves on to its exit stop, where requests still
	 * succeed.
	 */
	return request(PTRACE_GETSIGINFO, tid, 0, (uintptr_t)info) == 0 &&
	       info->si_code != (PTRACE_EVENT_EXIT << 8 | SIGTRAP);
}

bool tracee_set_siginfo(pid_t tid, const siginfo_t *info)
{
	return request(PTRACE_SETSIGINFO, tid, 0, (uintptr_t)info) == 0;
}

bool tracee_get_blocked(pid_t tid, signal_mask_t *mask)
{
	return request(PTRACE_GETSIGMASK, tid, sizeof *mask, (uintptr_t)mask) == 0;
}

bool tracee_set_blocked(pid_t tid, signal_mask_t mask)
{
	return request(PTRACE_SETSIGMASK, tid, sizeof mask, (uintptr_t)&mask) == 0;
}

bool tracee_get_syscall(pid_t tid, struct syscall_stop *stop)
{
	struct __ptrace_syscall_info info = { 0 };

	if (request(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, (uintptr_t)&info) < 0 ||
	    info.op == PTRACE_SYSCALL_INFO_NONE)
		return false;
	*stop = (struct syscall_stop){
		.is_entry = info.op != PTRACE_SYSCALL_INFO_EXIT, /* a seccomp stop has the same fields */
		.audit = info.arch,
		.pc = info.instruction_pointer,
		.sp = info.stack_pointer,
	};
	if (stop->is_entry) {
		stop->number = info.entry.nr;
		memcpy(stop->arguments, info.entry.args, sizeof stop->arguments);
	} else {
		stop->result = info.exit.rval;
	}
	return true;
}

/*
 * The kernel gives a syscall's arguments if the stop's siginfo is that of a seccomp stop. /proc gives them
 * only while a syscall is pending, and recent kernels overwrite their copy when a tracer makes one so.
 */
bool tracee_get_last_argument(pid_t tid, uint64_t *argument)
{
	const siginfo_t seccomp = { .si_signo = SIGTRAP, .si_code = PTRACE_EVENT_SECCOMP << 8 | SIGTRAP };
	struct __ptrace_syscall_info info = { 0 };
	siginfo_t own;

	if (!tracee_get_siginfo(tid, &own) || !tracee_set_siginfo(tid, &seccomp))
		return false;
	request(PTRACE_GET_SYSCALL_INFO, tid, sizeof info, (uintptr_t)&info);
	*argument = info.seccomp.args[0];
	return tracee_set_siginfo(tid, &own) && info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

uint16_t tracee_filter_data(pid_t tid)
{
	unsigned long message = 0;

	request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message);
	return message;
}

pid_t tracee_event_tid(pid_t tid)
{
	unsigned long message = 0;
	siginfo_t info;

	if (request(PTRACE_GETEVENTMSG, tid, 0, (uintptr_t)&message) < 0)
		return 0;
	return tracee_get_siginfo(tid, &info) ? (pid_t)message : 0;
}

bool tracee_has_queued_fault(pid_t tid)
{
	const signal_mask_t faults =
		signal_bit(SIGTRAP) | signal_bit(SIGSEGV) | signal_bit(SIGBUS) | signal_bit(SIGSYS);
	siginfo_t queued[16];
	struct __ptrace_peeksiginfo_args window = { .nr = G_N_ELEMENTS(queued) };
	signal_mask_t blocked = 0;
	long count;

	while ((count = request(PTRACE_PEEKSIGINFO, tid, (uintptr_t)&window, (uintptr_t)queued)) > 0) {
		for (long i = 0; i < count; i++) {
			signal_mask_t bit = signal_bit(queued[i].si_signo);

			/* The kernel unblocks what it raises. A blocked one is the program's own forgery. */
			if ((bit & faults) && queued[i].si_code > 0 && tracee_get_blocked(tid, &blocked) &&
			    !(bit & blocked))
				return true;
		}
		window.off += count;
	}
	return false;
}

bool tracee_set_dispatch(pid_t tid, struct range exempt, address_t selector)
{
	struct {
		uint64_t mode, selector, offset, length;
	} config = { 0 };

	if (selector) {
		/* A program such as Wine dispatches its own. */
		if (request(GET_SYSCALL_USER_DISPATCH_CONFIG, tid, sizeof config, (uintptr_t)&config) < 0 ||
		    config.mode)
			return false;
		config.mode = 1;
		config.selector = selector;
		config.offset = exempt.start;
		config.length = exempt.end - exempt.start;
	}
	return request(SET_SYSCALL_USER_DISPATCH_CONFIG, tid, sizeof config, (uintptr_t)&config) == 0;
}

GBytes *tracee_get_filter(pid_t tid, unsigned index)
{
	struct sock_filter code[BPF_MAXINSNS];
	long count = request(PTRACE_SECCOMP_GET_FILTER, tid, index, (uintptr_t)code);

	return count > 0 ? g_bytes_new(code, count * sizeof *code) : NULL;
}
