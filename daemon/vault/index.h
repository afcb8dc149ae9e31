/* SPDX-License-Identifier: GPL-2.0-only */
/* The vault's tables, and how rows come and go. Errors are those of database.h, and are returned silently. */
#pragma once

#include "daemon/vault/state.h"

/* A copy counts as whole blocks. */
#define VAULT_BLOCK 4096

/* A file that was seen within this time need not be written down as seen again. */
#define INDEX_FRESH_USEC (60 * USEC_PER_SECOND)

/* Whether the file is worth another try. */
enum retry {
	RETRY_NOT,
	RETRY_WANTED,
	RETRY_DONE,
};

/* The `version` column. */
struct stored_version {
	struct id128 boot;
	struct version_key key;
	uint64_t doubt;
};

extern const struct database_schema index_schema;

static inline struct stored_version index_version(const struct store *store, const struct store_entry *entry)
{
	return (struct stored_version){.boot = store->config.boot, .key = entry->key, .doubt = entry->doubt};
}

/* The rest is for an open transaction. */

/* A `stamp` of 0 has the copy checked against its hash. */
int index_put_content(struct store *store, const struct content_hash *hash, uint64_t size, int64_t stamp);
int index_put_holding(struct store *store, const struct content_hash *hash, uint32_t payer);

/* Makes or refreshes the recorder's row. */
int index_put_recorder(struct store *store, struct recorder_id recorder, int64_t *ret_row);

/* Ties the file to its recorder. `row` is 0, or that of a file which has all that the entry says already. */
int index_put_entry(struct store *store, const struct store_entry *entry, int64_t row);

/* The same for such a row, if the file need not count as seen again. */
int index_put_tie(struct store *store, const struct store_entry *entry, int64_t row);

int index_put_gap(struct store *store, int64_t recorder_row, int64_t payer, uint64_t until_ns);

/* Drops the files in the table `leaving`, and notes that their recorders' ties lack them up to that time. */
int index_drop_leaving(struct store *store, uint64_t until_ns);

/* Reads a row of `files`, but for its hash, its reason and its ties. The caller frees `path`. */
int index_read_binary(sqlite3_stmt *row, struct vault_binary *ret);
