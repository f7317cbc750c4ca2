/*
 * Copies a call's values out of a traced program, as raw bytes, by following a plan.
 *
 * A plan is flat and holds no pointers, and capture_run() is freestanding: it calls nothing but its source,
 * and uses no global data and no vector register. So the same code captures from the supervisor, at a trap,
 * and from inside the program, at a jump.
 */
#pragma once

#include "base/registers.h"

enum {
	CAPTURE_KEPT_MAX = 192,	    /* an exit plan reads at most this much of the entry's capture */
	LIGHT_CAPTURE_MAX = 4096,   /* see is_light */
	CAPTURE_STACK_MAX = 8 << 10 /* capture_run() needs at most this much stack */
};

/* The bytes that one run of a plan wrote. Only formatting can read them. */
struct capture {
	const uint8_t *bytes;
	uint32_t size;
};

struct plan {
	uint32_t size;		    /* of the whole plan, in bytes */
	uint32_t capture_max;	    /* no run writes more than this */
	uint16_t kept;		    /* exit plans: how many leading bytes of the entry's capture they read */
	uint8_t register_groups;    /* enum register_group */
	bool describes_descriptors; /* it calls describe_descriptor */
	bool notes_addresses;	    /* its captures may have a BLOCK_SYMBOL or a BLOCK_TYPE_NAME */
	/* It only copies words of the registers, and short strings, buffers or flat data within two pointers
	 * of those. */
	bool is_light;
	uint32_t steps[];
};

/* What the kernel can tell of a number that the program has used. The answer is -1 if it is no such thing. */
enum lookup {
	LOOKUP_NETLINK,	  /* the protocol of a netlink socket */
	LOOKUP_BPF,	  /* whether a descriptor is a BPF map (0) or a BPF program (1) */
	LOOKUP_READ_ONLY, /* whether a descriptor is open for reading alone */
	LOOKUP_PID,	  /* the tracer's ID for a process that the program knows by another */
};

struct capture_source {
	/* For an entry, as at the callee's first instruction. For an exit, as at the return address. */
	const struct register_values *registers;
	address_t bias; /* of the module that the plan's debug information came from */
	struct memory_reader memory;
	/* Writes what a descriptor refers to, as -y shows it. Returns the length. Gets memory.context. */
	size_t (*describe_descriptor)(void *context, int fd, char *text, size_t room);
	/* These get it too, and may be NULL. */
	int (*look_up)(void *context, enum lookup what, int number);
	/* A parameter has a deferred type, so the capture is of no use until that has been loaded. */
	void (*note_deferral)(void *context);
};

/*
 * Runs a plan and returns the size of the capture that it wrote to out. For an exit plan, entry is the start
 * of the entry's capture. With less room than capture_max, a result equal to room means that the capture
 * may not have fitted, and is of no use. What passes capture_max is left out, and later shown as cut short.
 */
uint32_t capture_run(const struct plan *plan, const struct capture_source *source, struct capture entry,
		     uint8_t *out, uint32_t room);
