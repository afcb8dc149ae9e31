/* SPDX-License-Identifier: GPL-2.0-only */
/* How many samples will keep their names, and what puts the others at risk. */
#pragma once

#include "lib/json.h"
#include "profile/symbols/coverage.h"

#define HEADLINE_SIZE 128

/* Returns `text`, which has no full stop. */
const char *names_headline(const struct coverage *coverage, char text[static HEADLINE_SIZE]);

/* Prints the files at risk and their cures. Returns 1, 0 if there are none, or logs its error. */
int names_print_risks(const struct coverage *coverage, FILE *out);

/* Sets "names", "at_risk" and "unnamed_callers". */
void names_set_json(const struct coverage *coverage, json_object *object);
