/*
 * An ELF file: its code, its functions and its imports, with debug information read on demand.
 *
 * A module knows nothing of processes. Its addresses are the file's own; add a mapping's bias to get a
 * process's. Whatever it returns lives as long as the module, and is computed on first use.
 */
#pragma once

#include <glib.h>

#include "base/stack_position.h"

typedef struct module Module; /* the typedef is for g_autoptr */

enum symbol_flag {
	SYMBOL_IFUNC = 1 << 0,	   /* the address is a resolver's, which returns the function's */
	SYMBOL_NOT_ENTRY = 1 << 1, /* never called: a .cold part, _start, a trampoline, a mere label */
	SYMBOL_STARTUP = 1 << 2,   /* the toolchain's own glue, such as frame_dummy and _init */
	SYMBOL_EXPORTED = 1 << 3,
	SYMBOL_OLD_VERSION = 1 << 4, /* exported only to programs linked against an older version */
	SYMBOL_WEAK = 1 << 5,
	SYMBOL_LOCAL = 1 << 6,
	SYMBOL_UNTYPED = 1 << 7, /* an assembler's label, not declared to be a function */
	SYMBOL_NESTED = 1 << 8,	 /* it lies inside another function */
};

struct symbol {
	const char *name; /* mangled, without a version */
	address_t address;
	uint64_t size; /* 0 if unknown */
	unsigned flags;
};

enum import_kind {
	IMPORT_JUMP_SLOT, /* reached only through a stub; may be bound lazily */
	IMPORT_POINTER,	  /* a GOT entry or a pointer in data, which code may call through or copy */
	IMPORT_UNTYPED,	  /* a plug-in's GOT entry, which may as well be a variable's */
	IMPORT_IRELATIVE, /* filled in by one of the module's own resolvers */
};

/* A word that the loader fills with a function's address. */
struct import {
	const char *name; /* mangled, without a version; NULL if IRELATIVE and the resolver has none */
	address_t slot;
	address_t resolver; /* IMPORT_IRELATIVE only */
	enum import_kind kind;
	bool is_required; /* a GOT entry that is filled in as the module is loaded, and is not weak */
};

static inline bool import_is_pointer(const struct import *import)
{
	return import->kind == IMPORT_POINTER || import->kind == IMPORT_UNTYPED;
}

/*
 * Reads the file behind fd, and owns fd from then on, even on failure. path is what the process calls the
 * file, and root is the directory that is "/" to that process; debug files are looked for under both roots.
 */
struct module *module_open(int fd, const char *path, const char *root, GError **error);

/* The same for a file that the user names. */
struct module *module_open_path(const char *path, GError **error);
void module_close(struct module *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Module, module_close)

const char *module_path(const struct module *module);
const char *module_name(const struct module *module);	  /* the SONAME, or else the file's base name */
const char *module_build_id(const struct module *module); /* in hexadecimal; NULL if it has none */
int module_machine(const struct module *module);	  /* EM_X86_64, ... */
unsigned module_word_size(const struct module *module);
address_t module_entry(const struct module *module);
bool module_is_static(const struct module *module); /* an executable with no interpreter */

/* Whether the loader writes to its code. */
bool module_has_text_relocations(const struct module *module);

/* Whether it asks the loader for an audit module: see rtld-audit(7). */
bool module_names_auditor(const struct module *module);

/* The path of its loader, or NULL. Free it with g_free. */
char *module_interpreter(const struct module *module);

/* The addresses that all loaded segments span. */
struct range module_extent(const struct module *module);

/* The first part of that, which the program cannot write to. */
struct range module_constant_extent(const struct module *module);

/* Finds the bias from an executable mapping of the file. False if no executable segment is mapped so. */
bool module_bias(const struct module *module, struct range mapping, uint64_t offset, address_t *bias);

/*
 * The instructions that may be probed: executable sections, or executable segments if there are no sections.
 * By address. The exclusions are left out, and their symbols are no entries.
 */
const struct code *module_code(struct module *module, size_t *count);
const struct code *module_code_at(struct module *module, address_t address);

/* Like module_code(), with the exclusions left in, which spares the search for those. */
const struct code *module_sections(const struct module *module, size_t *count);

/* Instructions that the program is known to read as data, so that a probe among them would do harm. */
struct exclusion {
	struct code code;
	enum exclusion_kind {
		EXCLUSION_COPIED, /* the program runs a copy, where the tracer would not know the probe */
		EXCLUSION_SELF_CHECKED, /* the program compares their hash with a stored one */
	} kind;
	const char *name; /* such as "V8's built-ins" */
};

const struct exclusion *module_exclusions(struct module *module, size_t *count);
const struct exclusion *module_exclusion_at(struct module *module, address_t address); /* or NULL */

/* Whether an address is in its code, and not in a literal pool that the symbol table marks there. */
bool module_is_instruction(struct module *module, address_t address);

/* The file contents of every loaded segment, where jump tables and code pointers are. By address. */
const struct code *module_segments(struct module *module, size_t *count);

/*
 * Function symbols from the symbol tables, the separate debug file, MiniDebugInfo, DWARF or Go's line
 * table. By address; of several names for one address, the one people know comes first.
 */
const struct symbol *module_symbols(struct module *module, size_t *count);

/* The functions that have an unwind entry but no symbol, named like "ls+0x4630". By address. */
const struct symbol *module_unnamed_functions(struct module *module, size_t *count);

/* The function that contains address, or NULL. Never a mere neighbour. */
const struct symbol *module_symbol_at(struct module *module, address_t address);

/* All the names of the function that starts at address. */
const struct symbol *module_symbols_at(struct module *module, address_t address, size_t *count);

/* The function that the module exports, or if it is an executable defines, as name. Reads no debug file. */
const struct symbol *module_lookup(struct module *module, const char *name);

/* Whether it has asked the linker where its code starts or ends, as a program that hashes that code does. */
bool module_names_its_bounds(struct module *module);

bool module_exports_functions(struct module *module);

/* The address of a variable that the module exports. */
bool module_exported_variable(struct module *module, const char *name, address_t *address);

/* The extent of the function around address, from unwind entries or symbols. Works on stripped code. */
bool module_function_range(struct module *module, address_t address, struct range *range);

/* Imported functions, from relocations. By slot. */
const struct import *module_imports(struct module *module, size_t *count);

/*
 * Code addresses that control can reach with no branch instruction naming them: function starts, landing
 * pads, relocated code pointers, and Go's deferreturn points. Sorted.
 */
const address_t *module_indirect_targets(struct module *module, size_t *count);

/* Does the part of that which needs the module's caches. Another thread may then do the rest. */
void module_prepare_targets(struct module *module);

/* A new set of the addresses that its relocations or instructions take. Some may not be real. */
GHashTable *module_taken_addresses(struct module *module);

/* The IFUNC whose resolver may choose this function, as strlen's may choose __strlen_evex; or NULL. */
const struct symbol *module_ifunc_of(struct module *module, const struct symbol *function);

/* False unless it is a Go program. */
bool module_goroutine_home(struct module *module, struct goroutine_home *home);

/* How much of its caller's frame the Go function at this entry has for arguments. 0 if that is not known. */
uint32_t module_go_arguments_size(struct module *module, address_t entry);

struct source_line {
	const char *file;
	unsigned line, column; /* column is 0 if unknown */
};

bool module_source_line(struct module *module, address_t address, struct source_line *line);

/* Where the function at entry starts. The line of its first instruction may be that of inlined code. */
bool module_function_line(struct module *module, address_t entry, struct source_line *line);

/* It reads none of that. */
bool module_has_debug_info(struct module *module);

/* Has a worker expand the module's separate debug file, if it has one, ahead of the first question. */
void module_read_ahead(struct module *module);

/* A line for the user, once, if debug information has turned out to be there but unreadable; or NULL. Free
 * it. */
char *module_take_warning(struct module *module);

/*
 * Adds places to look for the debug files of all modules: folders, and a sysroot that may be NULL. Call it
 * before any module is opened. Both must last.
 */
void modules_set_debug_places(const GPtrArray *folders, const char *sysroot);
