#include "views/models/heap/blocks.h"

#include "base/scatter.h"

enum {
	FIRST_BITS = 6,
	GROUP_PAGES = 64,
	/* A larger block may have a mapping of its own, whose address can later serve anything else. */
	SMALL_MAX = 120 << 10,
};

struct page_group {
	uint64_t number, used; /* the first is the key, and the second has a bit for each page */
};

void blocks_clear(struct blocks *blocks)
{
	g_free(blocks->slots);
	g_clear_pointer(&blocks->pages, g_hash_table_unref);
	*blocks = (struct blocks){ 0 };
}

static size_t home_of(const struct blocks *blocks, address_t address)
{
	return scatter(address, blocks->bits);
}

/* The slot that has the address, or else the free one that would take it. */
static struct heap_block *slot_of(const struct blocks *blocks, address_t address)
{
	size_t index = home_of(blocks, address);

	while (blocks->slots[index].address && blocks->slots[index].address != address)
		index = (index + 1) & (blocks->room - 1);
	return &blocks->slots[index];
}

static void grow(struct blocks *blocks)
{
	g_autofree struct heap_block *old = blocks->slots;
	size_t old_room = old ? blocks->room : 0;

	blocks->bits = old ? blocks->bits + 1 : FIRST_BITS;
	blocks->room = (size_t)1 << blocks->bits;
	blocks->slots = g_new0(struct heap_block, blocks->room);
	blocks->pages = blocks->pages ?: g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
	for (size_t i = 0; i < old_room; i++) {
		if (old[i].address)
			*slot_of(blocks, old[i].address) = old[i];
	}
}

static void note_page(struct blocks *blocks, uint64_t page)
{
	struct page_group key = { page / GROUP_PAGES, 0 };

	if (!blocks->latest || blocks->latest->number != key.number) {
		blocks->latest = g_hash_table_lookup(blocks->pages, &key);
		if (!blocks->latest)
			g_hash_table_add(blocks->pages, blocks->latest = g_memdup2(&key, sizeof key));
	}
	blocks->latest->used |= 1ULL << page % GROUP_PAGES;
}

void blocks_add(struct blocks *blocks, struct heap_block block)
{
	if (++blocks->count > blocks->room / 2)
		grow(blocks);
	*slot_of(blocks, block.address) = block;
	for (uint64_t page = block.address / HEAP_PAGE;
	     block.size <= SMALL_MAX && page <= (block.address + MAX(block.size, 1) - 1) / HEAP_PAGE; page++)
		note_page(blocks, page);
}

struct heap_block blocks_find(const struct blocks *blocks, address_t address)
{
	return blocks->count ? *slot_of(blocks, address) : (struct heap_block){ 0 };
}

/* The blocks after it move back into the gap, unless that lies before their home. */
struct heap_block blocks_take(struct blocks *blocks, address_t address)
{
	const struct heap_block *slot = blocks->count ? slot_of(blocks, address) : NULL;

	if (!slot || !slot->address)
		return (struct heap_block){ 0 };

	const struct heap_block block = *slot;
	size_t mask = blocks->room - 1, gap = slot - blocks->slots;

	for (size_t i = (gap + 1) & mask; blocks->slots[i].address; i = (i + 1) & mask) {
		if (((i - home_of(blocks, blocks->slots[i].address)) & mask) >= ((i - gap) & mask)) {
			blocks->slots[gap] = blocks->slots[i];
			gap = i;
		}
	}
	blocks->slots[gap] = (struct heap_block){ 0 };
	blocks->count--;
	return block;
}

bool blocks_have_used(const struct blocks *blocks, address_t address)
{
	uint64_t page = address / HEAP_PAGE, number = page / GROUP_PAGES;
	const struct page_group *group = blocks->pages ? g_hash_table_lookup(blocks->pages, &number) : NULL;

	return group && group->used >> page % GROUP_PAGES & 1;
}
