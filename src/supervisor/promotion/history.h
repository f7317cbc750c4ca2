/*
 * Remembers the sites that the processes of a program have met, in the order of their first hits. The next
 * process to run that program gets jumps there before it arrives. So does one that forks, for the sake of its
 * children.
 */
#pragma once

#include "supervisor/objects/space.h"

struct met_site {
	address_t address; /* in the module's file */
	enum { MET_PROBE, MET_RETURN, MET_LANDING, MET_PAD, MET_SYSCALL, MET_COLD_EXITS } kind;
	uint32_t number; /* of a syscall */
};

/* Here the site's address is the process's. */
void history_add(const struct space *space, struct met_site site);

/* For a site that has needed a jump again: a parent that has lost its own should make a new one. */
void history_repeat(const struct space *space, struct met_site site);

/* Returns the hits of all the processes of the space's program, or 0 if only this one is traced. */
uint64_t history_count_hit(const struct space *space);
void history_note_agent(struct space *space);

/* Whether there may be sites that the space has yet to act on. */
bool history_has_news(const struct space *space);

/* Takes the next of those, with its address in the process. False if there is none for now. */
bool history_next(struct space *space, struct met_site *site);
