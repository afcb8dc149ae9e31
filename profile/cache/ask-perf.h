/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks the perf in $PATH what only it can know. */
#pragma once

#include <stddef.h>

/*
 * Runs `argv` with its errors hidden, and puts the first line of its output into `answer`.
 * Returns its exit status, or a negative errno if it could not be run or was killed.
 */
int ask_perf(char *const *argv, char *answer, size_t size);
