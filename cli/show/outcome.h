/* SPDX-License-Identifier: GPL-2.0-only */
/* What became of the mappings that lacked an ID, for people and as JSON. */
#pragma once

#include "lib/json.h"
#include "repair/start.h"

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
};

/* These two log their errors. */
int outcome_collect(struct outcome *outcome, const struct scan *scan, bool plain_too);
int outcome_print(const struct outcome *outcome, FILE *out);
void outcome_done(struct outcome *outcome);

/* Appends each row to one of the two arrays, which may be the same. */
void outcome_to_json(const struct outcome *outcome, json_object *with_id, json_object *without_id);

/* Sets "fixed", "repaired" and "unfixed". */
void outcome_set_repair_json(const struct outcome *outcome, json_object *object);
void start_set_json(const struct start *start, json_object *object);
