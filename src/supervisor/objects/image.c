#include "supervisor/objects/image.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/worker.h"
#include "linux-gnu/mapped_file.h"
#include "linux-gnu/scheduler.h"
#include "supervisor/selection/vdso.h"
#include "symbols/late_names.h"
#include "symbols/loaded.h"

static void image_free(void *data)
{
	struct image *image = data;

	for (size_t i = 0; i < G_N_ELEMENTS(image->entries); i++)
		g_clear_pointer(&image->entries[i], g_ptr_array_unref);
	g_clear_pointer(&image->import_uses, g_array_unref);
	g_clear_pointer(&image->taken, g_hash_table_unref);
	if (image->history)
		g_hash_table_unref(image->history->by_image);
	g_free(image->history);
	if (image->runtime)
		image->free_runtime(image->runtime);
	g_clear_pointer(&image->surveyor, worker_join);
	if (image->survey)
		image->arch->isa->patcher->survey_free(image->survey);
	if (image->bare_survey)
		image->arch->isa->patcher->survey_free(image->bare_survey);
	g_clear_pointer(&image->module, module_close);
	g_free(image);
}

GHashTable *images_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, image_free);
}

static struct image *image_new(struct session *session, pid_t tid, int fd, const char *path)
{
	g_autofree char *root = proc_root(tid);
	g_autoptr(GError) error = NULL;
	struct image *image = g_new0(struct image, 1);

	image->module = module_open(fd, path, root, &error);
	if (image->module)
		image->arch = arch_of_machine(module_machine(image->module), module_word_size(image->module));
	else
		session_warn(session, "%s", error->message);
	if (!image->arch)
		g_clear_pointer(&image->module, module_close);
	return image;
}

/* Leaves the head empty if the start of the file is not mapped. */
static void read_head(const struct memory_reader *memory, const GArray *areas,
		      const struct proc_mapping *area, struct loaded_head *head)
{
	for (size_t i = area - (const struct proc_mapping *)areas->data + 1; i--;) {
		const struct proc_mapping *below = &g_array_index(areas, struct proc_mapping, i);

		if (below->offset == 0 && proc_mappings_share_file(below, area)) {
			memory->read(memory->context, below->range.start, head->bytes, sizeof head->bytes);
			return;
		}
	}
}

static bool is_loaded_file(void *head, int fd, bool is_same_inode)
{
	return loaded_compare(head, fd) >= (is_same_inode ? LIKENESS_POSSIBLE : LIKENESS_SAME_BUILD);
}

/* A build may rewrite a program in place and run it again, and an inode's number may be used again. */
static char *key_of(int fd, const struct proc_mapping *area, const struct loaded_head *head)
{
	g_autoptr(GBytes) bytes = g_bytes_new_static(head->bytes, sizeof head->bytes);
	struct stat file;

	if (fd < 0 || fstat(fd, &file) < 0)
		return g_strdup_printf("%" PRIx64 " %" PRIx64 " %x", area->device, area->inode,
				       g_bytes_hash(bytes));
	return g_strdup_printf("%jx %jx %jx %jx.%lx", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino,
			       (uintmax_t)file.st_size, (uintmax_t)file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
}

/* The kernel maps its whole file. Each word size has its own. */
static struct image *open_vdso(struct session *session, pid_t tid, const struct memory_reader *memory,
			       struct range range)
{
	size_t size = range.end - range.start;
	g_autofree uint8_t *bytes = g_malloc(size);

	if (memory->read(memory->context, range.start, bytes, size) != size)
		return NULL;
	g_autofree char *key = g_compute_checksum_for_data(G_CHECKSUM_MD5, bytes, size);
	struct image *image = g_hash_table_lookup(session->caches.images, key);
	int fd = image ? -1 : memfd_create("vdso", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, bytes, size) == (ssize_t)size)
		g_hash_table_insert(session->caches.images, g_steal_pointer(&key),
				    image = image_new(session, tid, fd, VDSO_PATH));
	else if (fd >= 0)
		close(fd);
	return image && image->module ? image : NULL;
}

/* The file that a mapping has turned out to be. */
struct sighting {
	struct image *image;
	int fd; /* the module's */
	const char *key;
	struct loaded_head head;
};

GHashTable *image_sightings_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

/* While we have a file open, no other gets its inode. */
static bool is_seen_again(const struct sighting *sighting, const struct proc_mapping *area,
			  const struct loaded_head *head)
{
	g_autofree char *key = key_of(sighting->fd, area, head);

	return *head->bytes && !memcmp(head, &sighting->head, sizeof *head) &&
	       g_str_equal(key, sighting->key);
}

struct image *image_open(struct session *session, pid_t tid, const struct memory_reader *memory,
			 const GArray *areas, const struct proc_mapping *area)
{
	struct loaded_head head = { 0 };

	if (g_str_equal(area->path, VDSO_PATH))
		return open_vdso(session, tid, memory, area->range);
	read_head(memory, areas, area, &head);

	g_autofree char *name =
		g_strdup_printf("%" PRIx64 " %" PRIx64 " %s", area->device, area->inode, area->path);
	const struct sighting *sighting = g_hash_table_lookup(session->caches.sightings, name);

	if (sighting && is_seen_again(sighting, area, &head))
		return sighting->image;

	int fd = mapped_file_open(tid, area, is_loaded_file, &head);
	g_autofree char *key = key_of(fd, area, &head);
	struct image *image = g_hash_table_lookup(session->caches.images, key);

	if (image) {
		if (fd >= 0)
			close(fd);
		return image->module ? image : NULL;
	}
	g_autofree char *path = mapped_file_path(tid, area);

	if (fd < 0) {
		fd = loaded_copy(&head, memory, area->range, area->offset);
		session_warn(session, "%s was deleted or replaced, or is unreadable, so %s%s", path,
			     fd < 0 ? "its functions are not traced"
				    : "its names come from memory and any separate debug file",
			     geteuid() ? "; run as root to read the original" : "");
	}
	if (fd < 0)
		return NULL;
	image = image_new(session, tid, fd, path);
	if (image->module)
		g_hash_table_insert(session->caches.sightings, g_steal_pointer(&name),
				    g_memdup2(&(struct sighting){ image, fd, key, head }, sizeof *sighting));
	g_hash_table_insert(session->caches.images, g_steal_pointer(&key), image);
	return image->module ? image : NULL;
}

static int compare_slot(const void *slot, const void *import)
{
	return compare_numbers(*(const address_t *)slot, ((const struct import *)import)->slot);
}

const struct import *image_import_at(const struct image *image, address_t slot)
{
	size_t count;
	const struct import *imports = module_imports(image->module, &count);

	if (slot_is_based(slot))
		slot = image->slot_base ? (uint32_t)(image->slot_base + slot) : 0;
	return count ? bsearch(&slot, imports, count, sizeof *imports, compare_slot) : NULL;
}

const GArray *image_import_uses(struct image *image, const struct isa *isa)
{
	if (image->import_uses)
		return image->import_uses;
	size_t import_count, code_count;
	const struct import *imports = module_imports(image->module, &import_count);
	const struct code *code = module_code(image->module, &code_count);
	g_autoptr(GArray) uses = g_array_new(false, false, sizeof(struct slot_use));

	for (size_t i = 0; import_count && i < code_count; i++) {
		struct range slots = { imports[0].slot, imports[import_count - 1].slot + 1 };

		isa->find_slot_uses(code[i], slots, uses);
		if (isa->find_slot_base && !image->slot_base)
			image->slot_base = isa->find_slot_base(code[i], slots);
	}

	image->import_uses = g_array_new(false, false, sizeof(struct import_use));
	for (unsigned i = 0; i < uses->len; i++) {
		struct import_use use = { .use = g_array_index(uses, struct slot_use, i) };

		use.import = image_import_at(image, use.use.slot);

		/* A load from such an offset may be of any field, so it is not taken for a stub's. */
		if (use.import && use.import->kind == IMPORT_JUMP_SLOT && slot_is_based(use.use.slot) &&
		    use.use.flow == FLOW_NEXT)
			continue;
		if (use.import &&
		    (use.import->kind != IMPORT_IRELATIVE ||
		     (use.import->name && use.use.flow != FLOW_NEXT && !module_is_static(image->module))))
			g_array_append_val(image->import_uses, use);
	}
	return image->import_uses;
}

struct code image_code(const struct image *image, struct range range)
{
	const struct code *code = module_code_at(image->module, range.start);

	if (!code)
		return (struct code){ range.start, NULL, 0 };
	size_t offset = range.start - code->address;

	return (struct code){ range.start, code->bytes + offset,
			      MIN(range.end - range.start, code->size - offset) };
}

struct instruction image_first_transfer(const struct image *image, struct range *rest)
{
	struct instruction next = { .flow = FLOW_NEXT };

	while (next.flow == FLOW_NEXT && image->arch->isa->decode(image_code(image, *rest), &next))
		rest->start += next.size;
	return next;
}

static bool function_range(void *module, address_t address, struct range *range)
{
	return module_function_range(module, address, range);
}

static void make_survey(void *data)
{
	struct image *image = data;
	struct survey_input input = { .function_range = function_range, .context = image->module };

	input.code = module_code(image->module, &input.code_count);
	input.segments = module_segments(image->module, &input.segment_count);
	input.indirect_targets = module_indirect_targets(image->module, &input.indirect_target_count);
	image->survey = image->arch->isa->patcher->survey_new(&input);
	image->arch->isa->patcher->survey_prepare(image->survey);
}

void image_begin_survey(struct image *image)
{
	if (image->surveyor || image->survey)
		return;
	image->defers_survey = false;
	module_prepare_targets(image->module);
	image->surveyor = (scheduler_has_spare_cpu() ? worker_start_aside : worker_start)(make_survey, image);
}

struct survey *image_survey(struct image *image, bool may_wait)
{
	image->defers_survey = false;
	if (!may_wait)
		image_begin_survey(image);
	if (image->surveyor && !may_wait && !worker_is_done(image->surveyor))
		return NULL;
	g_clear_pointer(&image->surveyor, worker_join);
	if (!image->survey)
		make_survey(image);
	return image->survey;
}

struct survey *image_bare_survey(struct image *image)
{
	struct survey_input input = { 0 };

	input.code = module_code(image->module, &input.code_count);
	return image->bare_survey = image->bare_survey ?: image->arch->isa->patcher->survey_new(&input);
}

bool image_writes_buffer_register(struct image *image, const struct isa *isa)
{
	size_t count;
	const struct code *code = module_sections(image->module, &count);

	if (image->buffer_use == BUFFER_UNKNOWN) {
		image->buffer_use = BUFFER_LEFT_ALONE;
		for (size_t i = 0; isa->writes_buffer_register && i < count; i++) {
			if (isa->writes_buffer_register(code[i]))
				image->buffer_use = BUFFER_WRITTEN;
		}
	}
	return image->buffer_use == BUFFER_WRITTEN;
}

bool image_is_c_library(const struct image *image)
{
	return g_str_has_prefix(module_name(image->module), "libc.so");
}

bool image_leaves_lines(struct image *image, const struct session *session)
{
	if (image->lines == LINES_UNDECIDED) {
		bool is_system =
			image_is_c_library(image) || g_str_has_prefix(module_name(image->module), "ld-linux");

		image->lines = (session->wants & WANT_LINES_LATER) && is_system &&
					       late_names_can_find(module_build_id(image->module))
				       ? LINES_LATER
				       : LINES_NOW;
	}
	return image->lines == LINES_LATER;
}
