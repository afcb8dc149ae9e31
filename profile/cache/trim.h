/* SPDX-License-Identifier: GPL-2.0-only */
/* Takes things out of the cache again. What cannot be removed stays, without a word. */
#pragma once

#include "lib/build-id.h"
#include "profile/cache/cache.h"

/* Removes our entries for the ID, and the contents that no other has. Returns the bytes freed. */
uint64_t cache_remove_id(struct cache *cache, const struct build_id *id);

/* Notes that a recording needs the ID now. */
void cache_mark_needed(struct cache *cache, const struct build_id *id);

struct cache_trimmed {
	size_t n_removed;
	uint64_t bytes_freed, bytes_left;
};

/*
 * Removes what has gone unneeded for the longest, until the copies take at most `max_bytes`. It spares what
 * was made or needed after `spare_after_ns` on the wall clock, and the directory of the run `own_run`.
 */
struct cache_trimmed cache_trim(struct cache *cache, uint64_t max_bytes, int64_t spare_after_ns,
                                const char *own_run);
