/*
 * The supervisor's side of one address space's agent: see agent/layout.h. Every function here and in tables.h
 * that takes a space does nothing if it has no agent.
 */
#pragma once

#include "agent/layout.h"
#include "linux-gnu/agent.h"
#include "supervisor/agent/backlog.h"
#include "supervisor/agent/feed.h"
#include "supervisor/events/callee.h"
#include "supervisor/selection/syscall_rules.h"

/* Memory that is mapped in both processes. */
struct segment {
	void *local;
	address_t address;
	size_t size;
};

/* The supervisor's record of a thread's buffer, and of the ring in it: see buffers.h. */
struct ring {
	struct feed feed;
	struct thread_buffer *buffer;
	address_t address;
	uint64_t size, tail;
	uint64_t head;	       /* while it is being drained */
	struct thread *thread; /* NULL if the buffer is free */
	unsigned index;	       /* in the agent's rings */
	bool is_active;
	uint64_t *tallied; /* its buffer's counts, when they were last reported; may be NULL */

	/* See listing.h. */
	address_t key; /* the thread pointer; 0 until it is known */
	address_t *entry;
	bool may_run;
};

/* The supervisor's copy of a struct hook_site. It outlives its probe, since a ring may still name it. */
struct known_hook_site {
	/* What the reading of every record needs comes first, to share a cache line. */
	enum site_kind kind;
	int32_t credit_ns; /* not above 0: the part of the hook's cost that its recent hits were too quick to
			      show */
	struct callee *plain;  /* for an entry whose records can be read on the fast path; else NULL */
	struct callee *valued; /* the same for one with values */
	address_t address;
	uint32_t quick_calls; /* rises with each leaf call that is about as short as a hook, and else falls */
	uint32_t stray_hits;  /* of a return that is a guess: those that ended no call */
	struct role role;     /* role.next is landing, or NULL */
	address_t hook, resume; /* in the stub */
	struct patch *patch;	/* NULL once its module is unloaded */
	address_t
		called; /* for a return: the entry that the call before it names; 0 until asked for, else 1 */
	struct {
		uint32_t sum_ns, count, round;
	} gaps; /* see hook_cost.h */
	struct role landing[];
};

static inline size_t known_hook_site_size(bool has_landing)
{
	return sizeof(struct known_hook_site) + has_landing * sizeof(struct role);
}

/* What the supervisor has put in an agent's tables. Spaces that share their code share this too. */
struct table_contents {
	GPtrArray *sites;
	uint32_t next_site;  /* any sites from here on are of unloaded modules */
	GHashTable *recipes; /* their addresses, by callee */
	uint32_t plans_used;
	uint64_t *watched; /* the current table */
	uint32_t watched_mask, watched_count;
	struct range unwritten; /* spans the slots of it that the agent has yet to get */
	struct program_facts facts;
	GArray *code_ranges;
	unsigned next_serial, mapping_count; /* the space's, when code_ranges was made */
	uint8_t syscall_ways[SYSCALLS_MAX];
};

struct agent {
	struct range code;
	struct agent_header header;
	address_t tables_address, control_address;
	struct table_contents *contents; /* a GRcBox */
	struct control *control;	 /* NULL in a forked child, until its first stop */
	GPtrArray *segments;
	GPtrArray *rings;    /* struct ring, free ones included */
	GPtrArray *active;   /* those that are not parked: see buffers.h */
	unsigned first_free; /* no ring before this one is free */
	struct backlog backlog;
	GHashTable *stray_returns;	 /* their addresses: see stray_returns.h */
	GArray *tiny_sites;		 /* their numbers: see counting.h */
	address_t ways_on[DIRECT_KINDS]; /* what its direct syscalls hold */
	bool has_parked;
	bool is_leaving; /* see uninstall.h */
	bool dispatches; /* threads need not stop at each syscall, since the agent makes some */
};

/* It has no memory yet: see install.h. */
struct agent *agent_new(void);
void agent_free(struct agent *agent);

/* The agent that a forked child has inherited. It has no shared memory yet. */
struct agent *agent_inherit(const struct agent *parent);

/* Replaces its contents with a reference to another's, or with a copy whose sites name the patches' twins. */
void agent_share_contents(struct agent *agent, const struct agent *other);
void agent_duplicate_contents(struct agent *agent, struct patch *(*twin_of)(const struct patch *));

static inline bool agent_holds(const struct space *space, address_t address)
{
	return space->agent && range_contains(space->agent->code, address);
}

/* NULL if a ring or a buffer gives a number that is not a site's. */
static inline struct known_hook_site *agent_site(const struct agent *agent, uint32_t number)
{
	return number < agent->contents->sites->len ? agent->contents->sites->pdata[number] : NULL;
}

static inline bool agent_is_entering(const struct agent *agent, address_t address)
{
	return range_contains((struct range){ agent->header.entry, agent->header.entered },
			      address - agent->code.start);
}
