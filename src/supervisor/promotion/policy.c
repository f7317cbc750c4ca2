#include "supervisor/promotion/policy.h"

#include <errno.h>
#include <inttypes.h>

#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"
#include "supervisor/code/patches.h"
#include "supervisor/control/saved_context.h"
#include "supervisor/events/stats.h"
#include "supervisor/promotion/history.h"
#include "supervisor/promotion/promote.h"

enum {
	/* A promotion costs about as much as a trap, and one more for each thread that it halts. */
	HOT_HITS_MAX = 64,
	/* Starting the agent costs about as much as this many traps, if the C library has had its survey. */
	AGENT_HITS = 24,
	/*
	 * With syscalls alone, the C library must first be surveyed for their sake, and most commands end too
	 * soon for that to pay. A loop, known by this many hits at one site, promises more.
	 */
	SYSCALL_AGENT_HITS = 256,
	LOOP_HITS = 24,
	LOOP_AGENT_HITS = 48,
	/* All other code is read and searched for the use of a register. These are the costs of that. */
	SEARCH_BYTES_A_HIT = 128 << 10,
	UNREAD_MODULE_HITS = 12,
	/* With a history, all of a process's hits are saved, and not only the later ones. */
	RECALLED_AGENT_HITS = 24,
	/* A survey covers about this much of a module in the time of the traps that one jump would save. */
	SURVEY_BYTES_A_HIT = 64 << 10,
	/* The largest that a process may be made to wait for: some 4 ms, and 60 ms. */
	ATTACHED_SURVEY_MAX = 2 << 20,
	LAUNCHED_SURVEY_MAX = 32 << 20,
	SMALL_SURVEY_MAX = 2 << 20,
	AHEAD_DELAY_MAX = 16, /* a site whose jump keeps being taken back must earn the next */
	EARLY_SURVEY_MIN = 256 << 10,
	DEFERRED_SURVEY_MIN = 4 << 20,
};

/* NULL while a worker is making it, and traps serve. That ends when they have cost as much as waiting would.
 */
static struct survey *find_survey(const struct space *space, const struct mapping *mapping)
{
	const struct session *session = space->session;
	struct image *image = mapping->image;
	uint64_t size = mapping->range.end - mapping->range.start;
	uint64_t awaited_max = session->options->pid_count ? ATTACHED_SURVEY_MAX : LAUNCHED_SURVEY_MAX;

	/* The traps of the few imports that cold calls cannot serve may take about as long as the survey
	 * would. */
	if (image->defers_survey && space->threads.length == 1 &&
	    ++image->hot_hits < size / SURVEY_BYTES_A_HIT * 2)
		return NULL;

	/* With no third CPU, a worker would only keep the program or the supervisor from running. */
	bool is_futile = !session->options->pid_count && session->cpu_count <= 2 && size <= SMALL_SURVEY_MAX;

	return image_survey(image,
			    session->options->probes == PROBES_JUMP || is_futile ||
				    (size <= awaited_max && ++image->hot_hits > size / SURVEY_BYTES_A_HIT));
}

static bool stands_alone(struct thread *thread, const struct mapping *mapping, address_t site)
{
	const struct patcher *patcher = thread_arch(thread)->isa->patcher;
	struct range range = { site - mapping->bias, site - mapping->bias + INSTRUCTION_MAX };

	return patcher->stands_alone && patcher->stands_alone(image_code(mapping->image, range),
							      thread_has_hardware_shadow_stack(thread));
}

static const char *promote(struct thread *thread, address_t site, unsigned flags)
{
	struct space *space = thread_space(thread);

	if (!space_is_code(space, site))
		return "it is in generated code";
	if (space_is_partly_armed(space) || space_is_withheld(space, (struct range){ site, site + 1 }))
		return stats_warming_up;

	const struct mapping *mapping = space_mapping_at(space, site);
	struct survey *survey = stands_alone(thread, mapping, site) ? image_bare_survey(mapping->image)
								    : find_survey(space, mapping);
	const char *refusal = survey ? promote_site(thread, survey, site, flags) : stats_warming_up;

	DEBUG_LOG(thread->session, thread->tid, "site %#" PRIx64 " %s%s", site,
		  refusal ? "stays a trap: " : "becomes a jump", refusal ?: "");
	return refusal;
}

static bool may_have_jumps(const struct space *space)
{
	return space->session->options->probes != PROBES_TRAP && space->arch->agent && !space->jump_refusal &&
	       !space->session->is_filtered && !space->runs_free && !space->is_loading &&
	       !space_is_released(space);
}

/* With only its imports selected, a large program's survey takes longer than all the calls of a short run. */
static bool may_defer_survey(const struct space *space, const struct mapping *program)
{
	const struct scope *scope = space->session->scope;

	return program->range.end - program->range.start >= DEFERRED_SURVEY_MIN &&
	       space->arch->agent->emit_cold_exit && space->session->options->probes != PROBES_JUMP &&
	       !scope->reaches_libraries && !scope_covers_entries(scope, program->image->module, true);
}

/* The C library has the syscalls, which get jumps in any trace of calls. */
void policy_note_module(const struct space *space, const struct mapping *mapping)
{
	struct image *image = mapping->image;

	if (!may_have_jumps(space) || !space->session->scope->has_calls || image->survey || image->surveyor)
		return;
	if (mapping->is_main && may_defer_survey(space, mapping))
		image->defers_survey = true;
	else if (mapping->is_main ? mapping->range.end - mapping->range.start >= EARLY_SURVEY_MIN
				  : image_is_c_library(image) && session_may_work_ahead())
		image_begin_survey(image);
}

/* How many threads a halt would interrupt, up to a limit. */
static unsigned count_running(const struct space *space)
{
	unsigned count = 0;

	if (space->threads.length > HOT_HITS_MAX)
		return HOT_HITS_MAX;
	for (GList *link = space->threads.head; link; link = link->next) {
		const struct thread *thread = link->data;

		count += thread->state == THREAD_RUNNING && !thread->is_asking &&
			 !(thread->ring && thread->ring->buffer->in_kernel);
	}
	return count;
}

static unsigned agent_cost(const struct session *session)
{
	return session->scope->has_calls ? AGENT_HITS : SYSCALL_AGENT_HITS;
}

static bool has_earned_agent(const struct space *space)
{
	const struct session *session = space->session;
	uint64_t cost = space->has_loop ? MIN(LOOP_AGENT_HITS, agent_cost(session)) : agent_cost(session);

	if (space->agent || session->options->probes == PROBES_JUMP ||
	    (space->program && space->program->defers_survey))
		return true;
	if (session->scope->has_calls || space->hot_hits < cost)
		return space->hot_hits >= cost;
	cost += (uint64_t)space->unread_modules * UNREAD_MODULE_HITS;
	for (unsigned i = 0; i < space->mappings->len; i++) {
		struct range code = space_mapping(space, i)->range;

		cost += (code.end - code.start) / SEARCH_BYTES_A_HIT;
	}
	return space->hot_hits >= cost + space->loader_hits;
}

bool policy_wants_agent(const struct space *space)
{
	return may_have_jumps(space) && (has_earned_agent(space) || history_has_news(space));
}

static bool is_hot(struct space *space, struct heat *heat)
{
	bool is_eager = space->session->options->probes == PROBES_JUMP;

	if (!may_have_jumps(space) || heat->refusal)
		return false;
	space->hot_hits++;
	if (history_count_hit(space) >= agent_cost(space->session) && space->hot_hits >= RECALLED_AGENT_HITS)
		history_note_agent(space);
	return ++heat->hits > heat->delay + (is_eager ? 0 : count_running(space)) && !space->unread_modules &&
	       has_earned_agent(space);
}

bool policy_may_promote_ahead(const struct thread *thread)
{
	const struct space *space = thread_space(thread);

	return may_have_jumps(space) && !space->unread_modules && thread->pending == PENDING_NOTHING &&
	       !thread->context && (thread->is_asking || context_can_be_saved(thread)) &&
	       !count_running(space);
}

static const char *settle(struct heat *heat, const char *refusal)
{
	if (refusal == promote_postponed)
		heat_cool(heat);
	else if (refusal != stats_warming_up)
		heat->refusal = refusal;
	return refusal;
}

static const char *role_refusal(struct space *space, const struct probe *probe)
{
	for (struct role *role = probe->roles; role; role = role->next) {
		bool captures = role->kind == ROLE_ENTRY || role->kind == ROLE_IMPORT ||
				role->kind == ROLE_TRACEPOINT;
		const char *refusal =
			captures ? tables_refusal(callee_of_role(space, role, probe->address)) : NULL;

		if (role->kind == ROLE_THROW || role->kind == ROLE_CATCH)
			return "exceptions are read from outside";
		if (role->kind == ROLE_THREAD_POINTER)
			return "it sets the thread pointer";
		if (role->kind == ROLE_RESUME)
			return "it resumes a preempted goroutine";
		if (role->kind == ROLE_RESOLVER || role->kind == ROLE_RESOLVED || role->kind == ROLE_START)
			return "it tells of new code to probe";
		if (refusal)
			return refusal;
	}
	return probe->roles ? NULL : "it is no longer needed";
}

static const char *promote_probe(struct thread *thread, struct probe *probe, unsigned flags)
{
	return settle(&probe->heat,
		      role_refusal(thread_space(thread), probe) ?: promote(thread, probe->address, flags));
}

void policy_note_trap(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);

	struct met_site met = { probe->address, probe_role(probe, ROLE_RETURN) ? MET_RETURN : MET_PROBE, 0 };

	if (may_have_jumps(space) && !probe->heat.refusal)
		history_add(space, met);
	if (!patch_at(space, probe->address) && is_hot(space, &probe->heat) &&
	    !promote_probe(thread, probe, 0) && space->was_forked)
		history_repeat(space, met);
	stats_count_trap(space, probe->address, stats_explain_trap(space, &probe->heat));
}

static bool is_untried(const struct space *space, address_t site, const struct heat *heat)
{
	return may_have_jumps(space) && !heat->refusal && heat->delay <= AHEAD_DELAY_MAX &&
	       !patch_at(space, site);
}

bool policy_promote_probe(struct thread *thread, struct probe *probe)
{
	return is_untried(thread_space(thread), probe->address, &probe->heat) &&
	       !promote_probe(thread, probe, PROMOTE_AHEAD);
}

bool policy_promote_unmet(struct thread *thread, struct probe *probe)
{
	struct space *space = thread_space(thread);

	return is_untried(space, probe->address, &probe->heat) && !role_refusal(space, probe) &&
	       !promote(thread, probe->address, PROMOTE_AHEAD | PROMOTE_UNMET);
}

bool policy_make_ready(struct thread *thread, const struct mapping *mapping, size_t stubs_size)
{
	if (!may_have_jumps(thread_space(thread)) || thread->pending != PENDING_NOTHING ||
	    !context_can_be_saved(thread))
		return false;
	/* Nothing can be asked of the kernel about a thread that is asleep. */
	return !thread_has_hardware_shadow_stack(thread) && promote_start_agent(thread) &&
	       arena_reserve_stubs(thread, mapping, stubs_size);
}

static struct heat *syscall_heat(const struct space *space, address_t site)
{
	struct heat *heat = g_hash_table_lookup(space->syscall_heat, GSIZE_TO_POINTER(site));

	if (!heat) {
		heat = g_new0(struct heat, 1);
		g_hash_table_insert(space->syscall_heat, GSIZE_TO_POINTER(site), heat);
	}
	return heat;
}

static void promote_syscall(struct thread *thread, address_t site, struct heat *heat, unsigned flags)
{
	if (!settle(heat, promote(thread, site, flags | PROMOTE_SYSCALL))) {
		thread_space(thread)->agent->dispatches = true;
		heat_cool(heat);
	}
}

static const char *syscall_refusal(const struct space *space, const struct syscall_rule *rule)
{
	if (rule->arch != space->arch)
		return "it is a 32-bit syscall";
	if (!tables_may_pass(rule))
		return "the supervisor must see this syscall";
	if (!rule->name)
		return "the syscall is not known";
	return rule->selected ? tables_refusal(rule->callee) : NULL;
}

/* The loader's syscalls soon end, and so does a search along a path, so those are no sign of more to come. */
static void foresee(struct space *space, const struct syscall_call *call, struct heat *heat)
{
	if (space_is_loader(space, call->caller))
		space->loader_hits++;
	else if (call->result == -ENOENT)
		heat->streak = 0;
	else if (++heat->streak > LOOP_HITS)
		space->has_loop = true;
}

void policy_note_syscall(struct thread *thread)
{
	struct space *space = thread_space(thread);
	const struct syscall_call *call = &thread->syscall;
	address_t site = call->pc - thread_arch(thread)->isa->syscall_size;
	const char *reason = syscall_refusal(space, call->rule);

	if (!reason && may_have_jumps(space))
		history_add(space, (struct met_site){ site, MET_SYSCALL, call->number });
	if (!reason && patch_at(space, site)) {
		reason = "the syscall was new or had effects to follow, or its thread was stopping at each";
	} else if (!reason) {
		struct heat *heat = syscall_heat(space, site);

		if (!space->agent)
			foresee(space, call, heat);
		if (is_hot(space, heat))
			promote_syscall(thread, site, heat, 0);
		reason = stats_explain_trap(space, heat);
	}
	if (call->rule->arch == space->arch)
		tables_learn_syscall(space, call->rule, call->number);
	stats_count_trap(space, site, reason);
}

void policy_promote_syscall(struct thread *thread, address_t site, uint64_t number)
{
	struct space *space = thread_space(thread);
	struct heat *heat = syscall_heat(space, site);

	if (is_untried(space, site, heat))
		promote_syscall(thread, site, heat, PROMOTE_AHEAD);
	tables_learn_syscall(space, syscall_rule(thread->session->syscall_rules, space->arch, number),
			     number);
}

/* The hook that stands for a syscall instruction, if the agent is to make that syscall there; or 0. */
static address_t find_syscall_hook(const struct space *space, address_t site, uint64_t number)
{
	const struct patch *patch = patch_at(space, site);

	for (uint32_t i = 0; patch && space->agent->contents->syscall_ways[number] && i < patch->site_count;
	     i++) {
		const struct known_hook_site *known = agent_site(space->agent, patch->first_site + i);

		if (known->kind == SITE_SYSCALL && known->address == site)
			return known->hook;
	}
	return 0;
}

/* An exit has no stop at its end, where other syscalls earn their jumps. A lone thread has no use for one. */
static void note_dispatched_exit(struct thread *thread, const struct syscall_rule *rule, uint64_t number)
{
	struct space *space = thread_space(thread);
	address_t site = thread_pc(thread);

	if (space->threads.length <= 1)
		return;

	struct heat *heat = syscall_heat(space, site);

	if (!patch_at(space, site) && is_hot(space, heat))
		promote_syscall(thread, site, heat, 0);
	tables_learn_syscall(space, rule, number);
}

address_t policy_note_dispatched(struct thread *thread, const struct syscall_rule *rule, uint64_t number)
{
	struct space *space = thread_space(thread);
	address_t site = thread_pc(thread);
	bool is_exit = rule->effect == EFFECT_EXIT;

	if (number >= SYSCALLS_MAX || syscall_refusal(space, rule) ||
	    find_syscall_hook(space, site, number) ||
	    !(is_exit ? may_have_jumps(space) : policy_may_promote_ahead(thread)))
		return 0;
	history_add(space, (struct met_site){ site, MET_SYSCALL, number });
	if (is_exit)
		note_dispatched_exit(thread, rule, number);
	else
		policy_promote_syscall(thread, site, number);
	return thread_is_alive(thread) ? find_syscall_hook(space, site, number) : 0;
}
