#include "supervisor/agent/tables.h"

#include "agent/pending.h"
#include "agent/unwind_cache.h"
#include "agent/watched.h"
#include "supervisor/events/calls.h"
#include "supervisor/objects/semaphores.h"

enum {
	SLOTS_AN_ADDRESS = 8, /* the assembly code looks only at the first slot for an address */
	SLOTS_A_WRITE = 256,
};

static struct table_contents *own_contents(struct space *space)
{
	space_own_code(space);
	return space->agent->contents;
}

static bool put(const struct space *space, size_t offset, const void *bytes, size_t size)
{
	return memory_poke(&space->memory, space->agent->tables_address + offset, bytes, size);
}

/* For what the agent cannot come to before the next flush of the text. */
static void stage(struct space *space, size_t offset, const void *bytes, size_t size)
{
	staging_write(&space->text.staged, space->agent->tables_address + offset, bytes, size);
}

static address_t upload(struct space *space, const void *bytes, size_t size)
{
	struct table_contents *contents = own_contents(space);
	size_t offset = offsetof(struct tables, plans) + contents->plans_used;

	if (contents->plans_used + size > PLANS_SIZE)
		return 0;
	stage(space, offset, bytes, size);
	stage(space, offset + size, &(uint64_t){ 0 }, record_padded(size) - size);
	contents->plans_used += record_padded(size);
	return space->agent->tables_address + offset;
}

static bool is_supervised(const struct callee *callee)
{
	return (callee->wants & WANT_HALTED) || callee->is_injected;
}

const char *tables_refusal(const struct callee *callee)
{
	if (callee->is_injected)
		return "an injection needs the thread stopped";
	return callee->wants & WANT_HALTED ? "a trigger needs the thread stopped" : NULL;
}

static bool wants_errno(const struct callee *callee)
{
	return callee->has_values && callee->failure.kind == FAILS_WITH_ERRNO;
}

bool tables_has_exit_work(const struct callee *callee)
{
	return (callee->plans[PLAN_EXIT] && !callee->result_size) || wants_errno(callee) ||
	       is_supervised(callee);
}

/* 0 if there is no room. */
static address_t recipe_of(struct space *space, const struct callee *callee)
{
	address_t address = GPOINTER_TO_SIZE(g_hash_table_lookup(space->agent->contents->recipes, callee));
	struct recipe recipe = {
		.callee = callee->function.id,
		.wants_errno = wants_errno(callee),
		.wants_backtrace = callee->wants & WANT_BACKTRACE,
		.exit_is_supervised = is_supervised(callee),
		.is_guarded = callee->runtime,
	};

	if (address)
		return address;
	for (size_t phase = 0; phase < G_N_ELEMENTS(recipe.plans); phase++) {
		const struct plan *plan =
			phase == PLAN_EXIT && callee->result_size ? NULL : callee->plans[phase];

		recipe.plans[phase] = plan ? upload(space, plan, plan->size) : 0;
		if (plan && !recipe.plans[phase])
			return 0;
	}
	address = upload(space, &recipe, sizeof recipe);
	g_hash_table_insert(space->agent->contents->recipes, (void *)callee, GSIZE_TO_POINTER(address));
	if (callee->has_new_plans)
		g_hash_table_add(space->agent->contents->recipes, (void *)callee->function.signature);
	return address;
}

/* The old plans stay, since other threads may be running them. Until the switch, those take the slow path. */
void tables_renew_plans(struct space *space, const struct callee *callee)
{
	if (!callee->has_new_plans || !space->agent || space_is_released(space))
		return;
	GHashTable *recipes = space->agent->contents->recipes;
	address_t recipe = GPOINTER_TO_SIZE(g_hash_table_lookup(recipes, callee));

	if (!recipe || g_hash_table_contains(recipes, callee->function.signature))
		return;
	g_hash_table_add(own_contents(space)->recipes, (void *)callee->function.signature);
	for (int phase = PLAN_EXIT; phase >= PLAN_ENTRY; phase--) {
		const struct plan *plan = callee->plans[phase];
		address_t address = plan ? upload(space, plan, plan->size) : 0;

		if (plan && !address)
			return;
		staging_flush(&space->text.staged, &space->memory);
		put(space, recipe - space->agent->tables_address + offsetof(struct recipe, plans[phase]),
		    &address, sizeof address);
	}
}

address_t tables_exit_recipe(struct space *space, const struct callee *callee)
{
	return is_supervised(callee) ? 0 : recipe_of(space, callee);
}

static enum site_kind describe_entry(struct space *space, struct hook_site *site, struct role *role)
{
	const struct callee *callee = callee_of_role(space, role, site->address);

	if (role->is_counted)
		return SITE_COUNTED;
	if (tables_refusal(callee))
		return SITE_SUPERVISED;
	if (callee->plans[PLAN_ENTRY] || tables_has_exit_work(callee) || (callee->wants & WANT_BACKTRACE)) {
		site->recipe = recipe_of(space, callee);
		if (!site->recipe)
			return SITE_SUPERVISED;
	}
	struct range callers =
		role->kind == ROLE_POINTER ? role->owner.range : calls_ignored_callers(space, role);

	site->excludes_callers = role->kind != ROLE_POINTER || role->symbol;
	site->caller_start = callers.start;
	site->caller_span = callers.end - callers.start;
	site->bias = role->owner.bias;
	site->sp_offset = role->call_size ? 0 : space->arch->call_pushes;
	site->return_address = role->call_size ? site->address + role->call_size : 0;
	site->slot = role->kind == ROLE_IMPORT ? role->owner.bias + role->import->slot : 0;
	site->is_plain = !site->recipe && !site->caller_span && !space->has_goroutines;
	return SITE_ENTER;
}

static enum site_kind describe_tracepoint(struct space *space, struct hook_site *site, struct role *role)
{
	const struct callee *callee = callee_of_role(space, role, site->address);

	site->recipe = tables_refusal(callee) ? 0 : recipe_of(space, callee);
	site->bias = role->owner.bias;
	return site->recipe ? SITE_TRACEPOINT : SITE_SUPERVISED;
}

static enum site_kind describe(struct space *space, struct hook_site *site, struct role *role)
{
	if (!role)
		return SITE_SYSCALL;
	switch (role->kind) {
	case ROLE_POINTER:
	case ROLE_ENTRY:
	case ROLE_IMPORT:
		return describe_entry(space, site, role);
	case ROLE_TRACEPOINT:
		return describe_tracepoint(space, site, role);
	case ROLE_RETURN:
		site->is_plain = !space->has_goroutines;
		site->exit_mark = pending_exit_mark(site->address);
		return SITE_RETURN;
	case ROLE_EXIT:
		site->sp_offset = space->arch->call_pushes;
		return SITE_EXIT;
	case ROLE_COLD_EXIT:
		site->sp_offset = space->arch->call_pushes;
		return SITE_COLD_EXIT;
	case ROLE_RECOVERED:
		site->sp_offset = space->arch->call_pushes;
		return SITE_MARK;
	case ROLE_LANDING:
		return SITE_MARK;
	case ROLE_SETJMP:
		return SITE_WATCH_BACK;
	case ROLE_SET_IP:
		return SITE_WATCH_IP;
	default:
		return SITE_SUPERVISED;
	}
}

bool tables_add_site(struct space *space, struct patch *patch, address_t address, struct role *role,
		     GByteArray *stub, address_t base)
{
	struct agent *agent = space->agent;
	struct table_contents *contents = own_contents(space);
	uint32_t number = contents->next_site;
	bool has_landing = role && probe_next_role(role) != role->next;
	struct hook_site site = { .address = address };
	struct hook hook = { agent->code.start + agent->header.entry, agent->control_address, number,
			     role ? 0 : address };

	if (number == SITES_MAX)
		return false;
	if (contents->next_site++ == contents->sites->len)
		g_ptr_array_add(contents->sites, NULL);
	struct known_hook_site *known = contents->sites->pdata[number] =
		g_realloc(contents->sites->pdata[number], known_hook_site_size(has_landing));

	*known = (struct known_hook_site){ 0 };
	site.kind = known->kind = describe(space, &site, role);
	known->hook = base + stub->len;
	if (site.kind == SITE_COUNTED)
		space->arch->agent->emit_counter(stub, role->callee->counter - 1);
	else if (site.kind == SITE_COLD_EXIT)
		site.resume = known->resume = space->arch->agent->emit_cold_exit(stub, base, &hook);
	else
		site.resume = known->resume = space->arch->agent->emit_hook(stub, base, &hook);
	stage(space, offsetof(struct tables, sites[number]), &site, sizeof site);
	known->address = address;
	known->patch = patch;
	if (role) {
		known->plain = site.kind == SITE_ENTER && site.is_plain && !role->callee->has_values &&
					       !role->callee->switches
				       ? role->callee
				       : NULL;
		if (site.kind == SITE_ENTER && role->kind != ROLE_POINTER &&
		    (role->callee->has_values || role->callee->runtime) && !role->callee->switches &&
		    !(role->callee->wants & WANT_BACKTRACE))
			known->valued = role->callee;
		known->role = *role;
		known->role.next = has_landing ? known->landing : NULL;
		if (has_landing) {
			*known->landing = *role->next;
			known->landing->next = NULL;
		}
	}
	return true;
}

bool tables_have_much_room(const struct space *space)
{
	const struct table_contents *contents = space->agent->contents;

	return contents->next_site < SITES_MAX / 2 && contents->plans_used < PLANS_SIZE / 2;
}

void tables_drop_sites(struct space *space, struct range range)
{
	struct agent *agent = space->agent;

	if (space->unwind_cache)
		unwind_cache_clear(space->unwind_cache);
	for (uint32_t i = agent ? own_contents(space)->next_site : 0; i--;) {
		struct known_hook_site *site = agent_site(agent, i);

		if (range_contains(range, site->address))
			*site = (struct known_hook_site){ .kind = SITE_SUPERVISED };
		if (!site->patch && i + 1 == agent->contents->next_site)
			agent->contents->next_site = i;
	}
}

/* The agent makes no call of another kind that has an effect. */
static const uint8_t checks[EFFECT_COUNT] = {
	[EFFECT_MAP] = CHECK_MAP,
	[EFFECT_UNMAP] = CHECK_RANGE,
	[EFFECT_ADVISE] = CHECK_RANGE,
	[EFFECT_PROTECT] = CHECK_PROTECT,
	[EFFECT_REMAP] = CHECK_REMAP,
	[EFFECT_BREAK] = CHECK_BREAK,
	[EFFECT_SIGMASK] = CHECK_MASK,
	[EFFECT_SIGACTION] = CHECK_ACTION,
	[EFFECT_PRCTL] = CHECK_PRCTL,
	[EFFECT_KILL] = CHECK_KILL,
	[EFFECT_ARCH_PRCTL] = CHECK_ARCH_PRCTL,
	[EFFECT_EXIT] = CHECK_EXIT,
	[EFFECT_EXEC] = CHECK_EXEC,
	[EFFECT_CLONE] = CHECK_CLONE,
	[EFFECT_CLONE3] = CHECK_CLONE3,
};

bool tables_may_pass(const struct syscall_rule *rule)
{
	return !rule->uring && (rule->effect == EFFECT_NONE || checks[rule->effect]);
}

void tables_learn_syscall(struct space *space, const struct syscall_rule *rule, uint64_t number)
{
	struct syscall_entry entry = { .check = checks[rule->effect], .way = SYSCALL_PASSES };

	if (space->session->options->limits.descriptors)
		entry.changes = rule->changes;
	entry.may_give_netlink = rule->gives == GIVES_COPY;
	if (rule->gives == GIVES_SOCKET)
		entry.check = CHECK_SOCKET;
	if (rule->callee)
		tables_renew_plans(space, rule->callee);
	if (!space->agent || !rule->name || number >= SYSCALLS_MAX || !tables_may_pass(rule) ||
	    (rule->selected && !rule->callee) || space->agent->contents->syscall_ways[number])
		return;
	if (rule->selected) {
		address_t recipe = tables_refusal(rule->callee) ? 0 : tables_exit_recipe(space, rule->callee);

		if (!recipe)
			return;
		entry.recipe = recipe - space->agent->tables_address;
		entry.way = SYSCALL_RECORDS;
	}
	own_contents(space)->syscall_ways[number] = entry.way;
	space_flush_soon(space);
	stage(space, offsetof(struct tables, syscalls[number]), &entry, sizeof entry);
	space_flush_soon(space);
}

static void put_watched(const struct space *space, const uint64_t *slot, size_t count)
{
	const struct table_contents *contents = space->agent->contents;

	put(space, offsetof(struct tables, watched[contents->watched_mask + 1 + (slot - contents->watched)]),
	    slot, count * sizeof *slot);
}

void tables_flush_watched(const struct space *space)
{
	struct table_contents *contents = space->agent->contents;
	struct range slots = contents->unwritten;

	if (slots.end)
		put_watched(space, contents->watched + slots.start, slots.end - slots.start);
	contents->unwritten = (struct range){ 0 };
}

static void grow_watched(const struct space *space)
{
	struct table_contents *contents = space->agent->contents;
	g_autofree uint64_t *old = contents->watched;
	uint32_t old_mask = contents->watched_mask,
		 mask = old ? watched_next_mask(old_mask) : WATCHED_FIRST_MASK;

	contents->watched = g_new0(uint64_t, mask + 1);
	contents->watched_mask = mask;
	contents->unwritten = (struct range){ 0 };
	for (uint32_t i = 0; old && i <= old_mask; i++) {
		if (old[i] > WATCHED_REMOVED)
			watched_add(contents->watched, mask, old[i]);
	}
	if (old)
		put_watched(space, contents->watched, mask + 1);
	put(space, offsetof(struct tables, watched_mask), &mask, sizeof mask);
}

void tables_watch(struct space *space, uint64_t entry)
{
	struct table_contents *contents = space->agent ? space->agent->contents : NULL;

	if (!contents || (contents->watched &&
			  watched_find(contents->watched, contents->watched_mask, entry & ~WATCHED_NEVER)))
		return;
	space_own_code(space);
	if (!contents->watched || (contents->watched_count >= contents->watched_mask / SLOTS_AN_ADDRESS &&
				   contents->watched_mask < WATCHED_LAST_MASK))
		grow_watched(space);
	const uint64_t *slot = watched_add(contents->watched, contents->watched_mask, entry);

	if (!slot)
		return;
	struct range added = { slot - contents->watched, slot - contents->watched + 1 };
	struct range both = range_cover(contents->unwritten, added);

	contents->watched_count++;
	if (both.end - both.start > SLOTS_A_WRITE)
		tables_flush_watched(space);
	contents->unwritten = range_cover(contents->unwritten, added);
	if (!space_defers_flush(space))
		tables_flush_watched(space);
}

void tables_unwatch(struct space *space, struct range range)
{
	struct table_contents *contents = space->agent ? own_contents(space) : NULL;

	for (uint32_t i = 0; contents && contents->watched && i <= contents->watched_mask; i++) {
		if (watched_remove(&contents->watched[i], range)) {
			contents->watched_count--;
			put_watched(space, &contents->watched[i], 1);
		}
	}
}

void tables_unwatch_return(struct space *space, address_t address)
{
	struct table_contents *contents = own_contents(space);
	uint64_t *slot = contents->watched ? watched_slot(contents->watched, contents->watched_mask,
							  address | WATCHED_RETURN)
					   : NULL;

	if (!slot)
		return;
	*slot = WATCHED_REMOVED;
	contents->watched_count--;
	put_watched(space, slot, 1);
}

static struct range pages_of(const struct mapping *mapping)
{
	return (struct range){ memory_page_down(mapping->range.start), memory_page_up(mapping->range.end) };
}

/* The index of range, or the count if it is not there. */
static unsigned find_range(const GArray *ranges, struct range range)
{
	unsigned i = 0;

	while (i < ranges->len && memcmp(&g_array_index(ranges, struct range, i), &range, sizeof range) != 0)
		i++;
	return i;
}

static void put_range(const struct space *space, unsigned index, struct range range)
{
	GArray *ranges = space->agent->contents->code_ranges;

	g_array_set_size(ranges, MAX(ranges->len, index + 1));
	g_array_index(ranges, struct range, index) = range;
	if (index < CODE_RANGES_MAX)
		put(space, offsetof(struct tables, code_ranges[index]), &range, sizeof range);
}

/* Other threads may be reading them, so no range that stays is moved. */
static void update_code_ranges(struct space *space)
{
	struct table_contents *contents = own_contents(space);
	GArray *ranges = contents->code_ranges;
	g_autoptr(GArray) wanted = g_array_new(false, false, sizeof(struct range));

	for (unsigned i = 0; i < space->mappings->len; i++)
		g_array_append_vals(wanted, (struct range[]){ pages_of(space_mapping(space, i)) }, 1);
	for (unsigned i = 0; i < space->own_memory->len; i++)
		g_array_append_val(wanted, g_array_index(space->own_memory, struct own_area, i).range);
	for (unsigned i = 0; i < ranges->len; i++) {
		struct range range = g_array_index(ranges, struct range, i);

		if (range.end && find_range(wanted, range) == wanted->len)
			put_range(space, i, (struct range){ 0 });
	}
	for (unsigned i = 0; i < wanted->len; i++) {
		struct range range = g_array_index(wanted, struct range, i);

		if (find_range(ranges, range) == ranges->len)
			put_range(space, find_range(ranges, (struct range){ 0 }), range);
	}
	contents->next_serial = space->next_serial;
	contents->mapping_count = space->mappings->len;
}

/* A forked child has only some of its parent's areas. The rest may stay listed, so that it shares the tables.
 */
static bool has_new_own_area(const struct space *space)
{
	const GArray *ranges = space->agent->contents->code_ranges, *areas = space->own_memory;

	return areas->len &&
	       find_range(ranges, g_array_index(areas, struct own_area, areas->len - 1).range) == ranges->len;
}

/*
 * The memory may have to be opened through another thread, or scanned. And a runtime's frames are named from
 * files that only a live process leads to, so its rings must be read first.
 */
static bool must_see_exits(const struct space *space)
{
	return space->memory.reopen || space->runtime_data || space->session->options->selection.python ||
	       (space->session->wants & (WANT_SCAN | WANT_BACKTRACE));
}

void tables_update(struct space *space)
{
	if (!space->agent || space_is_released(space))
		return;
	struct table_contents *contents = space->agent->contents;
	struct program_facts facts;

	tables_flush_watched(space);
	if (contents->next_serial != space->next_serial || contents->mapping_count != space->mappings->len ||
	    has_new_own_area(space))
		update_code_ranges(space);
	memset(&facts, 0, sizeof facts);
	facts.has_goroutines = space->has_goroutines;
	facts.goroutine_home = space->goroutine_home;
	facts.has_errno = space->has_errno;
	facts.errno_offset = space->errno_offset;
	facts.is_sampled = space->session->sampling;
	facts.has_cold_exits = space_has_cold_exits(space);
	facts.awaits_map = semaphores_are_awaited(space);
	facts.awaits_protect = space->has_unbound;
	facts.awaits_exit = must_see_exits(space);
	facts.has_more_code = contents->code_ranges->len > CODE_RANGES_MAX;
	facts.counter_count = space->session->caches.counted->len;
	facts.code_range_count = MIN(contents->code_ranges->len, CODE_RANGES_MAX);

	/* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): the padding of both is zeroed */
	if (!memcmp(&facts, &contents->facts, sizeof facts))
		return;
	memcpy(&own_contents(space)->facts, &facts, sizeof facts);
	put(space, offsetof(struct tables, facts), &facts, sizeof facts);
}
