#include <inttypes.h>

#include "trace/fast_path.h"
#include "trace/stacks.h"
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
	struct shadow_stack threads[2];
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

static struct shadow_stack *world_open(struct world *world)
{
	static const struct sink_ops ops = { .event = note };

	world->diary = (struct diary){ .sink = { &ops }, .text = g_string_new(NULL) };
	stream_init(&world->stream, &world->diary.sink);
	stacks_init(&world->stacks, &world->stream, 1);
	for (int i = 0; i < 2; i++) {
		address_t top = i ? OTHER_HOME : HOME;

		shadow_stack_init(&world->threads[i], &world->stacks, 1 + i, 0);
		world->threads[i].home_range = (struct range){ top - HOME_SIZE, top + 1 };
	}
	return &world->threads[0];
}

/* Returns the whole story. */
static char *world_close(struct world *world)
{
	shadow_stack_clear(&world->threads[0]);
	shadow_stack_clear(&world->threads[1]);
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

static void enter_at(struct shadow_stack *shadow_stack, struct stack_position position,
		     const struct function *function)
{
	shadow_stack_arrive(shadow_stack, position);
	*shadow_stack_next_frame(shadow_stack) =
		(struct call_frame){ .address = position.address,
				     .return_address = return_address_at(position.address),
				     .function = function };
	shadow_stack_enter(shadow_stack, (struct capture){ 0 }, (struct backtrace){ 0 });
}

static bool leave_at(struct shadow_stack *shadow_stack, struct stack_position position)
{
	if (!shadow_stack_find(shadow_stack, position, return_address_at(position.address)))
		return false;
	shadow_stack_leave(shadow_stack, &(struct outcome){ .how = LEAVE_RETURN });
	return true;
}

static void enter(struct shadow_stack *shadow_stack, address_t address, const struct function *function)
{
	enter_at(shadow_stack, (struct stack_position){ .address = address }, function);
}

static bool leave(struct shadow_stack *shadow_stack, address_t address)
{
	return leave_at(shadow_stack, (struct stack_position){ .address = address });
}

START_TEST(a_return_unwinds_what_it_passes)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	enter(shadow_stack, HOME, &f);
	enter(shadow_stack, HOME - 0x10, &g);
	enter(shadow_stack, HOME - 0x40000, &h);
	ck_assert(leave(shadow_stack, HOME));
	expect_story(&world, "f{g{h{}u}u}");
}

START_TEST(an_entry_higher_up_unwinds_too)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	enter(shadow_stack, HOME, &f);
	enter(shadow_stack, HOME - 0x40000, &g);
	enter(shadow_stack, HOME - 0x10, &h);
	shadow_stack_replace(shadow_stack, (struct stack_position){ .address = HOME - 0x10 });
	expect_story(&world, "f{g{}uh{}u}n");
}

START_TEST(a_return_with_no_frame_changes_nothing)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	enter(shadow_stack, HOME - 0x10, &f);
	ck_assert(!leave(shadow_stack, HOME));
	ck_assert(!leave(shadow_stack, RED));
	ck_assert_ptr_null(
		shadow_stack_find(shadow_stack, (struct stack_position){ .address = HOME - 0x10 }, 0x1234));
	ck_assert(leave(shadow_stack, HOME - 0x10));
	expect_story(&world, "f{}");
}

START_TEST(coroutines_keep_their_frames_while_parked)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	enter(shadow_stack, HOME, &f);
	enter(shadow_stack, RED, &g);
	enter(shadow_stack, BLUE, &h);
	ck_assert_uint_eq(shadow_stack->active->depth, 1);
	ck_assert(leave(shadow_stack, RED));
	ck_assert(leave(shadow_stack, HOME));
	expect_story(&world, "f{g{h{}}}n");
}

START_TEST(a_coroutine_returns_in_another_thread_with_its_time)
{
	struct world world;
	struct shadow_stack *first = world_open(&world), *second = first + 1;

	shadow_stack_advance(first, 100, 0);
	enter(first, RED, &g);
	shadow_stack_advance(first, 150, 20);
	enter(first, HOME, &f);
	shadow_stack_advance(second, 400, 300);
	ck_assert(leave(second, RED));
	ck_assert_uint_eq(world.diary.last_duration_ns, 280);
	expect_story(&world, "g{f{}}n");
}

START_TEST(a_signal_stack_above_the_frames_unwinds_nothing)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	shadow_stack->signal_range = (struct range){ HOME - 0x1000, HOME - 0x100 };
	enter(shadow_stack, HOME - 0x2000, &f);
	enter(shadow_stack, HOME - 0x200, &g);
	ck_assert(leave(shadow_stack, HOME - 0x200));
	ck_assert(leave(shadow_stack, HOME - 0x2000));
	expect_story(&world, "f{g{}}");
}

START_TEST(goroutines_at_one_offset_are_apart)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);
	const struct stack_position one = { .goroutine = 1, .address = 0x500 },
				    two = { .goroutine = 2, .address = 0x500 };

	enter_at(shadow_stack, one, &f);
	enter_at(shadow_stack, two, &g);
	ck_assert(leave_at(shadow_stack + 1, one));
	ck_assert(!leave_at(shadow_stack + 1, one));
	expect_story(&world, "f{g{}}n");
}

START_TEST(a_goroutine_brings_its_calls_back_to_a_thread_that_it_has_left)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);
	const struct stack_position outer = { .goroutine = 1, .address = 0x500 },
				    inner = { .goroutine = 1, .address = 0x400 };

	enter_at(shadow_stack, outer, &f);
	ck_assert(leave_at(shadow_stack, outer));
	enter_at(shadow_stack + 1, outer, &g);
	enter_at(shadow_stack, inner, &h);
	ck_assert_uint_eq(shadow_stack->active->depth, 2);
	ck_assert(leave_at(shadow_stack, outer));
	expect_story(&world, "f{}g{h{}u}");
}

START_TEST(a_child_inherits_the_open_calls)
{
	struct world world;
	struct shadow_stack *parent = world_open(&world), child;
	struct stacks stacks;

	enter(parent, HOME, &f);
	enter(parent, HOME - 0x10, &g);
	stacks_init(&stacks, &world.stream, 9);
	shadow_stack_init(&child, &stacks, 9, 0);
	shadow_stack_inherit(&child, parent);
	ck_assert(leave(&child, HOME - 0x10));
	shadow_stack_clear(&child);
	stacks_clear(&stacks, 0);
	ck_assert_uint_eq(parent->active->depth, 2);
	expect_story(&world, "f{g{^f{^g{}}n}n}n");
}

START_TEST(cost_is_taken_out_but_never_makes_time_run_back)
{
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);

	enter(shadow_stack, HOME, &f);
	shadow_stack_advance(shadow_stack, 100, 30);
	shadow_stack_advance(shadow_stack, 110, 500);
	shadow_stack_advance(shadow_stack, 50, 0);
	ck_assert(leave(shadow_stack, HOME));
	ck_assert_uint_eq(world.diary.last_duration_ns, 70);
	ck_assert_uint_eq(world.stream.overhead_ns, 40);
	ck_assert_uint_eq(shadow_stack->time_ns, 110);
	expect_story(&world, "f{}");
}

struct step {
	bool enters;
	address_t address;
	uint64_t time_ns, cost_ns;
};

static bool fast_path_over(struct shadow_stack *shadow_stack, struct step step)
{
	struct event event;
	struct fast_path fast_path = fast_path_begin(shadow_stack, &event);
	address_t return_address = return_address_at(step.address);
	bool simple = step.enters ? fast_path_can_enter(&fast_path, step.address)
				  : fast_path_can_leave(&fast_path, step.address, return_address) == 1;

	if (simple) {
		fast_path_advance(&fast_path, step.time_ns, step.cost_ns);
		stream_emit(shadow_stack->stacks->stream,
			    step.enters ? fast_path_enter(&fast_path, step.address, return_address, &f, NULL)
					: fast_path_leave(&fast_path, 0));
	}
	fast_path_end(&fast_path);
	return simple;
}

/* Mostly calls that nest, with some jumps up the stack and some moves to other stacks. */
static char *wander(uint32_t seed, bool may_take_fast_path, unsigned *takes_fast_path)
{
	static const address_t tops[] = { HOME, RED, BLUE };
	g_autoptr(GRand) random = g_rand_new_with_seed(seed);
	struct world world;
	struct shadow_stack *shadow_stack = world_open(&world);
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

		if (may_take_fast_path && fast_path_over(shadow_stack, step)) {
			++*takes_fast_path;
			continue;
		}
		shadow_stack_advance(shadow_stack, step.time_ns, step.cost_ns);
		if (enters)
			enter(shadow_stack, step.address, &f);
		else
			leave(shadow_stack, step.address);
	}
	g_string_append_printf(world.diary.text, "overhead %" PRIu64, world.stream.overhead_ns);
	return world_close(&world);
}

START_TEST(the_quick_way_gives_the_same_events)
{
	unsigned takes_fast_path = 0;

	for (uint32_t seed = 0; seed < 20; seed++) {
		g_autofree char *slow = wander(seed, false, &takes_fast_path),
				*quick = wander(seed, true, &takes_fast_path);

		ck_assert_msg(g_str_equal(slow, quick), "the stories of seed %u differ", seed);
	}
	ck_assert_uint_gt(takes_fast_path, 20 * 1000);
}

UNIT_SUITE("stacks", a_return_unwinds_what_it_passes, an_entry_higher_up_unwinds_too,
	   a_return_with_no_frame_changes_nothing, coroutines_keep_their_frames_while_parked,
	   a_coroutine_returns_in_another_thread_with_its_time,
	   a_signal_stack_above_the_frames_unwinds_nothing, goroutines_at_one_offset_are_apart,
	   a_goroutine_brings_its_calls_back_to_a_thread_that_it_has_left, a_child_inherits_the_open_calls,
	   cost_is_taken_out_but_never_makes_time_run_back, the_quick_way_gives_the_same_events)
