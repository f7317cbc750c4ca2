/*
 * Finds every way into a module's code, erring towards too many. The module is scanned once. A region is
 * swept when it, or one that it may refer to, is asked for.
 */
#pragma once

#include "region.h"

struct survey *survey_new(const struct survey_input *input);
void survey_prepare(struct survey *survey);
void survey_free(struct survey *survey);

/*
 * Prepares the survey if need be, and renews its budget of work. When the budget runs out, no more regions
 * are swept, and whatever may lead from those into a finished region is taken for a way in.
 */
void survey_begin_plan(struct survey *survey);

/* The code from address to the end of its section. */
struct code survey_code(const struct survey *survey, address_t address);

const struct references *survey_references(const struct survey *survey);

/*
 * Finds the function around address. False if there is none, if it has just been swept, or if it may have
 * ways in that neither the references nor short branches show.
 */
bool survey_may_glance(struct survey *survey, address_t address, struct range *function);

/* The finished region around address, or NULL if nothing can be known about it. */
const struct region *survey_region(struct survey *survey, address_t address);
