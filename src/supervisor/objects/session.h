/* One run of the supervisor: what it traces, and what all of that shares. supervisor.c makes it. */
#pragma once

#include "linux-gnu/arch.h"
#include "supervisor/objects/caches.h"
#include "supervisor/objects/clock.h"
#include "supervisor/objects/statistics.h"
#include "supervisor/options.h"
#include "trace/stacks.h"

/* How far the session has come in letting processes go. */
struct shutdown {
	enum {
		SHUTDOWN_NONE,
		SHUTDOWN_SOME, /* some process has been, or is being, let go */
		SHUTDOWN_ALL,
	} extent;
	uint64_t since_ns; /* of SHUTDOWN_ALL */
};

/* What the user has been told, or is yet to be. */
struct session_notices {
	GHashTable *given; /* the texts, so that none is repeated */
	GArray *early;	   /* their events, from before the stream was open */
	char *conclusion;  /* see session_conclude() */
	bool shows_progress;
};

/* See placement/warm_up.h. */
struct warm_ups {
	GList *walks;
	uint64_t code_size, slices; /* what all of them have had so far */
};

struct session {
	const struct supervisor_options *options;
	struct front *front;
	struct undo_log *undo_log;
	struct session_clock clock;
	struct caches caches;
	struct statistics statistics;
	struct shutdown shutdown;
	struct session_notices notices;

	/* Where events go. */
	struct sink *output;
	struct stream stream, muted; /* the second is for processes that are followed but not shown */
	bool is_rescuing;	     /* a signal handler has taken over, so nothing may be allocated */
	bool has_started;	     /* the stream is open */
	unsigned wants;		     /* of events that are not calls */

	/* What is selected. */
	struct scope *scope;
	struct tracepoints *tracepoints;
	struct syscall_rules *syscall_rules;

	/* What is traced. */
	GHashTable *threads; /* struct thread by tid */
	pid_t launched;	     /* 0 if nothing was launched, or once it has ended */
	pid_t program; /* the process whose end the command shares: the launched one, or the first attached */
	int program_status;
	unsigned seize_options; /* enum seize_option */
	bool is_filtered;	/* every process has the filter of --seccomp-bpf, and none has a probe */
	bool shows_modules;	/* some output names code by its address */
	bool ignores_modules;	/* nothing needs to know them */
	unsigned own_filters;	/* the seccomp filters that the supervisor itself runs under */

	/* The work that the event loop has to come back to. */
	struct wait_queue *wait_queue;
	struct reaper *reaper;
	struct spin *spin;
	GList *arming_spaces; /* those in SPACE_ARMING or SPACE_DISARMING */
	GList *agent_spaces;  /* those that have an agent, whose rings must be read */
	GList *rings;	      /* those of each process that uses io_uring */
	GList *wakeups;	      /* threads: see wakeups.h */
	GList *held;	      /* the threads in PENDING_DELAY */
	unsigned cpu_count;   /* that the supervisor may run on */
	GQueue leftovers;     /* see leftovers.h */
	bool has_tiny_sites;  /* see counting.h */
	pid_t mailbox_owner;  /* see mailbox.h; 0 for none */
	struct warm_ups warm_ups;
	GPtrArray *unread_feeds;
	volatile bool is_draining;   /* that work is bounded, so a long drain is no stall */
	struct observers *observers; /* may be NULL */
	struct sampling *sampling;   /* may be NULL */
	struct downloads *downloads;
	GHashTable *sleepers;	 /* see sleepers.h */
	struct sharers *sharers; /* during an attach */
};

static inline uint64_t session_now(const struct session *session)
{
	return clock_now(&session->clock);
}

static inline bool session_is_ending(const struct session *session)
{
	return session->shutdown.extent == SHUTDOWN_ALL;
}

/* Opens the event stream. Nothing is emitted before, and notices are kept until then. */
void session_start(struct session *session);

/* Tell the user something, once: of a limit on the trace, or of its progress. */
void session_warn(struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);
void session_note(struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Says what the user is being kept waiting for, until the next call of either, or the next notice. */
void session_show_progress(struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);
void session_hide_progress(struct session *session);

/* Keeps a warning for the very end of the trace, where the user is sure to see it. The first one stands. */
void session_conclude(struct session *session, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Gives the warning that was kept, if there is one. */
void session_give_conclusion(struct session *session);

/* A line of --debug about a thread, or with a tid of 0 about none. Without --debug it evaluates no argument.
 */
#define DEBUG_LOG(session, tid, ...)                                                                         \
	(G_UNLIKELY((session)->options->debug) && !(session)->is_rescuing                                    \
		 ? session_log(session, tid, __VA_ARGS__)                                                    \
		 : (void)0)

void session_log(const struct session *session, pid_t tid, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* What gives the functions of events their labels. */
struct labels *session_labels(struct session *session);

/* Whether a worker may do what the trace will probably need. That takes a spare CPU, and address space to
 * spare. */
bool session_may_work_ahead(void);
