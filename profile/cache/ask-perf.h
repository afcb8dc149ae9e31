/* SPDX-License-Identifier: GPL-2.0-only */
/* Asks the perf in $PATH what only it can know. */
#pragma once

#include <stddef.h>

/*
 * Runs `argv` with its errors hidden, and puts the first line of its output into `answer`.
 * Returns its exit status, or a negative errno if it could not be run or was killed.
 */
int ask_perf(char *const *argv, char *answer, size_t size);

/* Asks perf where its cache is. Returns 0 or -ENOMEM. The directory is NULL if its settings turn it off. */
int perf_cache_find(char **ret);
