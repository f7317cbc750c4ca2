/* What the supervisor has worked out once, for all processes. Events point into it, so it outlasts the sink.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct caches {
	GHashTable *images, *sightings; /* see image.h */
	GHashTable *callees;		/* see callee.h */
	GHashTable *locations;		/* see locations.h */
	GHashTable *keyed_frames;	/* the location of each runtime's frame, by its key */
	GHashTable *shown_tracepoints;	/* the function of the first tracepoint with each name and source */
	struct runtime_functions *runtime_functions; /* see runtime_calls.h; NULL until there is one */
	uint32_t function_count, location_count;     /* the next id of each */
	uint64_t stray_location_count;		     /* those that are in no module */
	uint64_t unknown_syscall_count;
	uint8_t *capture; /* the values that were last captured from a stopped thread */
	uint32_t capture_room;
	struct plan *signal_plan;	/* captures a siginfo; NULL until there is a signal */
	GString *named_capture;		/* see named_values.h */
	struct labels *labels;		/* see session_labels() */
	uint64_t descriptors_expire_ns; /* see descriptors.h */
	GPtrArray *counted;		/* the callees that have counters, by those */
};
