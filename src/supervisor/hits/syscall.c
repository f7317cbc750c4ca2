#include "supervisor/hits/syscall.h"

#include <errno.h>
#include <string.h>

#include "supervisor/control/early_restart.h"
#include "supervisor/control/timeouts.h"
#include "supervisor/events/calls.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/locations.h"
#include "supervisor/events/tamper.h"
#include "supervisor/events/thread_capture.h"
#include "supervisor/selection/wait_rules.h"

struct callee *syscall_callee(struct session *session, struct syscall_rule *rule, uint64_t number)
{
	if (!rule->name)
		return callee_of_syscall(session, rule->arch, rule->name, number);
	if (!rule->callee) {
		rule->callee = callee_of_syscall(session, rule->arch, rule->name, number);
		rule->callee->is_injected = rule->injection;
	}
	return rule->callee;
}

/* A program may make a call in another architecture than its own, as a 64-bit one does by int 0x80. */
struct syscall_rule *syscall_read_request(struct thread *thread, const struct syscall_stop *stop,
					  struct syscall_request *request)
{
	const struct arch *arch = arch_of_audit(stop->audit);
	struct memory_reader memory = thread_memory(thread);

	*request = (struct syscall_request){ .number = stop->number };
	memcpy(request->arguments, stop->arguments, sizeof request->arguments);
	if (!arch)
		return syscall_rule(thread->session->syscall_rules, thread_arch(thread), UINT64_MAX);
	if (arch->syscalls->unpack)
		arch->syscalls->unpack(request, &memory);
	return syscall_rule(thread->session->syscall_rules, arch, request->number);
}

static void note(struct thread *thread, const struct syscall_stop *stop)
{
	const struct arch *arch = thread_arch(thread);
	struct syscall_call *call = &thread->syscall;
	struct syscall_request request;
	struct syscall_rule *rule = syscall_read_request(thread, stop, &request);

	*call = (struct syscall_call){
		.rule = rule,
		.callee = rule->selected ? syscall_callee(thread->session, rule,
							  rule->name ? request.number : stop->number)
					 : NULL,
		.number = stop->number,
		.pc = stop->pc,
		.caller = stop->pc,
		.sp = stop->sp,
		.result_at = request.result_at,
		.start_ns = thread->stopped_ns,
		.was_restarted = call->awaits_restart,
	};
	memcpy(call->arguments, request.arguments, sizeof call->arguments);
	DEBUG_LOG(thread->session, thread->tid, "enters %s, which is %s", rule->name ?: "an unknown syscall",
		  rule->selected ? "selected" : "not selected");
	thread_set_syscall_phase(thread, SYSCALL_ACTIVE);
	if (arch->leave_syscall_stub && (call->callee || rule->effect == EFFECT_MAP))
		call->caller = thread_registers_outside_stub(thread).words[arch->registers.pc];
	if (call->callee)
		call->position = syscall_position(thread_position(thread, stop->sp));
}

struct syscall_stop syscall_from_registers(struct thread *thread, uint64_t number)
{
	const struct arch *arch = thread_arch(thread);
	struct syscall_stop stop = { .audit = arch->audit,
				     .pc = thread_pc(thread),
				     .sp = thread_get(thread, arch->registers.sp),
				     .number = number };

	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		stop.arguments[i] = thread_get(thread, arch->registers.syscall_arguments[i]);
	return stop;
}

void syscall_adopt(struct thread *thread, struct syscall_stop entry, uint64_t start_ns, int signal)
{
	note(thread, &entry);
	thread->syscall.start_ns = start_ns;
	thread->syscall.woken_by = signal;
}

/* A plan needs only the arguments, the stack and the result, so no registers are fetched. */
static struct capture run_plan(struct thread *thread, const struct plan *plan, const uint64_t *result,
			       struct capture entry)
{
	const struct arch *arch = thread->syscall.rule->arch;
	struct registers registers = { 0 };
	struct register_values values = { 0 };

	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		registers.words[arch->registers.syscall_arguments[i]] = thread->syscall.arguments[i];
	registers.words[arch->registers.sp] = thread->syscall.sp;
	if (result)
		registers.words[arch->registers.result] = *result;
	arch->export_registers(&registers, &values);

	struct capture_source source = thread_capture_source_of(thread, &values);

	return thread_capture(thread, plan, &source, entry);
}

static struct capture capture_entry(struct thread *thread)
{
	struct callee *callee = thread->syscall.callee;
	const struct plan *plan = callee ? callee->plans[PLAN_ENTRY] : NULL;

	if (!plan)
		return (struct capture){ 0 };
	struct capture capture = run_plan(thread, plan, NULL, (struct capture){ 0 });

	return callee_load_deferred(thread->session, callee, capture) ? capture_entry(thread) : capture;
}

static void capture_exit(const struct closing *closing, struct thread *thread, const struct call_frame *frame,
			 struct outcome *outcome, bool wants_errno)
{
	const struct plan *plan = callee_of_frame(frame)->plans[PLAN_EXIT];

	if (plan)
		outcome->exit = run_plan(thread, plan, &closing->result,
					 stack_capture(thread->shadow_stack.active, frame));
}

struct capture syscall_note_entry(struct thread *thread, const struct syscall_stop *stop)
{
	note(thread, stop);
	return capture_entry(thread);
}

void syscall_report_entry(struct thread *thread, struct capture arguments)
{
	const struct syscall_call *call = &thread->syscall;
	struct opening opening = { call->callee, call->position, call->caller, .capture = arguments,
				   .tampered = call->tampered };
	const struct code_location *locations[BACKTRACE_MAX];

	if (!call->callee)
		return;
	if (call->callee->wants & WANT_BACKTRACE)
		opening.backtrace = backtrace_of_thread(thread, locations);
	calls_open(thread, &opening);
}

void syscall_enter(struct thread *thread, const struct syscall_stop *stop)
{
	struct capture arguments = syscall_note_entry(thread, stop);

	syscall_report_entry(thread,
			     tamper_enter_syscall(thread, arguments) ? capture_entry(thread) : arguments);
	descriptors_note_syscall(thread);
}

void syscall_report_exit(struct thread *thread, int64_t result)
{
	struct syscall_call *call = &thread->syscall;
	struct closing closing = { call->position, call->caller, result, .capture = capture_exit };

	if (!thread_is_in_syscall(thread) && !thread_is_suspended(thread))
		return;
	if (call->callee)
		calls_close(thread, &closing);
	thread_set_syscall_phase(thread, call->restart_code ? SYSCALL_RESTARTING : SYSCALL_NONE);
}

bool syscall_may_end_early(const struct thread *thread)
{
	return thread_is_in_syscall(thread) && thread->dispatch == DISPATCH_OURS &&
	       !thread->syscall.tampered && !thread->session->observers;
}

void syscall_end_suspended(struct thread *thread)
{
	if (thread_is_suspended(thread))
		syscall_report_exit(thread, thread->syscall.interruption);
}

void syscall_carry_on(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;

	thread_set_syscall_phase(thread, SYSCALL_ACTIVE);
	call->was_restarted = true;
	call->woken_by = 0;
	timeouts_shorten(thread);
}

/*
 * Whether the result is that of an interrupted wait which the kernel cannot resume where it was. A restarted
 * splice may give another code, if it is interrupted before it has come to wait again.
 */
static bool is_broken_wait(const struct syscall_call *call, int64_t result)
{
	if (result == -EINTR || result == -RESTART_NOHAND)
		return wait_rule(call->rule);
	return result == -RESTART_SYS && timeouts_has_deadline(call);
}

/*
 * Our interruptions wake a thread from a syscall, and so do ignored signals, which the kernel would drop at
 * once if the thread were not traced. Returns whether the call is to go on as if nothing had happened.
 */
static bool is_only_our_doing(struct thread *thread, int64_t result)
{
	const signal_mask_t ignored_by_default =
		signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) | signal_bit(SIGWINCH);
	const struct syscall_rule *rule = thread->syscall.rule;
	bool is_broken = is_broken_wait(&thread->syscall, result);
	struct proc_status status;

	if (!is_broken && (!syscall_is_restart(result) || rule->effect != EFFECT_NONE))
		return false;
	if (!proc_status(thread->tid, &status))
		return false;
	signal_mask_t due = (status.pending & ~status.blocked) |
			    (thread->syscall.woken_by ? signal_bit(thread->syscall.woken_by) : 0);

	if (!is_broken)
		return !due;
	signal_mask_t dropped = proc_is_init(&status) ? ~signal_bit(SIGSTOP) : ignored_by_default;

	if (due & ~(status.ignored | (dropped & ~status.caught)))
		return false;

	/*
	 * The kernel acts on a restart code only on its way to deliver a signal, which an interruption is
	 * like.
	 */
	thread_set(thread, thread_arch(thread)->registers.result, -RESTART_NOHAND);
	thread_set(thread, thread_arch(thread)->registers.syscall_pending, thread->syscall.number);
	tracee_interrupt(thread->tid);
	return true;
}

/* A connect that we have restarted finds its own first attempt under way. */
static bool meets_own_attempt(const struct syscall_call *call, int64_t result)
{
	return call->was_restarted && result == -EALREADY && g_strcmp0(call->rule->name, "connect") == 0;
}

bool syscall_leave(struct thread *thread, int64_t result)
{
	struct syscall_call *call = &thread->syscall;

	timeouts_restore_argument(thread);
	descriptors_note_syscall(thread);
	descriptors_note_result(thread, result);

	bool was_made = !(call->tampered & TAMPERED_RESULT);
	bool goes_on = was_made && is_only_our_doing(thread, result);

	if ((goes_on && call->is_overdue) || meets_own_attempt(call, result)) {
		result = goes_on ? call->timeout_result : -EINPROGRESS;
		thread_set(thread, thread_arch(thread)->registers.result, result);
		goes_on = false;
	}

	if (was_made && (goes_on || syscall_is_restart(result)))
		call->restart_code = syscall_is_restart(result) ? result : -RESTART_NOHAND;
	if (goes_on) {
		thread_set_syscall_phase(thread, SYSCALL_SUSPENDED);
		call->interruption = result;
		return false;
	}
	if (was_made && call->result_at && result == 0)
		thread_read(thread, call->result_at, &result, call->rule->arch->abi->model.word_size);
	if (call->tampered)
		result = tamper_leave_syscall(thread, result);
	call->result = result;
	syscall_report_exit(thread, result);
	return was_made;
}

const struct syscall_rule *syscall_resume_interrupted(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	uint64_t number = thread_get(thread, arch->registers.syscall_pending);
	struct syscall_stop stop = syscall_from_registers(thread, number);
	struct syscall_request request;
	const struct syscall_rule *rule = syscall_read_request(thread, &stop, &request);

	if (arch->restarts_early && number == (uint64_t)-1) {
		rule = syscall_rule(thread->session->syscall_rules, arch, restart_adopt(thread));
		thread->syscall.awaits_restart = thread->syscall.restart_code;
	} else if (wait_rule(rule) && (int64_t)thread_get(thread, arch->registers.result) == -EINTR) {
		thread_set(thread, arch->registers.result, -RESTART_NOHAND);
		thread->syscall.awaits_restart = true;
	}
	return rule;
}

const char *syscall_resume_seized(struct thread *thread)
{
	const struct syscall_rule *rule = syscall_resume_interrupted(thread);
	int64_t result = (int64_t)thread_get(thread, thread_arch(thread)->registers.result);
	address_t pc = thread->seized_asleep.pc;

	/* A kernel that restarts early has sent the thread back to the instruction already. */
	if (wait_rule(rule) && (thread->syscall.awaits_restart || result == -RESTART_NOHAND ||
				thread_pc(thread) + thread_arch(thread)->isa->syscall_size == pc))
		timeouts_note_attach(thread, rule, pc);
	return rule->name;
}

void syscall_resume_unseen(struct thread *thread)
{
	if (thread_runs_free(thread) && thread->syscall_phase == SYSCALL_NONE &&
	    !thread->syscall.awaits_restart)
		syscall_resume_interrupted(thread);
}
