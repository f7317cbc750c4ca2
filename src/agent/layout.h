/*
 * The memory of the agent, the freestanding code that the supervisor maps into a program for jump probes to
 * run. Addresses in it are the program's.
 *
 * The tables are private and read-only, and the supervisor writes them as it writes code. So a forked child
 * has a copy that fits its stubs. The control block and the threads' buffers are shared with the supervisor,
 * and a child gets new ones. The program can write anything there, so the supervisor checks what it reads.
 */
#pragma once

#include "base/scatter.h"
#include "base/signal_action.h"
#include "base/stack_position.h"
#include "base/unwind_rule.h"
#include "values/capture/capture.h"
#include "values/capture/python.h"

enum {
	SITES_MAX = 1 << 18,
	PLANS_SIZE = 4 << 20,
	WATCHED_BITS = 18,
	EXIT_MARK_BITS = 14,
	CODE_RANGES_MAX = 1024,
	DIRECTORY_BITS = 11,
	DIRECTORY_WAYS = 8,
	BUCKET_BITS = 11,
	BUCKET_WAYS = 7,
	SYSCALLS_MAX = 1024,
	RECORD_MAX = 16 << 10,
	RING_SPARE = RECORD_MAX + 64, /* for that and a clock record */
	AGENT_STACK_SIZE = CAPTURE_STACK_MAX + (2 << 10),
	DESCRIPTOR_SLOTS = 2048,
	DESCRIPTION_MAX = 236,
	COUNTERS_MAX = 256,
	SOCKET_SLOTS = 1 << 16,
	WAKE_SLOTS = 4096,
	UNWIND_CACHE_BITS = 16,
	SYSCALL_SITE_BITS = 13,
	AGENT_FRAMES_MAX = 256,
	COLD_COUNT_BITS = 9,
	CACHE_LINE = 64,
	AGENT_PAGE = 4096, /* no page is smaller */
};

enum site_kind {
	SITE_ENTER,
	SITE_RETURN,
	SITE_EXIT,	 /* a return instruction, which counts only if its return address cannot be probed */
	SITE_COLD_EXIT,	 /* a return instruction, which counts only for the cold call: see cold_call.h */
	SITE_MARK,	 /* only notes where the stack pointer is */
	SITE_WATCH_BACK, /* only checks that its return address is watched as a landing */
	SITE_WATCH_IP,	 /* the same for its second argument */
	SITE_SYSCALL,
	SITE_TRACEPOINT, /* captures values, and opens no call */
	SITE_SUPERVISED, /* always needs the supervisor */
	SITE_COUNTED,	 /* its hook adds to a counter, and never enters the agent */
};

/* What to capture at a function's entry and exit. */
struct recipe {
	address_t plans[2]; /* by enum plan_phase; 0 for none */
	uint32_t callee;
	bool wants_errno, wants_backtrace;
	bool exit_is_supervised;
	bool is_guarded; /* its entry is a Python call's, which the thread's guard must allow */
};

/* A place in the control block's exit_marks. */
struct exit_mark {
	uint32_t byte;
	uint8_t bit;
};

/* One role of one probe. */
struct hook_site {
	uint8_t kind;	   /* enum site_kind */
	uint8_t sp_offset; /* from the stack pointer to the position that is recorded */
	bool is_plain;	   /* an entry with no recipe and no condition; a return with no goroutine to find */
	bool excludes_callers; /* it counts for the return addresses outside the next range instead */
	/* If not 0, the site counts only for a return address in this many from caller_start. */
	uint32_t caller_span;
	address_t caller_start;
	address_t address;
	address_t return_address; /* if it is fixed, as at a call instruction; else 0 */
	address_t resume;	  /* in the stub, after the hook */
	address_t bias;
	address_t recipe; /* of a struct recipe, or 0 */
	union {
		struct exit_mark exit_mark; /* a return's */
		address_t slot;		    /* an import's */
	};
};

enum syscall_way {
	SYSCALL_STOPS, /* it must be made from its original instruction, where the supervisor sees it */
	SYSCALL_PASSES,
	SYSCALL_RECORDS,
};

/* Which uses of a syscall the supervisor must see all the same. */
enum syscall_check {
	CHECK_NOTHING,
	CHECK_MAP,     /* one that maps a file's code, or replaces code */
	CHECK_RANGE,   /* one whose first two arguments span code */
	CHECK_PROTECT, /* the same, or any while a module's slots are yet to be filled in */
	CHECK_REMAP,
	CHECK_BREAK,	  /* like the four above: one that fails for lack of memory */
	CHECK_MASK,	  /* one that blocks a signal of the thread's guarded_signals */
	CHECK_ACTION,	  /* one that sets the action of a signal that probes raise */
	CHECK_PRCTL,	  /* one for seccomp, or for syscall user dispatch */
	CHECK_ARCH_PRCTL, /* any but one that sets the thread pointer */
	CHECK_KILL,	  /* one that sends SIGSTOP or SIGKILL */
	CHECK_SOCKET,	  /* one that makes a netlink socket */
	/* These lead to a stop of their own, if they succeed. */
	CHECK_EXIT,   /* any, while awaits_exit holds */
	CHECK_EXEC,   /* the same, and any in Go or in a thread that is not alone */
	CHECK_CLONE,  /* any but one that makes an ordinary thread */
	CHECK_CLONE3, /* the same, with the arguments in memory */
};

/* Which descriptors a syscall may leave with another description. */
enum descriptor_change {
	CHANGES_NONE,
	CHANGES_FIRST, /* the one that is its first argument */
	CHANGES_SECOND,
	CHANGES_ALL,
	CHANGES_RANGE,	/* all, or unseen if the third argument gives the thread descriptors of its own */
	CHANGES_UNSEEN, /* from now on any may change with no syscall, or differ from thread to thread */
};

/* The way comes last, since it may be read while the rest is being written. */
struct syscall_entry {
	uint32_t recipe;       /* its offset in the tables */
	bool may_give_netlink; /* its result may be such a socket */
	uint8_t changes;
	uint8_t check, way;
};

/* What an open call needs at its return. See pending.h. */
struct pending {
	address_t return_address, recipe;
	uint32_t kept_size;
	uint8_t kept[CAPTURE_KEPT_MAX];
};

struct bucket {
	uint64_t keys[BUCKET_WAYS];
	/* Open calls that hash here but have no entry, so that the supervisor must see returns. */
	uint32_t spilled;
	uint32_t unused;
};

/* What the supervisor knows of the program. */
struct program_facts {
	bool has_goroutines, has_errno;
	bool awaits_map, awaits_protect; /* the supervisor takes its cue from the next such call */
	bool awaits_exit;		 /* it has work to do before a thread leaves the address space */
	bool has_more_code;		 /* than code_ranges can hold */
	bool is_sampled;
	bool has_cold_exits; /* see cold_call.h */
	uint16_t code_range_count;
	uint16_t counter_count;
	struct goroutine_home goroutine_home;
	int64_t errno_offset;
};

/* Only the pages that are used take memory, here and in the control block. */
struct tables {
	uint32_t watched_mask; /* see watched.h */
	struct program_facts facts;
	struct range code_ranges[CODE_RANGES_MAX]; /* of the modules, in no order; some may be empty */
	struct syscall_entry syscalls[SYSCALLS_MAX];
	_Alignas(CACHE_LINE) struct hook_site sites[SITES_MAX];
	uint64_t watched[2 << WATCHED_BITS];
	uint8_t plans[PLANS_SIZE];
};

/* See descriptors.h. */
struct description {
	uint64_t stamp; /* for which the rest is true; 0 while it is being written */
	uint32_t version;
	int32_t fd;
	uint32_t size;
	char text[DESCRIPTION_MAX];
};

struct descriptor_table {
	uint32_t generation;
	uint8_t is_useless;
	struct description slots[DESCRIPTOR_SLOTS];
	uint8_t is_not_netlink[SOCKET_SLOTS];
};

/* See backtrace.h. */
struct unwind_cache {
	uint64_t generation;
	_Alignas(CACHE_LINE) uint32_t turn;
	struct unwind_entry {
		uint64_t key;
		struct unwind_rule rule;
	} entries[1 << UNWIND_CACHE_BITS];
};

/* See supervisor/control/signal_gate.h. */
struct signal_gate {
	uint64_t signals;  /* a thread that blocks one of these must wait */
	uint64_t deadline; /* in ticks */
};

struct control {
	uint8_t is_orphaned;	      /* the supervisor has crashed */
	address_t slow_trap, syscall; /* in the agent's code */
	struct signal_gate signal_gate;
	/* A bit for each hash of a return address: whether a call that returns there has ever had work to do
	 * at its exit. */
	_Alignas(CACHE_LINE) uint8_t exit_marks[(1 << EXIT_MARK_BITS) / 8];
	address_t directory[1 << DIRECTORY_BITS][DIRECTORY_WAYS]; /* see directory.h */
	struct bucket buckets[1 << BUCKET_BITS];
	struct pending pending[1 << BUCKET_BITS][BUCKET_WAYS];
	uint8_t woken[WAKE_SLOTS]; /* by wake_index: a parked buffer's thread has come back from the kernel */
	struct descriptor_table descriptors;
	struct unwind_cache unwind_cache;
	struct syscall_site {
		uint64_t check;
		address_t address;
	} syscall_sites[1 << SYSCALL_SITE_BITS]; /* see syscall_sites.h */
};

struct cpu_time {
	uint64_t seconds, nanoseconds;
};

/* How a thread tells running from waiting, and the program's time from the tracer's: see timing.h. */
struct thread_clock {
	uint64_t due;	    /* the ticks after which a hit begins with a clock record */
	uint64_t period;    /* the ticks from one such record to the next */
	uint8_t is_allowed; /* it may read its CPU time, which takes a syscall */
	struct cpu_time reading;
	/* A resume by way of the agent notes the ticks and the CPU time, and goes onward. */
	uint64_t resumed_ticks;
	struct cpu_time resumed_cpu;
	address_t onward;
	uint64_t scratch[6];
};

/* The states are numbers that a stray write is unlikely to leave. */
#define MAILBOX_EMPTY 0
#define MAILBOX_ASKED 0x3f64656b7361d1c7
#define MAILBOX_TAKEN 0x216e656b6174d1c7

/* See mailbox.h. */
struct mailbox {
	uint64_t patience; /* the ticks within which a request would be taken; 0 if none would */
	uint64_t state;
	address_t return_address;
};

/* See cold_call.h. */
struct cold_calls {
	uint64_t negated_sp; /* of the open one, as of its return instruction; 0 if there is none */
	address_t entry, return_address;
	uint32_t credit;		      /* how many may be made before they are counted */
	uint8_t counts[1 << COLD_COUNT_BITS]; /* by the hash of the return address */
};

/*
 * One for each thread, found through its buffer register or the directory. Its ring follows it, with
 * RECORD_MAX to spare at the end, so that no record wraps. The architecture's assembly code knows some of the
 * offsets.
 */
struct thread_buffer {
	address_t entry; /* of the agent */
	address_t self, stack_top;
	address_t next; /* where the agent goes when it has put the registers back */
	address_t hold; /* if not 0, it goes here in place of next, and saves next in onward */
	address_t onward;
	uint32_t site;
	uint16_t flags;	    /* the CPU's */
	uint8_t in_syscall; /* set by the code after the agent's syscall instruction */
	uint8_t dispatches; /* the selector of syscall user dispatch: 0 if the thread stops at each syscall */
	address_t key;	    /* see directory.h */
	struct register_values registers;

	address_t control, tables;
	uint64_t ring_size; /* a power of two */
	uint64_t limit;	    /* the last head that is known to leave room for a record, in touched pages */
	struct thread_clock clock;
	uint64_t touched; /* how much of the ring has its pages */
	uint8_t is_full;
	uint64_t ticks; /* when it last took the slow path */
	uint64_t syscall_ticks;
	/* It is making a syscall, and will look at hold before it runs any of the program. */
	uint8_t in_kernel;
	uint8_t syscall_check;	 /* enum syscall_check */
	uint8_t syscall_changes; /* enum descriptor_change */
	uint8_t passes_masks;
	uint8_t has_other_descriptors; /* than the table describes, as a vfork's child has */
	uint8_t is_parked;	       /* see buffers.h */
	uint16_t wake_index;
	uint64_t syscall_number;
	/* Signal masks. The supervisor sets the first two at each resume, and the agent follows the calls
	 * that it makes. */
	uint64_t guarded_signals, blocked, next_blocked;
	struct range home_stack; /* set at each resume */
	struct pending syscall;	 /* recipe is 0 if the syscall is not being recorded */

	_Alignas(CACHE_LINE) uint64_t head; /* bytes written, ever */
	uint8_t is_at_gate, may_nap;
	uint8_t may_fault;		    /* it is reading what may be gone: see python_frames.h */
	uint8_t is_alone;		    /* in its process; set at each resume */
	struct range key_stack;		    /* see directory.h */
	address_t birthplace;		    /* where a thread that the agent's clone has made goes on */
	uint64_t known_signal;		    /* whose action is known_action; 0 once another has been set */
	_Alignas(CACHE_LINE) uint64_t tail; /* bytes read */
	struct python_guard python_guard;
	uint64_t counted; /* the sum of the counts, as of the last clock record or stop */
	struct mailbox mailbox;
	struct signal_action known_action;			 /* see supervisor/control/handlers.h */
	_Alignas(CACHE_LINE) struct python_thread python_thread; /* set at each resume */
	_Alignas(CACHE_LINE) uint64_t counts[COUNTERS_MAX];
	struct cold_calls cold;
	_Alignas(CACHE_LINE) uint8_t stack[AGENT_STACK_SIZE];
	_Alignas(CACHE_LINE) uint8_t ring[];
};

/* How many calls the first so many counters have had since this was last asked. */
static inline uint32_t buffer_take_counted(struct thread_buffer *buffer, unsigned counters)
{
	uint64_t before = buffer->counted, sum = 0;

	for (unsigned i = 0; i < counters; i++)
		sum += buffer->counts[i];
	buffer->counted = sum;
	return sum - before < UINT32_MAX ? sum - before : UINT32_MAX;
}

enum record_flag {
	RECORD_UNTIMED = 1, /* an entry whose return address cannot be probed */
	RECORD_EXIT = 2,    /* of a syscall */
};

/*
 * A clock record has this in place of a site. Its word is the thread's CPU time in nanoseconds, or 0. It
 * has costs in place of a position. RECORD_EXIT says that a syscall has just ended.
 */
#define SITE_OF_CLOCK UINT32_MAX

struct clock_costs {
	uint32_t ticks;	  /* of the record itself */
	uint32_t counted; /* calls that were only counted, since the last such record */
};

/* A record's size is a multiple of 8. If there is more than this, a struct record_detail follows. */
struct record {
	uint32_t site;
	uint16_t size, flags;
	uint64_t ticks;
	union {
		address_t position;
		struct clock_costs costs;
	};
	uint64_t word; /* an entry's return address, a syscall's number, or a result */
};

/* Any number of struct record_capture follow. */
struct record_detail {
	uint64_t goroutine;
	uint32_t cost_ticks; /* spent on capturing */
	union {
		uint32_t ticket; /* an entry that has spilled: see pending.h */
		int32_t error;	 /* a return: errno */
	};
};

/* Its bytes follow, padded to a multiple of 8. */
struct record_capture {
	uint32_t callee, size;
};

static inline uint64_t record_padded(uint64_t size)
{
	return (size + 7) & ~7ULL;
}
