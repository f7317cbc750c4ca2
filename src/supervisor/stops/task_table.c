#include "supervisor/stops/task_table.h"

#include "supervisor/agent/buffers.h"
#include "supervisor/agent/open_calls.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/memory_access.h"
#include "supervisor/code/patches.h"
#include "supervisor/code/sharing.h"
#include "supervisor/code/withheld.h"
#include "supervisor/control/wakeups.h"
#include "supervisor/events/tamper.h"
#include "supervisor/objects/leftovers.h"
#include "supervisor/objects/overrides.h"
#include "supervisor/objects/semaphores.h"
#include "supervisor/observers/observer.h"
#include "supervisor/placement/warm_up.h"
#include "supervisor/timing/billing.h"
#include "supervisor/uring/rings.h"

static void read_file(void *space, address_t address, uint8_t *buffer, size_t size)
{
	space_read_file(space, address, buffer, size);
}

static const uint8_t *find_file_page(void *space, address_t address)
{
	return space_file_page(space, address);
}

static void own_code(void *space)
{
	space_own_code(space);
}

static const struct text_owner text_owner = { read_file, find_file_page, own_code };

struct space *task_table_add_space(struct session *session, pid_t tid)
{
	struct space *space = g_new0(struct space, 1);

	space->session = session;
	space->arch = arch_native();
	memory_open(&space->memory, tid);
	memory_access_init(space);
	space->undo = undo_add_space(session->undo_log);
	text_init(&space->text, &space->memory, space->undo, &text_owner, space);
	space->withheld = g_array_new(false, false, sizeof(struct withheld));
	space->mappings = g_array_new(false, false, sizeof(struct mapping));
	space->probes = probes_new();
	space->retired = g_hash_table_new(NULL, NULL);
	space->aliases = g_hash_table_new(NULL, NULL);
	space->arenas = arenas_new();
	space->semaphores = semaphores_new();
	space->syscall_heat = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	space->patches = g_ptr_array_new_with_free_func(g_free);
	space->patched = patches_new_index();
	space->resume_points = g_hash_table_new(NULL, NULL);
	space->own_memory = g_array_new(false, false, sizeof(struct own_area));
	return space;
}

struct space *task_table_fork_space(const struct space *parent, pid_t tid)
{
	struct space *space = task_table_add_space(parent->session, tid);

	space->arch = parent->arch;
	space->auxv = parent->auxv;
	space->was_forked = true;
	space->runs_free = parent->runs_free;
	semaphores_copy(space, parent);
	overrides_copy(space, parent);
	g_array_append_vals(space->mappings, parent->mappings->data, parent->mappings->len);
	space->syscall_instruction = parent->syscall_instruction;
	space->far_hint = parent->far_hint;
	space->hot_hits = parent->hot_hits;
	space->loader_hits = parent->loader_hits;
	space->unread_modules = parent->unread_modules;
	space->program = parent->program;
	arenas_inherit_mappings(space, parent);
	space->next_serial = parent->next_serial;
	space->has_unbound = parent->has_unbound;
	space->has_dlsym = parent->has_dlsym;
	space->cold_exits = parent->cold_exits;
	space->may_longjmp = parent->may_longjmp;
	g_array_append_vals(space->withheld, parent->withheld->data, parent->withheld->len);
	space->is_all_withheld = parent->is_all_withheld;
	space->touches_code = parent->touches_code;
	space->generates_code = parent->generates_code;
	space->jump_refusal = parent->jump_refusal;
	space->has_buffer_user = parent->has_buffer_user;
	space->has_goroutines = parent->has_goroutines;
	space->goroutine_home = parent->goroutine_home;
	space->has_errno = parent->has_errno;
	space->errno_offset = parent->errno_offset;
	return space;
}

struct space *task_table_ref_space(struct space *space)
{
	space->references++;
	return space;
}

/* An array that has just one user left is moved, so that its elements can be freed a few at a time. */
static void leave_over_array(struct session *session, GPtrArray **array)
{
	leftovers_add(session, g_steal_pointer(array));
	*array = g_ptr_array_new();
}

static void leave_over(struct space *space)
{
	if (space->agent)
		leave_over_array(space->session, &space->agent->segments);
	if (space->sharing)
		return;
	leftovers_add(space->session, address_map_steal_all(space->probes));
	if (!space->agent)
		return;
	leave_over_array(space->session, &space->agent->contents->sites);
	leave_over_array(space->session, &space->patches);
}

void task_table_unref_space(struct space *space)
{
	if (--space->references)
		return;
	withheld_report(space);
	leave_over(space);
	sharing_forget(space);
	warm_up_cancel(space);
	space->session->arming_spaces = g_list_remove(space->session->arming_spaces, space);
	space->session->agent_spaces = g_list_remove(space->session->agent_spaces, space);
	g_clear_pointer(&space->agent, agent_free);
	g_clear_pointer(&space->ended_stacks, g_hash_table_unref);
	g_hash_table_unref(space->resume_points);
	address_map_unref(space->patched);
	g_ptr_array_unref(space->patches);
	g_hash_table_unref(space->syscall_heat);
	g_array_unref(space->own_memory);
	g_datalist_clear(&space->runtime_data);
	g_array_unref(space->semaphores);
	g_array_unref(space->arenas);
	g_hash_table_unref(space->aliases);
	g_hash_table_unref(space->retired);
	address_map_unref(space->probes);
	g_array_unref(space->mappings);
	g_array_unref(space->withheld);
	text_clear(&space->text);
	undo_remove_space(space->undo);
	memory_close(&space->memory);
	g_free(space);
}

static void process_open_stacks(struct session *session, struct process *process)
{
	stacks_init(&process->stacks, process->muted ? &session->muted : &session->stream, process->pid);
	process->stacks.return_ticket = agent_return_ticket;
	process->stacks.context = process;
}

static struct signal_action *copy_actions(const struct process *process)
{
	size_t size = SHADOWED_SIGNALS * sizeof(struct signal_action);

	return process ? g_rc_box_dup(size, process->actions) : g_rc_box_alloc0(size);
}

static void copy_entry(void *key, void *value, void *table)
{
	g_hash_table_insert(table, key, value);
}

struct process *task_table_add_process(struct session *session, pid_t pid, struct space *space,
				       const struct process *parent)
{
	struct process *process = g_new0(struct process, 1);

	process->pid = pid;
	process->space = task_table_ref_space(space);
	process->replays = g_hash_table_new(NULL, NULL);
	process->filters = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
	process->trusted_filters = session->own_filters;
	process->actions = copy_actions(parent);
	if (parent) {
		process->muted = parent->muted || !session->options->follow_children;
		process->is_sandboxed = parent->is_sandboxed;
		process->is_unconfined = parent->is_unconfined;
		process->has_asked_for_filter = parent->has_asked_for_filter;
		process->trusted_filters = parent->trusted_filters;
		g_hash_table_foreach(parent->replays, copy_entry, process->replays);
		for (unsigned i = 0; i < parent->filters->len; i++)
			g_ptr_array_add(process->filters, g_bytes_ref(parent->filters->pdata[i]));
	}
	process_open_stacks(session, process);
	return process;
}

static void process_free(struct process *process)
{
	task_table_unref_space(process->space);
	g_rc_box_release(process->actions);
	g_hash_table_unref(process->replays);
	g_ptr_array_unref(process->filters);
	g_free(process);
}

static void join_space(struct thread *thread)
{
	GQueue *threads = &thread_space(thread)->threads;

	g_queue_push_tail(threads, thread);
	thread->link = threads->tail;
	thread->undo = undo_add_thread(thread_space(thread)->undo, thread->process->pid, thread->tid);
}

static void leave_space(struct thread *thread)
{
	undo_remove(thread->undo);
	g_queue_delete_link(&thread_space(thread)->threads, thread->link);
}

struct thread *task_table_add_thread(struct session *session, struct process *process, pid_t tid)
{
	struct thread *thread = g_new0(struct thread, 1);

	thread->session = session;
	thread->process = process;
	thread->tid = tid;
	thread->state = THREAD_IN_KERNEL;
	thread->is_new = true;
	process->thread_count++;
	shadow_stack_init(&thread->shadow_stack, &process->stacks, tid, session_now(session));
	join_space(thread);
	g_hash_table_insert(session->threads, GINT_TO_POINTER(tid), thread);
	return thread;
}

void task_table_remove_thread(struct thread *thread, const struct event *farewell)
{
	struct process *process = thread->process;

	observer_end(thread);
	buffers_release(thread); /* it reports the counted calls, which needs the shadow stack */
	billing_end(thread);
	shadow_stack_clear(&thread->shadow_stack);
	if (--process->thread_count == 0) {
		stacks_clear(&process->stacks, thread->shadow_stack.time_ns);
		rings_end(thread);
	}
	if (farewell)
		thread_emit(thread, farewell);
	leave_space(thread);
	g_hash_table_remove(thread->session->threads, GINT_TO_POINTER(thread->tid));
	if (process->thread_count == 0)
		process_free(process);
	tamper_forget(thread);
	wakeups_cancel(thread);
	g_slist_free_full(thread->owed_signals, g_free);
	g_free(thread->thrown);
	g_free(thread);
}

void task_table_renew_thread(struct thread *thread, struct space *space)
{
	struct process *process = thread->process;
	struct space *old = process->space;
	uint64_t now = thread->shadow_stack.time_ns;

	buffers_release(thread);
	billing_end(thread);
	shadow_stack_clear(&thread->shadow_stack);
	stacks_clear(&process->stacks, now);
	rings_end(thread);
	leave_space(thread);
	process->space = task_table_ref_space(space);
	g_rc_box_release(process->actions);
	process->actions = copy_actions(NULL);
	g_hash_table_remove_all(process->replays);
	process_open_stacks(thread->session, process);
	shadow_stack_init(&thread->shadow_stack, &process->stacks, thread->tid, now);
	join_space(thread);
	thread->syscall = (struct syscall_call){ 0 };
	thread->syscall_phase = SYSCALL_NONE;
	thread->alternate_stack = (struct range){ 0 };
	thread->replay = 0;
	thread->has_made_room = thread->unblocks_trap = false;
	thread->handler_step = HANDLER_STEP_NONE;
	thread->known_handler = (struct known_handler){ 0 };
	thread->hardware_shadow_stack = SHADOW_STACK_UNASKED;
	thread->buffer_register = 0;
	thread->dispatch = DISPATCH_UNSET;
	thread->has_other_descriptors = false;
	task_table_unref_space(old);
}
