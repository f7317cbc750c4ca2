#include "supervisor/code/call_sites.h"

#include "supervisor/objects/probe.h"

/* A larger function seldom does no more than hand on a call, and would be decoded for each of its callers. */
enum { WRAPPER_SIZE_MAX = 1024 };

/* An import's stub lies in the middle of a table with one unwind entry, and so is none. */
static bool find_function(const struct mapping *mapping, address_t start, struct range *body)
{
	return module_function_range(mapping->image->module, start, body) && body->start == start;
}

/* An import with no probe is not selected. */
static bool may_reach_probe(const struct space *space, const struct mapping *mapping,
			    const struct instruction *call)
{
	struct range body;

	if (!call->target)
		return !call->slot || !image_import_at(mapping->image, call->slot);
	return find_function(mapping, call->target, &body) && body.end - body.start <= WRAPPER_SIZE_MAX &&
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

/*
 * Assembly code may have data among its instructions. Bytes are taken for code if control can get to them
 * from the entry, or from a call that names a function exactly, as those in the cases of a switch do.
 */
struct sweep {
	struct range function;
	bool *is_target; /* by offset */
	bool is_code;
};

static void note_flow(struct sweep *sweep, const struct instruction *next)
{
	if (sweep->is_code && range_contains(sweep->function, next->target))
		sweep->is_target[next->target - sweep->function.start] = true;
	if (next->flow == FLOW_JUMP || next->flow == FLOW_RETURN || next->flow == FLOW_TRAP)
		sweep->is_code = false;
	sweep->is_code |= sweep->is_target[next->address + next->size - sweep->function.start];
}

void call_sites_find(const struct space *space, const struct mapping *mapping, struct range function,
		     bool guesses, GArray *sites)
{
	struct call_site own = { probe_entry_address(space, function.start + mapping->bias), 0 };
	struct code rest = image_code(mapping->image, function);
	g_autofree bool *is_target = g_new0(bool, rest.size + 1);
	struct sweep sweep = { code_range(rest), is_target, true };
	struct instruction next;

	g_array_append_val(sites, own);

	unsigned first = sites->len;

	for (; rest.size && space->arch->isa->decode(rest, &next) && !range_contains(function, next.slot);
	     note_flow(&sweep, &next)) {
		rest = code_from(rest, rest.address + next.size);
		if (next.flow != FLOW_CALL &&
		    (next.flow == FLOW_NEXT || range_contains(function, next.target)))
			continue;

		struct call_site site = { find_entry(space, mapping, &next), 0 };

		if (next.flow == FLOW_CALL && !sweep.is_code)
			sweep.is_code = site.entry || (next.target && find_function(mapping, next.target,
										    &(struct range){ 0 }));
		if (next.flow == FLOW_CALL && sweep.is_code && rest.size &&
		    (site.entry || (guesses && may_reach_probe(space, mapping, &next))))
			site.return_address = rest.address + mapping->bias;
		if (site.entry || site.return_address)
			g_array_append_val(sites, site);
	}

	/* It cannot be decoded to its end, or it reads its own bytes. */
	if (rest.size)
		g_array_set_size(sites, first);
}
