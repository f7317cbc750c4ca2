/* Threads and processes, as the kernel has them, and a stopped thread's registers. task_table.h makes them.
 */
#pragma once

#include "base/signal_action.h"
#include "linux-gnu/schedule.h"
#include "linux-gnu/stop.h"
#include "linux-gnu/tracee.h"
#include "supervisor/objects/space.h"
#include "values/capture/python.h"

enum { SHADOWED_SIGTRAP = 0, SHADOWED_SIGNALS = 4 };
enum { HANDLER_DEFAULT, HANDLER_IGNORE, HANDLER_UNKNOWN };

struct process {
	pid_t pid;
	unsigned thread_count;
	struct space *space;
	struct stacks stacks;
	struct rings *rings; /* see uring/rings.h; NULL until it uses one */
	bool muted;	     /* a child that was not asked for, followed only while it shares our probes */
	bool stopped;	     /* by job control */
	uint64_t cpu_ns, untraced_cpu_ns; /* see events/identity.h */
	bool was_scanned;		  /* see scan.h */

	struct signal_action *actions; /* a GRcBox of SHADOWED_SIGNALS: see signal_shadow.h */
	GHashTable *replays;	       /* by signal frame: the thread->replay that it holds */
	GPtrArray *filters;	       /* the seccomp filters that we saw it install */
	bool is_sandboxed;	       /* by a filter that the supervisor does not run under too */
	bool is_unconfined;	       /* no thread has such a filter, or is installing one */
	bool has_asked_for_filter;     /* it, or an ancestor, since we have traced it */
	unsigned trusted_filters;      /* how many of its oldest filters the supervisor runs under too */
};

enum thread_state {
	THREAD_RUNNING,
	THREAD_IN_KERNEL, /* it will stop again before it runs any code */
	THREAD_STOPPED,
	THREAD_EXITING,
};

struct syscall_call {
	bool hides_child; /* it is a clone whose child will not be traced */
	bool may_fork;	  /* it makes a process, of which we have yet to hear */
	bool has_forked;  /* the thread was killed in a fork that had returned */
	pid_t child;	  /* what that fork had made, or 0 */
	/* A vfork's child runs on this stack, and its returns use up the agent's entries for our open calls.
	 */
	bool lends_stack;
	int woken_by;	     /* a signal that has already been taken off the queue, or 0 */
	bool shortened;	     /* its timeout argument holds what was left, and must be put back */
	bool is_overdue;     /* it was last entered after its deadline */
	bool was_restarted;  /* by us */
	bool awaits_restart; /* an attach has interrupted the call, which is yet to be entered again */
	uint8_t tampered;    /* enum tampering */
	const struct syscall_rule *rule;	       /* says which architecture it was made in */
	struct callee *callee;			       /* NULL if it is not selected */
	uint64_t number, arguments[SYSCALL_ARGUMENTS]; /* the arguments are unpacked, like the rule */
	address_t pc, caller; /* these differ if it was made through the kernel's stub */
	address_t routine;    /* in the agent, if it is made from there: see direct_syscall.h; else 0 */
	address_t sp;
	address_t result_at; /* see struct syscall_request */
	struct stack_position position;
	uint64_t start_ns;
	uint64_t waited_ns;	/* before that, in a wait that an attach has interrupted */
	int64_t result;		/* once it has ended */
	int64_t interruption;	/* the result that suspended it */
	int64_t restart_code;	/* negated, if the call has returned one; else 0 */
	struct range remaps[2]; /* the code whose mapping it may change, and which is withheld meanwhile */
	uint64_t deadline_ns;	/* see timeouts.h; 0 until it is known */
	int64_t timeout_result;
	uint64_t code_changes; /* a fork: its space's count at the entry */
	bool sets_action;
	bool crosses_repair;	     /* an action has been repaired since it began: see signal_shadow.h */
	struct signal_action action; /* what it sets */
};

/* A wait that an attach has interrupted, and that is yet to be entered again: see timeouts.h. */
struct old_wait {
	const struct syscall_rule *rule; /* NULL if there is none */
	address_t pc, sp;
	int64_t start_ns; /* before the session's */
};

/* How a thread's signals have been coming: see signal_mask.h. */
struct signal_pace {
	signal_mask_t signals; /* those of the streak */
	unsigned streak;
	bool is_rapid; /* the latest has come soon after the one before, and its handler has not returned */
	uint64_t delivered_ns, cost_ns; /* of the latest */
	uint64_t free_ns;		/* since when the interrupted code has been able to run */
	uint64_t break_ns;		/* how much longer it is to run undisturbed */
};

/* Whether a thread was resumed so as to stop at the first instruction of a signal handler. */
enum handler_step {
	HANDLER_STEP_NONE,
	HANDLER_STEP_OURS,
	HANDLER_STEP_SHARED, /* the interrupted code has set the step flag of its own accord too */
};

/* The signal that a thread has last caught: see handlers.h. */
struct known_handler {
	int signal;
	bool is_repeated, has_action;
	unsigned queries; /* of any action, ever */
	struct signal_action action;
};

/* What is known of a thread's time since its last event: see billing.h. */
struct bill {
	uint64_t cost_ns; /* what the tracer has cost it for certain */
	/* The ticks from which a record needs billing_reach(): 0 after a resume, and else those of a stop. */
	uint64_t doubt_ticks;
	enum { BILL_STOPPED, BILL_RESUMED, BILL_RUNNING } phase;
	uint64_t delay_ns;  /* for which an injection has prolonged its stop */
	uint64_t waited_ns; /* ever */
	bool was_listening; /* job control had stopped it */
	bool is_newborn;    /* a clone has made it, and it has not stopped since its first stop */
	bool was_borrowed;  /* so it has used its CPU time for us */
	uint64_t read_ns;   /* the time for which schedule.cpu_ns holds; the rest is of the latest stop */
	struct proc_schedule schedule;
	uint64_t explained_ns; /* how much of its waiting for a CPU since that stop has been dealt with */
	uint64_t slice_cpu_ns,
		slice_work_ns; /* its CPU time and the program's part, when it last got a CPU */
	uint64_t major_faults;
	unsigned quiet_stops; /* in a row */
};

enum detach_manner {
	DETACH_PLAINLY,
	DETACH_LAST,	/* after the other threads, since it has made a child that we cannot follow */
	DETACH_STOPPED, /* for a debugger */
};

struct thread {
	struct session *session;
	struct process *process;
	GList *link; /* in its address space's threads */
	pid_t tid;
	struct undo_thread *undo;
	enum { ORIGIN_CLONE, ORIGIN_ATTACH, ORIGIN_LAUNCH } origin; /* an exec makes it ORIGIN_CLONE */
	bool is_new;						    /* its first stop is yet to be handled */

	address_t birthplace; /* where it is to start, if the agent has made it; else 0 */

	/* Its latest stop. */
	enum thread_state state;
	struct stop stop;
	enum stop_cause cause; /* under which --stats has counted that */
	uint64_t stopped_ns, stopped_ticks;
	struct registers registers;
	bool registers_fetched;
	uint64_t extras_fetched, registers_changed; /* a bit for each word */
	address_t secured_pc; /* what the kernel has been given meanwhile, or 0: see failsafe.h */
	enum { SHADOW_STACK_UNASKED, SHADOW_STACK_OFF, SHADOW_STACK_ON } hardware_shadow_stack;
	struct saved_context *context; /* the innermost one, while it is borrowed; else NULL */
	/* The stop still says SIGTRAP, but we have moved or run the thread, so it is not just past a trap. */
	bool has_left_trap;
	bool was_halted; /* we have interrupted it since its last stop was handled */

	/* Its next resume. */
	enum pending_resume pending;
	bool (*wait_is_over)(struct thread *thread); /* PENDING_CONDITION */
	uint64_t parked_ns;			     /* PENDING_DETACH: since when */
	int signal;				     /* to deliver */
	enum handler_step handler_step;
	enum detach_manner detach_manner;
	/* We ran the thread during a group stop, so it must be interrupted to enter that stop again. */
	bool rejoins_stop;
	address_t replay; /* a probe that it has hit, but whose instruction it has yet to run; or 0 */

	address_t new_entry,
		new_return; /* of the call that this stop has opened, if the second is not 0: see ahead.h */

	/* Its latest resume. */
	enum resume resumed_as;
	uint64_t resumed_ns;
	bool skips_exit_stop; /* see exit_stop.h */
	uint64_t wake_ns;     /* see wakeups.h; 0 for never */

	/* Its signals. */
	signal_mask_t blocked;	      /* as the program has it, whatever a trap has done since */
	struct range alternate_stack; /* if we have seen it set */
	struct signal_pace pace;
	struct known_handler known_handler;
	GSList *owed_signals;		    /* see owed_signals.h */
	bool has_other_mask, unblocks_trap; /* see signal_mask.h */
	bool has_closed_gate;		    /* see signal_gate.h */
	bool inherits_actions;		    /* see signal_shadow_note_exec() */

	/* Its syscall. */
	enum syscall_phase syscall_phase;
	struct syscall_call syscall; /* the latest that it has entered */
	uint64_t put_off_number,
		put_off_argument; /* SYSCALL_PUT_OFF: the first, which a result may replace */
	struct old_wait old_wait;
	struct proc_sleep seized_asleep; /* just before the attach interrupted it; all zero if it was awake */
	pid_t ptrace_target;		 /* see debuggers.h */
	bool has_made_room;		 /* see uninstall.h */

	/* Its part of the agent. */
	struct ring *ring; /* NULL if it has no buffer */
	bool is_asking;	   /* it waits in the agent for the answer that is being made: see mailbox.h */
	bool has_other_descriptors; /* than the other threads of its address space */
	address_t buffer_register;  /* what we have put there, or it has inherited from us; 0 if nothing */
	enum { DISPATCH_UNSET, DISPATCH_OURS, DISPATCH_UNAVAILABLE } dispatch;
	/* See thread_clock.h. */
	enum { CLOCK_UNTRIED, CLOCK_ALLOWED, CLOCK_FORBIDDEN } clock_use;
	enum { DETOUR_NONE, DETOUR_TAKEN, DETOUR_CUT_SHORT } detour; /* at its latest resume */
	struct registers before_detour;

	/* Its events. */
	char name[PROC_NAME_SIZE], last_name[PROC_NAME_SIZE]; /* as the stream has it, and at its exit */
	struct shadow_stack shadow_stack;
	struct bill bill;
	struct observer *observer; /* see observer.h */
	struct sampler *sampler;   /* see sampler.h */
	struct tamper *tamper;	   /* see tamper.h */
	struct python_guard python_guard;
	struct python_thread python_thread;
	struct thrown *thrown; /* see exceptions.h */
};

static inline bool thread_is_in_syscall(const struct thread *thread)
{
	return thread->syscall_phase == SYSCALL_ACTIVE;
}

/* It may have made a process, of which we have yet to hear. */
static inline bool thread_is_forking(const struct thread *thread)
{
	return thread_is_in_syscall(thread) && thread->syscall.may_fork;
}

bool threads_are_forking(const struct space *space);

/* Visits each open call of the processes that share the space. */
void threads_each_frame(struct space *space,
			void (*visit)(void *context, struct stack *, struct call_frame *), void *context);

static inline bool thread_is_suspended(const struct thread *thread)
{
	return thread->syscall_phase == SYSCALL_SUSPENDED ||
	       thread->syscall_phase == SYSCALL_PUT_OFF_SUSPENDED;
}

static inline bool thread_is_put_off(const struct thread *thread)
{
	return thread->syscall_phase == SYSCALL_PUT_OFF || thread->syscall_phase == SYSCALL_PUT_OFF_SUSPENDED;
}

/* Whether the agent may sleep in it, which takes a syscall that a filter might forbid. */
static inline bool process_may_nap(const struct process *process)
{
	return !process->is_sandboxed && !process->has_asked_for_filter;
}

/* For a process that has no events yet. */
void process_mute(struct session *session, struct process *process);

struct thread *thread_find(const struct session *session, pid_t tid);

static inline struct space *thread_space(const struct thread *thread)
{
	return thread->process->space;
}

static inline const struct arch *thread_arch(const struct thread *thread)
{
	return thread_space(thread)->arch;
}

/* Whether it runs with no probes, and with no stop at the syscalls that nothing selects. */
static inline bool thread_runs_free(const struct thread *thread)
{
	return thread->session->is_filtered || thread_space(thread)->runs_free;
}

/* Whether this is the only thread of a launched program that has not reached its ROLE_START. */
bool thread_is_starting(const struct thread *thread);

/* Says what its latest stop has turned out to be for. */
void thread_count_stop_as(struct thread *thread, enum stop_cause cause);

/* Gives a thread the id that an exec has left it with. */
void thread_rename(struct thread *thread, pid_t tid);

/*
 * A stopped thread's registers, by the indexes of struct register_layout. A dead thread's are 0. Only
 * thread_get() and thread_set() reach the words past the layout's count.
 */
const struct registers *thread_registers(struct thread *thread);
uint64_t thread_get(struct thread *thread, unsigned index);
void thread_set(struct thread *thread, unsigned index, uint64_t value);
void thread_set_all(struct thread *thread, const struct registers *registers); /* but the buffer register */
address_t thread_pc(struct thread *thread);
void thread_set_pc(struct thread *thread, address_t pc);

/* Its registers, but as in the caller if it is in the kernel's stub for making syscalls. */
struct registers thread_registers_outside_stub(struct thread *thread);

/* An integer argument: of the call that returns with the stack pointer at sp; of the one just entered. */
uint64_t thread_argument(struct thread *thread, address_t sp, unsigned index);
uint64_t thread_entry_argument(struct thread *thread, unsigned index);

/* At a function's entry. 0 if it cannot be read. */
address_t thread_return_address(struct thread *thread);

/* Moves a thread that stands after one syscall instruction to stand after another, which ends at pc. */
void thread_set_after_syscall(struct thread *thread, address_t pc);

/* A function's integer result, of up to 64 bits. */
uint64_t thread_result(struct thread *thread);
void thread_set_result(struct thread *thread, uint64_t result);

/*
 * False once it has been killed, though we may not have heard so yet. What was read from it may then be
 * wrong.
 */
bool thread_is_alive(const struct thread *thread);

/* Whether it has run into a trap, and that stop is yet to be handled. */
bool thread_is_at_trap(struct thread *thread);

/* That of its program, which is read once. */
const struct proc_auxv *thread_auxv(const struct thread *thread);

/* Reads memory as the thread could. */
struct memory_reader thread_memory(struct thread *thread);
bool thread_read(struct thread *thread, address_t address, void *buffer, size_t size);

/* Clears the step flag in flags that were saved in memory. If the program restored it, SIGTRAP would follow.
 */
void thread_clear_step_flag(struct thread *thread, address_t saved_flags);

/* The stack position of sp, which is relative to the thread's goroutine if it has one. */
struct stack_position thread_position(struct thread *thread, address_t sp);

void thread_emit(const struct thread *thread, const struct event *event);

/* For a stopped thread. The answer is kept until it may have changed. */
bool thread_has_hardware_shadow_stack(struct thread *thread);

/*
 * Flushes a space's text. If none of its threads can run before one is resumed, that is left to the resume,
 * so that all the changes of one stop take one write for each page.
 */
void space_flush_soon(struct space *space);
bool space_defers_flush(const struct space *space);
