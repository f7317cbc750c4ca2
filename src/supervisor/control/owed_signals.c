#include "supervisor/control/owed_signals.h"

struct owed_signal {
	siginfo_t info;
	bool was_sent;
};

static struct owed_signal *find(const struct thread *thread, int signal)
{
	for (const GSList *link = thread->owed_signals; link; link = link->next) {
		struct owed_signal *owed = link->data;

		if (owed->info.si_signo == signal)
			return owed;
	}
	return NULL;
}

/* A sender outside the thread's PID namespace has the ID 0. */
static bool is_our_copy(const struct owed_signal *owed, const siginfo_t *info)
{
	return owed && owed->was_sent && info->si_code == SI_TKILL &&
	       (!info->si_pid || info->si_pid == getpid());
}

void owed_signals_add(struct thread *thread, const siginfo_t *info)
{
	struct owed_signal *owed = find(thread, info->si_signo);

	if (!owed) {
		owed = g_new0(struct owed_signal, 1);
		thread->owed_signals = g_slist_prepend(thread->owed_signals, owed);
	}
	if (!is_our_copy(owed, info))
		owed->info = *info;
	owed->was_sent = false;
}

void owed_signals_send(struct thread *thread)
{
	for (const GSList *link = thread->owed_signals; link; link = link->next) {
		struct owed_signal *owed = link->data;

		if (!owed->was_sent)
			tgkill(thread->process->pid, thread->tid, owed->info.si_signo);
		owed->was_sent = true;
	}
}

void owed_signals_settle(struct thread *thread, siginfo_t *info)
{
	struct owed_signal *owed = find(thread, info->si_signo);

	if (!is_our_copy(owed, info))
		return;
	*info = owed->info;
	tracee_set_siginfo(thread->tid, info);
	thread->owed_signals = g_slist_remove(thread->owed_signals, owed);
	g_free(owed);
}
