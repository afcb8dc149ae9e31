/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A set of address ranges that do not overlap. A copy costs nothing, since sets share their nodes until one
 * changes them. So a fork takes constant time, and a new mapping logarithmic time. NULL is the empty set.
 */
#pragma once

#include "profile/recording/mapping.h"

#define RANGES_MAX_NODES (1 << 22)

/* What one record mapped, or what later records have left of it. */
struct region {
	uint64_t start, end;
	uint64_t offset; /* of `start` in the file */
	uint64_t time;   /* of the record */
	struct mapping *mapping;
};

struct ranges;

/* What all sets have in common. */
struct range_pool {
	uint64_t n_nodes;
	uint64_t random;
	int error; /* -ENOMEM, or -E2BIG beyond the limit. The sets have then lost ranges. */
};

/* Takes `set` and returns the changed one. With a NULL `mapping`, the region is only cleared. */
struct ranges *ranges_put(struct range_pool *pool, struct ranges *set, struct region region);
struct ranges *ranges_copy(struct ranges *set);
void ranges_free(struct range_pool *pool, struct ranges *set);

/* Returns NULL if no region has the address. */
const struct region *ranges_find(const struct ranges *set, uint64_t address);

/* The lowest region that starts above the address, or NULL. */
const struct region *ranges_find_above(const struct ranges *set, uint64_t address);

/* Calls `visit` in the order of the addresses, until it returns other than 0. Returns that, or 0. */
int ranges_visit(const struct ranges *set, int (*visit)(const struct region *region, void *userdata),
                 void *userdata);

/* Marks the mapping of each region as needed. It visits only what has changed since the last time. */
void ranges_need_all(struct ranges *set);
