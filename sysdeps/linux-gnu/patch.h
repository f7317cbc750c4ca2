/*
 * Plans and assembles the patch that diverts one site through a stub. Pure: the supervisor writes the bytes.
 *
 * A patch takes one or more windows of original code. Each window's instructions are moved into the stub,
 * where a hook can run before any of them. Control may enter a window at its start only. The inside of a
 * window is the rest of it, except for a syscall instruction at its end, which stays usable.
 *
 * What the supervisor must do, with every thread of the address space stopped:
 *
 * To apply a patch
 *   - Check that the windows hold the file's bytes. A text relocation or the program may have changed them.
 *   - Bring each thread out of moved copies, and out of patches that this one replaces: they lead inside.
 *   - A thread that then stands inside a window goes to the entry of the first point whose original is its
 *     program counter. There always is one. A thread at a window's start stays, unless the probe there has
 *     already reported it; then it goes to that point's offset.
 *   - A context that a signal saved, or a goroutine that it preempted, cannot be moved so. is_entered must
 *     name the addresses at which those may resume.
 *
 * To bring a thread out, for a signal or to remove the patch
 *   - Step it until it is neither in the stub nor inside a window, where jumps on the way to the stub lie.
 *     A stub has no loop and no repeating instruction: each cycle passes through original code.
 *
 * When moved code faults
 *   - The program counter is the offset of a point. Set it to original, and add pushed to the stack pointer.
 *   - If original is inside a window, the handler may return there. Remove the patch before delivering.
 *
 * The stub must be readable. Before a window that ends in a call, and so before its hooks, the word below the
 * stack pointer may already be overwritten with that call's return address.
 */
#pragma once

#include <glib.h>

#include "base/address.h"

enum { PATCH_WINDOWS_MAX = 8, PATCH_WINDOW_SIZE_MAX = 48 };

/* A module's bytes, at the file's own addresses. They outlive the survey. */
struct survey_input {
	const struct code *code;
	size_t code_count;
	const struct code *segments;
	size_t segment_count;
	const address_t *indirect_targets; /* sorted */
	size_t indirect_target_count;
	/* The extent of the function around an address. False if unknown. */
	bool (*function_range)(void *context, address_t address, struct range *range);
	void *context;
};

/* What is known of where control can enter a module's code. One serves every process that maps the module. */
struct survey;

struct patch_request {
	struct survey *survey;
	address_t bias; /* every other address here is the process's */
	address_t site;
	/*
	 * The site is a syscall instruction, and must end its window. Its own bytes stay as they are, so that
	 * a thread can be sent back to them, and a restart can back up to them.
	 */
	bool is_syscall;
	bool keep_calls; /* the process has a shadow stack, so no call may be moved */
	/* Whether control may arrive at address for a reason that the code does not show. */
	bool (*is_entered)(void *context, address_t address);
	/*
	 * Whether another patch has any of these bytes. Only the window that holds the site may take such
	 * bytes. The other patch must then be removed, and those of its sites that are left out be planned
	 * again.
	 */
	bool (*is_taken)(void *context, struct range range);
	void *context;
};

/* How a window is used. This is the patcher's own business. */
struct window_layout {
	address_t moved_end; /* the instructions end here, and the rest is padding */
	struct range room;   /* the bytes that change */
	address_t relay;     /* where the jump to the stub is, if room has only a short jump to it; else 0 */
};

struct patch_window {
	struct range claim; /* every byte that it takes */
	struct window_layout layout;
};

struct patch_plan {
	struct patch_window windows[PATCH_WINDOWS_MAX]; /* the first holds the site */
	size_t window_count;
};

/* A point in a stub at which the registers are what they would be at original. */
struct stub_safepoint {
	uint32_t entry;	 /* before the hook, if there is one */
	uint32_t offset; /* after the hook, unless that stands in for the instruction */
	uint32_t pushed; /* part way through a moved call, the stack pointer is this much too low */
	address_t original;
};

struct stub_hooks {
	/*
	 * Appends the code, if any, that runs before the instruction at original. stub will stand at base.
	 * Returns true if that code stands in for the instruction, which is then not moved. A call or jump
	 * through a slot that has prefixes is asked about twice: at its start, and past them.
	 */
	bool (*emit)(void *context, address_t original, GByteArray *stub, address_t base);
	void *context;
};

struct patch_code {
	GByteArray *stub;
	GArray *points; /* struct stub_safepoint, by offset: each moved instruction, and each jump back */
	uint8_t windows[PATCH_WINDOWS_MAX][PATCH_WINDOW_SIZE_MAX]; /* the new bytes of each window */
};

struct patcher {
	struct survey *(*survey_new)(const struct survey_input *input);
	/*
	 * Scans the whole module, which the first plan does otherwise. It reads only the input's arrays and
	 * never calls function_range, so another thread may run it while nothing else uses this survey.
	 */
	void (*survey_prepare)(struct survey *survey);
	void (*survey_free)(struct survey *survey);

	/* Whether a plan for the instruction at the start of code needs no scan, nor any indirect target. May
	 * be NULL. */
	bool (*stands_alone)(struct code code, bool keep_calls);

	/*
	 * Returns NULL, or a few words on why the site must stay a trap. Once the survey is prepared, a
	 * plan's work has a bound that does not depend on the module's size.
	 */
	const char *(*plan)(const struct patch_request *request, struct patch_plan *plan);

	/* Fills code, whose arrays the caller made, for a stub at base. False if base is out of reach. */
	bool (*assemble)(const struct patch_request *request, const struct patch_plan *plan, address_t base,
			 const struct stub_hooks *hooks, struct patch_code *code);
};
