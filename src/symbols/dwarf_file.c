/* Opens a module's DWARF and its supplement, and says what is there but cannot be read. */
#include <dwarf.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/worker.h"
#include "symbols/debuginfo.h"
#include "symbols/internal.h"
#include "symbols/sections.h"

enum { DWARF_EXPANDED_MAX_MIB = 4096 };

static void warn(struct module *module, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* One warning is enough for a module, since the remedy is mostly the same. */
static void warn(struct module *module, const char *format, ...)
{
	va_list arguments;

	if (module->has_warned)
		return;
	va_start(arguments, format);
	module->warning = g_strdup_vprintf(format, arguments);
	va_end(arguments);
	module->has_warned = true;
}

char *module_take_warning(struct module *module)
{
	return module->dwarf_reader ? NULL : g_steal_pointer(&module->warning);
}

void dwarf_file_note_missing_unit(struct module *module, Dwarf_Die *skeleton)
{
	Dwarf_Attribute name;
	const char *file = dwarf_formstring(dwarf_attr(skeleton, DW_AT_dwo_name, &name)
						    ?: dwarf_attr(skeleton, DW_AT_GNU_dwo_name, &name));

	warn(module,
	     "%s has split debug information that is missing or unreadable%s%s, so some of its functions "
	     "show no values; put its .dwo files or its .dwp package beside it",
	     module->name, file && !module->split_units ? ", such as " : "",
	     file && !module->split_units ? file : "");
}

int dwarf_file_expand(int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool uses_zstd = sections_use_zstd(elf);
	g_autoptr(GHashTable) sections = uses_zstd ? sections_read(elf) : NULL;
	int copy = !uses_zstd ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : sections ? sections_write(sections, elf) : -1;

	elf_end(elf);
	return copy;
}

/* Closes fd, which may be -1. The file stays mapped. */
static Dwarf *begin(int fd)
{
	Dwarf *dwarf = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);

	if (dwarf)
		elf_cntl(dwarf_getelf(dwarf), ELF_C_FDREAD);
	if (fd >= 0)
		close(fd);
	return dwarf;
}

static bool has_skeletons(Dwarf *dwarf)
{
	uint8_t type = 0;

	for (Dwarf_CU *unit = NULL;
	     type != DW_UT_skeleton && dwarf_get_units(dwarf, unit, &unit, NULL, &type, NULL, NULL) == 0;)
		;
	return type == DW_UT_skeleton;
}

/* Takes the place of dwarf. path is that of the file that it came from. */
static Dwarf *with_split_units(struct module *module, Dwarf *dwarf, const char *path, bool was_expanded)
{
	if (!has_skeletons(dwarf))
		return dwarf;
	debugfile_find_package(module);

	GHashTable *sections =
		module->package.fd >= 0 || was_expanded ? sections_read(dwarf_getelf(dwarf)) : NULL;

	if (!sections)
		return dwarf;
	module->split_units = split_units_new(module->package.fd);
	split_units_redirect(module->split_units, dwarf, path, sections);

	Dwarf *copy = begin(sections_write(sections, dwarf_getelf(dwarf)));

	g_hash_table_unref(sections);
	dwarf_end(dwarf);
	return copy;
}

static bool has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return (section_find(elf, ".debug_info", &header) || section_find(elf, ".zdebug_info", &header)) &&
	       header.sh_type != SHT_NOBITS;
}

static void add_supplement(struct module *module, Dwarf *dwarf)
{
	if (module->supplement.fd >= 0)
		module->supplement_dwarf = begin(dwarf_file_expand(module->supplement.fd));
	if (module->supplement_dwarf) {
		named_files_forbid_supplement(module->supplement_dwarf);
		dwarf_setalt(dwarf, module->supplement_dwarf);
	} else if (module->supplement_name) {
		warn(module,
		     "the debug information of %s needs the supplement %s, which is missing or unreadable, "
		     "so its values may be unknown; install that file, or name its folder with --debug-dir",
		     module->name, module->supplement_name);
	}
}

static Dwarf *open_holder(struct module *module, int fd)
{
	g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);
	g_autofree char *path = g_file_read_link(link, NULL) ?: g_strdup(module->path);
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	bool is_present = has_dwarf(elf), uses_zstd = sections_use_zstd(elf);
	Dwarf *dwarf = begin(dwarf_file_expand(fd));
	Dwarf_CU *first;

	elf_end(elf);
	if (dwarf)
		dwarf = with_split_units(module, dwarf, path, uses_zstd);
	if (dwarf)
		add_supplement(module, dwarf);
	if (dwarf && !named_files_are_harmless(dwarf, path)) {
		warn(module,
		     "the debug information in %s names a file that is not a regular one, so it is not read",
		     path);
		dwarf_end(dwarf);
		return NULL;
	}
	if (is_present && (!dwarf || dwarf_get_units(dwarf, NULL, &first, NULL, NULL, NULL, NULL) < 0))
		warn(module,
		     "the debug information in %s is damaged or of an unknown form, so its functions show no "
		     "values; rebuild or reinstall it",
		     path);
	return dwarf;
}

static void open_bounded(struct module *module, int fd)
{
	growth_limit(DWARF_EXPANDED_MAX_MIB);
	module->dwarf = open_holder(module, fd);
	growth_end_limit();
}

static void open_separate(void *module)
{
	open_bounded(module, ((struct module *)module)->debug_file.fd);
}

/* The worker must not share the module's Elf, so it is started only for DWARF that is in another file. */
void module_read_ahead(struct module *module)
{
	debugfile_seek(module);
	if (module->has_sought_dwarf || module->debug_file.fd < 0 || has_dwarf(module->elf))
		return;
	module->has_sought_dwarf = true;
	debugfile_take_downloads(module);
	module->dwarf_reader = worker_start(open_separate, module);
}

Dwarf *debuginfo_dwarf(struct module *module)
{
	g_clear_pointer(&module->dwarf_reader, worker_join);
	if (module->has_sought_dwarf)
		return module->dwarf;
	module->has_sought_dwarf = true;
	debugfile_take_downloads(module);
	if (module->debug_file.fd >= 0 && !has_dwarf(module->elf)) {
		open_separate(module);
		return module->dwarf;
	}
	if (module->stale_debug_file && !has_dwarf(module->elf))
		warn(module, "%s is the debug file of another build of %s, so it is not read",
		     module->stale_debug_file, module->name);
	open_bounded(module, module->fd);
	return module->dwarf;
}

bool module_has_debug_info(struct module *module)
{
	if (module->has_sought_dwarf)
		return module->dwarf_reader || module->dwarf;
	debugfile_take_downloads(module);
	return module->debug_file.fd >= 0 || has_dwarf(module->elf);
}

void dwarf_file_close(struct module *module)
{
	g_clear_pointer(&module->dwarf_reader, worker_join);
	dwarf_end(module->dwarf);
	dwarf_end(module->supplement_dwarf);
	g_clear_pointer(&module->split_units, split_units_free);
	g_free(module->warning);
}
