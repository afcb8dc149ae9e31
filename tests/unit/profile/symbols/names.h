/* SPDX-License-Identifier: GPL-2.0-only */
#pragma once

#include "lib/macro.h"
#include "profile/symbols/symbol-table.h"
#include "tests/unit/unit.h"

#define _cleanup_table_ _cleanup_(symbol_table_done)

/* Gives "-" for no name. */
static inline const char *name_at(const struct symbol_table *table, uint64_t address)
{
	const struct symbol *symbol = symbol_table_find(table, address);

	return symbol ? symbol->name : "-";
}

static inline FILE *open_text(const char *text)
{
	return fmemopen((void *)text, strlen(text), "r");
}
