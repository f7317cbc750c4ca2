/* Decodes, moves and patches all the code of real programs, and has objdump check the results. */
#include <inttypes.h>
#include <string.h>

#include "base/sorted.h"
#include "linux-gnu/isa.h"
#include "linux-gnu/x86_64/x86_64.h"
#include "listing.h"
#include "specimen.h"
#include "unit.h"

enum { NOP = 0x90 };

/* ck_assert() writes to a pipe even when it passes, and there are millions of these. */
#define REQUIRE(condition, line)                                                                             \
	((condition) ? (void)0                                                                               \
		     : ck_abort_msg("%#" PRIx64 " (%s): not %s", (line)->address, (line)->text, #condition))

/* A branch, or the return from a call, which has no source. */
struct edge {
	address_t target, source;
};

/* An instruction's copy, and where that must lead. */
struct copy {
	const struct line *original;
	address_t address;
	address_t target;
	address_t next; /* the address of the following copy, or 0 for a jump back */
};

struct corpus {
	struct specimen specimen;
	struct code text;
	struct listing listing;
	GArray *edges; /* by target */
	GByteArray *moved;
	address_t base; /* of moved */
	GArray *copies;
};

static struct code text_at(const struct corpus *corpus, address_t address)
{
	size_t offset = address - corpus->text.address;

	return (struct code){ address, corpus->text.bytes + offset, corpus->text.size - offset };
}

static bool ends_flow(const struct line *line)
{
	return line_is(line, "jmp") || line_is(line, "ret") || line_is(line, "repz ret");
}

static bool is_padding(const struct line *line)
{
	return strstr(line->text, "nop") || line_is(line, "int3") || line_is(line, "xchg %ax,%ax");
}

static void corpus_open(struct corpus *corpus, const char *path)
{
	*corpus = (struct corpus){
		.edges = g_array_new(false, false, sizeof(struct edge)),
		.moved = g_byte_array_new(),
		.copies = g_array_new(false, false, sizeof(struct copy)),
	};
	ck_assert_msg(specimen_open(&corpus->specimen, path, NULL), "cannot open %s", path);
	corpus->base = specimen_stub_base(&corpus->specimen);
	for (size_t i = 0; i < corpus->specimen.input.code_count; i++)
		if (corpus->specimen.input.code[i].size > corpus->text.size)
			corpus->text = corpus->specimen.input.code[i];
	corpus->listing = listing_new(corpus->text);
	for (const struct line *line = listing_find(&corpus->listing, corpus->text.address); *line->text;
	     line++) {
		if (line->target)
			g_array_append_vals(corpus->edges, &(struct edge){ line->target, line->address }, 1);
		if (line_is(line, "call"))
			g_array_append_vals(corpus->edges, &(struct edge){ line[1].address, 0 }, 1);
	}
	g_array_sort(corpus->edges, address_compare);
}

static void corpus_close(struct corpus *corpus)
{
	specimen_close(&corpus->specimen);
	listing_free(&corpus->listing);
	g_array_unref(corpus->edges);
	g_array_unref(corpus->copies);
	g_byte_array_unref(corpus->moved);
}

/* The return address that ends a moved call would throw objdump out of step, so it is checked and blanked. */
static void add_copy(struct corpus *corpus, struct copy copy)
{
	struct instruction step = { 0 };
	size_t offset = copy.address - corpus->base;

	g_array_append_val(corpus->copies, copy);
	if (!line_is(copy.original, "call"))
		return;
	for (; step.flow != FLOW_JUMP; offset += step.size)
		REQUIRE(x86_64_isa.decode(
				(struct code){ 0, corpus->moved->data + offset, corpus->moved->len - offset },
				&step),
			copy.original);
	REQUIRE(memcmp(corpus->moved->data + offset, &copy.original[1].address, sizeof(address_t)) == 0,
		copy.original);
	memset(corpus->moved->data + offset, NOP, sizeof(address_t));
}

static void move_instruction(struct corpus *corpus, const struct line *line)
{
	struct code code = text_at(corpus, line->address);
	address_t to = corpus->base + corpus->moved->len;
	struct instruction instruction, jump;
	uint8_t out[MOVED_MAX];

	REQUIRE(x86_64_isa.decode(code, &instruction), line);
	REQUIRE(line->address + instruction.size == line[1].address, line);
	REQUIRE(instruction.target == line->target && instruction.slot == line->slot, line);
	if (line_is(line, "int3"))
		return;

	size_t size = x86_64_isa.move(code, to, out);

	REQUIRE(size, line);
	if (instruction.flow != FLOW_NEXT || line->slot) {
		g_byte_array_append(corpus->moved, out, size);
		add_copy(corpus, (struct copy){ line, to, line->target, 0 });
		return;
	}
	REQUIRE(memcmp(out, code.bytes, instruction.size) == 0, line);
	code = (struct code){ to + instruction.size, out + instruction.size, size - instruction.size };
	REQUIRE(x86_64_isa.decode(code, &jump) && jump.flow == FLOW_JUMP && jump.target == line[1].address,
		line);
}

static bool plan_has(const struct patch_plan *plan, address_t address)
{
	for (size_t i = 0; i < plan->window_count; i++)
		if (range_contains(plan->windows[i].claim, address))
			return true;
	return false;
}

/* Only moved branches may lead to a changed byte, unless that starts the window. The rest must be dead. */
static void check_window(const struct corpus *corpus, const struct patch_plan *plan, size_t index)
{
	struct range window = plan->windows[index].claim;
	const struct window_layout *layout = &plan->windows[index].layout;
	const struct line *line = listing_find(&corpus->listing, window.start + 1) - 1;
	bool has_code = layout->moved_end > window.start;

	REQUIRE(!has_code || line->address == window.start, line);
	for (size_t i = address_rank(corpus->edges, 0, window.start - !has_code); i < corpus->edges->len;
	     i++) {
		struct edge edge = g_array_index(corpus->edges, struct edge, i);

		if (edge.target >= layout->room.end)
			break;
		REQUIRE(edge.target < layout->moved_end && plan_has(plan, edge.source), line);
	}
	if (layout->moved_end == window.end)
		return;
	for (line = listing_find(&corpus->listing, window.end) - 1; is_padding(line);)
		line--;
	REQUIRE(ends_flow(line) && line->address < layout->moved_end, line);
}

static address_t stub_entry(const struct patch_code *code, address_t base, address_t original)
{
	for (size_t i = 0; i < code->points->len; i++)
		if (g_array_index(code->points, struct stub_safepoint, i).original == original)
			return base + g_array_index(code->points, struct stub_safepoint, i).entry;
	return 0;
}

static bool is_inside(const struct patch_plan *plan, address_t address)
{
	for (size_t i = 0; i < plan->window_count; i++)
		if (address > plan->windows[i].claim.start && address < plan->windows[i].claim.end)
			return true;
	return false;
}

static void add_window_copies(struct corpus *corpus, const struct patch_plan *plan, size_t index,
			      const struct patch_code *code, address_t base, size_t *point)
{
	address_t end = plan->windows[index].layout.moved_end;

	for (const struct line *line = listing_find(&corpus->listing, plan->windows[index].claim.start);
	     line->address < end; line++) {
		const struct stub_safepoint *points = (const struct stub_safepoint *)code->points->data;
		bool is_last = line[1].address == end;

		REQUIRE(*point < code->points->len && points[*point].original == line->address, line);
		add_copy(corpus, (struct copy){
					 .original = line,
					 .address = base + points[*point].offset,
					 .target = is_inside(plan, line->target)
							   ? stub_entry(code, base, line->target)
							   : line->target,
					 .next = is_last ? 0 : base + points[*point + 1].entry,
				 });
		while (*point < code->points->len && points[*point].original == line->address)
			++*point;
		*point += is_last && !ends_flow(line) && !line_is(line, "call"); /* the jump back */
	}
}

static bool emit_nothing(void *context, address_t original, GByteArray *stub, address_t base)
{
	return false;
}

static bool patch_site(struct corpus *corpus, struct specimen_site site)
{
	struct patch_request request = specimen_request(&corpus->specimen, site);
	g_autoptr(GByteArray) stub = g_byte_array_new();
	g_autoptr(GArray) points = g_array_new(false, false, sizeof(struct stub_safepoint));
	struct patch_code code = { .stub = stub, .points = points };
	address_t base = corpus->base + corpus->moved->len;
	struct patch_plan plan;
	size_t point = 0;

	if (x86_64_isa.patcher->plan(&request, &plan))
		return false;
	REQUIRE(range_contains(plan.windows[0].claim, site.address) &&
			x86_64_isa.patcher->assemble(&request, &plan, base,
						     &(struct stub_hooks){ emit_nothing, NULL }, &code),
		listing_find(&corpus->listing, site.address));
	g_byte_array_append(corpus->moved, stub->data, stub->len);
	for (size_t i = 0; i < plan.window_count; i++) {
		check_window(corpus, &plan, i);
		add_window_copies(corpus, &plan, i, &code, base, &point);
	}
	return true;
}

static bool is_same(const struct line *line, const char *text, address_t target, address_t slot)
{
	return strcmp(line->text, text) == 0 && line->target == target && line->slot == slot;
}

static void check_call(const struct line *call, const struct line *line)
{
	const char *operand = call->text + strlen("call");

	if (line_is(&line[1], "pop")) {
		REQUIRE(line_is(line, "push") &&
				strcmp(line->text + strlen("push "), operand + strlen(" *")) == 0,
			call);
		REQUIRE(is_same(&line[1], "pop -0x10(%rsp)", 0, 0) &&
				is_same(&line[3], "jmp *-0x8(%rsp)", 0, 0),
			call);
		line += 2;
	} else {
		REQUIRE(line_is(&line[1], "jmp") && strcmp(line[1].text + strlen("jmp"), operand) == 0, call);
		REQUIRE(line[1].target == call->target && line[1].slot == call->slot, call);
	}
	REQUIRE(is_same(line, "push (%rip)", 0, line[2].address), call);
}

static void check_copy(const struct copy *copy, const struct listing *moved)
{
	const struct line *original = copy->original, *line = listing_find(moved, copy->address);

	REQUIRE(line->address == copy->address, original);
	if (line_is(original, "call")) {
		check_call(original, line);
		return;
	}
	if (line_is(original, "jrcxz") || g_str_has_prefix(original->text, "loop")) {
		REQUIRE(is_same(line, original->text, line[2].address, 0), original);
		REQUIRE(is_same(&line[1], "jmp", line[3].address, 0) &&
				is_same(&line[2], "jmp", copy->target, 0),
			original);
		line += 2;
	} else {
		REQUIRE(is_same(line, original->text, copy->target, original->slot), original);
	}
	if (line_is(original, "syscall"))
		REQUIRE(is_same(++line, "lea (%rip),%rcx", 0, original[1].address), original);
	if (!ends_flow(original))
		REQUIRE(copy->next ? line[1].address == copy->next
				   : is_same(&line[1], "jmp", original[1].address, 0),
			original);
}

static void check_program(const char *path)
{
	size_t sites = 0, patched = 0;
	struct corpus corpus;

	corpus_open(&corpus, path);
	for (const struct line *line = listing_find(&corpus.listing, corpus.text.address); *line->text;
	     line++)
		move_instruction(&corpus, line);
	for (size_t i = 0; i < corpus.specimen.sites->len; i++) {
		struct specimen_site site = g_array_index(corpus.specimen.sites, struct specimen_site, i);

		if (site.address - corpus.text.address >= corpus.text.size)
			continue;
		sites++;
		patched += patch_site(&corpus, site);
	}
	ck_assert_uint_gt(sites, 10000);
	ck_assert_double_ge((double)patched / sites, 0.999);

	struct listing moved =
		listing_new((struct code){ corpus.base, corpus.moved->data, corpus.moved->len });

	for (size_t i = 0; i < corpus.copies->len; i++)
		check_copy(&g_array_index(corpus.copies, struct copy, i), &moved);
	listing_free(&moved);
	corpus_close(&corpus);
}

START_TEST(glibc)
{
	check_program("/lib/x86_64-linux-gnu/libc.so.6");
}

START_TEST(libstdcxx)
{
	check_program("/usr/lib/x86_64-linux-gnu/libstdc++.so.6");
}

START_TEST(git)
{
	check_program("/usr/bin/git");
}

START_TEST(python)
{
	check_program("/usr/bin/python3");
}

UNIT_SUITE("patch_corpus", glibc, libstdcxx, git, python)
