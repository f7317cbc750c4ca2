/* Reads the dynamic segment: its tags, its symbols and its relocations. */
#include "symbols/internal.h"

#ifndef DT_RELR /* glibc 2.36 has them */
#define DT_RELRSZ 35
#define DT_RELR 36
#endif

enum { VERSION_HIDDEN = 0x8000, DYNAMIC_TAGS_MAX = 4096 };

static bool dynamic_find(const struct module *module, int64_t wanted, uint64_t *value)
{
	struct cursor tags = module->dynamic;

	for (int i = 0; i < DYNAMIC_TAGS_MAX; i++) {
		int64_t tag = cursor_signed(&tags, module->word_size);

		*value = cursor_unsigned(&tags, module->word_size);
		if (tag == wanted || tag == DT_NULL)
			return tag == wanted;
	}
	return false;
}

uint64_t dynamic_value(const struct module *module, int64_t tag)
{
	uint64_t value;

	return dynamic_find(module, tag, &value) ? value : 0;
}

bool dynamic_has(const struct module *module, int64_t tag)
{
	uint64_t value;

	return dynamic_find(module, tag, &value);
}

/* The table that a tag points to. */
static struct cursor dynamic_table(const struct module *module, int64_t tag)
{
	address_t address = dynamic_value(module, tag);

	return address ? module_cursor(module, address) : (struct cursor){ .failed = true };
}

void dynamic_open(struct module *module)
{
	const GElf_Phdr *header = module_program_header(module, PT_DYNAMIC);

	if (!header)
		return;
	module->dynamic = module_cursor(module, header->p_vaddr);
	module->dynamic_strings = dynamic_table(module, DT_STRTAB);
	module->dynamic_versions = dynamic_table(module, DT_VERSYM);
	module->dynamic_symbols =
		module_records(module, dynamic_value(module, DT_SYMTAB), UINT64_MAX, ELF_T_SYM);
}

const char *dynamic_string(struct module *module, uint64_t offset)
{
	struct cursor text = cursor_after(module->dynamic_strings, offset);

	return module->names_size > NAMES_SIZE_MAX ? "" : module_admit_name(module, cursor_string(&text));
}

struct gnu_hash {
	struct cursor buckets; /* the index of each one's first symbol */
	struct cursor chains;  /* each symbol's hash, which is odd if it is the last of its bucket */
	uint64_t first;	       /* the index of the first symbol that has one */
};

static struct gnu_hash read_gnu_hash(const struct module *module)
{
	struct cursor table = dynamic_table(module, DT_GNU_HASH);
	uint64_t bucket_count = cursor_unsigned(&table, 4), first = cursor_unsigned(&table, 4);
	uint64_t bloom_words = cursor_unsigned(&table, 4);

	cursor_take(&table, 4 + bloom_words * module->word_size);

	struct cursor buckets = cursor_take(&table, bucket_count * 4);

	return (struct gnu_hash){ buckets, table, first };
}

/* A GNU hash table states no count. The last symbol ends the chain of the highest bucket. */
static size_t gnu_hash_symbol_count(struct gnu_hash table)
{
	uint64_t last = 0;

	while (table.buckets.rest.size) {
		uint64_t start = cursor_unsigned(&table.buckets, 4);

		last = MAX(last, start);
	}
	if (last < table.first)
		return 0;

	struct cursor chain = cursor_after(table.chains, (last - table.first) * 4);

	while (!(cursor_unsigned(&chain, 4) & 1) && !chain.failed)
		last++;
	return chain.failed ? 0 : last + 1;
}

bool dynamic_find_namesakes(const struct module *module, const char *name, GArray *indexes)
{
	struct gnu_hash table = read_gnu_hash(module);
	uint32_t hash = 5381;

	if (!table.buckets.rest.size)
		return false;
	for (; *name; name++)
		hash = hash * 33 + (uint8_t)*name;

	struct cursor bucket = cursor_after(table.buckets, hash % (table.buckets.rest.size / 4) * 4);
	uint64_t start = cursor_unsigned(&bucket, 4), link = 0;

	if (!start || start < table.first)
		return true;
	for (struct cursor chain = cursor_after(table.chains, (start - table.first) * 4);
	     !(link & 1) && !chain.failed; start++) {
		link = cursor_unsigned(&chain, 4);
		if ((link | 1) == (hash | 1))
			g_array_append_val(indexes, start);
	}
	return true;
}

size_t dynamic_symbol_count(const struct module *module)
{
	if (dynamic_has(module, DT_GNU_HASH))
		return gnu_hash_symbol_count(read_gnu_hash(module));

	struct cursor chains = cursor_after(dynamic_table(module, DT_HASH), 4);

	return cursor_unsigned(&chains, 4);
}

bool dynamic_may_use(struct module *module, const char *prefix)
{
	size_t count = dynamic_symbol_count(module), i = 1;
	GElf_Sym symbol;

	/* The count leaves out the imports if nothing is exported. They come first then, after any local
	 * symbols. */
	for (; gelf_getsym(module->dynamic_symbols, (int)i, &symbol) &&
	       (i < count || symbol.st_shndx == SHN_UNDEF || GELF_ST_BIND(symbol.st_info) == STB_LOCAL);
	     i++)
		if (symbol.st_shndx == SHN_UNDEF &&
		    g_str_has_prefix(dynamic_string(module, symbol.st_name), prefix))
			return true;
	return !dynamic_has(module, DT_NEEDED) && !dynamic_has(module, DT_SONAME);
}

bool dynamic_symbol_is_old(const struct module *module, size_t index)
{
	struct cursor version = cursor_after(module->dynamic_versions, index * 2);

	return cursor_unsigned(&version, 2) & VERSION_HIDDEN;
}

struct walk {
	struct module *module;
	relocation_visitor *visit;
	void *context;
};

static uint64_t word_at(const struct module *module, address_t address)
{
	struct cursor word = module_cursor(module, address);

	return cursor_unsigned(&word, module->word_size);
}

static void walk_table(const struct walk *walk, address_t address, uint64_t size, bool has_addends)
{
	struct module *module = walk->module;
	struct cursor table = module_cursor(module, address);
	size_t word = module->word_size;

	table.rest.size = MIN(table.rest.size, size);
	for (;;) {
		struct relocation relocation = { .slot = cursor_unsigned(&table, word) };
		uint64_t info = cursor_unsigned(&table, word);
		uint32_t symbol = word == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info);

		relocation.type = word == 8 ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
		relocation.addend =
			has_addends ? cursor_unsigned(&table, word) : word_at(module, relocation.slot);
		if (table.failed)
			return;
		if (!symbol || gelf_getsym(module->dynamic_symbols, (int)symbol, &relocation.symbol))
			walk->visit(module, &relocation, walk->context);
	}
}

static void walk_relative(const struct walk *walk, address_t slot)
{
	struct relocation relocation = {
		.slot = slot,
		.type = walk->module->machine->relative,
		.addend = word_at(walk->module, slot),
	};

	walk->visit(walk->module, &relocation, walk->context);
}

/* In a RELR table an even word is a slot, and an odd one is a bitmap of the slots that come next. */
static void walk_packed(const struct walk *walk)
{
	struct cursor rest = dynamic_table(walk->module, DT_RELR);
	struct cursor table = cursor_take(&rest, dynamic_value(walk->module, DT_RELRSZ));
	size_t word = walk->module->word_size;
	address_t next = 0;

	while (table.rest.size >= word) {
		uint64_t entry = cursor_unsigned(&table, word);

		if (!(entry & 1)) {
			walk_relative(walk, entry);
			next = entry + word;
			continue;
		}
		for (unsigned bit = 1; bit < word * 8; bit++, next += word)
			if (entry >> bit & 1)
				walk_relative(walk, next);
	}
}

/* A static program finds its table of IRELATIVE slots by link-time addresses, so only a section names it. */
static void walk_static(const struct walk *walk)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(walk->module->elf, section));) {
		if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_ALLOC) && header.sh_size &&
		    (header.sh_type == SHT_RELA || header.sh_type == SHT_REL)) {
			walk_table(walk, header.sh_addr, header.sh_size, header.sh_type == SHT_RELA);
			return;
		}
	}
}

/* The linker puts the relative relocations first, and counts them. */
static void walk_main_table(const struct walk *walk, bool has_addends, bool skips_relative)
{
	const struct module *module = walk->module;
	uint64_t size = dynamic_value(module, has_addends ? DT_RELASZ : DT_RELSZ);
	uint64_t count = skips_relative ? dynamic_value(module, has_addends ? DT_RELACOUNT : DT_RELCOUNT) : 0;
	uint64_t entry_size = module->word_size * (2 + has_addends);
	uint64_t skipped = MIN(count, size / entry_size) * entry_size;

	walk_table(walk, dynamic_value(module, has_addends ? DT_RELA : DT_REL) + skipped, size - skipped,
		   has_addends);
}

static void walk_all(struct module *module, relocation_visitor *visit, void *context, bool skips_relative)
{
	struct walk walk = { module, visit, context };

	if (!module_program_header(module, PT_DYNAMIC)) {
		walk_static(&walk);
		return;
	}
	walk_main_table(&walk, true, skips_relative);
	walk_main_table(&walk, false, skips_relative);
	walk_table(&walk, dynamic_value(module, DT_JMPREL), dynamic_value(module, DT_PLTRELSZ),
		   dynamic_value(module, DT_PLTREL) == DT_RELA);
	if (!skips_relative)
		walk_packed(&walk);
}

void dynamic_each_relocation(struct module *module, relocation_visitor *visit, void *context)
{
	walk_all(module, visit, context, false);
}

void dynamic_each_binding(struct module *module, relocation_visitor *visit, void *context)
{
	walk_all(module, visit, context, true);
}

static void find_relocated_word(struct module *module, const struct relocation *relocation, void *context)
{
	struct relocation *wanted = context;

	if (relocation->slot == wanted->slot && relocation->type == module->machine->relative)
		wanted->addend = relocation->addend;
}

/* Some linkers leave a word that will be relocated as zero. */
address_t dynamic_pointer(struct module *module, address_t slot)
{
	struct relocation wanted = { .slot = slot, .addend = word_at(module, slot) };

	if (!wanted.addend)
		dynamic_each_relocation(module, find_relocated_word, &wanted);
	return wanted.addend;
}
