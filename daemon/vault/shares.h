/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Decides what leaves the vault. Whoever holds the most gives way first, so that one user cannot push out
 * everyone else's files. These only change the index, in an open transaction, and return its errors.
 */
#pragma once

#include "daemon/vault/index.h"

struct room_request {
	uint64_t size; /* of a copy that the index does not have yet, or 0 */
	uint32_t payer;
	int64_t recorder_row; /* What this recorder has seen lately does not give way to its other files. */
};

/* Returns 1 once all fits, or 0 if it cannot within the payer's share. The caller should then roll back. */
int shares_make_room(struct store *store, const struct room_request *request);

/* Forgets old recorders and files until the index itself is small enough. Adds their number to `rows`. */
int shares_trim_index(struct store *store, uint64_t max_bytes, uint64_t *rows);
