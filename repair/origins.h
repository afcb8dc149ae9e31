/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The origins of build IDs, each in a from-*.c. For each mapping of the query, an origin sets an ID, blocks
 * the repair, or declines and leaves its reason in the mapping. It returns 0, or an error that it has logged.
 */
#pragma once

#include "repair/query.h"

int from_ledger(struct id_query *query);
/* No daemon is no error, and one that fails is only a warning. */
int from_daemon(struct id_query *query);
int from_process(struct id_query *query);
int from_file(struct id_query *query);
int from_stats(struct id_query *query);
int from_table(struct id_query *query);
int from_path(struct id_query *query);
