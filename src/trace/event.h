/*
 * The event stream: all that a view knows of a run, whether it is live or recorded.
 *
 * A stream is one EVENT_START, any other events, and one EVENT_END. Events of one thread come in order of
 * time. Every enter has one leave, and the calls of one stack nest. A function, a location and a signature
 * live until the stream's sink is closed; everything else an event points to is gone once it has been
 * handled.
 */
#pragma once

#include <sys/types.h>

#include "base/label.h"
#include "values/signature.h"

enum layer {
	LAYER_FUNC,
	LAYER_LIB,
	LAYER_SYS,
	LAYER_PYTHON, /* a function's module is its source file */
	/*
	 * A hit of a source probe is a call that takes no time: its leave follows its enter at once. Copies
	 * of one probe share a function, but each has its own signature in the events' values.
	 */
	LAYER_PROBE,
	LAYER_KERNEL, /* under the syscall or the page fault that ran it */
	/* An operation of io_uring has a stack to itself, from its submission to its completion. */
	LAYER_URING,
	LAYER_COUNT
};

/* Something that is called. There is one for each layer, module and symbol, shared by all processes. */
struct function {
	uint32_t id; /* counts from 0 in order of first use, so it can index an array */
	enum layer layer;
	const char *name;   /* demangled */
	const char *symbol; /* mangled */
	const char *module; /* the one that defines it; "kernel" for a syscall; "" if unknown */
	const char *file;   /* NULL if unknown, or unless WANT_SOURCE */
	unsigned line;
	const struct signature *signature; /* NULL if unknown */
	const char *folded;   /* NULL, or on each line the name of another function that has the same code */
	const char *build_id; /* its module's, if it has no symbol and is named by its address; else NULL */

	/* A recording does not keep these. */
	struct label label;
	const char *importer; /* the module that calls it; NULL unless those are named */
	bool in_executable;   /* LAYER_FUNC only */
};

/* A point in code. For a return address, function and line are those of the call before it. */
struct code_location {
	uint32_t id; /* counts from 0 in order of first use */
	address_t address;
	const char *module;	   /* NULL outside any file, as in generated code */
	address_t offset;	   /* the address as the module's file has it */
	const char *function;	   /* demangled; NULL if unknown */
	address_t function_offset; /* from that function's start; a recording does not keep it */
	const char *file;	   /* NULL if unknown, or unless WANT_SOURCE */
	unsigned line, column;
	bool inlined;	      /* in a backtrace: function was inlined into that of the next location */
	bool is_exact;	      /* it is no return address */
	const char *build_id; /* its module's, if function or file is wanted and unknown; else NULL */
	const char *label;    /* NULL, or function shortened; a recording does not keep it */
	const struct function *sampled; /* in a sample: the function whose time it adds to; else NULL */
};

/* A frame of an interpreter's own language, such as Python, has no address. Its module is its source file. */
static inline bool location_is_interpreted(const struct code_location *location)
{
	return !location->address && location->file;
}

/* Both ends belong to the range. An end of 0 means that there is none. */
struct time_range {
	uint64_t start_ns, end_ns;
};

struct backtrace {
	const struct code_location *const *locations; /* innermost first */
	uint32_t count;
};

enum event_kind {
	EVENT_ENTER,
	EVENT_LEAVE,
	EVENT_RETURN_AGAIN, /* a later return of setjmp or its kin; uses call.function, caller and result */
	EVENT_START,
	EVENT_END,
	EVENT_MODULE, /* a file was mapped */
	EVENT_ATTACH, /* a thread was found running; backtrace says where */
	EVENT_DETACH, /* a process was let go */
	EVENT_THREAD, /* tid started a thread */
	EVENT_FORK,   /* tid started a process */
	EVENT_EXEC,
	EVENT_EXIT,   /* a thread ended; the process with it if tid == pid */
	EVENT_SIGNAL, /* values holds the siginfo */
	EVENT_STOP,   /* job control stopped the process; uses signal */
	EVENT_THROW,  /* a C++ exception */
	EVENT_CATCH,
	EVENT_NOTICE,	 /* the tracer has something to tell its user */
	EVENT_SCHED,	 /* the thread is back on a CPU */
	EVENT_COUNTER,	 /* a total over all threads; these come last but for notices */
	EVENT_NAME,	 /* the thread has a new name */
	EVENT_WAIT,	 /* one thing that the thread of the attach just before was waiting for */
	EVENT_TASK,	 /* a goroutine of the process that was attached just before, at backtrace */
	EVENT_REQUEST,	 /* the user has signalled the tracer; the filters take these */
	EVENT_DIRECTORY, /* path is the process's current directory from now on */
	EVENT_TALLY,  /* calls that had no events of their own; only with WANT_TALLIES, and never recorded */
	EVENT_PAUSE,  /* the thread has not been running the program; only with WANT_PAUSES */
	EVENT_SAMPLE, /* the thread was found running; backtrace says where */
	EVENT_SCAN,   /* the process is halted at its end, so that its memory can be searched for pointers */
	EVENT_SOCKET, /* what an open socket is connected to by then */
};

enum leave_how {
	LEAVE_RETURN,
	LEAVE_UNWOUND, /* an exception or longjmp passed over it */
	LEAVE_NEVER,   /* exit, exec, death or detach came first */
};

/* What an injection did to a call, as bits. */
enum tampering {
	TAMPERED_RESULT = 1 << 0, /* the call was not made */
	TAMPERED_MEMORY = 1 << 1,
	TAMPERED_DELAY = 1 << 2,
	TAMPERED_SIGNAL = 1 << 3,
	TAMPERED_ALL = (1 << 4) - 1,
	TAMPERED_PENDING = 1 << 7, /* never in an event: the injection has yet to act on the return */
};

/* The ANSI colours from red to white. */
enum { CALL_COLOR_FIRST = 31, CALL_COLOR_LAST = 37 };

struct call_event {
	const struct function *function;
	const struct code_location
		*caller; /* the return address, or after the syscall; NULL unless WANT_CALLER */
	bool inherited;	 /* a frame that a child got by fork; set on its enter and its leave */
	uint8_t color;	 /* 0, or the ANSI colour that a trigger gave it */

	/* The rest is for a leave. */
	uint8_t how;	      /* enum leave_how */
	bool untimed;	      /* it returns into code that cannot be probed: no duration and no result */
	bool failed;	      /* by its signature's failure rule */
	uint8_t tampered;     /* enum tampering */
	int error;	      /* after a failure, the errno or kernel restart code; 0 if unknown */
	uint64_t result;      /* the result register; meaningful only for EVENT_RETURN_AGAIN */
	uint64_t duration_ns; /* wall time less the tracer's cost; at least the sum of its children's */
	uint64_t wait_ns;     /* the part of that in which it was not on a CPU; the same holds */
};

struct start_event {
	uint64_t realtime_ns;	    /* the time of day, since the epoch, at time_ns 0 */
	const char *const *command; /* ends with NULL; empty for an attach alone */
	bool tells_waits;	    /* else every wait_ns may be too low */
};

struct end_event {
	uint64_t overhead_ns; /* the tracer's cost, summed over threads, that was taken out of durations */
	uint64_t doubt_ns;    /* how far off the cost of each enter and leave may be */
};

struct module_event {
	const char *name, *path;
	struct range range;
};

struct exception_event {
	const char *type; /* demangled; "" if unknown */
	const char *what; /* NULL unless it is a std::exception whose message could be read */
	const struct code_location *thrown; /* NULL if the throw was not seen */
	const struct code_location *caught; /* EVENT_CATCH only */
};

struct sched_event {
	uint64_t off_ns; /* since it was switched out */
	uint32_t cpu;	 /* the one that it is on now */
	bool preempted;	 /* else it blocked */
};

/* It ends at the event's time. The tracer's part comes first. */
struct pause_event {
	uint64_t cost_ns;   /* the tracer's doing, which is in no duration */
	uint64_t wait_ns;   /* the program's own wait */
	uint64_t doubt_ns;  /* how much of the program's work may have been taken for the tracer's */
	uint64_t hook_ns;   /* what the tracer costs, besides pauses, at each enter and each leave */
	uint64_t worked_ns; /* in an empty pause at a thread's end: all its work while traced, in calls or
			       not; else 0 */
};

struct counter_event {
	const char *name;
	uint64_t value;
	bool is_time;	   /* the value is in nanoseconds */
	bool is_supported; /* else there is no value */
	bool user_only;	   /* what the kernel did for the threads is left out */
};

/* The end of a notice that only a live trace shows. */
#define NOTICE_DETACH_HINT "; Ctrl-C detaches"

struct attach_event {
	const char *name;    /* the thread's */
	const char *syscall; /* the one it is in, or NULL */
	/* Those of its process. Only the first thread to be reported has them; command may be NULL. */
	pid_t parent;
	const char *const *command;
	const char *remark; /* what its runtime says of the thread, such as "holds the GIL"; or NULL */
};

struct task_event {
	const char *kind; /* "goroutine" */
	uint64_t id;
	const char *state;		     /* in the runtime's own words: "running", "chan receive", ... */
	pid_t thread;			     /* that is running it, or 0 */
	const struct code_location *creator; /* may be NULL */
};

/* A thread that has several waits goes on when any of them ends. */
struct wait_event {
	const char *kind;   /* "mutex", "file lock", "pipe", ... */
	const char *object; /* its name, path or address; may be "" */
	/* Who can end the wait. The pid is 0 if that is not known, and the tid if any of its threads can. */
	pid_t pid, tid;
	const char *name; /* theirs; NULL if they no longer exist */
	const char *role; /* "held by", "written by", ...; "" if they are themselves the object */
	bool may_end;	  /* by a timeout, or by some process that is not known */
	bool needs_all;	  /* it ends only when every one of the thread's blockers has acted */
};

enum request { REQUEST_TOGGLE, REQUEST_DUMP, REQUEST_COUNT };

/* Under a traced call, the backtrace has only the frames inside that call. */
struct sample_event {
	uint64_t cpu_ns;   /* the time that it stands for */
	bool ends_in_call; /* the outermost location is in the function of the traced call itself */
};

struct memory_scan;

/* A live event offers the memory. In a recording, one or more events have the result instead. */
struct scan_event {
	const struct memory_scan *offer; /* see memory_scan.h; NULL in a recording */
	bool sees_all;			 /* the stream has had every call of this program */
	struct capture lost;		 /* the blocks that nothing points to, as 64-bit addresses */
};

struct event {
	enum event_kind kind;
	pid_t pid, tid;
	uint32_t stack;	  /* a small number, reused once it has no open call; a thread may change stacks */
	uint32_t depth;	  /* calls open on that stack, not counting this one */
	uint64_t time_ns; /* wall time since the start */
	struct call_values values;  /* signature is NULL unless WANT_VALUES */
	struct backtrace backtrace; /* empty unless WANT_BACKTRACE, or EVENT_ATTACH */
	union {
		struct call_event call;
		struct start_event start;
		struct end_event end;
		struct module_event module;
		struct exception_event exception;
		struct sched_event sched;
		struct counter_event counter;
		struct attach_event attach;
		struct wait_event wait;
		struct task_event task;
		enum request request;
		const char *name; /* EVENT_NAME */
		struct pause_event pause;
		struct {
			const struct function *function;
			uint64_t calls;
		} tally;
		struct sample_event sample;
		struct scan_event scan;
		struct {
			int fd;
			const char *name; /* as -yy shows it */
		} socket;
		pid_t child; /* EVENT_THREAD and EVENT_FORK */
		struct {     /* EVENT_EXEC */
			const char *path;
			const char *const *command; /* empty or NULL if it is not known */
		};
		struct {
			int status; /* EVENT_EXIT: as wait() gives it */
			/* That and EVENT_DETACH: what the whole process has used while traced; 0 if unknown.
			 */
			uint64_t process_cpu_ns;
		};
		struct {
			int signal;
			bool is_crash; /* the signal dumps core, and backtrace says where the thread was */
		};
		struct {
			bool warning; /* else it is progress, which -q hides */
			const char *text;
			bool is_last; /* it explains how the run ended, so it goes below any summary */
		} notice;
	};
};

static inline bool event_is_call(const struct event *event)
{
	return event->kind == EVENT_ENTER || event->kind == EVENT_LEAVE;
}

/* Whether it is about an operation of io_uring, whose thread has not moved to the event's stack. */
static inline bool event_is_operation(const struct event *event)
{
	return event_is_call(event) && event->call.function->layer == LAYER_URING;
}
