#include "values/catalog.h"

#include <sys/utsname.h>

#include "values/bounds.h"
#include "values/dwarf/dwarf.h"
#include "values/overrides.h"
#include "values/prototypes/cache.h"
#include "values/prototypes/parser.h"
#include "values/prototypes/runtime.h"
#include "values/prototypes/search.h"

static const char system_file[] = "/etc/ltrace.conf";
static const char c_library[] = "libc.so";
static const char syscall_library[] = "syscalls";
static const char unknown_function[] = "guess unknown(guess, guess, guess, guess)";
static const char resolver[] = "addr resolver()";
static const char unknown_syscall[] =
	"long unknown(hex(ulong), hex(ulong), hex(ulong), hex(ulong), hex(ulong), hex(ulong))";

/* All that has been read for one ABI, since the sizes of types depend on it. */
struct edition {
	struct catalog *catalog;
	const struct abi *abi;
	struct prototype_cache *cache;
	GPtrArray *files;		   /* those of the catalog's paths that have been opened */
	GHashTable *libraries[TIER_COUNT]; /* from a library's name to its file, or to NULL */
	const struct signature *unknown_function, *unknown_syscall, *resolver, *signal;
};

struct catalog {
	struct type_pool *pool;
	struct dwarf_signatures *dwarf;
	struct search_path search;
	GPtrArray *paths; /* of the user's files for all libraries; later ones are preferred */
	struct overrides *overrides;
	GPtrArray *editions;
	struct outline_store *outlines;
	struct circumstances circumstances;
	bool follows_ltrace;
	bool prefers_ltraces_files; /* to our own: ltrace 0.7.91 has a file for each library */
	void (*complain)(const char *message);
	GHashTable *complaints; /* each is made once, however many ABIs there are */

	/* What the user gives is checked at once, before any program's ABI is known, as if for this one. */
	struct abi checking;
	struct utsname machine;
};

static void edition_free(void *data)
{
	struct edition *edition = data;

	for (int tier = 0; tier < TIER_COUNT; tier++)
		g_hash_table_unref(edition->libraries[tier]);
	g_ptr_array_unref(edition->files);
	prototype_cache_free(edition->cache);
	g_free(edition);
}

static uint32_t version_number(const char *release)
{
	char *end;
	uint32_t major = g_ascii_strtoull(release, &end, 10);

	return major * 100 + (*end ? g_ascii_strtoull(end + 1, NULL, 10) : 0);
}

struct catalog *catalog_new(const char *shipped, void (*complain)(const char *message))
{
	struct catalog *catalog = g_new0(struct catalog, 1);

	catalog->pool = type_pool_new();
	catalog->dwarf = dwarf_signatures_new(catalog->pool);
	search_path_init(&catalog->search, shipped, complain);
	catalog->paths = g_ptr_array_new_with_free_func(g_free);
	catalog->overrides = overrides_new();
	catalog->editions = g_ptr_array_new_with_free_func(edition_free);
	catalog->outlines = outline_store_new();
	catalog->complain = complain;
	catalog->complaints = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	uname(&catalog->machine);
	catalog->circumstances.linux_version = version_number(catalog->machine.release);
	catalog->checking = (struct abi){ .name = catalog->machine.machine,
					  .model = { .word_size = sizeof(long),
						     .int64_alignment = _Alignof(long long),
						     .long_double_size = sizeof(long double),
						     .long_double_alignment = _Alignof(long double) } };
	if (catalog->search.home_file && g_file_test(catalog->search.home_file, G_FILE_TEST_IS_REGULAR))
		g_ptr_array_add(catalog->paths, g_strdup(catalog->search.home_file));
	return catalog;
}

void catalog_free(struct catalog *catalog)
{
	if (!catalog)
		return;
	g_hash_table_unref(catalog->complaints);
	g_ptr_array_unref(catalog->editions);
	outline_store_free(catalog->outlines);
	overrides_free(catalog->overrides);
	g_ptr_array_unref(catalog->paths);
	search_path_clear(&catalog->search);
	dwarf_signatures_free(catalog->dwarf);
	type_pool_free(catalog->pool);
	g_free(catalog);
}

void catalog_follow_strace(struct catalog *catalog)
{
	catalog->circumstances.is_strace = true;
}

void catalog_follow_ltrace(struct catalog *catalog, bool reads_its_files)
{
	dwarf_signatures_set_depth(catalog->dwarf, POINTER_DEPTH_MAX);
	catalog->follows_ltrace = true;
	catalog->prefers_ltraces_files = reads_its_files;
	if (!reads_its_files)
		g_ptr_array_set_size(catalog->paths, 0);
	else if (g_file_test(system_file, G_FILE_TEST_IS_REGULAR))
		g_ptr_array_insert(catalog->paths, 0, g_strdup(system_file));
}

static void complain(void *context, const char *message)
{
	struct catalog *catalog = context;

	if (g_hash_table_add(catalog->complaints, g_strdup(message)) && catalog->complain)
		catalog->complain(message);
}

static char *locate(void *context, const struct abi *abi, const char *name, const char *importer)
{
	const struct catalog *catalog = context;

	return search_path_find_import(&catalog->search, abi->name, name, importer);
}

static struct edition *edition_new(struct catalog *catalog, const struct abi *abi)
{
	const GPtrArray *shipped = catalog->search.directories[TIER_SHIPPED];
	struct edition *edition = g_new0(struct edition, 1);

	edition->catalog = catalog;
	edition->abi = abi;
	edition->cache = prototype_cache_new(&(struct prototype_cache_options){
		catalog->pool, abi, catalog->outlines, locate, complain, catalog, catalog->circumstances,
		shipped->len ? shipped->pdata[0] : NULL });
	edition->files = g_ptr_array_new();
	for (int tier = 0; tier < TIER_COUNT; tier++)
		edition->libraries[tier] = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_ptr_array_add(catalog->editions, edition);
	return edition;
}

static struct prototype_file *open_file(struct edition *edition, const char *path)
{
	g_autoptr(GError) error = NULL;
	struct prototype_file *file = prototype_cache_open(edition->cache, path, &error);

	if (!file)
		complain(edition->catalog, error->message);
	return file;
}

static struct edition *edition_for(struct catalog *catalog, const struct abi *abi)
{
	struct edition *edition = NULL;

	for (unsigned i = 0; i < catalog->editions->len; i++)
		if (((struct edition *)catalog->editions->pdata[i])->abi == abi)
			edition = catalog->editions->pdata[i];
	if (!edition)
		edition = edition_new(catalog, abi);

	/* As in ltrace, a file can use the types of those that were given before it. */
	for (GPtrArray *files = edition->files; files->len < catalog->paths->len;) {
		struct prototype_file *file = open_file(edition, catalog->paths->pdata[files->len]);

		if (file && files->len)
			prototype_cache_lend_types(file, files->pdata[files->len - 1]);
		if (file)
			prototype_cache_check(edition->cache, file);
		g_ptr_array_add(files, file);
	}
	return edition;
}

/* NULL if the tier has none. A library of NULL is ltrace's one file for all libraries. */
static struct prototype_file *library_file(struct edition *edition, enum search_tier tier,
					   const char *library)
{
	const char *key = library ? library : system_file;
	g_autofree char *path = NULL;
	void *file = NULL;

	if (g_hash_table_lookup_extended(edition->libraries[tier], key, NULL, &file))
		return file;
	if (library)
		path = search_path_find_library(&edition->catalog->search, tier, edition->abi->name, library);
	else if (g_file_test(system_file, G_FILE_TEST_IS_REGULAR))
		path = g_strdup(system_file);
	file = path ? open_file(edition, path) : NULL;
	if (file && tier == TIER_USER)
		prototype_cache_check(edition->cache, file);
	g_hash_table_insert(edition->libraries[tier], g_strdup(key), file);
	return file;
}

/* A command line can name the types of the user's files and of the C library. */
static const struct type *find_type(struct parser *parser, const char *name, bool pointed_to)
{
	struct edition *edition = parser->context;
	const struct type *type = NULL;

	for (unsigned i = edition->files->len; !type && i--;)
		if (edition->files->pdata[i])
			type = prototype_cache_type(edition->cache, edition->files->pdata[i], name);
	if (type || parse_builtin(parser, name))
		return type;
	struct prototype_file *file = library_file(edition, TIER_SHIPPED, c_library);

	return file ? prototype_cache_type(edition->cache, file, name) : NULL;
}

static void parser_begin(struct parser *parser, struct edition *edition, const char *text)
{
	*parser = (struct parser){ .pool = edition->catalog->pool,
				   .abi = edition->abi,
				   .find_type = find_type,
				   .context = edition };
	lexer_begin(&parser->lexer, text, text + strlen(text));
}

static const struct signature *finished(struct edition *edition, struct signature *signature)
{
	signature_place(signature, edition->abi);
	signature_finish(signature, edition->catalog->pool, edition->abi);
	return signature;
}

/* One of the prototypes at the top of this file. It is kept in *made. */
static const struct signature *built_in(struct edition *edition, const struct signature **made,
					const char *text, enum signature_origin origin)
{
	struct parser parser;
	bool says_failure;

	if (!*made) {
		parser_begin(&parser, edition, text);
		*made = finished(edition, parse_function(&parser, origin, &says_failure));
		g_free(parser.lexer.error);
	}
	return *made;
}

static const struct signature *last_resort(struct edition *edition)
{
	return edition->catalog->follows_ltrace
		       ? built_in(edition, &edition->unknown_function, unknown_function, ORIGIN_PROTOTYPE)
		       : NULL;
}

static struct override_context override_context_of(struct edition *edition)
{
	struct override_context context = { .dwarf = edition->catalog->dwarf,
					    .complain = complain,
					    .listener = edition->catalog };

	parser_begin(&context.parser, edition, "");
	return context;
}

bool catalog_add_arguments(struct catalog *catalog, const char *spec, GError **error)
{
	struct override_context context = override_context_of(edition_for(catalog, &catalog->checking));

	return overrides_add(catalog->overrides, &context, spec, error);
}

bool catalog_assume_arguments(struct catalog *catalog, const char *spec, GError **error)
{
	if (!catalog_add_arguments(catalog, spec, error))
		return false;
	overrides_assume_last(catalog->overrides);
	return true;
}

static bool add_path(struct catalog *catalog, const char *path, GError **error)
{
	if (g_file_test(path, G_FILE_TEST_IS_DIR)) {
		search_path_add(&catalog->search, path);
		return true;
	}
	if (!prototype_cache_open(edition_for(catalog, &catalog->checking)->cache, path, error))
		return false;
	g_ptr_array_add(catalog->paths, g_strdup(path));
	edition_for(catalog, &catalog->checking);
	return true;
}

bool catalog_add_path(struct catalog *catalog, const char *path, GError **error)
{
	if (!strchr(path, ':') || g_file_test(path, G_FILE_TEST_EXISTS))
		return add_path(catalog, path, error);
	g_auto(GStrv) paths = g_strsplit(path, ":", -1);

	for (char **one = paths; *one; one++)
		if (**one && !add_path(catalog, *one, error))
			return false;
	return true;
}

GPtrArray *catalog_list_files(const struct catalog *catalog, bool with_shipped)
{
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);

	outline_store_list(catalog->outlines, paths);
	g_ptr_array_add(paths, g_strdup(system_file));
	search_path_list_files(&catalog->search, with_shipped, paths);
	return paths;
}

void catalog_read_ahead(struct catalog *catalog, const struct abi *abi)
{
	g_autofree char *path =
		search_path_find_library(&catalog->search, TIER_SHIPPED, abi->name, c_library);

	if (path)
		outline_store_read_ahead(catalog->outlines, path);
}

static const struct signature *find_override(struct edition *edition, struct module *module,
					     struct module *importer, const char *name)
{
	struct override_context context = override_context_of(edition);

	return overrides_find(edition->catalog->overrides, &context, module, importer, name);
}

void catalog_list_unused(const struct catalog *catalog, GPtrArray *complaints)
{
	overrides_list_unused(catalog->overrides, complaints);
}

/* A function to look for in files. */
struct wanted {
	struct edition *edition;
	const char *name;
	enum signature_origin origin;
	const char *library;	    /* NULL if unknown */
	const char *const *runtime; /* more libraries, ending with NULL */
	bool says_failure;	    /* of the last one found */
	enum prototype_part part;
};

static struct signature *find_in_file(struct wanted *wanted, struct prototype_file *file)
{
	return file ? prototype_cache_function(wanted->edition->cache, file, wanted->name, wanted->origin,
					       wanted->part, &wanted->says_failure)
		    : NULL;
}

static struct signature *find_in_tier(struct wanted *wanted, enum search_tier tier)
{
	const GPtrArray *files = wanted->edition->files;
	struct signature *signature = NULL;

	for (unsigned i = files->len; tier == TIER_USER && !signature && i--;)
		signature = find_in_file(wanted, files->pdata[i]);
	/* Of our own files the runtime's come first, since musl calls itself libc.so too. */
	if (!signature && wanted->library && tier != TIER_SHIPPED)
		signature = find_in_file(wanted, library_file(wanted->edition, tier, wanted->library));
	for (const char *const *library = wanted->runtime; !signature && library && *library; library++)
		signature = find_in_file(wanted, library_file(wanted->edition, tier, *library));
	if (!signature && wanted->library && tier == TIER_SHIPPED)
		signature = find_in_file(wanted, library_file(wanted->edition, tier, wanted->library));
	return signature;
}

/* Neither debug information nor a file written for ltrace can say how a function fails, but ours may. */
static const struct signature *with_shipped_failure(struct wanted *wanted, const struct signature *signature)
{
	const struct signature *shipped = signature ? find_in_tier(wanted, TIER_SHIPPED) : NULL;

	if (!shipped || shipped->failure.kind == FAILS_NEVER || !signature->result.size)
		return signature;
	struct signature *copy = type_pool_copy(wanted->edition->catalog->pool, signature, sizeof(*copy));

	copy->failure = shipped->failure;
	return copy;
}

static const struct signature *find_users(struct wanted *wanted)
{
	const struct signature *signature = find_in_tier(wanted, TIER_USER);

	if (!signature && wanted->edition->catalog->prefers_ltraces_files)
		signature = find_in_tier(wanted, TIER_SYSTEM);
	return wanted->says_failure || wanted->edition->catalog->follows_ltrace
		       ? signature
		       : with_shipped_failure(wanted, signature);
}

const struct signature *catalog_function(struct catalog *catalog, const struct abi *abi,
					 struct module *module, const struct symbol *symbol)
{
	struct wanted wanted = { edition_for(catalog, abi),
				 symbol->name,
				 ORIGIN_PROTOTYPE,
				 module_name(module),
				 runtime_of_function(module, symbol),
				 .part = PROTOTYPE_WHOLE };
	const struct signature *signature = find_override(wanted.edition, module, NULL, symbol->name);

	if (!signature)
		signature = find_users(&wanted);
	if (!signature)
		signature = with_shipped_failure(
			&wanted, dwarf_signature_of_function(catalog->dwarf, abi, module, symbol));
	if (!signature)
		signature = find_in_tier(&wanted, TIER_SHIPPED);
	if (!signature)
		signature = find_in_tier(&wanted, TIER_SYSTEM);
	return signature ?: last_resort(wanted.edition);
}

const struct signature *catalog_resolver(struct catalog *catalog, const struct abi *abi)
{
	struct edition *edition = edition_for(catalog, abi);

	return built_in(edition, &edition->resolver, resolver, ORIGIN_PROTOTYPE);
}

static const struct signature *find_import(struct catalog *catalog, const struct abi *abi,
					   struct module *importer, struct module *provider, const char *name,
					   enum prototype_part part)
{
	struct wanted wanted = { edition_for(catalog, abi),
				 name,
				 ORIGIN_PROTOTYPE,
				 provider ? module_name(provider) : NULL,
				 runtime_of_import(provider, name),
				 .part = part };
	const struct signature *signature =
		find_override(wanted.edition, provider ? provider : importer, importer, name);

	if (!signature)
		signature = find_users(&wanted);
	/* ltrace looks in the file of the caller too, such as echo.conf for a call that echo makes. */
	if (!signature && importer && catalog->follows_ltrace)
		signature =
			find_in_file(&wanted, library_file(wanted.edition, TIER_USER, module_name(importer)));
	if (!signature)
		signature = find_in_tier(&wanted, TIER_SHIPPED);
	if (!signature && part == PROTOTYPE_WHOLE)
		signature = dwarf_signature_of_import(catalog->dwarf, abi, importer, provider, name);
	if (!signature)
		signature = find_in_tier(&wanted, TIER_SYSTEM);
	if (!signature && !catalog->follows_ltrace)
		signature = find_in_file(&wanted, library_file(wanted.edition, TIER_SYSTEM, NULL));
	return signature ?: last_resort(wanted.edition);
}

const struct signature *catalog_import(struct catalog *catalog, const struct abi *abi,
				       struct module *importer, struct module *provider, const char *name)
{
	return find_import(catalog, abi, importer, provider, name, PROTOTYPE_WHOLE);
}

const struct signature *catalog_import_failure(struct catalog *catalog, const struct abi *abi,
					       struct module *importer, struct module *provider,
					       const char *name)
{
	return find_import(catalog, abi, importer, provider, name, PROTOTYPE_RESULT);
}

static const struct signature *find_syscall(struct edition *edition, const char *name,
					    enum prototype_part part)
{
	g_autofree char *prefixed = g_strconcat("SYS_", name, NULL);
	struct wanted full = { edition, prefixed, ORIGIN_SYSCALL, syscall_library, .part = part };
	struct wanted bare = { edition, name, ORIGIN_SYSCALL, syscall_library, .part = part };
	const struct signature *signature = NULL;

	for (int tier = 0; name && tier <= TIER_SHIPPED && !signature; tier++)
		if (!(signature = find_in_tier(&full, tier)))
			signature = find_in_file(&bare, library_file(edition, tier, syscall_library));
	return signature ?: built_in(edition, &edition->unknown_syscall, unknown_syscall, ORIGIN_SYSCALL);
}

const struct signature *catalog_syscall(struct catalog *catalog, const struct abi *abi, const char *name)
{
	return find_syscall(edition_for(catalog, abi), name, PROTOTYPE_WHOLE);
}

const struct signature *catalog_syscall_failure(struct catalog *catalog, const struct abi *abi,
						const char *name)
{
	return find_syscall(edition_for(catalog, abi), name, PROTOTYPE_RESULT);
}

const struct signature *catalog_raw_syscall(struct catalog *catalog, const struct abi *abi, const char *name)
{
	const struct signature *decoded = catalog_syscall(catalog, abi, name);
	const struct signature *unknown = catalog_syscall(catalog, abi, NULL);
	uint32_t count = 0;

	for (uint32_t i = 0; i < decoded->count; i++)
		if (!decoded->parameters[i].computed.count &&
		    (decoded->parameters[i].type->kind != TYPE_STRUCT || decoded->parameters[i].type->size))
			count += MAX(decoded->parameters[i].location.count, 1);
	struct signature *raw = signature_new(catalog->pool, ORIGIN_SYSCALL, MIN(count, unknown->count));

	for (uint32_t i = 0; i < raw->count; i++)
		raw->parameters[i].type = unknown->parameters[i].type;
	raw->result.type = unknown->parameters[0].type;
	raw->failure = decoded->failure;
	return finished(edition_for(catalog, abi), raw);
}

const struct signature *catalog_uring_operation(struct catalog *catalog, const struct abi *abi,
						const char *name)
{
	struct edition *edition = edition_for(catalog, abi);
	struct prototype_file *file = library_file(edition, TIER_SHIPPED, "io_uring");
	const struct signature *found =
		find_in_file(&(struct wanted){ edition, name, .origin = ORIGIN_SYSCALL }, file)
			?: find_in_file(&(struct wanted){ edition, "unknown", .origin = ORIGIN_SYSCALL },
					file);

	if (!found)
		return NULL;
	struct signature *signature = type_pool_copy(catalog->pool, found, sizeof *found);

	signature->parameters =
		type_pool_copy(catalog->pool, found->parameters, found->count * sizeof *found->parameters);
	signature_place_words(signature);
	signature_finish(signature, catalog->pool, abi);
	return signature;
}

static const struct type *load_deferred(void *context, const struct type *stand_in)
{
	struct edition *edition = context;
	const struct deferral *deferral = stand_in->deferral;
	g_autofree char *path = locate(edition->catalog, edition->abi, deferral->file, deferral->importer);
	struct prototype_file *file = path ? open_file(edition, path) : NULL;
	const struct type *type = file ? prototype_cache_type(edition->cache, file, deferral->name) : NULL;

	if (type && type->size <= stand_in->size)
		return type;
	g_autofree char *message =
		g_strdup_printf("%s: expected a type %s in %s.conf, of at most %u bytes", deferral->importer,
				deferral->name, deferral->file, stand_in->size);

	complain(edition->catalog, message);
	return NULL;
}

const struct signature *catalog_load_deferred(struct catalog *catalog, const struct abi *abi,
					      const struct signature *signature,
					      const struct deferral *deferral, family_lister *list_families)
{
	struct edition *edition = edition_for(catalog, abi);

	prototype_cache_set_families(edition->cache, list_families);
	return deferral_replace(catalog->pool, signature, deferral->file, load_deferred, edition);
}

const struct signature *catalog_signal(struct catalog *catalog, const struct abi *abi)
{
	struct edition *edition = edition_for(catalog, abi);

	if (edition->signal)
		return edition->signal;
	struct prototype_file *file = library_file(edition, TIER_SHIPPED, syscall_library);
	const struct type *siginfo = file ? prototype_cache_type(edition->cache, file, "siginfo") : NULL;
	struct signature *signature = signature_new(catalog->pool, ORIGIN_SYSCALL, 1);

	signature->parameters[0].type = type_pointer(catalog->pool, abi, siginfo);
	return edition->signal = finished(edition, signature);
}
