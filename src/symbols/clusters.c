/*
 * Settles the functions of a stripped module a few at a time, as their addresses are asked about. A short
 * trace meets few of the tens of thousands that a large program may export, or that a debug file may name.
 *
 * A cluster is a run of symbols that overlap. Nothing outside it bears on how they are settled.
 */
#include "base/radix_sort.h"
#include "symbols/internal.h"

struct member {
	address_t address;
	uint32_t index : 31;   /* in its table */
	uint32_t is_debug : 1; /* else the table is the dynamic one */
	uint32_t size;
};

struct cluster {
	address_t address;
	unsigned first, end; /* among the members */
	GArray *symbols;     /* NULL until they are settled */
};

struct clusters {
	GArray *members, *all; /* by address */
};

static inline void add_member(struct module *module, GArray *members, const GElf_Sym *raw,
			      struct member member)
{
	struct frame_entry frame;

	if (!functions_may_include(raw))
		return;
	member.address = raw->st_value;
	member.size = MIN(raw->st_size, UINT32_MAX);
	if (!member.size && eh_frame_find(module, member.address, &frame))
		member.size = MIN(frame.range.end - member.address, UINT32_MAX);
	g_array_append_val(members, member);
}

static GArray *list_members(struct module *module, bool with_debug)
{
	size_t count = dynamic_symbol_count(module);
	int debug_count = with_debug ? debugfile_count_symbols(module) : 0;
	GArray *members = g_array_new(false, false, sizeof(struct member));
	GElf_Sym raw;

	for (size_t i = 1; i < count && gelf_getsym(module->dynamic_symbols, (int)i, &raw); i++)
		add_member(module, members, &raw, (struct member){ .index = i });
	for (int i = 1; i < debug_count; i++) {
		if (debugfile_symbol(module, i, &raw))
			add_member(module, members, &raw, (struct member){ .index = i, .is_debug = true });
	}
	radix_sort(members, (struct radix_shape){ sizeof(struct member), offsetof(struct member, address) });
	return members;
}

struct clusters *clusters_new(struct module *module, bool with_debug)
{
	struct clusters *clusters = g_new(struct clusters, 1);
	address_t covered = 0;

	clusters->members = list_members(module, with_debug);
	clusters->all = g_array_sized_new(false, false, sizeof(struct cluster), clusters->members->len);
	for (unsigned i = 0; i < clusters->members->len; i++) {
		struct member member = g_array_index(clusters->members, struct member, i);

		if (member.address >= covered)
			g_array_append_vals(clusters->all, &(struct cluster){ member.address, .first = i },
					    1);
		g_array_index(clusters->all, struct cluster, clusters->all->len - 1).end = i + 1;
		covered = MAX(covered, member.address + MAX(member.size, 1));
	}
	return clusters;
}

void clusters_free(struct clusters *clusters)
{
	for (unsigned i = 0; i < clusters->all->len; i++)
		g_clear_pointer(&g_array_index(clusters->all, struct cluster, i).symbols, g_array_unref);
	g_array_unref(clusters->all);
	g_array_unref(clusters->members);
	g_free(clusters);
}

GArray *clusters_find(struct module *module, struct clusters *clusters, address_t address)
{
	size_t rank = address_rank(clusters->all, offsetof(struct cluster, address), address);
	struct cluster *cluster = rank ? &g_array_index(clusters->all, struct cluster, rank - 1) : NULL;

	if (cluster && !cluster->symbols) {
		cluster->symbols = g_array_new(false, false, sizeof(struct symbol));
		for (unsigned i = cluster->first; i < cluster->end; i++) {
			struct member member = g_array_index(clusters->members, struct member, i);

			(member.is_debug ? functions_add_debug
					 : functions_add_dynamic)(module, cluster->symbols, member.index);
		}
		entries_settle(module, cluster->symbols);
	}
	return cluster ? cluster->symbols : NULL;
}
