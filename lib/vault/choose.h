/* SPDX-License-Identifier: GPL-2.0-only */
/* Chooses among the copies that claim to be what a recording needs. No I/O. */
#pragma once

#include "lib/vault/binary.h"

enum twin_verdict {
	TWINS_NOT,
	TWINS_FIRST_WILL_DO,
	TWINS_SECOND_IS_RICHER,
};

/* Compares two copies that have one ID and differ. */
struct twin_judge {
	enum twin_verdict (*compare)(void *userdata, const struct content_hash *a,
	                             const struct content_hash *b);
	void *userdata;
};

/* A process of the recording. It began between these times on CLOCK_BOOTTIME. Each is 0 if not known. */
struct vault_process {
	uint32_t pid;
	uint64_t began_after_ns;
	uint64_t began_before_ns;
};

/*
 * These take the files of one kind that fit the record. They return REASON_NONE and one that has a copy, or
 * the reason why none can be used.
 */

/*
 * The files have one build ID. Anyone can link a program with any ID, so root's files count before those of
 * the recorder's user, and those before anyone else's. If equals are no twins, none is chosen.
 */
enum reason vault_choose_by_id(const struct vault_binary *const *binaries, size_t count,
                               const struct twin_judge *judge, const struct vault_binary **ret);

/* The files belong to one inode. One is chosen only if all of them have the same content. */
enum reason vault_choose_by_file(const struct vault_binary *const *binaries, size_t count,
                                 const struct vault_binary **ret);

/* The files have the process's pid. */
enum reason vault_choose_by_process(const struct vault_binary *const *binaries, size_t count,
                                    const struct vault_process *process, const struct vault_binary **ret);

/* Gives `chosen`, or a twin of it with richer symbols that is no stranger's. */
const struct vault_binary *vault_choose_richest(const struct vault_binary *const *binaries, size_t count,
                                                const struct twin_judge *judge,
                                                const struct vault_binary *chosen);

/* A stranger's debug file may name only that user's own program. `binary` may be NULL. */
bool vault_debug_file_is_trusted(const struct vault_binary *debug, const struct vault_binary *binary);
