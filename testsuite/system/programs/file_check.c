/* Compares all of its code with its file, and only exits with 3 if they differ. */
#include <stdio.h>

int main(void)
{
	extern const unsigned char __executable_start[], etext[];
	FILE *file = fopen("/proc/self/exe", "r");

	if (!file)
		return 1;
	for (const unsigned char *byte = __executable_start; byte != etext; byte++)
		if (getc(file) != *byte)
			return 3;
	return 0;
}
