/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks mappings up in the recording's own build ID table, and brings that table up to date. */
#pragma once

#include "profile/recording/scan.h"

struct id_table {
	struct id_row *rows;
	size_t n_rows;
};

int id_table_init(struct id_table *table, const struct perfdata *perfdata);
void id_table_done(struct id_table *table);

/* Returns -ENOENT, or -ENOTUNIQ if the table has two IDs for it. */
int id_table_find(const struct id_table *table, const struct mapping *mapping, struct build_id *ret);

/*
 * Makes `perfdata->table` agree with the IDs that the scan's mappings have now. Returns 1 if it then differs
 * from the table in the recording, so that `rewrite.table` should be set, 0 if not, or -ENOMEM.
 */
int id_table_update(const struct scan *scan);

/* Adds a row for the vdso, whose records never have an ID, unless there is one. Returns 0 or -ENOMEM. */
int id_table_add_vdso(struct perfdata *perfdata, const struct build_id *id);
