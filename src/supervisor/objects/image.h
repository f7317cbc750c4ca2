/*
 * A module's file, opened once however many processes map it, with what the supervisor has worked out about
 * it. Images last as long as the session, since events point into them.
 */
#pragma once

#include "linux-gnu/patch.h"
#include "linux-gnu/proc.h"
#include "supervisor/objects/session.h"

/* An instruction that uses an import's slot. Addresses are the file's. */
struct import_use {
	struct slot_use use;
	const struct import *import;
};

/* The sites that the processes of one program have met: see history.h. */
struct history {
	GHashTable *by_image; /* struct module_history */
	unsigned length;      /* of them all */
	uint64_t hits;
	unsigned earners; /* how many processes have had enough hits to pay for an agent from their start */
};

struct image {
	struct module *module; /* NULL if the file is not a module that we can trace */
	const struct arch *arch;
	GPtrArray
		*entries[2]; /* the selected symbols, as a library and as the executable; NULL until asked */
	GArray *import_uses;
	GHashTable *taken;	 /* see module_taken_addresses(); NULL until asked */
	address_t slot_base;	 /* see SLOT_BASED; 0 if there is none, or until there are import_uses */
	struct history *history; /* as a program; NULL until it has one */
	struct runtime_module *runtime; /* see runtimes.h; NULL until asked */
	GDestroyNotify free_runtime;
	struct survey *survey;
	struct survey *bare_survey; /* see image_bare_survey() */
	bool defers_survey;	    /* cold calls may spare it one: see cold_exits.h */
	struct worker *surveyor;    /* has the survey to itself until it is joined */
	unsigned hot_hits;	    /* before there is a survey */
	enum { BUFFER_UNKNOWN, BUFFER_LEFT_ALONE, BUFFER_WRITTEN } buffer_use;
	enum { LONGJMP_UNKNOWN, LONGJMP_UNUSED, LONGJMP_POSSIBLE } longjmp_use;
	enum { LINES_UNDECIDED, LINES_NOW, LINES_LATER } lines;
};

GHashTable *images_new(void);

/* Spares a search for the file, when another process maps one that is open already. */
GHashTable *image_sightings_new(void);

/*
 * The image behind one of the areas that thread tid has mapped, or NULL, with a warning, if it cannot be
 * traced. If the file is out of reach, the image is made from memory.
 */
struct image *image_open(struct session *session, pid_t tid, const struct memory_reader *memory,
			 const GArray *areas, const struct proc_mapping *area);

/* The import whose slot this is, or NULL. */
const struct import *image_import_at(const struct image *image, address_t slot);

/* Each struct import_use, by address. */
const GArray *image_import_uses(struct image *image, const struct isa *isa);

/* Starts to find out where control can enter its code, in the background. */
void image_begin_survey(struct image *image);

/* NULL if the survey is not ready yet, and the caller may not wait for it. */
struct survey *image_survey(struct image *image, bool may_wait);

/* One that knows only the code, for the sites that stand alone. */
struct survey *image_bare_survey(struct image *image);

bool image_writes_buffer_register(struct image *image, const struct isa *isa);

bool image_is_c_library(const struct image *image);

/* Whether its callers get only a build ID, for a reader to find their lines by: see WANT_LINES_LATER. */
bool image_leaves_lines(struct image *image, const struct session *session);

/* The file's instructions within range, or an empty code. */
struct code image_code(const struct image *image, struct range range);

/*
 * The first instruction in rest that does not just go on to the next; or one with FLOW_NEXT if there is none.
 * Moves the start of rest past it.
 */
struct instruction image_first_transfer(const struct image *image, struct range *rest);
