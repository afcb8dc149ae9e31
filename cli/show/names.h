/* SPDX-License-Identifier: GPL-2.0-only */
/* How many samples will keep their names, and what puts the others at risk. */
#pragma once

#include "lib/json.h"
#include "profile/places/inventory.h"

#define HEADLINE_SIZE 128

/* Returns `text`, which has no full stop. */
const char *names_headline(const struct inventory *inventory, char text[static HEADLINE_SIZE]);

/* Prints the files that are at risk and the cures, if there are any. Returns 1 if there are, or logs its
 * error. */
int names_print_risks(const struct inventory *inventory, FILE *out);

/* Sets "names" and "at_risk". */
void names_set_json(const struct inventory *inventory, json_object *object);
