#include "supervisor/objects/thread.h"

#include "supervisor/objects/probe.h"

void process_mute(struct session *session, struct process *process)
{
	process->muted = true;
	process->stacks.stream = &session->muted;
}

struct thread *thread_find(const struct session *session, pid_t tid)
{
	return g_hash_table_lookup(session->threads, GINT_TO_POINTER(tid));
}

bool thread_is_starting(const struct thread *thread)
{
	const struct space *space = thread_space(thread);

	for (unsigned i = 0; i < space->mappings->len; i++) {
		if (space_mapping(space, i)->has_run)
			return false;
	}
	return thread->session->options->command && g_hash_table_size(thread->session->threads) == 1;
}

void thread_count_stop_as(struct thread *thread, enum stop_cause cause)
{
	uint64_t *stops = thread->session->statistics.stops;

	stops[thread->cause]--;
	stops[thread->cause = cause]++;
}

void thread_rename(struct thread *thread, pid_t tid)
{
	g_hash_table_remove(thread->session->threads, GINT_TO_POINTER(thread->tid));
	thread->tid = tid;
	g_hash_table_insert(thread->session->threads, GINT_TO_POINTER(tid), thread);
}

const struct registers *thread_registers(struct thread *thread)
{
	if (!thread->registers_fetched)
		thread->extras_fetched = 0;
	if (!thread->registers_fetched &&
	    !thread_arch(thread)->read_registers(thread->tid, &thread->registers))
		thread->registers = (struct registers){ 0 };
	thread->registers_fetched = true;
	return &thread->registers;
}

uint64_t thread_get(struct thread *thread, unsigned index)
{
	const struct arch *arch = thread_arch(thread);

	thread_registers(thread);
	if (index >= arch->registers.count && !(thread->extras_fetched & 1ULL << index)) {
		thread->registers.words[index] = arch->read_extra_register(thread->tid, index);
		thread->extras_fetched |= 1ULL << index;
	}
	return thread->registers.words[index];
}

void thread_set(struct thread *thread, unsigned index, uint64_t value)
{
	if (thread_get(thread, index) == value)
		return;
	thread->registers.words[index] = value;
	thread->registers_changed |= 1ULL << index;
}

void thread_set_all(struct thread *thread, const struct registers *registers)
{
	const struct register_layout *layout = &thread_arch(thread)->registers;

	for (unsigned i = 0; i < layout->count; i++) {
		if (i != layout->buffer)
			thread_set(thread, i, registers->words[i]);
	}
}

address_t thread_pc(struct thread *thread)
{
	return thread_get(thread, thread_arch(thread)->registers.pc);
}

void thread_set_pc(struct thread *thread, address_t pc)
{
	thread_set(thread, thread_arch(thread)->registers.pc, pc);
}

struct registers thread_registers_outside_stub(struct thread *thread)
{
	struct registers registers = *thread_registers(thread);
	struct memory_reader memory = thread_memory(thread);

	if (thread_arch(thread)->leave_syscall_stub)
		thread_arch(thread)->leave_syscall_stub(&registers, &memory);
	return registers;
}

uint64_t thread_argument(struct thread *thread, address_t sp, unsigned index)
{
	const struct arch *arch = thread_arch(thread);
	size_t word_size = arch->abi->model.word_size;
	uint64_t argument = 0;

	if (!arch->pushes_arguments)
		return thread_get(thread, arch->registers.arguments[index]);
	thread_read(thread, sp + index * word_size, &argument, word_size);
	return argument;
}

uint64_t thread_entry_argument(struct thread *thread, unsigned index)
{
	const struct arch *arch = thread_arch(thread);

	return thread_argument(thread, thread_get(thread, arch->registers.sp) + arch->call_pushes, index);
}

/* For one word, ptrace is quicker than any other way to read. */
static size_t read_stack_word(void *context, address_t address, void *buffer, size_t size)
{
	struct thread *thread = context;

	return (size == sizeof(long) && tracee_peek(thread->tid, address, buffer)) ||
			       thread_read(thread, address, buffer, size)
		       ? size
		       : 0;
}

address_t thread_return_address(struct thread *thread)
{
	struct memory_reader memory = { read_stack_word, thread };

	return thread_arch(thread)->return_address(thread_registers(thread), &memory);
}

void thread_set_after_syscall(struct thread *thread, address_t pc)
{
	thread_set_pc(thread, pc);
	thread_set(thread, thread_arch(thread)->registers.syscall_end, pc);
}

uint64_t thread_result(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	uint64_t low = thread_get(thread, arch->registers.result);

	if (arch->abi->model.word_size == sizeof low)
		return low;
	return thread_get(thread, arch->registers.result_high) << 32 | (uint32_t)low;
}

void thread_set_result(struct thread *thread, uint64_t result)
{
	const struct arch *arch = thread_arch(thread);

	thread_set(thread, arch->registers.result, result);
	if (arch->abi->model.word_size < sizeof result)
		thread_set(thread, arch->registers.result_high, result >> 32);
}

const struct proc_auxv *thread_auxv(const struct thread *thread)
{
	struct proc_auxv *auxv = &thread_space(thread)->auxv;

	if (!auxv->word_size)
		*auxv = proc_auxv(thread->tid);
	return auxv;
}

bool thread_is_alive(const struct thread *thread)
{
	siginfo_t info;

	return thread->state == THREAD_STOPPED && tracee_get_siginfo(thread->tid, &info);
}

bool thread_is_at_trap(struct thread *thread)
{
	return thread->stop.kind == STOP_SIGNAL && thread->stop.signal == SIGTRAP &&
	       probe_find(thread_space(thread), thread_pc(thread) - thread_arch(thread)->isa->trap_advance);
}

static size_t read_memory(void *context, address_t address, void *buffer, size_t size)
{
	struct thread *thread = context;

	return memory_read(&thread_space(thread)->memory, thread->tid, address, buffer, size);
}

struct memory_reader thread_memory(struct thread *thread)
{
	return (struct memory_reader){ read_memory, thread };
}

bool thread_read(struct thread *thread, address_t address, void *buffer, size_t size)
{
	return read_memory(thread, address, buffer, size) == size;
}

struct stack_position thread_position(struct thread *thread, address_t sp)
{
	const struct space *space = thread_space(thread);

	if (!space->has_goroutines)
		return (struct stack_position){ 0, sp };
	struct memory_reader memory = thread_memory(thread);
	const struct arch *arch = thread_arch(thread);
	struct register_values values;

	arch->export_registers(thread_registers(thread), &values);
	return position_in_goroutine(&memory, &values, space->goroutine_home, sp);
}

void thread_emit(const struct thread *thread, const struct event *event)
{
	stream_emit(thread->process->stacks.stream, event);
}

void thread_clear_step_flag(struct thread *thread, address_t saved_flags)
{
	uint16_t step_flag = thread_arch(thread)->isa->step_flag, flags;

	if (!thread_read(thread, saved_flags, &flags, sizeof flags) || !(flags & step_flag))
		return;
	flags &= ~step_flag;
	memory_poke(&thread_space(thread)->memory, saved_flags, &flags, sizeof flags);
}

bool thread_has_hardware_shadow_stack(struct thread *thread)
{
	if (thread->hardware_shadow_stack == SHADOW_STACK_UNASKED)
		thread->hardware_shadow_stack = thread_arch(thread)->has_hardware_shadow_stack(thread->tid)
							? SHADOW_STACK_ON
							: SHADOW_STACK_OFF;
	return thread->hardware_shadow_stack == SHADOW_STACK_ON;
}

bool space_defers_flush(const struct space *space)
{
	enum { THREADS_MAX = 256 }; /* looking at more would take longer than the write */
	bool will_resume = false;

	if (space->is_held_asleep)
		return true;
	if (space->threads.length > THREADS_MAX)
		return false;
	for (const GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		if (thread->state == THREAD_STOPPED || thread->is_asking)
			will_resume = true;
		else if (thread->state == THREAD_RUNNING || thread_is_forking(thread))
			return false;
	}
	return will_resume;
}

void space_flush_soon(struct space *space)
{
	if (!space_defers_flush(space))
		text_flush(&space->text);
}

void threads_each_frame(struct space *space,
			void (*visit)(void *context, struct stack *, struct call_frame *), void *context)
{
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;

		if (thread->shadow_stack.link == thread->process->stacks.shadow_stacks)
			stacks_each_frame(&thread->process->stacks, visit, context);
	}
}

bool threads_are_forking(const struct space *space)
{
	for (const GList *link = space->threads.head; link; link = link->next) {
		if (thread_is_forking(link->data))
			return true;
	}
	return false;
}
