/* SPDX-License-Identifier: GPL-2.0-only */
/* The ledger's file, or its stand-in in memory. These functions wait for the disk, and log their errors. */
#pragma once

#include <stdbool.h>

#include "daemon/ledger/entries.h"

#define LEDGER_FILE "ledger.db"
#define LEDGER_PROBLEM_SIZE 512

struct ledger;

struct ledger_config {
	const char *directory; /* NULL keeps it in memory */
	uint64_t max_bytes;
	uint64_t max_age_seconds;
	struct id128 boot;
};

/* Touches no file yet. */
int ledger_new(const struct ledger_config *config, struct ledger **ret);
void ledger_free(struct ledger *ledger);

/* Opens the file, unless it is open. Until that works, rows are kept in memory. Then they move there. */
void ledger_open(struct ledger *ledger);

/* Whether opening or writing has failed in a way that may pass. */
bool ledger_wants_retry(const struct ledger *ledger);

/* Says why what is written now would not last, or returns NULL. */
const char *ledger_problem(const struct ledger *ledger);

/* Also removes what is too old or too much. */
int ledger_write(struct ledger *ledger, const struct ledger_batch *batch);

int ledger_read(struct ledger *ledger, const struct ledger_query *query, struct ledger_page *ret);
