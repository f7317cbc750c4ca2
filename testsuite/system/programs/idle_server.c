/* A server with many functions, which sleeps until a line of input tells it what to do. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define TIMES_8(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define TIMES_64(f, n)                                                                                       \
	TIMES_8(f, n##0)                                                                                     \
	TIMES_8(f, n##1)                                                                                     \
	TIMES_8(f, n##2) TIMES_8(f, n##3) TIMES_8(f, n##4) TIMES_8(f, n##5) TIMES_8(f, n##6) TIMES_8(f, n##7)
#define TIMES_320(f) TIMES_64(f, 1) TIMES_64(f, 2) TIMES_64(f, 3) TIMES_64(f, 4) TIMES_64(f, 5)

static volatile int is_busy = 1;

KEPT static int traced_leaf(int x)
{
	return x * is_busy;
}

KEPT static int other_leaf(int x)
{
	return x * is_busy;
}

KEPT static int wrapper(int x)
{
	return traced_leaf(x + 1);
}

static int (*volatile pointer)(int) = traced_leaf, (*volatile in_loop)(int) = other_leaf;

/* It gets to the leaf by name, by a tail call and by a pointer. */
#define DEFINE(n)                                                                                            \
	KEPT static int traced_##n(void)                                                                     \
	{                                                                                                    \
		return traced_leaf(n) + wrapper(n) + pointer(n);                                             \
	}
TIMES_320(DEFINE)

static long request(void)
{
	long sum = 0;

#define CALL(n) sum += traced_##n();
	TIMES_320(CALL)
	return sum;
}

KEPT static long loop(int count)
{
	long sum = 0;

	for (int i = 0; i < count; i++)
		sum += in_loop(1);
	return sum;
}

static void *keep_looping(void *unused)
{
	while (is_busy)
		loop(1000);
	return unused;
}

static void *sleep_for_ever(void *unused)
{
	for (;;)
		pause();
	return unused;
}

static long request_in_child(void)
{
	int status;

	if (!fork())
		_exit(request() % 100);
	wait(&status);
	return status;
}

#ifdef __x86_64__
/* Its table lies among its instructions, and reads as calls. Another function gives its address. */
__asm__(".text; .type holds_table, @function; holds_table: ret\n"
	"table: .byte 0xff, 0x10, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0x90, 0xc3; .size holds_table, . - "
	"holds_table");
extern const volatile unsigned char table[] __attribute__((visibility("hidden")));
#else
static const unsigned char table[] = { 0xff, 0x10, 0x90 };
#endif

/* The warm-up reserves about as much memory as there is code. */
__asm__(".text; .fill 1 << 20, 4, 0");

static long mapped_size;

/* Asks for all but 2 MiB of what a new limit leaves to the program as it was born. */
static long map_under_limit(void)
{
	struct rlimit limit = { mapped_size + (100 << 20), RLIM_INFINITY };

	setrlimit(RLIMIT_AS, &limit);
	return mmap(NULL, 98 << 20, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}

static long serve(int command)
{
	pthread_t thread;

	switch (command) {
	case 'r':
		return request();
	case 'f':
		return request_in_child();
	case 'l':
		return loop(5000);
	case 'p':
		in_loop = traced_leaf;
		return 0;
	case 't':
		return pthread_create(&thread, NULL, sleep_for_ever, NULL);
	case 'b':
		return pthread_create(&thread, NULL, keep_looping, NULL);
	case 'd':
		return table[2];
	case 'm':
		return map_under_limit();
	default:
		return 0;
	}
}

int main(void)
{
	char line[64];
	FILE *sizes = fopen("/proc/self/statm", "r");

	mapped_size = strtol(fgets(line, sizeof line, sizes), NULL, 10) * getpagesize();
	fclose(sizes);
	while (fgets(line, sizeof line, stdin)) {
		printf("%ld\n", serve(line[0]));
		fflush(stdout);
	}
	return 0;
}
