/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the samples of each mapping, and marks the mappings that their callers are in. */
#pragma once

#include "profile/recording/replay.h"

/* For SCAN_SAMPLES_ALL, and once for each run of the scan. Returns 0, or an error that it has logged. */
int hits_count(struct scan *scan);

/*
 * For another consumer that counts on its way, and takes each record once. It adds the sample, and then each
 * mapping that a frame lies in.
 */
void hits_add_sample(const struct scan *scan, const struct replay_sample *sample);

static inline void hits_add_mapping(const struct replay_sample *sample, struct mapping *mapping)
{
	mapping->hits.needed = true;
	if (mapping->over_jit && sample->space->jit)
		sample->space->jit->hits.needed = true;
}
