/* What assembly code knows of agent/layout.h and of a hook. hooks.c checks it against the structures. */
#pragma once

#define BUFFER_STACK_TOP 16
#define BUFFER_HOLD 32
#define BUFFER_ONWARD 40
#define BUFFER_SITE 48
#define BUFFER_FLAGS 52
#define BUFFER_KEY 56
#define BUFFER_GENERAL(number) (64 + 8 * (number))
#define BUFFER_SP 328
#define BUFFER_THREAD_POINTER 336
#define BUFFER_KEY_STACK 0x450

#define CONTROL_IS_ORPHANED 0
#define CONTROL_DIRECTORY 0x840
#define DIRECTORY_SHIFT 53
#define DIRECTORY_ROW_SIZE_BITS 6
#define SCATTER_FACTOR 0x9e3779b97f4a7c15

/* From the place in a hook that it passes to the agent. */
#define HOOK_CONTROL 16
#define HOOK_SITE 24
#define HOOK_BACK 28

/* Where a hook parks x14 to x17, from the stack pointer. Go keeps a frame pointer in the word at -8. */
#define PARKED_X14 (-40)
#define PARKED_X16 (-24)
