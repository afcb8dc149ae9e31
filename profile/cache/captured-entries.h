/* SPDX-License-Identifier: GPL-2.0-only */
/* What captured.c, which answers for files, shares with captured-jits.c. */
#pragma once

#include "lib/clock.h"
#include "profile/cache/jit-store.h"
#include "profile/cache/stretches.h"
#include "profile/recording/scan.h"

/* How far perf's listing of the running processes may lie from the first record that has a time. */
#define LISTING_MARGIN_NS ((uint64_t)(2 * NS_PER_SECOND))

struct captured {
	struct cache *cache;
	struct scan *scan;
	struct capture_run own_run;
	const struct capture_run *run;
	struct index_entry header;
	uint64_t first_time; /* of the recording; a new scan counts it afresh */

	struct index_entry *entries; /* sorted by kind, path and pid */
	size_t n_entries;
	struct captured_version *versions; /* sorted by serial */
	size_t n_versions;
	struct stretch *stretches; /* room for one mapping's */
	struct record_sorter sorter;
};

/* Returns the first entry that sorts as `key` does, or the next one after `previous`, or NULL. */
const struct index_entry *captured_next_entry(const struct captured *captured, const struct index_entry *key,
                                              const struct index_entry *previous);
