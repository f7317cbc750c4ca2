/* The parts of the x86-64 patcher. linux-gnu/patch.h states their contracts. */
#pragma once

#include "survey.h"

bool x86_stands_alone(struct code code, bool keep_calls);
const char *x86_plan_patch(const struct patch_request *request, struct patch_plan *plan);
bool x86_assemble_patch(const struct patch_request *request, const struct patch_plan *plan, address_t base,
			const struct stub_hooks *hooks, struct patch_code *code);
