/* Has libdwfl read the symbols of a module's debug file, or of its MiniDebugInfo. */
#include <fcntl.h>
#include <unistd.h>

#include "symbols/internal.h"

enum { SYMBOLS_EXPANDED_MAX_MIB = 256 };

static int find_debuginfo(Dwfl_Module *view, void **userdata, const char *name, Dwarf_Addr base,
			  const char *file_name, const char *link, GElf_Word checksum, char **found_path)
{
	struct module *module = *userdata;

	if (!module->dwarf_reader)
		debugfile_take_downloads(module);
	if (module->debug_file.fd < 0)
		return -1;
	*found_path = g_strdup(module->debug_file.path);
	return fcntl(module->debug_file.fd, F_DUPFD_CLOEXEC, 0);
}

Dwfl_Module *debugfile_module(struct module *module)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = find_debuginfo };

	if (module->dwfl)
		return module->dwfl_module;
	module->dwfl = dwfl_begin(&callbacks);

	int fd = fcntl(module->fd, F_DUPFD_CLOEXEC, 0);
	void **userdata;

	if (fd < 0)
		return NULL;
	module->dwfl_module = dwfl_report_elf(module->dwfl, module->name, module->path, fd, 0, true);
	if (!module->dwfl_module) {
		close(fd);
		return NULL;
	}
	dwfl_module_info(module->dwfl_module, &userdata, NULL, NULL, NULL, NULL, NULL, NULL);
	*userdata = module;
	dwfl_report_end(module->dwfl, NULL, NULL);
	return module->dwfl_module;
}

int debugfile_count_symbols(struct module *module)
{
	Dwfl_Module *view = debugfile_module(module);

	growth_limit(SYMBOLS_EXPANDED_MAX_MIB);

	int count = dwfl_module_getsymtab(view);

	growth_end_limit();
	return count;
}

/* With neither source, libdwfl offers the dynamic symbols again. */
const char *debugfile_symbol(struct module *module, int index, GElf_Sym *raw)
{
	GElf_Addr address;
	Elf *source = NULL;
	const char *name =
		dwfl_module_getsym_info(module->dwfl_module, index, raw, &address, NULL, &source, NULL);

	return name && source != dwfl_module_getelf(module->dwfl_module, &address) ? name : NULL;
}
