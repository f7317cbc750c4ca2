#include "symbols/downloads.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "symbols/download_cache.h"
#include "symbols/downloader.h"
#include "symbols/internal.h"

enum { PATIENCE_SECONDS = 3, POLL_MS = 100 };

struct server {
	char *setting;		       /* its URL, after any words of DEBUGINFOD_URLS that apply to it */
	struct downloader *downloader; /* NULL until it is first asked */
};

struct request {
	char *build_id, *module, *path;
	bool is_supplement;
};

/* Servers are asked one at a time, so that it is known which of them stalls. */
struct downloads {
	GQueue servers;	     /* those that have not been given up on */
	GQueue requests;     /* the first is under way */
	GList *asked;	     /* the server that has that request, or NULL if there is no request */
	struct stat entry;   /* the request's file in the cache, as it was before */
	uint64_t bytes;	     /* of that request, at the last poll */
	int64_t progress_at; /* when that last grew */
	uint64_t earlier_bytes;
	int patience_seconds;
	GHashTable *known; /* every build ID that was asked for */
	GQueue warnings;
};

static void server_free(void *data)
{
	struct server *server = data;

	g_clear_pointer(&server->downloader, downloader_free);
	g_free(server->setting);
	g_free(server);
}

static void request_free(void *data)
{
	struct request *request = data;

	g_free(request->module);
	g_free(request->path);
	g_free(request);
}

struct downloads *downloads_new(void)
{
	struct downloads *downloads = g_new0(struct downloads, 1);
	g_auto(GStrv) words = g_strsplit(g_getenv("DEBUGINFOD_URLS") ?: "", " ", 0);
	int64_t timeout = g_ascii_strtoll(g_getenv("DEBUGINFOD_TIMEOUT") ?: "", NULL, 10);
	const char *policy = NULL;

	downloads->known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	downloads->patience_seconds = timeout > 0 ? (int)MIN(timeout, INT_MAX) : PATIENCE_SECONDS;
	for (char **word = words; *word; word++) {
		if (g_str_has_prefix(*word, "ima:")) {
			policy = *word;
		} else if (**word) {
			struct server server = { policy ? g_strjoin(" ", policy, *word, NULL)
							: g_strdup(*word),
						 NULL };

			g_queue_push_tail(&downloads->servers, g_memdup2(&server, sizeof server));
		}
	}
	return downloads;
}

void downloads_free(struct downloads *downloads)
{
	g_queue_clear_full(&downloads->servers, server_free);
	g_queue_clear_full(&downloads->requests, request_free);
	g_queue_clear_full(&downloads->warnings, g_free);
	g_hash_table_unref(downloads->known);
	g_free(downloads);
}

/* The client leaves an empty file for what no server had. All zeros if there is no file. */
static struct stat cache_entry(const char *path)
{
	struct stat entry;

	return stat(path, &entry) == 0 ? entry : (struct stat){ 0 };
}

/* Returns false if the file is in the cache already. */
static bool enqueue(struct downloads *downloads, const char *build_id, const char *module, bool is_supplement)
{
	g_autofree char *path = build_id ? download_cache_path(build_id) : NULL;

	if (!path || g_hash_table_contains(downloads->known, build_id))
		return true;
	if (cache_entry(path).st_size)
		return false;

	struct request request = { g_strdup(build_id), g_strdup(module), g_steal_pointer(&path),
				   is_supplement };

	g_hash_table_add(downloads->known, request.build_id);
	g_queue_push_tail(&downloads->requests, g_memdup2(&request, sizeof request));
	return true;
}

/* Only the debug file tells which supplement it needs. */
static void enqueue_supplement(struct downloads *downloads, const char *debug_file_id, const char *module)
{
	g_autofree char *path = download_cache_path(debug_file_id);
	g_autofree char *build_id = debugfile_supplement_id(path);

	enqueue(downloads, build_id, module, true);
}

static void finish_request(struct downloads *downloads)
{
	struct request *request = g_queue_pop_head(&downloads->requests);

	if (!request->is_supplement)
		enqueue_supplement(downloads, request->build_id, request->module);
	request_free(request);
}

/* A URL may hold a password, and a warning may be kept in a recording. */
static void warn(struct downloads *downloads, const struct server *server, const char *problem)
{
	const char *url = strrchr(server->setting, '@');

	g_queue_push_tail(
		&downloads->warnings,
		g_strdup_printf("gave up on the debuginfod server %s, so names and types may be missing: %s",
				url ? url + 1 : server->setting, problem));
}

/* Returns the next server. */
static GList *give_up(struct downloads *downloads, GList *link, const char *problem)
{
	GList *next = link->next;

	if (problem)
		warn(downloads, link->data, problem);
	server_free(link->data);
	g_queue_delete_link(&downloads->servers, link);
	return next;
}

/* Puts the first request to this server or a later one. If none is left, the next request has its turn. */
static void ask(struct downloads *downloads, GList *link)
{
	const struct request *request;

	downloads->asked = NULL;
	downloads->earlier_bytes += downloads->bytes;
	downloads->bytes = 0;
	while (!downloads->asked && (request = g_queue_peek_head(&downloads->requests))) {
		struct server *server = link ? link->data : NULL;

		downloads->entry = cache_entry(request->path);
		if (!server || downloads->entry.st_size) {
			finish_request(downloads);
			link = downloads->servers.head;
		} else if (server->downloader || (server->downloader = downloader_new(server->setting))) {
			downloader_ask(server->downloader, request->build_id);
			downloads->asked = link;
			downloads->progress_at = g_get_monotonic_time();
		} else {
			link = give_up(downloads, link, g_strerror(errno));
		}
	}
}

/*
 * Returns the next server to ask for what this one lacks. The client notes the miss in the cache, and would
 * answer for the next server from that. A note that it has left unchanged is an earlier run's, for them all.
 */
static GList *pass_on(const struct downloads *downloads, GList *link)
{
	const struct request *request = downloads->requests.head->data;
	struct stat entry = cache_entry(request->path);

	if (!link->next || !entry.st_ino || entry.st_size)
		return link->next;
	if (entry.st_mtime == downloads->entry.st_mtime)
		return NULL;
	unlink(request->path);
	return link->next;
}

static void take_answer(struct downloads *downloads, int error)
{
	GList *link = downloads->asked;

	if (!error)
		ask(downloads, NULL);
	else if (error == ENOENT || error == EFBIG || error == ETIME) /* the last two are the user's limits */
		ask(downloads, pass_on(downloads, link));
	else
		ask(downloads, give_up(downloads, link, error == ENOSYS ? NULL : g_strerror(error)));
}

bool downloads_add(struct downloads *downloads, struct module *module)
{
	unsigned before = downloads->requests.length;

	if (!downloads->servers.length)
		return false;
	debugfile_seek(module);
	if (!enqueue(downloads, module->missing_debug_file, module->name, false))
		enqueue_supplement(downloads, module->missing_debug_file, module->name);
	enqueue(downloads, module->missing_supplement, module->name, true);
	if (!downloads->asked)
		ask(downloads, downloads->servers.head);
	return downloads->requests.length > before;
}

static void watch(struct downloads *downloads, int timeout_ms)
{
	struct downloader *downloader = ((struct server *)downloads->asked->data)->downloader;
	int error;
	bool has_answer = downloader_await(downloader, timeout_ms, &error);
	uint64_t bytes = downloader_bytes(downloader);
	int64_t now = g_get_monotonic_time();

	if (bytes != downloads->bytes)
		downloads->progress_at = now;
	downloads->bytes = bytes;
	if (has_answer) {
		take_answer(downloads, error);
	} else if ((now - downloads->progress_at) / G_USEC_PER_SEC >= downloads->patience_seconds) {
		g_autofree char *problem =
			g_strdup_printf("it sent nothing for %d s; set DEBUGINFOD_TIMEOUT to wait longer",
					downloads->patience_seconds);

		ask(downloads, give_up(downloads, downloads->asked, problem));
	}
}

bool downloads_poll(struct downloads *downloads, int timeout_ms, struct download_progress *progress)
{
	if (downloads->asked)
		watch(downloads, timeout_ms);

	const struct request *request = g_queue_peek_head(&downloads->requests);

	if (progress)
		*progress = (struct download_progress){ request ? request->module : NULL,
							downloads->earlier_bytes + downloads->bytes };
	return request;
}

char *downloads_take_warning(struct downloads *downloads)
{
	return g_queue_pop_head(&downloads->warnings);
}

void downloads_fetch(struct module *module, GPtrArray *warnings)
{
	g_autoptr(Downloads) downloads = downloads_new();

	downloads_add(downloads, module);
	while (downloads_poll(downloads, POLL_MS, NULL))
		continue;
	for (char *warning; (warning = downloads_take_warning(downloads));)
		g_ptr_array_add(warnings, warning);
}
