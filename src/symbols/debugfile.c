/*
 * Finds a module's separate debug file, its dwz supplement and its package of split units.
 *
 * libdwfl's own search knows of one root only, and ends by asking the debuginfod servers, for as long as they
 * take. This one ends in the cache of what was downloaded before.
 */
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/rooted.h"
#include "symbols/download_cache.h"
#include "symbols/internal.h"

#define DEBUG_DIRECTORY "usr/lib/debug"

enum { BUILD_ID_MAX = 64 };

/* What the user has added. Modules are opened in many places, and this holds for all of them. */
static struct {
	const GPtrArray *folders;
	const char *sysroot;
} places;

struct search {
	const struct module *module;
	const char *root;
	const void *build_id; /* what the file must have; without one, it must have the checksum */
	ssize_t build_id_size;
	uint32_t checksum;
	struct found_file *answer;
	enum {
		PROOF_USUAL,
		PROOF_SUPPLEMENT_CHECKSUM,
		PROOF_NONE
	} proof;      /* the checksum is then in build_id */
	char **stale; /* if not NULL, it gets the path of a file that fails the proof */
};

void modules_set_debug_places(const GPtrArray *folders, const char *sysroot)
{
	places.folders = folders;
	places.sysroot = sysroot;
}

/* DWARF 5's .debug_sup has a version, whether the file is the supplement, its name, and a checksum. */
static const char *read_standard_link(Elf *elf, bool of_supplement, struct code *checksum)
{
	GElf_Shdr header;
	Elf_Scn *section = section_find(elf, ".debug_sup", &header);

	if (section && header.sh_flags & SHF_COMPRESSED && header.sh_size < PATH_MAX)
		elf_compress(section, 0, 0);

	const Elf_Data *link = elf_getdata(section, NULL);

	if (!link || !link->d_buf)
		return NULL;
	struct cursor rest =
		cursor_after((struct cursor){ .rest = { 0, link->d_buf, link->d_size } }, sizeof(uint16_t));
	bool is_supplement = cursor_unsigned(&rest, 1);
	const char *name = cursor_string(&rest);

	*checksum = cursor_take(&rest, cursor_leb128(&rest, false)).rest;
	return !rest.failed && is_supplement == of_supplement ? name : NULL;
}

/* A stripped copy of a module has its build ID too. */
static bool has_names(Elf *elf)
{
	static const char *const sections[] = { ".debug_info", ".zdebug_info", ".debug_str", ".symtab" };
	GElf_Shdr header;

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		if (section_find(elf, sections[i], &header))
			return true;
	}
	return false;
}

static bool is_wanted(const struct search *search, int fd)
{
	struct stat status, own;

	if (fstat(fd, &status) != 0 || status.st_size > (off_t)ELF_SIZE_MAX_GIB << 30 ||
	    (search->module && (fstat(search->module->fd, &own) != 0 ||
				(status.st_dev == own.st_dev && status.st_ino == own.st_ino))))
		return false;

	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	const void *bytes;
	size_t size;
	bool wanted;

	if (search->proof == PROOF_NONE) {
		wanted = true;
	} else if (search->proof == PROOF_SUPPLEMENT_CHECKSUM) {
		struct code checksum;

		wanted = read_standard_link(elf, true, &checksum) &&
			 checksum.size == (size_t)search->build_id_size &&
			 memcmp(checksum.bytes, search->build_id, checksum.size) == 0;
	} else if (search->build_id_size > 0) {
		wanted = dwelf_elf_gnu_build_id(elf, &bytes) == search->build_id_size &&
			 memcmp(bytes, search->build_id, search->build_id_size) == 0 && has_names(elf);
	} else {
		bytes = elf_rawfile(elf, &size);
		wanted = bytes && crc32_z(0, bytes, size) == search->checksum;
	}
	elf_end(elf);
	return wanted;
}

int debugfile_open_regular(const char *path)
{
	return rooted_open("/", path);
}

static void try_under(struct search *search, const char *root, const char *path)
{
	int fd = root && search->answer->fd < 0 ? rooted_open(root, path) : -1;

	if (fd < 0)
		return;
	if (is_wanted(search, fd)) {
		*search->answer = (struct found_file){ fd, g_strdup(path) };
		return;
	}
	if (search->stale && !*search->stale && strcmp(path, search->module->path) != 0)
		*search->stale = g_strdup(path);
	close(fd);
}

/* Tries directory/subdirectory/name under the sysroot, the process's root and ours, unless the file is found.
 */
static void try_path(struct search *search, const char *directory, const char *subdirectory, const char *name)
{
	g_autofree char *path = g_build_filename("/", directory, subdirectory, name, NULL);

	try_under(search, places.sysroot, path);
	try_under(search, search->root, path);
	if (g_strcmp0(search->root, "/") != 0)
		try_under(search, "/", path);
}

/* The same for subdirectory/name in each of the user's folders. */
static void try_folders(struct search *search, const char *subdirectory, const char *name)
{
	for (guint i = 0; places.folders && i < places.folders->len; i++) {
		g_autofree char *folder = g_canonicalize_filename(places.folders->pdata[i], NULL);
		g_autofree char *path = g_build_filename(folder, subdirectory, name, NULL);

		try_under(search, "/", path);
	}
}

/* A file with the right build ID may have any name there. */
static void try_folders_whole(struct search *search)
{
	for (guint i = 0; places.folders && i < places.folders->len && search->build_id_size > 0; i++) {
		g_autoptr(GDir) entries = g_dir_open(places.folders->pdata[i], 0, NULL);
		g_autofree char *folder = g_canonicalize_filename(places.folders->pdata[i], NULL);

		for (const char *name;
		     entries && search->answer->fd < 0 && (name = g_dir_read_name(entries));) {
			g_autofree char *path = g_build_filename(folder, name, NULL);

			try_under(search, "/", path);
		}
	}
}

/* NULL if it is too short or too long to be a build ID. */
static char *hexadecimal(const uint8_t *build_id, ssize_t size)
{
	if (size < 2 || size > BUILD_ID_MAX)
		return NULL;

	GString *text = g_string_new(NULL);

	for (ssize_t i = 0; i < size; i++)
		g_string_append_printf(text, "%02x", build_id[i]);
	return g_string_free(text, false);
}

static void try_build_id(struct search *search)
{
	g_autofree char *id = hexadecimal(search->build_id, search->build_id_size);
	g_autofree char *name = id ? g_strdup_printf("%.2s/%s.debug", id, id + 2) : NULL;

	if (!name)
		return;
	try_folders(search, ".build-id", name);
	try_path(search, DEBUG_DIRECTORY, ".build-id", name);
}

/* build_id has room for BUILD_ID_MAX bytes. */
static void parse_build_id(struct search *search, uint8_t *build_id, const char *digits)
{
	search->build_id = build_id;
	for (; g_ascii_isxdigit(digits[0]) && g_ascii_isxdigit(digits[1]) &&
	       search->build_id_size < BUILD_ID_MAX;
	     digits += 2)
		build_id[search->build_id_size++] =
			g_ascii_xdigit_value(digits[0]) << 4 | g_ascii_xdigit_value(digits[1]);
}

static void try_cache(struct search *search)
{
	g_autofree char *id = hexadecimal(search->build_id, search->build_id_size);
	g_autofree char *path = id ? download_cache_path(id) : NULL;

	if (path)
		try_under(search, "/", path);
}

static void take_download(const struct module *module, char **missing, struct found_file *answer)
{
	uint8_t build_id[BUILD_ID_MAX];
	struct search search = { module, .answer = answer };

	if (!*missing)
		return;
	parse_build_id(&search, build_id, *missing);
	try_cache(&search);
	if (answer->fd >= 0)
		g_clear_pointer(missing, g_free);
}

int debugfile_open_by_id(const char *build_id)
{
	uint8_t bytes[BUILD_ID_MAX];
	struct found_file file = { .fd = -1 };
	struct search search = { .answer = &file };

	parse_build_id(&search, bytes, build_id);
	try_build_id(&search);
	try_folders_whole(&search);
	try_cache(&search);
	g_free(file.path);
	return file.fd;
}

static char *directory_of(const char *path)
{
	g_autofree char *absolute = g_canonicalize_filename(path, NULL);

	return g_path_get_dirname(absolute);
}

static void find_debug_file(struct module *module, struct search *search)
{
	const char *link = dwelf_elf_gnu_debuglink(module->elf, &search->checksum);
	g_autofree char *directory = directory_of(module->path),
			*own_path = g_canonicalize_filename(module->path, NULL);

	search->build_id_size = dwelf_elf_gnu_build_id(module->elf, &search->build_id);
	try_folders_whole(search);
	try_build_id(search);
	if (module->build_id) /* a sysroot may have the module unstripped */
		try_under(search, places.sysroot, own_path);
	if (!link || strchr(link, '/'))
		return;
	search->stale = &module->stale_debug_file;
	try_folders(search, "", link);
	try_folders(search, directory, link);
	try_path(search, directory, "", link);
	try_path(search, directory, ".debug", link);
	try_path(search, DEBUG_DIRECTORY, directory, link);
}

/* A package has no build ID, but each of its units has an ID that the skeleton must match. */
void debugfile_find_package(struct module *module)
{
	struct search search = { module, module->root, .answer = &module->package, .proof = PROOF_NONE };
	const char *holders[] = { module->path, module->debug_file.path };

	for (size_t i = 0; i < G_N_ELEMENTS(holders) && holders[i]; i++) {
		g_autofree char *directory = directory_of(holders[i]),
				*base = g_path_get_basename(holders[i]);
		g_autofree char *name = g_strconcat(base, ".dwp", NULL);

		try_folders(&search, "", name);
		try_path(&search, directory, "", name);
		try_path(&search, DEBUG_DIRECTORY, directory, name);
	}
}

/* The link is a name, which this returns, and then a build ID. NULL if there is no link. */
static const char *read_supplement_link(Elf *holder, struct code *build_id)
{
	GElf_Shdr header;
	const Elf_Data *link = elf_rawdata(section_find(holder, ".gnu_debugaltlink", &header), NULL);

	if (!link || !link->d_buf)
		return NULL;
	struct cursor rest = { .rest = { 0, link->d_buf, link->d_size } };
	const char *name = cursor_string(&rest);

	*build_id = rest.rest;
	return build_id->size ? name : NULL;
}

/* A relative name starts from the file that holds the link. */
static void find_supplement(struct module *module, const char *root, Elf *holder, const char *holder_path)
{
	struct code id;
	const char *standard = read_standard_link(holder, false, &id),
		   *name = standard ?: read_supplement_link(holder, &id);

	if (!name)
		return;
	struct search search = { module,
				 root,
				 id.bytes,
				 (ssize_t)id.size,
				 .answer = &module->supplement,
				 .proof = standard ? PROOF_SUPPLEMENT_CHECKSUM : PROOF_USUAL };
	g_autofree char *directory = directory_of(holder_path), *base = g_path_get_basename(name);

	try_build_id(&search);
	try_folders(&search, "", base);
	try_path(&search, g_path_is_absolute(name) ? "" : directory, "", name);
	g_free(module->supplement_name);
	module->supplement_name = g_strdup(name);
	g_free(module->missing_supplement);
	module->missing_supplement = module->supplement.fd < 0 && !standard
					     ? hexadecimal(search.build_id, search.build_id_size)
					     : NULL;
}

static void find_debug_file_supplement(struct module *module, const char *root)
{
	if (module->debug_file.fd < 0)
		return;
	Elf *separate = elf_begin(module->debug_file.fd, ELF_C_READ_MMAP, NULL);

	find_supplement(module, root, separate, module->debug_file.path);
	elf_end(separate);
}

void debugfile_seek(struct module *module)
{
	struct search search = { module, module->root, .answer = &module->debug_file };
	GElf_Shdr header;

	if (module->has_sought_debug_file)
		return;
	module->has_sought_debug_file = true;
	find_debug_file(module, &search);
	if (module->debug_file.fd < 0 && !module_section(module, ".debug_info", &header) &&
	    !module_section(module, ".zdebug_info", &header))
		module->missing_debug_file = g_strdup(module->build_id);
	find_supplement(module, module->root, module->elf, module->path);
	find_debug_file_supplement(module, module->root);
}

void debugfile_open(struct module *module, const char *root)
{
	const void *build_id = NULL;
	ssize_t size = dwelf_elf_gnu_build_id(module->elf, &build_id);

	module->build_id = hexadecimal(build_id, size);
	module->root = g_strdup(root);
	if (strcmp(root, "/") != 0 || !g_str_has_prefix(module->path, "/usr/"))
		debugfile_seek(module);
}

void debugfile_take_downloads(struct module *module)
{
	debugfile_seek(module);
	if (module->missing_debug_file) {
		take_download(module, &module->missing_debug_file, &module->debug_file);
		find_debug_file_supplement(module, "/");
	}
	take_download(module, &module->missing_supplement, &module->supplement);
}

char *debugfile_supplement_id(const char *path)
{
	int fd = rooted_open("/", path);

	if (fd < 0)
		return NULL;
	Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	struct code id;
	char *text = read_supplement_link(elf, &id) ? hexadecimal(id.bytes, (ssize_t)id.size) : NULL;

	elf_end(elf);
	close(fd);
	return text;
}

static void found_file_clear(struct found_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	g_free(file->path);
}

void debugfile_close(struct module *module)
{
	dwfl_end(module->dwfl);
	found_file_clear(&module->package);
	g_free(module->root);
	g_free(module->build_id);
	g_free(module->supplement_name);
	g_free(module->stale_debug_file);
	found_file_clear(&module->debug_file);
	found_file_clear(&module->supplement);
	g_free(module->missing_debug_file);
	g_free(module->missing_supplement);
}
