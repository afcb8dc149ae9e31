/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * perf's cache has no place for what has no build ID: some programs, and the symbol maps of JITs. The stash
 * keeps those for a later bundle, in CACHE/[no-id]/RECORDING/. Errors are returned silently.
 */
#pragma once

#include "profile/recording/scan.h"

/* Returns a descriptor for the file that was kept for this mapping of this recording. */
int stash_open(const char *cache, const struct scan *scan, const struct mapping *mapping);

/* Copies `fd` in. Returns 0. */
int stash_add(const char *cache, const struct scan *scan, const struct mapping *mapping, int fd);
