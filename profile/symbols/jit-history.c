/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/jit-history.h"

#include <assert.h>

#include "lib/array.h"

/* No process has code beyond this, and offsets from here on still fit into an off_t. */
#define FIRST_REUSE_OFFSET (UINT64_C(1) << 60)
#define MAX_FUNCTION_SIZE (UINT64_C(1) << 30)

static int compare_times(const void *left, const void *right)
{
	const struct symbol_claim *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->rank, b->rank);
}

static void drop_impossible(struct symbol_table *table)
{
	size_t n_kept = 0;

	for (size_t i = 0; i < table->n_claims; i++)
		if (table->claims[i].size <= MAX_FUNCTION_SIZE &&
		    table->claims[i].start < FIRST_REUSE_OFFSET - MAX_FUNCTION_SIZE)
			table->claims[n_kept++] = table->claims[i];
	table->n_claims = n_kept;
}

/* Gives for each claim how many of its bytes no earlier one has had, or NULL when out of memory. */
static uint64_t *count_fresh_bytes(const struct symbol_table *table)
{
	_cleanup_free_ uint64_t *fresh = calloc(table->n_claims, sizeof(*fresh));
	_cleanup_(overlay_done) struct overlay overlay = {};

	if (!fresh || overlay_init(&overlay, table->claims, table->n_claims) < 0)
		return NULL;
	for (size_t slice = 0; slice < overlay.n_slices; slice++) {
		uint32_t first = overlay_first(&overlay, slice);

		if (first != OVERLAY_NONE)
			fresh[first] += overlay.cuts[slice + 1] - overlay.cuts[slice];
	}
	return TAKE_PTR(fresh);
}

int jit_history_init(struct jit_history *history, struct symbol_table *table, unsigned n_ancestors)
{
	_cleanup_free_ struct symbol_claim *reused = NULL;
	_cleanup_free_ uint64_t *fresh = NULL;
	size_t room = 0;
	uint64_t offset = FIRST_REUSE_OFFSET + n_ancestors * MAX_FUNCTION_SIZE * SYMBOL_TABLE_MAX_CLAIMS;

	assert(n_ancestors <= JIT_MAX_ANCESTORS);

	*history = (struct jit_history){};
	drop_impossible(table);
	if (table->n_claims == 0)
		return 0;
	qsort(table->claims, table->n_claims, sizeof(*table->claims), compare_times);
	fresh = count_fresh_bytes(table);
	reused = calloc(table->n_claims, sizeof(*reused));
	if (!fresh || !reused)
		return -ENOMEM;

	for (size_t i = 0; i < table->n_claims; i++) {
		struct symbol_claim *claim = &table->claims[i];

		if (fresh[i] == claim->size)
			continue;
		if (!ARRAY_RESERVE(history->reuses, room, history->n_reuses + 1))
			return -ENOMEM;
		reused[history->n_reuses] = *claim;
		history->reuses[history->n_reuses++] = (struct jit_reuse){
			.time = claim->time, .start = claim->start, .size = claim->size, .offset = offset};
		claim->start = offset;
		offset += claim->size;
	}
	return history->n_reuses > 0 ? overlay_init(&history->overlay, reused, history->n_reuses) : 0;
}

int jit_history_drop_reused(struct symbol_table *table)
{
	_cleanup_(overlay_done) struct overlay overlay = {};
	_cleanup_free_ struct symbol_claim *claims = TAKE_PTR(table->claims);
	size_t n_claims = TAKE_VALUE(table->n_claims, 0);
	int r = n_claims > 0 ? overlay_init(&overlay, claims, n_claims) : 0;

	table->claims_room = 0;
	for (size_t slice = 0; r >= 0 && slice < overlay.n_slices; slice++) {
		uint32_t first = overlay_first(&overlay, slice);

		if (first != OVERLAY_NONE && first == overlay_last(&overlay, slice, OVERLAY_NONE))
			r = symbol_table_claim(table,
			                       (struct symbol_claim){
						       .start = overlay.cuts[slice],
						       .size = overlay.cuts[slice + 1] - overlay.cuts[slice],
						       .name = claims[first].name,
					       });
	}
	return r;
}

void jit_history_done(struct jit_history *history)
{
	free(history->reuses);
	overlay_done(&history->overlay);
	*history = (struct jit_history){};
}

static int compare_with_time(const void *element, const void *time)
{
	return ((const struct jit_reuse *)element)->time <= *(const uint64_t *)time ? -1 : 1;
}

uint64_t jit_history_offset(const struct jit_history *history, uint64_t address, uint64_t time)
{
	size_t slice, n_past;
	uint32_t last;

	if (history->n_reuses == 0)
		return address;
	slice = overlay_slice(&history->overlay, address);
	if (slice == history->overlay.n_slices)
		return address;
	n_past = ARRAY_COUNT_BELOW(history->reuses, history->n_reuses, &time, compare_with_time);
	last = overlay_last(&history->overlay, slice, (uint32_t)n_past);
	return last == OVERLAY_NONE ? address
	                            : address - history->reuses[last].start + history->reuses[last].offset;
}
