/* The tables that the agent and the supervisor share. */
#include <glib.h>

#include "agent/descriptors.h"
#include "agent/pending.h"
#include "agent/watched.h"
#include "unit.h"

enum { SITE = 0x401000, POSITION = 0x7ffc1000, RECIPE = 0x5000, MASK = WATCHED_FIRST_MASK };

START_TEST(returns_and_landings_are_watched_apart)
{
	uint64_t slots[MASK + 1] = { 0 };
	uint64_t *landing = watched_add(slots, MASK, SITE | WATCHED_LANDING);
	uint64_t *never = watched_add(slots, MASK, (SITE + 1) | WATCHED_NEVER);

	ck_assert_uint_eq(watched_find(slots, MASK, SITE | WATCHED_RETURN), 0);
	ck_assert_uint_eq(watched_find(slots, MASK, SITE | WATCHED_LANDING), SITE | WATCHED_LANDING);
	ck_assert_uint_eq(watched_find(slots, MASK, SITE + 1), (SITE + 1) | WATCHED_NEVER);
	ck_assert(!watched_remove(never, (struct range){ SITE, SITE + 1 }));
	watched_remove(landing, (struct range){ SITE, SITE + 2 });
	watched_remove(never, (struct range){ SITE, SITE + 2 });
	ck_assert_uint_eq(watched_find(slots, MASK, SITE | WATCHED_LANDING), 0);
	ck_assert_uint_eq(watched_find(slots, MASK, SITE + 1), 0);
}

/* The first address after this one that starts its search at the same slot. */
static address_t next_rival(address_t address)
{
	address_t rival = address + 1;

	while (watched_index(MASK, rival, 0) != watched_index(MASK, address, 0))
		rival++;
	return rival;
}

START_TEST(a_removal_hides_no_later_entry)
{
	uint64_t slots[MASK + 1] = { 0 };
	address_t rival = next_rival(SITE);
	uint64_t *slot = watched_add(slots, MASK, SITE);

	watched_add(slots, MASK, rival);
	watched_remove(slot, (struct range){ SITE, SITE + 1 });
	ck_assert_uint_eq(watched_find(slots, MASK, SITE), 0);
	ck_assert_uint_eq(watched_find(slots, MASK, rival), rival);
}

/* Two runs of calls, each five bytes long, that want the same slots. */
START_TEST(dense_calls_are_all_remembered)
{
	enum { CALLS = 100, CALL_SIZE = 5 };
	uint64_t slots[MASK + 1] = { 0 };
	address_t starts[] = { SITE, SITE + CALLS * CALL_SIZE };

	while (watched_index(MASK, starts[1], 0) != watched_index(MASK, SITE, 0))
		starts[1]++;
	for (int i = 0; i < 2 * CALLS; i++) {
		address_t address = starts[i / CALLS] + i % CALLS * CALL_SIZE;

		watched_add(slots, MASK, address);
		ck_assert_uint_eq(watched_find(slots, MASK, address), address);
	}
}

START_TEST(a_full_table_forgets_the_newcomer_only)
{
	uint64_t slots[MASK + 1] = { 0 };
	address_t address = SITE;

	while (watched_add(slots, MASK, address))
		address++;
	ck_assert_uint_gt(address - SITE, MASK / 2);
	ck_assert_uint_eq(watched_find(slots, MASK, address), 0);
	ck_assert_uint_eq(watched_find(slots, MASK, SITE), SITE);
}

static uint32_t add(struct control *control, address_t return_address, address_t recipe, const char *kept)
{
	return pending_add(control, POSITION, return_address, recipe,
			   (struct capture){ (const uint8_t *)kept, 4 });
}

static unsigned entries(const struct control *control)
{
	unsigned count = 0;

	for (unsigned way = 0; way < BUCKET_WAYS; way++)
		count += control->buckets[pending_index(POSITION)].keys[way] == POSITION;
	return count;
}

START_TEST(tail_calls_share_a_position_and_a_new_call_takes_it)
{
	g_autofree struct control *control = g_new0(struct control, 1);

	ck_assert_uint_eq(add(control, SITE, RECIPE, "abcd"), 0);
	ck_assert_uint_eq(add(control, SITE, RECIPE, "abcd"), 0);
	ck_assert_uint_eq(add(control, SITE, RECIPE + 1, "efgh"), 0);
	ck_assert_uint_eq(entries(control), 2);
	ck_assert_uint_eq(add(control, SITE + 5, RECIPE, "ijkl"), 0);
	ck_assert_uint_eq(entries(control), 1);
	ck_assert_mem_eq(control->pending[pending_index(POSITION)][0].kept, "ijkl", 4);
	pending_remove(control, POSITION);
	ck_assert_uint_eq(entries(control), 0);
}

START_TEST(calls_that_cannot_be_kept_spill_until_their_tickets_return)
{
	g_autofree struct control *control = g_new0(struct control, 1);

	for (unsigned way = 0; way < BUCKET_WAYS; way++)
		ck_assert_uint_eq(add(control, SITE, RECIPE + way, "abcd"), 0);
	uint32_t for_other_bytes = add(control, SITE, RECIPE, "efgh");
	uint32_t for_lack_of_room = add(control, SITE, RECIPE + BUCKET_WAYS, "abcd");

	ck_assert(for_other_bytes && for_lack_of_room);
	ck_assert_uint_eq(control->buckets[pending_index(POSITION)].spilled, 2);
	pending_return_ticket(control, for_other_bytes);
	pending_return_ticket(control, for_lack_of_room);
	ck_assert_uint_eq(control->buckets[pending_index(POSITION)].spilled, 0);
}

START_TEST(a_description_read_before_a_close_is_not_used_after_it)
{
	g_autofree struct descriptor_table *table = g_new0(struct descriptor_table, 1);
	struct description *slot = descriptors_slot(table, 3);
	uint64_t stamp = descriptors_stamp(table, slot);
	char text[8];

	descriptors_store(slot, stamp, 3, "/a", 2);
	ck_assert_uint_eq(descriptors_find(table, 3, text, sizeof text), 2);
	ck_assert_uint_eq(descriptors_find(table, 3 + DESCRIPTOR_SLOTS, text, sizeof text), 0);
	descriptors_change(table, CHANGES_SECOND, 3, 4);
	ck_assert_uint_eq(descriptors_find(table, 3, text, sizeof text), 2);
	descriptors_change(table, CHANGES_FIRST, 3, 4);
	descriptors_store(slot, stamp, 3, "/a", 2);
	ck_assert_uint_eq(descriptors_find(table, 3, text, sizeof text), 0);
}

UNIT_SUITE("agent_tables", a_description_read_before_a_close_is_not_used_after_it,
	   returns_and_landings_are_watched_apart, a_removal_hides_no_later_entry,
	   dense_calls_are_all_remembered, a_full_table_forgets_the_newcomer_only,
	   tail_calls_share_a_position_and_a_new_call_takes_it,
	   calls_that_cannot_be_kept_spill_until_their_tickets_return)
