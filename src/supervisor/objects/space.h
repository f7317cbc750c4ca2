/*
 * An address space: its modules and its probes. fork copies it, threads and vfork share it, and exec drops
 * it. task_table.h makes it.
 */
#pragma once

#include "supervisor/objects/image.h"
#include "supervisor/objects/states.h"
#include "supervisor/objects/text.h"

/* A module that is loaded. It stays one while the program protects its code, or moves it to other memory. */
struct mapping {
	struct image *image;
	address_t bias;
	struct range range;	/* of its code */
	uint64_t device, inode; /* of its file, as the list of mappings has them */
	unsigned serial; /* rises in the order of loading, which is near enough the order of symbol lookup */
	unsigned recalled;	 /* how much of its history has been acted on: see history.h */
	unsigned placed_entries; /* how many of its selected entries have their probes */
	bool is_placed;		 /* all its probes are there */
	bool is_main;
	bool has_run;  /* it was there at ROLE_START */
	bool is_bound; /* the loader has filled in its slots, and we have probed where they point */
};

/* Pages of a module's code that must not be changed for now: see withheld.h. */
struct withheld {
	struct range range;
	bool is_executable;
};

enum { LOCATION_CACHE_SIZE = 256 };

#define SPACE_NO_MEMORY "no memory can be mapped into it, because of a sandbox or a limit"

/* Memory that we have mapped. */
struct own_area {
	struct range range;
	bool is_inherited; /* by a forked child */
};

/* Forked spaces whose code is alike have one set of probes, patches, arenas and pages: see code/sharing.h. */
struct code_sharing {
	GPtrArray *spaces;
	void (*leave)(struct space *space);
};

/* A runtime that reports no calls until the one at a stack position has returned: see runtime_calls.h. */
struct runtime_pause {
	const struct runtime_module *module; /* NULL if there is none */
	address_t position;
};

struct space {
	unsigned references;
	struct session *session;
	const struct arch *arch; /* the native one, until its program is known */
	GQueue threads;
	enum space_life life;

	struct proc_auxv auxv; /* see thread_auxv() */
	struct memory memory;
	struct undo_space *undo;
	struct text text;
	struct code_sharing *sharing; /* NULL if its probes and patches are its own */
	uint64_t code_changes;	      /* counts the calls of space_own_code() */
	bool was_forked;
	bool is_held_asleep; /* for a slice of its warm-up: see wait_queue_hold_asleep() */
	bool runs_free;	     /* no syscall stops its threads: see options->only_processes and sampler.h */
	bool has_seen_start; /* it is new from an exec that we saw */
	bool is_loading;     /* its loader runs with no syscall stops: see loading.h */
	GHashTable *ended_stacks; /* see scan.h; may be NULL */
	bool has_stale_mappings;  /* another thread may have loaded or unloaded a module during its fork */
	unsigned unread_modules;  /* see mappings_note_library() */
	bool has_stale_memory;	  /* it was forked with mappings of ours, which are of no use to it */
	GArray *mappings;	  /* struct mapping, by address */
	struct image *program;	  /* that of the main one; NULL until it is mapped */
	unsigned next_serial;
	bool has_unbound;
	bool has_dlsym;	  /* see library_entries.h */
	bool may_longjmp; /* so the C library's setjmp has a probe: see landmarks.h */
	GArray *withheld;
	bool is_all_withheld;
	bool touches_code;	    /* the program has changed, moved or copied some */
	bool generates_code;	    /* see listing_confine() */
	struct address_map *probes; /* struct probe by address */
	GHashTable *retired;	    /* addresses that had a trap, which a thread may yet report */
	GHashTable *aliases;	    /* see callee_of_pointer() */
	GArray *arenas;		    /* struct arena */
	address_t lifted_probe;	    /* see displace_note_stop(); 0 if there is none */
	GArray *own_memory;	    /* struct own_area */
	GArray *semaphores;	    /* see semaphores.h */
	/* Where we last asked for memory that need not be near a module. The next request goes below. */
	address_t far_hint;
	address_t syscall_instruction;

	struct agent *agent;	  /* NULL until something is promoted */
	const char *jump_refusal; /* why no probe here can become a jump, or NULL */
	uint64_t uninstalled_ns;  /* when its agent was taken out, or 0 */
	bool recalls; /* it is new from an exec, or has forked, so what other processes have met will serve it
		       */
	unsigned recalled;	     /* the length of its program's history when it last had all of that */
	bool has_earned_agent;	     /* it is among its history's earners */
	bool has_buffer_user;	     /* the program uses the buffer register itself */
	unsigned hot_hits;	     /* before there is an agent */
	unsigned loader_hits;	     /* those of them that were the loader's syscalls */
	bool has_loop;		     /* many of the others were at one site */
	GHashTable *syscall_heat;    /* struct heat by the instruction's address */
	GPtrArray *patches;	     /* struct patch, removed ones included */
	struct address_map *patched; /* the applied ones, for patch_in() */
	GHashTable *resume_points;   /* addresses at which an interrupted thread may resume */

	enum { COLD_EXITS_NONE, COLD_EXITS_PLACED, COLD_EXITS_GIVEN_UP } cold_exits; /* see cold_exits.h */

	struct descriptor_table *descriptors; /* the agent's, or NULL */
	struct unwind_cache *unwind_cache;    /* the agent's, or NULL */
	bool shares_descriptors;	      /* with another address space, or with io_uring */
	bool has_goroutines, has_errno;
	struct goroutine_home goroutine_home;
	int64_t errno_offset; /* from the thread pointer */
	struct runtime_pause runtime_pause;
	GData *runtime_data; /* what runtimes keep of it, each under its own name */
	const struct code_location *locations[LOCATION_CACHE_SIZE];
};

/* Before any change to those. The space keeps the objects that it has, so pointers to them stay good. */
static inline void space_own_code(struct space *space)
{
	space->code_changes++;
	if (G_UNLIKELY(space->sharing))
		space->sharing->leave(space);
}

/* Whether its return instructions can be relied on to end cold calls. */
static inline bool space_has_cold_exits(const struct space *space)
{
	return space->cold_exits == COLD_EXITS_PLACED && space->life == SPACE_TRACED &&
	       !space->jump_refusal && !space->touches_code && !space->withheld->len && !space->has_unbound;
}

static inline bool space_is_released(const struct space *space)
{
	return space->life == SPACE_RELEASED;
}

static inline bool space_is_partly_armed(const struct space *space)
{
	return space->life == SPACE_ARMING || space->life == SPACE_DISARMING;
}

/* Whether a space that a fork or an exec makes from this one is to be released at once. */
static inline bool space_is_ending(const struct space *space)
{
	return space->life == SPACE_DISARMING || space->life == SPACE_RELEASED;
}

/* The pointer is good until the mappings change. */
struct mapping *space_mapping_at(const struct space *space, address_t address);

static inline struct mapping *space_mapping(const struct space *space, unsigned index)
{
	return &g_array_index(space->mappings, struct mapping, index);
}

static inline struct withheld *space_withheld(const struct space *space, unsigned index)
{
	return &g_array_index(space->withheld, struct withheld, index);
}

bool space_is_withheld(const struct space *space, struct range range);

/* Whether address is in memory that we have mapped. */
bool space_owns(const struct space *space, address_t address);

/* Whether any of those struct proc_mapping can hold code that is not a module's, the kernel's or ours. */
bool space_has_foreign_code(const struct space *space, const GArray *areas);

/* Whether an area is the module's file mapped in its place, or other memory with a copy of that code. */
bool space_area_holds(const struct space *space, const struct mapping *mapping,
		      const struct proc_mapping *area);

/* Fills buffer with what a module's file has for these addresses. It leaves any other bytes alone. */
void space_read_file(const struct space *space, address_t address, uint8_t *buffer, size_t size);

/* What a module's file has for the whole page at address, or NULL. */
const uint8_t *space_file_page(const struct space *space, address_t address);

/* Whether address is among a module's instructions. */
bool space_is_code(const struct space *space, address_t address);
bool space_is_loader(const struct space *space, address_t address);
bool space_has_code_in(const struct space *space, struct range range);

/* The mapping that an import of name would be bound to, or NULL. */
const struct mapping *space_provider(const struct space *space, const char *name);

/* What one of a module's slots holds now, or 0. */
address_t space_read_slot(const struct space *space, const struct mapping *mapping,
			  const struct import *import);

/* Decodes the call that returns to return_address. It has the file's addresses. */
bool space_call_before(const struct space *space, const struct mapping *caller, address_t return_address,
		       struct instruction *call);

/* Reads memory with the code as it is without probes. */
struct memory_reader space_original_memory(struct space *space);

/* The original bytes of the instruction at address, in buffer. */
struct code space_instruction(const struct space *space, address_t address, uint8_t *buffer, size_t size);
