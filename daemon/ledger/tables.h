/* SPDX-License-Identifier: GPL-2.0-only */
/* The ledger's tables and statements. Errors are those of database.h, and are returned silently. */
#pragma once

#include "daemon/ledger/entries.h"
#include "daemon/shared/age-clock.h"

extern const struct database_schema ledger_schema;

/* These two each make one transaction. */
int ledger_tables_put(struct database *database, const struct age_clock *clock,
                      const struct ledger_batch *batch);

/* Adds all that `from` holds, but for its gap that ends at `begun_ns`. */
int ledger_tables_merge(struct database *database, const struct age_clock *clock, struct database *from,
                        uint64_t begun_ns);

/* These go in small steps, which keeps SQLite's log small. They count the rows in `removed`. */
int ledger_tables_drop_old(struct database *database, int64_t before_usec, uint64_t *removed);
int ledger_tables_drop_surplus(struct database *database, uint64_t max_bytes, uint64_t *removed);

int ledger_tables_read(struct database *database, const struct ledger_query *query, struct ledger_page *ret);
