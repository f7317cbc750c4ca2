/* Takes a count, and makes that many calls of one kind. */
#include "scenario.h"

SCENARIO(functions)
{
	ticks(atol(arguments[0]));
}

SCENARIO(every_layer)
{
	long count = atol(arguments[0]);

	REPEAT(count)
		REQUIRE(tick(turn) > 0 && getpgid(0) >= 0);
}

struct point {
	int x, y;
};

KEEP float halve(float number)
{
	return number / 2;
}

KEEP double shift(struct point *point, double scale, const char *name)
{
	point->x += name[0] - 'a';
	return halve((float)point->y) * scale;
}

SCENARIO(nested_values)
{
	long count = atol(arguments[0]);

	REPEAT(count)
		REQUIRE(shift(&(struct point){ 0, turn }, 4, turn % 2 ? "by one" : "at rest") == 2 * turn);
}

static long identity(long number)
{
	return number;
}

static volatile long one = 1;

KEEP long apply(long number, long (*function)(long))
{
	return function(number) * one;
}

KEEP long hand_on(long number)
{
	return apply(number, identity);
}

KEEP long descend(long depth, long number)
{
	long inner = depth ? descend(depth - 1, number) : hand_on(number) - 1;

	return inner + one;
}

SCENARIO(deep_values)
{
	long count = atol(arguments[0]);

	REPEAT(count)
		REQUIRE(descend(turn % 150, turn) == turn + turn % 150);
}
