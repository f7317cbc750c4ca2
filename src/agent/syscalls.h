/* The syscalls that the agent makes, and records, in place of the program's own instruction. */
#pragma once

#include "agent/layout.h"

/* Before or after the syscall of a site. Returns the address at which the thread goes on. */
__attribute__((visibility("hidden"))) address_t syscall_hit(struct thread_buffer *buffer,
							    const struct hook_site *site);
