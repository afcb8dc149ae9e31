/* SPDX-License-Identifier: GPL-2.0-only */
/* What became of the mappings that lacked an ID. */
#pragma once

#include "profile/recording/scan.h"

/* The records of one path that fared alike. */
struct outcome_row {
	const struct mapping *mapping;
	uint64_t records, synthesized, samples;
};

struct outcome {
	struct outcome_row *rows; /* those with the most samples, then with the most records, first */
	size_t n_rows;
	uint64_t with_id, without_id; /* records */
	bool samples_known;

	/* A mapping for each path and content ID, from this run or an earlier one. */
	const struct mapping **content_ids;
	size_t n_content_ids;
	const struct stats *stats; /* has what they replaced */
};

/* `outcome` is all zeros, or an earlier one. Logs its error. */
int outcome_collect(struct outcome *outcome, const struct scan *scan, bool plain_too);
void outcome_done(struct outcome *outcome);
