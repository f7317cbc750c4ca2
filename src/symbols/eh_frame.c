/*
 * Reads .eh_frame, which stripping leaves in place, for the extent of each function and for its landing pads.
 * libdw interprets the same entries when a stack is unwound, but gives neither of those.
 */
#include <dwarf.h>

#include "base/worker.h"
#include "symbols/internal.h"

enum {
	ENCODING_FORMAT = 0x0f,
	ENCODING_BASE = 0x70,
	CFA_OPCODE = 0xc0, /* the bits that hold the opcode of an instruction with an inline operand */
	OPENING_INSTRUCTIONS_MAX = 64,
	ROWS_A_TURN = 128,
};

/* A row as .eh_frame_hdr holds it: two offsets from the index's base. */
struct frame_row {
	int32_t start, entry;
} __attribute__((packed));

/* The rules in force at a function's first instruction. */
struct opening {
	uint64_t cfa_register, cfa_offset;
	bool has_no_caller;
	bool has_moved_on; /* from the first address */
};

/* What the entries that share a CIE have in common. */
struct common_entry {
	address_t address; /* 0 if none has been read */
	uint8_t address_encoding, lsda_encoding;
	bool has_augmentation, is_signal_frame;
	struct opening opening;
};

/* The two that were used last. Nearly all entries have one of two: with and without handlers. */
struct common_entries {
	struct common_entry recent[2];
};

struct frame_index {
	address_t base;
	const struct frame_row *rows; /* by start */
	size_t count;
	GArray *built; /* the rows, if the file has none */
	Dwarf_CFI *cfi;
	struct common_entries commons;
	struct frame_entry latest; /* that was found: the next question is often about it too */
};

static inline uint64_t read_number(const struct module *module, struct cursor *cursor, uint8_t encoding)
{
	static const uint8_t sizes[ENCODING_FORMAT + 1] = {
		[DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8,
		[DW_EH_PE_sdata2] = 2, [DW_EH_PE_sdata4] = 4, [DW_EH_PE_sdata8] = 8,
	};
	uint8_t format = encoding & ENCODING_FORMAT;
	size_t size = sizes[format] ? sizes[format] : module->word_size;

	if (format == DW_EH_PE_uleb128 || format == DW_EH_PE_sleb128)
		return cursor_leb128(cursor, format & DW_EH_PE_signed);
	return format & DW_EH_PE_signed ? (uint64_t)cursor_signed(cursor, size)
					: cursor_unsigned(cursor, size);
}

static address_t read_pointer(const struct module *module, struct cursor *cursor, uint8_t encoding)
{
	address_t here = cursor->rest.address;
	uint64_t value = encoding == DW_EH_PE_omit ? 0 : read_number(module, cursor, encoding);

	return value && (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? here + value : value;
}

/* Consumes a record, and returns what follows its length. */
static struct cursor read_record(struct cursor *cursor)
{
	uint64_t length = cursor_unsigned(cursor, 4);

	return cursor_take(cursor, length == UINT32_MAX ? cursor_unsigned(cursor, 8) : length);
}

/* Applies instructions up to the first that moves on from the first address. */
static void opening_apply(struct opening *opening, const struct machine *machine, struct cursor instructions)
{
	for (int i = 0; i < OPENING_INSTRUCTIONS_MAX && instructions.rest.size && !opening->has_moved_on;
	     i++) {
		uint8_t opcode = cursor_unsigned(&instructions, 1);

		if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_register)
			opening->cfa_register = cursor_leb128(&instructions, false);
		if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset)
			opening->cfa_offset = cursor_leb128(&instructions, false);
		else if (opcode == DW_CFA_undefined)
			opening->has_no_caller |=
				cursor_leb128(&instructions, false) == machine->return_address;
		else if ((opcode & CFA_OPCODE) == DW_CFA_offset)
			cursor_leb128(&instructions, false);
		else if (opcode != DW_CFA_nop && opcode != DW_CFA_def_cfa_register)
			opening->has_moved_on = true;
	}
}

static bool read_common_entry(const struct module *module, address_t address, struct common_entry *common)
{
	struct cursor rest = module_cursor(module, address), record = read_record(&rest);
	uint64_t id = cursor_unsigned(&record, 4), version = cursor_unsigned(&record, 1);
	const char *augmentation = cursor_string(&record);

	*common = (struct common_entry){ .address = address,
					 .lsda_encoding = DW_EH_PE_omit,
					 .has_augmentation = *augmentation == 'z',
					 .opening = { .cfa_register = module->machine->stack_pointer,
						      .cfa_offset = module->machine->call_push } };
	cursor_leb128(&record, false); /* code alignment */
	cursor_leb128(&record, true);  /* data alignment */
	if (version == 1)	       /* return address register */
		cursor_unsigned(&record, 1);
	else
		cursor_leb128(&record, false);

	struct cursor data =
		cursor_take(&record, common->has_augmentation ? cursor_leb128(&record, false) : 0);

	for (; *augmentation && !data.failed; augmentation++) {
		if (*augmentation == 'R')
			common->address_encoding = cursor_unsigned(&data, 1);
		else if (*augmentation == 'L')
			common->lsda_encoding = cursor_unsigned(&data, 1);
		else if (*augmentation == 'P')
			read_pointer(module, &data, cursor_unsigned(&data, 1));
		else if (*augmentation == 'S')
			common->is_signal_frame = true;
	}
	opening_apply(&common->opening, module->machine, record);
	return id == 0 && !data.failed;
}

static const struct common_entry *find_common_entry(const struct module *module,
						    struct common_entries *commons, address_t address)
{
	struct common_entry *recent = commons->recent, common;

	for (size_t i = 0; i < G_N_ELEMENTS(commons->recent); i++) {
		if (address && recent[i].address == address)
			return &recent[i];
	}
	if (!read_common_entry(module, address, &common))
		return NULL;
	recent[1] = recent[0];
	recent[0] = common;
	return recent;
}

static bool starts_midway(const struct machine *machine, const struct common_entry *common,
			  struct cursor instructions)
{
	struct opening opening = common->opening;

	opening_apply(&opening, machine, instructions);
	return common->is_signal_frame || opening.has_no_caller ||
	       opening.cfa_register != machine->stack_pointer || opening.cfa_offset != machine->call_push;
}

/* False for a CIE, too. */
static bool read_entry(const struct module *module, struct common_entries *commons, struct cursor record,
		       struct frame_entry *entry)
{
	address_t here = record.rest.address;
	uint64_t distance = cursor_unsigned(&record, 4);
	const struct common_entry *common =
		distance ? find_common_entry(module, commons, here - distance) : NULL;

	if (!common)
		return false;
	entry->range.start = read_pointer(module, &record, common->address_encoding);
	entry->range.end = entry->range.start + read_number(module, &record, common->address_encoding);

	struct cursor data =
		cursor_take(&record, common->has_augmentation ? cursor_leb128(&record, false) : 0);

	entry->lsda = read_pointer(module, &data, common->lsda_encoding);
	entry->starts_midway = starts_midway(module->machine, common, record);
	return !record.failed && entry->range.start < entry->range.end;
}

/* Takes the linker's table as it is. Returns the address of .eh_frame, if the header gives it. */
static address_t index_from_header(const struct module *module, struct frame_index *index)
{
	const GElf_Phdr *segment = module_program_header(module, PT_GNU_EH_FRAME);

	if (!segment)
		return 0;

	struct cursor header = module_cursor(module, segment->p_vaddr);
	uint8_t version = cursor_unsigned(&header, 1), pointer_encoding = cursor_unsigned(&header, 1);
	uint8_t count_encoding = cursor_unsigned(&header, 1), row_encoding = cursor_unsigned(&header, 1);
	address_t entries = read_pointer(module, &header, pointer_encoding);
	uint64_t count = read_pointer(module, &header, count_encoding);

	if (version == 1 && row_encoding == (DW_EH_PE_datarel | DW_EH_PE_sdata4) &&
	    count <= header.rest.size / sizeof(struct frame_row)) {
		index->base = segment->p_vaddr;
		index->rows = (const struct frame_row *)header.rest.bytes;
		index->count = count;
	}
	return entries;
}

static int row_compare(const void *a, const void *b)
{
	const struct frame_row *left = a, *right = b;

	return (left->start > right->start) - (left->start < right->start);
}

static void index_from_entries(const struct module *module, struct frame_index *index, struct cursor entries)
{
	index->base = entries.rest.address;
	index->built = g_array_new(false, false, sizeof(struct frame_row));
	for (;;) {
		address_t address = entries.rest.address;
		struct cursor record = read_record(&entries);
		struct frame_entry entry;

		if (!record.rest.size)
			break;
		if (read_entry(module, &index->commons, record, &entry)) {
			struct frame_row row = { (int32_t)(entry.range.start - index->base),
						 (int32_t)(address - index->base) };

			g_array_append_val(index->built, row);
		}
	}
	g_array_sort(index->built, row_compare);
	index->rows = (const struct frame_row *)index->built->data;
	index->count = index->built->len;
}

static struct frame_index *frames_index(struct module *module)
{
	if (module->frames)
		return module->frames;
	module->frames = g_new0(struct frame_index, 1);

	address_t address = index_from_header(module, module->frames);
	GElf_Shdr header;

	if (module->frames->count)
		return module->frames;
	if (module_section(module, ".eh_frame", &header)) {
		struct cursor rest = module_cursor(module, header.sh_addr);

		index_from_entries(module, module->frames, cursor_take(&rest, header.sh_size));
	} else if (address) {
		index_from_entries(module, module->frames, module_cursor(module, address));
	}
	return module->frames;
}

void eh_frame_free(struct frame_index *frames)
{
	if (frames->built)
		g_array_unref(frames->built);
	if (frames->cfi)
		dwarf_cfi_end(frames->cfi);
	g_free(frames);
}

size_t eh_frame_count(struct module *module)
{
	return frames_index(module)->count;
}

static bool read_row(const struct module *module, struct common_entries *commons, size_t index,
		     struct frame_entry *entry)
{
	struct cursor rest = module_cursor(module, module->frames->base + module->frames->rows[index].entry);

	return read_entry(module, commons, read_record(&rest), entry);
}

bool eh_frame_get(struct module *module, size_t index, struct frame_entry *entry)
{
	return read_row(module, &frames_index(module)->commons, index, entry);
}

bool eh_frame_find(struct module *module, address_t address, struct frame_entry *entry)
{
	struct frame_index *frames = frames_index(module);
	size_t row = 0;

	*entry = frames->latest;
	if (range_contains(entry->range, address))
		return true;
	for (size_t count = frames->count, half; (half = count / 2); count -= half)
		row += frames->base + frames->rows[row + half].start <= address ? half : 0;
	if (!frames->count || !eh_frame_get(module, row, entry) || !range_contains(entry->range, address))
		return false;
	frames->latest = *entry;

	/* The next entry may start inside this one. */
	if (row + 1 < frames->count && entry->range.end > frames->base + frames->rows[row + 1].start)
		frames->latest.range = (struct range){ 0 };
	return true;
}

/* Returns how many call sites it has read. */
static size_t add_landing_pads(const struct module *module, const struct frame_entry *entry, GArray *pads)
{
	if (!entry->lsda)
		return 0;

	struct cursor lsda = module_cursor(module, entry->lsda);
	uint8_t base_encoding = cursor_unsigned(&lsda, 1);
	address_t base = base_encoding == DW_EH_PE_omit ? entry->range.start
							: read_pointer(module, &lsda, base_encoding);

	if (cursor_unsigned(&lsda, 1) != DW_EH_PE_omit)
		cursor_leb128(&lsda, false); /* where the types are */

	uint8_t encoding = cursor_unsigned(&lsda, 1);
	struct cursor sites = cursor_take(&lsda, cursor_leb128(&lsda, false));
	size_t count = 0;

	for (; sites.rest.size; count++) {
		read_number(module, &sites, encoding); /* start */
		read_number(module, &sites, encoding); /* length */

		address_t pad = base + read_number(module, &sites, encoding);

		cursor_leb128(&sites, false); /* action */
		if (pad != base)
			g_array_append_val(pads, pad);
	}
	return count;
}

void eh_frame_add_targets(const struct module *module, GArray *targets)
{
	struct common_entries commons = { 0 };
	size_t sites = 0, file_size = 0;

	/* Only entries that share their tables can have more call sites than the file has bytes. */
	elf_rawfile(module->elf, &file_size);
	for (size_t i = 0; i < module->frames->count && sites < file_size; i++) {
		struct frame_entry entry;

		if (i % ROWS_A_TURN == 0)
			worker_yield();
		if (read_row(module, &commons, i, &entry)) {
			g_array_append_val(targets, entry.range.start);
			sites += add_landing_pads(module, &entry, targets);
		}
	}
}

Dwarf_CFI *eh_frame_cfi(struct module *module)
{
	struct frame_index *frames = frames_index(module);

	if (!frames->cfi && frames->count)
		frames->cfi = dwarf_getcfi_elf(module->elf);
	return frames->cfi;
}
