/*
 * The prototype files that have been opened for one ABI. It follows their imports, and parses each
 * declaration when it is first needed.
 */
#pragma once

#include "values/deferral.h"
#include "values/prototypes/circumstances.h"
#include "values/prototypes/outline_store.h"

struct prototype_cache;
struct prototype_file;

/* The parameters are most of the work of reading a prototype, and are not needed to tell a failure. */
enum prototype_part { PROTOTYPE_WHOLE, PROTOTYPE_RESULT };

struct prototype_cache_options {
	struct type_pool *pool;
	const struct abi *abi;
	struct outline_store *outlines;
	/* Returns the path of the file that `import "name"` means, or NULL. The cache frees it. */
	char *(*locate)(void *context, const struct abi *abi, const char *name, const char *importer);
	/* Gets "file:line:column: ..." for each bad declaration that is parsed. */
	void (*complain)(void *context, const char *message);
	void *context;
	struct circumstances circumstances;
	/*
	 * The folder of our own files, or NULL. None of them redefines a built-in type, so their imports need
	 * not be read to learn what one means.
	 */
	const char *shipped;
};

struct prototype_cache *prototype_cache_new(const struct prototype_cache_options *options);
void prototype_cache_free(struct prototype_cache *cache);

/* The file lives as long as the cache. */
struct prototype_file *prototype_cache_open(struct prototype_cache *cache, const char *path, GError **error);

/* Lets file use the types of another, as a last resort. Call it before file is used. */
void prototype_cache_lend_types(struct prototype_file *file, struct prototype_file *lender);

/* From now on, the type generic_family has the constants that this gives. */
void prototype_cache_set_families(struct prototype_cache *cache, family_lister *list_families);

/* Parses all of the file's own declarations now, so that every bad one is reported. */
void prototype_cache_check(struct prototype_cache *cache, struct prototype_file *file);

/* These look in the file and its imports, and return NULL if the name is unknown or its declaration bad. */
const struct type *prototype_cache_type(struct prototype_cache *cache, struct prototype_file *file,
					const char *name);

/* The signature is finished. *says_failure tells whether the declaration has a fails clause. */
struct signature *prototype_cache_function(struct prototype_cache *cache, struct prototype_file *file,
					   const char *name, enum signature_origin origin,
					   enum prototype_part part, bool *says_failure);
