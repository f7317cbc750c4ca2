#include "survey.h"

#include "base/sorted.h"
#include "computed.h"
#include "move.h"
#include "seams.h"

enum {
	PADDING_MAX = 64,
	GAP_SIZE_MAX = 32 << 10, /* a longer gap between known functions is split at its seams */
	REGION_SIZE_MAX = 2 << 20,
	PLAIN_SIZE_MAX = 128 << 10,
	SWEEPS_PER_BYTE_MAX = 4, /* a damaged file may claim any number of functions that overlap */
	TAKERS_MAX = 32,	 /* see drop_function_pointers() */
	/* Work is counted in bytes swept, and the other steps in what they cost by comparison. */
	PLAN_WORK_MAX = 2 * REGION_SIZE_MAX,
	LOOKUP_WORK = 32,
};

enum verdict { VERDICT_NONE, VERDICT_PLAIN, VERDICT_NEEDS_SWEEP };

/* Code between known functions. It has no region if it is too long to sweep. */
struct gap {
	struct range range;
	struct region *region;
};

struct survey {
	struct survey_input input;
	bool is_prepared;
	struct references *references; /* NULL if the module cannot be patched */
	GHashTable *functions;	       /* struct region, by start */
	GTree *gaps;		       /* struct gap, by start */
	const struct region *latest;   /* that was asked for: the next site is often in it too */
	struct range glanced;	       /* the same for a function that needs no sweep */
	GHashTable *verdicts;	       /* enum verdict, by a function's start */
	size_t sweep_budget;	       /* in bytes, for the survey's whole life */
	size_t plan_work;	       /* done for the present plan */
};

static int compare_starts(const void *a, const void *b, void *unused)
{
	return address_compare(a, b);
}

static void gap_free(void *data)
{
	struct gap *gap = data;

	g_clear_pointer(&gap->region, region_free);
	g_free(gap);
}

struct survey *survey_new(const struct survey_input *input)
{
	struct survey *survey = g_new0(struct survey, 1);

	survey->input = *input;
	survey->functions =
		g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)region_free);
	survey->verdicts = g_hash_table_new(NULL, NULL);
	survey->gaps = g_tree_new_full(compare_starts, NULL, NULL, gap_free);
	for (size_t i = 0; i < input->code_count; i++)
		survey->sweep_budget += SWEEPS_PER_BYTE_MAX * input->code[i].size;
	return survey;
}

void survey_prepare(struct survey *survey)
{
	if (!survey->is_prepared)
		survey->references = references_new(&survey->input);
	survey->is_prepared = true;
}

void survey_begin_plan(struct survey *survey)
{
	survey_prepare(survey);
	survey->plan_work = 0;
}

void survey_free(struct survey *survey)
{
	if (!survey)
		return;
	g_hash_table_unref(survey->functions);
	g_hash_table_unref(survey->verdicts);
	g_tree_unref(survey->gaps);
	references_free(survey->references);
	g_free(survey);
}

static struct code section_at(const struct survey *survey, address_t address)
{
	const struct code *section = code_find(survey->input.code, survey->input.code_count, address);

	return section ? *section : (struct code){ 0 };
}

struct code survey_code(const struct survey *survey, address_t address)
{
	return code_from(section_at(survey, address), address);
}

static bool function_range(struct survey *survey, address_t address, struct range *range)
{
	survey->plan_work += LOOKUP_WORK;
	return survey->input.function_range(survey->input.context, address, range) &&
	       range_contains(*range, address);
}

/* Where the padding ends that follows a function's end. Unknown code may itself begin with a nop. */
static address_t padding_end(struct survey *survey, struct code after)
{
	struct x86_instruction instruction;
	address_t aligned = after.address;
	struct range next;

	for (struct code rest = after; rest.address - after.address <= PADDING_MAX;
	     rest = code_from(rest, x86_end(&instruction))) {
		if (!rest.size)
			return rest.address;
		if (references_list(survey->references, rest.address) &&
		    function_range(survey, rest.address, &next))
			return next.start == rest.address ? rest.address : aligned;
		if (rest.address % FUNCTION_ALIGNMENT == 0)
			aligned = rest.address;
		if (!x86_measure(rest, &instruction) || !x86_is_padding(&instruction))
			break;
	}
	return aligned;
}

static struct region *sweep(struct survey *survey, struct range range, bool is_function)
{
	struct code code = survey_code(survey, range.start);
	size_t size = range.end - range.start;

	if (size > MIN(code.size, MIN(survey->sweep_budget, REGION_SIZE_MAX)))
		return NULL;
	survey->sweep_budget -= size;
	code.size = (is_function ? padding_end(survey, code_from(code, range.end)) : range.end) - range.start;

	struct region *region = region_new(code, range.end, is_function, survey->references);

	survey->plan_work += size + region->table_entries;
	return region;
}

static struct region *sweep_function(struct survey *survey, struct range range)
{
	struct region *region = g_hash_table_lookup(survey->functions, &range.start);

	if (!region && (region = sweep(survey, range, true)))
		g_hash_table_insert(survey->functions, &region->code.address, region);
	return region;
}

/* The number of indirect targets up to and including address. */
static size_t targets_through(const struct survey_input *input, address_t address)
{
	size_t low = 0, high = input->indirect_target_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (input->indirect_targets[middle] <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/*
 * Narrows gap, which is around an address in no known function, to what lies between the known functions.
 * Returns the region of the function before it, if there is one and it could be swept.
 */
static struct region *narrow_gap(struct survey *survey, address_t address, struct range *gap)
{
	const address_t *targets = survey->input.indirect_targets;
	size_t split = targets_through(&survey->input, address);
	struct range function;

	for (size_t i = split; i < survey->input.indirect_target_count && targets[i] < gap->end; i++)
		if (function_range(survey, targets[i], &function))
			gap->end = function.start;
	for (size_t i = split; i > 0 && targets[i - 1] >= gap->start; i--) {
		if (!function_range(survey, targets[i - 1], &function))
			continue;

		struct region *before = sweep_function(survey, function);

		gap->start = before ? code_range(before->code).end : function.end;
		return before;
	}
	return NULL;
}

/* The part of the section around address that is within reach of it, on either side. */
static struct code code_near(const struct survey *survey, address_t address, size_t reach)
{
	struct code code = section_at(survey, address);

	code = code_from(code, address - MIN(reach, address - code.address));
	code.size = MIN(code.size, address - code.address + reach + 1);
	return code;
}

static const struct gap *known_gap(const struct survey *survey, address_t address)
{
	GTreeNode *after = g_tree_upper_bound(survey->gaps, &address);
	GTreeNode *node = after ? g_tree_node_previous(after) : g_tree_node_last(survey->gaps);
	const struct gap *gap = node ? g_tree_node_value(node) : NULL;

	return gap && range_contains(gap->range, address) ? gap : NULL;
}

static struct region *sweep_gap(struct survey *survey, struct range range)
{
	struct gap *gap = g_tree_lookup(survey->gaps, &range.start);

	if (!gap) {
		gap = g_memdup2(&(struct gap){ range, sweep(survey, range, false) }, sizeof *gap);
		g_tree_insert(survey->gaps, &gap->range.start, gap);
	} else if (!gap->region) {
		gap->range.end = MAX(gap->range.end, range.end);
	}
	return gap->region;
}

/*
 * For an address in no known function: the function whose padding it is in, or else the gap that it is in. A
 * search that stops for lack of reach gives a gap that is too long, so no sweep starts at a chance byte.
 */
static struct region *sweep_between(struct survey *survey, address_t address)
{
	struct range gap = code_range(code_near(survey, address, GAP_SIZE_MAX));
	struct region *before = narrow_gap(survey, address, &gap);

	if (range_contains(gap, address) && gap.end - gap.start > GAP_SIZE_MAX) {
		gap = seams_around(survey->references, code_near(survey, address, REGION_SIZE_MAX), address);
		survey->plan_work += (gap.end - gap.start) / FUNCTION_ALIGNMENT;
		before = narrow_gap(survey, address, &gap);
	}
	return range_contains(gap, address) ? sweep_gap(survey, gap) : before;
}

static struct region *sweep_around(struct survey *survey, address_t address)
{
	struct range range;
	const struct gap *gap;
	struct region *region;

	if (survey->plan_work > PLAN_WORK_MAX || !section_at(survey, address).size)
		return NULL;
	if (function_range(survey, address, &range))
		region = sweep_function(survey, range);
	else if ((gap = known_gap(survey, address)))
		region = gap->region;
	else
		region = sweep_between(survey, address);
	return region && range_contains(code_range(region->code), address) ? region : NULL;
}

static bool takes_address(const struct survey *survey, struct code source, address_t target)
{
	struct x86_instruction instruction;

	return x86_measure(source, &instruction) &&
	       x86_address_taken(&instruction, survey->references) == target;
}

static void mark_possible_entry(struct region *region, address_t address)
{
	if (region_may_start(region, address))
		region_mark(region, address, MARK_ENTRY);
}

/*
 * Any sweep starts an instruction in each INSTRUCTION_MAX bytes, and sweeps from neighbouring bytes soon fall
 * into step. So the bytes just before a candidate often show that no sweep of its function would confirm it.
 */
static bool is_chance(const struct survey *survey, struct reference reference)
{
	enum { LEAD = 48 };
	struct code code = code_from(section_at(survey, reference.source), reference.source - LEAD);
	struct x86_instruction instruction;
	bool is_covered = false;

	for (uint64_t starts = (1 << INSTRUCTION_MAX) - 1; starts; starts &= starts - 1) {
		unsigned at = __builtin_ctzll(starts);

		if (!x86_measure(code_from(code, code.address + at), &instruction))
			continue;
		if (at + instruction.size <= LEAD)
			starts |= 1ULL << (at + instruction.size);
		else if (instruction.target == reference.target ||
			 x86_address_taken(&instruction, survey->references) == reference.target)
			return false;
		else
			is_covered = true;
	}
	return is_covered;
}

/* Marks what a candidate turns out to be: nothing, a branch that could be redirected, or another way in. */
static void mark_reference(struct survey *survey, struct region *region, struct reference reference)
{
	bool is_own = range_contains(code_range(region->code), reference.source);
	struct code source =
		is_own ? code_from(region->code, reference.source) : survey_code(survey, reference.source);

	/* The sweep has found the region's own branches. */
	if (is_own && region->is_sound &&
	    (source.bytes[0] == OPCODE_JUMP || source.bytes[0] == OPCODE_ESCAPE))
		return;
	/* The source is in code that may not be probed, and that is never swept. */
	if (!source.size) {
		mark_possible_entry(region, reference.target);
		return;
	}
	/* One call proves an entry. The thousands that a linker's stub may have need not be swept. */
	if (region_marks(region, reference.target) & MARK_PROVEN && source.bytes[0] == OPCODE_CALL)
		return;
	/* Nor need the tail calls of a function, since no window has its start inside. */
	if (region->is_function && reference.target == region->code.address &&
	    (source.bytes[0] == OPCODE_JUMP || source.bytes[0] == OPCODE_SHORT_JUMP))
		return;

	/* Data among the code could mislead that look, so it is trusted only where no instruction starts. */
	if (!is_own && !region_may_start(region, reference.target) && is_chance(survey, reference))
		return;

	const struct region *from = is_own ? region : sweep_around(survey, reference.source);
	struct x86_instruction instruction;

	if (!from || !from->is_sound) {
		bool may_compute = from ? from->computes : region_may_start(region, reference.target);

		mark_possible_entry(region, reference.target);
		region->is_opaque |= may_compute && takes_address(survey, source, reference.target);
		return;
	}
	while (!(region_marks(from, reference.source) & MARK_START))
		reference.source--;
	x86_measure(code_from(from->code, reference.source), &instruction);
	if (x86_address_taken(&instruction, survey->references) == reference.target) {
		if (instruction.base != X86_RIP && !from->computes &&
		    !region_may_start(region, reference.target))
			return;
		region_mark(region, reference.target, MARK_ENTRY | MARK_TAKEN);
		region->is_opaque |= region_computes_from(from, reference.target);
	} else if (instruction.target == reference.target && instruction.flow == FLOW_CALL) {
		region_mark(region, reference.target, MARK_ENTRY | MARK_SITE | MARK_PROVEN);
	} else if (instruction.target == reference.target && !is_own) {
		region_mark(region, reference.target, MARK_BRANCHED);
		g_array_append_val(region->branches, reference);
	}
}

/* Too many bytes look like short branches for the module's index to hold them. */
static void find_short_branches(struct code section, const struct region *region, GArray *found)
{
	struct range range = code_range(region->code);
	size_t start = range.start - section.address, end = range.end - section.address;
	size_t limit = MIN(end - INT8_MIN + 1, section.size);

	for (size_t at = start - MIN(start, INT8_MAX + SHORT_JUMP_SIZE); at + 1 < limit; at++) {
		if (at == start && region->is_sound) {
			at = end - 1;
			continue;
		}

		uint8_t opcode = section.bytes[at];
		struct reference reference = { .source = section.address + at };

		reference.target = reference.source + SHORT_JUMP_SIZE + (int8_t)section.bytes[at + 1];
		if ((((opcode & 0xf0) == 0x70) | ((opcode & 0xfc) == 0xe0) | (opcode == OPCODE_SHORT_JUMP)) &
		    (reference.target - range.start < region->code.size))
			g_array_append_val(found, reference);
	}
}

/* A sound sweep has found the region's own. */
static void find_near_branches(const struct survey *survey, const struct region *region, GArray *found)
{
	struct range range = code_range(region->code);

	references_find_near(survey->references,
			     (struct range){ range.start - MIN(range.start, NEAR_REACH), range.start }, range,
			     found);
	references_find_near(
		survey->references,
		(struct range){ region->is_sound ? range.end : range.start, range.end + NEAR_REACH }, range,
		found);
}

/* A program may keep a flag in the lowest bit of a pointer to an aligned function. */
static bool is_outside_pointer(const struct survey *survey, const struct region *region,
			       struct reference reference)
{
	return (reference.target & ~(address_t)1) == region->code.address &&
	       !range_contains(code_range(region->code), reference.source) &&
	       takes_address(survey, survey_code(survey, reference.source), reference.target);
}

/*
 * A start whose address is taken all over the module is a common callback's, and not the base of a computed
 * jump. Sweeping the thousands of functions that may take it would use up the plan's budget.
 */
static void drop_function_pointers(const struct survey *survey, struct region *region, GArray *candidates)
{
	struct reference *all = (struct reference *)candidates->data;
	size_t takers = 0, kept = 0;

	for (size_t i = 0; i < candidates->len && takers <= TAKERS_MAX; i++)
		takers += is_outside_pointer(survey, region, all[i]);
	if (takers <= TAKERS_MAX)
		return;
	region_mark(region, region->code.address, MARK_ENTRY | MARK_TAKEN);
	for (size_t i = 0; i < candidates->len; i++)
		if (!is_outside_pointer(survey, region, all[i]))
			all[kept++] = all[i];
	g_array_set_size(candidates, kept);
}

static void mark_entries(const struct survey *survey, struct region *region)
{
	struct range range = code_range(region->code);

	for (address_t at = range.start; at < range.end; at = references_next_entry(survey->references, at)) {
		bool is_called = at % FUNCTION_ALIGNMENT == 0 &&
				 references_count_calls(survey->references, at) > CALLS_INDEXED_MAX;

		if ((is_called || references_list(survey->references, at)) && region_may_start(region, at))
			region_mark(region, at, MARK_ENTRY | MARK_PROVEN | (is_called ? MARK_SITE : 0));
	}
}

static void finish(struct survey *survey, struct region *region)
{
	g_autoptr(GArray) candidates = g_array_new(false, false, sizeof(struct reference));
	struct range range = code_range(region->code);

	/* With too many references to check, any instruction may be the target of one. */
	if (!references_find(survey->references, range, candidates))
		for (address_t at = range.start; at < range.end; at++)
			mark_possible_entry(region, at);
	drop_function_pointers(survey, region, candidates);
	find_near_branches(survey, region, candidates);
	find_short_branches(section_at(survey, range.start), region, candidates);
	for (size_t i = 0; i < candidates->len; i++)
		mark_reference(survey, region, g_array_index(candidates, struct reference, i));
	mark_entries(survey, region);
	region_finish(region);
	survey->plan_work += region->code.size + candidates->len;
}

static bool is_in_latest(const struct survey *survey, address_t address)
{
	const struct region *latest = survey->latest;

	return latest && range_contains((struct range){ latest->code.address, latest->padding }, address);
}

const struct references *survey_references(const struct survey *survey)
{
	return survey->references;
}

static struct code function_code(const struct survey *survey, struct range function)
{
	struct code code = survey_code(survey, function.start);

	code.size = MIN(code.size, function.end - function.start);
	return code;
}

/* Whether the code that takes an address of function may work out others from it. */
static bool may_compute_from(struct survey *survey, struct range function, struct reference taker)
{
	struct range range;

	if (function_range(survey, taker.source, &range) && range.end - range.start <= PLAIN_SIZE_MAX) {
		struct code code = function_code(survey, range);

		survey->plan_work += code.size / LOOKUP_WORK;
		if (!x86_may_transfer_by_register(code, true) &&
		    !x86_may_adjust(code, taker.source, survey->references))
			return false;
	}

	if (is_chance(survey, taker))
		return false;

	const struct region *from =
		range_contains(function, taker.source) ? NULL : sweep_around(survey, taker.source);

	return !from || !from->is_sound || region_computes_from(from, taker.target);
}

/* Jump tables that the module's scan can miss, and computed jumps, all go through a register. */
static bool is_plain(struct survey *survey, struct range function)
{
	g_autoptr(GArray) found = NULL;
	size_t takers = 0;

	if (function.end - function.start > PLAIN_SIZE_MAX ||
	    x86_may_transfer_by_register(function_code(survey, function), false))
		return false;
	if (!references_take_any(survey->references, function))
		return true;
	found = g_array_new(false, false, sizeof(struct reference));
	if (!references_find(survey->references, function, found))
		return false;
	for (size_t i = 0; i < found->len; i++) {
		struct reference reference = g_array_index(found, struct reference, i);
		struct code source = survey_code(survey, reference.source);

		if (source.size && takes_address(survey, source, reference.target) &&
		    (++takers > TAKERS_MAX || may_compute_from(survey, function, reference)))
			return false;
	}
	return true;
}

bool survey_may_glance(struct survey *survey, address_t address, struct range *function)
{
	*function = survey->glanced;
	if (range_contains(*function, address))
		return true;
	if (!survey->references || is_in_latest(survey, address) ||
	    !function_range(survey, address, function))
		return false;

	void *key = GSIZE_TO_POINTER(function->start);
	enum verdict verdict = GPOINTER_TO_UINT(g_hash_table_lookup(survey->verdicts, key));

	if (verdict == VERDICT_NONE) {
		verdict = is_plain(survey, *function) ? VERDICT_PLAIN : VERDICT_NEEDS_SWEEP;
		g_hash_table_insert(survey->verdicts, key, GUINT_TO_POINTER(verdict));
	}
	if (verdict == VERDICT_PLAIN)
		survey->glanced = *function;
	return verdict == VERDICT_PLAIN;
}

const struct region *survey_region(struct survey *survey, address_t address)
{
	if (is_in_latest(survey, address))
		return survey->latest;

	struct region *region = survey->references ? sweep_around(survey, address) : NULL;

	if (region && !region->is_finished)
		finish(survey, region);
	survey->latest = region;
	return region;
}
