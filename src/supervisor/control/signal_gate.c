#include "supervisor/control/signal_gate.h"

#include "supervisor/agent/agent.h"
#include "supervisor/agent/ticks.h"
#include "supervisor/control/signal_shadow.h"
#include "supervisor/control/wait_queue.h"

/* The gate then opens by itself, since the supervisor may have died. */
enum { CLOSED_MAX_NS = 500000000 };

static bool is_needed(const struct thread *thread, int signal)
{
	const struct space *space = thread_space(thread);

	return signal_shadow_action(thread->process, signal) && space->threads.length > 1 &&
	       !thread_runs_free(thread) && (signal == SIGTRAP || space->agent);
}

static struct signal_gate *gate_of(const struct thread *thread)
{
	const struct agent *agent = thread_space(thread)->agent;

	return agent && agent->control ? &agent->control->signal_gate : NULL;
}

static bool is_blocked_by_another(const struct thread *thread, int signal)
{
	for (GList *link = thread_space(thread)->threads.head; link; link = link->next) {
		const struct thread *other = link->data;
		signal_mask_t blocked = other->blocked | (other->ring ? other->ring->buffer->blocked : 0);

		if (other != thread && other->process->actions == thread->process->actions &&
		    (blocked & signal_bit(signal)))
			return true;
	}
	return false;
}

void signal_gate_close(struct thread *thread, int signal)
{
	struct signal_gate *gate = gate_of(thread);

	if (!is_needed(thread, signal))
		return;
	thread->has_closed_gate = true;
	if (gate) {
		struct tick_anchor anchor = ticks_anchor(thread->session);

		gate->deadline = anchor.ticks + ticks_of_ns(&anchor, CLOSED_MAX_NS);
		__atomic_store_n(&gate->signals, signal_bit(signal), __ATOMIC_RELEASE);
		__atomic_thread_fence(__ATOMIC_SEQ_CST);
	}
	if (!is_blocked_by_another(thread, signal))
		return;
	wait_queue_halt(thread->session, thread_space(thread));
	wait_queue_await_held(thread->session, thread_space(thread), signal);
}

void signal_gate_open(struct thread *thread)
{
	struct signal_gate *gate = gate_of(thread);

	if (!thread->has_closed_gate)
		return;
	thread->has_closed_gate = false;
	if (thread->resumed_as == RESUME_STEP)
		wait_queue_await_briefly(thread);
	if (gate)
		__atomic_store_n(&gate->signals, 0, __ATOMIC_RELEASE);
}

static bool blocks_handler(struct thread *thread, int signal)
{
	return (thread->blocked & signal_bit(signal)) &&
	       signal_shadow_action(thread->process, signal)->handler > HANDLER_IGNORE;
}

bool signal_gate_suits(struct thread *thread)
{
	return process_may_nap(thread->process) || thread_space(thread)->threads.length == 1 ||
	       !(blocks_handler(thread, SIGTRAP) || blocks_handler(thread, SIGSEGV) ||
		 blocks_handler(thread, SIGBUS));
}
