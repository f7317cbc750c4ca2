/*
 * Finds signatures, in the user's prototypes, the shipped ones and debug information, and places their
 * values by a calling convention. Signatures live as long as the catalog. Nothing is read before it is
 * needed.
 */
#pragma once

#include "symbols/module.h"
#include "values/deferral.h"

struct abi;
struct catalog;

/* shipped is the directory of shipped prototypes. complain gets each bad line as "file:line:column: ...". */
struct catalog *catalog_new(const char *shipped, void (*complain)(const char *message));
void catalog_free(struct catalog *catalog);

/*
 * For standing in for ltrace; call it first. Its files, if they are wanted, come before all others. Their
 * prototypes say nothing of failure, and a function that has none gets four words and a word as its result.
 */
void catalog_follow_ltrace(struct catalog *catalog, bool reads_its_files);

/* For standing in for strace; call it first. Where a prototype has two forms, strace's is used. */
void catalog_follow_strace(struct catalog *catalog);

bool catalog_add_path(struct catalog *catalog, const char *path, GError **error);      /* -F */
bool catalog_add_arguments(struct catalog *catalog, const char *spec, GError **error); /* --args */

/* Like --args, on the tracer's own behalf: nobody is told if it goes unused. */
bool catalog_assume_arguments(struct catalog *catalog, const char *spec, GError **error);

/* For the end of a trace: adds a line, to be freed with g_free, for each --args that was never used. */
void catalog_list_unused(const struct catalog *catalog, GPtrArray *complaints);

/* The paths of the prototype files that have been read, and of those that may yet be. Unref it. */
GPtrArray *catalog_list_files(const struct catalog *catalog, bool with_shipped);

/* Each of these returns NULL if nothing is known. */
const struct signature *catalog_function(struct catalog *catalog, const struct abi *abi,
					 struct module *module, const struct symbol *symbol);

/* An IFUNC's resolver, which takes nothing and returns an address. */
const struct signature *catalog_resolver(struct catalog *catalog, const struct abi *abi);

/* provider is the module that defines name, or NULL if that is not known. */
const struct signature *catalog_import(struct catalog *catalog, const struct abi *abi,
				       struct module *importer, struct module *provider, const char *name);

/* The same, to learn only how it fails. It may have no parameters, and no debug information is read. */
const struct signature *catalog_import_failure(struct catalog *catalog, const struct abi *abi,
					       struct module *importer, struct module *provider,
					       const char *name);

/* A syscall with no prototype, or with a NULL name, gets six numbers and a number as its result. */
const struct signature *catalog_syscall(struct catalog *catalog, const struct abi *abi, const char *name);

/* The same, to learn only how it fails. */
const struct signature *catalog_syscall_failure(struct catalog *catalog, const struct abi *abi,
						const char *name);

/* The same call with its arguments and result as hexadecimal words. */
const struct signature *catalog_raw_syscall(struct catalog *catalog, const struct abi *abi, const char *name);

/* An operation of io_uring, placed by signature_place_words(). One that is not known gets raw numbers. */
const struct signature *catalog_uring_operation(struct catalog *catalog, const struct abi *abi,
						const char *name);

/* The signature with the types of the deferral's file in place: see deferral.h. */
const struct signature *catalog_load_deferred(struct catalog *catalog, const struct abi *abi,
					      const struct signature *signature,
					      const struct deferral *deferral, family_lister *list_families);

/* One parameter, placed as a syscall's first: a pointer to a siginfo_t. */
const struct signature *catalog_signal(struct catalog *catalog, const struct abi *abi);

/* Has a worker begin on the files for the C library. Call it once at most, and after any fork. */
void catalog_read_ahead(struct catalog *catalog, const struct abi *abi);
