/* Downloads for the commands that trace nothing. */
#pragma once

#include "symbols/module.h"

/* Waits for what the debuginfod servers have of the module, and prints any warning. */
void fetch_debug_files(struct module *module);
