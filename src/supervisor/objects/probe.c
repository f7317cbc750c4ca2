#include "supervisor/objects/probe.h"

#include <string.h>

static void probe_free(void *data)
{
	struct probe *probe = data;

	while (probe->roles) {
		struct role *role = probe->roles;

		probe->roles = role->next;
		g_free(role);
	}
	g_free(probe);
}

struct address_map *probes_new(void)
{
	return address_map_new(probe_free);
}

const char *probe_role_name(enum role_kind kind)
{
	static const char *const names[] = {
		[ROLE_RETURN] = "return",
		[ROLE_LANDING] = "landing",
		[ROLE_RESOLVED] = "return of an IFUNC resolver",
		[ROLE_RECOVERED] = "recovery from a panic",
		[ROLE_POINTER] = "import called by pointer",
		[ROLE_ENTRY] = "entry",
		[ROLE_RESOLVER] = "IFUNC resolver",
		[ROLE_SETJMP] = "setjmp",
		[ROLE_SET_IP] = "choice of a landing pad",
		[ROLE_RESUME] = "resumption of a goroutine",
		[ROLE_THROW] = "throw",
		[ROLE_CATCH] = "catch",
		[ROLE_START] = "start of the program",
		[ROLE_TRACEPOINT] = "tracepoint",
		[ROLE_IMPORT] = "import",
		[ROLE_THREAD_POINTER] = "write of the thread pointer",
		[ROLE_EXIT] = "return instruction",
		[ROLE_COLD_EXIT] = "return instruction for cold calls",
	};

	return names[kind];
}

struct role *probe_role(const struct probe *probe, enum role_kind kind)
{
	struct role *role = probe->roles;

	while (role && role->kind != kind)
		role = role->next;
	return role;
}

GPtrArray *probes_in(const struct space *space, struct range range)
{
	GPtrArray *found = g_ptr_array_new();
	struct probe *probe;

	if (range.end - range.start < space->probes->count) {
		for (address_t address = range.start; address < range.end; address++) {
			if ((probe = probe_find(space, address)))
				g_ptr_array_add(found, probe);
		}
		return found;
	}
	ADDRESS_MAP_FOR_EACH (probe, space->probes) {
		if (range_contains(range, probe->address))
			g_ptr_array_add(found, probe);
	}
	return found;
}

/* Whether the process has the file's bytes in a short range. Those that are not instructions do not count. */
static bool is_intact(const struct space *space, const struct mapping *mapping, struct range range)
{
	struct code file = image_code(
		mapping->image, (struct range){ range.start - mapping->bias, range.end - mapping->bias });
	uint8_t bytes[INSTRUCTION_MAX];

	return !file.size || (text_read(&space->text, range.start, bytes, file.size) == file.size &&
			      !memcmp(bytes, file.bytes, file.size));
}

/*
 * Whether an instruction that the program has written reaches over address. Where a hook ends, the file's
 * instructions go on, for its trampoline to return to.
 */
static bool is_covered(const struct space *space, const struct mapping *mapping, address_t address)
{
	const struct isa *isa = space->arch->isa;
	struct instruction instruction;
	uint8_t bytes[INSTRUCTION_MAX];
	struct range rest;

	if (is_intact(space, mapping, (struct range){ address - INSTRUCTION_MAX, address }) ||
	    !module_function_range(mapping->image->module, address - 1 - mapping->bias, &rest))
		return false;
	for (address_t next = rest.start; next + mapping->bias < address; next += instruction.size) {
		address_t start = next + mapping->bias;

		if (!isa->decode(image_code(mapping->image, (struct range){ next, rest.end }), &instruction))
			return true;
		struct range range = { start, start + instruction.size };
		struct instruction written;

		if (!is_intact(space, mapping, range) &&
		    isa->decode(space_instruction(space, start, bytes, sizeof bytes), &written) &&
		    start + written.size > address)
			return true;
	}
	return false;
}

static bool is_overwritten(const struct space *space, struct range trap)
{
	const struct mapping *mapping = space_mapping_at(space, trap.start);

	if (is_intact(space, mapping, trap) && !is_covered(space, mapping, trap.start))
		return false;
	session_warn(space->session, "some code of %s has been written over, and calls there are not traced",
		     module_name(mapping->image->module));
	return true;
}

void probe_arm(struct space *space, struct probe *probe)
{
	const struct isa *isa = space->arch->isa;
	struct range trap = { probe->address, probe->address + isa->trap_size };

	space_own_code(space);
	probe->is_dormant = space_is_withheld(space, trap) ||
			    !text_write(&space->text, trap.start, isa->trap, isa->trap_size);
	if (!probe->is_dormant && is_overwritten(space, trap)) {
		probe->is_dormant = true;
		probe_disarm(space, probe);
	}
}

void probe_disarm(struct space *space, const struct probe *probe)
{
	text_revert(&space->text,
		    (struct range){ probe->address, probe->address + space->arch->isa->trap_size });
}

struct probe *probe_new(struct space *space, address_t address)
{
	struct probe *probe = g_new0(struct probe, 1);

	probe->address = address;
	address_map_set(space->probes, address, probe);
	probe_arm(space, probe);
	return probe;
}

struct role *probe_insert_role(struct probe *probe, const struct role *role)
{
	struct role **link = &probe->roles;

	while (*link && (*link)->kind <= role->kind)
		link = &(*link)->next;
	struct role *copy = g_memdup2(role, sizeof *role);

	copy->next = *link;
	*link = copy;
	return copy;
}

static void *probe_duplicate(const void *probe, void *unused)
{
	struct probe *copy = g_memdup2(probe, sizeof *copy);

	for (struct role **link = &copy->roles; *link; link = &(*link)->next)
		*link = g_memdup2(*link, sizeof **link);
	return copy;
}

struct address_map *probes_duplicate(const struct address_map *originals)
{
	return address_map_copy(originals, probe_duplicate, NULL);
}

void probes_copy(struct space *space, const struct space *parent)
{
	const struct probe *probe;

	address_map_reserve(space->probes, parent->probes->count);
	ADDRESS_MAP_FOR_EACH (probe, parent->probes) {
		struct probe *copy = probe_new(space, probe->address);

		for (const struct role *role = probe->roles; role; role = role->next)
			probe_insert_role(copy, role);
	}
}

address_t probe_entry_address(const struct space *space, address_t function)
{
	const struct isa *isa = space->arch->isa;
	const struct mapping *mapping = space_mapping_at(space, function);

	if (!mapping)
		return function;
	address_t start = function - mapping->bias;

	return function + isa->landing_size(image_code(mapping->image,
						       (struct range){ start, start + INSTRUCTION_MAX }));
}
