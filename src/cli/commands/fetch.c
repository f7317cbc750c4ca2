#include "cli/commands/fetch.h"

#include <stdio.h>

#include "symbols/downloads.h"

void fetch_debug_files(struct module *module)
{
	g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);

	downloads_fetch(module, warnings);
	for (unsigned i = 0; i < warnings->len; i++)
		fprintf(stderr, "tracer: %s\n", (char *)warnings->pdata[i]);
}
