/* SPDX-License-Identifier: GPL-2.0-only */
/* What `record` is told, and what it tells of each file. */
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
