/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts what names a recording's samples where stock perf finds it. docs/internals/names.md has the rule. */
#pragma once

#include "profile/pipeline/analysis.h"

struct keep_options {
	struct cache *target; /* NULL keeps nothing, and still takes care that perf shows no wrong name */
	const char *output;   /* where the recording will be written, for which room is left; may be NULL */
	bool stands_alone;    /* the target is for a bundle, whose reader has no map in /tmp */
	bool leave_records;   /* keep only what needs no change to a record */
};

/*
 * Copies the files of the inventory, writes symbol files, and decides on content IDs. It goes on after a file
 * that cannot be written, and leaves that error in `analysis->kept`.
 */
int analysis_keep(struct analysis *analysis, const struct keep_options *options);

/* After analysis_measure(): whether some of the names that it counted reach perf only by analysis_keep(). */
bool analysis_needs_keeping(const struct analysis *analysis);
