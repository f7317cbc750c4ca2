/*
 * usage: patch-census [-v] FILE...
 *
 * Plans a patch for every probe site of each file, and prints a table of how they were made to fit and how
 * long planning took. -v also lists the sites that must stay traps.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "linux-gnu/isa.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "specimen.h"

enum technique { BY_JUMP, BY_PADDING, BY_RUN, BY_REDIRECTION, BY_TRAP, TECHNIQUES };

static const char *const kind_names[SITE_KINDS] = { "entries", "returns", "syscalls" };

static enum technique technique_of(const struct patch_plan *plan)
{
	if (!plan->windows[0].layout.relay)
		return plan->window_count > 1 ? BY_REDIRECTION : BY_JUMP;
	return plan->windows[1].layout.moved_end == plan->windows[1].claim.start ? BY_PADDING : BY_RUN;
}

static double cpu_milliseconds(void)
{
	return 1000.0 * (double)clock() / CLOCKS_PER_SEC;
}

static void print_row(const char *name, enum site_kind kind, const size_t counts[TECHNIQUES])
{
	size_t total = 0;

	for (int i = 0; i < TECHNIQUES; i++)
		total += counts[i];
	if (!total)
		return;
	printf("| %s | %s | %zu |", name, kind_names[kind], total);
	for (int i = 0; i < TECHNIQUES; i++)
		printf(" %.2f%% |", 100.0 * (double)counts[i] / (double)total);
	putchar('\n');
}

static void take_census(const struct specimen *specimen, bool verbose)
{
	size_t counts[SITE_KINDS][TECHNIQUES] = { 0 };
	const char *name = module_name(specimen->module);
	double start = cpu_milliseconds(), first = 0;

	for (size_t i = 0; i < specimen->sites->len; i++) {
		struct specimen_site site = g_array_index(specimen->sites, struct specimen_site, i);
		struct patch_request request = specimen_request(specimen, site);
		struct patch_plan plan;
		const char *obstacle = x86_64_isa.patcher->plan(&request, &plan);

		counts[site.kind][obstacle ? BY_TRAP : technique_of(&plan)]++;
		if (obstacle && verbose)
			fprintf(stderr, "%s %s %#" PRIx64 ": %s\n", name, kind_names[site.kind], site.address,
				obstacle);
		if (i == 0)
			first = cpu_milliseconds() - start;
	}
	for (int kind = 0; kind < SITE_KINDS; kind++)
		print_row(name, kind, counts[kind]);
	fprintf(stderr, "%s: %.1f ms for the first plan, then %.1f us each\n", name, first,
		1000 * (cpu_milliseconds() - start - first) / specimen->sites->len);
}

int main(int argc, char **argv)
{
	bool verbose = argc > 1 && strcmp(argv[1], "-v") == 0;

	puts("| File | Sites | Count | Jump | Padding | Moved run | Redirection | Trap |");
	puts("|---|---|--:|--:|--:|--:|--:|--:|");
	for (int i = 1 + verbose; i < argc; i++) {
		g_autoptr(GError) error = NULL;
		struct specimen specimen;

		if (!specimen_open(&specimen, argv[i], &error)) {
			fprintf(stderr, "patch-census: %s\n", error->message);
			return EXIT_FAILURE;
		}
		take_census(&specimen, verbose);
		specimen_close(&specimen);
	}
	return EXIT_SUCCESS;
}
