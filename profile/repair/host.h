/* SPDX-License-Identifier: GPL-2.0-only */
/* Facts about the running system. */
#pragma once

#include "profile/recording/perfdata/stats.h"

/* Of the kernel if `module` is NULL. The size is 0 if not known. */
struct build_id host_build_id(const char *module);

/* Adds the ID of each loaded module. */
void host_list_modules(struct stats *stats);

/* The wall-clock time at which `clock_id`, or perf's own clock if that is negative, would have read 0. */
int host_clock_zero(int clock_id, int64_t *ret);

/* Does the slow part of that in the background. */
void host_prepare_perf_clock(void);

/* Whether perf may be given --namespaces. */
bool host_may_record_namespaces(void);

/* The second says whether the first was called, and nothing was mounted or unmounted for us since. */
void host_watch_mounts(void);
bool host_mounts_are_unchanged(void);
