/* The Python frames of a stopped thread. The operations are those of struct runtime. */
#pragma once

#include "supervisor/runtimes/python_build.h"

void python_add_frames(struct runtime_instance instance, struct thread *thread, struct runtime_stack *stack);
const char *python_describe_thread(struct runtime_instance instance, struct thread *thread);
enum code_role python_code_role(const struct runtime_module *module, address_t address);
