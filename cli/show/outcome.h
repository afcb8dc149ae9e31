/* SPDX-License-Identifier: GPL-2.0-only */
/* What became of the mappings that lacked an ID, for people and as JSON. */
#pragma once

#include "lib/json.h"
#include "profile/repair/outcome.h"
#include "profile/repair/start.h"

/* Logs its error. */
int outcome_print(const struct outcome *outcome, FILE *out);

/* Appends each row to one of the two arrays, which may be the same. */
void outcome_to_json(const struct outcome *outcome, json_object *with_id, json_object *without_id);

/* Sets "fixed", "repaired" and "unfixed". */
void outcome_set_repair_json(const struct outcome *outcome, json_object *object);
void outcome_set_content_ids_json(const struct outcome *outcome, json_object *object);

void start_set_json(const struct start *start, json_object *object);
