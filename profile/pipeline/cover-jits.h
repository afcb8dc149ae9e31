/* SPDX-License-Identifier: GPL-2.0-only */
/* Gives a symbol file to each JIT that stock perf would not name rightly from /tmp, and plans its covers. */
#pragma once

#include "profile/pipeline/analysis.h"
#include "profile/pipeline/keep-options.h"

/*
 * Sets the `new_id` of those JITs, and marks the covers of earlier runs that give way. Returns 0, or an error
 * that it has logged.
 */
int jits_cover(struct analysis *analysis, const struct keep_options *options);

/* Whether stock perf names the JIT rightly from /tmp. */
bool jit_needs_no_cover(const struct analysis *analysis, const struct mapping *jit);
