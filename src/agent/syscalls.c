#include "agent/syscalls.h"

#include "agent/checks.h"
#include "agent/descriptors.h"
#include "agent/draft.h"
#include "agent/pending.h"
#include "agent/syscall_sites.h"

enum { NAP_NS = 50000 };

static void note_descriptor_change(const struct thread_buffer *buffer)
{
	const struct register_values *registers = &buffer->registers;
	struct control *control = at(buffer->control);

	descriptors_change(&control->descriptors,
			   descriptors_judge(buffer->syscall_changes, cpu_syscall_argument(registers, 2)),
			   cpu_syscall_argument(registers, 0), cpu_syscall_argument(registers, 1));
}

static void note_syscall_site(const struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct register_values *registers = &buffer->registers;

	syscall_sites_add(at(buffer->control),
			  syscall_sites_key(registers->sp, cpu_syscall_argument(registers, 0),
					    cpu_syscall_argument(registers, 1),
					    cpu_syscall_argument(registers, 2)),
			  site->address);
}

static address_t make_syscall(struct thread_buffer *buffer, uint64_t ticks)
{
	const struct control *control = at(buffer->control);

	note_descriptor_change(buffer);
	buffer->syscall_ticks = ticks;
	__atomic_store_n(&buffer->in_kernel, true, __ATOMIC_RELEASE);
	return control->syscall;
}

/* A syscall that we leave alone is made by its original instruction, which is still there. */
static address_t enter_syscall(struct thread_buffer *buffer, const struct hook_site *site)
{
	const struct control *control = at(buffer->control);
	const struct tables *tables = tables_of(buffer);
	uint64_t number = cpu_syscall_number(&buffer->registers);

	if (number >= SYSCALLS_MAX || !buffer->dispatches || control->is_orphaned)
		return site->address;
	const struct syscall_entry *known = &tables->syscalls[number];
	enum syscall_way way = __atomic_load_n(&known->way, __ATOMIC_ACQUIRE);

	buffer->syscall_number = number;
	buffer->syscall_check = known->check;
	buffer->syscall_changes = known->changes;
	buffer->syscall.recipe = 0;
	if (way == SYSCALL_STOPS ||
	    (known->check && !checks_allow(tables, buffer, (struct memory_reader){ read_memory, NULL })))
		return site->address;
	if (known->check == CHECK_CLONE || known->check == CHECK_CLONE3)
		buffer->birthplace = site->address + CPU_SYSCALL_SIZE;
	if (known->check == CHECK_EXIT && !timing_end_thread(buffer))
		return site->address;
	if (tables->facts.is_sampled)
		note_syscall_site(buffer, site);
	if (way == SYSCALL_PASSES)
		return make_syscall(buffer, cpu_ticks());
	if (!ring_has_room(buffer))
		return site->address;
	const struct recipe *recipe = at(buffer->tables + known->recipe);
	struct draft draft = draft_begin(buffer, buffer->registers.sp, number);
	struct capture entry = draft_capture(&draft, recipe, ENTRY_PLAN, 0, (struct capture){ 0 });

	if (recipe->wants_backtrace)
		draft_backtrace(&draft, site->address + CPU_SYSCALL_SIZE, false, buffer->registers.sp);
	if (draft.overflowed)
		return site->address;
	pending_fill(&buffer->syscall, 0, (address_t)recipe, kept_of(recipe, entry));
	draft_commit(&draft);
	return make_syscall(buffer, draft.record->ticks);
}

static inline bool must_wait_at(const struct signal_gate *gate, const struct thread_buffer *buffer)
{
	return (__atomic_load_n(&gate->signals, __ATOMIC_SEQ_CST) & buffer->blocked) &&
	       cpu_ticks() < gate->deadline;
}

/* The supervisor may have closed the gate again, and counted on is_at_gate, so it is looked at once more. */
static inline void pass_gate(struct thread_buffer *buffer, const struct signal_gate *gate)
{
	while (unlikely(must_wait_at(gate, buffer))) {
		buffer->is_at_gate = true;
		/* A spin would take a CPU from the very threads that are being waited for. */
		while (must_wait_at(gate, buffer))
			cpu_own_syscall((address_t) & (struct cpu_time){ 0, NAP_NS }, 0, __NR_nanosleep,
					&buffer->may_nap);
		__atomic_store_n(&buffer->is_at_gate, false, __ATOMIC_SEQ_CST);
	}
}

static address_t leave_syscall(struct thread_buffer *buffer, const struct hook_site *site)
{
	struct control *control = at(buffer->control);

	if (buffer->syscall_check == CHECK_ARCH_PRCTL && cpu_result(&buffer->registers) == 0)
		buffer->registers.thread_pointer = cpu_syscall_argument(&buffer->registers, 1);

	/* The supervisor trusts the note of the mask as soon as in_kernel is false. */
	if (buffer->syscall_check == CHECK_MASK)
		buffer->blocked = buffer->next_blocked;

	/* Ordered before the reading of hold, is_parked and the gate: the supervisor sets those, and then
	 * reads this.
	 */
	__atomic_store_n(&buffer->in_kernel, false, __ATOMIC_SEQ_CST);
	if (__atomic_load_n(&buffer->is_parked, __ATOMIC_SEQ_CST))
		__atomic_store_n(&control->woken[buffer->wake_index % WAKE_SLOTS], true, __ATOMIC_SEQ_CST);
	pass_gate(buffer, &control->signal_gate);
	timing_end_syscall(buffer);
	note_descriptor_change(buffer);
	if (tables_of(buffer)->syscalls[buffer->syscall_number % SYSCALLS_MAX].may_give_netlink)
		*descriptors_is_not_netlink(&control->descriptors, (int)cpu_result(&buffer->registers)) =
			false;

	/* The call has done nothing, and is made again where the supervisor sees it. That makes no second
	 * entry. */
	if (checks_find_no_room(buffer)) {
		cpu_set_syscall_number(&buffer->registers, buffer->syscall_number);
		return site->address;
	}

	/* EINTR with no stop for a signal means that an ignored one woke this thread, and that another thread
	 * has taken it. The supervisor must restart the call. */
	if (cpu_result(&buffer->registers) == (uint64_t)-EINTR)
		return take_slow_path(buffer, site);
	if (!buffer->syscall.recipe)
		return site->resume;
	if (!ring_has_room(buffer))
		return take_slow_path(buffer, site);
	struct draft draft = draft_begin(buffer, buffer->registers.sp, cpu_result(&buffer->registers));

	draft.record->flags = RECORD_EXIT;
	draft_capture_exit(&draft, &buffer->syscall);
	if (draft.overflowed)
		return take_slow_path(buffer, site);
	draft_commit(&draft);
	return site->resume;
}

address_t syscall_hit(struct thread_buffer *buffer, const struct hook_site *site)
{
	return buffer->in_syscall ? leave_syscall(buffer, site) : enter_syscall(buffer, site);
}
