/* SPDX-License-Identifier: GPL-2.0-only */
/* Makes the files of an inventory safe, or says how safe they are. Both set each file's risk. */
#pragma once

#include "profile/places/finder.h"

/* Changes nothing. */
void names_assess(const struct finder *finder, struct inventory *inventory);

/*
 * Copies the files into perf's cache. Returns how many binaries are there afterwards. If one cannot be
 * written it goes on with the others, and returns the error, which it has logged.
 */
int names_keep(const struct finder *finder, struct inventory *inventory);
