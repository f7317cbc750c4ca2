/*
 * Undoes what the undo log lists, in a process's memory. It needs nothing else of the supervisor's, so it
 * serves both a supervisor that has crashed and the front process. All but restore_traps() is
 * async-signal-safe.
 */
#pragma once

#include "supervisor/objects/undo_log.h"

enum pages { ALL_PAGES, HOT_PAGES /* those in which a trap has been met */ };

struct restored {
	bool has_found;	 /* some change of ours, so this is the memory that the log describes */
	bool has_failed; /* to undo one */
};

/* Takes our changes out of the code and the overrides out of the data, but keeps any that the program has
 * made. No thread may be running. */
struct restored restore_code(const struct undo_space *space, const struct memory *memory);

/* The same, but jumps stay. A trap is replaced at a stroke, so threads may be running. */
struct restored restore_traps(const struct undo_space *space, const struct memory *memory, enum pages pages);

/* For a child that is not in the log: also takes out what its parent has lost since the fork copied it.
 * Returns whether there was any. */
bool restore_stale_copy(const struct undo_space *space, const struct memory *memory);
bool restore_stale_page(const struct undo_page *page, const struct memory *memory);

/* Lowers the semaphores, each time that it is called. */
void restore_semaphores(const struct undo_space *space, const struct memory *memory);

/* Puts back the words that overrides.h has changed. No thread may be running. */
void restore_overrides(const struct undo_space *space, const struct memory *memory);

/*
 * Tells the agent that nobody is left to handle a stop, so that jumps and syscalls no longer lead to one.
 * False if memory has no agent, as after a fork or an exec.
 */
bool restore_orphan_agent(const struct undo_space *space, const struct memory *memory);

/* Whether we have written this trap instruction, or were about to. */
bool restore_is_trap(const struct undo_space *space, struct code trap);

/* Whether address is in memory that we have mapped. */
bool restore_is_ours(const struct undo_space *space, address_t address);

/*
 * Where a thread must go on that stands at pc, if that is one of the agent's traps, its syscall or its
 * reading of memory, or a jump on the way to a stub. Otherwise 0. buffer is the thread's, or 0.
 */
address_t restore_way_out(const struct undo_space *space, const struct memory *memory, address_t buffer,
			  address_t pc);
