/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Takes in what recorders have seen. These functions wait for the disk, so only the vault's
 * thread calls them. They log their errors.
 *
 * Changes share a transaction until store_commit(). While the index cannot be written they wait in memory.
 */
#pragma once

#include "daemon/vault/changes.h"

/* The events of one recorder are noted in runs of at most this many consecutive IDs. */
#define STORE_MAX_RUN 1024

/* A copy that is being made, or an old one that is being compared with a file. */
struct incoming {
	int fd;
	uint64_t number;          /* 0 for an old one */
	struct content_hash hash; /* of an old one */
};

/* If the vault holds this version already, ties it to the entry's recorder and returns true. */
bool store_reuse(struct store *store, struct store_entry *entry);

/* Makes an empty file. Returns REASON_NONE, or why there can be no copy. Nothing is removed for it yet. */
enum reason store_begin(struct store *store, const struct store_entry *entry, struct incoming *ret);

/* Makes room, takes the copy in under the entry's hash, and ties it. Returns REASON_NONE, or why not. */
enum reason store_accept(struct store *store, const struct store_entry *entry, const struct incoming *copy);

/* In place of those two: opens a copy that is likely to equal the file, or returns false. */
bool store_begin_comparing(struct store *store, const struct store_entry *entry, struct incoming *ret);

/* Ties the entry to the copy, which does equal its file. Returns false if that has gone meanwhile. */
bool store_accept_equal(struct store *store, struct store_entry *entry, const struct incoming *copy);

/* Ends every beginning that has succeeded, whether or not the copy was accepted. */
void store_end(struct store *store, const struct incoming *copy);

/* Notes the entry's reason. */
void store_note_loss(struct store *store, const struct store_entry *entry);

void store_add_events(struct store *store, struct recorder_id recorder, uint64_t first, uint64_t last);

/*
 * An ID is given as proven only if no other version of its file can be missing. These two tell that. Their
 * times are on CLOCK_MONOTONIC.
 */

/* The store has been given each binary that the recorder saw up to then, or a gap for it. */
void store_vouch(struct store *store, struct recorder_id recorder, uint64_t until_ns, bool has_ended);

/* Some binaries that it saw up to then get no entry. They are `payer`'s, or STORE_ANY_PAYER's. */
void store_add_gap(struct store *store, struct recorder_id recorder, int64_t payer, uint64_t until_ns);
