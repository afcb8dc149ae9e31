/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Tells our perf's file from another's. A perf that starts with the same output moves ours to OUTPUT.old, and
 * a file of an earlier run may be there as well. What a file is known by is the ID of one of its events.
 */
#pragma once

#include <sys/stat.h>

#include "profile/recording/recording.h"

#define MOVED_OUTPUT_SUFFIX ".old"

struct perf_output {
	const char *path;
	struct stat before; /* of what was there when perf started */
};

struct perf_output perf_output_make(const char *path);

/* Whether somebody has written a recording there since. */
bool perf_output_is_new(const struct perf_output *output);

/*
 * Gives an event ID of the file that `perf` has open, or 0 if it has written no header yet. With a `perf` of
 * 0, any new file is taken for its own.
 */
uint64_t perf_output_find_event(const struct perf_output *output, pid_t perf);

bool file_has_event(const char *path, uint64_t event);

/* Returns 0 if the recording has no event IDs. */
uint64_t perfdata_any_event(const struct perfdata *perfdata);
