/*
 * Finds exclusive sequences. Any exception after the load makes the store fail, and any other memory access
 * may.
 */
#pragma once

#include "base/address.h"

/* See find_exclusive in isa.h. code is what lies around the address. */
bool a64_find_exclusive(struct code code, address_t address, struct range *sequence);
