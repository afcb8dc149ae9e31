/* SPDX-License-Identifier: GPL-2.0-only */
/* The store's housekeeping. Only the vault's thread calls these. They log their errors. */
#pragma once

#include "daemon/vault/changes.h"

#define RETRIES_AT_ONCE 32

/* The files that are worth another try. */
struct store_retries {
	struct store_entry entries[RETRIES_AT_ONCE];
	size_t count;
	bool await_room; /* others would be, if the disk had room for them */
};

/* Checks and syncs some copies, enforces the limits, and commits. Returns true if there is more to do. */
bool store_tidy(struct store *store);

/* Each loss is given once. `retries` starts as all zeros. */
void store_take_retries(struct store *store, struct store_retries *retries);
void store_retries_done(struct store_retries *retries);
