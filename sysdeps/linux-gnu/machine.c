/* The processors whose ELF files can be read. */
#include "base/machine.h"

#include <glib.h>
#include <link.h>

static const struct machine *const machines[] = { &x86_64_machine, &i386_machine, &aarch64_machine };

const struct machine *machine_find(int number)
{
	for (size_t i = 0; i < G_N_ELEMENTS(machines); i++)
		if (machines[i]->number == number)
			return machines[i];
	return NULL;
}

const struct machine *machine_native(void)
{
	/* The linker defines this at the program's own ELF header. */
	extern const ElfW(Ehdr) own_header __asm__("__ehdr_start");

	return machine_find(own_header.e_machine);
}
