/* SPDX-License-Identifier: GPL-2.0-only */
/* Sorts the arguments of `record` into ours and perf's, and learns from perf's what it will record. */
#pragma once

#include "profile/capture/sideband.h"

struct perf_arguments {
	char **own;  /* for verb_getopt(), with the verb in front */
	char **perf; /* ends with NULL */
	int n_own, n_perf;

	const char *output; /* -o is ours wherever it stands; NULL if there is none */
	bool no_cache;      /* perf's -N or -B */
	bool cache_all;     /* --buildid-all */
	bool in_parts;      /* perf will add a timestamp to the output's name */
	uint64_t max_parts; /* --switch-max-files, or 0 */
	struct perf_target target;
};

/* `argv[0]` is the verb. Returns 0 or -ENOMEM. It leaves wrong usage for getopt and for perf to find. */
int perf_arguments_parse(int argc, char **argv, struct perf_arguments *ret);
void perf_arguments_done(struct perf_arguments *arguments);
