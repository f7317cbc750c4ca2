#include "supervisor/placement/debug_files.h"

#include "supervisor/objects/space.h"
#include "supervisor/selection/scope.h"
#include "symbols/downloads.h"

enum { POLL_MS = 50, QUIET_POLLS = 6 };

static bool is_needed(const struct session *session, const struct module *module, bool is_main)
{
	return session->wants & WANTS_LOCATIONS ||
	       (session->scope->has_calls && (is_main || session->wants & WANT_VALUES ||
					      scope_covers_entries(session->scope, module, is_main)));
}

static bool request(struct session *session, const struct mapping *mapping)
{
	struct module *module = mapping->image->module;

	return is_needed(session, module, mapping->is_main) && downloads_add(session->downloads, module);
}

static void await(struct session *session)
{
	struct download_progress progress;

	for (unsigned polls = 0;
	     !*session->options->hurry && downloads_poll(session->downloads, POLL_MS, &progress); polls++) {
		g_autofree char *size = g_format_size(progress.bytes);

		if (polls >= QUIET_POLLS)
			session_show_progress(session, "downloading the debug file of %s: %s",
					      progress.module, size);
	}
	session_hide_progress(session);
}

/* Nearly every run has callers in the C library, whose debug file takes tens of milliseconds to expand. */
static void read_ahead(const struct session *session, const struct mapping *mapping)
{
	if ((session->wants & WANT_SOURCE) && !image_leaves_lines(mapping->image, session) &&
	    image_is_c_library(mapping->image))
		module_read_ahead(mapping->image->module);
}

void debug_files_fetch(struct session *session, const struct mapping *mapping)
{
	if (request(session, mapping))
		await(session);
	debug_files_poll(session);
}

void debug_files_add(struct thread *thread, const struct mapping *mapping)
{
	struct session *session = thread->session;
	const struct module *module = mapping->image->module;

	if (!request(session, mapping)) {
		read_ahead(session, mapping);
		return;
	}
	if (thread_is_starting(thread))
		await(session);
	else
		session_note(
			session,
			"the debug file of %s is being looked for in the background; trace again to use it",
			module_name(module));
	debug_files_poll(session);
}

void debug_files_poll(struct session *session)
{
	downloads_poll(session->downloads, 0, NULL);
	for (char *warning; (warning = downloads_take_warning(session->downloads)); g_free(warning))
		session_warn(session, "%s", warning);
}
