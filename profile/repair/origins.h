/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The origins of build IDs, each in a from-*.c. For each mapping of the query, an origin sets an ID, blocks
 * the repair, or declines and leaves its reason in the mapping. It returns 0, or an error that it has logged.
 */
#pragma once

#include "lib/fileid/file.h"
#include "profile/repair/query.h"

int from_ledger(struct id_query *query);
/* No daemon is no error, and one that fails is only a warning. */
int from_daemon(struct id_query *query);
int from_process(struct id_query *query);
int from_file(struct id_query *query);
/* The same holds as for from_daemon(). */
int from_vault(struct id_query *query);
int from_stats(struct id_query *query);
int from_table(struct id_query *query);
int from_path(struct id_query *query);

/* Opens the file at the mapping's path if the rule accepts it, or says why not. `ret` must be closed. */
enum reason mapping_open_file(const struct mapping *mapping, const struct start *start,
                              struct open_file *ret);

/* Gives the mapping the ID of a file that the rule has accepted, or blocks it if there is none to give. */
void mapping_read_file(struct mapping *mapping, enum origin origin, const struct open_file *file);

/* `perf inject --jit` makes these files itself, gives them all generation 1, and puts them in the table. */
bool mapping_is_jitted(const struct mapping *mapping);
