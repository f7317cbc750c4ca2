/* Opens an ELF file and answers what its headers say. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/error.h"
#include "symbols/internal.h"

static const struct code *piece_at(GArray *pieces, address_t address)
{
	return code_find((const struct code *)pieces->data, pieces->len, address);
}

/* Sorts the pieces and removes any that is empty or overlaps an earlier one. */
static void code_order(GArray *pieces)
{
	address_t end = 0;
	size_t kept = 0;

	g_array_sort(pieces, address_compare);
	for (size_t i = 0; i < pieces->len; i++) {
		struct code piece = g_array_index(pieces, struct code, i);

		if (piece.address < end || !piece.size)
			continue;
		end = piece.address + piece.size;
		g_array_index(pieces, struct code, kept++) = piece;
	}
	g_array_set_size(pieces, kept);
}

struct cursor module_cursor(const struct module *module, address_t address)
{
	const struct code *segment = piece_at(module->segments, address);

	if (!segment)
		return (struct cursor){ .failed = true };
	return cursor_after((struct cursor){ .rest = *segment }, address - segment->address);
}

Elf_Data *module_records(const struct module *module, address_t address, uint64_t size, Elf_Type type)
{
	struct cursor bytes = module_cursor(module, address);

	if (!address || bytes.failed)
		return NULL;
	size = MIN(size, bytes.rest.size);
	return elf_getdata_rawchunk(module->elf,
				    (const char *)bytes.rest.bytes - elf_rawfile(module->elf, NULL),
				    size - size % gelf_fsize(module->elf, type, 1, EV_CURRENT), type);
}

const GElf_Phdr *module_program_header(const struct module *module, uint32_t type)
{
	for (size_t i = 0; i < module->program_headers->len; i++)
		if (g_array_index(module->program_headers, GElf_Phdr, i).p_type == type)
			return &g_array_index(module->program_headers, GElf_Phdr, i);
	return NULL;
}

Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, header) &&
		    g_strcmp0(elf_strptr(elf, names, header->sh_name), name) == 0)
			return section;
	return NULL;
}

Elf_Scn *module_section(const struct module *module, const char *name, GElf_Shdr *header)
{
	return section_find(module->elf, name, header);
}

/* Leaves the executable segments in module->code. False if the file lacks bytes that they promise. */
static bool read_segments(struct module *module)
{
	size_t count, file_size;
	const uint8_t *file = (const uint8_t *)elf_rawfile(module->elf, &file_size);

	if (!file || elf_getphdrnum(module->elf, &count) != 0)
		return false;
	for (size_t i = 0; i < count; i++) {
		GElf_Phdr header;

		if (!gelf_getphdr(module->elf, (int)i, &header))
			return false;
		g_array_append_val(module->program_headers, header);
		if (header.p_type != PT_LOAD || !header.p_filesz)
			continue;
		if (header.p_offset > file_size || header.p_filesz > file_size - header.p_offset ||
		    header.p_vaddr > UINT64_MAX - MAX(header.p_filesz, header.p_memsz))
			return false;

		struct code segment = { header.p_vaddr, file + header.p_offset, header.p_filesz };

		g_array_append_val(module->segments, segment);
		if (header.p_flags & PF_X)
			g_array_append_val(module->code, segment);
	}
	code_order(module->segments);
	code_order(module->code);
	return module->segments->len > 0;
}

/* An executable segment may hold headers and constants as well. Sections tell them from instructions. */
static void narrow_code_to_sections(struct module *module)
{
	g_autoptr(GArray) sections = g_array_new(false, false, sizeof(struct code));

	for (Elf_Scn *section = NULL; (section = elf_nextscn(module->elf, section));) {
		GElf_Shdr header;

		if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
		    !piece_at(module->code, header.sh_addr))
			continue;

		struct cursor rest = module_cursor(module, header.sh_addr);
		struct cursor bytes = cursor_take(&rest, header.sh_size);

		if (bytes.rest.size)
			g_array_append_val(sections, bytes.rest);
	}
	if (!sections->len)
		return;
	code_order(sections);
	g_array_unref(module->code);
	module->code = g_steal_pointer(&sections);
}

void module_exclude(struct module *module, struct range range, enum exclusion_kind kind, const char *name)
{
	/* Each round takes the part of the range that one piece of code holds. */
	for (size_t i = module->code->len; range.start < range.end && i-- > 0;) {
		struct code *piece = &g_array_index(module->code, struct code, i);
		struct cursor after = { .rest = *piece };
		address_t start = MAX(range.start, piece->address);
		address_t end = MIN(range.end, piece->address + piece->size);

		if (start >= end)
			continue;
		piece->size = cursor_take(&after, start - piece->address).rest.size;

		struct exclusion exclusion = { cursor_take(&after, end - start).rest, kind, name };

		g_array_append_val(module->exclusions, exclusion);
		g_array_append_val(module->code, after.rest);
	}
	code_order(module->code);
}

static bool read_header(struct module *module, GError **error)
{
	const GElf_Ehdr *header = &module->header;
	struct stat status;

	if (fstat(module->fd, &status) == 0 && status.st_size > (off_t)ELF_SIZE_MAX_GIB << 30)
		return fail(error, ERROR_FAILED,
			    "%s is larger than %d GiB; move its debug information to split units",
			    module->path, ELF_SIZE_MAX_GIB);
	elf_version(EV_CURRENT);
	module->elf = elf_begin(module->fd, ELF_C_READ_MMAP, NULL);
	if (!module->elf || !gelf_getehdr(module->elf, &module->header))
		return fail(error, ERROR_FAILED, "%s is not an ELF file; name a compiled program or library",
			    module->path);
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return fail(error, ERROR_FAILED,
			    "%s is an object or core file; name a linked program or library", module->path);
	module->machine = machine_find(header->e_machine);
	if (!module->machine || header->e_ident[EI_DATA] != ELFDATA2LSB)
		return fail(error, ERROR_FAILED,
			    "%s is for another processor (ELF machine %u); use a build for this one",
			    module->path, header->e_machine);
	module->word_size = header->e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;
	return true;
}

struct module *module_open(int fd, const char *path, const char *root, GError **error)
{
	g_autoptr(Module) module = g_new0(struct module, 1);

	module->fd = fd;
	module->path = g_strdup(path);
	module->debug_file.fd = module->supplement.fd = module->package.fd = -1;
	module->program_headers = g_array_new(false, false, sizeof(GElf_Phdr));
	module->segments = g_array_new(false, false, sizeof(struct code));
	module->code = g_array_new(false, false, sizeof(struct code));
	module->exclusions = g_array_new(false, false, sizeof(struct exclusion));
	module->strings = g_string_chunk_new(BUFSIZ);
	if (!read_header(module, error))
		return NULL;
	if (!read_segments(module)) {
		fail(error, ERROR_FAILED, "%s is damaged or cut short; rebuild or reinstall it", path);
		return NULL;
	}
	module->extent = segments_extent(module->program_headers);
	narrow_code_to_sections(module);
	dynamic_open(module);
	module->sections = g_array_copy(module->code);
	debugfile_open(module, root ? root : "/");

	/* An interpreter proves nothing: libc names one too. */
	module->is_executable = module->header.e_type == ET_EXEC || dynamic_has(module, DT_DEBUG) ||
				(dynamic_value(module, DT_FLAGS_1) & DF_1_PIE);
	module->has_private_names = module->is_executable && !functions_are_stripped(module);
	/* Events hold on to the name, and the file may be overwritten meanwhile. */
	module->name = g_string_chunk_insert(module->strings,
					     dynamic_string(module, dynamic_value(module, DT_SONAME)));
	if (!*module->name) {
		const char *slash = strrchr(module->path, '/');

		module->name = slash ? slash + 1 : module->path;
	}
	return g_steal_pointer(&module);
}

struct module *module_open_path(const char *path, GError **error)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	if (fd < 0) {
		fail(error, ERROR_FAILED, "cannot open %s: %s; check the path", path, g_strerror(errno));
		return NULL;
	}
	return module_open(fd, path, "/", error);
}

void module_close(struct module *module)
{
	if (!module)
		return;

	GArray *arrays[] = { module->program_headers, module->segments,	   module->code,
			     module->own_symbols,     module->all_symbols, module->unnamed,
			     module->imports,	      module->targets,	   module->units,
			     module->unit_spans,      module->marks,	   module->exclusions,
			     module->objects,	      module->sections };

	for (size_t i = 0; i < G_N_ELEMENTS(arrays); i++)
		if (arrays[i])
			g_array_unref(arrays[i]);
	g_clear_pointer(&module->by_name, g_hash_table_unref);
	g_clear_pointer(&module->namesakes, g_ptr_array_unref);
	g_clear_pointer(&module->function_spans, g_hash_table_unref);
	g_clear_pointer(&module->own_clusters, clusters_free);
	g_clear_pointer(&module->all_clusters, clusters_free);
	g_clear_pointer(&module->frames, eh_frame_free);
	g_clear_pointer(&module->choices, g_array_unref);
	g_clear_pointer(&module->readable_names, g_hash_table_unref);
	g_clear_pointer(&module->runtime_types, runtime_types_free);
	g_free(module->go_table);
	dwarf_file_close(module);
	debugfile_close(module);
	elf_end(module->elf);
	close(module->fd);
	g_string_chunk_free(module->strings);
	g_free(module->path);
	g_free(module);
}

const char *module_path(const struct module *module)
{
	return module->path;
}

const char *module_name(const struct module *module)
{
	return module->name;
}

const char *module_build_id(const struct module *module)
{
	return module->build_id;
}

int module_machine(const struct module *module)
{
	return module->header.e_machine;
}

unsigned module_word_size(const struct module *module)
{
	return module->word_size;
}

address_t module_entry(const struct module *module)
{
	return module->header.e_entry;
}

char *module_interpreter(const struct module *module)
{
	const GElf_Phdr *header = module_program_header(module, PT_INTERP);
	struct cursor text = header ? module_cursor(module, header->p_vaddr) : (struct cursor){ 0 };

	return text.rest.size ? g_strndup((const char *)text.rest.bytes, MIN(text.rest.size, PATH_MAX))
			      : NULL;
}

bool module_is_static(const struct module *module)
{
	return module->is_executable && !module_program_header(module, PT_INTERP);
}

bool module_has_text_relocations(const struct module *module)
{
	return dynamic_has(module, DT_TEXTREL) || (dynamic_value(module, DT_FLAGS) & DF_TEXTREL);
}

bool module_names_auditor(const struct module *module)
{
	return dynamic_has(module, DT_AUDIT) || dynamic_has(module, DT_DEPAUDIT);
}

struct range segments_extent(const GArray *headers)
{
	struct range extent = { UINT64_MAX, 0 };

	for (size_t i = 0; i < headers->len; i++) {
		const GElf_Phdr *header = &g_array_index(headers, GElf_Phdr, i);

		if (header->p_type == PT_LOAD) {
			extent.start = MIN(extent.start, header->p_vaddr);
			extent.end = MAX(extent.end, header->p_vaddr + header->p_memsz);
		}
	}
	return extent;
}

bool segments_bias(const GArray *headers, struct range mapping, uint64_t offset, address_t *bias)
{
	struct range mapped = { offset, offset + (mapping.end - mapping.start) };
	uint64_t page_mask = ~((uint64_t)getpagesize() - 1);
	bool found = false;

	/* Two segments can share a page of the file. Of those, the mapping is the one that starts in it. */
	for (size_t i = 0; i < headers->len; i++) {
		const GElf_Phdr *header = &g_array_index(headers, GElf_Phdr, i);
		struct range stored = { header->p_offset, header->p_offset + header->p_filesz };

		if (header->p_type != PT_LOAD || !(header->p_flags & PF_X) || !range_overlaps(mapped, stored))
			continue;
		if (!found || (stored.start & page_mask) == offset)
			*bias = mapping.start - offset + header->p_offset - header->p_vaddr;
		found = true;
	}
	return found;
}

struct range module_extent(const struct module *module)
{
	return module->extent;
}

struct range module_constant_extent(const struct module *module)
{
	const GElf_Phdr *relro = module_program_header(module, PT_GNU_RELRO);
	struct range extent = module_extent(module);

	for (size_t i = 0; i < module->program_headers->len; i++) {
		const GElf_Phdr *header = &g_array_index(module->program_headers, GElf_Phdr, i);
		bool starts_sealed = relro && relro->p_vaddr == header->p_vaddr;

		if (header->p_type == PT_LOAD && header->p_flags & PF_W)
			extent.end = MIN(extent.end, header->p_vaddr + (starts_sealed ? relro->p_memsz : 0));
	}
	return extent;
}

bool module_bias(const struct module *module, struct range mapping, uint64_t offset, address_t *bias)
{
	return segments_bias(module->program_headers, mapping, offset, bias);
}

const struct code *module_sections(const struct module *module, size_t *count)
{
	*count = module->sections->len;
	return (const struct code *)module->sections->data;
}

/* The searches may read the whole file, and a trace of syscalls asks about the code of very few modules. */
static inline void find_exclusions(struct module *module)
{
	if (module->has_sought_exclusions)
		return;
	module->has_sought_exclusions = true;
	v8_exclude_builtins(module);
	fips_exclude_modules(module);
}

const struct code *module_code(struct module *module, size_t *count)
{
	find_exclusions(module);
	*count = module->code->len;
	return (const struct code *)module->code->data;
}

const struct code *module_code_at(struct module *module, address_t address)
{
	find_exclusions(module);
	return piece_at(module->code, address);
}

const struct exclusion *module_exclusions(struct module *module, size_t *count)
{
	find_exclusions(module);
	*count = module->exclusions->len;
	return (const struct exclusion *)module->exclusions->data;
}

const struct exclusion *module_exclusion_at(struct module *module, address_t address)
{
	find_exclusions(module);
	for (size_t i = 0; i < module->exclusions->len; i++) {
		const struct exclusion *exclusion = &g_array_index(module->exclusions, struct exclusion, i);

		if (address - exclusion->code.address < exclusion->code.size)
			return exclusion;
	}
	return NULL;
}

const struct code *module_any_code_at(struct module *module, address_t address)
{
	const struct exclusion *exclusion = module_exclusion_at(module, address);

	return exclusion ? &exclusion->code : module_code_at(module, address);
}

const struct code *module_segments(struct module *module, size_t *count)
{
	*count = module->segments->len;
	return (const struct code *)module->segments->data;
}
