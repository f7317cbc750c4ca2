/* The jumps that stand in a process's code in place of traps, and their removal. */
#pragma once

#include "linux-gnu/patch.h"
#include "supervisor/objects/probe.h"
#include "supervisor/objects/thread.h"

/* It is kept after its removal, for as long as its module, since threads may still be in its stub. */
struct patch {
	address_t syscall;		 /* the instruction that ends its first window, or 0 */
	uint32_t first_site, site_count; /* the agent's numbers for its hooks */
	bool is_applied;
	bool is_unmet;		 /* the warm-up has made it, before any thread came there */
	struct patch *twin;	 /* its latest duplicate */
	struct undo_patch *undo; /* while it is applied */
	size_t window_count;
	struct patch_window windows[];
};

struct patch *patch_new(const struct patch_plan *plan, address_t syscall);

/* For a space's applied patches. */
struct address_map *patches_new_index(void);

/* An applied patch that claims any byte of a short range, or NULL. */
struct patch *patch_in(const struct space *space, struct range range);

static inline struct patch *patch_at(const struct space *space, address_t address)
{
	return patch_in(space, (struct range){ address, address + 1 });
}

/* Whether address is in one of its windows. */
bool patch_claims(const struct patch *patch, address_t address);

/* Whether a thread could not go on from address if the patch were applied. */
bool patch_is_inside(const struct patch *patch, address_t address);

/*
 * If address is that of a jump on the way to a stub, the address in the program that it stands for; else 0.
 */
address_t patch_relayed(const struct space *space, address_t address);

/* Moves a stopped thread that stands on such a jump to that address. */
void patch_leave_relay(struct thread *thread);

/* Writes the windows, with every thread halted. The next text_flush() makes that real. */
void patch_apply(struct space *space, struct patch *patch, const struct patch_code *code);

/* Turns its probes back into traps, at once. Halts the other threads. */
void patch_remove(struct space *space, struct patch *patch);

/* The same for all of them, as of the next text_flush(). */
void patches_remove_all(struct space *space);

/* The same for those that have any bytes in range. */
void patches_remove_in(struct space *space, struct range range);

/*
 * A quicker way to be rid of all of them, for a caller that restores whole pages in between. The first halts
 * every thread, at a place from which it can go on in the original code.
 */
void patches_halt(struct space *space);
void patches_forget_all(struct space *space);

/* Gives the space copies of the patches that it has been sharing. Each original's patch_twin() is then its
 * copy. */
void patches_duplicate(struct space *space);
struct patch *patch_twin(const struct patch *patch); /* NULL for NULL */

/* Frees the patches of a module that is unloaded. No stub or site may name them any more. */
void patches_drop(struct space *space, struct range range);

/* A thread is to resume at address, by a way that no branch shows. No patch may hide it from now on. */
void patches_add_resume_point(struct space *space, address_t address);
