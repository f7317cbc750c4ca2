#include "supervisor/timing/hook_cost.h"

#include <stdlib.h>

#include "base/compare.h"
#include "supervisor/objects/session.h"

enum {
	UNREAD_MIN = 1024, /* records, so that sampling stays a small part of the reading */
	SAMPLED = 64,
	GAP_MAX_HOOKS = 4, /* a longer gap is taken as this long */
	MEAN_OF = 128,
	SITES_A_ROUND_MIN = 6, /* fewer may all follow real work */
	EXCESS_SHARE = 3,      /* the cost is at most this fraction above the calibrated one */
};

static void note_mean(struct session_clock *clock, struct known_hook_site *site, uint64_t mean_ns)
{
	struct hook_estimate *estimate = &clock->hook_estimate;

	estimate->means_ns[estimate->means++] = mean_ns;
	estimate->sites += site->gaps.round != estimate->round + 1;
	site->gaps.round = estimate->round + 1;
	if (estimate->means < HOOK_MEANS_A_ROUND)
		return;
	bool has_many_sites = estimate->sites >= SITES_A_ROUND_MIN;
	uint64_t most_ns =
		estimate->calibrated_ns + (has_many_sites ? estimate->calibrated_ns / EXCESS_SHARE : 0);

	qsort(estimate->means_ns, HOOK_MEANS_A_ROUND, sizeof *estimate->means_ns, compare_words);
	clock->hook_ns = CLAMP(estimate->means_ns[has_many_sites ? HOOK_MEANS_A_ROUND / 4 : 0],
			       estimate->calibrated_ns / 2 + 1, most_ns);
	estimate->means = estimate->sites = 0;
	estimate->round++;
}

void hook_cost_sample(const struct drain *drain, const struct ring *ring)
{
	struct session_clock *clock = &drain->session->clock;
	uint64_t before = 0;

	if (ring->head - ring->tail < UNREAD_MIN * sizeof(struct record) ||
	    !clock->hook_estimate.calibrated_ns)
		return;
	for (uint64_t i = 0; i < SAMPLED; i++) {
		struct record record = *(const volatile struct record *)&ring->buffer
						->ring[(ring->tail + i * sizeof record) & (ring->size - 1)];
		struct known_hook_site *site = agent_site(drain->agent, record.site);

		if (record.size != sizeof record)
			return;
		if (site && before) {
			site->gaps.sum_ns += MIN(ticks_to_ns(&drain->anchor, record.ticks - before),
						 GAP_MAX_HOOKS * clock->hook_ns);
			if (++site->gaps.count == MEAN_OF) {
				note_mean(clock, site, site->gaps.sum_ns / MEAN_OF);
				site->gaps.count = site->gaps.sum_ns = 0;
			}
		}
		before = site ? record.ticks : 0;
	}
}
