/* The functions that events name, each with what it takes to capture its values. Made at their first call. */
#pragma once

#include "linux-gnu/uring.h"
#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

struct callee {
	struct function function; /* first, so that a frame's function leads here */
	const struct image *image;
	address_t address;	 /* LAYER_FUNC: in the image's file */
	const struct arch *arch; /* LAYER_SYS and LAYER_LIB, which may have no image */
	unsigned wants;
	struct failure_rule failure;
	struct plan *plans[2]; /* by enum plan_phase; NULL if there is nothing to capture */
	uint8_t result_size;   /* see plan_result_size(); the agent then has no need of the exit plan */
	bool has_values;
	bool has_deferrals, has_new_plans; /* see callee_load_deferred() */
	bool names_addresses[2];	   /* by enum plan_phase: see named_values.h */
	bool switches;			   /* to another stack, and returns when something switches back */
	uint8_t manners;		   /* enum frame_manner */
	bool returns_twice;
	bool is_untimed;  /* it does not return, or not to the stack that it was called on */
	uint16_t counter; /* 1 more than the index of its counts, once it is counted anywhere; else 0 */
	bool is_injected; /* an injection names it */
	const struct callee *twin; /* an alias with the same plans, whose captures serve for this one too */
	/* It is the function through which this runtime makes calls, or has that as its twin. Else NULL. */
	const struct runtime_module *runtime;
	const struct tracepoint
		*hidden; /* the one whose hits stand for its calls, or NULL: see hidden_calls.h */
	int exits;	 /* enum function_exit, or -1 until asked */
};

/* A call that is being made. */
struct opening {
	struct callee *callee;
	struct stack_position position; /* of the stack pointer once it has returned */
	address_t return_address;
	bool untimed; /* its return cannot be seen */
	struct capture capture;
	struct backtrace backtrace;
	uint32_t ticket;
	uint8_t tampered; /* enum tampering */
};

GHashTable *callees_new(void);

static inline struct callee *callee_of_frame(const struct call_frame *frame)
{
	return (struct callee *)frame->function;
}

/* For a ROLE_ENTRY, ROLE_IMPORT, ROLE_POINTER or ROLE_TRACEPOINT at address. */
struct callee *callee_of_role(struct space *space, struct role *role, address_t address);

/*
 * These are for a ROLE_ENTRY or a ROLE_IMPORT that may not have been hit. The first says whether its callee
 * can be made now: its library is loaded, and no debug information need be read, which takes milliseconds.
 */
bool callee_is_at_hand(const struct space *space, const struct role *role);
bool callee_returns_twice(const struct role *role);

/* The same for a ROLE_POINTER, by the name that this caller has most likely used. */
struct callee *callee_of_pointer(struct space *space, struct role *role, address_t address,
				 address_t return_address);

/* A new callee for a probe, of which all but the id and the name are given. */
struct callee *callee_of_source(struct session *session, const struct function *function,
				const struct image *image, address_t address);

/* The same for a function that a runtime runs by a call of evaluator. */
struct callee *callee_of_runtime(struct session *session, const struct function *function,
				 const struct callee *evaluator);

/* name is NULL for a number that we do not know. */
struct callee *callee_of_syscall(struct session *session, const struct arch *arch, const char *name,
				 uint64_t number);

/* NULL if the operation is not selected. */
struct callee *callee_of_uring(struct session *session, const struct arch *arch, const struct uring_sqe *sqe);

/* module must last as long as the session. */
struct callee *callee_of_kernel(struct session *session, const char *name, const char *module);

/* Where the callee's jumps can lead (enum function_exit). */
unsigned callee_exits(struct callee *callee, const struct isa *isa);

/*
 * If the call that has these arguments needs deferred types, gives the callee a signature and plans that have
 * them, and returns true. The arguments must then be captured again.
 */
bool callee_load_deferred(struct session *session, struct callee *callee, struct capture arguments);
