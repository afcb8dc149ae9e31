/* SPDX-License-Identifier: GPL-2.0-only */
/* Keeps the cache of a long run from growing with its parts. For the thread that finishes them. */
#pragma once

#include <sys/queue.h>

#include "profile/pipeline/analysis.h"

/* Zero it, and set the first three members. */
struct retention {
	struct cache *cache;
	uint64_t max_parts; /* that perf keeps; 0 if it removes none */
	uint64_t max_bytes; /* of the cache; 0 for no limit */

	LIST_HEAD(, retained_part) parts; /* the newest first */
};

/* Call it for each file whose names have been kept, or for which that was tried. */
void retention_add(struct retention *retention, const char *path, const struct analysis *analysis);

/* perf has removed the part, so what was kept of its JITs goes, unless another recording needs it. */
void retention_remove(struct retention *retention, const char *path);

/*
 * Holds the cache to its limit. It spares what was copied or needed after `ended_ns`, when the last part that
 * was added ended. Returns whether it removed anything.
 */
bool retention_trim(struct retention *retention, struct id128 run, int64_t ended_ns);

void retention_done(struct retention *retention);
