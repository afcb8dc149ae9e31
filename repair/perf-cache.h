/* SPDX-License-Identifier: GPL-2.0-only */
/* perf's build ID cache, where `perf report` finds a binary that is gone from its path. */
#pragma once

#include "repair/scan.h"

/* Adds the sampled files that still have their ID. Returns how many are there, or an error that it has
 * logged. */
int cache_add_sampled(const struct scan *scan);
