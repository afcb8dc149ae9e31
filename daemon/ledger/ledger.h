/* SPDX-License-Identifier: GPL-2.0-only */
/* The ledger's file, or its stand-in in memory. These functions wait for the disk, and log their errors. */
#pragma once

#include <stdbool.h>

#include "include/counters.h"
#include "lib/ledger/row.h"

#define LEDGER_FILE "ledger.db"
#define LEDGER_PROBLEM_SIZE 512
#define LEDGER_PAGE_ROWS 96

struct ledger;

struct ledger_config {
	const char *directory; /* NULL keeps it in memory */
	uint64_t max_bytes;
	uint64_t max_age_seconds;
	struct id128 boot;
};

/* Entries with the same key are merged: what one does not know, it leaves at 0. */
struct ledger_entry {
	struct sighting_key key;
	/* Its file, ctime, clock, path hash and boot come from the key and the config. */
	struct ledger_row row;
};

enum ledger_list {
	LEDGER_SIGHTINGS,
	LEDGER_SPANS,
};

struct ledger_cursor {
	uint64_t event_id;
	uint64_t row;
};

struct ledger_query {
	enum ledger_list list;
	uint32_t uid; /* 0 sees all */
	uint64_t last_event_id;
	struct ledger_cursor after;
};

struct ledger_page {
	size_t n_rows;
	struct ledger_cursor next; /* more may follow if the page is full */
	union {
		struct ledger_row rows[LEDGER_PAGE_ROWS];
		struct ledger_span spans[LEDGER_PAGE_ROWS];
	};
};

/* What one transaction stores, all of it for the running boot. */
struct ledger_batch {
	const struct ledger_entry *entries;
	size_t n_entries;
	const struct ledger_span *spans;
	size_t n_spans;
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
