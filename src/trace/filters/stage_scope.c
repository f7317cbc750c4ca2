/* Shows or hides each call as it begins, by its marks and by the scope that the calls around it have set. */
#include "trace/filters/stages.h"
#include "trace/sample.h"

/* What holds inside a call. */
struct scope {
	uint32_t depth;	 /* how many calls are open and shown */
	uint32_t levels; /* how many more may be */
	bool selected;	 /* by --filter */
	bool pruned;
	bool shown; /* the call itself */
};

struct scope_stage {
	struct stage stage;
	struct rules *rules;
	struct scope outermost;
	bool off;
	GArray *scopes;	 /* by stack and depth */
	GPtrArray *kept; /* of a sample's locations */

	/* Where each thread is, for its operations. The latest thread's place may be newer than the table's.
	 */
	pid_t tid;
	struct scope place;
	GHashTable *places;
};

static bool scope_is_open(struct scope_stage *self, const struct scope *scope, pid_t tid)
{
	return rules_admit_thread(self->rules, tid) && !self->off && scope->selected && !scope->pruned &&
	       scope->levels;
}

static struct scope scope_enter(struct scope_stage *self, struct scope scope, const struct function *function,
				bool may_switch, pid_t tid)
{
	const struct marks *marks = rules_marks(self->rules, function);

	if ((marks->flags & (MARK_TRACE_ON | MARK_TRACE_OFF)) && may_switch)
		self->off = !(marks->flags & MARK_TRACE_ON);
	if (marks->flags & MARK_SUBTREE)
		scope.levels = MAX(scope.levels, self->outermost.levels);
	scope.levels = marks->depth ?: scope.levels;
	scope.selected |= (marks->flags & MARK_SUBTREE) != 0;
	scope.pruned |= (marks->flags & MARK_PRUNED) != 0;
	scope.shown = scope_is_open(self, &scope, tid) && !(marks->flags & MARK_HIDDEN);
	scope.depth += scope.shown;
	scope.levels -= scope.shown;
	return scope;
}

/* A sample's frames are filtered as calls would be. The time of one that is left out goes to its caller. */
static enum verdict pass_sample(struct scope_stage *self, struct scope scope, const struct event *event)
{
	struct backtrace frames = sample_frames(event);
	struct event kept = *event;
	uint32_t depth = scope.depth;

	g_ptr_array_set_size(self->kept, 0);
	kept.sample.ends_in_call &= scope.shown && frames.count < event->backtrace.count;
	if (kept.sample.ends_in_call)
		g_ptr_array_add(self->kept, (void *)frames.locations[frames.count]);
	for (uint32_t i = frames.count; i--;) {
		scope = scope_enter(self, scope, frames.locations[i]->sampled, false, event->tid);
		if (scope.shown)
			g_ptr_array_insert(self->kept, 0, (void *)frames.locations[i]);
	}
	kept.backtrace = (struct backtrace){ (void *)self->kept->pdata, self->kept->len };
	return kept.backtrace.count ? stage_pass_at_depth(&self->stage, &kept, depth) : VERDICT_CONTINUE;
}

static struct scope *place_of(struct scope_stage *self, pid_t tid)
{
	if (G_LIKELY(tid == self->tid))
		return &self->place;
	struct scope *left = g_hash_table_lookup(self->places, GINT_TO_POINTER(self->tid));
	const struct scope *known = g_hash_table_lookup(self->places, GINT_TO_POINTER(tid));

	if (!left)
		g_hash_table_insert(self->places, GINT_TO_POINTER(self->tid), left = g_new(struct scope, 1));
	*left = self->place;
	self->tid = tid;
	self->place = known ? *known : self->outermost;
	return &self->place;
}

/* An operation of io_uring is judged as if it were called where it is submitted. */
static enum verdict pass_operation(struct scope_stage *self, struct scope *own, const struct event *event)
{
	if (event->kind == EVENT_ENTER)
		*own = scope_enter(self, *place_of(self, event->tid), event->call.function, true, event->tid);
	return own->shown ? stage_pass(&self->stage, event) : VERDICT_CONTINUE;
}

static enum verdict scope_event(struct sink *sink, const struct event *event)
{
	struct scope_stage *self = (struct scope_stage *)sink;

	if (event->kind == EVENT_REQUEST && event->request == REQUEST_TOGGLE) {
		self->off = !self->off;
		return stage_notice(&self->stage, event, false,
				    self->off ? "the trace is off" : "the trace is on");
	}
	if (event_is_global(event))
		return stage_pass(&self->stage, event);

	struct scope *own = slots_table_at(self->scopes, struct scope, event->stack, event->depth);
	const struct scope *around = event->depth ? own - 1 : &self->outermost;
	bool shown;

	if (event->kind == EVENT_SAMPLE)
		return pass_sample(self, *around, event);
	if (G_UNLIKELY(event_is_operation(event)))
		return pass_operation(self, own, event);
	if (event->kind == EVENT_ENTER)
		*own = scope_enter(self, *around, event->call.function, !event->call.inherited, event->tid);
	if (event_is_call(event))
		*place_of(self, event->tid) = event->kind == EVENT_ENTER ? *own : *around;
	if (event->kind == EVENT_EXIT) {
		place_of(self, 0);
		g_hash_table_remove(self->places, GINT_TO_POINTER(event->tid));
	}
	if (event_is_call(event))
		shown = own->shown;
	else if (event_is_incident(event))
		shown = scope_is_open(self, around, event->tid);
	else
		shown = event->kind == EVENT_MODULE || rules_admit_thread(self->rules, event->tid);
	return shown ? stage_pass_at_depth(&self->stage, event, around->depth) : VERDICT_CONTINUE;
}

static bool scope_close(struct sink *sink, GError **error)
{
	g_array_unref(((struct scope_stage *)sink)->scopes);
	g_ptr_array_unref(((struct scope_stage *)sink)->kept);
	g_hash_table_unref(((struct scope_stage *)sink)->places);
	return stage_close(sink, error);
}

struct sink *scope_stage_new(struct rules *rules, unsigned depth, struct sink *next)
{
	static const struct sink_ops ops = { stage_wants, scope_event, stage_flush, .close = scope_close };
	struct scope_stage *self = g_new0(struct scope_stage, 1);

	self->stage = (struct stage){ { &ops }, next };
	self->rules = rules;
	self->outermost =
		(struct scope){ .levels = depth ?: UINT32_MAX, .selected = !(rules->flags & MARK_SUBTREE) };
	self->off = rules->starts_off;
	self->scopes = slots_table_new();
	self->places = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	self->kept = g_ptr_array_new();
	return &self->stage.sink;
}
