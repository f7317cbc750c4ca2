/*
 * Probes: the addresses at which a thread comes to our notice. A probe is a trap that stays in place, and has
 * a role for each reason that it is there, since one instruction can be a return address, a function's entry
 * and a call to a library all at once.
 */
#pragma once

#include "supervisor/objects/heat.h"
#include "supervisor/objects/space.h"

/* In the order in which they happen at one address. */
enum role_kind {
	ROLE_RETURN,
	ROLE_LANDING,	/* a longjmp or an exception may resume here */
	ROLE_RESOLVED,	/* an IFUNC resolver returns here, with the address of a function to probe */
	ROLE_RECOVERED, /* the entry of a function that is the first to be called after unwinding */
	ROLE_POINTER,	/* the entry of a function that may be called through a pointer: see
			   role_counts_caller() */
	ROLE_ENTRY,
	ROLE_RESOLVER, /* an IFUNC resolver's entry */
	ROLE_SETJMP,   /* the entry of a function whose return address is a landing */
	ROLE_SET_IP,   /* the entry of a function whose second argument is a landing */
	ROLE_RESUME,   /* a return to wherever a goroutine was preempted */
	ROLE_THROW,
	ROLE_CATCH,
	ROLE_START,	     /* the program's entry point, or the loader's end: see loading.h */
	ROLE_TRACEPOINT,     /* a source probe or a marker: see tracepoints.h */
	ROLE_IMPORT,	     /* an instruction that calls or jumps through an import's slot */
	ROLE_THREAD_POINTER, /* an instruction that sets it: see thread_pointer.h */
	ROLE_EXIT,	     /* a return instruction, for the calls from generated code: see exits.h */
	ROLE_COLD_EXIT,	     /* the same, for the calls from places that have no probe: see cold_exits.h */
};

enum tracepoint_kind {
	TRACEPOINT_HIT,
	TRACEPOINT_ENTRY, /* of a function that may jump back to its first instruction */
	TRACEPOINT_RETURN,
	TRACEPOINT_RUNTIME, /* the entry of the function through which a runtime makes its calls */
};

/* A probe that the user has asked for by its place in the source, or by its marker: see tracepoints.h. */
struct tracepoint {
	enum tracepoint_kind kind;
	address_t address, semaphore; /* in the image's file; either may be 0 */
	struct function function;     /* its name, source and signature */
	unsigned view;		      /* see symbols/location_list.h */
	bool is_inlined;
	const struct image *image;
	const struct runtime_module *runtime; /* TRACEPOINT_RUNTIME */
	struct callee *callee;		      /* captures its values; NULL until it is hit */
	const struct function *shown;	      /* what events name for a hit; all copies share it */
};

/* Whether it is traced as a call of its function: see hidden_calls.h and runtime_calls.h. */
static inline bool tracepoint_is_call(const struct tracepoint *tracepoint)
{
	return tracepoint->kind != TRACEPOINT_HIT;
}

enum cold_state { COLD_UNTRIED, COLD_SERVED, COLD_REFUSED };

struct role {
	struct role *next;
	enum role_kind kind;
	struct mapping owner; /* the module that has the symbol, or that imports it */
	const struct symbol
		*symbol; /* ROLE_ENTRY, ROLE_RESOLVER, ROLE_RESOLVED; a library's own ROLE_POINTER */
	const struct import *import; /* ROLE_POINTER, ROLE_IMPORT */
	struct injection *injection; /* the same, once it has a callee; NULL if none names it */
	struct tracepoint
		*tracepoint; /* ROLE_TRACEPOINT, and the ROLE_ENTRY of one that is traced as a call */
	uint8_t call_size;   /* ROLE_IMPORT: the instruction's size if it is a call; 0 for a jump */
	bool has_aliases;    /* ROLE_POINTER: the importer knows the function by other names too */
	bool is_counted;     /* ROLE_ENTRY: see counting.h */
	enum { EXITS_UNSOUGHT, EXITS_WATCHED, EXITS_UNKNOWN } exits : 8; /* of the call that it opens */
	struct {
		enum cold_state state : 8;
		uint8_t callers;    /* the places that have needed a probe for their return */
		uint8_t exit_count; /* its function's returns but the first; 0 until they are found */
	} cold;			    /* ROLE_IMPORT: see cold_exits.h */
	bool ends_goroutine;	    /* ROLE_RECOVERED: no call of the goroutine is left */
	bool is_pad;		    /* ROLE_LANDING: an exception's, where no call returns */
	bool is_guess;		    /* ROLE_RETURN: no call is known to have needed it: see stray_returns.h */
	address_t entry;	    /* ROLE_RETURN: of the first call that needed it, or 0 */
	struct callee *callee; /* once it has been hit. ROLE_LANDING: the traced setjmp that returns here */
};

static inline bool role_opens_call(const struct role *role)
{
	return role->kind == ROLE_POINTER || role->kind == ROLE_ENTRY || role->kind == ROLE_IMPORT ||
	       role->kind == ROLE_TRACEPOINT;
}

/* A ROLE_POINTER is an importer's, for the calls that it makes; or a library's own, for those from outside.
 */
static inline bool role_counts_caller(const struct role *role, address_t return_address)
{
	return range_contains(role->owner.range, return_address) == !role->symbol;
}

/* Whether the role at this address traces the call of an IFUNC's resolver, as ltrace's dialect does. */
static inline bool role_enters_resolver(const struct role *role, address_t address)
{
	return role->kind == ROLE_ENTRY && role->symbol && role->symbol->flags & SYMBOL_IFUNC &&
	       address - role->owner.bias - role->symbol->address < role->symbol->size;
}

struct probe {
	address_t address;
	struct role *roles;
	address_t copy; /* of its instruction, in an arena or in its patch's stub; 0 until needed */
	struct heat heat;
	bool must_step;	 /* its instruction cannot be moved */
	bool is_dormant; /* it is not in the code, which is withheld or has been written over */
	bool is_lifted;	 /* it is dormant until the last slice is armed: see arming_lift() */
	bool is_awaited; /* an open call was to return to it while the slices were taken out */
};

struct address_map *probes_new(void);

static inline struct probe *probe_find(const struct space *space, address_t address)
{
	return address_map_find(space->probes, address);
}

/* Each struct probe in range, in no order. */
GPtrArray *probes_in(const struct space *space, struct range range);

/* For --debug. */
const char *probe_role_name(enum role_kind kind);

struct role *probe_role(const struct probe *probe, enum role_kind kind);

static inline bool probe_is_only_start(const struct probe *probe)
{
	return probe->roles && probe->roles->kind == ROLE_START && !probe->roles->next;
}

/* The next role to play. A return's role also plays the landing at its address, if no call returns. */
static inline struct role *probe_next_role(const struct role *role)
{
	bool skips = role->kind == ROLE_RETURN && role->next && role->next->kind == ROLE_LANDING;

	return skips ? role->next->next : role->next;
}

/* The two halves of roles_add(). A new probe has no roles, and the next text_flush() arms it. */
struct probe *probe_new(struct space *space, address_t address);
struct role *probe_insert_role(struct probe *probe, const struct role *role);

/* Leaves the probe dormant if the code cannot take it. */
void probe_arm(struct space *space, struct probe *probe);
void probe_disarm(struct space *space, const struct probe *probe);

/* A copy of a table of probes, which changes no code. */
struct address_map *probes_duplicate(const struct address_map *originals);

/* Gives a forked child whose code is clean its parent's probes, and arms them. */
void probes_copy(struct space *space, const struct space *parent);

/*
 * Where the probe for a function's entry goes: past its landing pad for indirect branches, which must stay.
 */
address_t probe_entry_address(const struct space *space, address_t function);
