/* SPDX-License-Identifier: GPL-2.0-only */
/* Gets the binaries of one recording from the daemon's vault. */
#pragma once

#include "lib/boot.h"
#include "lib/vault/choose.h"
#include "lib/vault/versions.h"

struct vault_client;

/*
 * Waits for the copies that are under way, and learns what the recorder of these events saw. The events
 * are named by their PERF_FORMAT_ID, and `boot` is SD_ID128_NULL if it is not known.
 *
 * Returns 0; -ENOENT, silently, if there is no daemon or it keeps no vault; or an error that it has logged.
 */
int vault_client_new(const char *socket_path, sd_id128_t boot, const uint64_t *event_ids, size_t n_event_ids,
                     struct vault_client **ret);
void vault_client_free(struct vault_client *client);
DEFINE_CLEANUP(struct vault_client *, vault_client_free)
#define _cleanup_vault_ _cleanup_(vault_client_freep)

/*
 * These two return REASON_NONE and a descriptor of the copy, or the reason why there is none. That is
 * REASON_NOT_RECORDED if the vault knows nothing of the file, and also if `client` is NULL. With a NULL
 * `ret_fd` they only tell whether there is a copy.
 */

/* The copy has been checked against `id`. */
enum reason vault_open_by_id(struct vault_client *client, const struct build_id *id, int *ret_fd);

/* For a file that has no ID. `file` and `path` are those of the record. */
enum reason vault_open_by_file(struct vault_client *client, const struct file_id *file, const char *path,
                               int *ret_fd);

/* Gives the ID that the record lacks, whether or not there is a copy. This needs the recording's boot. */
enum reason vault_find_id(const struct vault_client *client, const struct vault_record *record,
                          struct build_id *ret);

/* For a file whose kernel records vault_find_id() has found ambiguous. The result points into `client`. */
void vault_find_versions(const struct vault_client *client, const struct file_id *file,
                         struct vault_versions *ret);
