/* The processes that a killed supervisor has left to the front process. guardian.h gives the order of events.
 */
#pragma once

#include "supervisor/objects/undo_log.h"
#include "supervisor/options.h"

enum fate {
	FATE_RESTORED,
	/* Restored. The program handles SIGTRAP, so its survival does not show that it met no trap. */
	FATE_HANDLES_TRAPS,
	FATE_CLONED,   /* restored, but a thread or child was born with nobody to set it up */
	FATE_BORROWED, /* restored, but a thread was running the supervisor's code */
	FATE_PROBED,
	FATE_ENDED,
};

struct ward {
	pid_t pid;
	const struct undo_space *undo;
	bool shares_memory; /* with an earlier ward, on whose behalf all is done to that memory */
	bool is_unlogged;   /* a new child, so undo is its parent's */
	bool has_agent;
	bool has_probes; /* we have found some, so its memory is what the log describes */
	bool is_clean;	 /* its code is restored already */
	enum fate fate;
};

/* A struct ward for each process in the log. */
GPtrArray *wards_list(const struct undo_log *log);

/* Removes from running processes all that would stop them, and lowers their semaphores. It needs no ptrace.
 */
void wards_disarm(const GPtrArray *wards);

/* The children of wards that have their parents' probes but are not in the log, disarmed. */
GPtrArray *wards_find_children(const GPtrArray *wards, pid_t supervisor);

/* Seizes and interrupts each thread in the log. */
void wards_seize_logged(const struct undo_log *log);

/* Seizes any other threads, restores the rest, detaches, and sets each fate. */
void wards_release(const GPtrArray *wards, const struct supervisor_options *options);
