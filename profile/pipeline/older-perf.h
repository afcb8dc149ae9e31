/* SPDX-License-Identifier: GPL-2.0-only */
/* perf stops at an unknown record. This editor drops those that no name needs, and notes the rest. */
#pragma once

#include "profile/recording/perfdata/writer.h"

struct older_perf {
	struct record_editor editor;
	enum {
		NEEDS_PERF_6_1,
		NEEDS_PERF_6_8,
		NEEDS_PERF_6_19,
		NEEDS_RECORDING_PERF
	} need;
};

void older_perf_init(struct older_perf *older, const struct perfdata *perfdata);

/* The oldest perf that reads what has been written, such as "6.19", or NULL if perf 6.1 will do. */
const char *older_perf_needed(const struct older_perf *older);
