/* SPDX-License-Identifier: GPL-2.0-only */
/* The latest results by file version, so that a new recorder does not have its files read again. */
#pragma once

#include "include/worker.h"

#define CACHE_SLOTS 256

struct result_cache {
	struct cache_slot {
		struct file_version version;
		uint64_t read_ns;
		struct id_result reply;
	} slots[CACHE_SLOTS];
};

void result_cache_put(struct result_cache *cache, const struct sighting_note *note,
                      const struct id_result *reply, uint64_t read_ns);
const struct id_result *result_cache_get(const struct result_cache *cache, const struct sighting_note *note);
