/* SPDX-License-Identifier: GPL-2.0-only */
/* Tells which of the versions that a recorder saw of one inode a record means. No I/O. */
#pragma once

#include "lib/vault/binary.h"

#define VAULT_MAX_VERSIONS 16

/* The records that name one file by device and inode. */
struct vault_record {
	struct file_id file;
	const char *path;
	bool synthesized; /* they are then all of one process */
	bool is_single;
	bool for_copy; /* the content is asked for, so the ID need not be proven */
	/* Of the first. */
	uint32_t pid;
	uint64_t address;
	/* They lie between these times on CLOCK_MONOTONIC. Each is 0 if not known. */
	uint64_t from_ns, until_ns;
};

/* The binaries have the record's inode. Keeps those that its time allows, and returns their number. */
size_t vault_narrow_versions(const struct vault_binary **binaries, size_t count,
                             const struct vault_record *record);

/* Takes what that has kept. Gives the binary, which may have no copy, only if it is certain. */
enum reason vault_choose_version(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_record *record, const struct vault_binary **ret);

/* Whether two versions have one ID or, having none, one content. */
bool vault_same_program(const struct vault_binary *a, const struct vault_binary *b);

/* Are the paths equal, but for the " (deleted)" that the kernel adds to that of an unlinked file? */
bool vault_paths_agree(const char *a, const char *b);

/*
 * The rest tells apart the kernel's records of an inode that was overwritten during a recording. The vault
 * knows only the first record of each version, by its process and address. That is enough if the recording
 * has those records, in the order of the versions, and no others.
 */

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
