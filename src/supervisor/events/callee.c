#include "supervisor/events/callee.h"

#include <inttypes.h>
#include <string.h>

#include "linux-gnu/netlink.h"
#include "supervisor/runtimes/runtime.h"
#include "supervisor/selection/injection.h"
#include "supervisor/selection/syscall_rules.h"
#include "supervisor/selection/uring_operations.h"
#include "symbols/demangle.h"
#include "symbols/folded.h"
#include "symbols/labels.h"
#include "values/address_names.h"

/* A program can make up syscall numbers without end, and each would take memory for good. */
enum { UNKNOWN_SYSCALLS_MAX = 1 << 14 };

static const char *const stack_switchers[] = {
	"swapcontext", "__swapcontext", "jump_fcontext", "ontop_fcontext", "libucontext_swapcontext", NULL,
};

static const char *const twice_returners[] = {
	"setjmp", "_setjmp", "__setjmp", "sigsetjmp", "__sigsetjmp", "getcontext", "__getcontext", NULL,
};

/* Go's scheduler runs on the thread's own stack, and leaves it for a goroutine without returning. */
static const struct {
	const char *name;
	uint8_t manners;
	bool is_untimed;
} go_switches[] = {
	{ "runtime.mcall", FRAME_PARKS, false },
	{ "runtime.goexit1", FRAME_ENDS_STACK, false },
	{ "runtime.setg", 0, true },
	{ "setg_gcc", 0, true },
	{ "runtime.gogo", 0, true },
	{ "gogo", 0, true },
	{ "runtime.execute", FRAME_IS_LEFT, false },
	{ "runtime.exitsyscall0", FRAME_IS_LEFT, false },
	{ "runtime.goexit0", FRAME_IS_LEFT, false },
	{ "runtime.gopreempt_m", FRAME_IS_LEFT, false },
	{ "runtime.goschedImpl", FRAME_IS_LEFT, false },
	{ "runtime.gosched_m", FRAME_IS_LEFT, false },
	{ "runtime.goyield_m", FRAME_IS_LEFT, false },
	{ "runtime.mstart1", FRAME_IS_LEFT, false },
	{ "runtime.newstack", FRAME_IS_LEFT, false },
	{ "runtime.park_m", FRAME_IS_LEFT, false },
	{ "runtime.preemptPark", FRAME_IS_LEFT, false },
	{ "runtime.schedule", FRAME_IS_LEFT, false },
};

static void note_go_switch(struct callee *callee)
{
	struct goroutine_home home;

	for (size_t i = 0; i < G_N_ELEMENTS(go_switches); i++) {
		const char *name = callee->function.symbol;
		const char *rest = g_str_has_prefix(name, go_switches[i].name)
					   ? name + strlen(go_switches[i].name)
					   : NULL;

		if (rest && (!*rest || !strcmp(rest, ".abi0")) && callee->image &&
		    module_goroutine_home(callee->image->module, &home)) {
			callee->manners = go_switches[i].manners;
			callee->is_untimed = go_switches[i].is_untimed;
		}
	}
}

static unsigned callee_hash(const void *key)
{
	const struct callee *callee = key;

	return callee->runtime ? g_direct_hash(callee)
			       : g_str_hash(callee->function.symbol) + callee->function.layer;
}

static gboolean callee_equal(const void *left, const void *right)
{
	const struct callee *a = left, *b = right;

	/* Whoever makes these finds them again. */
	if (a->runtime || b->runtime || a->function.layer == LAYER_PROBE)
		return a == b;
	return a->function.layer == b->function.layer && a->image == b->image && a->address == b->address &&
	       a->arch == b->arch && a->function.importer == b->function.importer &&
	       !strcmp(a->function.symbol, b->function.symbol);
}

static void callee_free(void *data)
{
	struct callee *callee = data;

	g_free((char *)callee->function.name);
	g_free((char *)callee->function.symbol);
	g_free((char *)callee->function.folded);
	g_free(callee->plans[PLAN_ENTRY]);
	g_free(callee->plans[PLAN_EXIT]);
	g_free(callee);
}

GHashTable *callees_new(void)
{
	return g_hash_table_new_full(callee_hash, callee_equal, callee_free, NULL);
}

/* Names a new callee, and asks the sink what it wants of it. */
static struct callee *callee_new(struct session *session, const struct callee *key)
{
	struct callee *callee = g_memdup2(key, sizeof *key);
	struct function *function = &callee->function;
	struct sink *sink = session->stream.sink;

	function->id = session->caches.function_count++;
	function->symbol = g_strdup(key->function.symbol);
	function->name = demangle(function->symbol);
	function->module = function->layer == LAYER_SYS ? "kernel"
			   : key->image			? module_name(key->image->module)
							: key->function.module ?: "";
	labels_add(session_labels(session), function->symbol, function->name, function->folded,
		   &function->label);
	callee->wants = sink->ops->wants(sink, function);
	session->wants |= callee->wants & WANT_SOURCE;
	callee->switches = !callee->runtime && g_strv_contains(stack_switchers, function->symbol);
	callee->returns_twice = !callee->runtime && g_strv_contains(twice_returners, function->symbol);
	note_go_switch(callee);
	callee->exits = -1;
	g_hash_table_add(session->caches.callees, callee);
	return callee;
}

/* An injection is checked against them. */
static bool needs_parameters(const struct session *session, const struct callee *callee)
{
	return (callee->wants & WANT_VALUES) || session->options->selection.injections->len;
}

static void set_signature(struct session *session, struct callee *callee, const struct signature *signature)
{
	callee->function.signature = signature;
	callee->failure = signature_failure(signature);
	callee->has_values = signature && (callee->wants & WANT_VALUES);
	if (!callee->has_values)
		return;
	callee->plans[PLAN_ENTRY] = plan_compile(signature, PLAN_ENTRY, &session->options->limits);
	callee->plans[PLAN_EXIT] = plan_compile(signature, PLAN_EXIT, &session->options->limits);
	for (enum plan_phase phase = PLAN_ENTRY; phase <= PLAN_EXIT; phase++)
		callee->names_addresses[phase] = address_names_apply(signature, phase, callee->plans[phase]);
	callee->has_deferrals = deferral_is_possible(signature);

	/* The agent must be ready for an exit plan that grows. */
	if (callee->plans[PLAN_EXIT] && !callee->has_deferrals && !callee->has_new_plans)
		callee->result_size = plan_result_size(callee->plans[PLAN_EXIT]);
}

bool callee_load_deferred(struct session *session, struct callee *callee, struct capture arguments)
{
	const struct call_values values = { callee->function.signature, .entry = arguments };
	const struct deferral *deferral = callee->has_deferrals ? deferral_find(&values) : NULL;

	if (!deferral)
		return false;
	g_free(callee->plans[PLAN_ENTRY]);
	g_free(callee->plans[PLAN_EXIT]);
	callee->has_new_plans = true;
	set_signature(session, callee,
		      catalog_load_deferred(session->options->catalog,
					    (callee->arch ?: callee->image->arch)->abi, values.signature,
					    deferral, netlink_list_families));
	return true;
}

static void set_source(struct callee *callee, address_t address)
{
	struct source_line source;

	if ((callee->wants & WANT_SOURCE) && module_function_line(callee->image->module, address, &source)) {
		callee->function.file = source.file;
		callee->function.line = source.line;
	}
}

static void pass_on_warning(struct session *session, struct module *module)
{
	g_autofree char *warning = module_take_warning(module);

	if (warning)
		session_warn(session, "%s", warning);
}

/*
 * Reading debug information is the dearest part of a first call. If no values are wanted it has nothing to
 * give: only a prototype says how a function fails, and those are for libraries.
 */
static bool may_fail(const struct session *session, const struct mapping *owner)
{
	return !owner->is_main || module_is_static(owner->image->module) ||
	       session->options->has_user_prototypes;
}

static struct callee *callee_of_entry(struct session *session, const struct role *role, address_t address)
{
	const struct symbol *symbol = role->symbol;
	struct module *module = role->owner.image->module;
	g_autofree char *resolver =
		role_enters_resolver(role, address) ? g_strconcat(symbol->name, ".IFUNC", NULL) : NULL;
	struct callee key = {
		.function = { .layer = LAYER_FUNC,
			      .symbol = resolver ?: symbol->name,
			      .in_executable = role->owner.is_main },
		.image = role->owner.image,
		.address = address - role->owner.bias,
	};
	struct callee *callee = g_hash_table_lookup(session->caches.callees, &key);

	if (callee)
		return callee;
	if (module_symbol_at(module, key.address))
		key.function.folded = folded_names(module, symbol);
	else
		key.function.build_id = module_build_id(module);
	callee = callee_new(session, &key);
	set_source(callee, key.address);

	/* An IFUNC's own debug information is its resolver's. */
	struct symbol described = *symbol;

	if (symbol->flags & SYMBOL_IFUNC) {
		const struct symbol *body = module_symbol_at(module, key.address);

		described.address = body ? body->address : key.address;
		described.flags &= ~SYMBOL_IFUNC;
	}
	if (resolver)
		set_signature(session, callee,
			      catalog_resolver(session->options->catalog, key.image->arch->abi));
	else if (may_fail(session, &role->owner) || (callee->wants & WANT_VALUES))
		set_signature(session, callee,
			      catalog_function(session->options->catalog, key.image->arch->abi, module,
					       &described));
	pass_on_warning(session, module);
	return callee;
}

/* An exported function is the same callee as when an import leads to it. */
static struct callee *callee_of_library_entry(struct space *space, const struct role *role)
{
	struct session *session = space->session;
	struct callee key = {
		.function = { .layer = LAYER_LIB, .symbol = role->symbol->name },
		.image = role->owner.image,
		.address = role->symbol->flags & SYMBOL_EXPORTED ? 0 : role->symbol->address,
		.arch = space->arch,
	};
	struct callee *callee = g_hash_table_lookup(session->caches.callees, &key);

	if (callee)
		return callee;
	callee = callee_new(session, &key);
	set_signature(session, callee,
		      catalog_function(session->options->catalog, space->arch->abi, key.image->module,
				       role->symbol));
	return callee;
}

/* A slot that is bound says who the provider is, unless it leads to a stub or to the vDSO. */
static const struct mapping *find_provider(const struct space *space, const struct role *role)
{
	const struct mapping *bound =
		space_mapping_at(space, space_read_slot(space, &role->owner, role->import));

	return bound && bound->image != role->owner.image ? bound : space_provider(space, role->import->name);
}

static struct callee *find_import(struct space *space, const struct role *role)
{
	struct session *session = space->session;
	const struct mapping *provider = find_provider(space, role);
	const char *importer =
		session->options->names_importers ? module_name(role->owner.image->module) : NULL;
	struct callee key = {
		.function = { .layer = LAYER_LIB, .symbol = role->import->name, .importer = importer },
		.image = provider ? provider->image : NULL,
		.arch = space->arch,
	};
	struct callee *callee = g_hash_table_lookup(session->caches.callees, &key);

	if (callee)
		return callee;
	callee = callee_new(session, &key);
	set_signature(session, callee,
		      (needs_parameters(session, callee) ? catalog_import : catalog_import_failure)(
			      session->options->catalog, space->arch->abi, role->owner.image->module,
			      provider ? provider->image->module : NULL, role->import->name));
	pass_on_warning(session, role->owner.image->module);
	if (provider)
		pass_on_warning(session, provider->image->module);
	return callee;
}

static struct callee *callee_of_import(struct space *space, struct role *role)
{
	struct callee *callee = find_import(space, role);

	role->injection =
		injections_for_import(space->session->options->selection.injections,
				      role->owner.image->module, role->owner.is_main, role->import->name);
	callee->is_injected |= role->injection != NULL;
	return callee;
}

/*
 * No event names it. Its hits are captured before it is known which function they run, so it must want all
 * that any of those may.
 */
static struct callee *callee_of_evaluator(struct session *session, const struct runtime_module *module)
{
	const struct runtime_calls *calls = module->runtime->calls;
	struct callee *callee =
		callee_new(session, &(struct callee){ .function = { .layer = calls->layer, .symbol = "" },
						      .runtime = module });

	callee->wants |= (session->wants & WANT_SOME_VALUES ? WANT_VALUES : 0) |
			 (session->wants & WANT_SOME_HALTED ? WANT_HALTED : 0);
	for (enum plan_phase phase = PLAN_ENTRY; phase <= PLAN_EXIT; phase++)
		callee->plans[phase] = calls->plan(
			module, phase, callee->wants & WANT_VALUES ? &session->options->limits : NULL);
	return callee;
}

struct callee *callee_of_runtime(struct session *session, const struct function *function,
				 const struct callee *evaluator)
{
	const struct plan *exit = evaluator->plans[PLAN_EXIT];
	struct callee *callee = callee_new(
		session, &(struct callee){ *function, .twin = evaluator, .runtime = evaluator->runtime });

	callee->failure = evaluator->runtime->runtime->calls->failure;
	callee->has_values = function->signature && (callee->wants & WANT_VALUES);
	callee->plans[PLAN_EXIT] = callee->has_values ? g_memdup2(exit, exit->size) : NULL;
	return callee;
}

static struct callee *callee_of_tracepoint(struct session *session, struct tracepoint *tracepoint)
{
	if (tracepoint->callee)
		return tracepoint->callee;
	if (tracepoint->runtime)
		return tracepoint->callee = callee_of_evaluator(session, tracepoint->runtime);

	const struct function *function = &tracepoint->function;
	struct callee *callee = tracepoint->callee =
		callee_of_source(session, function, tracepoint->image, tracepoint->address);

	if (tracepoint_is_call(tracepoint)) {
		callee->hidden = tracepoint;
		callee->wants &= tracepoint->kind == TRACEPOINT_RETURN ? ~WANT_BACKTRACE : ~0;
		return callee;
	}
	char *key = g_strdup_printf("%p %s %s:%u", (void *)tracepoint->image, function->symbol,
				    function->file ?: "", function->line);

	tracepoint->shown = g_hash_table_lookup(session->caches.shown_tracepoints, key) ?: &callee->function;
	g_hash_table_replace(session->caches.shown_tracepoints, key, (void *)tracepoint->shown);
	return callee;
}

struct callee *callee_of_role(struct space *space, struct role *role, address_t address)
{
	if (!role->callee && role->tracepoint)
		role->callee = callee_of_tracepoint(space->session, role->tracepoint);
	if (!role->callee && role->symbol && role->kind == ROLE_POINTER)
		role->callee = callee_of_library_entry(space, role);
	if (!role->callee)
		role->callee = role->symbol ? callee_of_entry(space->session, role, address)
					    : callee_of_import(space, role);
	return role->callee;
}

bool callee_is_at_hand(const struct space *space, const struct role *role)
{
	const struct session *session = space->session;
	struct module *module = role->owner.image->module;
	bool wants_values = (session->wants & (WANT_VALUES | WANT_SOME_VALUES)) ||
			    session->options->selection.injections->len;

	if (role->callee || role->tracepoint)
		return role->callee;
	if (role->symbol)
		return !(wants_values || may_fail(session, &role->owner) || (session->wants & WANT_SOURCE)) ||
		       !module_has_debug_info(module);

	const struct mapping *provider = find_provider(space, role);

	return provider &&
	       (!wants_values ||
		!(module_has_debug_info(module) || module_has_debug_info(provider->image->module)) ||
		catalog_import_failure(session->options->catalog, space->arch->abi, module,
				       provider->image->module, role->import->name));
}

bool callee_returns_twice(const struct role *role)
{
	const char *name = role->symbol ? role->symbol->name : role->import ? role->import->name : NULL;

	return name && g_strv_contains(twice_returners, name);
}

static bool are_same_plans(const struct plan *a, const struct plan *b)
{
	return a && b ? a->size == b->size && !memcmp(a, b, a->size) : a == b;
}

/*
 * memcpy and memmove may be one function. The slot that the call's register was last loaded from tells which.
 */
static const struct import *last_loaded(struct space *space, const struct role *role,
					address_t return_address)
{
	const struct mapping *importer = &role->owner;
	const GArray *uses = image_import_uses(importer->image, space->arch->isa);
	address_t function = space_read_slot(space, importer, role->import);
	struct instruction call;

	if (!space_call_before(space, importer, return_address, &call))
		return role->import;
	const struct import *named = image_import_at(importer->image, call.slot);

	if (named && named->name && space_read_slot(space, importer, named) == function)
		return named;
	for (unsigned i = uses->len; call.via && i--;) {
		const struct import_use *found = &g_array_index(uses, struct import_use, i);

		if (found->use.via == call.via && found->use.address < call.address)
			return space_read_slot(space, importer, found->import) == function ? found->import
											   : role->import;
	}
	return role->import;
}

struct callee *callee_of_pointer(struct space *space, struct role *role, address_t address,
				 address_t return_address)
{
	struct callee *first = callee_of_role(space, role, address);
	void *key = GSIZE_TO_POINTER(return_address + (address << 16));

	if (!role->has_aliases || !range_contains(role->owner.range, return_address))
		return first;
	struct callee *callee = g_hash_table_lookup(space->aliases, key);

	if (callee)
		return callee;
	struct role alias = { .kind = role->kind,
			      .owner = role->owner,
			      .import = last_loaded(space, role, return_address) };

	callee = callee_of_role(space, &alias, address);
	if (first->has_deferrals || !are_same_plans(callee->plans[PLAN_ENTRY], first->plans[PLAN_ENTRY]) ||
	    !are_same_plans(callee->plans[PLAN_EXIT], first->plans[PLAN_EXIT]))
		callee = first;
	if (callee != first)
		callee->twin = first;
	g_hash_table_insert(space->aliases, key, callee);
	return callee;
}

struct callee *callee_of_source(struct session *session, const struct function *function,
				const struct image *image, address_t address)
{
	struct callee *callee = callee_new(session, &(struct callee){ *function, image, .address = address });

	set_signature(session, callee, function->signature);
	return callee;
}

struct callee *callee_of_syscall(struct session *session, const struct arch *arch, const char *name,
				 uint64_t number)
{
	g_autofree char *numbered = name ? NULL : g_strdup_printf("syscall_%#" PRIx64, number);
	struct callee key = { .function = { .layer = LAYER_SYS, .symbol = name ? name : numbered },
			      .arch = arch };
	struct callee *callee = g_hash_table_lookup(session->caches.callees, &key);

	if (!callee && !name && ++session->caches.unknown_syscall_count > UNKNOWN_SYSCALLS_MAX) {
		key.function.symbol = "syscall_other";
		callee = g_hash_table_lookup(session->caches.callees, &key);
		if (!callee)
			session_warn(
				session,
				"the program has used more than %d unknown syscall numbers, so new ones are "
				"shown as %s",
				UNKNOWN_SYSCALLS_MAX, key.function.symbol);
	}
	if (callee)
		return callee;
	callee = callee_new(session, &key);
	const struct syscall_set *raw = session->options->selection.raw_syscalls;
	bool is_raw = name && raw && syscall_set_contains(raw, arch->syscalls, number);
	__auto_type find = is_raw			       ? catalog_raw_syscall
			   : needs_parameters(session, callee) ? catalog_syscall
							       : catalog_syscall_failure;

	set_signature(session, callee, find(session->options->catalog, arch->abi, name));
	return callee;
}

struct callee *callee_of_uring(struct session *session, const struct arch *arch, const struct uring_sqe *sqe)
{
	char name[URING_NAME_SIZE];
	struct callee key = { .function = { .layer = LAYER_URING, .symbol = name, .module = "kernel" },
			      .arch = arch };

	if (!syscall_rules_select_operation(session->syscall_rules, sqe->opcode))
		return NULL;
	uring_operation_name(sqe, name);

	struct callee *callee = g_hash_table_lookup(session->caches.callees, &key);

	if (!callee) {
		callee = callee_new(session, &key);
		set_signature(session, callee,
			      catalog_uring_operation(session->options->catalog, arch->abi, name));
	}
	return callee;
}

struct callee *callee_of_kernel(struct session *session, const char *name, const char *module)
{
	struct callee key = { .function = { .layer = LAYER_KERNEL, .symbol = name, .module = module } };

	return g_hash_table_lookup(session->caches.callees, &key) ?: callee_new(session, &key);
}

unsigned callee_exits(struct callee *callee, const struct isa *isa)
{
	struct range body;

	if (callee->exits >= 0)
		return callee->exits;
	callee->exits = JUMPS_OUT;
	if ((callee->function.layer == LAYER_FUNC || callee->function.layer == LAYER_PROBE) &&
	    module_function_range(callee->image->module, callee->address, &body))
		callee->exits = (int)isa->function_exits(
			image_code(callee->image, (struct range){ callee->address, body.end }));
	return callee->exits;
}
