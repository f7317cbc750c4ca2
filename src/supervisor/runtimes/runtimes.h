/* Puts the questions of runtime.h to whichever runtimes a process has. */
#pragma once

#include "supervisor/runtimes/runtime.h"

/* The runtime that an image implements, or NULL. It is looked for once. */
const struct runtime_module *runtimes_recognise(struct image *image);

/* Where a process has a runtime's module. Its mapping is NULL if it has not. */
struct runtime_instance runtimes_instance(struct space *space, const struct runtime_module *module);

/* Whether the process has a runtime whose frames are not on the native stack. */
bool runtimes_have_interpreter(struct space *space);

void runtimes_add_frames(struct thread *thread, struct runtime_stack *stack);
enum code_role runtimes_code_role(const struct space *space, address_t address);
const char *runtimes_describe_thread(struct thread *thread);
void runtimes_each_task(struct space *space, void (*visit)(void *context, const struct runtime_task *task),
			void *context);
bool runtimes_name_code(struct space *space, address_t address, bool in_stack, struct runtime_frame *frame);

/* Whether the user has asked for the calls of any runtime. */
bool runtimes_are_selected(const struct selection *selection);

/* Has each runtime whose calls were asked for warn of a module that disturbs them. */
void runtimes_check_module(struct session *session, const struct selection *selection, struct module *module);

/* Adds a line for each runtime whose calls were asked for, and which is not among those that were found. */
void runtimes_complain(const struct selection *selection, GHashTable *found, GPtrArray *complaints);
