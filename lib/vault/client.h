/* SPDX-License-Identifier: GPL-2.0-only */
/* Gets the binaries of one recording from the daemon's vault. */
#pragma once

#include "lib/boot.h"
#include "lib/vault/choose.h"
#include "lib/vault/versions.h"

struct vault_client;

struct vault_recording {
	struct id128 boot;         /* ID128_NULL if it is not known */
	const uint64_t *event_ids; /* as in PERF_FORMAT_ID */
	size_t n_event_ids;
	uint64_t from_ns; /* it did not begin before this time on CLOCK_MONOTONIC; may be 0 */
};

/*
 * Waits for the copies that are under way, and learns what the recording's recorder saw.
 *
 * Returns 0; -ENOENT, silently, if there is no daemon or it keeps no vault; or an error that it has logged.
 */
int vault_client_new(const char *socket_path, const struct vault_recording *recording,
                     struct vault_client **ret);
void vault_client_free(struct vault_client *client);
DEFINE_CLEANUP(struct vault_client *, vault_client_free)
#define _cleanup_vault_ _cleanup_(vault_client_freep)

/*
 * These return REASON_NONE and a descriptor of a copy that has been checked against its hash, or the reason
 * why there is none. That is REASON_NOT_RECORDED if the vault knows nothing of the file, and also if `client`
 * is NULL.
 */

/* Of twins they give the richest. A content ID finds the file as it ran, without the note. */
enum reason vault_open_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd);
enum reason vault_open_debug_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd);

/* For a binary that has no ID, or its debug file. All the records must mean one content. */
enum reason vault_open_by_file(struct vault_client *client, enum vault_kind kind,
                               const struct vault_record *records, size_t n_records, int *ret_fd);

/* Gives the newest state of the process's VAULT_KIND_JIT_MAP or VAULT_KIND_JITDUMP. */
enum reason vault_open_jit(struct vault_client *client, enum vault_kind kind,
                           const struct vault_process *process, int *ret_fd);

/* Gives the ID that the record lacks, even with no copy. REASON_NO_ID says that the file has none. */
enum reason vault_find_id(struct vault_client *client, const struct vault_record *record,
                          struct build_id *ret);

/* For a file whose kernel records vault_find_id() has found ambiguous. The result points into `client`. */
void vault_find_versions(struct vault_client *client, const struct vault_record *record,
                         struct vault_versions *ret);
