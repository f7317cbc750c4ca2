/*
 * Takes out the return probes that the warm-up has placed on a guess, where threads keep passing them with no
 * call to end. One in a loop that calls nothing would otherwise slow it down many times.
 */
#pragma once

#include "supervisor/objects/probe.h"

/* Deals with some of the agents' stray_returns. It may halt their processes. */
void stray_returns_review(struct session *session);

/* For a probe that has just been hit. In a space that has lost its agent, a guess needs no halt to be
 * dropped. */
void stray_returns_note_trap(struct space *space, struct probe *probe);
