/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/macro.h"
#include "profile/symbols/symbol-table.h"

/* Whatever the input, each address has at most one function, which has a name. */
static inline void seal_and_check(struct symbol_table *table)
{
	uint64_t end = 0;

	if (symbol_table_seal(table) < 0)
		abort();
	for (size_t i = 0; i < table->n_symbols; i++) {
		const struct symbol *symbol = &table->symbols[i];

		if (symbol->start < end || strlen(symbol->name) == 0)
			abort();
		end = symbol->start + symbol->size;
		if (end <= symbol->start || symbol_table_find(table, end - 1) != symbol)
			abort();
	}
}
