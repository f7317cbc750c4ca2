/*
 * Keeps the stream told of what threads are called, and of the CPU time that processes have used.
 *
 * A thread that names itself does so by prctl, which we see. One that names another writes to /proc, so a
 * name is also read when its thread ends or is let go.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* Emits EVENT_NAME if the thread's name is not what the stream has. */
void identity_check_name(struct thread *thread);

/* For the last moment at which /proc knows the thread. It emits nothing. */
void identity_note_end(struct thread *thread);

/* Emits what that has found, and completes the event of an exit or a detach. */
void identity_report_end(struct thread *thread, struct event *farewell);

/* Completes the event of an attach. Returns the command that it points to; free that with g_strfreev. */
char **identity_introduce(struct thread *thread, struct attach_event *attach);

/* Emits EVENT_DIRECTORY, if the selection asks for those. */
void identity_report_directory(struct thread *thread);

/* After an exec. The one that launches the program has no event. */
void identity_report_exec(struct thread *thread, bool is_launch);
