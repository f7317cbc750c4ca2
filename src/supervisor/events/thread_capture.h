/* Captures values from a stopped thread, as the agent does from a running one. */
#pragma once

#include "supervisor/objects/thread.h"
#include "values/capture/capture.h"

/* Runs a plan on a stopped thread. The capture lasts until the next one. */
struct capture thread_capture(struct thread *thread, const struct plan *plan,
			      const struct capture_source *source, struct capture entry);

/* The look_up of a capture_source whose context is a thread. */
int thread_capture_look_up(void *context, enum lookup what, int number);

/* A source that reads the thread's memory. It points to values, which it fills in with what plan needs. */
struct capture_source thread_capture_source(struct thread *thread, const struct plan *plan,
					    struct register_values *values);

/* The same, with registers that the caller knows already. */
struct capture_source thread_capture_source_of(struct thread *thread, const struct register_values *values);
