/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The vault's directory. A copy is written in incoming/, and gets its real name only when it is whole.
 *
 *   index.db       see index.c
 *   incoming/N     a copy that is being made
 *   private/HASH   a copy that only the daemon hands out
 *   public/HASH    a copy of a file of root's that every user may read; debuginfod serves these
 *
 * Unless it says otherwise, each function returns 0 or a negative errno, silently.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/shared/disk-reserve.h"
#include "lib/vault/binary.h"

/* A copy as the directory has it. */
struct disk_copy {
	bool public;
	uint64_t size;
	int64_t stamp; /* moves with each change to the file */
	int64_t mtime_ns;
};

/* Makes what is missing. Returns a descriptor of the directory. */
int disk_open(const char *path);

/* Returns a descriptor for reading and writing. */
int disk_create_incoming(int directory, uint64_t number);
void disk_remove_incoming(int directory, uint64_t number);
int disk_empty_incoming(int directory);
int disk_accept_incoming(int directory, uint64_t number, const struct content_hash *hash, bool public);

/* These return -ENOENT if there is no such copy. The first returns a descriptor for reading. */
int disk_open_copy(int directory, const struct content_hash *hash);
int disk_stat_copy(int directory, const struct content_hash *hash, struct disk_copy *ret);
int disk_publish_copy(int directory, const struct content_hash *hash);
int disk_remove_copy(int directory, const struct content_hash *hash);

/* An error of `visit` ends the walk. */
int disk_walk_copies(int directory, int (*visit)(void *userdata, const struct content_hash *hash),
                     void *userdata);

/* Gives the free bytes beyond the reserve. */
int disk_spare_bytes(int directory, struct disk_reserve reserve, uint64_t *ret);
