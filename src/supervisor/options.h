/* What the supervisor is to trace, and how. */
#pragma once

#include <signal.h>

#include "symbols/patterns/selector.h"
#include "trace/event.h"
#include "values/capture/plan.h"
#include "values/catalog.h"

struct syscall_set;

/* The selectors as the user gave them. Each array holds struct selector, and may be empty but not NULL. */
struct selection {
	GPtrArray *imports;		  /* -e FILTER */
	GPtrArray *libraries;		  /* -l */
	GPtrArray *entries;		  /* -x */
	GPtrArray *functions;		  /* --func */
	GPtrArray *injections;		  /* -e inject=; these are struct injection, of injection.h */
	struct syscall_set *syscalls;	  /* -e trace=, or NULL */
	struct syscall_set *raw_syscalls; /* those whose values are not decoded, or NULL */
	bool all_syscalls;		  /* -S */
	bool unnamed_syscalls;		  /* numbers with no name are selected, whatever else is */
	bool no_default_imports;	  /* -L */
	bool own_ifuncs; /* the executable's calls to its own IFUNCs are library calls, as in ltrace */
	bool no_startup_imports;   /* none picks the loader's calls, or __libc_start_main and its kin */
	bool imports_only;	   /* -l sees no other way into a library, as in ltrace */
	bool nested_imports;	   /* --nest-libcall */
	bool removed[LAYER_COUNT]; /* --no-func, --no-libcall, --no-syscall */

	GPtrArray *probes;  /* --probe: struct source_spec */
	GPtrArray *markers; /* --usdt: each is a glob and the words for its arguments, ending with NULL */
	bool python;
	bool samples; /* --sample, which takes the place of the default selection */

	GPtrArray *kernel_functions; /* --func kernel:PATTERN */
	uint32_t kernel_depth;	     /* --kernel: how many levels; else 0 */

	/* These narrow or widen the functions that the others select. */
	GPtrArray *excluded;	  /* --exclude-func */
	GPtrArray *source_files;  /* --source-file: globs */
	uint32_t least_size;	  /* --func-size */
	bool skips_malloc_of_new; /* --leaks: the malloc inside operator new would only repeat that */
	bool unnamed;		  /* --stripped */

	bool follows_directory; /* the stream is to have each process's current directory */
};

enum probe_policy { PROBES_AUTO, PROBES_TRAP, PROBES_JUMP };

/* What the signals that ask the command to end or to stop do to it. */
enum deafness { HEARS_ALL, DEAF_TO_ENDINGS, DEAF_TO_ENDINGS_AND_STOPS };

/* How far from the program the tracer moves, if the program is to keep the command's process ID. */
enum daemon_level { DAEMON_NONE, DAEMON_GRANDCHILD, DAEMON_GROUP, DAEMON_SESSION };

struct supervisor_options {
	char **command;	    /* ends with NULL; NULL to attach only */
	char **environment; /* -E: "NAME=VALUE" sets and "NAME" removes; may be NULL */
	const char *user;   /* -u: a name or UID:GID; or NULL */
	const char *argv0;  /* in place of the command's name; or NULL */
	const pid_t *pids;
	size_t pid_count;
	bool follow_children;
	bool minds_children; /* an attach takes those that exist if it follows children, or else mentions them
			      */
	bool takes_snapshot; /* --stacks: one look at each thread, and no trace */
	bool only_processes; /* --processes: nothing is selected, so only forks, execs and exits need stop */
	bool explains_crashes;		    /* a signal that dumps core comes with the stack */
	int request_signals[REQUEST_COUNT]; /* by which the user makes each request; 0 for none */
	bool names_importers;  /* an import is a function of its own for each module that calls it */
	bool spares_threads;   /* injections act only on a process's first thread, and on those in pids */
	bool detaches_at_exec; /* at any but the one that starts the program */
	bool kills_at_end;     /* what is still traced is killed, in place of being let go */
	bool ends_as_strace;   /* once the program is let go, the status is 0, or death by the signal that did
				  it */
	bool ignores_durations;	 /* nothing shows how long a call took, so no stop need measure that */
	bool ignores_identities; /* nothing shows the name of a thread, or the command or CPU time of a
				    process */
	bool wants_filter;	 /* --seccomp-bpf */
	bool lists_calls;	 /* each call is a line of text, so that a flood of them deserves advice */
	bool may_see_nothing;	 /* a trace with no calls gets no warning */
	bool needs_times;	 /* the time of each event is kept, shown or tested, so none may come late */
	enum deafness deafness;
	enum daemon_level daemon;
	unsigned undescribed; /* enum descriptor_detail: what limits.descriptors is not to bring */
	bool stats;	      /* end with notices that count hits by form, and stops by cause */
	bool debug;	      /* log each stop, decision and resume */
	bool sched, counters; /* --sched and --stat */
	uint32_t sample_hz;   /* --sample=HZ; 0 for the default rate */
	uint64_t duration_ns; /* 0 for no limit */
	enum probe_policy probes;
	struct selection selection;
	const GPtrArray *injection_paths; /* -P: unless it is empty, only calls on these are tampered with */
	struct capture_limits limits;
	struct catalog *catalog;
	bool has_user_prototypes;

	/* Shows what the supervisor is busy with, or with NULL takes that away. It may be NULL. */
	void (*show_progress)(const char *activity);
	void (*print_debug)(const char *line);
	/*
	 * Nonzero while the supervisor is letting programs go. Signals interrupt its system calls, and a sink
	 * that is blocked on output must then look here, and keep its text in memory instead of waiting.
	 */
	volatile sig_atomic_t *hurry;
};
