/* SPDX-License-Identifier: GPL-2.0-only */
/* Finds the processes that ran code which is in no file. */
#pragma once

#include "profile/recording/scan.h"

/*
 * A JIT's shared memory looks like a file until nobody has found an ID for it. So this comes after all
 * origins have been asked. It moves such mappings to the scan's `memory` and takes them out of the counts.
 * From SCAN_CODE on it then fills `jits` and `moved_text`. Returns 0, or an error that it has logged.
 */
int jits_find(struct scan *scan);
