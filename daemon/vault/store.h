/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Keeps the vault's index and its directory in step. These functions wait for the disk, so only the vault's
 * thread calls them. They log their errors. A store that cannot be opened is tried again by each call.
 */
#pragma once

#include "daemon/vault/index.h"
#include "lib/boot.h"
#include "lib/vault/binary.h"

/* The events of one recorder are noted in runs of at most this many consecutive IDs. */
#define STORE_MAX_RUN 1024

struct store_config {
	const char *directory;
	sd_id128_t boot;
	uint64_t max_bytes;
	uint64_t max_age_seconds;
	uint64_t keep_free; /* see disk_spare_bytes() */
};

struct store_usage {
	bool known;
	uint64_t files;
	uint64_t bytes;
	uint64_t evicted;     /* since the store was made */
	uint64_t oldest_usec; /* after tidying: when the file that expires next was last seen, or 0 */
};

struct store {
	struct store_config config;
	sqlite3 *db; /* NULL while the store is not open */
	int directory;
	bool corrupt;
	int last_error;
	uint64_t reserved; /* bytes promised to the copies that are being made */
	uint64_t last_incoming;
	uint64_t writes;
	struct store_usage usage;
};

struct recorder_id {
	uint64_t key; /* unique within a boot */
	uint32_t uid;
};

/* Names one content of one inode, by whichever mount it is reached. It has no padding. */
struct version_key {
	struct file_version version;
	uint64_t size;
	int64_t mtime_ns;
	uint64_t filesystem_magic;
};

/* A recorder has seen a binary. */
struct store_entry {
	uint64_t recorder;
	struct version_key key;
	struct vault_binary binary;
	bool readable;      /* the recorder's user could read the file */
	uint64_t doubt;     /* unless it is 0, `key` may not name the content; it then keeps the rows apart */
	uint64_t seen_usec; /* on the wall clock */
};

/* A copy that is being made. */
struct incoming {
	int fd;
	uint64_t number;
	uint64_t reserved;
};

void store_done(struct store *store);

/* Returns 0 if the store is open, or a negative errno. */
int store_ready(struct store *store);

/* Logs the first of a series of equal errors, and notes a corrupt index. Returns `error`. */
int store_fail(struct store *store, int error);

/* If the vault holds this version already, ties it to the entry's recorder and returns true. */
bool store_reuse(struct store *store, struct store_entry *entry);

/* Makes room and an empty file. Returns REASON_NONE, or why there can be no copy. */
enum reason store_begin(struct store *store, const struct store_entry *entry, struct incoming *ret);

/* Takes the copy in under the entry's hash, and ties it. Returns REASON_NONE, or why it was dropped. */
enum reason store_accept(struct store *store, const struct store_entry *entry, const struct incoming *copy);

/* Ends every store_begin() that has succeeded, whether or not the copy was accepted. */
void store_end(struct store *store, const struct incoming *copy);

/* Notes the entry's reason. */
void store_note_loss(struct store *store, const struct store_entry *entry);

void store_add_events(struct store *store, struct recorder_id recorder, uint64_t first, uint64_t last,
                      uint64_t now_usec);

/*
 * Counts all that the recorder has seen as seen now. `reported` is the number of its entries with a `mapped`
 * proof since its last end, or -1 if some binaries went unreported.
 */
void store_end_recorder(struct store *store, struct recorder_id recorder, int64_t reported,
                        uint64_t now_usec);

/* Puts one new copy safely on the disk and returns true. If there is none, it enforces the limits. */
bool store_tidy(struct store *store, uint64_t now_usec);
