#include "supervisor/code/call_sites.h"

#include "supervisor/objects/probe.h"

/* A larger function seldom does no more than hand on a call, and would be decoded for each of its callers. */
enum { WRAPPER_SIZE_MAX = 1024 };

/* An import with no probe is not selected. Its stub lies in the middle of a table with one unwind entry. */
static bool may_reach_probe(const struct space *space, const struct mapping *mapping,
			    const struct instruction *call)
{
	struct range body;

	if (!call->target)
		return !call->slot || !image_import_at(mapping->image, call->slot);
	return module_function_range(mapping->image->module, call->target, &body) &&
	       body.start == call->target && body.end - body.start <= WRAPPER_SIZE_MAX &&
	       (space->arch->isa->function_exits(image_code(mapping->image, body)) &
		(JUMPS_OUT | JUMPS_INDIRECTLY));
}

/* The probe that a call or a jump goes to, or that it has itself if it goes through a slot; or 0. */
static address_t find_entry(const struct space *space, const struct mapping *mapping,
			    const struct instruction *transfer)
{
	address_t entry = transfer->target ? probe_entry_address(space, transfer->target + mapping->bias)
					   : transfer->address + mapping->bias;

	return (transfer->target || transfer->slot) && probe_find(space, entry) ? entry : 0;
}

void call_sites_find(const struct space *space, const struct mapping *mapping, struct range function,
		     bool guesses, GArray *sites)
{
	struct call_site own = { probe_entry_address(space, function.start + mapping->bias), 0 };
	struct code rest = image_code(mapping->image, function);
	struct instruction next;

	g_array_append_val(sites, own);

	unsigned first = sites->len;

	while (rest.size && space->arch->isa->decode(rest, &next)) {
		rest = (struct code){ rest.address + next.size, rest.bytes + next.size,
				      rest.size - next.size };
		if (next.flow != FLOW_CALL &&
		    (next.flow == FLOW_NEXT || range_contains(function, next.target)))
			continue;

		struct call_site site = { find_entry(space, mapping, &next), 0 };

		if (next.flow == FLOW_CALL && rest.size &&
		    (site.entry || (guesses && may_reach_probe(space, mapping, &next))))
			site.return_address = rest.address + mapping->bias;
		if (site.entry || site.return_address)
			g_array_append_val(sites, site);
	}

	/* What cannot be decoded to its end may have data among its instructions. */
	if (rest.size)
		g_array_set_size(sites, first);
}
