/*
 * USDT markers. With no argument it fires each once. Otherwise it answers each line of its input with the
 * semaphore's count: its own, or after "fork" a child's. With -DLIBRARY it is a plugin that fires when
 * loaded.
 */
#define _SDT_HAS_SEMAPHORES 1 /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEMAPHORE __attribute__((section(".probes"), visibility("hidden"))) volatile unsigned short

SEMAPHORE shop_order__placed_semaphore, shop_kinds_semaphore, shop_opened_semaphore;
long table[4] = { 100, 200, 300, 400 };
int stock = -7;

static void order(const char *item, int count)
{
	if (shop_order__placed_semaphore)
		STAP_PROBE2(shop, order__placed, item, count);
}

#ifdef LIBRARY
__attribute__((constructor)) static void loaded(void)
{
#ifdef WRITES_CODE
	char *page = (char *)loaded - (long)loaded % sysconf(_SC_PAGESIZE);

	mprotect(page, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
	mprotect(page, 1, PROT_READ | PROT_EXEC);
#endif
	order("plugin", 1);
}
#else
__attribute__((noinline)) void kinds(const long *numbers, long index, signed char small)
{
	STAP_PROBE5(shop, kinds, numbers[index], stock, table[2], small, -42);
}

static void answer(const char *line)
{
	pid_t child = strcmp(line, "fork\n") ? -1 : fork();

	if (child > 0) {
		waitpid(child, NULL, 0);
		return;
	}
	order("tea", 1);
	printf("%d\n", shop_order__placed_semaphore);
	fflush(stdout);
	if (!child)
		_exit(0);
}

int main(int argc, char **argv)
{
	char line[16];

	if (argc > 2)
		dlclose(dlopen(argv[2], RTLD_NOW));
	if (argc > 1 && strchr(argv[1], '/'))
		return !dlopen(argv[1], RTLD_NOW);
	while (argc > 1 && fgets(line, sizeof line, stdin))
		answer(line);
	STAP_PROBE(shop, opened);
	for (int i = 0; i < 3; i++)
		order("coffee", -i);
	kinds(table, argc, (signed char)-argc);
	return 0;
}
#endif
