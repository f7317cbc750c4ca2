/* Compiles a signature into the plans that capture its values. */
#pragma once

#include "values/bounds.h"
#include "values/capture/capture.h"

enum plan_phase { PLAN_ENTRY, PLAN_EXIT };

/* Returns NULL if the phase has nothing to capture. Free the plan with g_free. */
struct plan *plan_compile(const struct signature *signature, enum plan_phase phase,
			  const struct capture_limits *limits);

/* If all that an exit plan captures is the low bytes of the integer result, how many those are; else 0. */
uint32_t plan_result_size(const struct plan *plan);
