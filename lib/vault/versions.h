/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells apart the kernel's records of an inode that was overwritten during a recording. No I/O.
 *
 * The vault knows only the first record of each version, by its process and address. That is enough if the
 * recording has those records, in the order of the versions, and no others.
 */
#pragma once

#include "lib/vault/binary.h"

#define VAULT_MAX_VERSIONS 16

struct vault_versions {
	size_t count; /* 0 if they cannot be told apart */
	struct {
		const struct vault_binary *binary;
		uint64_t time;       /* of its record, or 0 */
	} items[VAULT_MAX_VERSIONS]; /* oldest first */
};

/* The binaries have the device and inode of `file`. */
void vault_versions_init(struct vault_versions *versions, const struct vault_binary *const *binaries,
                         size_t count, const struct file_id *file);

/* Call it for every record of the file. */
void vault_versions_add_record(struct vault_versions *versions, uint32_t pid, uint64_t address,
                               uint64_t time);

/* If so, each version has exactly the record at its `time`. */
bool vault_versions_are_certain(const struct vault_versions *versions);
