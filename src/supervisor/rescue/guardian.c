#include "supervisor/rescue/guardian.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "base/error.h"
#include "linux-gnu/own_signals.h"
#include "supervisor/rescue/ward.h"

enum { WATCHER_STACK_SIZE = 256 << 10, NAMED_MAX = 5 };

/* Memory that both processes share. */
struct lifeline {
	pthread_mutex_t mutex; /* the supervisor holds it for as long as it lives */
	sem_t is_held;
	pid_t supervisor;
};

struct guardian {
	const struct supervisor_options *options;
	struct undo_log *log;
	struct lifeline *lifeline;
	GOnce listing, first_aid; /* whichever of our two threads comes first does each */
	GPtrArray *wards;	  /* those in the log; NULL if that cannot be read */
	GPtrArray *children;	  /* wards that were forked too late to be in the log */
};

struct guardian *guardian_new(const struct supervisor_options *options, GError **error)
{
	struct lifeline *lifeline =
		mmap(NULL, sizeof *lifeline, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	struct undo_log *log = lifeline == MAP_FAILED ? NULL : undo_log_new();
	pthread_mutexattr_t attributes;

	if (!log) {
		fail(error, ERROR_FAILED, "cannot map the undo log: %s; check ulimit -v", g_strerror(errno));
		return NULL;
	}
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
	pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
	pthread_mutex_init(&lifeline->mutex, &attributes);
	pthread_mutexattr_destroy(&attributes);
	sem_init(&lifeline->is_held, true, 0);

	struct guardian guardian = { options, log, lifeline, .listing = G_ONCE_INIT,
				     .first_aid = G_ONCE_INIT };

	return g_memdup2(&guardian, sizeof guardian);
}

struct undo_log *guardian_enlist(struct guardian *guardian)
{
	guardian->lifeline->supervisor = getpid();
	pthread_mutex_lock(&guardian->lifeline->mutex);
	sem_post(&guardian->lifeline->is_held);
	return guardian->log;
}

static void *list_wards(void *data)
{
	struct guardian *guardian = data;

	if (undo_log_map_all(guardian->log))
		guardian->wards = wards_list(guardian->log);
	return NULL;
}

static void *give_first_aid(void *data)
{
	struct guardian *guardian = data;

	g_once(&guardian->listing, list_wards, guardian);
	if (!guardian->wards || !guardian->wards->len)
		return NULL;
	wards_disarm(guardian->wards);
	guardian->children = wards_find_children(guardian->wards, guardian->lifeline->supervisor);
	return NULL;
}

static void *await_death(void *data)
{
	struct guardian *guardian = data;

	own_signals_set_blocked(~0ULL);

	/* On a busy machine this makes first aid several times quicker. Without the privilege it fails. */
	pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 });
	while (sem_wait(&guardian->lifeline->is_held) < 0)
		continue;
	if (pthread_mutex_lock(&guardian->lifeline->mutex) == EOWNERDEAD)
		g_once(&guardian->first_aid, give_first_aid, guardian);
	return NULL;
}

/* If no thread can be started, guardian_rescue() does its work, only later. */
void guardian_watch(struct guardian *guardian)
{
	pthread_attr_t attributes;
	pthread_t watcher;
	sigset_t all;

	/* The C library starts a thread with the first real-time signal unblocked, and that would kill us. */
	own_signals_ignore(__SIGRTMIN);
	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);
	pthread_attr_setstacksize(&attributes, WATCHER_STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	pthread_create(&watcher, &attributes, await_death, guardian);
	pthread_attr_destroy(&attributes);
}

static const char *describe_fate(const struct guardian *guardian, enum fate fate)
{
	switch (fate) {
	case FATE_ENDED:
		return guardian->options->kills_at_end
			       ? "was killed with it, as asked"
			       : "has ended too, perhaps at a probe that it met meanwhile";
	case FATE_PROBED:
		return "is out of reach and may still hold probes, so restart it";
	case FATE_BORROWED:
		return "has its code back, but a thread was running ours and may have gone astray, so "
		       "restart it";
	case FATE_CLONED:
		return "has its code back, but a thread or child that it started just then may have gone "
		       "astray, so check it";
	case FATE_HANDLES_TRAPS:
		return "has its code back, but its handler may have had a SIGTRAP or SIGSYS from a probe";
	default:
		return NULL;
	}
}

static char *describe(const struct guardian *guardian)
{
	GString *text = g_string_new(NULL);
	unsigned troubled = 0, count = guardian->wards->len;

	for (unsigned i = 0; i < count; i++) {
		const struct ward *ward = guardian->wards->pdata[i];
		const char *fate = describe_fate(guardian, ward->fate);

		if (fate && troubled++ < NAMED_MAX)
			g_string_append_printf(text, "process %d %s; ", ward->pid, fate);
	}
	if (troubled > NAMED_MAX)
		g_string_append_printf(text, "%u more may have come to harm; ", troubled - NAMED_MAX);
	if (!troubled)
		g_string_append(text, "the program's code is restored, but ");
	else if (troubled < count)
		g_string_append(text, "the other processes' code is restored, but ");
	return g_string_free(g_string_append(text, "the trace is cut short"), false);
}

char *guardian_rescue(struct guardian *guardian)
{
	g_once(&guardian->listing, list_wards, guardian);
	if (!guardian->wards)
		return g_strdup("there is no memory to read the undo log, so restart what it traced");

	/* From here on a trap does no harm, so this comes before the wait for the other thread. */
	wards_seize_logged(guardian->log);
	g_once(&guardian->first_aid, give_first_aid, guardian);
	if (guardian->children)
		g_ptr_array_extend_and_steal(guardian->wards, g_steal_pointer(&guardian->children));

	/* A fork since the first look has copied the jumps. */
	g_ptr_array_extend_and_steal(guardian->wards,
				     wards_find_children(guardian->wards, guardian->lifeline->supervisor));
	if (guardian->wards->len)
		wards_release(guardian->wards, guardian->options);
	return describe(guardian);
}
