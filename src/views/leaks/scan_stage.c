#include "views/leaks/scan_stage.h"

#include "trace/stage.h"
#include "views/models/heap/live_allocations.h"

enum { ADDRESSES_AN_EVENT = 1 << 16 };

struct scan_stage {
	struct stage stage;
	struct live_allocations live;
};

static unsigned scan_wants(struct sink *sink, const struct function *function)
{
	return stage_wants(sink, function) | (function ? 0 : WANT_SCAN);
}

/* One event is passed on even if nothing is lost, to say that the memory was searched. */
static enum verdict pass_result(struct scan_stage *self, const struct event *offer)
{
	g_autoptr(GArray) lost = live_allocations_scan(&self->live, offer);
	enum verdict verdict = VERDICT_CONTINUE;
	struct event result = *offer;

	for (unsigned done = 0; lost && (!done || done < lost->len); done += ADDRESSES_AN_EVENT) {
		result.scan = (struct scan_event){ 0 };
		if (lost->len)
			result.scan.lost =
				(struct capture){ (const uint8_t *)&g_array_index(lost, address_t, done),
						  MIN(lost->len - done, ADDRESSES_AN_EVENT) *
							  sizeof(address_t) };
		verdict = verdict_join(verdict, stage_pass(&self->stage, &result));
	}
	return verdict;
}

static enum verdict scan_event(struct sink *sink, const struct event *event)
{
	struct scan_stage *self = (struct scan_stage *)sink;
	struct event stackless = *event;

	if (event->kind == EVENT_SCAN)
		return pass_result(self, event);
	/* Only the blocks matter here. */
	stackless.backtrace.count = 0;
	live_allocations_add(&self->live, &stackless);
	return stage_pass(&self->stage, event);
}

static bool scan_close(struct sink *sink, GError **error)
{
	live_allocations_clear(&((struct scan_stage *)sink)->live);
	return stage_close(sink, error);
}

struct sink *scan_stage_new(struct sink *next)
{
	static const struct sink_ops ops = { scan_wants, scan_event, stage_flush, .close = scan_close };
	struct scan_stage *self = g_new(struct scan_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	live_allocations_init(&self->live);
	return &self->stage.sink;
}
