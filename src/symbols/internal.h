/*
 * The inside of a module, for the files of this folder only.
 *
 * Whatever the loader uses is found as the loader finds it, through the program headers. Section headers may
 * be missing or wrong in a program that runs well, so they only ever add detail.
 */
#pragma once

#include <elfutils/libdwfl.h>
#include <gelf.h>

#include "base/machine.h"
#include "base/sorted.h"
#include "symbols/cursor.h"
#include "symbols/module.h"

/* A debug file that was found. fd is -1 if there is none. */
struct found_file {
	int fd;
	char *path; /* under the root that it was found in */
};

/* A file is read from end to end, and a sparse one of any size costs its maker nothing. */
enum { ELF_SIZE_MAX_GIB = 8 };

/* Any number of symbols can share one long name, so a small file can have terabytes of them. */
enum { NAMES_SIZE_MAX = 512 << 20 };

/* A pointer that is NULL, below, has not been needed yet. */
struct module {
	int fd;
	char *path;
	const char *name;
	Elf *elf;
	GElf_Ehdr header;
	const struct machine *machine;
	size_t word_size;
	bool is_executable;
	bool has_private_names;	 /* module_lookup() may find more than its dynamic symbols */
	GArray *program_headers; /* GElf_Phdr */
	struct range extent;
	GArray *segments, *sections; /* struct code, by address */
	GArray *code;		     /* the same: see module_code() */
	bool has_sought_exclusions;
	GArray *exclusions;    /* struct exclusion */
	size_t names_size;     /* of all that have been read */
	GStringChunk *strings; /* names that the file does not hold as they are */

	struct cursor dynamic, dynamic_strings, dynamic_versions;
	Elf_Data *dynamic_symbols;

	GArray *own_symbols; /* struct symbol: those that this file alone reveals */
	GArray *all_symbols; /* struct symbol: with those of the debug information */
	struct clusters *own_clusters,
		*all_clusters; /* serve in place of those, until they are needed whole */
	bool has_only_exports; /* no debug information names more functions */
	GArray *unnamed;       /* struct symbol */
	GHashTable *by_name;   /* name -> element of own_symbols or of one of namesakes */
	GPtrArray *namesakes;  /* a GArray of struct symbol for each name that was looked up alone */
	bool has_all_names;
	GArray *imports; /* struct import */
	GArray *targets; /* address_t */
	bool has_all_targets;
	GArray *choices; /* what its IFUNCs' resolvers choose among */
	GArray *marks;	 /* where its code holds data */
	struct frame_index *frames;
	struct go_table *go_table;
	GArray *objects;	    /* struct symbol: its variables */
	GHashTable *readable_names; /* struct symbol -> its name demangled */
	struct runtime_types *runtime_types;

	bool has_sought_debug_file;
	char *root;	/* the folder that is "/" to the process that has it loaded */
	char *build_id; /* in hexadecimal; NULL if it has none */
	struct found_file debug_file, supplement, package;
	char *supplement_name;	/* as the link to it has it, if there is one */
	char *stale_debug_file; /* one that its debug link names, but that is of another build */
	/* The build IDs, in hexadecimal, of those two if they are needed and were not found on disk. */
	char *missing_debug_file, *missing_supplement;
	struct worker
		*dwarf_reader; /* has the files, the DWARF and the warning to itself until it is joined */
	Dwfl *dwfl;
	Dwfl_Module *dwfl_module;
	Dwarf *dwarf, *supplement_dwarf;
	struct split_units *split_units;
	char *warning;
	bool has_sought_dwarf, has_warned;
	GArray *units;		    /* Dwarf_Die */
	GArray *unit_spans;	    /* struct die_span */
	GHashTable *function_spans; /* a unit's DIE address -> GArray of struct die_span */
};

/* Counts a name that has been read. Once they are too many, gives "" instead. */
static inline const char *module_admit_name(struct module *module, const char *name)
{
	if (!name || module->names_size > NAMES_SIZE_MAX)
		return "";
	module->names_size += strlen(name);
	return name;
}

/* module.c */

/* The loaded bytes from address to the end of its segment. The cursor has failed if there are none. */
struct cursor module_cursor(const struct module *module, address_t address);

/* Up to size of those bytes, for gelf to read as records of a type. NULL if there are none. */
Elf_Data *module_records(const struct module *module, address_t address, uint64_t size, Elf_Type type);

/* The first program header of a type, or NULL. */
const GElf_Phdr *module_program_header(const struct module *module, uint32_t type);

/* The section with this name, or NULL. */
Elf_Scn *module_section(const struct module *module, const char *name, GElf_Shdr *header);
Elf_Scn *section_find(Elf *elf, const char *name, GElf_Shdr *header);

/* Moves a range out of the code, while exclusions are being sought. name must be a constant. */
void module_exclude(struct module *module, struct range range, enum exclusion_kind kind, const char *name);

/* Like module_code_at(), but it also finds an exclusion's code. */
const struct code *module_any_code_at(struct module *module, address_t address);

/* module_extent() and module_bias(), for an array of GElf_Phdr. */
struct range segments_extent(const GArray *headers);
bool segments_bias(const GArray *headers, struct range mapping, uint64_t offset, address_t *bias);

/* dynamic.c */

void dynamic_open(struct module *module);

/* The value of a dynamic tag, or 0. */
uint64_t dynamic_value(const struct module *module, int64_t tag);
bool dynamic_has(const struct module *module, int64_t tag);

/* A string of the dynamic string table, or "". */
const char *dynamic_string(struct module *module, uint64_t offset);

/* One more than the index of the last dynamic symbol that the loader can find. */
size_t dynamic_symbol_count(const struct module *module);

/* Appends the uint64_t index of each dynamic symbol that may have the name. False if there is no hash table.
 */
bool dynamic_find_namesakes(const struct module *module, const char *name, GArray *indexes);

/* Whether the module imports a symbol whose name has this prefix, or is static and so could have it built in.
 */
bool dynamic_may_use(struct module *module, const char *prefix);

/* Whether only programs linked against an older version of the library get this symbol. */
bool dynamic_symbol_is_old(const struct module *module, size_t index);

struct relocation {
	address_t slot;
	uint32_t type;
	uint64_t addend;
	GElf_Sym symbol; /* all zero if there is none */
};

typedef void relocation_visitor(struct module *module, const struct relocation *relocation, void *context);

/* Visits all that is relocated at load time, whether by the loader or by a static program itself. */
void dynamic_each_relocation(struct module *module, relocation_visitor *visit, void *context);

/* The same, but it may leave out the relative relocations, which are most of them. */
void dynamic_each_binding(struct module *module, relocation_visitor *visit, void *context);

/* The pointer at a slot, as it is after relocation with no bias. It may go through every relocation. */
address_t dynamic_pointer(struct module *module, address_t slot);

/* eh_frame.c */

/* An entry of .eh_frame. */
struct frame_entry {
	struct range range;
	address_t lsda; /* its table of exception handlers, or 0 */
	/* At its first instruction the stack is not as a call leaves it, so nothing can call it. */
	bool starts_midway;
};

void eh_frame_free(struct frame_index *frames);
size_t eh_frame_count(struct module *module);
bool eh_frame_get(struct module *module, size_t index, struct frame_entry *entry);
bool eh_frame_find(struct module *module, address_t address, struct frame_entry *entry);

/*
 * Appends the start and the landing pads of each entry to an array of address_t. Any thread may call it,
 * after eh_frame_count().
 */
void eh_frame_add_targets(const struct module *module, GArray *targets);

/* libdw's reader of the same entries, or NULL. */
Dwarf_CFI *eh_frame_cfi(struct module *module);

/* fips.c, v8.c */

void fips_exclude_modules(struct module *module);
void v8_exclude_builtins(struct module *module);

/* functions.c */

/* The file's own symbol table, or NULL, and the index of the section with its names. */
Elf_Data *functions_table(const struct module *module, size_t *names);

/* Whether a symbol's type and section are those that a function can have. */
bool functions_may_include(const GElf_Sym *raw);

/* Adds a dynamic symbol to the candidates, if it can be a function. False if there is none with the index. */
bool functions_add_dynamic(struct module *module, GArray *symbols, size_t index);

/* The same for a debugfile_symbol(). False if the index has none. */
bool functions_add_debug(struct module *module, GArray *symbols, size_t index);

/* Whether the file has neither a symbol table nor Go's table of functions. */
bool functions_are_stripped(struct module *module);

/* The functions that are known without opening a debug file. */
GArray *functions_own(struct module *module);

/* A reference to some of those, among them all the IFUNCs. */
GArray *functions_ifuncs(struct module *module);

/* Finds a symbol of the file's own symbol table, by name and type (STT_TLS, ...). */
bool functions_raw_symbol(const struct module *module, const char *name, int type, GElf_Sym *symbol);

/* clusters.c */

/* Of the exported functions, and perhaps those of debugfile_symbol(). */
struct clusters *clusters_new(struct module *module, bool with_debug);

/* Some of the functions, among them any that contains address. May be NULL. */
GArray *clusters_find(struct module *module, struct clusters *clusters, address_t address);
void clusters_free(struct clusters *clusters);

/* entries.c */

/* Sorts candidates, drops those that are not functions, and settles the flags and sizes of the rest. */
void entries_settle(struct module *module, GArray *symbols);

/* go.c */

bool go_is_present(const struct module *module);

/* Append to an array of struct symbol, and of address_t. */
void go_add_functions(struct module *module, GArray *symbols);
void go_add_resume_points(struct module *module, GArray *addresses);

/* dwarf/runtime_types.c */

void runtime_types_free(struct runtime_types *types);

/* objects.c */

/* Orders struct symbol by address. Of several at one, that with the fewest leading underscores comes last. */
int objects_compare(const void *left, const void *right);

/* named_files.c */

/*
 * Whether each file that libdw may open for this DWARF is a regular one or missing. holder is the DWARF's
 * own.
 */
bool named_files_are_harmless(Dwarf *dwarf, const char *holder);

/* For the DWARF of a supplement or a split unit, which has no reason to name a supplement. */
void named_files_forbid_supplement(Dwarf *dwarf);

/* debugfile.c */

/*
 * Finds the debug files now, while root and they still exist. Those of our own system's modules will last,
 * and are left to debugfile_seek(). All are read only when they are needed.
 */
void debugfile_open(struct module *module, const char *root);
void debugfile_seek(struct module *module);
void debugfile_close(struct module *module);

/* The build ID, in hexadecimal, of the supplement that a debug file names, or NULL. */
char *debugfile_supplement_id(const char *path);

/* Takes the missing ones from the cache of downloads, if they are there by now. */
void debugfile_take_downloads(struct module *module);

/* Looks for the package of its split units, which few modules have. */
void debugfile_find_package(struct module *module);

/* The debug file with a build ID, in hexadecimal, among those that can be found without their module; or -1.
 */
int debugfile_open_by_id(const char *build_id);

/* -1 unless it is a regular file. */
int debugfile_open_regular(const char *path);

/* debug_symbols.c */

/* libdwfl's view of the module, for its symbols. May be NULL. */
Dwfl_Module *debugfile_module(struct module *module);

/* Asks it to read them, within a bound on what it may decompress. Negative if there are none. */
int debugfile_count_symbols(struct module *module);

/* The name of one of those, or NULL if it is only a dynamic symbol. */
const char *debugfile_symbol(struct module *module, int index, GElf_Sym *raw);

/* dwarf_file.c */

/* A new descriptor of the same DWARF, in a form that libdw reads; or -1. */
int dwarf_file_expand(int fd);
void dwarf_file_note_missing_unit(struct module *module, Dwarf_Die *skeleton);
void dwarf_file_close(struct module *module);

/* growth.c */

void growth_limit(uint64_t mebibytes);
void growth_end_limit(void);

/* split_units.c */

/* package_fd is -1 if there is no package, and must otherwise stay open. */
struct split_units *split_units_new(int package_fd);
void split_units_free(struct split_units *units);

/* Changes the skeletons' names in sections, which are those of dwarf. holder is the path of its file. */
void split_units_redirect(struct split_units *units, Dwarf *dwarf, const char *holder, GHashTable *sections);

/* For a unit of the changed DWARF, before libdw is asked for its split unit. */
void split_units_prepare(struct split_units *units, Dwarf_Die *skeleton);

/* targets.c */

/* The first instruction in code that takes the address of target, or 0. */
address_t module_find_use(const struct module *module, struct code code, address_t target);
