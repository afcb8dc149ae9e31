/* SPDX-License-Identifier: GPL-2.0-only */
/* Runs `perf record`, captures what it maps, and finishes each file that it writes. */
#pragma once

#include "profile/capture/perf-arguments.h"
#include "profile/pipeline/analysis.h"

/* What became of one of perf's files. */
struct record_result {
	const char *path;
	bool is_part; /* of a rotated recording */
	const struct analysis *analysis;
	const char *why_no_faults;
	uint64_t fixed_in_stream; /* before the analysis saw them */
};

struct record_options {
	const struct perf_arguments *arguments;
	const char *output;
	const char *socket;
	bool fix, keep;
	uint64_t max_cache_bytes; /* 0 for no limit */

	/* Is called for one file after the other, in another thread. Returns 0, or logs its error. */
	int (*report)(const struct record_result *result, void *userdata);
	void *userdata;
};

/* Returns perf's exit status if that is not 0, or else 0 or an error that it has logged. */
int record_run(const struct record_options *options);
