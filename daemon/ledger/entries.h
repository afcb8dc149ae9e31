/* SPDX-License-Identifier: GPL-2.0-only */
/* What goes into the ledger, and what is asked of it. */
#pragma once

#include "include/counters.h"
#include "lib/ledger/row.h"

#define LEDGER_PAGE_ROWS 96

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
