/*
 * A shadow of the program's signal state, from which the harm that a probe's signal does is undone.
 *
 * If an instruction raises a signal that is blocked or ignored, the kernel unblocks it and resets its
 * handler, before we hear of it. So we keep track of each thread's mask, and of the actions for the few
 * signals that probes can raise, and put them back.
 *
 * Until the repair, the process's other threads have the default action too. So whatever they do with the
 * action needs care: a delivery (see signal_gate.h), a sigaction, a fork or an exec.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* The process's action for signal as we know it, or NULL if signal is not shadowed. */
struct signal_action *signal_shadow_action(struct process *process, int signal);

/* Reads the action that thread->syscall is about to set for a shadowed signal. False if it sets none. */
bool signal_shadow_read_new_action(struct thread *thread, struct signal_action *action);

/* Once thread->syscall has set that action. Sets it again if a repair may have undone it. */
void signal_shadow_note_new_action(struct thread *thread);

/* As a sigaction succeeds: corrects the old action that it returns, if another thread's probe had reset that.
 */
void signal_shadow_mend_old_action(struct thread *thread);

/* Asks the kernel for the action of any signal, which borrows the thread. */
bool signal_shadow_query(struct thread *thread, int signal, struct signal_action *action);

/* Learns the actions of a process that is new to us or has just called exec. */
void signal_shadow_learn(struct thread *thread);

/* Whether that would find nothing new: each change has been seen since, and none has made a filter. */
bool signal_shadow_is_current(const struct thread *thread);

/* For a new process, which has a copy of its parent's actions: follows what the clone's flags say of them. */
void signal_shadow_note_clone(struct process *child, const struct process *parent, uint64_t flags);

/* The shadowed signals that the process ignores, as it must still do after an exec. */
signal_mask_t signal_shadow_ignored(const struct thread *thread);

/* Given those of the old program, sets thread->inherits_actions if the new one may need a repair. */
void signal_shadow_note_exec(struct thread *thread, signal_mask_t ignored);

/* Learns the thread's mask, whenever the program may have changed it. */
void signal_shadow_note_mask(struct thread *thread);

/* At each stop, and before each resume: the agent makes most of a thread's calls that change its mask. */
void signal_shadow_hear_agent(struct thread *thread);
void signal_shadow_brief_agent(struct thread *thread);

/* Whether raising signal would change nothing that a syscall is needed to repair. */
bool signal_shadow_is_harmless(struct thread *thread, int signal);

/* Whether the syscall that repairs the action can be made in the thread's name. */
bool signal_shadow_can_repair(struct thread *thread, int signal);

/* Undoes what the kernel did when a probe raised signal. */
void signal_shadow_repair(struct thread *thread, int signal);

/* Another thread's probe may have reset an action just before a fork or an exec handed it on. */
void signal_shadow_repair_inherited(struct thread *thread);

/* Whether the program ignores signal, though another thread's probe may have reset that action. */
bool signal_shadow_ignores(struct thread *thread, int signal);

/* Before the program gets a signal: repairs its handler if another thread's probe has just reset it. */
void signal_shadow_before_delivery(struct thread *thread, int signal, bool *is_caught);
