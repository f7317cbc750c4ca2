/*
 * Lets a thread read its own CPU time, in the agent, so that it can be timed from both sides of a stop: see
 * agent/timing.h. That takes a syscall, which must neither stop the thread nor meet a seccomp filter.
 */
#pragma once

#include "supervisor/agent/agent.h"

/* Before any resume, after buffers_prepare(). */
void thread_clock_prepare(struct thread *thread);

/* Whether it has what noting its clocks takes. */
bool thread_clock_can_mark(struct thread *thread);

/*
 * After billing_resume(), for a RESUME_RUN: has the thread note its clocks once it has a CPU again,
 * where that is safe.
 */
void thread_clock_mark_resume(struct thread *thread, bool is_in_arena);

/* What it noted. False if it has not. */
bool thread_clock_take_mark(struct thread *thread, uint64_t *ticks, uint64_t *cpu_ns);

/* At a stop: how many calls were only counted since its last clock record, which the next will leave out. */
uint32_t thread_clock_take_counted(struct thread *thread);

/* At each stop, before anything else looks at the registers. */
void thread_clock_note_stop(struct thread *thread);

/* The process is about to install a seccomp filter. Its threads must be halted next. */
void thread_clock_forbid(struct process *process);
