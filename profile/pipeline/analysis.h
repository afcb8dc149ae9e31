/* SPDX-License-Identifier: GPL-2.0-only */
/* All that `report` says about a recording, and all that the other verbs know before they write. */
#pragma once

#include "profile/bundle/bundle.h"
#include "profile/places/finder.h"
#include "profile/repair/outcome.h"
#include "profile/repair/resolve.h"
#include "profile/repair/write.h"

struct analysis {
	struct recording recording;
	struct scan scan;
	struct start start;
	struct outcome outcome;
	const char *bundle; /* the directory of the one that the recording is in, or NULL */

	/* Set by analysis_take_stock(). */
	struct inventory inventory;
	struct finder finder;
};

#define ANALYSIS_INIT \
	{ \
		.recording = RECORDING_INIT \
	}

/* These log their errors. The recording is open already. */
int analysis_scan(struct analysis *analysis, enum scan_depth depth);
int analysis_resolve(struct analysis *analysis, const struct resolve_options *options);

/* For a recording that `record` has not just made: surveys it, finds its start and its counts, and resolves.
 */
int analysis_run(struct analysis *analysis, const char *input, enum scan_depth depth,
                 const struct resolve_options *options);

/* The same for a recording that bundle_open() has found. If that is in a bundle, the host is asked nothing.
 */
int analysis_run_input(struct analysis *analysis, const struct bundle *input, size_t index,
                       enum scan_depth depth, const struct resolve_options *options);

/* After resolving: lists the files that the samples need. `places` says where they may be looked for. */
int analysis_take_stock(struct analysis *analysis, const struct finder *places);

/* The ID of the vdso if perf's cache has it. A row in the table would otherwise cost its samples their names.
 */
struct build_id analysis_cached_vdso(const struct analysis *analysis);

/* Adds this repair to the recording's stats. Returns them, or NULL if nothing was repaired. */
const struct stats *analysis_update_stats(const struct analysis *analysis);

void analysis_done(struct analysis *analysis);
#define _cleanup_analysis_ _cleanup_(analysis_done)
