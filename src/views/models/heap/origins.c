#include "views/models/heap/origins.h"

#include <string.h>

#include "base/scatter.h"
#include "symbols/standard.h"

static const char *const library_modules[] = { "libc.so",      "libc.musl",   "libstdc++.so", "libc++.so",
					       "libc++abi.so", "libgcc_s.so", "ld-linux",     "ld-musl",
					       "libstd-",      "libjemalloc", "libtcmalloc",  "libmimalloc",
					       "libtbbmalloc", NULL };
static const char *const library_folders[] = { "/usr/include/", "/usr/lib/gcc/", "/rustc/", "/usr/src/rustc",
					       NULL };
static const char *const wrappers[] = { "strdup",     "strndup",     "xmalloc",	  "xcalloc",
					"xrealloc",   "xstrdup",     "g_malloc",  "g_malloc0",
					"g_malloc_n", "g_malloc0_n", "g_realloc", "g_realloc_n",
					"g_strdup",   "g_strndup",   "g_memdup2", NULL };

/* A function that may be the program's own wrapper of an allocator. */
struct suspect {
	const struct code_location *first_caller;
	bool has_other_callers;
};

static guint hash_frame(const void *key)
{
	const struct origin_frame *frame = key;

	return ((uintptr_t)frame->caller + frame->location->id) * GOLDEN_RATIO >> 32;
}

static gboolean equal_frames(const void *left, const void *right)
{
	const struct origin_frame *a = left, *b = right;

	return a->location == b->location && a->caller == b->caller;
}

static void free_chain(void *data)
{
	for (struct origin *origin = data, *next; origin; origin = next) {
		next = origin->next;
		g_free(origin);
	}
}

void origins_init(struct origins *origins)
{
	origins->by_hash = g_hash_table_new_full(NULL, NULL, NULL, free_chain);
	origins->frames = g_hash_table_new_full(hash_frame, equal_frames, g_free, NULL);
	origins->suspects = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free);
}

void origins_clear(struct origins *origins)
{
	g_hash_table_unref(origins->by_hash);
	g_hash_table_unref(origins->frames);
	g_hash_table_unref(origins->suspects);
}

static bool starts_with_any(const char *text, const char *const *prefixes)
{
	while (text && *prefixes && !g_str_has_prefix(text, *prefixes))
		prefixes++;
	return text && *prefixes;
}

/*
 * Since version 2.41, glibc makes each syscall that may be cancelled through helpers, which would fill a
 * short stack. They have no names without its debug file.
 */
static bool is_cancellation_helper(const struct code_location *location, const struct code_location *caller)
{
	static const char *const libc[] = { "libc.so", NULL };

	if (location->function)
		return strstr(location->function, "_syscall_cancel");
	return starts_with_any(location->module, libc) && starts_with_any(caller->module, libc);
}

static struct backtrace stack_of(const struct event *enter)
{
	struct backtrace stack = enter->backtrace;

	if (!stack.count && enter->call.caller)
		return (struct backtrace){ &enter->call.caller, 1 };
	while (enter->call.function->layer == LAYER_SYS && stack.count > 1 &&
	       is_cancellation_helper(stack.locations[0], stack.locations[1]))
		stack = (struct backtrace){ stack.locations + 1, stack.count - 1 };
	return stack;
}

static bool has_stack(const struct origin *origin, struct backtrace stack)
{
	const struct origin_frame *frame = origin->innermost;

	for (uint32_t i = 0; i < stack.count; i++, frame = frame->caller) {
		if (!frame || frame->location != stack.locations[i])
			return false;
	}
	return !frame;
}

/* As zmalloc_usable, Perl_safesyscalloc and CRYPTO_zalloc are. */
static bool is_named_like_allocator(const char *name)
{
	for (const char *found = name; (found = strcasestr(found, "alloc")); found++) {
		if (found > name && strchr("mczpMCZ", found[-1]))
			return true;
	}
	return strcasestr(name, "realloc") || g_str_has_suffix(name, "strdup") ||
	       g_str_has_suffix(name, "strndup");
}

static const struct suspect *note_suspect(struct origins *origins, const struct origin_frame *frame)
{
	const char *name = frame->location->function;

	if (!name || !frame->caller || !is_named_like_allocator(name))
		return NULL;
	struct suspect *suspect = g_hash_table_lookup(origins->suspects, name);

	if (!suspect) {
		suspect = g_memdup2(&(struct suspect){ .first_caller = frame->caller->location },
				    sizeof *suspect);
		g_hash_table_insert(origins->suspects, (char *)name, suspect);
	}
	suspect->has_other_callers |= frame->caller->location != suspect->first_caller;
	return suspect;
}

static const struct origin_frame *intern(struct origins *origins, struct backtrace stack)
{
	struct origin_frame *frame = NULL;

	for (uint32_t i = stack.count; i--;) {
		struct origin_frame key = { stack.locations[i], .caller = frame };

		frame = g_hash_table_lookup(origins->frames, &key);
		if (frame)
			continue;
		key.suspect = note_suspect(origins, &key);
		g_hash_table_add(origins->frames, frame = g_memdup2(&key, sizeof key));
	}
	return frame;
}

const struct origin *origins_find(struct origins *origins, const struct event *enter)
{
	struct backtrace stack = stack_of(enter);
	uint64_t hash = enter->call.function->id;

	for (uint32_t i = 0; i < stack.count; i++)
		hash = (hash + (uintptr_t)stack.locations[i]) * GOLDEN_RATIO;

	void *key = GSIZE_TO_POINTER(hash ^ hash >> 32);
	struct origin *first = g_hash_table_lookup(origins->by_hash, key), *origin;

	for (origin = first; origin; origin = origin->next) {
		if (origin->function == enter->call.function && has_stack(origin, stack))
			return origin;
	}
	origin = g_new(struct origin, 1);
	*origin = (struct origin){ enter->call.function, intern(origins, stack), first ? first->next : NULL };
	if (first)
		first->next = origin;
	else
		g_hash_table_insert(origins->by_hash, key, origin);
	return origin;
}

static bool is_library_function(const char *name)
{
	return standard_has_name(name) || g_str_has_prefix(name, "operator new") ||
	       g_strv_contains(wrappers, name);
}

static bool is_library(const struct code_location *location)
{
	return starts_with_any(location->module, library_modules) ||
	       starts_with_any(location->file, library_folders) ||
	       (location->file && strstr(location->file, "/include/c++/")) ||
	       (location->function && is_library_function(location->function));
}

const struct origin_frame *origin_own_frame(const struct origin *origin)
{
	const struct origin_frame *frame = origin->innermost;

	while (frame &&
	       (is_library(frame->location) || (frame->suspect && frame->suspect->has_other_callers)))
		frame = frame->caller;
	/* The program's entry point is below the C library's own start-up. */
	return frame && g_strcmp0(frame->location->function, "_start") != 0 ? frame : origin->innermost;
}
