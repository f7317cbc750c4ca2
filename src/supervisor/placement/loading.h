/*
 * Lets glibc's loader load a program's libraries with no syscall stops, if the trace selects nothing that can
 * happen meanwhile. The loader's first call maps and relocates them all. The constructors run once that call
 * has returned. So the probe for the program's start moves to the call's return address. That probe ends the
 * unwatched time, and so does any other stop. The supervisor then learns what has changed, as at an attach.
 */
#pragma once

#include "supervisor/objects/thread.h"

/* At the end of an exec, with the modules read. Places their probes, unless the loader cannot come to any. */
void loading_begin(struct thread *thread);

/* After the exec's resume: places those, while the loader runs. */
void loading_note_resume(struct thread *thread);

/* Before any stop is handled. */
void loading_note_stop(struct thread *thread);
