/* SPDX-License-Identifier: GPL-2.0-only */
/* Counts the samples of each mapping, and marks the mappings that their callers are in. */
#pragma once

#include "profile/recording/replay.h"

/* For SCAN_SAMPLES_ALL, and once for each run of the scan. Returns 0, or an error that it has logged. */
int hits_count(struct scan *scan);

/* For another consumer that counts on its way. It must take each record once. */
void hits_add(struct scan *scan, const struct replay_sample *sample);
