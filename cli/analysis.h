/* SPDX-License-Identifier: GPL-2.0-only */
/* All that `report` says about a recording, and all that `fix` and `record` know before they write. */
#pragma once

#include "cli/show/outcome.h"
#include "repair/resolve.h"

struct analysis {
	struct recording recording;
	struct scan scan;
	struct start start;
	struct outcome outcome;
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

void analysis_done(struct analysis *analysis);
#define _cleanup_analysis_ _cleanup_(analysis_done)
