/* SPDX-License-Identifier: GPL-2.0-only */
/* A treap: a search tree by address and a heap by a random priority, which keeps it shallow. */
#include "profile/recording/ranges.h"

#include "lib/macro.h"

struct ranges {
	struct region region;
	struct ranges *below, *above;
	uint32_t priority;
	uint32_t references;
	bool all_needed; /* in this whole subtree */
};

struct ranges *ranges_copy(struct ranges *set)
{
	if (set)
		set->references++;
	return set;
}

void ranges_free(struct range_pool *pool, struct ranges *set)
{
	if (!set || --set->references > 0)
		return;
	ranges_free(pool, set->below);
	ranges_free(pool, set->above);
	pool->n_nodes--;
	free(set);
}

/* The seed is secret, so that no recording can be made to build a deep tree. */
static uint32_t next_priority(struct range_pool *pool)
{
	if (pool->random == 0)
		arc4random_buf(&pool->random, sizeof(pool->random));
	pool->random = pool->random * UINT64_C(6364136223846793005) + 1;
	return (uint32_t)(pool->random >> 32);
}

static struct ranges *make_node(struct range_pool *pool, struct region region, uint32_t priority)
{
	struct ranges *node = pool->n_nodes < RANGES_MAX_NODES ? malloc(sizeof(*node)) : NULL;

	if (!node) {
		pool->error = pool->n_nodes < RANGES_MAX_NODES ? -ENOMEM : -E2BIG;
		return NULL;
	}
	pool->n_nodes++;
	*node = (struct ranges){.region = region, .priority = priority, .references = 1};
	return node;
}

/* Takes a reference to a node, and returns one that no other set has. */
static struct ranges *make_own(struct range_pool *pool, struct ranges *node)
{
	struct ranges *copy;

	if (node->references == 1) {
		node->all_needed = false;
		return node;
	}
	node->references--;
	copy = make_node(pool, node->region, node->priority);
	if (copy) {
		copy->below = ranges_copy(node->below);
		copy->above = ranges_copy(node->above);
	}
	return copy;
}

/* Takes `set`, and parts the ranges that start below `address` from the others. */
static void split(struct range_pool *pool, struct ranges *set, uint64_t address, struct ranges **low,
                  struct ranges **high)
{
	while (set && (set = make_own(pool, set))) {
		if (set->region.start < address) {
			*low = set;
			low = &set->above;
			set = set->above;
		} else {
			*high = set;
			high = &set->below;
			set = set->below;
		}
	}
	*low = *high = NULL;
}

/* Takes two sets, of which the first lies wholly below the second. */
static struct ranges *join(struct range_pool *pool, struct ranges *low, struct ranges *high)
{
	struct ranges *root = NULL, **place = &root;

	while (low && high) {
		bool low_first = low->priority > high->priority;
		struct ranges **side = low_first ? &low : &high, *node = make_own(pool, *side);

		*place = node;
		if (node)
			place = low_first ? &node->above : &node->below;
		*side = *place;
	}
	*place = low ?: high;
	return root;
}

static struct ranges *append(struct range_pool *pool, struct ranges *set, struct region region)
{
	if (!region.mapping || region.start >= region.end)
		return set;
	return join(pool, set, make_node(pool, region, next_priority(pool)));
}

const struct region *ranges_find(const struct ranges *set, uint64_t address)
{
	while (set && (address < set->region.start || address >= set->region.end))
		set = address < set->region.start ? set->below : set->above;
	return set ? &set->region : NULL;
}

const struct region *ranges_find_above(const struct ranges *set, uint64_t address)
{
	const struct region *lowest = NULL;

	for (; set; set = set->region.start > address ? set->below : set->above)
		if (set->region.start > address)
			lowest = &set->region;
	return lowest;
}

static struct region part_of(const struct region *region, uint64_t start, uint64_t end)
{
	return (struct region){.start = start,
	                       .end = end,
	                       .offset = region->offset + (start - region->start),
	                       .time = region->time,
	                       .mapping = region->mapping};
}

struct ranges *ranges_put(struct range_pool *pool, struct ranges *set, struct region region)
{
	const struct region *first = ranges_find(set, region.start), *last = ranges_find(set, region.end - 1);
	struct region before = {.start = region.start}, after = {};
	struct ranges *low, *displaced, *high;

	if (region.start >= region.end)
		return set;
	if (first)
		before = part_of(first, first->start, region.start);
	if (last)
		after = part_of(last, region.end, last->end);

	split(pool, set, before.start, &low, &high);
	split(pool, high, region.end, &displaced, &high);
	ranges_free(pool, displaced);
	low = append(pool, low, before);
	low = append(pool, low, region);
	low = append(pool, low, after);
	return join(pool, low, high);
}

int ranges_visit(const struct ranges *set, int (*visit)(const struct region *region, void *userdata),
                 void *userdata)
{
	if (!set)
		return 0;
	return ranges_visit(set->below, visit, userdata) ?: visit(&set->region, userdata) ?: ranges_visit(set->above, visit, userdata);
}

void ranges_need_all(struct ranges *set)
{
	if (!set || set->all_needed)
		return;
	set->region.mapping->hits.needed = set->all_needed = true;
	ranges_need_all(set->below);
	ranges_need_all(set->above);
}
