/* SPDX-License-Identifier: GPL-2.0-only */
/* What the parts of the watcher share. It belongs to the watcher's thread, unless a member says otherwise. */
#pragma once

#include "profile/cache/capture-index.h"
#include "profile/capture/lanes.h"

struct capture_context {
	/* These three never change, so lanes read them too. */
	struct cache *cache; /* NULL if nothing is to be copied */
	const struct capture_run *run;
	int descriptor_budget;

	atomic_int held_descriptors; /* for any thread */

	struct lanes *lanes;
	struct index_writer index;
	uint64_t last_serial;
	int64_t clock_zero_ns; /* the wall-clock time at which the recording's clock was 0, or a little
	                          earlier */

	/* Of the copies that have not ended. */
	uint64_t waiting_files, waiting_bytes;
};

static inline int64_t context_wall_ns(const struct capture_context *context, uint64_t time)
{
	return context->clock_zero_ns + (int64_t)time;
}

/* Asks to keep files open between two jobs, unless more than `percent` of the budget would then be in use. */
static inline bool context_hold_descriptors(struct capture_context *context, int count, int percent)
{
	if (atomic_fetch_add(&context->held_descriptors, count) + count <=
	    context->descriptor_budget / 100 * percent)
		return true;
	context->held_descriptors -= count;
	return false;
}
