/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts what names a recording's samples where stock perf finds it. docs/internals/names.md has the rule. */
#pragma once

#include "profile/pipeline/analysis.h"
#include "profile/pipeline/keep-options.h"

/*
 * Copies the files of the inventory, writes symbol files, and decides on content IDs. It goes on after a file
 * that cannot be written, and leaves that error in `analysis->kept`.
 */
int analysis_keep(struct analysis *analysis, const struct keep_options *options);

/* After analysis_measure(): whether some of the names that it counted reach perf only by analysis_keep(). */
bool analysis_needs_keeping(const struct analysis *analysis);
