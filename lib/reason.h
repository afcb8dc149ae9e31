/* SPDX-License-Identifier: GPL-2.0-only */
/* Why a record has no build ID, or why it is left without one. */
#pragma once

#include <stdbool.h>

/* Each has its name, which is part of the interface and is stored in the ledger, and its meaning. */
/* clang-format off */

/*
 * What reading a file can show. The daemon counts missing IDs by these, and hands their numbers on to the next
 * daemon, so a new one goes at the end.
 */
#define COUNTED_REASONS(X) \
	X(UNKNOWN, "unknown", "the daemon did not get to read the file") \
	X(PAGE_NOT_CACHED, "page-not-cached", "the file has an ID, on a page that was not in memory") \
	X(NOTE_OUT_OF_REACH, "note-out-of-reach", "the file has an ID where the kernel does not look") \
	X(ID_TOO_LONG, "id-too-long", "the file's ID has over 20 bytes") \
	X(NO_ID, "no-id", "the file was linked without an ID") \
	X(NOT_ELF, "not-elf", "the file is not ELF") \
	X(FILE_GONE, "file-gone", "the version that was mapped could not be found") \
	X(SHARED_MEMORY, "shared-memory", "shared memory, such as a JIT's, never has one") \
	X(UNREADABLE, "unreadable", "reading the file failed or took too long")

/* Why a repair refuses. */
#define REFUSALS(X) \
	X(NOT_REGULAR, "not-regular", "what is at the path is no regular file") \
	X(REPLACED, "replaced", "another file is in its place") \
	X(CHANGED, "changed", "the file has changed since it was mapped, or may have") \
	X(LINKED, "linked", "a new hard link hides whether the file has changed") \
	X(START_UNKNOWN, "start-unknown", "nothing shows when the recording began") \
	X(NO_GENERATION, "no-generation", "another mount may show the same device and inode") \
	X(MAY_BE_CLONE, "may-be-clone", "a snapshot or a copy of the disk would show the same identity") \
	X(UNLISTED_FILESYSTEM, "unlisted-filesystem", "the times of this file system show nothing") \
	X(CLOCK_SET_BACK, "clock-set-back", "the clock was set back, which hides whether the file has changed") \
	X(NO_PERMISSION, "no-permission", "you may not read the file or look into its process") \
	X(OTHER_ARCH, "other-arch", "the file is for another architecture than the recording") \
	X(WOULD_MISLEAD, "would-mislead", "perf would use this ID for another version of the path too") \
	X(NO_IDENTITY, "no-identity", "the record names no inode") \
	X(OTHER_HOST, "other-host", "the recording is from another host") \
	X(SEVERAL_VERSIONS, "several-versions", "the recording shows several versions of the path") \
	X(VERSION_NOT_READ, "version-not-read", "the daemon saw this version and could not read it") \
	X(VERSION_AMBIGUOUS, "version-ambiguous", "the ledger cannot tell which version this was") \
	X(NOT_RECORDED, "not-recorded", "nothing was stored about it") \
	X(GUEST, "guest", "the record is a guest's")

/* Why the vault has no copy to give. It uses some of the reasons above as well. */
#define VAULT_REASONS(X) \
	X(TOO_LARGE, "too-large", "the file is larger than the whole vault") \
	X(VAULT_FULL, "vault-full", "the vault had no room within this user's share") \
	X(DISK_FULL, "disk-full", "the vault's disk had too little free space") \
	X(WRITE_FAILED, "write-failed", "the copy could not be written") \
	X(QUEUE_FULL, "queue-full", "too many files were waiting to be copied") \
	X(WRONG_ID, "wrong-id", "the copy did not have the ID of the file that was mapped") \
	X(EVICTED, "evicted", "the copy was removed from the vault") \
	X(COPY_DAMAGED, "copy-damaged", "the copy in the vault was damaged, and has been removed") \
	X(NOT_PERMITTED, "not-permitted", "nothing shows that you could read the file") \
	X(ID_CONTESTED, "id-contested", "different files claim this ID")

#define REASON_ENUMERATOR(suffix, name, meaning) REASON_##suffix,
enum reason {
	REASON_NONE,
	COUNTED_REASONS(REASON_ENUMERATOR)
	REFUSALS(REASON_ENUMERATOR)
	VAULT_REASONS(REASON_ENUMERATOR)
	REASON_COUNT
};
/* clang-format on */

#define COUNTED_REASONS_BEGIN REASON_UNKNOWN
#define COUNTED_REASONS_END REASON_NOT_REGULAR

/* These two return NULL for REASON_NONE. */
const char *reason_name(enum reason reason);
const char *reason_meaning(enum reason reason);

/* A name from a later release gives REASON_UNKNOWN. */
enum reason reason_from_name(const char *name);

/* Whether the file was read and has no ID, so that there is none to look for elsewhere. */
static inline bool reason_is_lack_of_id(enum reason reason)
{
	return reason == REASON_NO_ID || reason == REASON_NOT_ELF;
}
