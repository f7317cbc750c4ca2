#include "supervisor/stops/signals.h"

#include <string.h>

#include "supervisor/code/copies.h"
#include "supervisor/code/failures.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/handlers.h"
#include "supervisor/control/owed_signals.h"
#include "supervisor/control/signal_gate.h"
#include "supervisor/control/signal_mask.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/events/calls.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/identity.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/thread_capture.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/evacuate.h"
#include "supervisor/hits/slow_path.h"
#include "supervisor/hits/syscall.h"
#include "supervisor/hits/trap.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/promotion/confinement.h"
#include "supervisor/stops/detach.h"
#include "supervisor/stops/uninstall.h"

/* The siginfo is captured as if it were at this address. */
enum { SIGINFO_ADDRESS = 1 << 20 };

struct delivery {
	struct thread *thread;
	const siginfo_t *info;
};

static int look_up(void *context, enum lookup what, int number)
{
	return thread_capture_look_up(((struct delivery *)context)->thread, what, number);
}

static size_t describe_descriptor(void *context, int fd, char *text, size_t room)
{
	return descriptors_describe(((struct delivery *)context)->thread, fd, text, room);
}

static size_t read_siginfo(void *context, address_t address, void *buffer, size_t size)
{
	const struct delivery *delivery = context;
	size_t offset = address - SIGINFO_ADDRESS;

	if (offset >= sizeof(siginfo_t))
		return 0;
	size = MIN(size, sizeof(siginfo_t) - offset);
	memcpy(buffer, (const char *)delivery->info + offset, size);
	return size;
}

static struct call_values capture_siginfo(struct thread *thread, siginfo_t *info)
{
	const struct supervisor_options *options = thread->session->options;
	const struct arch *arch = arch_native(); /* ptrace gives us the siginfo in our own layout */
	struct call_values values = { .signature = catalog_signal(options->catalog, arch->abi) };
	struct plan **plan = &thread->session->caches.signal_plan;
	struct registers registers = { 0 };
	struct register_values exported;
	struct delivery delivery = { thread, info };
	struct capture_source source = { .registers = &exported,
					 .memory = { read_siginfo, &delivery },
					 .describe_descriptor = describe_descriptor,
					 .look_up = look_up };

	if (!*plan && values.signature)
		*plan = plan_compile(values.signature, PLAN_ENTRY, &options->limits);
	if (!*plan)
		return (struct call_values){ 0 };
	registers.words[arch->registers.syscall_arguments[0]] = SIGINFO_ADDRESS;
	arch->export_registers(&registers, &exported);
	values.entry = thread_capture(thread, *plan, &source, (struct capture){ 0 });
	return values;
}

/* The kernel does not let a program ignore a fault. */
static bool is_crash(int signal, bool is_raised, const struct proc_status *status)
{
	signal_mask_t dumps_core = instruction_signals() | signal_bit(SIGABRT) | signal_bit(SIGQUIT) |
				   signal_bit(SIGXCPU) | signal_bit(SIGXFSZ);

	return (dumps_core & signal_bit(signal)) && (is_raised || !proc_ignores(status, signal));
}

static struct backtrace crash_stack(struct thread *thread, const siginfo_t *info,
				    const struct code_location *locations[BACKTRACE_MAX])
{
	const struct code_location *bare[BACKTRACE_MAX];
	bool is_bad_jump = info->si_signo == SIGSEGV && info->si_code > 0 &&
			   (address_t)info->si_addr == thread_pc(thread);

	/* Its libraries may have been loaded unseen. */
	if (thread_runs_free(thread) || thread_space(thread)->unread_modules) {
		thread->session->ignores_modules = false;
		mappings_refresh(thread);
	}
	return backtrace_add_sources(thread->session,
				     is_bad_jump ? backtrace_of_bad_jump(thread, bare)
						 : backtrace_bare(thread, NULL, bare),
				     locations);
}

static void report(struct thread *thread, siginfo_t *info, bool is_fatal)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_SIGNAL);
	const struct code_location *locations[BACKTRACE_MAX];

	event.signal = info->si_signo;
	event.is_crash = is_fatal && thread->session->options->explains_crashes && !thread->process->muted;
	if (event.is_crash) {
		identity_check_name(thread);
		event.backtrace = crash_stack(thread, info, locations);
	} else if (thread->session->wants & WANT_SIGNAL_STACK) {
		event.backtrace = backtrace_of_thread(thread, locations);
	}
	if (thread->session->wants & WANT_VALUES)
		event.values = capture_siginfo(thread, info);
	thread_emit(thread, &event);
}

/*
 * While it is traced, the kernel lets no fault kill a namespace's first process, which would fault for ever.
 */
static void let_init_die(struct thread *thread, const siginfo_t *info)
{
	const struct arch *arch = thread_arch(thread);

	session_warn(
		thread->session,
		"process %d is detached, so that SIG%s can kill it: it is the first of its PID namespace",
		thread->process->pid, sigabbrev_np(info->si_signo));
	if (info->si_signo == SIGTRAP && info->si_code == arch->trap_code)
		thread_set_pc(thread, thread_pc(thread) - arch->isa->trap_advance);
	detach_space(thread_space(thread));
}

static void deliver(struct thread *thread, siginfo_t *info)
{
	int signal = info->si_signo;
	bool is_raised = info->si_code > 0 && (instruction_signals() & signal_bit(signal));
	address_t pc = thread_pc(thread);
	struct proc_status status;

	thread->signal = signal;
	thread_count_stop_as(thread, CAUSE_SIGNAL);
	evacuate(thread, is_raised);
	if (is_raised && (address_t)info->si_addr == pc && pc != thread_pc(thread)) {
		info->si_addr = GSIZE_TO_POINTER(thread_pc(thread));
		tracee_set_siginfo(thread->tid, info);
	}

	signal_gate_close(thread, signal);
	handlers_read_status(thread, info, &status);
	if (!is_raised && !((thread->blocked | status.caught) & signal_bit(signal)) &&
	    signal_shadow_ignores(thread, signal)) {
		status.ignored |= signal_bit(signal);
		thread->signal = 0;
	}

	bool is_caught = status.caught & signal_bit(signal);

	signal_shadow_before_delivery(thread, signal, &is_caught);
	if (is_caught) {
		thread->old_wait.rule = NULL;
		syscall_end_suspended(thread);
	} else if (signal != SIGCONT && proc_ignores(&status, signal)) {
		syscall_resume_unseen(thread);
	}
	report(thread, info, !is_caught && is_crash(signal, is_raised, &status));
	if (thread->process->pid == thread->session->launched)
		front_note_delivery(thread->session->front, signal);
	signal_mask_note_delivery(thread, info, &status, is_caught);
	if ((is_raised || (signal == SIGABRT && info->si_code == SI_TKILL)) && !is_caught)
		failures_note_crash(thread, info);
	if (is_raised && !is_caught && proc_is_init(&status))
		let_init_die(thread, info);
	if (is_caught && !thread_runs_free(thread))
		handlers_prepare(thread, signal, &status);
	DEBUG_LOG(thread->session, thread->tid, "signal %d is the program's, and is %s", signal,
		  is_caught ? "caught" : "not caught");
}

/*
 * If a probe raises a signal that is already waiting, blocked, the kernel unblocks the waiting one and
 * delivers that in its place. Returns the code that the probe's signal would have had, or 0 if this is no
 * such case.
 */
static int find_displaced_code(const struct thread *thread, const siginfo_t *info)
{
	signal_mask_t bit = signal_bit(info->si_signo), blocked;

	if (info->si_code > 0 || !(thread->blocked & bit & instruction_signals()))
		return 0;
	if (info->si_signo == SIGTRAP)
		return thread_arch(thread)->trap_code;

	/* In a sigsuspend, the mask that the kernel shows is the one that it will go back to. */
	if (!tracee_get_blocked(thread->tid, &blocked) || (blocked & bit))
		return 0;
	if (info->si_signo == SIGSYS)
		return thread->resumed_as == RESUME_RUN ? SI_USER_DISPATCH : 0;
	return SI_KERNEL;
}

static bool is_ours(struct thread *thread, siginfo_t info)
{
	int displaced_code = find_displaced_code(thread, &info);

	/* It has come only because we had unblocked it. It must stay blocked, so no trap can be risked. */
	if (displaced_code && info.si_signo == SIGTRAP && thread->unblocks_trap) {
		thread->unblocks_trap = false;
		thread->signal = SIGTRAP;
		tracee_set_blocked(thread->tid, thread->blocked);
		confinement_give_up_traps(thread);
		return true;
	}
	/* Its other fields say nothing of ours. */
	if (displaced_code)
		info = (siginfo_t){ .si_signo = info.si_signo, .si_code = displaced_code };
	if (!slow_path_handle(thread, &info) && !(info.si_signo == SIGTRAP && trap_handle(thread, &info))) {
		if (displaced_code ||
		    !(copies_mend_running(thread, &info) || uninstall_for_fault(thread, &info)))
			return false;
		signal_shadow_repair(thread, info.si_signo);
	}
	thread->signal = displaced_code ? info.si_signo : 0; /* the kernel will queue it again */
	return true;
}

void signals_handle(struct thread *thread, bool is_programs)
{
	enum handler_step step = thread->handler_step;
	siginfo_t info;

	thread->handler_step = HANDLER_STEP_NONE;
	if (!tracee_get_siginfo(thread->tid, &info))
		return;
	if (thread_runs_free(thread))
		signal_shadow_note_mask(thread);
	if (info.si_signo == SIGTRAP && step != HANDLER_STEP_NONE && info.si_code > 0 &&
	    info.si_code != thread_arch(thread)->trap_code) {
		handlers_enter(thread, step);
	} else if ((is_programs || !is_ours(thread, info)) && thread_is_alive(thread)) {
		owed_signals_settle(thread, &info);
		if (!signal_mask_withholds(thread, &info))
			deliver(thread, &info);
	}
}

void signals_leave_handler(struct thread *thread, address_t sp)
{
	const struct call_frame *top = shadow_stack_top(&thread->shadow_stack);
	struct stack_position position = thread_position(thread, sp);
	void *replay;

	if (top && top->address == position.address) {
		struct closing closing = calls_closing_now(position, top->return_address, 0);

		closing.has_no_result = true;
		calls_close(thread, &closing);
	}
	if (g_hash_table_steal_extended(thread->process->replays, GSIZE_TO_POINTER(sp), NULL, &replay))
		thread->replay = GPOINTER_TO_SIZE(replay);
}

static void return_to(struct thread *thread, address_t pc)
{
	struct space *space = thread_space(thread);
	struct patch *patch = patch_at(space, pc);

	signal_mask_note_return(thread);
	if (thread->replay != pc)
		thread->replay = 0;

	/* The code was patched while the handler ran. */
	if (patch && (thread->replay || patch_is_inside(patch, pc)))
		patch_remove(space, patch);
}

void signals_return(struct thread *thread)
{
	signal_shadow_note_mask(thread);
	return_to(thread, thread_pc(thread));
}

void signals_return_early(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;
	struct memory_reader memory = thread_memory(thread);
	signal_mask_t blocked;
	address_t pc;

	if (!syscall_may_end_early(thread) || call->rule->effect != EFFECT_SIGRETURN || call->callee ||
	    signal_mask_may_override(thread) || !call->rule->arch->read_signal_frame ||
	    !call->rule->arch->read_signal_frame(call->sp, &memory, &pc, &blocked))
		return;
	syscall_report_exit(thread, 0);
	thread->blocked = blocked & ~(signal_bit(SIGKILL) | signal_bit(SIGSTOP));
	return_to(thread, pc);
}
