/*
 * Where memory and descriptors come from. A large program has millions of different stacks, so each is kept
 * as its innermost frame, which shares its callers with other stacks.
 */
#pragma once

#include <glib.h>

#include "trace/event.h"

struct origin_frame {
	const struct code_location *location;
	const struct origin_frame *caller; /* NULL for the outermost */
	const struct suspect *suspect;	   /* private: NULL unless its function is named like an allocator */
};

/* An allocator or a syscall, with the stack that called it. Equal ones are one object. */
struct origin {
	const struct function *function;
	const struct origin_frame *innermost; /* NULL if the stack is unknown */
	struct origin *next;		      /* private: one with the same hash */
};

struct origins {
	GHashTable *by_hash, *frames;
	GHashTable *suspects; /* by name */
};

void origins_init(struct origins *origins);
void origins_clear(struct origins *origins);

const struct origin *origins_find(struct origins *origins, const struct event *enter);

/*
 * The first frame that is the program's own doing: outside the C and C++ libraries, Rust's, and wrappers such
 * as xmalloc. A function counts as one if it is named like an allocator, and is called from several places.
 * If there is none, the innermost.
 */
const struct origin_frame *origin_own_frame(const struct origin *origin);
