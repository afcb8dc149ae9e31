/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The steps that every verb takes with a recording, in this order: open, scan, resolve, take stock, keep (in
 * keep.h), write and measure. A verb leaves out those that it does not need. All of them log their errors.
 */
#pragma once

#include "profile/bundle/bundle.h"
#include "profile/cache/captured.h"
#include "profile/repair/outcome.h"
#include "profile/repair/resolve.h"
#include "profile/repair/write.h"
#include "profile/symbols/coverage.h"

/* What analysis_keep() has done. */
struct kept {
	bool changes_records; /* it was allowed to, so the recording is written with `covers` */
	struct covers covers;
	size_t binaries; /* programs, libraries and modules that the target has now */
	bool vdso, kallsyms;
	int error; /* of the first file that could not be written; it has been logged */
};

struct analysis {
	struct recording recording;
	struct scan scan;
	struct start start;
	struct captured *captured; /* from the cache, unless the caller has put one here; may be NULL */
	struct outcome outcome;
	const char *bundle; /* the directory of the one that the recording is in, or NULL */
	bool plain_too;     /* MMAP records were resolved too */

	/* Set by analysis_take_stock(). */
	struct inventory inventory;
	struct places *places;
	struct symbols *symbols;

	struct kept kept;
	struct coverage coverage;
};

#define ANALYSIS_INIT \
	{ \
		.recording = RECORDING_INIT \
	}

/* The recording is open already. */
int analysis_scan(struct analysis *analysis, enum scan_depth depth);

/* The start has been set. */
int analysis_resolve(struct analysis *analysis, const struct resolve_options *options);

/* Opens, scans and resolves a recording that `record` has not just made. */
int analysis_run(struct analysis *analysis, const char *input, enum scan_depth depth,
                 const struct resolve_options *options);

/* The same for a recording that bundle_open() has found. For one in a bundle, no ID is resolved. */
int analysis_run_input(struct analysis *analysis, const struct bundle *input, size_t index,
                       enum scan_depth depth, const struct resolve_options *options);

/* The same for a recording that is open already. `bundle` is the directory of the one it is in, or NULL. */
int analysis_run_open(struct analysis *analysis, const char *bundle, enum scan_depth depth,
                      const struct resolve_options *options);

/* Lists the files that the samples need. Of `config` it uses `options` and `downloader`. */
int analysis_take_stock(struct analysis *analysis, const struct places_config *config);

/*
 * Writes the recording with all that the earlier steps have decided. It adds this repair to the recording's
 * stats, and stores them if they have news or `options` has them.
 */
int analysis_write(struct analysis *analysis, const struct write_options *options);

/* Sets `coverage`. After a scan of SCAN_CODE it also gives the outcome its counts of samples. */
int analysis_measure(struct analysis *analysis);

void analysis_done(struct analysis *analysis);
#define _cleanup_analysis_ _cleanup_(analysis_done)
