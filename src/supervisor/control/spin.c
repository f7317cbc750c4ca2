#include "supervisor/control/spin.h"

#include "linux-gnu/scheduler.h"

enum {
	SHORT_SPIN_NS = 60000, /* less than the supervisor's time slice */
	LONG_SPIN_NS = 500000, /* enough for a fork or an exit */
	CHECK_NS = 30000,
	CALM_NS = 1000000,
	CREDIT_MAX = 16,
	FAILURE_COST = 2,
	RETRY_PERIOD = 32,
};

struct spin {
	bool is_on;
	int credit;
	unsigned waits;
	uint64_t preemptions, checked_at, calm_at;
};

struct spin *spin_new(void)
{
	return g_memdup2(&(struct spin){ .credit = CREDIT_MAX }, sizeof(struct spin));
}

bool spin_is_on(const struct session *session)
{
	return session->spin->is_on;
}

bool spin_renew(struct session *session)
{
	struct spin *spin = session->spin;

	if (spin->is_on)
		spin->credit = MIN(spin->credit + 1, CREDIT_MAX);
	spin->is_on = session->cpu_count > 1 && (spin->credit > 0 || ++spin->waits % RETRY_PERIOD == 0);
	return spin->is_on;
}

static bool has_cpu_to_spare(struct spin *spin, uint64_t now)
{
	if (now - spin->checked_at >= CHECK_NS) {
		uint64_t preemptions = scheduler_count_preemptions();

		if (preemptions != spin->preemptions)
			spin->calm_at = now + CALM_NS;
		spin->preemptions = preemptions;
		spin->checked_at = now;
	}
	return now >= spin->calm_at;
}

bool spin_goes_on(struct session *session, uint64_t idle_ns, uint64_t now)
{
	struct spin *spin = session->spin;

	if (spin->is_on && idle_ns >= SHORT_SPIN_NS &&
	    (idle_ns >= LONG_SPIN_NS || !has_cpu_to_spare(spin, now))) {
		/* The task that has wanted the CPU may have been the program's new child, or a worker. */
		if (idle_ns >= LONG_SPIN_NS || !scheduler_has_spare_cpu())
			spin->credit = MAX(spin->credit - FAILURE_COST, 0);
		spin->is_on = false;
	}
	return spin->is_on;
}
