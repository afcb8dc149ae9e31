/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks mappings up in the recording's own build ID table. */
#pragma once

#include "repair/mapping.h"

struct id_table {
	struct id_row *rows;
	size_t n_rows;
};

int id_table_init(struct id_table *table, const struct perfdata *perfdata);
void id_table_done(struct id_table *table);

/* Returns -ENOENT, or -ENOTUNIQ if the table has two IDs for it. */
int id_table_find(const struct id_table *table, const struct mapping *mapping, struct build_id *ret);
