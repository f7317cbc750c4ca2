#include "supervisor/stops/effects.h"

#include <errno.h>
#include <limits.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/shm.h>
#include <unistd.h>

#include "supervisor/agent/agent.h"
#include "supervisor/agent/buffers.h"
#include "supervisor/agent/listing.h"
#include "supervisor/agent/open_calls.h"
#include "supervisor/code/copies.h"
#include "supervisor/code/memory_access.h"
#include "supervisor/code/withheld.h"
#include "supervisor/control/handlers.h"
#include "supervisor/control/resume.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/events/identity.h"
#include "supervisor/objects/sandbox.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/placement/binding.h"
#include "supervisor/placement/mappings.h"
#include "supervisor/promotion/confinement.h"
#include "supervisor/promotion/promote.h"
#include "supervisor/stops/detach.h"
#include "supervisor/stops/job_calls.h"
#include "supervisor/stops/signals.h"
#include "supervisor/timing/billing.h"
#include "supervisor/timing/thread_clock.h"

enum { SET_SYSCALL_USER_DISPATCH = 59 }; /* of prctl */

struct clone_request effects_read_clone(struct thread *thread)
{
	const struct arch *arch =
		thread_is_in_syscall(thread) ? thread->syscall.rule->arch : thread_arch(thread);
	uint64_t number = thread_get(thread, arch->registers.syscall_pending);
	uint64_t first = thread_get(thread, arch->registers.syscall_arguments[0]);
	uint64_t second = thread_get(thread, arch->registers.syscall_arguments[1]);
	struct clone_args arguments = { 0 };

	switch (syscall_rule(thread->session->syscall_rules, arch, number)->effect) {
	case EFFECT_VFORK:
		return (struct clone_request){ .flags = CLONE_VM | CLONE_VFORK };
	case EFFECT_CLONE: /* glibc's vfork for AArch64 names the caller's own stack */
		return (struct clone_request){
			.flags = (uint32_t)first,
			.has_stack = second && second != thread_get(thread, arch->registers.sp)
		};
	case EFFECT_CLONE3:
		thread_read(thread, first, &arguments, CLONE_ARGS_SIZE_VER0);
		return (struct clone_request){ arguments.flags,
					       arguments.stack,
					       { arguments.stack, arguments.stack + arguments.stack_size } };
	default:
		return (struct clone_request){ 0 };
	}
}

void effects_before_entry(struct thread *thread, const struct syscall_rule *rule,
			  const struct syscall_stop *stop)
{
	if (rule->effect == EFFECT_SIGRETURN)
		signals_leave_handler(thread, stop->sp - rule->popped);
}

/*
 * A child that we could neither trace nor clean would meet our traps and die, so the parent is let go first.
 */
static const char *why_child_is_beyond_us(struct thread *thread, uint64_t flags)
{
	enum { SPARE_DESCRIPTORS = 16 }; /* for other forks that are under way */
	struct memory memory;

	if ((flags & CLONE_VM) || !text_is_changed(&thread_space(thread)->text))
		return NULL;
	if (!memory_open(&memory, thread->tid) && errno != EMFILE)
		return "it is undumpable, which closes the child's memory to us; run as root";
	bool has_room = memory.fd >= 0 && memory.fd + SPARE_DESCRIPTORS < sysconf(_SC_OPEN_MAX);

	memory_close(&memory);
	return has_room ? NULL : "the tracer is short of descriptors; raise ulimit -n";
}

/* The child may be left on its own, with all that its parent has saved. */
static void mend_before_fork(struct thread *thread)
{
	struct space *space = thread_space(thread);

	for (unsigned i = 0; i < space->withheld->len; i++)
		text_review(&space->text, space_withheld(space, i)->range);
	text_flush(&space->text);
	copies_mend_saved(space, thread->tid);
}

static void detach_for_child(struct thread *thread, const char *reason)
{
	session_warn(thread->session, "process %d is detached as it starts a child: %s", thread->process->pid,
		     reason);
	thread->detach_manner = DETACH_LAST;
	detach_space(thread_space(thread));
}

/*
 * The filter may apply to every thread at once. So none may be about to read its clock, or to make a syscall
 * from an address that the filter does not expect.
 */
static void expect_filter(struct thread *thread, bool has_program)
{
	struct space *space = thread_space(thread);

	if (has_program && space->agent && !space_is_released(space) &&
	    sandbox_will_read_address(thread, thread->syscall.arguments[2]))
		promote_never(space, thread->process->pid,
			      "its seccomp filter checks where syscalls are made");
	thread->process->is_unconfined = false;
	thread_clock_forbid(thread->process);
	wait_queue_halt(thread->session, space);
}

/* Makes the thread's syscall while the other threads are halted. Its exit is handled next. */
static void call_alone(struct thread *thread)
{
	wait_queue_halt(thread->session, thread_space(thread));
	billing_resume(thread, RESUME_SYSCALL);
	if (resume_thread(thread, RESUME_SYSCALL, 0) && wait_queue_await(thread)) {
		thread_set_pending(thread, PENDING_NEXT_STOP);
		wait_queue_requeue(thread);
	}
}

/* We will not hear of such a child, so it must be born with clean code. If the call fails, the trace goes on.
 */
static void hide_probes_from_child(struct thread *thread, uint64_t flags)
{
	thread->syscall.hides_child = true;
	thread->syscall.remaps[0] = WITHHELD_EVERYWHERE;
	withheld_add(thread_space(thread), WITHHELD_EVERYWHERE);
	if (!(flags & CLONE_VFORK))
		call_alone(thread);
}

/* With no tracer, the child's filtered syscalls would fail. clone3 has the flags in memory, as its first
 * field. */
static void keep_child_traced(struct thread *thread, uint64_t flags)
{
	const struct syscall_call *call = &thread->syscall;

	flags &= ~(uint64_t)CLONE_UNTRACED;
	if (call->rule->effect == EFFECT_CLONE)
		thread_set(thread, call->rule->arch->registers.syscall_arguments[0], flags);
	else
		memory_poke(&thread_space(thread)->memory, call->arguments[0], &flags, sizeof flags);
}

static void watch_clone(struct thread *thread)
{
	uint64_t flags = effects_read_clone(thread).flags;
	const char *reason;

	if (thread->session->is_filtered && (flags & CLONE_UNTRACED)) {
		keep_child_traced(thread, flags);
		return;
	}
	if (thread_space(thread)->text.dropped->len && !threads_are_forking(thread_space(thread)))
		text_forget_dropped(&thread_space(thread)->text);
	thread->undo->is_in_clone = true;
	thread->syscall.may_fork = !(flags & CLONE_THREAD);
	if (space_is_released(thread_space(thread)))
		return;
	if (!(flags & CLONE_VM))
		mend_before_fork(thread);
	text_flush(&thread_space(thread)->text);
	thread->syscall.code_changes = thread_space(thread)->code_changes;
	if (flags & CLONE_UNTRACED)
		hide_probes_from_child(thread, flags);
	else if ((reason = why_child_is_beyond_us(thread, flags)))
		detach_for_child(thread, reason);
}

static void watch_departure(struct thread *thread)
{
	if (memory_access_hand_over(thread))
		return;
	session_warn(thread->session,
		     "process %d is detached as thread %d ends: it is undumpable, so this kernel would let "
		     "nobody restore its code afterwards; run as root",
		     thread->process->pid, thread->tid);
	detach_space(thread_space(thread));
}

static void yield_buffer_register(struct thread *thread)
{
	const struct agent_arch *arch = thread_arch(thread)->agent;
	struct space *space = thread_space(thread);

	if (!arch || !arch->uses_buffer_register(thread->syscall.arguments[0]))
		return;
	space->has_buffer_user = true;
	if (space->agent)
		promote_never(space, thread->process->pid, PROMOTE_BUFFER_IN_USE);
	buffers_release(thread);
}

/* The kernel rounds a size up, and a module's code may start in the middle of a page. */
static struct range pages_at(address_t start, uint64_t size)
{
	return (struct range){ start, start + memory_page_up(size) };
}

/* Dropping a page of code drops our changes to it, so no other thread may run until they are back. */
static void watch_advice(struct thread *thread, struct range range, int advice)
{
	struct space *space = thread_space(thread);

	if ((advice != MADV_DONTNEED && advice != ADVICE_DONTNEED_LOCKED) || space_is_released(space) ||
	    !space_has_code_in(space, range))
		return;
	call_alone(thread);
	text_review(&space->text, range);
	text_flush(&space->text);
}

/* Spans the code among the vectors of a process_madvise. A process may drop only its own pages that way. */
static struct range find_advised_code(struct thread *thread)
{
	const uint64_t *arguments = thread->syscall.arguments;
	size_t word_size = thread->syscall.rule->arch->abi->model.word_size;
	size_t count = arguments[2] <= IOV_MAX ? arguments[2] : 0;
	g_autofree uint8_t *vectors = g_malloc(2 * word_size * count);
	struct range span = { 0 };

	if (!thread_read(thread, arguments[1], vectors, 2 * word_size * count))
		return span;
	for (size_t i = 0; i < count; i++) {
		uint64_t start = 0, size = 0;

		memcpy(&start, vectors + 2 * i * word_size, word_size);
		memcpy(&size, vectors + (2 * i + 1) * word_size, word_size);
		if (space_has_code_in(thread_space(thread), pages_at(start, size)))
			span = range_cover(span, pages_at(start, size));
	}
	return span;
}

/* The program may go on to read or move the code, and nothing may be written where it was once it is gone. */
static void watch_remap(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;
	const uint64_t *arguments = call->arguments;
	struct space *space = thread_space(thread);
	enum syscall_effect effect = call->rule->effect;
	struct range ranges[] = { pages_at(arguments[0], arguments[1]), { 0 } };

	if (space_is_released(space) || (effect == EFFECT_MAP && !(arguments[3] & MAP_FIXED)) ||
	    (effect == EFFECT_PROTECT && (arguments[2] & (PROT_EXEC | PROT_WRITE)) == PROT_EXEC))
		return;
	if (effect == EFFECT_REMAP && (arguments[3] & MREMAP_FIXED))
		ranges[1] = pages_at(arguments[4], arguments[2]);
	for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
		if (!space_has_code_in(space, ranges[i]))
			continue;
		call->remaps[i] = ranges[i];
		space->touches_code |= effect != EFFECT_UNMAP && !space_is_loader(space, call->caller);
		withheld_add(space, ranges[i]);
	}
}

/* shmat is not told the segment's size, so one that starts in a module's code may replace all the rest of it.
 */
static void watch_shared_remap(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;
	struct space *space = thread_space(thread);
	address_t start = memory_page_down(call->arguments[1]);
	const struct mapping *mapping =
		space_mapping_at(space, start) ?: space_mapping_at(space, start + MEMORY_PAGE - 1);

	if (!mapping || !(call->arguments[2] & SHM_REMAP) || space_is_released(space))
		return;
	call->remaps[0] = (struct range){ start, mapping->range.end };
	space->touches_code = true;
	withheld_add(space, call->remaps[0]);
}

static void watch_new_code(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;
	struct space *space = thread_space(thread);
	uint64_t flag = call->rule->effect == EFFECT_SHARE ? SHM_EXEC : PROT_EXEC;

	if (listing_is_used(space) && (call->arguments[2] & flag) && !space_is_loader(space, call->caller))
		listing_confine(space);
}

/* A stack_t is three words: the start, the flags and the size. */
static void note_alternate_stack(struct thread *thread, address_t given)
{
	size_t word_size = thread->syscall.rule->arch->abi->model.word_size;
	uint64_t words[3] = { 0 };

	for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
		if (!given || !thread_read(thread, given + i * word_size, &words[i], word_size))
			return;
	}
	thread->alternate_stack =
		words[1] & SS_DISABLE ? (struct range){ 0 } : (struct range){ words[0], words[0] + words[2] };
}

void effects_at_entry(struct thread *thread)
{
	struct syscall_call *call = &thread->syscall;

	switch (call->rule->effect) {
	case EFFECT_SIGACTION: /* the old action may be written over the new */
	case EFFECT_OLD_SIGACTION:
	case EFFECT_SIGNAL:
		if ((int)call->arguments[0] == thread->known_handler.signal)
			handlers_forget(thread);
		call->sets_action = signal_shadow_read_new_action(thread, &call->action);
		break;
	case EFFECT_SIGALTSTACK:
		handlers_forget(thread);
		note_alternate_stack(thread, call->arguments[0]);
		break;
	case EFFECT_FORK:
	case EFFECT_VFORK:
	case EFFECT_CLONE:
	case EFFECT_CLONE3:
		watch_clone(thread);
		break;
	case EFFECT_MAP:
	case EFFECT_PROTECT:
		watch_new_code(thread);
		watch_remap(thread);
		break;
	case EFFECT_UNMAP:
	case EFFECT_REMAP:
		watch_remap(thread);
		break;
	case EFFECT_SHARE:
		watch_new_code(thread);
		watch_shared_remap(thread);
		break;
	case EFFECT_EXIT:
	case EFFECT_EXEC:
		watch_departure(thread);
		break;
	case EFFECT_ADVISE:
		watch_advice(thread, pages_at(call->arguments[0], call->arguments[1]),
			     (int)call->arguments[2]);
		break;
	case EFFECT_ADVISE_MANY:
		watch_advice(thread, find_advised_code(thread), (int)call->arguments[3]);
		break;
	case EFFECT_KILL:
		job_calls_enter_kill(thread);
		break;
	case EFFECT_ARCH_PRCTL:
		yield_buffer_register(thread);
		break;
	case EFFECT_SECCOMP:
		expect_filter(thread, (unsigned)call->arguments[0] == SECCOMP_SET_MODE_FILTER);
		break;
	case EFFECT_PRCTL:
		if ((int)call->arguments[0] == PR_SET_SECCOMP)
			expect_filter(thread, call->arguments[1] == SECCOMP_MODE_FILTER);
		if ((int)call->arguments[0] == SET_SYSCALL_USER_DISPATCH)
			buffers_disable_dispatch(thread);
		break;
	default:
		break;
	}
}

static bool has_withheld(const struct syscall_call *call)
{
	return call->remaps[0].end || call->remaps[1].end;
}

static void after_mapping(struct thread *thread, const struct syscall_call *call, address_t result)
{
	struct space *space = thread_space(thread);
	enum syscall_effect effect = call->rule->effect;
	address_t start = effect == EFFECT_MAP || effect == EFFECT_REMAP ? result : call->arguments[0];
	struct range range = pages_at(start, call->arguments[effect == EFFECT_REMAP ? 2 : 1]);

	/*
	 * Code that something else maps may be only data to it, as it is to valgrind, which would translate
	 * our traps.
	 */
	bool maps_code = effect == EFFECT_MAP && (call->arguments[2] & PROT_EXEC) &&
			 !(call->arguments[3] & MAP_ANONYMOUS) && space_is_loader(space, call->caller);

	if (has_withheld(call) || space_has_code_in(space, range))
		mappings_refresh(thread);
	else if (maps_code)
		mappings_note_library(thread);
	else if (effect == EFFECT_MAP)
		semaphores_raise(space, thread->tid);

	/* A loader protects a module's slots when it has filled them in. */
	if (effect == EFFECT_PROTECT && space->has_unbound) {
		binding_update(space, false);
		text_flush(&space->text);
	}
}

static void after_success(struct thread *thread, const struct syscall_call *call, address_t result)
{
	if (call->hides_child)
		detach_for_child(thread, "the child refuses to be traced, as LeakSanitizer's does");
	if (call->sets_action)
		signal_shadow_note_new_action(thread);
	switch (call->rule->effect) {
	case EFFECT_MAP:
	case EFFECT_UNMAP:
	case EFFECT_REMAP:
	case EFFECT_PROTECT:
		after_mapping(thread, call, result);
		break;
	case EFFECT_SHARE:
		if (has_withheld(call))
			mappings_refresh(thread);
		break;
	case EFFECT_ARCH_PRCTL:
		thread->hardware_shadow_stack = SHADOW_STACK_UNASKED;
		buffers_note_thread_pointer(thread);
		break;
	case EFFECT_CHDIR:
		identity_report_directory(thread);
		break;
	case EFFECT_SETPGID:
		job_calls_leave_setpgid(thread);
		break;
	case EFFECT_SECCOMP:
		if ((unsigned)call->arguments[0] == SECCOMP_SET_MODE_FILTER)
			sandbox_note_filter(thread, call->arguments[2]);
		confinement_note_filter(thread);
		break;
	case EFFECT_PRCTL:
		thread->hardware_shadow_stack = SHADOW_STACK_UNASKED;
		if ((int)call->arguments[0] == PR_SET_SECCOMP && call->arguments[1] == SECCOMP_MODE_FILTER)
			sandbox_note_filter(thread, call->arguments[2]);
		if ((int)call->arguments[0] == PR_SET_SECCOMP)
			confinement_note_filter(thread);
		if ((int)call->arguments[0] == PR_SET_NAME)
			identity_check_name(thread);
		break;
	default:
		break;
	}
}

void effects_before_exit(struct thread *thread, int64_t result)
{
	const struct syscall_call *call = &thread->syscall;

	if ((call->rule->effect == EFFECT_SIGACTION || call->rule->effect == EFFECT_OLD_SIGACTION) &&
	    result == 0 && !(call->tampered & TAMPERED_RESULT))
		signal_shadow_mend_old_action(thread);
}

void effects_at_exit(struct thread *thread)
{
	const struct syscall_call *call = &thread->syscall;

	if (call->rule->effect == EFFECT_SIGRETURN)
		signals_return(thread);
	else if (call->rule->effect == EFFECT_SIGMASK)
		signal_shadow_note_mask(thread);
	else if (call->rule->effect == EFFECT_KILL)
		job_calls_leave_kill(thread);
	else if (call->lends_stack)
		agent_note_stack(thread_space(thread), thread->shadow_stack.active);
	else if (call->result >= 0)
		after_success(thread, call, call->result);
	else if (has_withheld(call))
		mappings_refresh(thread);
}
