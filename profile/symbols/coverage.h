/* SPDX-License-Identifier: GPL-2.0-only */
/* Looks up every frame of a recording, to count what is named and to say why the rest is not. */
#pragma once

#include "profile/places/risk.h"
#include "profile/symbols/symbols.h"

/* The frames of one file that are at one risk. */
struct coverage_gap {
	const struct needed_file *file; /* NULL for frames in no mapping */
	enum risk risk;
	uint64_t samples;   /* that it keeps from counting. Each such sample is in exactly one gap. */
	uint64_t as_caller; /* those of them whose own address is named */
	uint64_t frames;
};

struct coverage {
	bool known; /* false if the recording is beyond the replay's limits */
	uint64_t samples;
	/* Their own address is named from what we hold, and no caller is in a file that is lost or may be. */
	uint64_t kept;
	uint64_t frames, frames_named; /* of those that lie in a mapping */

	struct coverage_gap *gaps; /* those with the most samples, then with the most frames, first */
	size_t n_gaps;
	bool of_bundle; /* for the caller to set */
};

/*
 * The inventory must outlive it. If the scan's samples have not been counted, this counts them too. Returns
 * 0, or an error that it has logged.
 */
int coverage_measure(struct coverage *coverage, struct scan *scan, const struct inventory *inventory,
                     struct places *places, struct symbols *symbols);
void coverage_done(struct coverage *coverage);
