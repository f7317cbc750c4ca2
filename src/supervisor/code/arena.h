/*
 * Executable memory that we map into a process, near its modules, for moved instructions and stubs. A thread
 * may be anywhere in it, so room is reused only when a module is unloaded. A forked child inherits it only
 * if children are traced.
 */
#pragma once

#include "supervisor/control/remote_syscall.h"
#include "supervisor/objects/space.h"

/* An address in an arena at which the registers are what they would be at original. */
struct safepoint {
	address_t address;
	address_t original;	   /* 0 at the start of a stub, which is no such address */
	const struct patch *patch; /* NULL in the copy of a trap's instruction */
	uint32_t pushed;	   /* the stack pointer is this much too low */
	bool has_hit;		   /* a thread here has reported the probe at original */
	bool sees_step;		   /* its instruction must not be stepped */
};

enum arena_use { ARENA_ANY, ARENA_STUBS };

GArray *arenas_new(void);

/* The start of at least size free bytes within reach of mapping, or 0. May borrow a stopped thread to map
 * more. */
address_t arena_find_room(struct thread *thread, const struct mapping *mapping, size_t size,
			  enum arena_use use);

/* Maps a large arena that takes only stubs, and can therefore be unmapped along with the agent. */
bool arena_reserve_stubs(struct thread *thread, const struct mapping *mapping, size_t size);
void arenas_unmap_stubs(struct remote_syscalls *remote);

/* Writes code at an address that arena_find_room() has just returned. Its safepoints must be in order. */
bool arena_fill(struct space *space, struct code code, const struct safepoint *points, size_t point_count);

/* Forgets the code that was moved from range. Where that came last in an arena, its room is used again. */
void arenas_drop(struct space *space, struct range range);

bool arenas_hold(const struct space *space, address_t address);

/* The last safepoint at or before an address in an arena. */
const struct safepoint *arena_safepoint_before(const struct space *space, address_t address);

/*
 * Map memory for code, or the memfd that is open: see remote_share_memfd(). An address of 0 is any. They
 * return 0 on failure.
 */
address_t arena_map(struct remote_syscalls *remote, address_t address, size_t size);
address_t arena_share_memfd(struct remote_syscalls *remote, address_t address, size_t size);

/* Unmaps what those have mapped at start, if anything. */
void arena_unmap(struct remote_syscalls *remote, address_t start);

/* Notes the memory of ours that a forked child was born with. */
void arenas_inherit_mappings(struct space *child, const struct space *parent);

/* Gives the space a copy of the records that it has been sharing, whose safepoints name the patches' twins.
 */
void arenas_duplicate(struct space *space, struct patch *(*twin_of)(const struct patch *));

/* Unmaps all that we have mapped. No thread may be using any of it. */
void arenas_unmap(struct thread *thread);
