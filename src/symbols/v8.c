/*
 * Finds V8's built-in functions, which it copies to other memory and runs there. A probe would be copied with
 * them, to an address that the tracer knows nothing of.
 *
 * Without symbols they are found from the block of constants that describes them. It starts with three hashes
 * and has a row for each built-in, which starts with its offset and length. The size of all the code and the
 * size of the block follow the block.
 */
#include "symbols/internal.h"

enum {
	HOST_SIZE_MIN = 8 << 20, /* no module with less code holds V8 */
	CODE_SIZE_MIN = 256 << 10,
	CODE_SIZE_MAX = 16 << 20,
	BLOCK_SIZE_MIN = 16 << 10,
	BLOCK_SIZE_MAX = 1 << 20,
	HASHES = 3,
	ROW_SIZE_MIN = 8,
	ROW_SIZE_MAX = 32,
	ROWS_CHECKED = 64,
	BUILTIN_ALIGNMENT = 32,
	FILLER = 0xcc,	  /* at least one follows each built-in, on every processor */
	SEARCHES_MAX = 4, /* each reads all of the module's code */
};

struct layout {
	uint32_t code_size;
	struct row {
		uint32_t offset, length;
	} rows[ROWS_CHECKED];
};

static bool read_rows(struct cursor table, size_t row_size, struct layout *layout)
{
	for (struct row *row = layout->rows; row < layout->rows + ROWS_CHECKED; row++) {
		struct cursor fields = cursor_take(&table, row_size);

		row->offset = cursor_unsigned(&fields, sizeof row->offset);
		row->length = cursor_unsigned(&fields, sizeof row->length);
		if (row->offset % BUILTIN_ALIGNMENT != 0 || !row->length ||
		    (uint64_t)row->offset + row->length >= layout->code_size ||
		    (row > layout->rows && row->offset == row[-1].offset))
			return false;
	}
	return true;
}

/* Whether a block ends at this offset in constants, which has room for the two sizes after it. */
static bool read_layout(const struct module *module, struct code constants, size_t end, struct layout *layout)
{
	uint32_t sizes[2];

	memcpy(sizes, constants.bytes + end, sizeof sizes);
	if (sizes[0] < CODE_SIZE_MIN || sizes[0] > CODE_SIZE_MAX || sizes[0] % BUILTIN_ALIGNMENT != 0 ||
	    sizes[1] < BLOCK_SIZE_MIN || sizes[1] > MIN(BLOCK_SIZE_MAX, end))
		return false;

	address_t block = (constants.address + end - sizes[1]) & ~(address_t)(sizeof(uint64_t) - 1);
	struct cursor table = module_cursor(module, block + HASHES * module->word_size);

	layout->code_size = sizes[0];
	for (size_t row_size = ROW_SIZE_MIN; row_size <= ROW_SIZE_MAX; row_size += sizeof(uint32_t))
		if (read_rows(table, row_size, layout))
			return true;
	return false;
}

static bool fits(const struct layout *layout, const uint8_t *code)
{
	for (const struct row *row = layout->rows; row < layout->rows + ROWS_CHECKED; row++)
		if (code[row->offset + row->length] != FILLER || code[row->offset] == FILLER)
			return false;
	return true;
}

static bool find_code(const struct module *module, const struct layout *layout, struct range *range)
{
	for (size_t i = 0; i < module->code->len; i++) {
		struct code code = g_array_index(module->code, struct code, i);

		for (size_t at = -code.address % BUILTIN_ALIGNMENT; at + layout->code_size <= code.size;
		     at += BUILTIN_ALIGNMENT) {
			if (fits(layout, code.bytes + at)) {
				*range = (struct range){ code.address + at,
							 code.address + at + layout->code_size };
				return true;
			}
		}
	}
	return false;
}

/* V8 cannot do without mprotect. A build in several libraries has that in another part of V8. */
static bool may_hold_v8(struct module *module)
{
	return dynamic_may_use(module, "mprotect") || dynamic_may_use(module, "_ZN2v8");
}

static bool find_by_layout(struct module *module, struct range *range)
{
	size_t code_size = 0, searches = 0;
	struct layout layout;
	GElf_Shdr header;

	for (size_t i = 0; i < module->code->len; i++)
		code_size += g_array_index(module->code, struct code, i).size;
	if (code_size < HOST_SIZE_MIN || !may_hold_v8(module) || !module_section(module, ".rodata", &header))
		return false;

	struct cursor rest = module_cursor(module, header.sh_addr);
	struct code constants = cursor_take(&rest, header.sh_size).rest;

	for (size_t end = 0; end + sizeof(uint64_t) <= constants.size && searches < SEARCHES_MAX;
	     end += sizeof(uint32_t)) {
		if (!read_layout(module, constants, end, &layout))
			continue;
		if (find_code(module, &layout, range))
			return true;
		searches++;
	}
	return false;
}

static bool find_by_symbols(const struct module *module, struct range *range)
{
	GElf_Sym start, size;

	if (!functions_raw_symbol(module, "v8_Default_embedded_blob_code_", STT_NOTYPE, &start) ||
	    !functions_raw_symbol(module, "v8_Default_embedded_blob_code_size_", STT_NOTYPE, &size))
		return false;

	struct cursor size_field = module_cursor(module, size.st_value);

	*range = (struct range){ start.st_value, start.st_value + cursor_unsigned(&size_field, 4) };
	return true;
}

void v8_exclude_builtins(struct module *module)
{
	struct range range;

	/* In V8 10 and before, the symbol is a pointer's, among the data. */
	if ((find_by_symbols(module, &range) && module_code_at(module, range.start)) ||
	    find_by_layout(module, &range))
		module_exclude(module, range, EXCLUSION_COPIED, "V8's built-ins");
}
