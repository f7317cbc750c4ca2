/* Calls a few library functions from many places, each of which runs once. With -DLARGE it has megabytes of
 * code. */
#include "scenario.h"

#include <search.h>
#include <setjmp.h>
#include <ucontext.h>

#define TIMES_10(call) call, call, call, call, call, call, call, call, call, call
#define TIMES_100(call) TIMES_10((TIMES_10(call)))

#ifdef LARGE
__asm__(".pushsection .text\n .space 5 << 20\n .popsection");
#endif

static const char *volatile word = "seven..";
static volatile long total;

SCENARIO(lengths)
{
	TIMES_100(total += strlen(word));
	if (arguments[0])
		TIMES_100((total += strlen(word), total += strlen(word), total += strlen(word)));
}

SCENARIO(hot_loop)
{
	lengths();
	REPEAT(strtol(arguments[0], NULL, 0))
		total += strlen(word);
}

SCENARIO(failures)
{
	TIMES_100(total += access("missing", F_OK));
}

static jmp_buf way_out;
static int jumps;

/* Each call of it is from a place of its own. */
#define SEARCH(compare) lfind(word, word, &(size_t){ 1 }, 1, compare)

static int measure(const void *key, const void *element)
{
	static int calls;

	switch (calls++ / 25) {
	case 0:
		return total += strlen(key), 0;
	case 1:
		return total += 2 * strlen(key), 0;
	case 2:
		return total += 3 * strlen(key), 0;
	default:
		return total += 4 * strlen(key), 0;
	}
}

SCENARIO(callbacks)
{
	lengths();
	TIMES_100(total += !SEARCH(measure));
}

static int jump_out(const void *key, const void *element)
{
	if (++jumps % 2)
		longjmp(way_out, 1);
	return 0;
}

#define TRY_SEARCH                                                                                           \
	({                                                                                                   \
		if (!setjmp(way_out))                                                                        \
			total += !SEARCH(jump_out);                                                          \
		0;                                                                                           \
	})

SCENARIO(abandoned)
{
	TIMES_100((void)TRY_SEARCH);
}

static int always_jump_out(const void *key, const void *element)
{
	_longjmp(way_out, 1);
}

/* The calls of access have probes for their returns, and the stack position of the abandoned one. */
SCENARIO(abandoned_among_hot)
{
	failures();
	callbacks();
	for (volatile int round = 0; round < 20; round++) {
		if (setjmp(way_out) == 0) {
			if (round < 5)
				total += !SEARCH(always_jump_out);
			/* By now the jump takes no stop, and no look ahead comes this far. */
			__asm__ volatile(".rept 300\n nop\n .endr");
			total += !SEARCH(always_jump_out);
		}
		REPEAT(200)
			total += access("missing", F_OK);
	}
}

static ucontext_t outer, inner;

static void do_nothing(void)
{
}

static void prepare_coroutine(void)
{
	static char stack[1 << 16];

	getcontext(&inner);
	inner.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	inner.uc_link = &outer;
	makecontext(&inner, do_nothing, 0);
}

int run_coroutine(ucontext_t *from, ucontext_t *to);

SCENARIO(coroutines)
{
	TIMES_100((prepare_coroutine(), total += run_coroutine(&outer, &inner)));
}

static void await_or_end(pid_t child)
{
	if (!child)
		_exit(0);
	REQUIRE(child_status(child) == 0);
}

SCENARIO(forks)
{
	TIMES_10((TIMES_10(await_or_end(fork()))));
}

static void measure_in_handler(int signal)
{
	total += strlen(word);
}

SCENARIO(signals)
{
	lengths();
	signal(SIGUSR1, measure_in_handler);
	TIMES_100(total += raise(SIGUSR1));
}

static void *measure_often(void *unused)
{
	TIMES_100(total += strlen(word));
	return NULL;
}

SCENARIO(threads)
{
	lengths();

	pthread_t thread = thread_start(measure_often, NULL);

	TIMES_100(total += strlen(word));
	thread_join(thread);
}
