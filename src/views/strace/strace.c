/* Keeps track of the threads that are shown, and hands each event to the part that writes it. */
#include "views/strace/strace.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/slots.h"
#include "base/text.h"
#include "views/strace/calls.h"
#include "views/strace/paint.h"

static struct tracee *find_tracee(const struct strace *self, pid_t tid)
{
	return g_hash_table_lookup(self->tracees, GINT_TO_POINTER(tid));
}

/* Colours what has been added to the channel's text. Call it before any of that is written. */
static void paint(const struct strace *self, struct channel *channel)
{
	if (self->options.palette)
		strace_paint(channel->output->text, channel->painted, self->options.palette);
}

static enum verdict flush_output(const struct strace *self, struct channel *channel)
{
	paint(self, channel);
	enum verdict verdict = output_flush(channel->output);

	channel->painted = channel->output->text->len;
	return verdict;
}

/* Messages go to standard error, wherever the lines go. */
G_GNUC_PRINTF(2, 3) static void announce(struct strace *self, const char *format, ...)
{
	struct channel *channel = &self->channel;
	struct output *output = channel->output->fd == STDERR_FILENO ? channel->output : self->messages;
	va_list arguments;

	if (strace_hides(self->options.hidden_messages, MESSAGE_ATTACH))
		return;
	if (output == channel->output && channel->open && channel->open->progress == CALL_BEGUN)
		strace_clear_line(self, channel);
	text_append(output->text, "strace: ");
	va_start(arguments, format);
	g_string_append_vprintf(output->text, format, arguments);
	va_end(arguments);
	text_append(output->text, "\n");
	if (output == channel->output)
		flush_output(self, channel);
	else
		output_flush(output);
}

static struct tracee *add_tracee(struct strace *self, pid_t pid, pid_t tid)
{
	const struct strace_informant *informant = &self->options.informant;
	struct tracee *tracee = g_new(struct tracee, 1);

	*tracee = (struct tracee){ .speaker = { .tid = tid, .is_narrow = self->was_narrow },
				   .pid = pid,
				   .channel = &self->channel,
				   .head = g_string_new(NULL) };
	if (informant->open_output && !self->error)
		tracee->own_channel.output = informant->open_output(informant->context, tid, &self->error);
	if (tracee->own_channel.output)
		tracee->channel = &tracee->own_channel;
	strace_read_name(self, tracee);
	g_hash_table_insert(self->tracees, GINT_TO_POINTER(tid), tracee);
	return tracee;
}

static void remove_tracee(struct strace *self, struct tracee *tracee)
{
	if (tracee->channel->open == tracee)
		strace_clear_line(self, tracee->channel);
	if (tracee->own_channel.output) {
		paint(self, &tracee->own_channel);
		output_close(tracee->own_channel.output, self->error ? NULL : &self->error);
	}
	g_hash_table_remove(self->tracees, GINT_TO_POINTER(tracee->speaker.tid));
	event_copy_clear(&tracee->enter);
	g_string_free(tracee->head, true);
	g_free(tracee->speaker.name);
	g_free(tracee->kvm_state);
	g_free(tracee);
}

static bool is_exec(const struct event *call)
{
	return g_str_has_prefix(call->call.function->name, "execve");
}

/* A thread that makes an exec takes over the leader's id, and the leader is gone without an exit. */
static void supersede(struct strace *self, struct tracee *thread, uint64_t time_ns)
{
	struct tracee *leader = find_tracee(self, thread->pid);
	pid_t tid = thread->speaker.tid;

	if (thread->channel->open == thread) {
		g_autofree char *ending = g_strdup_printf(" <pid changed to %d ...>\n", thread->pid);

		strace_call_split(self, thread->channel, ending);
	}
	if (leader) {
		struct output *output = leader->own_channel.output;

		if (output && thread->own_channel.output) {
			leader->own_channel.output = thread->own_channel.output;
			thread->own_channel.output = output;
		}
		remove_tracee(self, leader);
	}
	thread->speaker.tid = thread->pid;
	g_hash_table_remove(self->tracees, GINT_TO_POINTER(tid));
	g_hash_table_insert(self->tracees, GINT_TO_POINTER(thread->pid), thread);
	if (!self->options.no_lines && !strace_hides(self->options.hidden_messages, MESSAGE_SUPERSEDED)) {
		GString *out = strace_clear_line(self, thread->channel);

		strace_begin_line(self, out, thread, time_ns);
		g_string_append_printf(out, "+++ superseded by execve in pid %d +++\n", tid);
	}
}

static bool shows_event(const struct strace_options *options, const struct event *event)
{
	if (options->no_lines)
		return false;
	if (event->kind != EVENT_EXIT)
		return !strace_hides(options->hidden_signals, event->signal - 1);
	return WIFSIGNALED(event->status)
		       ? !strace_hides(options->hidden_signals, WTERMSIG(event->status) - 1)
		       : !strace_hides(options->hidden_messages, MESSAGE_EXIT);
}

static void write_event(struct strace *self, struct tracee *tracee, const struct event *event)
{
	if (event->kind != EVENT_STOP)
		tracee->speaker.pc = event->backtrace.count ? event->backtrace.locations[0]->address : 0;
	if (!shows_event(&self->options, event))
		return;
	GString *out = strace_clear_line(self, tracee->channel);

	if (event->kind != EVENT_EXIT)
		strace_read_name(self, tracee);
	strace_begin_line(self, out, tracee, event->time_ns);
	strace_line_event(&self->lines, out, event);
	strace_line_stack(&self->lines, out, event->backtrace);
}

static bool is_named(const struct strace *self, pid_t tid)
{
	for (unsigned i = 0; i < self->options.named->len; i++)
		if (g_array_index(self->options.named, pid_t, i) == tid)
			return true;
	return false;
}

/* A process is announced once all of its threads have been. */
static void end_attaching(struct strace *self)
{
	if (self->attaching.threads > 1)
		announce(self, "Process %d attached with %u threads", self->attaching.pid,
			 self->attaching.threads);
	else if (self->attaching.threads)
		announce(self, "Process %d attached", self->attaching.pid);
	self->attaching.threads = 0;
}

static void attach(struct strace *self, const struct event *event)
{
	if (!self->options.follows && !is_named(self, event->tid))
		return;
	pid_t pid = self->options.follows ? event->pid : event->tid;

	if (pid != self->attaching.pid)
		end_attaching(self);
	self->attaching.pid = pid;
	self->attaching.threads++;
	add_tracee(self, event->pid, event->tid)->previous = g_intern_string(event->attach.syscall);
}

static struct tracee *find_thread_of(const struct strace *self, pid_t pid, pid_t except)
{
	GHashTableIter iterator;
	struct tracee *tracee;

	g_hash_table_iter_init(&iterator, self->tracees);
	while (g_hash_table_iter_next(&iterator, NULL, (void **)&tracee))
		if (tracee->pid == pid && tracee->speaker.tid != except)
			return tracee;
	return NULL;
}

static void note_exec(struct strace *self, const struct event *event)
{
	struct tracee *tracee = find_thread_of(self, event->pid, event->pid);

	if (tracee)
		supersede(self, tracee, event->time_ns);
	if ((tracee = find_tracee(self, event->pid)))
		strace_read_name(self, tracee);
}

static void detach(struct strace *self, pid_t pid)
{
	for (struct tracee *tracee; (tracee = find_thread_of(self, pid, 0));) {
		announce(self, "Process %d detached", tracee->speaker.tid);
		remove_tracee(self, tracee);
	}
}

/* Whether the event that follows an abandoned call says that its thread has died. */
static bool tells_of_death(const struct tracee *tracee, const struct event *event)
{
	if (event->pid != tracee->pid)
		return false;
	if (event->kind == EVENT_EXEC)
		return !tracee->enter.event.call.function || !is_exec(&tracee->enter.event);
	return event->kind == EVENT_EXIT || (event->kind == EVENT_LEAVE && is_exec(event));
}

static void handle_thread_event(struct strace *self, struct tracee *tracee, const struct event *event)
{
	switch (event->kind) {
	case EVENT_ENTER:
		if (!event->call.inherited)
			strace_call_enter(self, tracee, event);
		break;
	case EVENT_LEAVE:
		if (tracee->progress == CALL_NONE)
			break;
		if (event->tid != event->pid && event->call.how == LEAVE_RETURN && !event->call.failed &&
		    is_exec(event))
			supersede(self, tracee, event->time_ns);
		strace_call_leave(self, tracee, event);
		break;
	case EVENT_THREAD:
	case EVENT_FORK:
		if (!self->options.follows || find_tracee(self, event->child))
			break;
		add_tracee(self, event->kind == EVENT_FORK ? event->child : event->pid, event->child);
		announce(self, "Process %d attached", event->child);
		break;
	case EVENT_SIGNAL:
	case EVENT_STOP:
		write_event(self, tracee, event);
		break;
	case EVENT_EXIT:
		write_event(self, tracee, event);
		remove_tracee(self, tracee);
		break;
	default:
		break;
	}
}

static void handle_event(struct strace *self, const struct event *event)
{
	struct tracee *tracee = find_tracee(self, event->tid);

	/* A child whose parent was killed in the fork has had no event to announce it. */
	if (!tracee && event->kind == EVENT_ENTER && self->options.follows)
		tracee = add_tracee(self, event->pid, event->tid);
	if (event->kind == EVENT_START) {
		self->lines.clock.realtime_ns = event->start.realtime_ns;
		if (event->tid)
			add_tracee(self, event->pid, event->tid);
	} else if (event->kind == EVENT_MODULE) {
		g_hash_table_insert(self->lines.paths, g_strdup(event->module.name),
				    g_strdup(event->module.path));
	} else if (event->kind == EVENT_ATTACH && !tracee) {
		attach(self, event);
	} else if (event->kind == EVENT_EXEC) {
		note_exec(self, event);
	} else if (event->kind == EVENT_DETACH) {
		detach(self, event->pid);
	} else if (tracee) {
		handle_thread_event(self, tracee, event);
	}
}

static enum verdict strace_event(struct sink *sink, const struct event *event)
{
	struct strace *self = (struct strace *)sink;
	struct tracee *abandoned = g_steal_pointer(&self->abandoned);
	uint32_t limit = self->options.call_limit;
	bool had_room = !limit || self->calls < limit;

	if (abandoned)
		strace_call_abandon(self, abandoned,
				    tells_of_death(abandoned, event) ? STATUS_UNFINISHED : STATUS_DETACHED,
				    event->time_ns);
	if (event->kind != EVENT_ATTACH)
		end_attaching(self);
	if (event->kind != EVENT_ENTER || had_room)
		handle_event(self, event);
	if (limit && had_room && self->calls >= limit)
		announce(self, "System call limit has been reached, detaching tracees");

	const struct tracee *tracee =
		self->options.informant.open_output ? find_tracee(self, event->tid) : NULL;
	struct channel *channel = tracee ? tracee->channel : &self->channel;

	paint(self, channel);
	enum verdict verdict = output_commit_at(channel->output, event->time_ns);

	channel->painted = channel->output->text->len;
	return self->error || (limit && self->calls >= limit) ? VERDICT_FINISH : verdict;
}

static enum verdict flush_channel(struct strace *self, struct channel *channel)
{
	if (channel->open)
		strace_call_show(self, channel->open);
	return flush_output(self, channel);
}

static enum verdict strace_flush(struct sink *sink, uint64_t time_ns)
{
	struct strace *self = (struct strace *)sink;
	enum verdict verdict = VERDICT_CONTINUE;
	GHashTableIter iterator;
	struct tracee *tracee;

	end_attaching(self);
	g_hash_table_iter_init(&iterator, self->tracees);
	while (self->options.informant.open_output &&
	       g_hash_table_iter_next(&iterator, NULL, (void **)&tracee))
		if (flush_channel(self, tracee->channel) != VERDICT_CONTINUE)
			verdict = VERDICT_FINISH;
	return flush_channel(self, &self->channel) == VERDICT_CONTINUE ? verdict : VERDICT_FINISH;
}

static unsigned strace_wants(struct sink *sink, const struct function *function)
{
	const struct strace *self = (struct strace *)sink;
	const struct view_options *general = &self->view.options;

	unsigned source = self->options.shows_source ? WANT_SOURCE : 0;

	if (self->options.no_lines)
		return 0;
	if (!function)
		return WANT_VALUES | (general->addresses || general->frames ? WANT_SIGNAL_STACK : 0) | source;
	/* These are read when they are shown, so the thread must not have gone on and changed them. */
	bool reads_proc = general->style.process_name || general->style.translate_pid ||
			  general->style.file_context ||
			  strace_line_tells_namespaces(&self->options, function) ||
			  strace_line_tells_kvm_exit(&self->options, function);

	return WANT_VALUES | (general->addresses ? WANT_CALLER : 0) | (general->frames ? WANT_BACKTRACE : 0) |
	       (reads_proc ? WANT_HALTED : 0) | source;
}

static void write_summary(struct strace *self, bool is_narrow)
{
	g_autoptr(GArray) counts = g_array_new(false, false, sizeof(struct strace_count));

	for (unsigned i = 0; i < self->syscalls->len; i++) {
		const struct syscall *syscall = &g_array_index(self->syscalls, struct syscall, i);

		if (syscall->count.calls && syscall->is_narrow == is_narrow)
			g_array_append_vals(counts, &syscall->count, 1);
	}
	if (is_narrow && counts->len)
		text_append(self->view.output->text, "System call usage summary for 32 bit mode:\n");
	strace_summary_write(self->view.output->text, &self->options, counts);
}

static bool strace_close(struct sink *sink, GError **error)
{
	struct strace *self = (struct strace *)sink;
	g_autoptr(GList) tracees = g_hash_table_get_values(self->tracees);

	for (GList *link = tracees; link; link = link->next)
		remove_tracee(self, link->data);
	write_summary(self, false);
	write_summary(self, true);
	output_close(self->messages, NULL);
	g_hash_table_unref(self->tracees);
	g_hash_table_unref(self->lines.paths);
	g_array_unref(self->syscalls);

	GError *failure = self->error;

	if (!failure)
		return view_close(sink, error);
	view_close(sink, NULL);
	g_propagate_error(error, failure);
	return false;
}

struct sink *strace_new(struct output *output, const struct view_options *general,
			const struct strace_options *options)
{
	static const struct sink_ops ops = { strace_wants, strace_event, strace_flush,
					     .close = strace_close };
	struct strace *self = view_alloc(sizeof(*self), &ops, output, general);

	self->options = *options;
	self->lines = (struct strace_lines){ &self->view.options, &self->options,
					     .paths = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
									    g_free) };
	self->channel.output = output;
	self->messages = output_stderr(output->hurry);
	self->tracees = g_hash_table_new(NULL, NULL);
	self->syscalls = slots_new(struct syscall);
	return &self->view.sink;
}
