#include "values/prototypes/cache.h"

#include "values/prototypes/parser.h"

enum { COMPLAINTS_MAX = 100 }; /* for one file */

/* What has become of a declaration. */
struct entry {
	struct prototype_file *file;
	const struct declaration *declaration;
	enum { UNPARSED, POSTPONED, PARSING, PARSED, BAD } state;
	struct type *type;
	struct prototype_file *imported;
	struct signature *signature;
	bool says_failure, omits_parameters;
};

struct prototype_file {
	char *path;
	struct outline *outline;
	struct entry *entries; /* one for each declaration */
	/* The file itself, then what it imports at any remove, as far as searches have gone. May be NULL. */
	GPtrArray *imports;
	unsigned next_importer, next_declaration; /* where the next import is looked for */
	struct prototype_file *lender;
	unsigned complaints, steps;
	bool checked, is_shipped;
};

struct prototype_cache {
	struct prototype_cache_options options;
	GHashTable *files; /* by path */
	GQueue postponed;  /* entries of types that have only been pointed to */
	family_lister *list_families;
};

/* A parser's context. */
struct reading {
	struct prototype_cache *cache;
	struct prototype_file *file;
	bool in_type; /* else it is a function that is being read */
};

static void file_free(void *data)
{
	struct prototype_file *file = data;

	if (file->imports)
		g_ptr_array_unref(file->imports);
	g_free(file->entries);
	g_free(file->path);
	g_free(file);
}

struct prototype_cache *prototype_cache_new(const struct prototype_cache_options *options)
{
	struct prototype_cache *cache = g_new0(struct prototype_cache, 1);

	cache->options = *options;
	cache->files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, file_free);
	return cache;
}

void prototype_cache_free(struct prototype_cache *cache)
{
	g_hash_table_unref(cache->files);
	g_free(cache);
}

struct prototype_file *prototype_cache_open(struct prototype_cache *cache, const char *path, GError **error)
{
	const char *shipped = cache->options.shipped;
	g_autofree char *key = g_canonicalize_filename(path, NULL);
	struct prototype_file *file = g_hash_table_lookup(cache->files, key);

	if (file)
		return file;
	struct outline *outline = outline_store_get(cache->options.outlines, path, error);

	if (!outline)
		return NULL;
	file = g_new0(struct prototype_file, 1);
	file->path = g_strdup(path);
	file->is_shipped = shipped && g_str_has_prefix(path, shipped) && path[strlen(shipped)] == '/';
	file->outline = outline;
	file->entries = g_new0(struct entry, outline->declarations->len);
	g_hash_table_insert(cache->files, g_steal_pointer(&key), file);
	return file;
}

void prototype_cache_lend_types(struct prototype_file *file, struct prototype_file *lender)
{
	for (const struct prototype_file *other = lender; other; other = other->lender)
		if (other == file)
			return;
	file->lender = lender;
}

void prototype_cache_set_families(struct prototype_cache *cache, family_lister *list_families)
{
	cache->list_families = list_families;
}

static struct entry *entry_at(struct prototype_file *file, unsigned index)
{
	struct entry *entry = &file->entries[index];

	entry->file = file;
	entry->declaration = &g_array_index(file->outline->declarations, struct declaration, index);
	return entry;
}

/* Reports and frees the lexer's error. False if there is one. */
static bool conclude(struct prototype_cache *cache, struct entry *entry, struct lexer *lexer)
{
	struct prototype_file *file = entry->file;
	g_autofree char *error = lexer->error;
	unsigned line, column;

	entry->state = error ? BAD : PARSED;
	if (!error || file->complaints++ > COMPLAINTS_MAX)
		return !error;
	outline_position(file->outline, lexer->error_at, &line, &column);
	g_autofree char *message = g_strdup_printf(
		"%s:%u:%u: %s", file->path, line, column,
		file->complaints > COMPLAINTS_MAX ? "too many errors; the rest are not shown" : error);

	cache->options.complain(cache->options.context, message);
	return false;
}

static struct prototype_file *open_import(struct prototype_cache *cache, struct entry *entry)
{
	const struct prototype_cache_options *options = &cache->options;
	const struct declaration *declaration = entry->declaration;
	struct prototype_file *file = NULL;
	g_autoptr(GError) error = NULL;
	g_autofree char *path = NULL;
	struct lexer lexer;

	lexer_begin(&lexer, declaration->start, declaration->end);
	lexer_advance(&lexer);
	if (!declaration->name)
		lexer_expected(&lexer, "a name in double quotes");
	else if (!(path = options->locate(options->context, options->abi, declaration->name,
					  entry->file->path)))
		lexer_fail(&lexer, lexer.token.text,
			   "expected a file %s.conf beside this one or on the search path",
			   declaration->name);
	else if (!(file = prototype_cache_open(cache, path, &error)))
		lexer_fail(&lexer, lexer.token.text, "%s", error->message);
	lexer_advance(&lexer);
	if (lexer.token.kind != TOKEN_END)
		lexer_expected(&lexer, "';'");
	conclude(cache, entry, &lexer);
	return file;
}

/* The file itself for index 0, and then its imports, nearest first. Each is opened when it is reached. */
static struct prototype_file *import_at(struct prototype_cache *cache, struct prototype_file *file,
					unsigned index)
{
	if (!file->imports)
		g_ptr_array_add(file->imports = g_ptr_array_new(), file);
	while (index >= file->imports->len && file->next_importer < file->imports->len) {
		struct prototype_file *importer = file->imports->pdata[file->next_importer];
		const GArray *declarations = importer->outline->declarations;
		unsigned next = file->next_declaration++;

		if (next == declarations->len) {
			file->next_importer++;
			file->next_declaration = 0;
		} else if (g_array_index(declarations, struct declaration, next).kind == DECLARATION_IMPORT) {
			struct entry *entry = entry_at(importer, next);

			if (entry->state == UNPARSED)
				entry->imported = open_import(cache, entry);
			if (entry->imported && !g_ptr_array_find(file->imports, entry->imported, NULL))
				g_ptr_array_add(file->imports, entry->imported);
		}
	}
	return index < file->imports->len ? file->imports->pdata[index] : NULL;
}

static struct entry *find_entry(struct prototype_cache *cache, struct prototype_file *file,
				enum declaration_kind kind, const char *name)
{
	struct prototype_file *one;

	for (unsigned i = 0; (one = import_at(cache, file, i)); i++) {
		int index = outline_find(one->outline, kind, name);

		if (index >= 0)
			return entry_at(one, index);
	}
	return NULL;
}

static struct entry *find_type_entry(struct prototype_cache *cache, struct prototype_file *file,
				     const char *name)
{
	struct entry *entry = NULL;

	for (; file && !entry; file = file->lender)
		entry = find_entry(cache, file, DECLARATION_TYPE, name);
	return entry;
}

static const struct type *find_type(struct parser *parser, const char *name, bool pointed_to);

static void parser_begin(struct parser *parser, struct reading *reading, const struct entry *entry,
			 unsigned depth)
{
	*parser = (struct parser){ .pool = reading->cache->options.pool,
				   .abi = reading->cache->options.abi,
				   .path = entry->file->path,
				   .list_families = reading->cache->list_families,
				   .circumstances = reading->cache->options.circumstances,
				   .depth = depth,
				   .file_steps = &entry->file->steps,
				   .find_type = find_type,
				   .context = reading };
	lexer_begin(&parser->lexer, entry->declaration->start, entry->declaration->end);
}

/* The type has its address before its contents, so that it can point to itself. */
static void reserve_type(struct prototype_cache *cache, struct entry *entry)
{
	if (!entry->type)
		entry->type = type_pool_alloc(cache->options.pool, sizeof(*entry->type));
}

static void read_type(struct prototype_cache *cache, struct entry *entry, unsigned depth)
{
	struct reading reading = { cache, entry->file, true };
	struct parser parser;

	if (entry->state != UNPARSED && entry->state != POSTPONED)
		return;
	entry->state = PARSING;
	reserve_type(cache, entry);
	parser_begin(&parser, &reading, entry, depth);
	const struct type *type = parse_typedef(&parser);

	*entry->type = conclude(cache, entry, &parser.lexer) ? *type : *type_new(parser.pool, TYPE_VOID, 0);
}

static void read_postponed(struct prototype_cache *cache)
{
	for (struct entry *entry; (entry = g_queue_pop_head(&cache->postponed));)
		read_type(cache, entry, 0);
}

static const struct type *find_type(struct parser *parser, const char *name, bool pointed_to)
{
	const struct reading *reading = parser->context;
	struct prototype_cache *cache = reading->cache;
	struct entry *entry = reading->file->is_shipped && parse_is_builtin(name)
				      ? NULL
				      : find_type_entry(cache, reading->file, name);

	if (!entry)
		return NULL;
	/*
	 * An announced struct may contain the one that is being parsed, so it must wait for that one's size.
	 */
	if (pointed_to && entry->declaration->announced && entry->state <= POSTPONED && reading->in_type) {
		entry->state = POSTPONED;
		reserve_type(cache, entry);
		g_queue_push_tail(&cache->postponed, entry);
		return entry->type;
	}
	read_type(cache, entry, parser->depth);
	if (!reading->in_type)
		read_postponed(cache);
	if (entry->state == BAD)
		lexer_fail(&parser->lexer, NULL, "expected a type, found '%s', whose typedef has an error",
			   name);
	return entry->type;
}

static void read_function(struct prototype_cache *cache, struct entry *entry, enum signature_origin origin)
{
	struct reading reading = { cache, entry->file, false };
	struct parser parser;

	parser_begin(&parser, &reading, entry, 0);
	parser.omits_parameters = entry->omits_parameters;

	struct signature *signature = parse_function(&parser, origin, &entry->says_failure);

	entry->signature = conclude(cache, entry, &parser.lexer) ? signature : NULL;
}

void prototype_cache_check(struct prototype_cache *cache, struct prototype_file *file)
{
	if (file->checked)
		return;
	file->checked = true;
	import_at(cache, file, UINT_MAX);
	for (unsigned i = 0; i < file->outline->declarations->len; i++) {
		struct entry *entry = entry_at(file, i);

		if (entry->declaration->kind == DECLARATION_TYPE) {
			read_type(cache, entry, 0);
			read_postponed(cache);
		} else if (entry->state == UNPARSED || (entry->state == PARSED && entry->omits_parameters)) {
			entry->omits_parameters = false;
			read_function(cache, entry, ORIGIN_PROTOTYPE);
		}
	}
}

const struct type *prototype_cache_type(struct prototype_cache *cache, struct prototype_file *file,
					const char *name)
{
	struct entry *entry = find_type_entry(cache, file, name);

	if (!entry)
		return NULL;
	read_type(cache, entry, 0);
	read_postponed(cache);
	return entry->state == PARSED ? entry->type : NULL;
}

struct signature *prototype_cache_function(struct prototype_cache *cache, struct prototype_file *file,
					   const char *name, enum signature_origin origin,
					   enum prototype_part part, bool *says_failure)
{
	struct entry *entry = find_entry(cache, file, DECLARATION_FUNCTION, name);

	if (!entry || entry->state == BAD)
		return NULL;
	if (entry->state == UNPARSED || entry->signature->origin != origin ||
	    (entry->omits_parameters && part == PROTOTYPE_WHOLE)) {
		entry->omits_parameters = part == PROTOTYPE_RESULT;
		read_function(cache, entry, origin);
	}
	if (entry->signature && !entry->signature->model.word_size) {
		signature_place(entry->signature, cache->options.abi);
		signature_finish(entry->signature, cache->options.pool, cache->options.abi);
	}
	*says_failure = entry->says_failure;
	return entry->signature;
}
