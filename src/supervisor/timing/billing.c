#include "supervisor/timing/billing.h"

#include "supervisor/agent/buffers.h"
#include "supervisor/timing/thread_clock.h"

enum {
	ABSENCE_MIN_NS = 1000,	    /* less is the two clocks' disagreement */
	PREEMPTION_MIN_NS = 100000, /* less is an interrupt, or a helper of the kernel's */
	QUIET_STOPS_MIN = 4,
	QUIET_STOPS_A_READING = 32,
	REPORTED_SHARE = 256, /* a pause is an event if it is this fraction of the time since the last */
};

/* The program's part of the time since a thread's last event. */
struct share {
	uint64_t work_ns, wait_ns;
	uint64_t doubt_ns;
};

static uint64_t less(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static uint64_t scaled(uint64_t ns, uint64_t part, uint64_t whole)
{
	return part < whole ? (uint64_t)((unsigned __int128)ns * part / whole) : ns;
}

/* Goes on when the thread's work does. Only differences mean anything. */
static uint64_t work_clock(const struct thread *thread)
{
	return thread->shadow_stack.clock_ns - thread->bill.waited_ns;
}

/* Whatever is not the program's share is the tracer's, and is taken to have come first. */
static void settle(struct thread *thread, uint64_t time_ns, struct share share)
{
	struct shadow_stack *shadow_stack = &thread->shadow_stack;
	uint64_t gap_ns = less(time_ns, shadow_stack->time_ns), work_ns = MIN(share.work_ns, gap_ns);
	uint64_t wait_ns = MIN(share.wait_ns, gap_ns - work_ns), cost_ns = gap_ns - work_ns - wait_ns;

	shadow_stack_pause(shadow_stack, cost_ns, wait_ns);
	if ((thread->session->wants & WANT_PAUSES) && (wait_ns || cost_ns > gap_ns / REPORTED_SHARE)) {
		struct event event = shadow_stack_event(shadow_stack, EVENT_PAUSE);

		event.pause = (struct pause_event){ cost_ns, wait_ns, share.doubt_ns,
						    .hook_ns = thread->session->clock.hook_ns };
		thread_emit(thread, &event);
	}
	shadow_stack_advance(shadow_stack, time_ns, 0);
	thread->bill.waited_ns += wait_ns;
	thread->bill.cost_ns = 0;
}

void billing_begin(struct thread *thread)
{
	thread->bill = (struct bill){ .phase = BILL_RUNNING,
				      .read_ns = thread->shadow_stack.time_ns,
				      .schedule.slices = 1 };
}

void billing_note_birth(struct thread *thread)
{
	thread->bill.is_newborn = true;
	thread->bill.schedule.slices = 1;
}

void billing_end(struct thread *thread)
{
	struct event event = shadow_stack_event(&thread->shadow_stack, EVENT_PAUSE);

	event.depth = 0;
	event.pause = (struct pause_event){ .hook_ns = thread->session->clock.hook_ns,
					    .worked_ns = work_clock(thread) };
	if ((thread->session->wants & WANT_PAUSES) && thread->session->clock.tells_waits)
		thread_emit(thread, &event);
	thread->bill.waited_ns = 0;
}

void billing_advance(struct thread *thread, uint64_t time_ns)
{
	shadow_stack_advance(&thread->shadow_stack, time_ns, thread->bill.cost_ns);
	thread->bill.cost_ns = 0;
}

void billing_wait(struct thread *thread, uint64_t until_ns)
{
	uint64_t wait_ns = less(until_ns, thread->shadow_stack.time_ns);

	settle(thread, until_ns, (struct share){ .wait_ns = wait_ns });
	thread->bill.read_ns += wait_ns;
	thread->bill.explained_ns += wait_ns;
}

static void note_cpu(struct bill *bill, uint64_t time_ns, uint64_t cpu_ns)
{
	bill->read_ns = time_ns;
	bill->schedule.cpu_ns = cpu_ns;
}

static void begin_slice(struct thread *thread)
{
	thread->bill.slice_cpu_ns = thread->bill.schedule.cpu_ns;
	thread->bill.slice_work_ns = work_clock(thread);
}

/* Where the program's time starts, in the gap since the last event. */
static uint64_t gap_start(const struct thread *thread)
{
	return thread->shadow_stack.time_ns + thread->bill.cost_ns;
}

/* If the thread has noted when it went on after its last stop, nothing more is in doubt about that. */
static void take_mark(struct thread *thread, const struct tick_anchor *anchor)
{
	struct bill *bill = &thread->bill;
	uint64_t ticks, cpu_ns;

	if (bill->phase != BILL_RESUMED || !thread_clock_take_mark(thread, &ticks, &cpu_ns))
		return;

	uint64_t time_ns = MAX(ticks_time(anchor, ticks), gap_start(thread));

	bill->explained_ns += less(time_ns - gap_start(thread), less(cpu_ns, bill->schedule.cpu_ns));
	bill->cost_ns = time_ns - thread->shadow_stack.time_ns;
	bill->phase = BILL_RUNNING;
	note_cpu(bill, time_ns, cpu_ns);
}

static bool has_waited_for_page(struct thread *thread)
{
	bool has_faulted = schedule_usage(thread->tid).major_faults > thread->bill.major_faults;

	thread->bill.major_faults += has_faulted;
	return has_faulted;
}

/*
 * A thread is pre-empted for having used a CPU, and part of that use was the tracer's. Returns the program's
 * part of an absence that has followed work_ns more of its work.
 */
static uint64_t own_absence(struct thread *thread, uint64_t absence_ns, uint64_t work_ns, uint64_t cpu_ns)
{
	const struct bill *bill = &thread->bill;
	uint64_t worked_ns = work_clock(thread) + work_ns - bill->slice_work_ns;

	if (absence_ns >= PREEMPTION_MIN_NS && has_waited_for_page(thread))
		return absence_ns;
	return scaled(absence_ns, worked_ns, less(cpu_ns, bill->slice_cpu_ns));
}

/* Of the waits for a CPU since an unmarked resume, the first is the stop's doing. */
static uint64_t first_delay(const struct bill *bill, const struct proc_schedule *now)
{
	return less(now->delay_ns, bill->schedule.delay_ns) /
	       MAX(less(now->slices, bill->schedule.slices), 1);
}

static void go_steady(struct thread *thread)
{
	thread->bill.phase = BILL_RUNNING;
	thread->bill.doubt_ticks = thread->resumed_ns ? UINT64_MAX : thread->stopped_ticks;
}

/* The first record after a resume that left no mark. cpu_ns is 0 if it is not known. */
static void reach_unmarked(struct thread *thread, uint64_t time_ns, uint64_t cpu_ns, bool may_have_slept)
{
	struct session_clock *clock = &thread->session->clock;
	struct bill *bill = &thread->bill;
	struct proc_schedule now = bill->schedule;
	uint64_t gap_ns = less(time_ns, gap_start(thread));

	if (clock->reads_schedules && gap_ns > clock_resolution(clock))
		schedule_read(&clock->schedules, thread->tid, &now);

	uint64_t delay_ns = less(now.delay_ns, bill->schedule.delay_ns);
	uint64_t ran_ns = MIN(cpu_ns ? less(cpu_ns, bill->schedule.cpu_ns) : less(gap_ns, delay_ns), gap_ns);
	struct share share = { clock_work_before_stop(clock, 0, ran_ns, false),
			       .doubt_ns = clock_resolution(clock) };

	if (share.work_ns || may_have_slept)
		share.wait_ns = less(gap_ns - ran_ns, first_delay(bill, &now));
	settle(thread, time_ns, share);
	bill->explained_ns += gap_ns - ran_ns;
	note_cpu(bill, time_ns, bill->schedule.cpu_ns + ran_ns);
}

/* Returns false if the record was written during a stop, and so has cost the program nothing. */
static bool is_programs(struct thread *thread, const struct tick_anchor *anchor, uint64_t ticks)
{
	uint64_t time_ns = ticks_time(anchor, ticks);

	if (!thread->resumed_ns && ticks >= thread->stopped_ticks)
		billing_stop(thread, 0);
	take_mark(thread, anchor);
	if (thread->bill.phase == BILL_STOPPED)
		settle(thread, time_ns, (struct share){ 0 });
	/* It was begun before the stop, and its time is taken to be that of the resume. */
	else if (thread->bill.phase == BILL_RESUMED && time_ns < gap_start(thread))
		settle(thread, gap_start(thread), (struct share){ 0 });
	else
		return true;
	return false;
}

void billing_reach(struct thread *thread, const struct tick_anchor *anchor, uint64_t ticks)
{
	uint64_t time_ns = ticks_time(anchor, ticks);

	if (!is_programs(thread, anchor, ticks))
		return;
	if (thread->bill.phase == BILL_RESUMED)
		reach_unmarked(thread, time_ns, 0, false);
	else
		settle(thread, time_ns, (struct share){ .work_ns = less(time_ns, gap_start(thread)) });
	go_steady(thread);
}

/* The thread has been on a CPU from its last reading until the gap, or there would be another reading. */
static void reach_reading(struct thread *thread, uint64_t time_ns, uint64_t cpu_ns, bool may_have_slept)
{
	struct bill *bill = &thread->bill;
	uint64_t gap_ns = less(time_ns, gap_start(thread));
	uint64_t absence_ns = less(less(time_ns, bill->read_ns), less(cpu_ns, bill->schedule.cpu_ns));

	absence_ns = cpu_ns && absence_ns >= ABSENCE_MIN_NS ? MIN(absence_ns, gap_ns) : 0;

	struct share share = { .work_ns = gap_ns - absence_ns, .wait_ns = absence_ns };

	if (absence_ns && !may_have_slept) {
		share.wait_ns = own_absence(thread, absence_ns, share.work_ns, cpu_ns);
		bill->explained_ns += absence_ns;
	}
	settle(thread, time_ns, share);
	if (cpu_ns)
		note_cpu(bill, time_ns, cpu_ns);
	if (absence_ns >= PREEMPTION_MIN_NS)
		begin_slice(thread);
}

/* The counted calls since the last reading may lie in any gap since then. This gap gets its share of them. */
static uint64_t counting_cost(const struct thread *thread, uint64_t time_ns, uint64_t counted)
{
	return scaled(counted * thread->session->clock.counter_ps / 1000, less(time_ns, gap_start(thread)),
		      less(time_ns, thread->bill.read_ns));
}

void billing_read_clock(struct thread *thread, const struct tick_anchor *anchor, const struct record *record)
{
	uint64_t time_ns = ticks_time(anchor, record->ticks),
		 cost_ns = ticks_to_ns(anchor, record->costs.ticks);
	uint64_t cpu_ns = thread->session->clock.reads_schedules ? record->word : 0;
	struct bill *bill = &thread->bill;

	if (record->ticks >= bill->doubt_ticks && !is_programs(thread, anchor, record->ticks))
		return;
	cost_ns += counting_cost(thread, time_ns, record->costs.counted);
	bill->cost_ns += MIN(cost_ns, less(time_ns, gap_start(thread)));
	if (bill->phase == BILL_RESUMED)
		reach_unmarked(thread, time_ns, cpu_ns, record->flags & RECORD_EXIT);
	else
		reach_reading(thread, time_ns, cpu_ns, record->flags & RECORD_EXIT);
	go_steady(thread);
}

static bool read_schedule(struct thread *thread, struct proc_schedule *schedule)
{
	struct session_clock *clock = &thread->session->clock;

	/* Any request waits until the thread has left its CPU, which brings its counts up to date. */
	return clock->reads_schedules && thread->state == THREAD_STOPPED && thread_pc(thread) &&
	       schedule_read(&clock->schedules, thread->tid, schedule);
}

/* Whether it has been in a syscall that we know of, or may have made one that we do not. */
static bool may_have_slept(const struct thread *thread)
{
	return thread_is_in_syscall(thread) || thread->session->is_filtered ||
	       thread_space(thread)->is_loading || (thread->ring && thread->ring->buffer->in_kernel);
}

static uint64_t work_before_stop(struct thread *thread, uint64_t cpu_ns)
{
	struct session_clock *clock = &thread->session->clock;
	bool is_kernels = thread_is_in_syscall(thread);
	uint64_t place = thread->state == THREAD_STOPPED ? thread_pc(thread) : 0;

	if (thread->bill.phase == BILL_RESUMED && thread->state == THREAD_STOPPED)
		clock_note_interval(clock, cpu_ns);
	return clock_work_before_stop(clock, is_kernels ? ~place ^ thread->syscall.number : place, cpu_ns,
				      is_kernels);
}

static bool is_exiting(const struct thread *thread)
{
	return thread_is_in_syscall(thread) ? g_str_has_prefix(thread->syscall.rule->name ?: "", "exit")
					    : buffers_is_making(thread, CHECK_EXIT);
}

/* With nothing to go by but the wall clock, as when the thread is dead. */
static struct share guess_share(struct thread *thread, uint64_t gap_ns)
{
	if (thread->session->options->ignores_durations || is_exiting(thread))
		return (struct share){ 0 };

	uint64_t own_ns = work_before_stop(thread, gap_ns);
	bool has_waited =
		thread->bill.was_listening || (may_have_slept(thread) && thread->state != THREAD_STOPPED);

	return has_waited ? (struct share){ .wait_ns = own_ns } : (struct share){ .work_ns = own_ns };
}

/* is_exact says that the gap ends where the thread trapped, and not where we saw that. */
static struct share measure_share(struct thread *thread, uint64_t gap_ns, bool is_exact,
				  const struct proc_schedule *now)
{
	const struct bill *bill = &thread->bill;
	bool is_unmarked = bill->phase == BILL_RESUMED;
	uint64_t ran_ns = less(now->cpu_ns, bill->schedule.cpu_ns);
	uint64_t delay_ns = less(less(now->delay_ns, bill->schedule.delay_ns), bill->explained_ns);
	uint64_t earlier_ns = scaled(less(gap_start(thread), bill->read_ns), ran_ns, ran_ns + delay_ns);
	uint64_t cpu_ns = MIN(less(ran_ns, earlier_ns), gap_ns), absence_ns = gap_ns - cpu_ns;
	struct share share = { .work_ns = cpu_ns };

	if (!is_exact || is_unmarked) {
		share.work_ns = work_before_stop(thread, cpu_ns);
		share.doubt_ns = clock_resolution(&thread->session->clock);
	}
	if (bill->was_listening) {
		share.wait_ns = absence_ns;
	} else if (now->slices > bill->schedule.slices + 1) { /* else it has not left its CPU but to stop */
		absence_ns = less(absence_ns, is_unmarked ? first_delay(bill, now) : 0);
		delay_ns = less(delay_ns, is_unmarked ? first_delay(bill, now) : 0);
		if (may_have_slept(thread) ||
		    (absence_ns > delay_ns + PREEMPTION_MIN_NS && has_waited_for_page(thread)))
			share.wait_ns = absence_ns;
		else if (share.work_ns)
			share.wait_ns =
				own_absence(thread, MIN(absence_ns, delay_ns), share.work_ns, now->cpu_ns);
	}
	return share;
}

/*
 * Reading the schedule is a tenth of a stop's cost. In a long row of traps that each follow too little time
 * for any work to count, it is estimated instead, and read only often enough to keep the errors from adding
 * up.
 */
static bool pass_quietly(struct thread *thread, uint64_t gap_ns, struct proc_schedule *now)
{
	struct bill *bill = &thread->bill;
	bool is_trap = thread->state == THREAD_STOPPED && thread->stop.kind == STOP_SIGNAL &&
		       bill->phase == BILL_RESUMED && bill->schedule.slices && !bill->was_listening &&
		       !may_have_slept(thread);
	uint64_t cpu_ns =
		is_trap ? clock_quiet_passage(&thread->session->clock, thread_pc(thread), gap_ns) : 0;

	bill->quiet_stops = cpu_ns ? bill->quiet_stops + 1 : 0;
	if (bill->quiet_stops < QUIET_STOPS_MIN)
		return false;
	if (bill->quiet_stops % QUIET_STOPS_A_READING == 0)
		return read_schedule(thread, now);
	*now = bill->schedule;
	now->cpu_ns += cpu_ns;
	now->slices++;
	return true;
}

void billing_stop(struct thread *thread, uint64_t ticks)
{
	struct bill *bill = &thread->bill;
	struct tick_anchor anchor = { 0 };
	struct proc_schedule now = { 0 };

	if (bill->phase == BILL_STOPPED)
		return;
	if (thread->ring)
		anchor = ticks_anchor(thread->session);
	take_mark(thread, &anchor);

	uint64_t time_ns = ticks ? MIN(ticks_time(&anchor, ticks), thread->stopped_ns) : thread->stopped_ns;
	uint64_t cost_ns = counting_cost(thread, time_ns, thread_clock_take_counted(thread));

	bill->cost_ns += MIN(cost_ns, less(time_ns, gap_start(thread)));

	uint64_t gap_ns = less(time_ns, gap_start(thread));

	if (pass_quietly(thread, gap_ns, &now))
		settle(thread, time_ns,
		       (struct share){ .doubt_ns = clock_resolution(&thread->session->clock) });
	else if (read_schedule(thread, &now) && bill->schedule.slices)
		settle(thread, time_ns, measure_share(thread, gap_ns, ticks, &now));
	else
		settle(thread, time_ns, guess_share(thread, gap_ns));
	bill->schedule = now;
	bill->phase = BILL_STOPPED;
	bill->is_newborn = false;
	bill->doubt_ticks = 0;
}

void billing_resume(struct thread *thread, enum resume how)
{
	struct bill *bill = &thread->bill;

	billing_stop(thread, 0);

	/* Opening a new thread's file costs as much as a stop, and its mark will say how much CPU time it has
	 * had. */
	if (bill->is_newborn ? how != RESUME_RUN || !thread_clock_can_mark(thread)
			     : bill->was_borrowed || !bill->schedule.slices)
		read_schedule(thread, &bill->schedule);
	thread->detour = DETOUR_NONE;
	if (bill->delay_ns)
		settle(thread, session_now(thread->session), (struct share){ .wait_ns = bill->delay_ns });

	/* Writing the code may take longer than anything else in the stop. */
	if (!thread->session->is_rescuing)
		text_flush(&thread_space(thread)->text);
	thread->resumed_ns = bill->read_ns = session_now(thread->session);
	bill->cost_ns = less(thread->resumed_ns, thread->shadow_stack.time_ns);
	bill->phase = BILL_RESUMED;
	bill->was_listening = how == RESUME_LISTEN;
	bill->was_borrowed = false;
	bill->explained_ns = bill->delay_ns = 0;
	begin_slice(thread);
}
