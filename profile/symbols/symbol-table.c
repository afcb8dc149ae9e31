/* SPDX-License-Identifier: GPL-2.0-only */
#include "profile/symbols/symbol-table.h"

#include <assert.h>

#include "lib/array.h"

void symbol_table_done(struct symbol_table *table)
{
	free(table->strings);
	free(table->claims);
	free(table->symbols);
	*table = (struct symbol_table){};
}

int symbol_table_add_strings(struct symbol_table *table, const void *bytes, size_t size)
{
	size_t offset = MAX(table->strings_size, 1);

	assert(!table->symbols);

	if (size >= SYMBOL_TABLE_MAX_STRINGS - offset)
		return -EFBIG;
	if (!ARRAY_RESERVE(table->strings, table->strings_room, offset + size + 1))
		return -ENOMEM;
	table->strings[0] = '\0';
	memcpy(table->strings + offset, bytes, size);
	table->strings[offset + size] = '\0';
	table->strings_size = offset + size + 1;
	return (int)offset;
}

int symbol_table_claim(struct symbol_table *table, struct symbol_claim claim)
{
	assert(!table->symbols && claim.name < table->strings_size);

	if (claim.start + claim.size <= claim.start)
		return 0;
	if (table->n_claims == SYMBOL_TABLE_MAX_CLAIMS)
		return -EFBIG;
	if (!ARRAY_RESERVE(table->claims, table->claims_room, table->n_claims + 1))
		return -ENOMEM;
	claim.rank = (uint32_t)table->n_claims;
	table->claims[table->n_claims++] = claim;
	return 0;
}

int symbol_claim_compare_starts(const void *left, const void *right)
{
	const struct symbol_claim *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->rank, b->rank);
}

static int compare_ranks(const void *left, const void *right)
{
	const struct symbol_claim *a = left, *b = right;

	return COMPARE(a->rank, b->rank);
}

static int grant(struct symbol_table *table, const struct symbol_claim *claim, uint64_t start, uint64_t end)
{
	const char *name = table->strings + claim->name;

	if (name[0] == '\0')
		return 0;
	if (!ARRAY_RESERVE(table->symbols, table->symbols_room, table->n_symbols + 1))
		return -ENOMEM;
	table->symbols[table->n_symbols++] =
		(struct symbol){.start = start, .size = end - start, .name = name};
	return 0;
}

/* The claims leave no gap between them. */
static int grant_rivals(struct symbol_table *table, struct symbol_claim *claims, size_t n_claims)
{
	_cleanup_(overlay_done) struct overlay overlay = {};
	int r;

	table->had_overlaps = true;
	qsort(claims, n_claims, sizeof(*claims), compare_ranks);
	r = overlay_init(&overlay, claims, n_claims);
	for (size_t first = 0, end; r >= 0 && first < overlay.n_slices; first = end) {
		uint32_t winner = overlay_last(&overlay, first, OVERLAY_NONE);

		end = first + 1;
		while (end < overlay.n_slices && overlay_last(&overlay, end, OVERLAY_NONE) == winner)
			end++;
		r = grant(table, &claims[winner], overlay.cuts[first], overlay.cuts[end]);
	}
	return r;
}

int symbol_table_seal(struct symbol_table *table)
{
	_cleanup_free_ struct symbol_claim *claims = TAKE_PTR(table->claims);
	size_t n_claims = TAKE_VALUE(table->n_claims, 0), sorted = 1;
	int r = 0;

	assert(!table->symbols);

	while (sorted < n_claims && claims[sorted - 1].start <= claims[sorted].start)
		sorted++;
	if (sorted < n_claims)
		qsort(claims, n_claims, sizeof(*claims), symbol_claim_compare_starts);
	if (!ARRAY_RESERVE(table->symbols, table->symbols_room, n_claims))
		return -ENOMEM;

	for (size_t first = 0, next; r >= 0 && first < n_claims; first = next) {
		uint64_t end = claims[first].start + claims[first].size;

		for (next = first + 1; next < n_claims && claims[next].start < end; next++)
			end = MAX(end, claims[next].start + claims[next].size);
		r = next == first + 1 ? grant(table, &claims[first], claims[first].start, end)
		                      : grant_rivals(table, &claims[first], next - first);
	}
	return r;
}

static int compare_with_address(const void *element, const void *address)
{
	return ((const struct symbol *)element)->start <= *(const uint64_t *)address ? -1 : 1;
}

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address)
{
	size_t n_begun = ARRAY_COUNT_BELOW(table->symbols, table->n_symbols, &address, compare_with_address);
	const struct symbol *symbol = n_begun > 0 ? &table->symbols[n_begun - 1] : NULL;

	return symbol && address - symbol->start < symbol->size ? symbol : NULL;
}
