/* SPDX-License-Identifier: GPL-2.0-only */
/* The versions of files that the watcher has found, and their copies in the cache. For its thread. */
#pragma once

#include "lib/hash-table.h"
#include "profile/capture/context.h"
#include "profile/capture/look.h"

/* What a file that waits for its copy keeps open: itself, and its debug file. */
#define DESCRIPTORS_PER_COPY 2

struct seen_version;

/* Zero it, and set `context`. */
struct seen_versions {
	struct capture_context *context;
	htab_t table, claims;
};

/* Gives a reference to the version that the look has found at `path`, or NULL when out of memory. */
struct seen_version *versions_get(struct seen_versions *versions, const char *path, const struct look *look);

/* These accept NULL. `until` is the end of the last entry in the index that names the version. */
struct seen_version *version_ref(struct seen_version *version);
void version_unref(struct seen_version *version, uint64_t until);
uint64_t version_serial(const struct seen_version *version);

/* Whether another version has had the same ID and path, so that only the process may tell them apart. */
bool version_has_rival(const struct seen_version *version);

/* Where a copy can be had. */
struct copy_source {
	int fd; /* or -1. It comes with DESCRIPTORS_PER_COPY of the budget. */
	uint32_t pid, device;
	uint64_t address;
	uint64_t round;
};

/* Has the version, which may be NULL, and its debug file copied once. Takes the descriptor. */
void versions_copy(struct seen_versions *versions, struct seen_version *version, struct copy_source source);

/* Forgets versions that nothing has named since `time`, if there are many. Failed copies are retried. */
void versions_release(struct seen_versions *versions, uint64_t time);

/* Has each copy checked, and made again if it is gone, when its version is next asked for. */
void versions_doubt_copies(struct seen_versions *versions);

/* Removes about `bytes`, if above 0, of the copies just made whose originals are still in place. */
void versions_free_room(struct seen_versions *versions, int64_t bytes);
