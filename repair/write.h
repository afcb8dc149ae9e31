/* SPDX-License-Identifier: GPL-2.0-only */
/* Puts the repaired recording where it belongs. */
#pragma once

#include "repair/scan.h"

/* Whether `output` is where our own standard output goes, so that nothing else may be printed there. */
bool output_is_stdout(const char *output);

/*
 * Writes the recording with the IDs that the scan's mappings have been given, and with `stats` unless
 * that is NULL. `output` is a path, "-", or NULL to replace `input`. Logs its error.
 */
int write_repaired(struct scan *scan, const struct stats *stats, const char *input, const char *output);
