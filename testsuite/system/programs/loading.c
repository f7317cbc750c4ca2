/*
 * A program with code that the loader runs, and with -DLIBRARY=NAME one of its libraries. With -DAUDIT it is
 * an audit module.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#if defined AUDIT
static void ignore(int signal)
{
}

unsigned la_version(unsigned version)
{
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	signal(SIGTRAP, ignore);
	sigprocmask(SIG_BLOCK, &trap, NULL);
	return version;
}

#elif defined LIBRARY
#ifdef SPACE
char space[SPACE] = { 1 };
#endif

void greet(const char *name);

__attribute__((constructor)) static void begin(void)
{
	greet(LIBRARY);
}

#ifdef ASKS
int advise(void);

static const char *answer(void)
{
	return LIBRARY;
}

__attribute__((used)) static void *ask(void)
{
	return advise() ? answer : NULL;
}

const char *provider(void) __attribute__((ifunc("ask")));
#endif

#ifdef PROVIDES
const char *provider(void)
{
	return LIBRARY;
}
#endif

#else
const char *provider(void);

__attribute__((noinline)) void greet(const char *name)
{
	puts(name);
}

#ifdef ADVISES
/* So many functions take longer to probe than the libraries do to load. */
__asm__(".pushsection .text\n"
	".macro filler\n .type filler_\\@, %function\n filler_\\@: ret\n .size filler_\\@, . - filler_\\@\n "
	".endm\n"
	".rept 20000\n filler\n .endr\n"
	".popsection");

int advise(void)
{
	return 1;
}
#endif

#ifdef RESOLVER
static int chosen(void)
{
	return 7;
}

__attribute__((noinline, used)) static void *choose(void)
{
	return chosen;
}

int indirect(void) __attribute__((ifunc("choose")));
#endif

int main(int argc, char **argv)
{
	struct sigaction action;
	sigset_t blocked;

	if (argc > 1 && (fflush(stdout) != 0 || getchar() == EOF))
		return 1;
	greet(provider());
#ifdef RESOLVER
	printf("%d\n", indirect());
#endif
	sigaction(SIGTRAP, NULL, &action);
	sigprocmask(SIG_BLOCK, NULL, &blocked);
	printf("caught %d, blocked %d\n", action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN,
	       sigismember(&blocked, SIGTRAP));
	return 0;
}
#endif
