/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The store, which belongs to the vault's thread. Each of its parts uses only those above it:
 *
 *   disk       the directory
 *   inspector  the worker that looks into copies
 *   index      the tables
 *   shares     what leaves when room is needed
 *   copies     keeps the directory and the index in step
 *   changes    opening, transactions, and what waits for one
 *   store, query, tidy
 */
#pragma once

#include <sys/queue.h>

#include "daemon/shared/age-clock.h"
#include "daemon/shared/disk-reserve.h"
#include "daemon/vault/entry.h"
#include "daemon/vault/inspector.h"
#include "lib/boot.h"

struct store_config {
	const char *directory;
	struct id128 boot;
	uint64_t max_bytes;
	uint64_t max_age_seconds;
	struct disk_reserve keep_free;
};

/* Why a copy was removed. */
enum removal {
	REMOVAL_SIZE,
	REMOVAL_AGE,
	REMOVAL_INDEX,
	REMOVAL_DAMAGE,
	REMOVAL_COUNT,
};

struct store_usage {
	bool known;
	uint64_t files;
	uint64_t bytes;
	int error; /* why the index cannot be written, or 0 */
	/* These count since the store was made. */
	uint64_t removed[REMOVAL_COUNT];
	uint64_t new_indexes;
};

struct store {
	struct store_config config;
	struct inspector inspector;
	int directory;
	struct database *index; /* NULL while it is not open */
	struct age_clock clock;
	struct store_usage usage;
	uint64_t last_incoming;

	/* The changes since the last commit. Unless it is `caught_up`, the index has none of them. */
	STAILQ_HEAD(, store_change) changes;
	size_t changes_bytes;
	uint64_t waiting_copy_bytes;
	bool caught_up;
	bool dropped_changes;
	bool just_set_aside; /* if the new index seems corrupt too, the fault is not in the file */
	bool knows_all_copies;

	/* The recorder whose row this transaction has last written. */
	struct recorder_id recorder;
	int64_t recorder_row;

	/* What the journal has yet to be told. */
	struct {
		uint64_t files, bytes;
	} untold[REMOVAL_COUNT];
	int64_t told_ns;
	int64_t next_expiry_usec;
};
