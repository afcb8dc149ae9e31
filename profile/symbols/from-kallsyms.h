/* SPDX-License-Identifier: GPL-2.0-only */
/* A copy of /proc/kallsyms. */
#pragma once

#include <stdio.h>

#include "profile/symbols/symbol-table.h"

struct kallsyms_module {
	uint32_t name; /* an offset into the strings of the table */
	uint64_t first_function;
};

struct kallsyms {
	/* Set by the caller. */
	const char *anchor; /* the symbol by which the recording says where the kernel was */
	bool skip_modules;

	uint64_t anchor_address; /* 0 if it is not listed */
	struct kallsyms_module *modules;
	size_t n_modules, modules_room;
};

/* Returns 0, -EACCES if it hides the addresses, or another negative errno. The caller frees `modules`. */
int symbols_from_kallsyms(FILE *file, struct kallsyms *kallsyms, struct symbol_table *table);

/* Whether it lists this module with its code at `start`. Modules move each time that they are loaded. */
bool kallsyms_has_module(const struct kallsyms *kallsyms, const struct symbol_table *table, const char *name,
                         uint64_t start);
