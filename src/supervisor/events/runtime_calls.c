#include "supervisor/events/runtime_calls.h"

#include "base/scatter.h"
#include "supervisor/runtimes/runtimes.h"

/* A program that compiles code as it runs has no end of names, and each takes memory for good. */
enum { FUNCTIONS_MAX = 1 << 18, NAMES_SIZE_MAX = 32 << 20 };

struct known_function {
	const struct callee *evaluator;
	struct capture identity;
	struct callee *callee;
};

struct runtime_functions {
	struct type_pool *pool;
	GHashTable *known; /* struct known_function */
	const struct known_function *latest;
	size_t names_size;
};

static unsigned function_hash(const void *key)
{
	struct capture identity = ((const struct known_function *)key)->identity;
	uint64_t hash = 0;

	for (uint64_t at = 0, word; at < identity.size; at += sizeof word) {
		memcpy(&word, identity.bytes + at, sizeof word);
		hash = (hash << 7 | hash >> 57) + word * GOLDEN_RATIO;
	}
	return hash ^ hash >> 32;
}

static gboolean function_equal(const void *left, const void *right)
{
	const struct known_function *a = left, *b = right;

	return a->evaluator == b->evaluator && a->identity.size == b->identity.size &&
	       !memcmp(a->identity.bytes, b->identity.bytes, a->identity.size);
}

static struct runtime_functions *functions_of(struct session *session)
{
	struct runtime_functions **functions = &session->caches.runtime_functions;

	if (G_UNLIKELY(!*functions)) {
		*functions = g_new(struct runtime_functions, 1);
		**functions = (struct runtime_functions){ type_pool_new(),
							  g_hash_table_new(function_hash, function_equal),
							  NULL, 0 };
	}
	return *functions;
}

/* An empty identity stands for all the functions that came too late to have a callee of their own. */
static const struct known_function *add_function(struct thread *thread, struct known_function key)
{
	struct runtime_functions *functions = functions_of(thread->session);
	const struct runtime_module *module = key.evaluator->runtime;
	const struct runtime_calls *calls = module->runtime->calls;
	struct function function = {
		.layer = calls->layer, .symbol = "<other>", .module = "<other>", .file = "<other>"
	};

	if (g_hash_table_size(functions->known) >= FUNCTIONS_MAX ||
	    functions->names_size + key.identity.size > NAMES_SIZE_MAX) {
		functions->names_size = NAMES_SIZE_MAX;
		key.identity.size = 0;
		if (g_hash_table_contains(functions->known, &key))
			return g_hash_table_lookup(functions->known, &key);
		session_warn(
			thread->session,
			"the program has called more than %d interpreted functions, or their names take more "
			"than %d MiB, so new ones are shown as <other>",
			FUNCTIONS_MAX, NAMES_SIZE_MAX >> 20);
	}
	calls->describe(module, thread, key.identity, key.evaluator->wants & WANT_VALUES, functions->pool,
			&function);
	functions->names_size += key.identity.size;
	key.identity.bytes = type_pool_copy(functions->pool, key.identity.bytes, key.identity.size ?: 1);
	key.callee = callee_of_runtime(thread->session, &function, key.evaluator);

	struct known_function *known = type_pool_copy(functions->pool, &key, sizeof key);

	g_hash_table_add(functions->known, known);
	return known;
}

bool runtime_calls_name(struct thread *thread, struct opening *opening)
{
	struct runtime_call call;

	if (!opening->callee->runtime->runtime->calls->read(opening->capture, &call))
		return false;
	struct known_function key = { opening->callee, call.identity, NULL };
	struct runtime_functions *functions = functions_of(thread->session);

	if (!functions->latest || !function_equal(functions->latest, &key))
		functions->latest = g_hash_table_lookup(functions->known, &key) ?: add_function(thread, key);

	opening->callee = functions->latest->callee;
	opening->capture = call.values;
	return true;
}

bool runtime_calls_enter(struct thread *thread, const struct opening *opening)
{
	struct space *space = thread_space(thread);
	const struct runtime_module *module = opening->callee->runtime;
	struct runtime_instance instance = runtimes_instance(space, module);

	if (!instance.mapping || !module->runtime->calls->enter(instance, thread, opening->capture))
		return false;
	space->runtime_pause = (struct runtime_pause){ module, opening->position.address };
	return true;
}

static void restart(struct space *space, const struct runtime_module *module)
{
	struct runtime_instance instance = runtimes_instance(space, module);

	if (instance.mapping)
		module->runtime->calls->start(instance);
}

void runtime_calls_leave(struct thread *thread, struct stack_position position)
{
	struct space *space = thread_space(thread);
	const struct runtime_module *module = space->runtime_pause.module;

	if (!module || position.address != space->runtime_pause.position)
		return;
	space->runtime_pause.module = NULL;
	restart(space, module);
}

void runtime_calls_fork(struct space *child, const struct space *parent)
{
	if (parent->runtime_pause.module)
		restart(child, parent->runtime_pause.module);
}
