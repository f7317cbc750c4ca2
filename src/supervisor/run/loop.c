#include "supervisor/run/loop.h"

#include "supervisor/control/reaper.h"
#include "supervisor/control/spin.h"
#include "supervisor/control/wait_queue.h"
#include "supervisor/control/wakeups.h"
#include "supervisor/events/descriptors.h"
#include "supervisor/events/tamper.h"
#include "supervisor/front/front.h"
#include "supervisor/hits/drain.h"
#include "supervisor/hits/mailbox.h"
#include "supervisor/hits/stray_returns.h"
#include "supervisor/objects/leftovers.h"
#include "supervisor/observers/sampler.h"
#include "supervisor/placement/arming.h"
#include "supervisor/placement/debug_files.h"
#include "supervisor/placement/placement.h"
#include "supervisor/placement/warm_up.h"
#include "supervisor/promotion/counting.h"
#include "supervisor/rescue/alarms.h"
#include "supervisor/run/dispatch.h"
#include "supervisor/run/heap.h"
#include "supervisor/selection/scope.h"
#include "supervisor/stops/detach.h"
#include "supervisor/uring/rings.h"

enum {
	FLUSH_NS = 25000000,
	BUSY_HIDING_NS = 250000000, /* it takes a millisecond, which a short run would feel */
	FLOOD_WINDOW_NS = 100000000,
	FLOOD_NS_A_CALL = 1000,
	POLL_NS = 100000,
	QUIET_NS = 100000,
	SLICE_GAP_NS = 1000000,
	SLICES_MAX_NS = 4000000,     /* in a row */
	RECORDING_SPIN_NS = 1000000, /* while records come, which shows that the program has a core */
	PEEK_NS = 8000,		     /* each look at a ring's head takes its cache line from the writer */
	LULL_NS = 25000,
	IDLE_NS = 2000000,
};

struct pace {
	uint64_t flush_at, busy_at, collected_at, peeked_at, sliced_at, recorded_at;
	uint64_t jump_hits; /* as of recorded_at */
	uint64_t counted_at, counted_hits;
};

static void flush(struct session *session, uint64_t now)
{
	struct sink *sink = session->stream.sink;

	for (enum request request = 0; request < REQUEST_COUNT; request++) {
		while (front_take_request(session->front, request)) {
			/* The calls that were made before the signal must come before it. */
			drain_all(session);
			stream_emit(&session->stream, &(struct event){ .kind = EVENT_REQUEST,
								       .time_ns = session_now(session),
								       .request = request });
		}
	}
	if (sink->ops->flush(sink, now) != VERDICT_CONTINUE && session->stream.verdict == VERDICT_CONTINUE)
		session->stream.verdict = VERDICT_FINISH;
}

/* A call is two hits. */
static void notice_flood(struct session *session, struct pace *pace, uint64_t now)
{
	uint64_t hits = session->statistics.jump_hits;

	if (now - pace->counted_at < FLOOD_WINDOW_NS)
		return;
	if (session->options->lists_calls && session->scope->is_default &&
	    (hits - pace->counted_hits) * FLOOD_NS_A_CALL > 2 * (now - pace->counted_at))
		session_note(
			session,
			"this is over a million lines a second; select less with -e, --func or --no-func, "
			"or get a summary with -c");
	pace->counted_at = now;
	pace->counted_hits = hits;
}

/* Rings are read in batches: close behind a writer, each would keep taking cache lines from the other. */
static void rest(struct session *session, const struct pace *pace, uint64_t now, uint64_t wake_at)
{
	uint64_t timeout_ns = MAX(MIN(pace->flush_at, wake_at), now) - now;

	if (session->agent_spaces || session->observers)
		timeout_ns = MIN(timeout_ns, MAX(POLL_NS, (now - pace->recorded_at) / 2));
	reaper_sleep(session, timeout_ns);
}

static bool should_spin(struct session *session, struct pace *pace, bool is_busy, uint64_t now)
{
	if (is_busy)
		pace->busy_at = now;
	uint64_t idle_ns = now - pace->busy_at < RECORDING_SPIN_NS
				   ? now - MAX(pace->busy_at, pace->recorded_at)
				   : UINT64_MAX;

	return is_busy ? spin_renew(session) : spin_goes_on(session, idle_ns, now);
}

/* While the program keeps stopping, the slices get half as much time as its stops have had. */
static void advance_arming(struct session *session, struct pace *pace)
{
	uint64_t now = session_now(session), end = now + MIN((now - pace->sliced_at) / 2, SLICES_MAX_NS);

	if (now - pace->busy_at < QUIET_NS && now - pace->sliced_at < SLICE_GAP_NS)
		return;
	do {
		struct space *space = session->arming_spaces->data;

		if (space->life == SPACE_ARMING)
			arming_advance(space, ARMING_SLICE);
		else if (placement_remove(space, ARMING_SLICE))
			detach_space(space);
		pace->sliced_at = session_now(session);
	} while (session->arming_spaces && pace->sliced_at < end);
}

static bool collect(struct session *session, struct pace *pace)
{
	if (spin_is_on(session) && session_now(session) - pace->collected_at < SPIN_GAP_NS)
		return false;
	bool has_reports = wait_queue_collect(session);

	pace->collected_at = session_now(session);
	return has_reports;
}

void loop_run(struct session *session)
{
	struct pace pace = { 0 };
	struct wait_report report;

	alarms_start_duration();
	while (g_hash_table_size(session->threads)) {
		alarms_note_progress();
		bool is_busy = mailbox_serve(session);

		is_busy |= collect(session, &pace);

		while (wait_queue_next(session, &report)) {
			dispatch_report(session, &report);
			alarms_note_progress();
		}

		if (session->arming_spaces)
			advance_arming(session, &pace);

		uint64_t now = session_now(session), wake_at = UINT64_MAX;

		for (struct thread *held; (held = tamper_release(session, now, &wake_at));)
			dispatch_resume(held);
		for (struct thread *waiter; (waiter = wakeups_next(session, now, &wake_at));)
			dispatch_resume(waiter);
		sampling_tick(session, now, &wake_at);
		rings_poll(session, now, &wake_at);

		bool spins = should_spin(session, &pace, is_busy, now), is_due = now >= pace.flush_at;

		if (!spins)
			mailbox_close(session);
		enum drained drained =
			(!spins && !is_busy) || is_due ? drain_briefly(session) : DRAINED_NOTHING;

		if (spins && !is_busy && now - pace.peeked_at >= PEEK_NS && !drain_ahead(session))
			pace.peeked_at = now;
		/* After the last thread the supervisor ends, which frees a million probes sooner than we
		 * could. */
		if ((now - pace.busy_at >= LULL_NS || !spins) && g_hash_table_size(session->threads))
			leftovers_free_some(session);
		if (spins && now - pace.busy_at >= LULL_NS)
			heap_prepare_some();
		if (session->has_tiny_sites)
			counting_review(session);
		if (is_due) {
			counting_report(session);
			stray_returns_review(session);
			if (now >= (spins || is_busy ? BUSY_HIDING_NS : FLUSH_NS))
				front_finish_hiding(session->front);
			debug_files_poll(session);
			descriptors_expire(session, now);
			notice_flood(session, &pace, now);
			flush(session, now);
			pace.flush_at = now + FLUSH_NS;
		}
		dispatch_obey_sink(session, NULL);
		if (*session->options->hurry && !session_is_ending(session))
			detach_all(session, true);
		if (session->shutdown.extent != SHUTDOWN_NONE &&
		    (is_due || (session_is_ending(session) && !is_busy)))
			detach_stragglers(session);
		if (pace.jump_hits != session->statistics.jump_hits)
			pace.recorded_at = now;
		pace.jump_hits = session->statistics.jump_hits;
		if (session->warm_ups.walks && now - MAX(pace.busy_at, pace.recorded_at) >= IDLE_NS &&
		    warm_up_advance(session))
			continue;
		if (!spins && drained != DRAINED_SOME && g_hash_table_size(session->threads) &&
		    !session->arming_spaces && !session->leftovers.length && !wait_queue_are_due(session))
			rest(session, &pace, now, wake_at);
	}
}
