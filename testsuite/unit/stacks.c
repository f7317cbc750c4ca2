#include <inttypes.h>

#include "trace/stacks.h"
#include "trace/stride.h"
#include "unit.h"

/*
 * A sink that writes "f{" for an enter, and "}", "}u" or "}n" for a leave that returned, was unwound or never
 * came.
 */
struct diary {
	struct sink sink;
	GString *text;
	bool detailed; /* adds depths, times and durations */
	uint64_t last_duration_ns;
};

struct world {
	struct diary diary;
	struct stream stream;
	struct stacks stacks;
	struct walker threads[2];
};

enum { HOME = 0x900000, OTHER_HOME = 0x800000, HOME_SIZE = 0x80000, RED = 0x100000, BLUE = 0x110000 };

static const struct function f = { .name = "f" }, g = { .name = "g" }, h = { .name = "h" };

static enum verdict note(struct sink *sink, const struct event *event)
{
	static const char *const leaves[] = {
		[LEAVE_RETURN] = "}", [LEAVE_UNWOUND] = "}u", [LEAVE_NEVER] = "}n"
	};
	struct diary *diary = (struct diary *)sink;

	if (event->kind == EVENT_ENTER) {
		g_string_append_printf(diary->text, "%s%s{", event->call.inherited ? "^" : "",
				       event->call.function->name);
	} else {
		g_string_append(diary->text, leaves[event->call.how]);
		diary->last_duration_ns = event->call.duration_ns;
	}
	if (diary->detailed)
		g_string_append_printf(diary->text, "(%s %u %" PRIu64 " %" PRIu64 ")",
				       event->call.function->name, event->depth, event->time_ns,
				       diary->last_duration_ns);
	return VERDICT_CONTINUE;
}

static struct walker *world_open(struct world *world)
{
	static const struct sink_ops ops = { .event = note };

	world->diary = (struct diary){ .sink = { &ops }, .text = g_string_new(NULL) };
	stream_init(&world->stream, &world->diary.sink);
	stacks_init(&world->stacks, &world->stream, 1);
	for (int i = 0; i < 2; i++) {
		address_t top = i ? OTHER_HOME : HOME;

		walker_init(&world->threads[i], &world->stacks, 1 + i, 0);
		world->threads[i].home_range = (struct range){ top - HOME_SIZE, top + 1 };
	}
	return &world->threads[0];
}

/* Returns the whole story. */
static char *world_close(struct world *world)
{
	walker_clear(&world->threads[0]);
	walker_clear(&world->threads[1]);
	stacks_clear(&world->stacks, world->threads[0].time_ns);
	stream_clear(&world->stream);
	return g_string_free(world->diary.text, false);
}

static void expect_story(struct world *world, const char *expected)
{
	g_autofree char *story = world_close(world);

	ck_assert_str_eq(story, expected);
}

/* Each position has a return address of its own. */
static address_t return_address_at(address_t address)
{
	return address + 1;
}

static void enter_at(struct walker *walker, struct position position, const struct function *function)
{
	walker_arrive(walker, position);
	*walker_next_frame(walker) = (struct frame){ .address = position.address,
						     .return_address = return_address_at(position.address),
						     .function = function };
	walker_enter(walker, (struct capture){ 0 }, (struct backtrace){ 0 });
}

static bool leave_at(struct walker *walker, struct position position)
{
	if (!walker_find(walker, position, return_address_at(position.address)))
		return false;
	walker_leave(walker, &(struct outcome){ .how = LEAVE_RETURN });
	return true;
}

static void enter(struct walker *walker, address_t address, const struct function *function)
{
	enter_at(walker, (struct position){ .address = address }, function);
}

static bool leave(struct walker *walker, address_t address)
{
	return leave_at(walker, (struct position){ .address = address });
}

START_TEST(a_return_unwinds_what_it_passes)
{
	struct world world;
	struct walker *walker = world_open(&world);

	enter(walker, HOME, &f);
	enter(walker, HOME - 0x10, &g);
	enter(walker, HOME - 0x40000, &h);
	ck_assert(leave(walker, HOME));
	expect_story(&world, "f{g{h{}u}u}");
}

START_TEST(an_entry_higher_up_unwinds_too)
{
	struct world world;
	struct walker *walker = world_open(&world);

	enter(walker, HOME, &f);
	enter(walker, HOME - 0x40000, &g);
	enter(walker, HOME - 0x10, &h);
	walker_replace(walker, (struct position){ .address = HOME - 0x10 });
	expect_story(&world, "f{g{}uh{}u}n");
}

START_TEST(a_return_with_no_frame_changes_nothing)
{
	struct world world;
	struct walker *walker = world_open(&world);

	enter(walker, HOME - 0x10, &f);
	ck_assert(!leave(walker, HOME));
	ck_assert(!leave(walker, RED));
	ck_assert_ptr_null(walker_find(walker, (struct position){ .address = HOME - 0x10 }, 0x1234));
	ck_assert(leave(walker, HOME - 0x10));
	expect_story(&world, "f{}");
}

START_TEST(coroutines_keep_their_frames_while_parked)
{
	struct world world;
	struct walker *walker = world_open(&world);

	enter(walker, HOME, &f);
	enter(walker, RED, &g);
	enter(walker, BLUE, &h);
	ck_assert_uint_eq(walker->active->depth, 1);
	ck_assert(leave(walker, RED));
	ck_assert(leave(walker, HOME));
	expect_story(&world, "f{g{h{}}}n");
}

START_TEST(a_coroutine_returns_in_another_thread_with_its_time)
{
	struct world world;
	struct walker *first = world_open(&world), *second = first + 1;

	walker_advance(first, 100, 0);
	enter(first, RED, &g);
	walker_advance(first, 150, 20);
	enter(first, HOME, &f);
	walker_advance(second, 400, 300);
	ck_assert(leave(second, RED));
	ck_assert_uint_eq(world.diary.last_duration_ns, 280);
	expect_story(&world, "g{f{}}n");
}

START_TEST(a_signal_stack_above_the_frames_unwinds_nothing)
{
	struct world world;
	struct walker *walker = world_open(&world);

	walker->signal_range = (struct range){ HOME - 0x1000, HOME - 0x100 };
	enter(walker, HOME - 0x2000, &f);
	enter(walker, HOME - 0x200, &g);
	ck_assert(leave(walker, HOME - 0x200));
	ck_assert(leave(walker, HOME - 0x2000));
	expect_story(&world, "f{g{}}");
}

START_TEST(goroutines_at_one_offset_are_apart)
{
	struct world world;
	struct walker *walker = world_open(&world);
	const struct position one = { .goroutine = 1, .address = 0x500 },
			      two = { .goroutine = 2, .address = 0x500 };

	enter_at(walker, one, &f);
	enter_at(walker, two, &g);
	ck_assert(leave_at(walker + 1, one));
	ck_assert(!leave_at(walker + 1, one));
	expect_story(&world, "f{g{}}n");
}

START_TEST(a_goroutine_brings_its_calls_back_to_a_thread_that_it_has_left)
{
	struct world world;
	struct walker *walker = world_open(&world);
	const struct position outer = { .goroutine = 1, .address = 0x500 },
			      inner = { .goroutine = 1, .address = 0x400 };

	enter_at(walker, outer, &f);
	ck_assert(leave_at(walker, outer));
	enter_at(walker + 1, outer, &g);
	enter_at(walker, inner, &h);
	ck_assert_uint_eq(walker->active->depth, 2);
	ck_assert(leave_at(walker, outer));
	expect_story(&world, "f{}g{h{}u}");
}

START_TEST(a_child_inherits_the_open_calls)
{
	struct world world;
	struct walker *parent = world_open(&world), child;
	struct stacks stacks;

	enter(parent, HOME, &f);
	enter(parent, HOME - 0x10, &g);
	stacks_init(&stacks, &world.stream, 9);
	walker_init(&child, &stacks, 9, 0);
	walker_inherit(&child, parent);
	ck_assert(leave(&child, HOME - 0x10));
	walker_clear(&child);
	stacks_clear(&stacks, 0);
	ck_assert_uint_eq(parent->active->depth, 2);
	expect_story(&world, "f{g{^f{^g{}}n}n}n");
}

START_TEST(cost_is_taken_out_but_never_makes_time_run_back)
{
	struct world world;
	struct walker *walker = world_open(&world);

	enter(walker, HOME, &f);
	walker_advance(walker, 100, 30);
	walker_advance(walker, 110, 500);
	walker_advance(walker, 50, 0);
	ck_assert(leave(walker, HOME));
	ck_assert_uint_eq(world.diary.last_duration_ns, 70);
	ck_assert_uint_eq(world.stream.overhead_ns, 40);
	ck_assert_uint_eq(walker->time_ns, 110);
	expect_story(&world, "f{}");
}

struct step {
	bool enters;
	address_t address;
	uint64_t time_ns, cost_ns;
};

static bool stride_over(struct walker *walker, struct step step)
{
	struct event event;
	struct stride stride = stride_begin(walker, &event);
	address_t return_address = return_address_at(step.address);
	bool simple = step.enters ? stride_can_enter(&stride, step.address)
				  : stride_can_leave(&stride, step.address, return_address) != NULL;

	if (simple) {
		stride_advance(&stride, step.time_ns, step.cost_ns);
		stream_emit(walker->stacks->stream,
			    step.enters ? stride_enter(&stride, step.address, return_address, &f, NULL)
					: stride_leave(&stride, 0));
	}
	stride_end(&stride);
	return simple;
}

/* Mostly calls that nest, with some jumps up the stack and some moves to other stacks. */
static char *wander(uint32_t seed, bool may_stride, unsigned *strides)
{
	static const address_t tops[] = { HOME, RED, BLUE };
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct world world;
	struct walker *walker = world_open(&world);
	int levels[G_N_ELEMENTS(tops)] = { 0 }, current = 0;

	world.diary.detailed = true;
	for (uint64_t i = 0; i < 2000; i++) {
		int choice = g_rand_int_range(random, 0, 100), *level;

		if (choice < 4)
			current = g_rand_int_range(random, 0, G_N_ELEMENTS(tops));
		level = &levels[current];
		if (choice >= 96)
			*level /= 2;
		bool enters = *level == 0 || (*level < 40 && g_rand_boolean(random));
		int slot = enters ? (*level)++ : --*level;
		struct step step = { enters, tops[current] - 0x40ULL * slot, i * 50,
				     g_rand_int_range(random, 0, 70) };

		if (may_stride && stride_over(walker, step)) {
			++*strides;
			continue;
		}
		walker_advance(walker, step.time_ns, step.cost_ns);
		if (enters)
			enter(walker, step.address, &f);
		else
			leave(walker, step.address);
	}
	g_string_append_printf(world.diary.text, "overhead %" PRIu64, world.stream.overhead_ns);
	return world_close(&world);
}

START_TEST(the_quick_way_gives_the_same_events)
{
	unsigned strides = 0;

	for (uint32_t seed = 0; seed < 20; seed++) {
		g_autofree char *slow = wander(seed, false, &strides), *quick = wander(seed, true, &strides);

		ck_assert_msg(g_str_equal(slow, quick), "the stories of seed %u differ", seed);
	}
	ck_assert_uint_gt(strides, 20 * 1000);
}

UNIT_SUITE("stacks", a_return_unwinds_what_it_passes, an_entry_higher_up_unwinds_too,
	   a_return_with_no_frame_changes_nothing, coroutines_keep_their_frames_while_parked,
	   a_coroutine_returns_in_another_thread_with_its_time,
	   a_signal_stack_above_the_frames_unwinds_nothing, goroutines_at_one_offset_are_apart,
	   a_goroutine_brings_its_calls_back_to_a_thread_that_it_has_left, a_child_inherits_the_open_calls,
	   cost_is_taken_out_but_never_makes_time_run_back, the_quick_way_gives_the_same_events)
