/* SPDX-License-Identifier: GPL-2.0-only */
/* Release 0.1.0 kept files with no ID and the maps of JITs in CACHE/[no-id]/RECORDING/. We only read that. */
#pragma once

#include "profile/cache/cache.h"
#include "profile/recording/scan.h"

/* Returns a descriptor of what was kept for this mapping of this recording, or a negative errno. */
int stash_open(struct cache *cache, const struct scan *scan, const struct mapping *mapping);
