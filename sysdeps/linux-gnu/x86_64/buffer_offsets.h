/* What assembly code knows of agent/layout.h. hooks.c checks it against the structures. */
#pragma once

#define BUFFER_ENTRY 0
#define BUFFER_SELF 8
#define BUFFER_STACK_TOP 16
#define BUFFER_NEXT 24
#define BUFFER_HOLD 32
#define BUFFER_ONWARD 40
#define BUFFER_SITE 48
#define BUFFER_FLAGS 52
#define BUFFER_IN_SYSCALL 54
#define BUFFER_GENERAL(dwarf_number) (64 + 8 * (dwarf_number))
#define BUFFER_SP 328
#define BUFFER_CONTROL 0x278
#define BUFFER_TABLES 0x280
#define BUFFER_RING_SIZE 0x288
#define BUFFER_LIMIT 0x290
#define BUFFER_CLOCK_DUE 0x298
#define BUFFER_CLOCK_PERIOD 0x2a0
#define BUFFER_RESUMED_TICKS 0x2c0
#define BUFFER_RESUMED_CPU 0x2c8
#define BUFFER_CLOCK_ONWARD 0x2d8
#define BUFFER_CLOCK_SCRATCH 0x2e0
#define BUFFER_HEAD 0x440
#define BUFFER_BIRTHPLACE 0x460
#define BUFFER_RING 0x3780

#define DIRECT_WAY_ON 24
#define THREAD_CPU_CLOCK 3

#define CONTROL_EXIT_MARKS 0x40
#define TABLES_WATCHED_MASK 0
#define TABLES_SITES 0x6040
#define TABLES_WATCHED 0x1006040
#define WATCHED_SHIFT 46
#define WATCHED_MULTIPLIER 0xf1bbcdcbfa5

#define SITE_SIZE_BITS 6
#define SITE_KIND 0
#define SITE_KIND_RETURN 1
#define SITE_SP_OFFSET 1
#define SITE_IS_PLAIN 2
#define SITE_RETURN_ADDRESS 24
#define SITE_RESUME 32
#define SITE_EXIT_BYTE 56
#define SITE_EXIT_BIT 60

#define RECORD_SIZE_BITS 5
#define RECORD_TICKS 8
#define RECORD_POSITION 16
#define RECORD_WORD 24

/* The reader's core has the ring's lines. Taking each back this far ahead hides the wait. */
#define RING_AHEAD 2048
