/*
 * The contract of a language runtime: what the supervisor may ask about code that no ELF file describes. A
 * runtime is one constant struct runtime, in files of its own, and a row in runtimes.c. Any operation may be
 * NULL. All that a runtime reads is the program's to forge, and may change while other threads run.
 */
#pragma once

#include "supervisor/objects/thread.h"
#include "symbols/unwind.h"

/* The module that implements a runtime, such as libpython. */
struct runtime_module {
	const struct runtime *runtime;
	void *facts; /* what recognise() has returned */
	struct image *image;
};

/* That module as one process has it. */
struct runtime_instance {
	void *facts;
	struct space *space;
	const struct mapping *mapping;
};

/* A frame of the runtime's own language. Any string may be NULL. */
struct runtime_frame {
	const char *function, *file;
	unsigned line;
	uint64_t key; /* what the agent writes for it in a stack; 0 if the agent cannot take such a frame */
};

/* The native frames of a thread, innermost first, and whoever takes the runtime's. */
struct runtime_stack {
	const struct unwound_frame *frames;
	size_t count;
	/*
	 * Takes the next frame outwards, in place of the native frame of that index, or after the last if
	 * native is count. Returns false once it has enough.
	 */
	bool (*add)(struct runtime_stack *stack, size_t native, const struct runtime_frame *frame);
};

/* A thread of the runtime's own, such as a goroutine. */
struct runtime_task {
	const char *kind; /* "goroutine" */
	uint64_t id;
	const char *state; /* what it waits for */
	pid_t tid;	   /* the thread that is running it, or 0 */
	const struct unwound_frame *frames;
	size_t frame_count;
	address_t created_at; /* a return address, or 0 */
};

/* An entry of the function through which a runtime makes its calls. */
struct runtime_call {
	struct capture identity; /* the same bytes for each call of one function; a multiple of 8 */
	struct capture values;	 /* for that function's signature */
};

/* How a runtime reports its calls. The supervisor traces one native function, and has each call named. */
struct runtime_calls {
	enum layer layer;
	struct failure_rule failure;
	bool (*is_selected)(const struct selection *selection);
	const char *complaint; /* if it is selected, and no module has the runtime */

	/* Is shown every module, and warns of one that makes the reports unreliable. */
	void (*check_module)(struct module *module, struct session *session);
	/* The address of that function in the module's file. 0, with a warning, if it cannot be traced. */
	address_t (*find_entry)(const struct runtime_module *module, struct session *session);
	/* limits is NULL if no values are wanted. */
	struct plan *(*plan)(const struct runtime_module *module, enum plan_phase phase,
			     const struct capture_limits *limits);
	/* Takes an entry's capture apart. False if the entry is no call. */
	bool (*read)(struct capture entry, struct runtime_call *call);
	/* Fills in a function's symbol, module, file and line, and its signature if it has values. */
	void (*describe)(const struct runtime_module *module, struct thread *thread, struct capture identity,
			 bool has_values, struct type_pool *pool, struct function *function);

	/* Makes a runtime that is already running call that function. No thread is running. */
	void (*start)(struct runtime_instance instance);
	/* A thread has stopped at the entry. Returns whether it must stop at the return too, for start(). */
	bool (*enter)(struct runtime_instance instance, struct thread *thread, struct capture entry);
};

struct runtime {
	/* What it needs to know of a module that implements it. NULL for any other module. */
	void *(*recognise)(struct image *image);
	void (*free)(void *facts);

	/* Adds the frames that a stopped thread's native frames are interpreting. */
	void (*add_frames)(struct runtime_instance instance, struct thread *thread,
			   struct runtime_stack *stack);
	/* For the agent, which adds them too: what the code at an address of the module's file is to them. */
	enum code_role (*code_role)(const struct runtime_module *module, address_t address);
	/* What the runtime says of a stopped thread, such as "holds the GIL"; or NULL. */
	const char *(*describe_thread)(struct runtime_instance instance, struct thread *thread);
	/* Visits each task of a process that stands still. */
	void (*each_task)(struct runtime_instance instance,
			  void (*visit)(void *context, const struct runtime_task *task), void *context);

	/*
	 * Whether an address outside any module is code that the runtime has generated. It is asked in every
	 * process. The frame lasts until the next call. in_stack means that a stack is to show it.
	 */
	bool (*name_code)(struct space *space, address_t address, bool in_stack, struct runtime_frame *frame);

	const struct runtime_calls *calls;
};
