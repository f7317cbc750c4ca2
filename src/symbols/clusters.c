/*
 * Settles a module's exported functions a few at a time, as their addresses are asked about. A short trace
 * meets few of the tens of thousands that a large program may have.
 *
 * A cluster is a run of symbols that overlap. Nothing outside it bears on how they are settled.
 */
#include "base/radix_sort.h"
#include "symbols/internal.h"

struct member {
	address_t address;
	uint32_t index; /* among the dynamic symbols */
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

static GArray *list_members(struct module *module)
{
	size_t count = dynamic_symbol_count(module);
	GArray *members = g_array_new(false, false, sizeof(struct member));
	struct frame_entry frame;
	GElf_Sym raw;

	for (size_t i = 1; i < count && gelf_getsym(module->dynamic_symbols, (int)i, &raw); i++) {
		if (!functions_may_include(&raw))
			continue;
		if (!raw.st_size && eh_frame_find(module, raw.st_value, &frame))
			raw.st_size = frame.range.end - raw.st_value;
		g_array_append_vals(members,
				    &(struct member){ raw.st_value, i, MIN(raw.st_size, UINT32_MAX) }, 1);
	}
	radix_sort(members, (struct radix_shape){ sizeof(struct member), offsetof(struct member, address) });
	return members;
}

static struct clusters *clusters_new(struct module *module)
{
	struct clusters *clusters = g_new(struct clusters, 1);
	address_t covered = 0;

	clusters->members = list_members(module);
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

GArray *clusters_find(struct module *module, address_t address)
{
	struct clusters *clusters = module->clusters = module->clusters ?: clusters_new(module);
	size_t rank = address_rank(clusters->all, offsetof(struct cluster, address), address);
	struct cluster *cluster = rank ? &g_array_index(clusters->all, struct cluster, rank - 1) : NULL;

	if (cluster && !cluster->symbols) {
		cluster->symbols = g_array_new(false, false, sizeof(struct symbol));
		for (unsigned i = cluster->first; i < cluster->end; i++)
			functions_add_dynamic(module, cluster->symbols,
					      g_array_index(clusters->members, struct member, i).index);
		entries_settle(module, cluster->symbols);
	}
	return cluster ? cluster->symbols : NULL;
}
