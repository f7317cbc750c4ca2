/* Allocates through a wrapper of its own, and in a function that is only named like one. */
#include <stdlib.h>

#define KEEP __attribute__((noipa))

static void *volatile last;

KEEP void *store_safemalloc(size_t size)
{
	return last = malloc(size);
}

KEEP void make_key(void)
{
	last = store_safemalloc(10);
}

KEEP void make_value(void)
{
	last = store_safemalloc(200);
}

KEEP void grow_by_realloc(void)
{
	last = realloc(last, 3000);
}

int main(void)
{
	make_key();
	make_value();
	grow_by_realloc();
	return 0;
}
