/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A segment tree over the slices. A claim is listed at the few nodes whose leaves make up its range, so
 * those that cover a slice are on the way from its leaf to the root. A list for each slice would be simpler,
 * but takes quadratic memory once a JIT has filled the same addresses many times.
 */
#include "profile/symbols/overlay.h"

#include <assert.h>

#include "lib/array.h"

static int find_cuts(struct overlay *overlay, const struct symbol_claim *claims, size_t n_claims)
{
	uint64_t *cuts = calloc(2 * n_claims, sizeof(*cuts));

	if (!cuts)
		return -ENOMEM;
	for (size_t i = 0; i < n_claims; i++) {
		cuts[2 * i] = claims[i].start;
		cuts[2 * i + 1] = claims[i].start + claims[i].size;
	}
	qsort(cuts, 2 * n_claims, sizeof(*cuts), compare_u64);
	for (size_t i = 1; i < 2 * n_claims; i++)
		if (cuts[i] != cuts[overlay->n_slices])
			cuts[++overlay->n_slices] = cuts[i];
	overlay->cuts = cuts;
	return 0;
}

/* Counts the claim while there are no members yet, and afterwards fills the node's list from its end. */
static void list_at(struct overlay *overlay, size_t node, uint32_t index)
{
	if (overlay->members)
		overlay->members[--overlay->lists[node]] = index;
	else
		overlay->lists[node]++;
}

static void list_all(struct overlay *overlay, const struct symbol_claim *claims, size_t n_claims)
{
	for (uint32_t i = (uint32_t)n_claims; i-- > 0;) {
		size_t low = overlay->n_slices + overlay_slice(overlay, claims[i].start);
		size_t high = overlay->n_slices + overlay_slice(overlay, claims[i].start + claims[i].size);

		for (; low < high; low /= 2, high /= 2) {
			if (low % 2 == 1)
				list_at(overlay, low++, i);
			if (high % 2 == 1)
				list_at(overlay, --high, i);
		}
	}
}

int overlay_init(struct overlay *overlay, const struct symbol_claim *claims, size_t n_claims)
{
	size_t n_nodes;

	assert(n_claims > 0 && n_claims < OVERLAY_NONE);

	*overlay = (struct overlay){};
	if (find_cuts(overlay, claims, n_claims) < 0)
		return -ENOMEM;
	n_nodes = 2 * overlay->n_slices;
	overlay->lists = calloc(n_nodes + 1, sizeof(*overlay->lists));
	if (!overlay->lists)
		return -ENOMEM;
	list_all(overlay, claims, n_claims);
	for (size_t node = 1; node <= n_nodes; node++)
		overlay->lists[node] += overlay->lists[node - 1];

	overlay->members = calloc(overlay->lists[n_nodes] + 1, sizeof(*overlay->members));
	if (!overlay->members)
		return -ENOMEM;
	list_all(overlay, claims, n_claims);
	return 0;
}

void overlay_done(struct overlay *overlay)
{
	free(overlay->cuts);
	free(overlay->lists);
	free(overlay->members);
}

size_t overlay_slice(const struct overlay *overlay, uint64_t address)
{
	uint64_t next = address + 1;

	if (address < overlay->cuts[0] || address >= overlay->cuts[overlay->n_slices])
		return overlay->n_slices;
	return ARRAY_COUNT_BELOW(overlay->cuts, overlay->n_slices, &next, compare_u64) - 1;
}

uint32_t overlay_first(const struct overlay *overlay, size_t slice)
{
	uint32_t first = OVERLAY_NONE;

	assert(slice < overlay->n_slices);

	for (size_t node = overlay->n_slices + slice; node > 0; node /= 2)
		if (overlay->lists[node] < overlay->lists[node + 1])
			first = MIN(first, overlay->members[overlay->lists[node]]);
	return first;
}

static int compare_indexes(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

uint32_t overlay_last(const struct overlay *overlay, size_t slice, uint32_t limit)
{
	uint32_t last = OVERLAY_NONE;

	assert(slice < overlay->n_slices);

	for (size_t node = overlay->n_slices + slice; node > 0; node /= 2) {
		const uint32_t *list = overlay->members + overlay->lists[node];
		size_t length = overlay->lists[node + 1] - overlay->lists[node];
		size_t below = ARRAY_COUNT_BELOW(list, length, &limit, compare_indexes);

		if (below > 0 && (last == OVERLAY_NONE || list[below - 1] > last))
			last = list[below - 1];
	}
	return last;
}
