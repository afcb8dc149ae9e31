/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The vault's directory. A copy is written in incoming/, and gets its real name only when it is whole.
 *
 *   index.db       see vault-index.h
 *   incoming/N     a copy that is being made
 *   private/HASH   a copy that only the daemon hands out
 *   public/HASH    a copy of a file of root's that every user may read; debuginfod serves these
 *
 * Unless it says otherwise, each function returns 0 or a negative errno, silently.
 */
#pragma once

#include "lib/vault/binary.h"

/* Makes what is missing, and empties incoming/. Returns a descriptor of the directory. */
int disk_open(const char *path);

/* Returns a descriptor for reading and writing. */
int disk_create_incoming(int directory, uint64_t number);
void disk_remove_incoming(int directory, uint64_t number);
int disk_accept_incoming(int directory, uint64_t number, const struct content_hash *hash, bool public);

/* Returns a descriptor for reading. */
int disk_open_copy(int directory, const struct content_hash *hash);
int disk_publish_copy(int directory, const struct content_hash *hash);
int disk_remove_copy(int directory, const struct content_hash *hash);

/* Removes each copy for which `is_known` returns 0. An error of that function ends the walk. */
int disk_remove_strays(int directory, int (*is_known)(void *userdata, const struct content_hash *hash),
                       void *userdata);

/* Gives the free bytes less those that are to stay free, which is 15% and at most 4 GiB for a 0. */
int disk_spare_bytes(int directory, uint64_t keep_free, int64_t *ret);
