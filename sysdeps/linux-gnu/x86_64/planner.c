/*
 * Chooses a patch's windows. Each window that could hold the site starts a draft, which is completed with a
 * window for each branch that leads inside, and a relay for each window that is too small for a jump. The
 * cheapest draft wins.
 */
#include "glance.h"
#include "move.h"
#include "patcher.h"
#include "window.h"

enum {
	LOOK_BACK = 16, /* how far before an instruction a window for it may start */
	RUN_COST_MIN = COST_WINDOW + COST_BYTE * 2 * JUMP_SIZE,
};

struct draft {
	const struct patch_request *request;
	struct window windows[PATCH_WINDOWS_MAX];
	size_t count;
	unsigned cost;
	unsigned cost_to_beat; /* the best draft's so far */
};

/* The cheapest window seen so far. It has no region until there is one. */
struct choice {
	struct window window;
	unsigned cost;
};

static bool is_taken(const struct patch_request *request, struct range range)
{
	return request->is_taken(request->context,
				 (struct range){ range.start + request->bias, range.end + request->bias });
}

static const struct window *draft_find(const struct draft *draft, struct range range)
{
	for (size_t i = 0; i < draft->count; i++)
		if (range_overlaps(draft->windows[i].claim, range))
			return &draft->windows[i];
	return NULL;
}

static bool draft_moves(const struct draft *draft, address_t address)
{
	return draft_find(draft, (struct range){ address, address + 1 });
}

static bool draft_add(struct draft *draft, const struct choice *choice)
{
	if (!choice->window.region || draft->count == PATCH_WINDOWS_MAX)
		return false;
	draft->windows[draft->count++] = choice->window;
	draft->cost += choice->cost;
	return true;
}

static void choose(struct choice *choice, const struct draft *draft, const struct window *window,
		   unsigned cost)
{
	if ((!choice->window.region || cost < choice->cost) && !draft_find(draft, window->claim) &&
	    !is_taken(draft->request, window->claim))
		*choice = (struct choice){ *window, cost };
}

/* How many more branches the draft would have to move if it had this window. */
static size_t count_loose_branches(const struct draft *draft, const struct window *window)
{
	size_t count, loose = 0;
	const struct reference *branches = window_branches(window, &count);

	for (size_t i = 0; i < count; i++)
		loose += !range_contains(window->claim, branches[i].source) &&
			 !draft_moves(draft, branches[i].source);
	return loose;
}

/* Whether a window that holds no site may start here. Nothing has shown that such code ever runs. */
static bool may_borrow(const struct region *region, address_t start)
{
	return region_marks(region, start) & MARK_LIVE && !region->restarts;
}

static bool add_window_for_branch(struct draft *draft, address_t branch)
{
	const struct region *region = survey_region(draft->request->survey, branch);
	struct choice choice = { 0 };

	for (size_t back = 0; region && back <= LOOK_BACK; back++) {
		struct window window = window_new(region, branch - back);

		if (!may_borrow(region, branch - back))
			continue;
		while ((window.claim.end <= branch || window_room(&window) < JUMP_SIZE) &&
		       !window_grow(&window, draft->request)) {
			if (window.claim.end <= branch)
				continue;
			/* A relay may need a window of its own. */
			size_t more =
				count_loose_branches(draft, &window) + (window_room(&window) < JUMP_SIZE);

			choose(&choice, draft, &window, window_cost(&window) + more * 2 * COST_WINDOW);
		}
	}
	if (choice.window.region)
		choice.cost = window_cost(&choice.window);
	return draft_add(draft, &choice);
}

static bool redirect_branches(struct draft *draft)
{
	for (size_t i = 0; i < draft->count; i++) {
		size_t count;
		const struct reference *branches = window_branches(&draft->windows[i], &count);

		for (size_t j = 0; j < count; j++)
			if (!draft_moves(draft, branches[j].source) &&
			    !add_window_for_branch(draft, branches[j].source))
				return false;
	}
	return true;
}

/* Whether a branch within range is redirected, and so stays in the stub. */
static bool redirects_from(const struct draft *draft, struct range range)
{
	for (size_t i = 0; i < draft->count; i++) {
		size_t count;
		const struct reference *branches = window_branches(&draft->windows[i], &count);

		for (size_t j = 0; j < count; j++)
			if (range_contains(range, branches[j].source))
				return true;
	}
	return false;
}

/* A loop within the stub has a backward branch, after which control meets a redirected branch again. */
static bool may_loop(const struct draft *draft)
{
	for (size_t i = 0; i < draft->count; i++) {
		size_t count;
		const struct reference *branches = window_branches(&draft->windows[i], &count);

		for (size_t j = 0; j < count; j++)
			if (branches[j].target <= branches[j].source &&
			    redirects_from(draft,
					   (struct range){ branches[j].target, draft->windows[i].claim.end }))
				return true;
	}
	return false;
}

/* A place for a relay, starting within reach, in room that the draft has and does not use. 0 if none. */
static address_t find_spare_room(const struct draft *draft, struct range reach)
{
	for (size_t i = 0; i < draft->count; i++) {
		const struct window *window = &draft->windows[i];
		bool is_padding = window->layout.moved_end == window->claim.start;
		address_t spare = window->layout.room.start + (is_padding ? 0 : JUMP_SIZE);

		for (size_t j = 0; j < draft->count; j++)
			if (range_contains(window->claim, draft->windows[j].layout.relay))
				spare = MAX(spare, draft->windows[j].layout.relay + JUMP_SIZE);
		spare = MAX(spare, reach.start);
		if (spare < reach.end && spare + JUMP_SIZE <= window->layout.room.end)
			return spare;
	}
	return 0;
}

/* The end of the padding is best, since the code before it may want to grow into the start. */
static void choose_padding(struct choice *choice, const struct draft *draft, const struct region *region,
			   struct range starts)
{
	size_t run = 0;

	for (address_t at = starts.end + JUMP_SIZE - 1; at-- > starts.start;) {
		run = region_marks(region, at) & MARK_DEAD ? run + 1 : 0;
		if (run < JUMP_SIZE)
			continue;

		struct window window = window_new(region, at);

		window.claim.end = window.layout.room.end = at + JUMP_SIZE;
		choose(choice, draft, &window,
		       COST_BYTE * JUMP_SIZE + (window_crowds(&window) ? COST_CROWDING : 0));
	}
}

/* Moving a run of instructions frees what its own jump does not need. */
static void choose_run(struct choice *choice, const struct draft *draft, const struct region *region,
		       struct range starts)
{
	for (address_t start = starts.start; start < starts.end; start++) {
		if (choice->window.region && choice->cost == RUN_COST_MIN)
			return;
		if (!may_borrow(region, start))
			continue;

		struct window window = window_new(region, start);

		while (window_room(&window) < 2 * JUMP_SIZE && !window_grow(&window, draft->request))
			;
		if (window_room(&window) < 2 * JUMP_SIZE || window.layout.room.start != start)
			continue;

		size_t branch_count;

		window.is_call_setup = false; /* a real call would leave no room for the relay */
		window_branches(&window, &branch_count);
		if (!branch_count)
			choose(choice, draft, &window, window_cost(&window));
	}
}

typedef void chooser(struct choice *choice, const struct draft *draft, const struct region *region,
		     struct range starts);

/* Adds the best window that starts within starts, whichever regions that crosses. */
static bool add_nearby(struct draft *draft, struct range starts, chooser *choose_within)
{
	struct choice choice = { 0 };

	for (address_t at = starts.start; at < starts.end;) {
		const struct region *region = survey_region(draft->request->survey, at);
		address_t end = region ? MIN(code_range(region->code).end, starts.end) : at + 1;

		if (region)
			choose_within(&choice, draft, region, (struct range){ at, end });
		at = end;
	}
	return draft_add(draft, &choice);
}

static bool add_relay(struct draft *draft, struct window *window)
{
	address_t from = window->layout.room.start + SHORT_JUMP_SIZE;
	struct range reach = { MAX(from, JUMP_SIZE - INT8_MIN) + INT8_MIN, from + INT8_MAX + 1 };

	if (!find_spare_room(draft, reach) && !add_nearby(draft, reach, choose_padding) &&
	    draft->cost + RUN_COST_MIN < draft->cost_to_beat)
		add_nearby(draft, (struct range){ reach.start - JUMP_SIZE, reach.end - JUMP_SIZE },
			   choose_run);
	window->layout.relay = find_spare_room(draft, reach);
	return window->layout.relay;
}

static const char *complete(struct draft *draft)
{
	if (!redirect_branches(draft))
		return "a branch to the next instruction cannot be redirected";
	if (may_loop(draft))
		return "a tight loop starts right after it";
	for (size_t i = 0; i < draft->count; i++)
		if (window_room(&draft->windows[i]) < JUMP_SIZE && !add_relay(draft, &draft->windows[i]))
			return "there is no room for a jump nearby";
	for (size_t i = 0; i < draft->count; i++)
		if (!window_is_confirmed(&draft->windows[i]))
			return "an instruction cannot be decoded";
	return NULL;
}

/* A patch of just the call or jump that ends the window loses nothing by being replaced. */
static bool evicts(const struct patch_request *request, const struct window *window)
{
	struct x86_instruction last;
	struct range range = window->claim;

	if (x86_measure(code_from(window->region->code, window->last), &last) && x86_is_slot_transfer(&last))
		range.end = window->last;
	return range.end > range.start && is_taken(request, range);
}

/* Makes best a draft that starts with this window, if that is cheaper. Returns why there is none, or NULL. */
static const char *try_window(struct draft *best, const struct window *window)
{
	unsigned cost = window_cost(window);

	if (best->count && cost >= best->cost)
		return NULL;
	cost += evicts(best->request, window) ? COST_EVICTION : 0;

	struct draft draft = { best->request, { *window }, 1, cost, best->count ? best->cost : UINT_MAX };
	const char *obstacle = complete(&draft);

	if (!obstacle && (!best->count || draft.cost < best->cost))
		*best = draft;
	return obstacle;
}

static const char *plan_forwards(struct draft *best, const struct region *region, address_t site)
{
	struct window windows[JUMP_SIZE], window = window_new(region, site);
	const char *obstacle = NULL;
	size_t count = 0;

	while (window_room(&window) < JUMP_SIZE && !(obstacle = window_grow(&window, best->request)))
		if (window_room(&window) >= SHORT_JUMP_SIZE)
			windows[count++] = window;
	/* The longest is usually the best, and then the others need no work. */
	while (count)
		obstacle = try_window(best, &windows[--count]);
	return obstacle;
}

static const char *plan_backwards(struct draft *best, const struct region *region, address_t site)
{
	const char *obstacle = "no instruction before it can be moved";

	for (size_t back = SHORT_JUMP_SIZE; back <= LOOK_BACK; back++) {
		struct window window = window_new(region, site - back);

		if (!(region_marks(region, site - back) & MARK_START))
			continue;
		while (window.claim.end < site && !window_grow(&window, best->request))
			;
		if (window.claim.end != site || (window.flow != FLOW_NEXT && window.flow != FLOW_BRANCH) ||
		    window.layout.room.start != window.claim.start)
			continue;
		window_add_syscall(&window);
		obstacle = try_window(best, &window);
	}
	return obstacle;
}

/* glibc ends the unwind entries of clone and clone3 just before their syscalls, where a new thread is born.
 */
static const struct region *region_before(struct survey *survey, const struct region *region, address_t site)
{
	const struct region *before = region->code.address == site ? survey_region(survey, site - 1) : NULL;

	return before && before->is_sound && before->padding == site ? before : region;
}

/* A return that other code follows at once has no room of its own, so its window starts earlier. */
static void plan_up_to_return(struct draft *best, const struct region *region, address_t site)
{
	for (size_t back = 1; back <= LOOK_BACK; back++) {
		struct window window = window_new(region, site - back);

		if (!may_borrow(region, site - back))
			continue;
		while (window.claim.end <= site && !window_grow(&window, best->request))
			;
		if (window.last == site && window_room(&window) >= SHORT_JUMP_SIZE)
			try_window(best, &window);
	}
}

static void plan_add(struct patch_plan *plan, struct range claim, struct window_layout layout, address_t bias)
{
	plan->windows[plan->window_count].claim = (struct range){ claim.start + bias, claim.end + bias };
	plan->windows[plan->window_count++].layout = (struct window_layout){
		.moved_end = layout.moved_end + bias,
		.room = { layout.room.start + bias, layout.room.end + bias },
		.relay = layout.relay ? layout.relay + bias : 0,
	};
}

/* Most sites need only one window, which no other choice could better. */
static bool plan_at_a_glance(const struct patch_request *request, address_t site, struct patch_plan *plan)
{
	struct glance glance;

	if (!glance_take(&glance, request->survey, site))
		return false;

	struct window window = window_new(&glance.region, site);

	while (window_room(&window) < JUMP_SIZE) {
		if (window_grow(&window, request))
			return false;
	}
	if (window_cost(&window) >= COST_MISPREDICTION || evicts(request, &window) ||
	    !window_is_confirmed(&window))
		return false;
	plan_add(plan, window.claim, window.layout, request->bias);
	return true;
}

/* A linker's call or jump has room in itself, so tracing library calls may need no survey. */
static bool has_own_room(const struct x86_instruction *instruction, bool keep_calls)
{
	return x86_is_slot_transfer(instruction) && x86_can_move(instruction) &&
	       (instruction->flow == FLOW_JUMP || !keep_calls);
}

bool x86_stands_alone(struct code code, bool keep_calls)
{
	struct x86_instruction instruction;

	return x86_decode(code, &instruction) && has_own_room(&instruction, keep_calls);
}

const char *x86_plan_patch(const struct patch_request *request, struct patch_plan *plan)
{
	address_t site = request->site - request->bias;
	struct x86_instruction first;

	*plan = (struct patch_plan){ 0 };
	if (!x86_decode(survey_code(request->survey, site), &first))
		return "an instruction cannot be decoded";
	if (request->is_syscall && (!x86_is(&first, MAP_0F, 0x05) || first.prefixes || first.rex))
		return "it is not a syscall instruction";

	if (has_own_room(&first, request->keep_calls)) {
		struct range claim = { site, x86_end(&first) };

		plan_add(plan, claim, (struct window_layout){ .moved_end = claim.end, .room = claim },
			 request->bias);
		return NULL;
	}

	survey_begin_plan(request->survey);
	if (!request->is_syscall && plan_at_a_glance(request, site, plan))
		return NULL;

	const struct region *region = survey_region(request->survey, site);

	if (!region || (region->is_sound && !(region_marks(region, site) & MARK_START)))
		return "the code around it cannot be decoded";

	struct draft best = { .request = request };
	const char *obstacle =
		request->is_syscall
			? plan_backwards(&best, region_before(request->survey, region, site), site)
			: plan_forwards(&best, region, site);

	if (!best.count && first.flow == FLOW_RETURN)
		plan_up_to_return(&best, region, site);
	for (size_t i = 0; i < best.count; i++)
		plan_add(plan, best.windows[i].claim, best.windows[i].layout, request->bias);
	return best.count ? NULL : obstacle;
}
