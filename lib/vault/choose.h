/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses, among the binaries that a recorder saw, the one that a record means. No I/O. */
#pragma once

#include "lib/vault/binary.h"

/*
 * Both take the binaries that fit the record. They return REASON_NONE and one that has a copy, or the
 * reason why none can be used.
 */

/*
 * The binaries have one build ID. Anyone can link a program with any ID, so root's files count before
 * those of the recorder's user, and those before anyone else's. If equals differ, none is chosen.
 */
enum reason vault_choose_by_id(const struct vault_binary *const *binaries, size_t count,
                               const struct vault_binary **ret);

/* The binaries are versions of one inode. One is chosen only if all of them have the same content. */
enum reason vault_choose_by_file(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_binary **ret);

/* A record that names its file by device and inode. */
struct vault_record {
	struct file_id file;
	const char *path;
	bool synthesized;
	uint32_t pid;
	uint64_t address;
};

/* The binaries have the record's device and inode. Gives its ID only if that is certain. */
enum reason vault_choose_id(const struct vault_binary *const *binaries, size_t count,
                            const struct vault_record *record, struct build_id *ret);

/* Are the paths equal, but for the " (deleted)" that the kernel adds to that of an unlinked file? */
bool vault_paths_agree(const char *a, const char *b);
