/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The functions of one file or process. Sources add their claims, and sealing turns those into one function
 * for each address. Errors are negative errnos, with -EFBIG beyond a limit.
 */
#pragma once

#include <stdbool.h>

#include "profile/symbols/overlay.h"

#define SYMBOL_TABLE_MAX_CLAIMS (1 << 24)
#define SYMBOL_TABLE_MAX_STRINGS (1 << 30) /* bytes */

/* It lasts as long as its table, so its address tells it from others. */
struct symbol {
	uint64_t start, size; /* in the addresses of the file's own headers */
	const char *name;     /* as the file has it */
};

struct symbol_table {
	char *strings; /* begins and ends with a NUL, once there are any */
	size_t strings_size, strings_room;

	/* Until it is sealed. */
	struct symbol_claim *claims;
	size_t n_claims, claims_room;

	/* Afterwards. They are sorted. */
	struct symbol *symbols;
	size_t n_symbols, symbols_room;
	bool had_overlaps;
};

void symbol_table_done(struct symbol_table *table);

/* Copies one name or a whole block of them, and ends that with a NUL. Returns its offset. */
int symbol_table_add_strings(struct symbol_table *table, const void *bytes, size_t size);

/* Sets the rank. A claim on no address is ignored. One with an empty name only hides those before it. */
int symbol_table_claim(struct symbol_table *table, struct symbol_claim claim);

/* Where claims overlap, the last one wins, and the others keep what is left of them. */
int symbol_table_seal(struct symbol_table *table);

const struct symbol *symbol_table_find(const struct symbol_table *table, uint64_t address);

/* For qsort(). Equal starts go by rank. */
int symbol_claim_compare_starts(const void *left, const void *right);
