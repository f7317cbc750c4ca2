#include "supervisor/promotion/assembly.h"

#include <string.h>

#include "supervisor/agent/tables.h"
#include "supervisor/code/arena.h"

enum { USUAL_STUB_SIZE = 128, USUAL_POINTS = 8 };

struct assembly {
	struct space *space;
	struct patch *patch;
	bool is_full; /* the agent has no room for another site */
};

static void add_site(struct assembly *assembly, address_t address, struct role *role, GByteArray *stub,
		     address_t base)
{
	struct patch *patch = assembly->patch;
	uint32_t number = assembly->space->agent->contents->next_site;

	if (!tables_add_site(assembly->space, patch, address, role, stub, base))
		assembly->is_full = true;
	else if (!patch->site_count++)
		patch->first_site = number;
}

static bool emit_hooks(void *context, address_t original, GByteArray *stub, address_t base)
{
	struct assembly *assembly = context;
	const struct probe *probe = probe_find(assembly->space, original);

	if (original == assembly->patch->syscall) {
		add_site(assembly, original, NULL, stub, base);
		return true;
	}
	for (struct role *role = probe ? probe->roles : NULL; role; role = probe_next_role(role))
		add_site(assembly, original, role, stub, base);
	return false;
}

static const struct stub_safepoint *safepoint_for(const struct patch_code *code, address_t original)
{
	for (unsigned i = 0; i < code->points->len; i++) {
		const struct stub_safepoint *point = &g_array_index(code->points, struct stub_safepoint, i);

		if (point->original == original && point->offset != point->entry)
			return point;
	}
	return NULL;
}

/* The plan is made from the file. The loader, or another tool, may have changed the process's copy. */
static bool matches_file(const struct space *space, const struct mapping *mapping, struct range window)
{
	uint8_t bytes[PATCH_WINDOW_SIZE_MAX];
	size_t size = window.end - window.start;
	struct code file = image_code(
		mapping->image, (struct range){ window.start - mapping->bias, window.end - mapping->bias });

	return window.start >= mapping->range.start && window.end <= mapping->range.end &&
	       !space_is_withheld(space, window) && file.size == size &&
	       text_read(&space->text, window.start, bytes, size) == size && !memcmp(bytes, file.bytes, size);
}

static const char *check_windows(const struct assembly *assembly, const struct mapping *mapping,
				 const struct patch_code *code)
{
	const struct patch *patch = assembly->patch;

	for (size_t i = 0; i < patch->window_count; i++) {
		if (!matches_file(assembly->space, mapping, patch->windows[i].claim))
			return "its code differs from the file's";
		for (address_t address = patch->windows[i].claim.start; address < patch->windows[i].claim.end;
		     address++) {
			const struct probe *probe = probe_find(assembly->space, address);

			if (probe && probe->roles && !safepoint_for(code, address))
				return "another probe is in the way";
		}
	}
	return NULL;
}

static bool write_stub(struct space *space, struct patch *patch, const struct patch_code *code,
		       address_t base)
{
	g_autoptr(GArray) points =
		g_array_sized_new(false, false, sizeof(struct safepoint), 2 * code->points->len + 1);
	struct safepoint start = { .address = base, .patch = patch };

	g_array_append_val(points, start);
	for (unsigned i = 0; i < code->points->len; i++) {
		const struct stub_safepoint *point = &g_array_index(code->points, struct stub_safepoint, i);
		struct safepoint before = { base + point->entry, point->original, patch, point->pushed,
					    .has_hit = false };
		struct safepoint after = { base + point->offset, point->original, patch, point->pushed,
					   .has_hit = true };

		/* Part way through a moved call, the hook is behind. */
		before.has_hit = point->entry == point->offset && point->pushed &&
				 safepoint_for(code, point->original);
		g_array_append_val(points, before);
		if (point->offset != point->entry)
			g_array_append_val(points, after);
	}
	return arena_fill(space, (struct code){ base, code->stub->data, code->stub->len },
			  (struct safepoint *)points->data, points->len);
}

/* From now on, whoever has hit one of the patch's traps goes on in its stub. */
static void divert(const struct assembly *assembly, const struct patch_code *code, address_t base)
{
	struct space *space = assembly->space;

	for (unsigned i = 0; i < code->points->len; i++) {
		const struct stub_safepoint *point = &g_array_index(code->points, struct stub_safepoint, i);
		struct probe *probe = probe_find(space, point->original);

		if (probe && point->offset != point->entry)
			probe->copy = base + point->offset;
	}
	for (GList *link = space->threads.head; link; link = link->next) {
		struct thread *thread = link->data;
		const struct safepoint *copy = thread->state == THREAD_STOPPED
						       ? arena_safepoint_before(space, thread_pc(thread))
						       : NULL;

		if (copy && !copy->patch && patch_claims(assembly->patch, copy->original))
			thread_set_pc(thread, probe_find(space, copy->original)->copy);
	}
}

const char *assembly_apply(struct space *space, const struct mapping *mapping,
			   const struct patch_request *request, const struct patch_plan *plan,
			   struct patch *patch, address_t base)
{
	struct assembly assembly = { space, patch, .is_full = false };
	g_autoptr(GByteArray) stub = g_byte_array_sized_new(USUAL_STUB_SIZE);
	g_autoptr(GArray) points =
		g_array_sized_new(false, false, sizeof(struct stub_safepoint), USUAL_POINTS);
	struct patch_code code = { .stub = stub, .points = points };
	struct stub_hooks hooks = { emit_hooks, &assembly };

	if (!space->arch->isa->patcher->assemble(request, plan, base, &hooks, &code))
		return "its stub would be out of reach";
	const char *refusal =
		assembly.is_full ? "the agent has no more sites" : check_windows(&assembly, mapping, &code);

	if (refusal || !write_stub(space, patch, &code, base))
		return refusal ? refusal : "its stub is too large";
	for (struct patch *other; (other = patch_in(space, patch->windows[0].claim));)
		patch_remove(space, other);
	divert(&assembly, &code, base);
	patch_apply(space, patch, &code);
	space_flush_soon(space);
	return NULL;
}
