/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A set of address ranges that do not overlap. A copy costs nothing, since sets share their nodes until one
 * changes them. So a fork takes constant time, and a new mapping logarithmic time. NULL is the empty set.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define RANGES_MAX_NODES (1 << 22)

struct hits {
	uint64_t samples;
	bool needed; /* it has a sample, or may be on the call chain of one */
};

struct range {
	uint64_t start, end;
	struct hits *hits;
};

struct ranges;

/* What all sets have in common. */
struct range_pool {
	uint64_t n_nodes;
	uint64_t random;
	int error; /* -ENOMEM, or -E2BIG beyond the limit. The sets have then lost ranges. */
};

/* Takes `set` and returns the changed one. With NULL `hits`, the range only displaces what was there. */
struct ranges *ranges_put(struct range_pool *pool, struct ranges *set, struct range range);
struct ranges *ranges_copy(struct ranges *set);
void ranges_free(struct range_pool *pool, struct ranges *set);

/* Returns NULL if no range has the address. */
const struct range *ranges_find(const struct ranges *set, uint64_t address);

/* Marks the hits of each range as needed. It visits only what has changed since the last time. */
void ranges_need_all(struct ranges *set);
