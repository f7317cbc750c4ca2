/* Usage: loop func|nested|lib|text|sys COUNT. Makes COUNT calls of one kind, and next to nothing else. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *volatile text = "a short string";

__attribute__((noipa)) long step(long n)
{
	return n * n % 65521;
}

__attribute__((noipa)) long stride(const char *name, long n)
{
	return step(n) + *name;
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;

	long count = strtol(argv[2], NULL, 10), total = 0;
	unsigned seed = 7;

	switch (argv[1][0]) {
	case 'f':
		for (long i = 0; i < count; i++)
			total += step(i);
		break;
	case 'n':
		for (long i = 0; i < count; i++)
			total += stride(text, i);
		break;
	case 'l':
		for (long i = 0; i < count; i++)
			total += rand_r(&seed);
		break;
	case 't':
		for (long i = 0; i < count; i++)
			total += strlen(text);
		break;
	default:
		for (long i = 0; i < count; i++)
			total += getppid();
	}
	return total < 0;
}
