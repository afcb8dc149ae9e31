/* SPDX-License-Identifier: GPL-2.0-only */
/* Where the names of a recording are kept, and for whom. */
#pragma once

#include <stdbool.h>

#include "profile/cache/cache.h"

struct keep_options {
	struct cache *target; /* NULL keeps nothing, and still takes care that perf shows no wrong name */
	const char *output;   /* where the recording will be written, for which room is left; may be NULL */
	bool stands_alone;    /* the target is for a bundle, whose reader has no map in /tmp */
	bool leave_records;   /* keep only what needs no change to a record */
};
