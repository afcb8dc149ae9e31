/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Opens the store, and gathers its changes into transactions. Each change is also kept in memory until it is
 * committed. So after a full disk, a lock or a corrupt index it can be made again. These log their errors.
 */
#pragma once

#include "daemon/vault/state.h"

struct store_change {
	STAILQ_ENTRY(store_change) link;
	/* Runs in a transaction, perhaps more than once, and returns its error silently. */
	int (*apply)(struct store *store, struct store_change *change);

	struct store_entry entry; /* a change of a recorder sets only `recorder` and `binary.uid` */
	int64_t row;              /* see index_put_entry(); only for the first time */
	bool row_is_fresh;
	int64_t stamp; /* of a copy that has just been put in its place, or 0 */
	uint64_t first, last;
	uint64_t until_ns;
	int64_t payer;
	bool has_ended;
};

/* Touches no file yet. The strings must outlive the store. */
void store_init(struct store *store, const struct store_config *config, const char *worker_path);
void store_done(struct store *store);

/* Returns 0 if the index can be read, or a negative errno. After a failure it waits for store_commit(). */
int store_ready(struct store *store);

/* Returns 0 if a transaction is open now, or a negative errno. For changes that need not be made again. */
int store_write(struct store *store);

/* Makes the change now if it can, and otherwise later. */
void store_change(struct store *store, struct store_change *change);

/* Whether another change of this payer's can wait in memory. */
bool store_can_wait(const struct store *store, uint32_t payer);

bool store_is_dirty(const struct store *store);

/* Commits. After a failure it tries all that waits again. */
int store_commit(struct store *store);

const char *store_strerror(int error);

/* Takes an error of the index, with no statement in use. Returns it. -ESTALE has the store opened anew. */
int store_fail(struct store *store, int error);
