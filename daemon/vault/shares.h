/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides what leaves the vault. Whoever holds the most gives way first, so that one user cannot push out
 * everyone else's files. These only change the index, and return its errors.
 */
#pragma once

#include "daemon/vault/index.h"

/* What a file takes on the disk. */
#define VAULT_BLOCK 4096
#define SQL_DISK_SIZE "((size + 4095) / 4096 * 4096)"

struct room_request {
	uint64_t limit; /* for all contents, with the new one */
	uint64_t size;
	uint32_t payer;
	/* Files that this recorder has seen since that time do not give way to its others. */
	int64_t recorder_row;
	int64_t recent_usec;
};

/*
 * Takes copies away from their files until the new one fits. Returns 1, or 0 if it cannot fit within the
 * payer's share. The caller should then roll back. A size of 0 only enforces the limit.
 */
int shares_make_room(sqlite3 *db, const struct room_request *request);

/* Forgets old recorders and files until the index itself is small enough. */
int shares_trim_index(sqlite3 *db, uint64_t max_bytes);
