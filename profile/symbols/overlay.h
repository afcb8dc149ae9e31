/* SPDX-License-Identifier: GPL-2.0-only */
/* Says which of many overlapping claims cover an address. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define OVERLAY_NONE UINT32_MAX

/* A source's word that a function lies here. It is never empty, and does not wrap around. */
struct symbol_claim {
	uint64_t start, size;
	uint64_t time; /* from when it holds, if the source says */
	uint32_t name; /* an offset into the strings of its table */
	uint32_t rank; /* the order in which the claims were made */
};

/* The claims' starts and ends cut the addresses into slices. Slice i is from `cuts[i]` to `cuts[i + 1]`. */
struct overlay {
	uint64_t *cuts;
	size_t n_slices;
	size_t *lists; /* where each node of the tree has its claims in `members` */
	uint32_t *members;
};

/* There is at least one claim. They are known by their indexes from here on. Returns 0 or -ENOMEM. */
int overlay_init(struct overlay *overlay, const struct symbol_claim *claims, size_t n_claims);
void overlay_done(struct overlay *overlay);

/* Gives `n_slices` for an address outside them all. */
size_t overlay_slice(const struct overlay *overlay, uint64_t address);

/* Of the claims that cover the slice: the first, and the last whose index is below `limit`. */
uint32_t overlay_first(const struct overlay *overlay, size_t slice);
uint32_t overlay_last(const struct overlay *overlay, size_t slice, uint32_t limit);
