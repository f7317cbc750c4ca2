/* A plug-in that takes symbols from its host, and so is linked without learning their types. */
#ifdef PLUGIN
extern const unsigned char host_table[];
extern int host_count;
int host_called(int), host_jumped_to(int), host_held(int);

void host_chosen_a(void), host_chosen_z(void);

int plugin_run(void)
{
	__attribute__((unused)) void (*volatile first)(void) = host_chosen_a,
						(*volatile last)(void) = host_chosen_z;
	int (*volatile held)(int) = host_held;
	int sum = host_table[0];

	for (int i = 0; i < host_count; i++)
		sum += host_called(i) + held(i);
	return host_jumped_to(sum);
}
#elif defined NAMESAKE
__attribute__((used)) static int host_table(int number)
{
	return number;
}
#else
#include <dlfcn.h>
#include <stdio.h>

/* A probe here would change what the plug-in reads. */
__asm__(".text\n.balign 16\n.globl host_table\nhost_table: .fill 16, 1, 7");

int host_count = 100;

int host_called(int number)
{
	return number;
}

int host_held(int number)
{
	return 1;
}

int host_jumped_to(int number)
{
	return -number;
}

/* Its resolver's probe is hit while the plug-in is only partly relocated. */
static void *choose(void)
{
	return host_jumped_to;
}

void host_chosen_a(void) __attribute__((ifunc("choose")));
void host_chosen_z(void) __attribute__((ifunc("choose")));

int main(int argc, char **argv)
{
	int (*run)(void) = (int (*)(void))dlsym(dlopen(argv[1], RTLD_NOW), "plugin_run");

	printf("%d\n", run());
	return 0;
}
#endif
