#include "region.h"

#include <linux/rseq.h>
#include <string.h>

#include "base/compare.h"
#include "computed.h"
#include "move.h"

enum {
	BYTES_A_BRANCH = 32, /* in usual code */
	ENDBR_PREFIX = 0xf3,
	RSEQ_FLAGS_MAX = 7,
	RSEQ_SIZE_MAX = 4096,
	BASES_MAX = 1024,
	TABLE_ENTRIES_MAX = 1 << 20, /* read for one region */
	TABLE_STRAYS_MAX = 1024,     /* entries in a row that lead to other functions */
};

struct sweep {
	struct region *region;
	const struct references *references;
	struct jump_watch watch;
	GArray *labels; /* address_t: the addresses that it takes of its own code, */
	GArray *data;	/* and of anything else */
	address_t run;	/* where the watch would last have forgotten the registers */
	bool run_takes_code;
};

bool x86_is_padding(const struct x86_instruction *instruction)
{
	return x86_is_nop(instruction) || x86_is(instruction, MAP_PRIMARY, OPCODE_INT3);
}

/* True code enters the middle of an instruction only to skip a lock prefix. */
static bool is_boundary(const struct region *region, size_t offset)
{
	return region->marks[offset] & MARK_START ||
	       (region->marks[offset - 1] & MARK_START && region->code.bytes[offset - 1] == PREFIX_BYTE_LOCK);
}

bool region_may_start(const struct region *region, address_t address)
{
	return !region->is_sound || is_boundary(region, address - region->code.address);
}

static bool is_rseq_descriptor(const struct sweep *sweep, address_t address)
{
	struct rseq_cs descriptor;

	if (address % sizeof(descriptor) != 0)
		return false;

	struct code data = references_data(sweep->references, address);

	if (data.size < sizeof(descriptor))
		return false;
	memcpy(&descriptor, data.bytes, sizeof(descriptor));
	if (descriptor.version != 0 || descriptor.flags > RSEQ_FLAGS_MAX ||
	    descriptor.post_commit_offset == 0 || descriptor.post_commit_offset > RSEQ_SIZE_MAX)
		return false;
	/* Some linkers leave a word that will be relocated as zero. */
	return descriptor.start_ip ? range_contains(code_range(sweep->region->code), descriptor.start_ip)
				   : !descriptor.abort_ip;
}

static void watch_run(struct sweep *sweep, address_t end)
{
	struct x86_instruction instruction;

	for (; sweep->run < end; sweep->run = x86_end(&instruction)) {
		x86_measure(code_from(sweep->region->code, sweep->run), &instruction);
		jump_watch_step(&sweep->watch, &instruction, sweep->references);
	}
}

/* The watch finds nothing in a run unless that takes an address of code, or leaves by a register. */
static void end_run(struct sweep *sweep, const struct x86_instruction *last)
{
	if (sweep->run_takes_code || last->rm != X86_NONE)
		watch_run(sweep, x86_end(last));
	sweep->run = x86_end(last);
	sweep->run_takes_code = false;
}

static void add_branch(struct region *region, const struct x86_instruction *branch)
{
	if (!range_contains(code_range(region->code), branch->target))
		return;
	region_mark(region, branch->target, MARK_BRANCHED);
	g_array_append_vals(region->branches, &(struct reference){ branch->address, branch->target }, 1);
}

static void sweep_instruction(struct sweep *sweep, const struct x86_instruction *instruction)
{
	struct region *region = sweep->region;
	address_t taken = x86_address_taken(instruction, sweep->references);

	bool leaves = instruction->flow == FLOW_JUMP || instruction->flow == FLOW_RETURN ||
		      instruction->flow == FLOW_TRAP;

	region_mark(region, instruction->address, MARK_START | (leaves ? MARK_LEAVES : 0));
	if (instruction->flow == FLOW_CALL)
		region_mark(region, x86_end(instruction), MARK_ENTRY | MARK_SITE);
	else if (instruction->is_relative)
		add_branch(region, instruction);
	if (instruction->flow == FLOW_JUMP || instruction->flow == FLOW_CALL ||
	    instruction->flow == FLOW_RETURN)
		end_run(sweep, instruction);
	if (!taken)
		return;
	sweep->run_takes_code |= references_span(sweep->references, taken);
	if (region_marks(region, taken) & MARK_TAKEN)
		return;
	region_mark(region, taken, MARK_TAKEN);
	if (range_contains(code_range(region->code), taken))
		g_array_append_val(sweep->labels, taken);
	else if (references_data(sweep->references, taken).size)
		g_array_append_val(sweep->data, taken);
	region->restarts |= is_rseq_descriptor(sweep, taken);
}

/*
 * Data among the code throws a sweep out of step. It then meets bytes that are no instruction, overruns
 * the end, or finds branches into the middle of instructions.
 */
static bool sweep_code(struct sweep *sweep)
{
	const struct region *region = sweep->region;
	struct code code = region->code;
	const struct x86_skimmer *skimmer = references_skimmer(sweep->references);
	struct x86_instruction instruction;
	size_t at = 0;

	for (size_t size; at < code.size; at += size) {
		size = code.size - at >= INSTRUCTION_MAX ? x86_skim(skimmer, code.bytes + at) : 0;
		if (size) {
			region->marks[at] |= MARK_START;
			continue;
		}
		if (!x86_measure(code_from(code, code.address + at), &instruction))
			break;
		sweep_instruction(sweep, &instruction);
		size = instruction.size;
	}
	if (sweep->run_takes_code)
		watch_run(sweep, code.address + at);
	for (size_t i = 0; at == code.size && i < region->branches->len; i++)
		if (!is_boundary(region,
				 g_array_index(region->branches, struct reference, i).target - code.address))
			return false;
	return at == code.size;
}

/* Marks where a table leads if it holds offsets from base. Returns whether that is anywhere else here. */
static bool mark_table(struct sweep *sweep, address_t address, address_t base)
{
	struct code table = references_data(sweep->references, address);
	size_t strays = 0;
	bool found = false;

	for (size_t at = 0;
	     ++sweep->region->table_entries < TABLE_ENTRIES_MAX && at + sizeof(int32_t) <= table.size;
	     at += sizeof(int32_t)) {
		address_t target = base + x86_read_signed(table.bytes + at, sizeof(int32_t));

		if (region_marks(sweep->region, target) & MARK_START) {
			region_mark(sweep->region, target, MARK_ENTRY | MARK_PROVEN);
			found |= target != base;
			strays = 0;
		} else if (range_contains(code_range(sweep->region->code), target) || base != address ||
			   !references_span(sweep->references, target) || ++strays > TABLE_STRAYS_MAX) {
			break;
		}
	}
	return found;
}

/*
 * The module's scan cuts a table short if something points into it, as &array[-1] may for an array just
 * after. Nor does it know tables of &&label - &&base, such as printf's, for which any label may be the base.
 * Returns false if a table may have been missed.
 */
static bool mark_tables(struct sweep *sweep)
{
	bool may_offset_label =
		sweep->region->is_function && (sweep->watch.uses_table || sweep->watch.offsets_label);
	bool found = false;

	for (size_t i = 0; i < sweep->data->len && sweep->region->table_entries < TABLE_ENTRIES_MAX; i++) {
		address_t table = g_array_index(sweep->data, address_t, i);

		mark_table(sweep, table, table);
		for (size_t j = 0; may_offset_label && j < sweep->labels->len; j++)
			found |= mark_table(sweep, table, g_array_index(sweep->labels, address_t, j));
	}
	return sweep->region->table_entries < TABLE_ENTRIES_MAX && (found || !sweep->watch.offsets_label);
}

/*
 * Unwinders know the signal-return trampoline by its bytes, so no window may have its mov $15. The sweep is
 * no help in finding it: its unwind entry starts a byte early, in the middle of a nop.
 */
static void pin_sigreturn(struct region *region)
{
	static const uint8_t ending[] = { 15, 0, 0, 0, 0x0f, 0x05 };
	const uint8_t *found = memmem(region->code.bytes, region->code.size, ending, sizeof(ending));

	for (size_t i = 0; found && i < sizeof(ending); i++)
		region_mark(region, region->code.address + (found - region->code.bytes) + i - 2, MARK_ENTRY);
}

struct region *region_new(struct code code, address_t padding, bool is_function,
			  const struct references *references)
{
	g_autoptr(GArray) labels = g_array_new(false, false, sizeof(address_t));
	g_autoptr(GArray) data = g_array_new(false, false, sizeof(address_t));
	struct region *region = g_new(struct region, 1);
	struct sweep sweep = { region, references, .labels = labels, .data = data, .run = code.address };

	*region = (struct region){ code, padding, .marks = g_new0(uint16_t, code.size),
				   .is_function = is_function };
	region->bases = sweep.watch.bases = g_array_new(false, false, sizeof(address_t));
	region->branches =
		g_array_sized_new(false, false, sizeof(struct reference), code.size / BYTES_A_BRANCH);
	region->is_sound = sweep_code(&sweep);
	region->is_opaque = sweep.watch.computes_jump || (region->is_sound && !mark_tables(&sweep));
	region->computes = region->is_opaque || sweep.watch.computes_call || region->bases->len > BASES_MAX;
	if (!region->is_sound) {
		memset(region->marks, 0, code.size * sizeof *region->marks);
		g_array_set_size(region->branches, 0);
	}
	pin_sigreturn(region);
	if (is_function)
		region_mark(region, code.address, MARK_ENTRY | MARK_SITE | MARK_PROVEN);
	return region;
}

void region_free(struct region *region)
{
	g_array_unref(region->branches);
	g_array_unref(region->bases);
	g_free(region->marks);
	g_free(region);
}

bool region_computes_from(const struct region *region, address_t taken)
{
	for (size_t i = 0; !region->computes && i < region->bases->len; i++)
		if (g_array_index(region->bases, address_t, i) == taken)
			return true;
	return region->computes;
}

/* Marks the padding at start, which control does not fall into. It is there to align what follows. */
static void mark_dead(struct region *region, address_t start)
{
	struct x86_instruction instruction;
	address_t end = start;

	while (!(region_marks(region, end) & (MARK_ENTRY | MARK_BRANCHED)) &&
	       x86_measure(code_from(region->code, end), &instruction) && x86_is_padding(&instruction))
		end = x86_end(&instruction);
	if (end % PADDING_ALIGNMENT != 0 && end != code_range(region->code).end)
		return;
	for (address_t at = start; at < end; at++)
		if (region_marks(region, at) & (MARK_ENTRY | MARK_BRANCHED))
			return;
	for (address_t at = start; at < end; at++)
		region_mark(region, at, MARK_DEAD);
}

/* Data can look like sound code, even with branches. So what follows a taken address needs proof. */
static void mark_live(struct region *region)
{
	struct x86_instruction instruction;
	bool is_live = false, is_doubtful = !region->is_function;

	for (size_t i = 0; i < region->code.size; i++) {
		unsigned marks = region->marks[i];

		/* Most bytes have no other mark, and a branch on this one would often be mispredicted. */
		if (!(marks & ~MARK_START)) {
			region->marks[i] |= ((marks == MARK_START) & is_live) * MARK_LIVE;
			continue;
		}
		if (!(marks & MARK_START))
			continue;
		if (marks & (MARK_PROVEN | MARK_TAKEN))
			is_doubtful = !(marks & MARK_PROVEN);
		is_live = !is_doubtful && (is_live || marks & (MARK_PROVEN | MARK_BRANCHED));
		if (!is_live)
			continue;
		region->marks[i] |= MARK_LIVE;
		is_live = !(marks & MARK_LEAVES);
		if (!(marks & MARK_LEAVES) && !(marks & MARK_SITE && region->code.bytes[i] == ENDBR_PREFIX))
			continue;
		x86_measure(code_from(region->code, region->code.address + i), &instruction);
		if (marks & MARK_SITE && x86_is_endbr(&instruction))
			region_mark(region, x86_end(&instruction), MARK_SITE);
		if (instruction.flow == FLOW_JUMP || instruction.flow == FLOW_RETURN)
			mark_dead(region, x86_end(&instruction));
	}
}

static int compare_targets(const void *a, const void *b)
{
	const struct reference *first = a, *second = b;

	return compare_numbers(first->target, second->target);
}

void region_finish(struct region *region)
{
	g_array_sort(region->branches, compare_targets);
	for (address_t at = region->code.address; region->is_opaque && at < region->padding; at++)
		if (region_marks(region, at) & MARK_START)
			region_mark(region, at, MARK_ENTRY);
	if (region->is_sound)
		mark_live(region);
	region->is_finished = true;
}

const struct reference *region_branches(const struct region *region, struct range range, size_t *count)
{
	*count = 0;
	if (!region->branches)
		return NULL;

	const struct reference *branches = (const struct reference *)region->branches->data;
	size_t low = 0, high = region->branches->len;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (branches[middle].target < range.start)
			low = middle + 1;
		else
			high = middle;
	}
	while (high < region->branches->len && branches[high].target < range.end)
		high++;
	*count = high - low;
	return *count ? branches + low : NULL;
}
